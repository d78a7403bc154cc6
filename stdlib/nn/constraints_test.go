package nn

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

const randomPoints = 200

func declared(body string) (*dsl.Settings, error) {
	settings, err := dsl.ReadBlock("test.hcl", []byte("model \"mlp\" \"m\" {\ninputs = [\"x\", \"y\", \"z\"]\noutputs = [\"u\", \"v\", \"w\"]\n"+body+"\n}"), MLP{}.Schema(), nil)
	if err == nil {
		_, err = MLP{}.Describe(plugins.DescribeRequest{Settings: settings})
	}
	return settings, err
}

type point [3]float64

// onRandomNetworks tries a property at random points, for random weights and scalers that differ for every variable.
// It is given the network as a function of a change of the points, and the change that leaves them.
func onRandomNetworks(t *testing.T, body string, holds func(f func(change func(point) point) []point)) {
	t.Helper()
	for seed, hidden := range []string{"[]", "[5]", "[6, 7, 3]"} {
		settings, err := declared(body + "\nhidden = " + hidden)
		if err != nil {
			t.Fatal(err)
		}
		rng, data := rand.New(rand.NewPCG(uint64(seed), 7)), plugins.NewDataset()
		for k, name := range []string{"x", "y", "z", "u", "v", "w"} {
			v := plugins.NewVariable(name, []string{"point"}, []int{randomPoints}, nil)
			for i := range v.Values {
				v.Values[i] = float64(k) + float64(1+k)*rng.NormFloat64()
			}
			data.Set(v)
		}
		model, _ := MLP{}.New(t.Context(), settings, &stagetest.Host{})
		n := model.(*Network)
		if err := n.Prepare(t.Context(), plugins.FitRequest{Inputs: data, Targets: data, InputPorts: n.Inputs, TargetPorts: n.Outputs}); err != nil {
			t.Fatal(err)
		}
		for _, v := range n.weights.Variables {
			for i := range v.Values {
				v.Values[i] = 0.7 * rng.NormFloat64()
			}
		}
		saved, _ := n.Save(t.Context())
		if model, err = (MLP{}).Load(t.Context(), saved, &stagetest.Host{}); err != nil {
			t.Fatal(err)
		}
		holds(func(change func(point) point) []point {
			inputs, results := plugins.NewDataset(), make([]point, randomPoints)
			for _, port := range n.Inputs {
				inputs.Set(plugins.NewVariable(port.Name, []string{"point"}, []int{randomPoints}, nil))
			}
			for i := range results {
				for k, value := range change(point{data.Variables[0].Values[i], data.Variables[1].Values[i], data.Variables[2].Values[i]}) {
					inputs.Variables[k].Values[i] = value
				}
			}
			outputs, err := model.Predict(t.Context(), inputs)
			if err != nil {
				t.Fatal(err)
			}
			for k, v := range outputs.Variables {
				for i, value := range v.Values {
					results[i][k] = value
				}
			}
			return results
		})
	}
}

func moved(by ...float64) func(point) point {
	return func(p point) point { return point{p[0] + by[0], p[1] + by[1], p[2] + by[2]} }
}

func TestMonotoneAndConvexNetworks(t *testing.T) {
	for body, c := range map[string]struct {
		// The outputs rise along rising, and their second differences along bending have the sign of bend.
		rising, bending []float64
		bend            float64
	}{
		"increasing = [\"x\"]\ndecreasing = [\"z\"]":                       {[]float64{0.3, 0, -0.5}, []float64{0, 0, 0}, 0},
		"convex = [\"x\", \"y\", \"z\"]":                                   {[]float64{0, 0, 0}, []float64{1, -2, 0.4}, 1},
		"convex = [\"x\", \"y\"]\nincreasing = [\"z\", \"y\"]":             {[]float64{0, 0.2, 0.7}, []float64{0.5, -1, 0}, 1},
		"concave = [\"y\"]\nincreasing = [\"y\"]\ndecreasing = [\"x\"]":    {[]float64{-0.4, 0.1, 0}, []float64{0, 2, 0}, -1},
		"concave = [\"x\", \"z\"]\nactivation = \"relu\"\ndecreasing = []": {[]float64{0, 0, 0}, []float64{1, 0, 1}, -1},
	} {
		var rise, bend float64
		onRandomNetworks(t, body, func(f func(func(point) point) []point) {
			here, above, ahead, behind := f(moved(0, 0, 0)), f(moved(c.rising...)), f(moved(c.bending...)), f(moved(-c.bending[0], -c.bending[1], -c.bending[2]))
			for i := range here {
				for k, value := range here[i] {
					first, second := above[i][k]-value, c.bend*(ahead[i][k]+behind[i][k]-2*value)
					if rise, bend = max(rise, first), max(bend, second); !(min(first, second) > -1e-11*max(1, math.Abs(value))) {
						t.Fatalf("%s: the differences are %v and %v", body, first, second)
					}
				}
			}
		})
		if rise+bend < 0.1 {
			t.Errorf("%s: the network is flat", body)
		}
	}
}

