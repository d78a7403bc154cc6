//go:build unix

package host

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/plugins/install"
	"github.com/thalweg/thalweg/plugins/protocol"
	"github.com/thalweg/thalweg/plugins/sdk"
)

// TestMain doubles as a plugin whose model gives its input back.
func TestMain(m *testing.M) {
	if os.Getenv(protocol.Handshake.MagicCookieKey) == "" {
		os.Exit(m.Run())
	}
	sdk.Serve(sdk.Model{Name: "same", Predict: func(_ *sdk.Call, _ sdk.Parameters, x sdk.Columns) (sdk.Columns, error) { return x, nil }})
}

var languages = []string{"go", "python"}

func sameModel(t testing.TB, language string) plugins.Model {
	settings := dsl.NewSettings("command", []any{os.Args[0]}, "idle_timeout", 600.0)
	if language == "python" {
		python := os.Getenv("THALWEG_TEST_PYTHON")
		if python == "" && os.Getenv("CI") != "" {
			t.Fatal("THALWEG_TEST_PYTHON is not set")
		} else if python == "" {
			t.Skip("THALWEG_TEST_PYTHON is not set")
		}
		t.Setenv("XDG_CACHE_HOME", t.TempDir())
		settings = dsl.NewSettings("source", "testdata", "python", python, "idle_timeout", 600.0)
	}
	block := &Block{Installer: &install.Installer{}}
	t.Cleanup(block.Close)
	plugin, err := block.Start("test", ".", settings)
	if err != nil {
		t.Fatal(err)
	}
	model, err := plugin.Types[0].(plugins.ModelType).New(t.Context(), dsl.NewSettings("inputs", []any{"x"}, "outputs", []any{"y"}), nil)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func ramp(size int) *plugins.Dataset {
	x := plugins.NewVariable("x", []string{"row", "column"}, []int{size / 4, 4}, nil)
	for i := range x.Values {
		x.Values[i] = float64(i) / 3
	}
	return plugins.NewDataset(x)
}

func thereAndBack(t *testing.T, sizes ...int) {
	for _, language := range languages {
		t.Run(language, func(t *testing.T) {
			model := sameModel(t, language)
			for _, size := range sizes {
				inputs := ramp(size)
				outputs, err := model.Predict(t.Context(), inputs)
				if err != nil {
					t.Fatal(err)
				}
				if !slices.Equal(outputs.Variable("y").Values, inputs.Variable("x").Values) {
					t.Errorf("%d values came back changed", size)
				}
			}
		})
	}
}

// The sizes lie inside a frame, on the bulk socket, and past what is allocated on trust.
func TestTensorsGoThereAndBack(t *testing.T) { thereAndBack(t, 0, 4, 40_000, 3_000_000) }

func TestThreeGigabytesGoThereAndBack(t *testing.T) {
	if os.Getenv("THALWEG_TEST_LARGE") == "" {
		t.Skip("set THALWEG_TEST_LARGE to run this test, which needs 10 GB of memory")
	}
	thereAndBack(t, 3<<30/8)
}

// BenchmarkPluginPredict times a call and its reply. Its rate counts the bytes of both.
func BenchmarkPluginPredict(b *testing.B) {
	for _, language := range languages {
		for _, size := range []int{16, 32 << 20} {
			b.Run(fmt.Sprintf("%s/%d_bytes", language, 8*size), func(b *testing.B) {
				model, inputs := sameModel(b, language), ramp(size)
				for range 4 { // until the heaps have grown, the time is the kernel's, finding fresh pages
					model.Predict(b.Context(), inputs)
				}
				b.SetBytes(int64(2 * 8 * size))
				for b.Loop() {
					if _, err := model.Predict(b.Context(), inputs); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func TestSumToUndoesBroadcasting(t *testing.T) {
	wide := plugins.NewVariable("t", []string{"x", "t"}, []int{2, 3}, []float64{1, 2, 3, 10, 20, 30})
	if got := sumTo(wide, plugins.NewCoordinate("t", make([]float64, 3))).Values; !slices.Equal(got, []float64{11, 22, 33}) {
		t.Errorf("along t: %v", got)
	}
	if got := sumTo(wide, plugins.NewScalar("k", 0)).Values; !slices.Equal(got, []float64{66}) {
		t.Errorf("to a scalar: %v", got)
	}
}

func TestFaultySchemasAreRefused(t *testing.T) {
	for name, attribute := range map[string]dsl.Attribute{
		"a reserved name":    {Name: "for_each", Type: dsl.String},
		"an unknown type":    {Name: "a", Type: "list(float)"},
		"a default of text":  {Name: "a", Type: dsl.Number, Default: "1"},
		"a fractional count": {Name: "a", Type: dsl.ListOf(dsl.Integer), Default: []any{1.5}},
	} {
		if checkSchema(&dsl.Schema{Kind: "data", Attributes: []dsl.Attribute{attribute}}, "x") == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	if checkSchema(&dsl.Schema{Kind: "pinn"}, "x") == nil {
		t.Error("a pinn was accepted")
	}
}
