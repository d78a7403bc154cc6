package netcdf

import (
	"fmt"
	"math"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
	"github.com/thalweg/thalweg/stdlib/formats/hdf5"
)

// The tags of the classic header's lists, and the codes of two of its types.
const (
	dimensionTag = 10
	variableTag  = 11
	attributeTag = 12

	charType   = 2
	doubleType = 6
)

func padded(length int64) int64 { return (length + 3) &^ 3 }

// classicHeader reads the header of CDF-1, CDF-2 and CDF-5.
type classicHeader struct {
	formats.Cursor
	// countSize and offsetSize are the widths of the header's integers.
	countSize, offsetSize int
}

func (h *classicHeader) list(tag int64) int {
	found := h.Int(4)
	count := h.Count(h.countSize, 8)
	if found != tag && count != 0 {
		h.Failf("the header is damaged: a list has the tag %d, not %d", found, tag)
	}
	if count > formats.MaxVariables {
		h.Failf("a list has %d entries, over the limit of %d", count, formats.MaxVariables)
	}
	if h.Err != nil {
		return 0
	}
	return count
}

// values reads a count and that many elements of a size.
func (h *classicHeader) values(size int) []byte {
	length := int64(h.Count(h.countSize, int64(size)) * size)
	data := h.Bytes(length)
	h.Skip(padded(length) - length)
	return data
}

func (h *classicHeader) name() string { return formats.Unpadded(string(h.values(1))) }

func (h *classicHeader) element() formats.Element {
	const kinds, sizes = "iSiiffuuuiu", "11244812488"
	code := h.Int(4) - 1
	if code < 0 || code >= int64(len(kinds)) {
		h.Failf("the header is damaged: %d is not a type", code+1)
		code = 0
	}
	return formats.Element{Kind: formats.Kind(kinds[code]), Size: int(sizes[code] - '0'), BigEndian: true}
}

func (h *classicHeader) attributes() attributes {
	all := attributes{}
	for range h.list(attributeTag) {
		name, element := h.name(), h.element()
		data := h.values(element.Size)
		a := hdf5.Attribute{Kind: element.Kind}
		if element.IsText() {
			a.Text = formats.Unpadded(string(data))
		} else {
			a.Numbers = make([]float64, len(data)/element.Size)
			element.Decode(a.Numbers, data)
		}
		all[name] = a
	}
	return all
}

// classicVariable is a variable and where its values lie.
type classicVariable struct {
	*stored
	begin    int64
	isRecord bool
}

func parseClassic(source *formats.Source) (*contents, error) {
	h := &classicHeader{Cursor: formats.NewCursor(source, 3, true), countSize: 4, offsetSize: 8}
	switch h.Int(1) {
	case 1:
		h.offsetSize = 4
	case 5:
		h.countSize = 8
	}
	records := h.Int(h.countSize)
	dims := make([]struct {
		name   string
		length int
	}, h.list(dimensionTag))
	for i := range dims {
		dims[i].name, dims[i].length = h.name(), int(h.Int(h.countSize))
	}
	file := &contents{attrs: h.attributes()}
	variables := make([]classicVariable, h.list(variableTag))
	for i := range variables {
		v := classicVariable{stored: &stored{name: h.name()}}
		for axis := range h.Count(h.countSize, 4) {
			id := h.Int(h.countSize)
			if id < 0 || id >= int64(len(dims)) || dims[id].length == 0 && axis > 0 || axis >= formats.MaxDimensions {
				h.Failf("the header is damaged: %s has an impossible dimension", v.name)
				break
			}
			v.dims, v.shape = append(v.dims, dims[id].name), append(v.shape, dims[id].length)
		}
		v.attrs, v.element = h.attributes(), h.element()
		h.Skip(int64(h.countSize)) // its size, which overflows for large variables
		v.begin, v.isRecord = h.Int(h.offsetSize), len(v.shape) > 0 && v.shape[0] == 0
		if v.unwritten, v.isChars = defaultFill(v.element), v.element.IsText(); v.isChars {
			v.element.Kind = formats.Unsigned
		}
		variables[i], file.variables = v, append(file.variables, v.stored)
	}
	if h.Err != nil {
		return nil, h.Err
	}
	streaming := records == -1 || h.countSize == 4 && records == 1<<32-1
	return file, layOut(source, variables, records, streaming)
}

// layOut checks that the file holds every variable, and says how to load each.
func layOut(source *formats.Source, variables []classicVariable, records int64, streaming bool) error {
	var recordSize, recordsBegin int64
	var recorded []classicVariable
	for _, v := range variables {
		if formats.Bytes(v.shape, v.element.Size) < 0 {
			return fmt.Errorf("%s has the impossible shape %v", v.name, v.shape)
		}
		if v.isRecord {
			recorded = append(recorded, v)
			recordSize = min(recordSize+padded(v.pieceSize()), 1<<60)
			recordsBegin = recorded[0].begin
		}
	}
	if len(recorded) == 1 {
		recordSize = recorded[0].pieceSize() // a lone variable's records are not padded
	}
	if streaming && recordSize > 0 {
		records = (source.Size - recordsBegin) / recordSize
	}
	for _, v := range variables {
		length := v.pieceSize()
		if v.isRecord {
			if records < 0 || records > source.Size/recordSize+1 {
				return fmt.Errorf("the file is cut short: it ends at byte %d, too soon for %d records of %d bytes", source.Size, uint64(records), recordSize)
			}
			v.shape[0], length = int(records), length+(records-1)*recordSize
		}
		if err := source.Holds(v.begin, length); err != nil && (records > 0 || !v.isRecord) {
			return fmt.Errorf("variable %s: %w", v.name, err)
		}
		v.load = func(into *plugins.Variable, window []formats.Span) error {
			return v.read(source, recordSize, into, window)
		}
	}
	return nil
}

// pieceSize is the size of the variable, or of its part of one record.
func (v classicVariable) pieceSize() int64 {
	if v.isRecord {
		return formats.Bytes(v.shape[1:], v.element.Size)
	}
	return formats.Bytes(v.shape, v.element.Size)
}

func (v classicVariable) read(source *formats.Source, recordSize int64, into *plugins.Variable, window []formats.Span) error {
	block := formats.Block{Element: v.element, Shape: v.shape, Offset: v.begin, Stored: source.Size}
	if !v.isRecord {
		return block.Read(source, into, window)
	}
	block.Shape = v.shape[1:]
	for record := window[0].Start; record < window[0].End; record++ {
		block.Offset = v.begin + int64(record)*recordSize
		if err := block.Read(source, into, window[1:]); err != nil {
			return err
		}
	}
	return nil
}

// defaultFill is the value that NetCDF puts where none was written. Bytes have none, as all their values are in use.
func defaultFill(element formats.Element) []float64 {
	switch bits := 8 * element.Size; {
	case element.IsText() || bits == 8:
		return nil
	case element.Kind == formats.Float:
		return []float64{0x1.ep122}
	case element.Kind == formats.Signed:
		return []float64{1 - math.Ldexp(1, bits-1)}
	default:
		return []float64{math.Ldexp(1, bits) - 1}
	}
}
