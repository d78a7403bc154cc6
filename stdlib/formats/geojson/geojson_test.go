package geojson

import (
	"math"
	"strings"
	"testing"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
	"github.com/thalweg/thalweg/stdlib/internal/formattest"
)

const sample = `{"type": "FeatureCollection",
"crs": {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32633"}},
"features": [
{"type": "Feature", "id": 7, "properties": {"name": "Rhône", "n": 0.03, "x": true, "tags": []}, "geometry":
  {"type": "MultiPolygon", "coordinates": [[[[0,0],[9,0],[0,9],[0,0]], [[1,1,5],[1,2,5],[2,1,5]]]]}},
{"type": "Feature", "properties": null, "geometry": null},
{"type": "Feature", "properties": {"name": 12, "n": null}, "geometry": {"type": "Point", "coordinates": [3,4]}}]}`

func TestVerticesAndProperties(t *testing.T) {
	source := formats.InMemory([]byte("\ufeff" + sample))
	file, err := Parse(source)
	if err != nil || !Is(source) {
		t.Fatalf("the file is not recognised: %v", err)
	}
	over := func(dim, name string, values ...float64) *plugins.Variable {
		return plugins.NewVariable(name, []string{dim}, []int{len(values)}, values)
	}
	x, gap := over("vertex", "x", 0, 9, 0, 0, 1, 1, 2, 1, 3), math.NaN()
	x.Attrs = map[string]string{"crs": "EPSG:32633"}
	for _, want := range []*plugins.Variable{
		x, over("vertex", "y", 0, 0, 9, 0, 1, 2, 1, 1, 4), over("vertex", "hole", 0, 0, 0, 0, 1, 1, 1, 1, 0),
		over("vertex", "ring_index", 0, 0, 0, 0, 1, 1, 1, 1, 2), over("vertex", "feature_index", 0, 0, 0, 0, 0, 0, 0, 0, 2),
		over("feature", "n", 0.03, gap, gap), over("feature", "id", 7, gap, gap), over("feature", "property_x", 1, gap, gap),
		{Name: "name", Shape: []int{3}, IsText: true, Text: []string{"Rhône", "", "12"}},
	} {
		formattest.Same(t, formattest.Read(t, file, want.Name, nil), want, 0)
	}
	if file.Skipped["tags"] == "" {
		t.Error("no reason is given for leaving out a list")
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for want, text := range map[string]string{
		"line 4, byte 150": sample[:150],
		"feature 2: the coordinates are not those of a Point": strings.Replace(sample, "[3,4]", "[3,null]", 1),
		`feature 0: the type "Circle"`:                        `{"type": "Circle"}`,
		`has no "type"`:                                       `{"flow": [1, 2]}`,
	} {
		if _, err := Parse(formats.InMemory([]byte(text))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
	formattest.Truncations(t, Parse, []byte(sample))
}

func FuzzParse(f *testing.F) { formattest.Fuzz(f, Parse, []byte(sample)) }
