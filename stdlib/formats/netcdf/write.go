package netcdf

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
)

// Write writes a dataset as NetCDF-3 with CF attributes: in the 64-bit offset
// form (CDF-2), or as CDF-5 if a variable takes 4 GiB or more.
func Write(w io.Writer, d *plugins.Dataset) error {
	if err := d.Validate(); err != nil {
		return err
	}
	plan, err := planFile(d)
	if err != nil {
		return err
	}
	return plan.write(w)
}

func (p *plannedFile) write(w io.Writer) error {
	out := bufio.NewWriterSize(w, 1<<16)
	out.Write(p.header(int64(len(p.header(0)))))
	for _, v := range p.variables {
		if v.IsText {
			formats.WriteTexts(out, v.Text, v.width)
			out.Write(make([]byte, padded(v.size)-v.size))
		} else {
			formats.WriteFloats(out, v.Values, true)
		}
	}
	return out.Flush() // the buffer keeps the first error
}

type plannedFile struct {
	dims      []string
	lengths   []int
	variables []plannedVariable
	// large selects CDF-5.
	large bool
}

type plannedVariable struct {
	*plugins.Variable
	dimIDs []int
	attrs  map[string]string
	// width is the size of one value, and size of them all.
	width int
	size  int64
}

func isLegalName(name string) bool {
	for i, r := range name {
		if r == '/' || unicode.IsControl(r) || i == 0 && r < 128 && r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return false
		}
	}
	return name != "" && len(name) <= 256 && !strings.HasSuffix(name, " ")
}

func planFile(d *plugins.Dataset) (*plannedFile, error) {
	p := &plannedFile{}
	p.dims, p.lengths = plugins.Dims(d.Variables...)
	taken := slices.Concat(p.dims, d.Names())
	for _, name := range taken {
		if !isLegalName(name) {
			return nil, fmt.Errorf("NetCDF does not allow the name %q; rename it", name)
		}
	}
	if empty := slices.Index(p.lengths, 0); empty >= 0 {
		return nil, fmt.Errorf("the dimension %s is empty, which NetCDF-3 cannot express", p.dims[empty])
	}
	fresh := func(name string) string {
		for slices.Contains(taken, name) {
			name += "_"
		}
		taken = append(taken, name)
		return name
	}
	mappings := map[string]string{}
	for _, v := range d.Variables {
		planned := plannedVariable{Variable: v, attrs: attributesOf(d, v), width: 8}
		for _, dim := range v.Dims {
			planned.dimIDs = append(planned.dimIDs, slices.Index(p.dims, dim))
		}
		if v.IsText {
			planned.width = 1
			for _, text := range v.Text {
				planned.width = max(planned.width, len(text))
			}
			planned.dimIDs = append(planned.dimIDs, len(p.dims))
			p.dims, p.lengths = append(p.dims, fresh(v.Name+"_characters")), append(p.lengths, planned.width)
		}
		if crs := v.Attrs["crs"]; crs != "" && !v.IsCoordinate() {
			if mappings[crs] == "" {
				mappings[crs] = fresh("crs")
				p.variables = append(p.variables, gridMapping(mappings[crs], crs))
			}
			planned.attrs["grid_mapping"] = mappings[crs]
		}
		planned.size = formats.Bytes(v.Shape, planned.width)
		p.large = p.large || planned.size > math.MaxUint32-3
		p.variables = append(p.variables, planned)
	}
	return p, nil
}

func gridMapping(name, crs string) plannedVariable {
	attrs := map[string]string{"spatial_ref": crs}
	if code, ok := strings.CutPrefix(crs, "EPSG:"); ok {
		attrs = map[string]string{"epsg_code": crs, "srid": "urn:ogc:def:crs:EPSG::" + code}
	}
	return plannedVariable{Variable: plugins.NewScalar(name, 0), attrs: attrs, width: 8, size: 8}
}

func attributesOf(d *plugins.Dataset, v *plugins.Variable) map[string]string {
	attrs := map[string]string{}
	for name, value := range v.Attrs {
		if isLegalName(name) && name[0] != '_' && name != "crs" && name != "calendar" && !slices.Contains(structural[:], name) {
			attrs[name] = value
		}
	}
	if v.Units != "" {
		attrs["units"] = v.Units
	}
	if v.IsDate() {
		attrs["calendar"] = "proleptic_gregorian"
	}
	if v.IsText {
		attrs["_Encoding"] = "utf-8"
	}
	if axis := formats.MapAxis(v.Name); axis != "" && v.IsDimension() && attrs["axis"] == "" {
		attrs["axis"] = axis // GDAL places a grid only by coordinates that say which they are
	}
	if names := auxiliary(d.Coordinates(v.Dims)); names != "" && !v.IsCoordinate() {
		attrs["coordinates"] = names
	}
	return attrs
}

// auxiliary lists the coordinates that are not a dimension's own.
func auxiliary(variables []*plugins.Variable) string {
	var names []string
	for _, v := range variables {
		if v.Coordinate && !v.IsDimension() {
			names = append(names, v.Name)
		}
	}
	return strings.Join(names, " ")
}

// header encodes the header, for values that start at the given offset.
func (p *plannedFile) header(begin int64) []byte {
	e := &encoder{bytes: []byte("CDF\x02"), large: p.large}
	if p.large {
		e.bytes[3] = 5
	}
	e.count(0)
	e.list(dimensionTag, len(p.dims))
	for i, dim := range p.dims {
		e.text(dim)
		e.count(p.lengths[i])
	}
	e.attributes(map[string]string{"Conventions": "CF-1.8"}, false)
	e.list(variableTag, len(p.variables))
	for _, v := range p.variables {
		e.text(v.Name)
		e.count(len(v.dimIDs))
		for _, id := range v.dimIDs {
			e.count(id)
		}
		e.attributes(v.attrs, !v.IsText && !v.IsDimension())
		if v.IsText {
			e.word(charType)
		} else {
			e.word(doubleType)
		}
		e.count(int(padded(v.size)))
		e.bytes = binary.BigEndian.AppendUint64(e.bytes, uint64(begin))
		begin += padded(v.size)
	}
	return e.bytes
}

type encoder struct {
	bytes []byte
	large bool
}

func (e *encoder) word(value int) { e.bytes = binary.BigEndian.AppendUint32(e.bytes, uint32(value)) }

func (e *encoder) count(value int) {
	if e.large {
		e.word(int(int64(value) >> 32))
	}
	e.word(value)
}

func (e *encoder) list(tag, count int) {
	if count == 0 {
		tag = 0
	}
	e.word(tag)
	e.count(count)
}

func (e *encoder) text(text string) {
	e.count(len(text))
	e.bytes = append(append(e.bytes, text...), make([]byte, -len(text)&3)...)
}

func (e *encoder) attributes(texts map[string]string, hasGaps bool) {
	if !hasGaps {
		e.list(attributeTag, len(texts))
	} else {
		e.list(attributeTag, len(texts)+1)
		e.text("_FillValue")
		e.word(doubleType)
		e.count(1)
		e.bytes = binary.BigEndian.AppendUint64(e.bytes, math.Float64bits(math.NaN()))
	}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		e.text(name)
		e.word(charType)
		e.text(texts[name])
	}
}
