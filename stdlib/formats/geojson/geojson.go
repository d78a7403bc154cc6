// Package geojson reads GeoJSON as a table of vertices and a table of the features' properties.
package geojson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
)

const (
	// maxSize is the most bytes in a file, and maxCells the most features times properties.
	maxSize  = 256 << 20
	maxCells = 1 << 26
	// maxNesting is how deep collections may lie in each other.
	maxNesting = 8
)

// Is reports whether the source starts as a JSON object does.
func Is(source *formats.Source) bool {
	rest, ok := strings.CutPrefix(source.Opening(), "{")
	return ok && strings.HasPrefix(strings.TrimSpace(rest), `"`)
}

// object is any of GeoJSON's objects.
type object struct {
	Type        string          `json:"type"`
	ID          any             `json:"id"`
	Features    []*object       `json:"features"`
	Geometry    *object         `json:"geometry"`
	Geometries  []*object       `json:"geometries"`
	Coordinates json.RawMessage `json:"coordinates"`
	Properties  map[string]any  `json:"properties"`
	CRS         *object         `json:"crs"`
}

// Parse reads the whole file.
func Parse(source *formats.Source) (*formats.Catalog, error) {
	if source.Size > maxSize {
		return nil, fmt.Errorf("the file is over the limit of %d MiB for GeoJSON", maxSize>>20)
	}
	root, err := decode(source)
	if err != nil {
		return nil, err
	}
	if root.Type == "" {
		return nil, errors.New(`the file is JSON, but has no "type" as GeoJSON does`)
	}
	features := root.Features
	if root.Type == "Feature" {
		features = []*object{root}
	} else if root.Type != "FeatureCollection" {
		features = []*object{{Geometry: root}}
	}
	var v vertices
	for i, feature := range features {
		if feature == nil {
			return nil, fmt.Errorf("feature %d is null", i)
		}
		if err := v.addGeometry(feature.Geometry, i, 0); err != nil {
			return nil, fmt.Errorf("feature %d: %w", i, err)
		}
	}
	catalog := &formats.Catalog{}
	variables := v.variables(root.CRS)
	properties, err := propertiesOf(features, plugins.NewDataset(variables...).Names(), catalog)
	for _, variable := range append(variables, properties...) {
		err = errors.Join(err, catalog.AddLoaded(variable))
	}
	return catalog, err
}

func decode(source *formats.Source) (*object, error) {
	text, err := io.ReadAll(source.Text())
	if err != nil {
		return nil, err
	}
	root := &object{}
	if err = json.Unmarshal(text, root); err == nil {
		return root, nil
	}
	offset := int64(len(text))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = syntax.Offset
	} else if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset, err = wrong.Offset, fmt.Errorf("in GeoJSON, %s cannot be a JSON %s", wrong.Field, wrong.Value)
	}
	return nil, fmt.Errorf("line %d, byte %d: %w", 1+bytes.Count(text[:min(offset, int64(len(text)))], []byte("\n")), offset, err)
}

// vertices has an entry in each list for every vertex.
type vertices struct {
	x, y, ring, feature, hole []float64
	rings                     int
}

// number is a coordinate. Unlike a float64, it does not take null for zero.
type number float64

func (n *number) UnmarshalJSON(text []byte) error {
	value, err := strconv.ParseFloat(string(text), 64)
	*n = number(value)
	return err
}