func TestNetworksWithoutDivergence(t *testing.T) {
	for body, axes := range map[string]map[int]int{
		`divergence_free = { u = "x", v = "y", w = "z" }`: {0: 0, 1: 1, 2: 2},
		`divergence_free = { w = "x", u = "z" }`:          {2: 0, 0: 2},
	} {
		largest := 0.0
		onRandomNetworks(t, body, func(f func(func(point) point) []point) {
			divergence := make([]float64, randomPoints)
			for component, axis := range axes {
				var by point
				by[axis] = 1e-5
				ahead, behind := f(moved(by[:]...)), f(moved(-by[0], -by[1], -by[2]))
				for i := range divergence {
					slope := (ahead[i][component] - behind[i][component]) / 2e-5
					divergence[i], largest = divergence[i]+slope, max(largest, math.Abs(slope))
				}
			}
			for _, value := range divergence {
				if !(math.Abs(value) < 1e-6) {
					t.Fatalf("%s: the divergence is %v", body, value)
				}
			}
		})
		if largest < 0.1 {
			t.Errorf("%s: the vector is uniform", body)
		}
	}
}

// A third of a turn about the point (0, 0) and a reflection in z = 1 make a group of six.
func TestSymmetricNetworks(t *testing.T) {
	sin, cos := math.Sincos(2 * math.Pi / 3)
	turn := func(p point) point { return point{cos*p[0] - sin*p[1], sin*p[0] + cos*p[1], p[2]} }
	onRandomNetworks(t, `symmetries = [
		{ x = -x / 2 - sqrt(0.75) * y, y = sqrt(0.75) * x - y / 2, u = -u / 2 - sqrt(0.75) * v, v = sqrt(0.75) * u - v / 2 },
		{ z = 2 - z, w = 3 - w },
	]`, func(f func(func(point) point) []point) {
		here, turned, reflected := f(moved(0, 0, 0)), f(turn), f(func(p point) point { return point{p[0], p[1], 2 - p[2]} })
		for i, value := range here {
			for k := range value {
				if !(math.Abs(turn(value)[k]-turned[i][k])+math.Abs(point{value[0], value[1], 3 - value[2]}[k]-reflected[i][k]) < 1e-11) {
					t.Fatalf("%v became %v and %v", value, turned[i], reflected[i])
				}
			}
		}
		if here[0] == here[1] {
			t.Error("the network is constant")
		}
	})
}

func TestConstraintsThatCannotHoldAreRefused(t *testing.T) {
	for body, want := range map[string]string{
		`increasing = ["u"]`:                          `has no input "u"`,
		"increasing = [\"x\"]\ndecreasing = [\"x\"]":  "both increasing and decreasing",
		"increasing = [\"x\"]\nactivation = \"silu\"": "does not always rise",
		"convex = [\"x\"]\nfourier = 2":               "without fourier",
		"convex = [\"x\"]\nsymmetries = [{ x = -x }]": "stand alone",
		`divergence_free = { u = "x", v = "x" }`:      "an axis of its own",
		`symmetries = [{ x = x + 1 }]`:                "lead back to the start",
		`symmetries = [{ x = 0 }]`:                    "lead back to the start",
		`symmetries = [{ x = 1 / x }]`:                "must be a linear function",
		`symmetries = [{ u = x }]`:                    "must be a linear function",
	} {
		if _, err := declared(body); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", body, err, want)
		}
	}
}
