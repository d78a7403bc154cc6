package geotiff

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/zlib"
	"encoding/binary"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
)

// Write writes a dataset as a north-up GeoTIFF of deflated 64-bit floats, with NaN for gaps.
// Each numeric variable over the map's two dimensions gives a band, or one for every position
// along its other dimensions. The coordinates must be evenly spaced.
func Write(w io.Writer, d *plugins.Dataset) error {
	if err := d.Validate(); err != nil {
		return err
	}
	x, errX := findAxis(d, "X")
	y, errY := findAxis(d, "Y")
	if err := cmp.Or(errX, errY); err != nil {
		return err
	}
	bands, attrs, err := gatherBands(d, x, y)
	if err != nil {
		return err
	}
	units := x.Units
	if strings.HasPrefix(units, "degree") || units == "" && strings.HasPrefix(strings.ToLower(x.Name), "lon") {
		units = formats.Degrees
	}
	keys := keysFor(attrs, units)
	described, err := describe(bands)
	if err != nil {
		return err
	}
	width, height := x.Size(), y.Size()
	rowsPerStrip := min(max(1<<15/width, 1), height)
	strips, lengths, err := compress(bands, x, y, rowsPerStrip)
	if err != nil {
		return err
	}
	each := func(value float64, count int) field {
		return field{typeShort, slices.Repeat([]float64{value}, count), ""}
	}
	long := func(value int) field { return field{typeLong, []float64{float64(value)}, ""} }
	dx, dy := math.Abs(x.step), math.Abs(y.step)
	return writeFile(w, strips, lengths, map[int]field{
		tagWidth: long(width), tagHeight: long(height), tagRowsPerStrip: long(rowsPerStrip),
		tagSamplesPerPixel: each(float64(len(bands)), 1), tagExtraSamples: each(0, len(bands)-1),
		tagBitsPerSample: each(64, len(bands)), tagSampleFormat: each(3, len(bands)),
		tagCompression: each(deflated, 1), tagPhotometric: each(1, 1), tagPlanar: each(2, 1),
		tagPixelScale: {typeDouble, []float64{dx, dy, 0}, ""},
		tagTiePoints:  {typeDouble, []float64{0, 0, 0, slices.Min(x.Values) - dx/2, slices.Max(y.Values) + dy/2, 0}, ""},
		tagGeoKeys:    {typeShort, keys.Directory, ""},
		tagGeoDoubles: {typeDouble, keys.Doubles, ""},
		tagGeoText:    {typeText, nil, keys.Text},
		tagMetadata:   {typeText, nil, described},
		tagNoData:     {typeText, nil, "nan"},
	})
}

// axis is an evenly spaced coordinate.
type axis struct {
	*plugins.Variable
	step float64
}

func findAxis(d *plugins.Dataset, letter string) (axis, error) {
	at := slices.IndexFunc(d.Variables, func(v *plugins.Variable) bool {
		return v.IsDimension() && !v.IsText && cmp.Or(formats.MapAxis(v.Name), v.Attrs["axis"]) == letter
	})
	if at < 0 {
		return axis{}, errors.New("a GeoTIFF needs a grid whose dimensions have the coordinates x and y, or lon and lat")
	}
	v, err := d.Variables[at].In(d.Variables[at].Attrs[formats.CRSUnits])
	if err != nil {
		return axis{}, err
	}
	if v.Size() < 2 {
		return axis{}, fmt.Errorf("a GeoTIFF needs at least two values of %s to tell the size of its cells", v.Name)
	}
	step := (v.Values[v.Size()-1] - v.Values[0]) / float64(v.Size()-1)
	for i, value := range v.Values {
		// The slack allows for coordinates that were once rounded to single precision.
		if even := v.Values[0] + float64(i)*step; !(math.Abs(value-even) < 0.01*math.Abs(step)) {
			return axis{}, fmt.Errorf("a GeoTIFF needs evenly spaced cells, but %s has %v where %v would be; regrid it first", v.Name, value, even)
		}
	}
	return axis{v, step}, nil
}

// layer is a band to write, with values over y and x.
type layer struct {
	name, units string
	values      []float64
}

