package geotiff

import (
	"bufio"
	"fmt"
	"io"
	"math"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/image/tiff/lzw"

	"github.com/thalweg/thalweg/stdlib/formats"
)

// The compression schemes and predictors.
const (
	uncompressed    = 1
	lzwCompressed   = 5
	deflated        = 8
	packBits        = 32773
	deflatedOldCode = 32946
	zstandard       = 50000

	integerPredictor = 2
	floatPredictor   = 3
)

// maxRow is the most bytes in one row of a strip or tile.
const maxRow = 1 << 28

// image is the pixels of one directory, stored in blocks: strips or tiles.
type image struct {
	source                  *formats.Source
	width, height, bands    int
	blockWidth, blockHeight int
	across, down            int
	// interleaved is the number of bands in each block.
	interleaved            int
	sample                 formats.Element
	bits                   int
	compression, predictor int
	offsets, lengths       []float64
}

func newImage(d *directory) (*image, error) {
	m := &image{
		source: d.Source, width: d.integer(tagWidth, 0), height: d.integer(tagHeight, 0), bands: d.integer(tagSamplesPerPixel, 1),
		bits: d.integer(tagBitsPerSample, 1), compression: d.integer(tagCompression, uncompressed), predictor: d.integer(tagPredictor, 1),
		blockWidth: d.integer(tagTileWidth, 0), blockHeight: d.integer(tagTileHeight, 0),
		offsets: d.numbers(tagTileOffsets), lengths: d.numbers(tagTileByteCounts), interleaved: 1,
	}
	if m.blockWidth == 0 {
		m.blockWidth, m.blockHeight = m.width, d.integer(tagRowsPerStrip, m.height)
	}
	if m.offsets == nil {
		m.offsets, m.lengths = d.numbers(tagStripOffsets), d.numbers(tagStripByteCounts)
	}
	if d.integer(tagPlanar, 1) == 1 {
		m.interleaved = m.bands
	}
	if m.compression == uncompressed || m.compression == packBits {
		m.predictor = 1
	}
	kind := map[int]formats.Kind{1: formats.Unsigned, 2: formats.Signed, 3: formats.Float, 4: formats.Unsigned}[d.integer(tagSampleFormat, 1)]
	m.sample = formats.Element{Kind: kind, Size: (m.bits + 7) / 8, BigEndian: d.BigEndian || m.predictor == floatPredictor}
	switch {
	case d.Err != nil:
		return nil, d.Err
	case min(m.width, m.height, m.bands, m.blockWidth, m.blockHeight) < 1 || m.bands > formats.MaxVariables:
		return nil, fmt.Errorf("the header is damaged: it gives %d by %d pixels in %d bands", m.width, m.height, m.bands)
	case !m.sample.Readable() || m.bits != 8*m.sample.Size && (8%m.bits != 0 || kind != formats.Unsigned || m.predictor != 1):
		return nil, fmt.Errorf("samples of %d bits in the format %d are not supported", m.bits, d.integer(tagSampleFormat, 1))
	case m.rowSize() > maxRow:
		return nil, fmt.Errorf("a row takes %d bytes, over the limit of %d", m.rowSize(), maxRow)
	case m.predictor < 1 || m.predictor > floatPredictor:
		return nil, fmt.Errorf("the predictor %d is not supported", m.predictor)
	case d.integer(tagOrientation, 1) != 1:
		return nil, fmt.Errorf("the image is stored turned or mirrored (orientation %d), which is not supported", d.integer(tagOrientation, 1))
	}
	switch m.compression {
	case uncompressed, lzwCompressed, deflated, deflatedOldCode, packBits, zstandard:
	default:
		name := map[int]string{6: " (JPEG)", 7: " (JPEG)", 34887: " (LERC)", 34925: " (LZMA)", 50001: " (WebP)"}[m.compression]
		return nil, fmt.Errorf("the compression %d%s is not supported; rewrite the file with gdal_translate -co COMPRESS=DEFLATE", m.compression, name)
	}
	return m, m.checkBlocks()
}

func (m *image) rowSize() int { return (m.blockWidth*m.interleaved*m.bits + 7) / 8 }

func (m *image) checkBlocks() error {
	m.across, m.down = (m.width-1)/m.blockWidth+1, (m.height-1)/m.blockHeight+1
	count := formats.Bytes([]int{m.across, m.down, m.bands / m.interleaved}, 1)
	if count < 0 || int64(min(len(m.offsets), len(m.lengths))) < count {
		return fmt.Errorf("the header is damaged: it places %d strips or tiles, too few for %d by %d pixels", len(m.offsets), m.width, m.height)
	}
	for i := range int(count) {
		if err := m.source.Holds(int64(m.offsets[i]), int64(m.lengths[i])); err != nil {
			return fmt.Errorf("strip or tile %d: %w", i, err)
		}
		most := float64(formats.MostCompression(m.compression == zstandard))
		if m.compression == uncompressed {
			most = 1
		}
		rows := min(m.blockHeight, m.height-i/m.across%m.down*m.blockHeight)
		if m.lengths[i] > 0 && m.lengths[i]*most < float64(rows)*float64(m.rowSize()) {
			return fmt.Errorf("strip or tile %d, at byte %.0f, is too short for its %d rows of %d pixels", i, m.offsets[i], rows, m.blockWidth)
		}
	}
	return nil
}

