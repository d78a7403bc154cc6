package sample

import (
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
	"slices"
	"testing"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

func run(t *testing.T, stage plugins.Stage, data *plugins.Dataset, pairs ...any) *plugins.Result {
	t.Helper()
	host := &stagetest.Host{}
	if data != nil {
		pairs = append(pairs, "from", []any{host.AddDataset(data)})
	}
	result, err := host.Run(t.Context(), stage, pairs...)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func counting(n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = float64(i)
	}
	return values
}

// cube holds v = 100 x + 10 t + z. The dimension z has no coordinate.
func cube() *plugins.Dataset {
	return plugins.NewDataset(plugins.NewCoordinate("x", counting(4)), plugins.NewCoordinate("t", counting(10)),
		plugins.NewVariable("v", []string{"x", "t", "z"}, []int{4, 10, 10}, counting(400)))
}

func TestDrawnValuesStayWithTheirCoordinates(t *testing.T) {
	drawn := run(t, Stage{}, cube(), "over", []any{"z", "x"}, "size", 7.0).Dataset
	x, z, v := drawn.Variable("x"), drawn.Variable("z"), drawn.Variable("v")
	if !x.Coordinate || !z.Coordinate || !slices.Equal(v.Dims, []string{"sample", "t"}) || len(v.Values) != 70 {
		t.Fatalf("got %+v, %+v and %+v", x, z, v)
	}
	for i, value := range v.Values {
		if want := 100*x.Values[i/10] + 10*float64(i%10) + z.Values[i/10]; value != want {
			t.Errorf("entry %d is %v, want %v", i, value, want)
		}
	}
}

func TestDrawsAreUniformDistinctAndAvoidGaps(t *testing.T) {
	data := plugins.NewDataset(plugins.NewVariable("v", []string{"row"}, []int{11}, append(counting(10), math.NaN())))
	var counts [10]float64
	const draws = 2000
	for seed := range draws {
		values := run(t, Stage{}, data, "size", 3.0, "seed", float64(seed)).Dataset.Variable("v").Values
		if !(values[0] < values[1] && values[1] < values[2]) {
			t.Fatal(values)
		}
		for _, value := range values {
			counts[int(value)]++
		}
	}
	for _, count := range counts {
		if math.Abs(count-0.3*draws) > 4*math.Sqrt(0.3*0.7*draws) {
			t.Errorf("the counts are %v", counts)
		}
	}
}

func unitRanges(n int) *dsl.Settings {
	ranges := dsl.NewSettings()
	for i := range n {
		ranges.Set(fmt.Sprint("p", i), []any{0.0, 1.0})
	}
	return ranges
}

func TestDesignsPutOnePointInEachStratum(t *testing.T) {
	for _, method := range []string{"latin_hypercube", "sobol"} {
		ranges := unitRanges(20)
		ranges.Set("k", []any{1.0, math.E})
		design := run(t, Stage{}, nil, "ranges", ranges, "log", []any{"k"}, "size", 64.0, "method", method).Dataset
		for _, v := range design.Variables {
			for i, value := range slices.Sorted(slices.Values(v.Values)) {
				if v.Name == "k" {
					value = math.Log(value)
				}
				if int(64*value) != i {
					t.Fatalf("%s: point %d of %s is at %v", method, i, v.Name, value)
				}
			}
		}
	}
}

func TestScrambledSobolPointsFormANet(t *testing.T) {
	design := run(t, Stage{}, nil, "ranges", unitRanges(2), "size", 256.0, "method", "sobol", "seed", 5.0).Dataset
	for columns := 1.0; columns <= 256; columns *= 2 {
		boxes := map[[2]int]bool{}
		for i, x := range design.Variables[0].Values {
			boxes[[2]int{int(x * columns), int(design.Variables[1].Values[i] * 256 / columns)}] = true
		}
		if len(boxes) != 256 {
			t.Errorf("with %v columns, only %d boxes hold a point", columns, len(boxes))
		}
	}
}

func TestSobolEqualsSciPy(t *testing.T) {
	const script = "from scipy.stats import qmc; print(qmc.Sobol(100, scramble=False).random(4096).T.tolist())"
	output, err := exec.Command(stagetest.Python(t), "-c", script).Output()
	var want [][]float64
	if err != nil || json.Unmarshal(output, &want) != nil {
		t.Fatal(err)
	}
	for i, v := range run(t, Stage{}, nil, "ranges", unitRanges(100), "size", 4096.0, "method", "sobol", "scramble", false).Dataset.Variables {
		if !slices.Equal(v.Values, want[i]) {
			t.Errorf("dimension %d differs", i)
		}
	}
}

func TestTimeIsSplitInBlocks(t *testing.T) {
	for want, pairs := range map[string][]any{
		"[0 1 2 3 4 5 6 7] [8 9]": nil,
		"[0 1 2 7 8 9] [4 5]":     {"folds", 5.0, "fold", 2.0, "gap", 1.0},
		"[0 1 2] [4 5]":           {"folds", 4.0, "fold", 1.0, "gap", 1.0, "forward", true},
	} {
		parts := run(t, Split{}, cube(), pairs...).Parts
		if got := fmt.Sprint(parts["train"].Variable("t").Values, parts["test"].Variable("t").Values); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFoldsKeepGroupsWholeInAnyOrderOfRows(t *testing.T) {
	sites := []string{"a", "b", "c", "a", "d", "e", "c", "f", "g"}
	table := plugins.NewDataset(&plugins.Variable{Name: "site", Dims: []string{"row"}, Shape: []int{9}, IsText: true, Text: sites})
	var tested []string
	for fold := range 3 {
		side := func(data *plugins.Dataset, part string) []string {
			return slices.Sorted(slices.Values(run(t, Split{}, data, "over", "site", "folds", 3.0, "fold", float64(fold)).Parts[part].Variable("site").Text))
		}
		train, test := side(table, "train"), side(table, "test")
		if len(train)+len(test) != len(sites) || slices.ContainsFunc(test, func(site string) bool { return slices.Contains(train, site) }) {
			t.Errorf("fold %d has %v and %v", fold, train, test)
		}
		if other := side(table.Take("row", []int{8, 7, 6, 5, 4, 3, 2, 1, 0}), "test"); !slices.Equal(test, other) {
			t.Errorf("reversing the rows turned %v into %v", test, other)
		}
		tested = append(tested, test...)
	}
	if slices.Sort(tested); !slices.Equal(tested, slices.Sorted(slices.Values(sites))) {
		t.Errorf("the folds test %v", tested)
	}
}
