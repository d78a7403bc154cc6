package metric

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

func along(units string, x []float64, values ...float64) *plugins.Dataset {
	v := plugins.NewVariable("u", []string{"x"}, []int{len(x)}, values)
	v.Units = units
	return plugins.NewDataset(plugins.NewCoordinate("x", x), v)
}

func score(t *testing.T, name string, predicted, observed *plugins.Dataset, more ...any) (map[string]any, error) {
	host := &stagetest.Host{}
	p, o := host.AddDataset(predicted), host.AddDataset(observed)
	p.Variable, o.Variable = "u", "u"
	for _, metric := range Types() {
		if metric.Schema().Type == name {
			result, err := host.Run(t.Context(), metric.(plugins.Stage), append(more, "predicted", p, "observed", o)...)
			if err != nil {
				return nil, err
			}
			return result.Values, nil
		}
	}
	return nil, fmt.Errorf("there is no metric %s", name)
}

func TestClosedForms(t *testing.T) {
	// Matched by place and in metres, the observations are 1, 2, 6 and the errors 1, -2, 4.
	predicted := along("cm", []float64{0, 1, 2, 3, 9}, 200, 0, 1000, 7, 7)
	observed := along("m", []float64{3, 2, 1, 0, -5}, math.NaN(), 6, 2, 1, 7)
	for name, want := range map[string]float64{"mse": 7, "rmse": math.Sqrt(7), "mae": 7.0 / 3, "max_error": 4, "bias": 1,
		"relative_l2": math.Sqrt(21.0 / 41), "r2": 1 - 21.0/14} {
		if got, err := score(t, name, predicted, observed); err != nil || math.Abs(got["value"].(float64)-want) > 1e-14 || got["count"] != 3.0 {
			t.Errorf("%s gave %v (%v), want %v", name, got, err, want)
		}
	}
}

func TestOverScoresEachGroup(t *testing.T) {
	basins := func(names ...string) *plugins.Variable {
		return &plugins.Variable{Name: "basin", Dims: []string{"basin"}, Shape: []int{3}, IsText: true, Text: names}
	}
	nan := math.NaN()
	predicted := plugins.NewDataset(basins("a", "b", "c"), plugins.NewVariable("u", []string{"basin", "i"}, []int{3, 2}, []float64{1, 1, 5, 7, 0, 0}))
	observed := plugins.NewDataset(basins("c", "b", "a"), plugins.NewVariable("u", []string{"i", "basin"}, []int{2, 3}, []float64{nan, 1, 0, nan, 1, 0}))
	got, err := score(t, "mae", predicted, observed, "over", []any{"i"})
	if want := "map[count:4 mean:3 median:3 value:3 values:map[a:1 b:5 c:<nil>]]"; err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v (%v), want %s", got, err, want)
	}
}

func TestRefusals(t *testing.T) {
	observed := along("m", []float64{0, 1}, 2, 2)
	for want, predicted := range map[string]*plugins.Dataset{
		"u is NaN at x = 1":   along("m", []float64{0, 1}, 1, math.NaN()),
		"no value of x":       along("m", []float64{5, 6}, 1, 1),
		"cannot be compared":  along("s", []float64{0, 1}, 1, 1),
		"undefined for these": along("m", []float64{0, 1}, 1, 3),
		"name them alike":     plugins.NewDataset(plugins.NewVariable("u", []string{"y"}, []int{2}, nil)),
	} {
		if _, err := score(t, "r2", predicted, observed); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRowsAtOtherPlacesAreNotPaired(t *testing.T) {
	table := func(isCoordinate bool, x ...float64) *plugins.Dataset {
		place := plugins.NewVariable("x", []string{"row"}, []int{2}, x)
		place.Coordinate = isCoordinate
		return plugins.NewDataset(place, plugins.NewVariable("u", place.Dims, place.Shape, x))
	}
	if got, err := score(t, "mae", table(true, 1, 2), table(false, 1, 2)); err != nil || got["value"] != 0.0 {
		t.Errorf("the same rows gave %v (%v)", got, err)
	}
	if got, err := score(t, "mae", table(true, 1, 2), table(false, 2, 1)); err == nil || !strings.Contains(err.Error(), "different points") {
		t.Errorf("swapped rows gave %v (%v)", got, err)
	}
}
