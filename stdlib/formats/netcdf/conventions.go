package netcdf

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
	"github.com/thalweg/thalweg/stdlib/formats/cftime"
)

// structural are the attributes that say how a file is laid out, and so are not carried along as metadata.
var structural = [...]string{"units", "coordinates", "grid_mapping", "bounds", "climatology", "missing_value", "scale_factor", "add_offset"}

// catalog applies the CF conventions.
func (c *contents) catalog() (*formats.Catalog, error) {
	catalog := &formats.Catalog{Attrs: c.attrs.texts(), Skipped: c.skipped}
	locates, maps, bounded := map[string]bool{}, map[string]bool{}, map[string]*stored{}
	byName := map[string]*stored{}
	for _, name := range strings.Fields(c.attrs["coordinates"].Text) {
		locates[name] = true
	}
	for _, v := range c.variables {
		for _, name := range strings.Fields(v.attrs["coordinates"].Text) {
			locates[name] = true
		}
		byName[v.name], maps[v.attrs["grid_mapping"].Text] = v, true
		bounded[cmp.Or(v.attrs["bounds"].Text, v.attrs["climatology"].Text)] = v
	}
	for _, v := range c.variables {
		if maps[v.name] && formats.Bytes(v.shape, 1) == 1 {
			continue // it has no values, and its attributes become the others' crs
		}
		if dim, twice := repeated(v.dims); twice {
			catalog.Skip(v.name, "it has the dimension "+dim+" twice")
			continue
		}
		header := &plugins.Variable{Name: v.name, Dims: v.dims, Shape: v.shape, IsText: v.element.IsText() || v.isChars, Attrs: v.attrs.texts()}
		for _, name := range structural {
			delete(header.Attrs, name)
		}
		if mapping := byName[v.attrs["grid_mapping"].Text]; mapping != nil {
			if crs := cmp.Or(mapping.attrs["crs_wkt"].Text, mapping.attrs["spatial_ref"].Text, mapping.attrs["esri_pe_string"].Text,
				mapping.attrs["epsg_code"].Text, mapping.attrs["proj4"].Text); crs != "" {
				header.Attrs["crs"] = crs
			}
		}
		load := v.load
		switch {
		case v.isChars:
			rank := max(len(v.shape)-1, 0)
			header.Dims, header.Shape, load = v.dims[:rank], v.shape[:rank], v.loadStrings
		case !header.IsText:
			load = v.numbers(header, cmp.Or(bounded[v.name], v))
		}
		header.Coordinate = locates[v.name] && !header.IsDimension()
		if err := catalog.Add(header, load); err != nil {
			return nil, err
		}
	}
	return catalog, nil
}

func repeated(dims []string) (string, bool) {
	for i, dim := range dims {
		if dim != "" && slices.Index(dims, dim) != i {
			return dim, true
		}
	}
	return "", false
}

// loadStrings joins the characters along the last dimension.
func (v *stored) loadStrings(into *plugins.Variable, window []formats.Span) error {
	length := 1
	if len(v.shape) > 0 {
		length = v.shape[len(v.shape)-1]
		window = append(slices.Clone(window), formats.Span{End: length})
	}
	chars := &plugins.Variable{Shape: formats.Lengths(window)}
	if chars.Size() > formats.MaxTexts {
		return fmt.Errorf("it has more than the limit of %d characters", formats.MaxTexts)
	}
	if length == 0 {
		into.Text = make([]string, into.Size())
		return nil
	}
	if err := v.load(chars, window); err != nil {
		return err
	}
	text := make([]byte, length)
	for codes := range slices.Chunk(chars.Values, length) {
		for i, code := range codes {
			text[i] = byte(code)
		}
		into.Text = append(into.Text, formats.Unpadded(string(text)))
	}
	return nil
}