// read loads part of one band, from only the blocks that it touches. Blocks that were never written hold the blank value.
func (m *image) read(band int, rows, columns formats.Span, blank float64) ([]float64, error) {
	width := columns.End - columns.Start
	blocks := formats.Points([]formats.Span{
		{Start: rows.Start / m.blockHeight, End: (rows.End-1)/m.blockHeight + 1},
		{Start: columns.Start / m.blockWidth, End: (columns.End-1)/m.blockWidth + 1},
	})
	index := func(at []int) int { return (band/m.interleaved*m.down+at[0])*m.across + at[1] }
	unwritten := 0
	for at := range blocks {
		if m.lengths[index(at)] == 0 {
			unwritten += min(m.blockHeight, rows.End-rows.Start) * min(m.blockWidth, width)
		}
	}
	if err := m.source.AdmitsUnwritten(unwritten); err != nil {
		return nil, err
	}
	values := make([]float64, (rows.End-rows.Start)*width)
	row := make([]byte, m.rowSize())
	var scratch []byte
	if m.predictor == floatPredictor {
		scratch = make([]byte, len(row))
	}
	inflater := &inflater{}
	defer inflater.close()
	for at := range blocks {
		block := index(at)
		top, left := at[0]*m.blockHeight, at[1]*m.blockWidth
		first, end := max(columns.Start, left), min(columns.End, left+m.blockWidth)
		var stream io.ReaderAt
		var err error
		if m.lengths[block] > 0 {
			stream, err = inflater.open(m.compression, m.source.Section(int64(m.offsets[block]), int64(m.lengths[block])))
		}
		for y := max(rows.Start, top); err == nil && y < min(rows.End, top+m.blockHeight); y++ {
			into := values[(y-rows.Start)*width+first-columns.Start:][:end-first]
			if stream == nil {
				for i := range into {
					into[i] = blank
				}
			} else if _, err = stream.ReadAt(row, int64(y-top)*int64(len(row))); err == nil {
				m.decode(into, m.unpredict(row, scratch), (first-left)*m.interleaved+band%m.interleaved)
			}
		}
		if err == nil && stream != nil {
			err = inflater.verify(stream, int64(m.blockHeight)*int64(len(row)))
		}
		if err != nil {
			return nil, fmt.Errorf("strip or tile %d, at byte %.0f: %w", block, m.offsets[block], formats.CutShort(err))
		}
	}
	return values, nil
}

// decode reads one band's samples from a row, starting at the given sample.
func (m *image) decode(into []float64, row []byte, start int) {
	if m.bits < 8 {
		for i := range into {
			bit := (start + i*m.interleaved) * m.bits
			into[i] = float64(row[bit/8] << (bit % 8) >> (8 - m.bits))
		}
		return
	}
	sample := m.sample
	sample.After = (m.interleaved - 1) * sample.Size
	sample.Decode(into, row[start*sample.Size:])
}

// unpredict undoes the differencing of a row.
func (m *image) unpredict(row, scratch []byte) []byte {
	size := m.sample.Size
	switch m.predictor {
	case integerPredictor:
		for at := m.interleaved * size; at < len(row); at += size {
			carry := 0
			for i := range size {
				if m.sample.BigEndian {
					i = size - 1 - i
				}
				carry += int(row[at+i]) + int(row[at+i-m.interleaved*size])
				row[at+i], carry = byte(carry), carry>>8
			}
		}
	case floatPredictor: // the bytes are differenced, after being grouped from the most significant down
		for at := m.interleaved; at < len(row); at++ {
			row[at] += row[at-m.interleaved]
		}
		count := len(row) / size
		for plane := range size {
			for i, b := range row[plane*count:][:count] {
				scratch[i*size+plane] = b
			}
		}
		return scratch
	}
	return row
}

// inflater decompresses one block after another, reusing its memory.
type inflater struct {
	zlib io.ReadCloser
	zstd *zstd.Decoder
}

func (f *inflater) open(compression int, block *io.SectionReader) (stream io.ReaderAt, err error) {
	var reader io.Reader
	switch compression {
	case uncompressed:
		return block, nil
	case lzwCompressed:
		reader = lzw.NewReader(block, lzw.MSB, 8)
	case packBits:
		reader = &runReader{packed: bufio.NewReader(block)}
	case zstandard:
		if f.zstd == nil {
			if f.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(1<<27)); err != nil {
				return nil, err
			}
		}
		reader, err = f.zstd, f.zstd.Reset(block)
	default:
		if f.zlib == nil {
			f.zlib, err = zlib.NewReader(block)
		} else {
			err = f.zlib.(zlib.Resetter).Reset(block, nil)
		}
		reader = f.zlib
	}
	return &formats.Forward{Reader: reader}, err
}

// verify reads on to the checksum at the end of a deflated block, unless that is far off.
func (f *inflater) verify(stream io.ReaderAt, size int64) error {
	const farthest = 1 << 22
	if f.zlib == nil || size-stream.(*formats.Forward).At > farthest {
		return nil
	}
	_, err := io.Copy(io.Discard, io.LimitReader(f.zlib, farthest+1))
	return err
}

func (f *inflater) close() {
	if f.zstd != nil {
		f.zstd.Close()
	}
}

// runReader decodes PackBits.
type runReader struct {
	packed  *bufio.Reader
	run     [128]byte
	pending []byte
}

func (r *runReader) Read(into []byte) (int, error) {
	for len(r.pending) == 0 {
		code, err := r.packed.ReadByte()
		switch count := int(int8(code)); {
		case err != nil || count == math.MinInt8:
		case count >= 0:
			r.pending = r.run[:count+1]
			_, err = io.ReadFull(r.packed, r.pending)
		default:
			r.pending = r.run[:1-count]
			code, err = r.packed.ReadByte()
			for i := range r.pending {
				r.pending[i] = code
			}
		}
		if err != nil {
			return 0, err
		}
	}
	n := copy(into, r.pending)
	r.pending = r.pending[n:]
	return n, nil
}
