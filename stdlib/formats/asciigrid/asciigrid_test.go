package asciigrid

import (
	"math"
	"strings"
	"testing"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
	"github.com/thalweg/thalweg/stdlib/internal/formattest"
)

const clean = "ncols 3\nnrows 2\nxllcorner 100\nyllcorner 200\ncellsize 10\nNODATA_value -9999\n1.5 2 3\n4 -9999 6\n"

func parse(source *formats.Source) (*formats.Catalog, error) { return Parse(source, "") }

func changed(pairs ...string) []byte { return []byte(strings.NewReplacer(pairs...).Replace(clean)) }

func TestSpellingsGiveTheSameGrid(t *testing.T) {
	for name, text := range map[string][]byte{
		"clean":          changed(),
		"Windows":        changed("ncols", "\ufeffNCOLS", "\n", "\r\n", " ", "\t"),
		"decimal commas": changed(".", ",", " 10\n", " 10,0\n"),
		"centres":        changed("xllcorner 100", "XLLCENTER 105", "yllcorner 200", "yllcentre 205"),
		"dx and dy":      changed("cellsize 10", "dx 10\ndy 10"),
		"wrapped lines":  changed("2 3\n4", "2\n3 4\n\n", "6\n", "6"),
		"no gap code":    changed("NODATA_value -9999\n", ""),
		"NaN gaps":       changed("-9999", "nan"),
		"the lowest":     changed("-9999\n", "-3.4028234663852886e+38\n", "-9999", "-3.40282e+38"),
	} {
		t.Run(name, func(t *testing.T) {
			file, err := parse(formats.InMemory(text))
			if err != nil || !Is(formats.InMemory(text)) {
				t.Fatalf("the grid is not recognised: %v", err)
			}
			for _, want := range []*plugins.Variable{
				plugins.NewCoordinate("x", []float64{105, 115, 125}), plugins.NewCoordinate("y", []float64{205, 215}),
				plugins.NewVariable("value", []string{"y", "x"}, []int{2, 3}, []float64{4, math.NaN(), 6, 1.5, 2, 3}),
			} {
				formattest.Same(t, formattest.Read(t, file, want.Name, nil), want, 0)
			}
			formattest.Same(t, formattest.Read(t, file, "value", []formats.Span{{Start: 1, End: 2}, {Start: 1, End: 3}}),
				plugins.NewVariable("value", nil, []int{1, 2}, []float64{2, 3}), 0)
		})
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for want, text := range map[string][]byte{
		"cut short in row 2 of 2":        changed(" 6\n", ""),
		"line 9: there are more values":  changed("6\n", "6\n7"),
		`line 7: "x" is not a number`:    changed("2 3", "x 3"),
		"the header lacks cellsize":      changed("cellsize 10\n", ""),
		"too soon for 9000000 rows of 3": changed("nrows 2", "nrows 9000000"),
	} {
		if err := formattest.ReadAll(t, parse, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
}

func TestUnitsOfProjections(t *testing.T) {
	for text, want := range map[string]string{
		`GEOGCS["a",UNIT["Degree",0.0174532925199433]]`:                               formats.Degrees,
		`PROJCS["b",GEOGCS["a",UNIT["Degree",0.0174532925199433]],UNIT["Meter",1.0]]`: "m",
		`PROJCS["b",UNIT["Foot",0.3048]]`:                                             "ft",
		"Projection ALBERS\nUnits METERS":                                             "m",
	} {
		if _, got := readProjection(text); got != want {
			t.Errorf("%s is in %q, want %q", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) { formattest.Fuzz(f, parse, changed()) }