// numbers sets the header's units, and gives the function that loads unpacked values.
// The cell bounds of a coordinate take that parent's units.
func (v *stored) numbers(header *plugins.Variable, parent *stored) func(*plugins.Variable, []formats.Span) error {
	header.Units = strings.TrimSpace(cmp.Or(v.attrs["units"].Text, parent.attrs["units"].Text))
	axis := cftime.Parse(header.Units, cmp.Or(v.attrs["calendar"].Text, parent.attrs["calendar"].Text))
	if axis != nil {
		header.Units, axis.SinglePrecision = plugins.DateUnits, v.element.Kind == formats.Float && v.element.Size == 4
	}
	return func(into *plugins.Variable, window []formats.Span) error {
		part, read := *into, window
		if axis != nil && !axis.IsReal() { // how such dates are laid on real ones depends on them all
			part.Shape, read = v.shape, formats.Whole(v.shape)
			if part.Size() > plugins.MaxElements {
				return fmt.Errorf("the shape %v is over the limit of %d values", v.shape, plugins.MaxElements)
			}
		}
		if err := v.load(&part, read); err != nil {
			return err
		}
		v.unpack(part.Values)
		if axis != nil {
			axis.Decode(part.Values)
		}
		if into.Values = part.Values; !slices.Equal(read, window) {
			into.Values = nil
			formats.Crop(into, &part, window)
		}
		return nil
	}
}

// number is the first value of an attribute, which some programs write as text.
func (v *stored) number(name string, absent float64) float64 {
	if numbers := v.attrs[name].Numbers; len(numbers) > 0 {
		return numbers[0]
	}
	if number, err := strconv.ParseFloat(strings.TrimSpace(v.attrs[name].Text), 64); err == nil {
		return number
	}
	return absent
}

// unpack turns fill values and those outside the valid range into gaps, and applies the scale and offset.
func (v *stored) unpack(values []float64) {
	wrap := 0.0
	if v.element.Kind == formats.Signed && strings.EqualFold(v.attrs["_Unsigned"].Text, "true") {
		wrap = math.Ldexp(1, 8*v.element.Size)
	}
	asStored := func(value float64) float64 {
		if v.element.Kind == formats.Float && v.element.Size == 4 {
			return float64(float32(value))
		}
		if value < 0 && !math.IsInf(value, 0) {
			return value + wrap
		}
		return value
	}
	gaps := []float64{v.number("_FillValue", math.NaN()), v.number("missing_value", math.NaN())}
	gaps = append(gaps, v.attrs["missing_value"].Numbers...)
	if _, declared := v.attrs["_FillValue"]; !declared && wrap == 0 {
		gaps = append(gaps, v.unwritten...)
	}
	for i, gap := range gaps {
		gaps[i] = asStored(gap)
	}
	gaps = slices.Compact(slices.DeleteFunc(gaps, math.IsNaN))
	low, high := v.number("valid_min", math.Inf(-1)), v.number("valid_max", math.Inf(1))
	if limits := v.attrs["valid_range"].Numbers; len(limits) == 2 {
		low, high = limits[0], limits[1]
	}
	scale, offset := v.number("scale_factor", 1), v.number("add_offset", 0)
	packed := scale != 1 || offset != 0
	// Limits that are floats, on packed integers, are in unpacked units.
	if kind := cmp.Or(v.attrs["valid_range"].Kind, v.attrs["valid_min"].Kind, v.attrs["valid_max"].Kind); packed &&
		kind == formats.Float && v.element.Kind != formats.Float {
		low, high = math.Round((low-offset)/scale), math.Round((high-offset)/scale)
		low, high = min(low, high), max(low, high)
	} else if low, high = asStored(low), asStored(high); low > high {
		low, high = math.Inf(-1), math.Inf(1) // such limits would blank every value, and cannot be meant
	}
	for i, value := range values {
		if value < 0 {
			value += wrap
		}
		switch {
		case value < low || value > high || slices.Contains(gaps, value):
			value = math.NaN()
		case packed:
			value = value*scale + offset
		}
		values[i] = value
	}
}
