package system

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

// declare makes the model of a block, given its type and body.
func declare(kind, body string) (*Model, error) {
	types := Types()
	found := types[slices.IndexFunc(types, func(t plugins.Type) bool { return t.Schema().Type == kind })].(plugins.ModelType)
	return read(found, []byte(`model "`+kind+`" "m" {`+"\n"+body+"\n}"))
}

func read(kind plugins.ModelType, text []byte, variables ...string) (*Model, error) {
	settings, err := dsl.ReadBlock("test.hcl", text, kind.Schema(), variables)
	if err != nil {
		return nil, err
	}
	model, err := kind.New(context.Background(), settings, &stagetest.Host{})
	if err != nil {
		return nil, err
	}
	return model.(*Model), nil
}

func modelOf(t testing.TB, kind, body string) *Model {
	t.Helper()
	model, err := declare(kind, body)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func run(t testing.TB, model *Model, data *plugins.Dataset) map[string][]float64 {
	t.Helper()
	outputs, err := model.Predict(t.Context(), data)
	if err != nil {
		t.Fatal(err)
	}
	values := map[string][]float64{}
	for _, v := range outputs.Variables {
		values[v.Name] = v.Values
	}
	return values
}

// daily is a dataset of series from the first day of 1970 on.
func daily(series map[string][]float64) *plugins.Dataset {
	data := plugins.NewDataset()
	var days []float64
	for name, values := range series {
		data.Set(plugins.NewVariable(name, []string{"time"}, []int{len(values)}, values))
		for len(days) < len(values) {
			days = append(days, 86400*float64(len(days)))
		}
	}
	data.Set(plugins.NewCoordinate("time", days))
	data.Variable("time").Units = plugins.DateUnits
	return data
}

// weather is synthetic, with snow, storms and a long drought.
func weather(days int) map[string][]float64 {
	rng, series := rand.New(rand.NewPCG(1, 2)), map[string][]float64{}
	for day := range days {
		season, rain := -math.Cos(float64(day)/58.1), 0.0
		if rng.Float64() < 0.4 && day%365/100 != 2 {
			rain = 12 * rng.ExpFloat64()
		}
		temperature := 7 + 12*season + 3*rng.NormFloat64()
		for name, value := range map[string]float64{"precipitation": rain, "pet": max(2.5+3*season, 0), "temperature": temperature} {
			series[name] = append(series[name], value)
		}
	}
	return series
}

func near(t testing.TB, what string, got, want []float64, tolerance float64) {
	t.Helper()
	if len(got) != len(want) || len(got) == 0 {
		t.Fatalf("%s has %d values, want %d", what, len(got), len(want))
	}
	for i := range got {
		if !(math.Abs(got[i]-want[i]) <= tolerance*max(1, math.Abs(want[i]))) {
			t.Errorf("%s[%d] = %.12g, want %.12g", what, i, got[i], want[i])
			return
		}
	}
}