func (v *vertices) addGeometry(geometry *object, feature, depth int) error {
	if geometry == nil {
		return nil
	}
	if geometry.Type == "GeometryCollection" {
		if depth == maxNesting {
			return fmt.Errorf("collections lie more than %d deep", maxNesting)
		}
		for _, member := range geometry.Geometries {
			if err := v.addGeometry(member, feature, depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	// Every geometry is a multipolygon with some of its brackets left out.
	missing, ok := map[string]int{"MultiPolygon": 0, "Polygon": 1, "MultiLineString": 1, "LineString": 2, "MultiPoint": 2, "Point": 3}[geometry.Type]
	if !ok {
		return fmt.Errorf("the type %.40q is not one of GeoJSON's", geometry.Type)
	}
	var polygons [][][][]number
	text := slices.Concat([]byte("[[["[:missing]), geometry.Coordinates, []byte("]]]"[:missing]))
	if geometry.Coordinates == nil || json.Unmarshal(text, &polygons) != nil {
		return fmt.Errorf("the coordinates are not those of a %s", geometry.Type)
	}
	for _, polygon := range polygons {
		for i, ring := range polygon {
			if err := v.addRing(ring, feature, strings.HasSuffix(geometry.Type, "Polygon"), i > 0); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *vertices) addRing(ring [][]number, feature int, closed, inner bool) error {
	if len(ring) == 0 {
		return nil
	}
	if closed && !slices.Equal(ring[0], ring[len(ring)-1]) {
		ring = append(ring, ring[0])
	}
	hole := 0.0
	if closed && inner {
		hole = 1
	}
	for _, position := range ring {
		if len(position) < 2 {
			return fmt.Errorf("the position %v lacks x or y", position)
		}
		v.x, v.y, v.hole = append(v.x, float64(position[0])), append(v.y, float64(position[1])), append(v.hole, hole)
		v.ring, v.feature = append(v.ring, float64(v.rings)), append(v.feature, float64(feature))
	}
	v.rings++
	return nil
}

func (v *vertices) variables(system *object) []*plugins.Variable {
	column := func(name string, values []float64) *plugins.Variable {
		return plugins.NewVariable(name, []string{"vertex"}, []int{len(values)}, values)
	}
	x, y := column("x", v.x), column("y", v.y)
	x.Coordinate, y.Coordinate = true, true
	beyond := func(values []float64, limit float64) bool {
		return slices.ContainsFunc(values, func(value float64) bool { return math.Abs(value) > limit })
	}
	// The standard has only longitude and latitude, but older files name a system, and some use one without saying so.
	const lonLat = "EPSG:4326"
	var crs string
	if system != nil {
		crs, _ = system.Properties["name"].(string)
		if strings.Contains(crs, "EPSG:") {
			crs = "EPSG" + crs[strings.LastIndex(crs, ":"):]
		}
	}
	if strings.HasSuffix(crs, "CRS84") || crs == "" && !beyond(v.x, 360) && !beyond(v.y, 90) {
		crs = lonLat
	}
	if crs == lonLat {
		x.Units, y.Units = "degrees_east", "degrees_north"
	}
	if crs != "" {
		x.Attrs = map[string]string{"crs": crs}
		y.Attrs = x.Attrs
	}
	return []*plugins.Variable{x, y, column("ring_index", v.ring), column("feature_index", v.feature), column("hole", v.hole)}
}

// propertiesOf gives each property as numbers, or as text if any feature has text for it.
func propertiesOf(features []*object, taken []string, catalog *formats.Catalog) ([]*plugins.Variable, error) {
	isText := map[string]bool{}
	for _, feature := range features {
		if _, has := feature.Properties["id"]; feature.ID != nil && !has {
			if feature.Properties == nil {
				feature.Properties = map[string]any{}
			}
			feature.Properties["id"] = feature.ID
		}
		for name, value := range feature.Properties {
			switch value.(type) {
			case []any, map[string]any:
				catalog.Skip(name, "the property holds lists or objects")
			}
			_, text := value.(string)
			isText[name] = isText[name] || text
		}
	}
	if len(isText) > formats.MaxVariables || len(isText)*len(features) > maxCells {
		return nil, fmt.Errorf("%d features with %d properties are over the limit of %d values", len(features), len(isText), maxCells)
	}
	var variables []*plugins.Variable
	for _, name := range slices.Sorted(maps.Keys(isText)) {
		if catalog.Skipped[name] != "" {
			continue
		}
		v := &plugins.Variable{Name: name, Dims: []string{"feature"}, Shape: []int{len(features)}, IsText: isText[name]}
		if slices.Contains(taken, name) || name == "vertex" || name == "" {
			v.Name = "property_" + name
		}
		for _, feature := range features {
			if number, text := scalar(feature.Properties[name]); v.IsText {
				v.Text = append(v.Text, text)
			} else {
				v.Values = append(v.Values, number)
			}
		}
		variables = append(variables, v)
	}
	return variables, nil
}

// scalar is a JSON value as a number and as text. Null is a gap in both.
func scalar(value any) (float64, string) {
	switch value := value.(type) {
	case string:
		return math.NaN(), value
	case float64:
		return value, strconv.FormatFloat(value, 'f', -1, 64)
	case bool:
		if value {
			return 1, "true"
		}
		return 0, "false"
	}
	return math.NaN(), ""
}
