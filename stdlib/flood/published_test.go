package flood

import (
	"context"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

// rig runs the stage on variables that a test makes.
type rig struct {
	*testing.T
	*stagetest.Host
}

func newRig(t *testing.T) rig { return rig{t, &stagetest.Host{}} }

// add makes the first variable available, with its coordinates.
func (r rig) add(variables ...*plugins.Variable) dsl.Ref {
	ref := r.AddDataset(plugins.NewDataset(variables...))
	ref.Variable = variables[0].Name
	return ref
}

// over adds values that lie over some coordinates.
func (r rig) over(units string, values []float64, coordinates ...*plugins.Variable) dsl.Ref {
	dims, shape := plugins.Dims(coordinates...)
	v := &plugins.Variable{Name: "value", Dims: dims, Shape: shape, Units: units, Values: values}
	return r.add(append([]*plugins.Variable{v}, coordinates...)...)
}

func (r rig) try(pairs ...any) (*plugins.Result, error) {
	return r.Host.Run(context.Background(), Stage{}, pairs...)
}

// solve also checks that mass closes.
func (r rig) solve(pairs ...any) *plugins.Result {
	r.Helper()
	result, err := r.try(pairs...)
	if err != nil {
		r.Fatal(err)
	}
	if imbalance := result.Values["mass_error"].(float64); imbalance > 1e-12 {
		r.Errorf("mass closes only to %g", imbalance)
	}
	return result
}

func blocks(each ...[]any) (list []any) {
	for _, pairs := range each {
		list = append(list, dsl.NewSettings(pairs...))
	}
	return list
}

// final is the last time's values of a field.
func final(result *plugins.Result, name string) []float64 {
	values := result.Dataset.Variable(name).Values
	return values[len(values)-result.Dataset.Variable("bed").Size():]
}

// table reads the lines of numbers in a file, by column.
func table(t *testing.T, name string) (columns [][]float64) {
	text, err := os.ReadFile(stagetest.Data(t, "shallow_water/"+name))
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		for i, field := range strings.Fields(strings.ReplaceAll(line, ",", " ")) {
			value, err := strconv.ParseFloat(field, 64)
			if err != nil {
				break
			}
			if i == len(columns) {
				columns = append(columns, nil)
			}
			columns[i] = append(columns[i], value)
		}
	}
	return columns
}

// swashes reads a column of a case's file, whose first two are x and y, as a map over y and x.
func (r rig) swashes(file string, column int) (dsl.Ref, []float64) {
	columns := table(r.T, "swashes_fullswof/"+file)
	x, y := slices.Compact(slices.Sorted(slices.Values(columns[0]))), slices.Compact(slices.Sorted(slices.Values(columns[1])))
	values := make([]float64, len(x)*len(y))
	if len(values) != len(columns[column]) {
		r.Fatalf("%s is not a grid", file)
	}
	for i, value := range columns[column] {
		values[slices.Index(y, columns[1][i])*len(x)+slices.Index(x, columns[0][i])] = value
	}
	return r.over("", values, plugins.NewCoordinate("y", y), plugins.NewCoordinate("x", x)), values
}

func norms(got, want []float64) [3]float64 {
	n := float64(len(want))
	return [3]float64{floats.Distance(got, want, 1) / n, floats.Distance(got, want, 2) / math.Sqrt(n), floats.Distance(got, want, math.Inf(1))}
}

// The errors are those that FullSWOF_2D publishes for the same grids.
func TestSWASHESDepthsAreAsGoodAsFullSWOFs(t *testing.T) {
	for _, c := range []struct {
		name              string
		duration, manning float64
		boundaries        []any
		errors            [3]float64
	}{
		{"Bump_restemerged", 100, 0, nil, [3]float64{3.2e-10, 5.7e-9, 1e-7}},
		{"Dry_Dam_Break", 6, 0, blocks([]any{"kind", "transmissive"}), [3]float64{2.82e-5, 5.79e-5, 5.61e-4}},
		{"Thacker_planar", 13.4571, 0, nil, [3]float64{3.62e-4, 9.52e-4, 7.33e-3}},
		{"MacDo_flu_tor_flu_Man", 200, 0.0328,
			blocks([]any{"kind", "discharge", "on", "x_min", "discharge", 2.0}, []any{"kind", "level", "on", "x_max", "level", 2.87871}),
			[3]float64{1.26e-2, 2.77e-2, 0.221}},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t)
			terrain, _ := r.swashes(c.name+"/Inputs/topography.dat", 2)
			settings := []any{"terrain", terrain, "duration", c.duration, "manning", c.manning, "times", 2.0}
			for i, name := range []string{"initial_depth", "initial_u", "initial_v"} {
				initial, _ := r.swashes(c.name+"/Inputs/huv_init.dat", 2+i)
				settings = append(settings, name, initial)
			}
			if c.boundaries != nil {
				settings = append(settings, "boundary", c.boundaries)
			}
			result := r.solve(settings...)
			_, exact := r.swashes(c.name+"/analytic.dat", 2)
			for i, got := range norms(final(result, "depth"), exact) {
				t.Logf("%s error %.3g, %.2f of FullSWOF's; %s", []string{"L1", "L2", "max"}[i], got, got/c.errors[i], result.Summary)
				if !(got <= 1.5*c.errors[i]) {
					t.Fail()
				}
			}
		})
	}
}

// Itzi's tests ask its local-inertial solver for a mean error of 0.03 m on these channels.
func TestMacDonaldChannels(t *testing.T) {
	for _, c := range []struct {
		file            string
		discharge, rain float64
	}{{"mcdo_norain.csv", 2, 0}, {"mcdo_rain.csv", 1, 3600}} {
		for equations, tolerance := range map[string]float64{"full": 0.005, "local_inertial": 0.03} {
			if c.rain > 0 && equations != "full" {
				continue // much of this case's slope is spent on speeding up the rain, which needs advection
			}
			r, columns := newRig(t), table(t, "swashes_1d/"+c.file)
			level, last := columns[2], len(columns[2])-1
			result := r.solve("terrain", r.over("m", columns[1], plugins.NewCoordinate("x", columns[0])), "duration", 5000.0,
				"manning", 0.033, "rain", c.rain, "equations", equations, "fields", []any{"level"}, "boundary", blocks(
					[]any{"kind", "discharge", "on", "x_min", "discharge", c.discharge},
					[]any{"kind", "level", "on", "x_max", "level", 1.5*level[last] - 0.5*level[last-1]}))
			got := norms(final(result, "level"), level)
			if t.Logf("%s, %s: errors %.3g", c.file, equations, got); !(got[0] < tolerance) {
				t.Fail()
			}
		}
	}
}