// gatherBands also gives the attributes that hold the coordinate reference system.
func gatherBands(d *plugins.Dataset, x, y axis) (bands []layer, attrs map[string]string, err error) {
	plane, cells := []string{y.Name, x.Name}, x.Size()*y.Size()
	attrs = x.Attrs
	for _, v := range d.Variables {
		if v.IsText || v.IsCoordinate() || !plugins.Subset(plane, v.Dims) {
			continue
		}
		if crs := v.Attrs["crs"]; crs != "" {
			if cmp.Or(attrs["crs"], crs) != crs {
				return nil, nil, fmt.Errorf("%s has another crs than the rest of the dataset", v.Name)
			}
			attrs = v.Attrs
		}
		var dims []string
		var shape []int
		for i, dim := range v.Dims {
			if !slices.Contains(plane, dim) {
				dims, shape = append(dims, dim), append(shape, v.Shape[i])
			}
		}
		if len(bands)+v.Size()/cells > formats.MaxVariables {
			return nil, nil, fmt.Errorf("with %s, the GeoTIFF would have more than the limit of %d bands", v.Name, formats.MaxVariables)
		}
		values := v.Broadcast(slices.Concat(dims, plane), slices.Concat(shape, []int{y.Size(), x.Size()})).Values
		for i := range v.Size() / cells {
			name := v.Name
			if dims != nil {
				name += " at " + d.Place(dims, shape, i)
			}
			bands = append(bands, layer{name, v.Units, values[i*cells:][:cells]})
		}
	}
	if bands == nil {
		return nil, nil, fmt.Errorf("a GeoTIFF needs a numeric variable over %s and %s", y.Name, x.Name)
	}
	return bands, attrs, nil
}

func describe(bands []layer) (string, error) {
	var described metadata
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	for i, b := range bands {
		described.Items = append(described.Items, metadataItem{"DESCRIPTION", i, "description", escape(b.name)})
		if b.units != "" {
			described.Items = append(described.Items, metadataItem{"UNITTYPE", i, "unittype", escape(b.units)})
		}
	}
	text, err := xml.Marshal(described)
	return string(text), err
}

// compress gives the strips of one band after another, from north to south, and their lengths.
func compress(bands []layer, x, y axis, rowsPerStrip int) (strips []byte, lengths []float64, err error) {
	var all bytes.Buffer
	deflater, err := zlib.NewWriterLevel(&all, zlib.BestSpeed)
	if err != nil {
		return nil, nil, err
	}
	out := bufio.NewWriter(deflater)
	for _, b := range bands {
		rows := slices.Collect(slices.Chunk(b.values, x.Size()))
		if y.step > 0 {
			slices.Reverse(rows)
		}
		for strip := range slices.Chunk(rows, rowsPerStrip) {
			start := all.Len()
			deflater.Reset(&all)
			for _, row := range strip {
				if x.step < 0 {
					row = formats.Reversed(row)
				}
				formats.WriteFloats(out, row, false)
			}
			if err := cmp.Or(out.Flush(), deflater.Close()); err != nil {
				return nil, nil, err
			}
			lengths = append(lengths, float64(all.Len()-start))
		}
	}
	return all.Bytes(), lengths, nil
}

// field is the value of a tag. An empty one is not written.
type field struct {
	kind    int
	numbers []float64
	text    string
}

func appendInteger(data []byte, value uint64, size int) []byte {
	return binary.LittleEndian.AppendUint64(data, value)[:len(data)+size]
}

func (f field) encode() (data []byte, count int) {
	if f.text != "" {
		return append([]byte(f.text), 0), len(f.text) + 1
	}
	for _, number := range f.numbers {
		if f.kind == typeDouble {
			data = appendInteger(data, math.Float64bits(number), 8)
		} else {
			data = appendInteger(data, uint64(number), map[int]int{typeShort: 2, typeLong: 4, typeLong8: 8}[f.kind])
		}
	}
	return data, len(f.numbers)
}

// writeFile lays out the header, the strips, the directory and its longer values. It turns to BigTIFF near 4 GiB.
func writeFile(w io.Writer, strips []byte, lengths []float64, fields map[int]field) error {
	header, word, countSize, offsetType := []byte("II*\x00"), 4, 2, typeLong
	if int64(len(strips)) > 15<<28 {
		header, word, countSize, offsetType = []byte("II+\x00\x08\x00\x00\x00"), 8, 8, typeLong8
	}
	at := len(header) + word
	offsets := make([]float64, len(lengths))
	for i, length := range lengths {
		offsets[i], at = float64(at), at+int(length)
	}
	fields[tagStripOffsets], fields[tagStripByteCounts] = field{offsetType, offsets, ""}, field{typeLong, lengths, ""}
	maps.DeleteFunc(fields, func(_ int, f field) bool { return len(f.numbers) == 0 && f.text == "" })
	padding := make([]byte, at%2)
	at += len(padding)
	header = appendInteger(header, uint64(at), word)
	directory := appendInteger(nil, uint64(len(fields)), countSize)
	at += countSize + len(fields)*(4+2*word) + word
	var values []byte
	for _, tag := range slices.Sorted(maps.Keys(fields)) {
		data, count := fields[tag].encode()
		directory = appendInteger(appendInteger(directory, uint64(tag), 2), uint64(fields[tag].kind), 2)
		directory = appendInteger(directory, uint64(count), word)
		if len(data) > word {
			directory = appendInteger(directory, uint64(at+len(values)), word)
			values = append(append(values, data...), make([]byte, len(data)%2)...)
		} else {
			directory = append(append(directory, data...), make([]byte, word-len(data))...)
		}
	}
	for _, part := range [][]byte{header, strips, padding, appendInteger(directory, 0, word), values} {
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return nil
}
