package file

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats/netcdf"
	"github.com/thalweg/thalweg/stdlib/internal/formattest"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

var gap = math.NaN()

// folder writes files, given as alternating names and contents.
func folder(t *testing.T, pairs ...string) string {
	t.Helper()
	root := filepath.Join(t.TempDir(), "{project}")
	for pair := range slices.Chunk(pairs, 2) {
		path := filepath.Join(root, pair[0])
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(pair[1]), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func asNetCDF(t *testing.T, variables ...*plugins.Variable) string {
	t.Helper()
	var data bytes.Buffer
	if err := netcdf.Write(&data, plugins.NewDataset(variables...)); err != nil {
		t.Fatal(err)
	}
	return data.String()
}

func holds(t *testing.T, d *plugins.Dataset, name, dims string, shape []int, values ...float64) {
	t.Helper()
	formattest.Same(t, d.Variable(name), plugins.NewVariable(name, strings.Fields(dims), shape, values), 1e-15)
}

func TestAPatternMakesADimensionAndMatchesDates(t *testing.T) {
	path := folder(t,
		"0102/0102.csv", "date,q,rain\n2001-01-02,1,5\n2001-01-03,2,6\n",
		"0907/0907.csv", "date,q\n2001-01-01,3\n2001-01-02,4\n",
		"0907/notes.csv", "not,this\n", ".hidden/.hidden.csv", "nor,this\n") + "/{id}/{id}.csv"
	d := read(t, path, "rename", object("id", "basin", "date", "time"))
	holds(t, d, "q", "basin time", []int{2, 3}, gap, 1, 2, 3, 4, gap)
	holds(t, d, "rain", "basin time", []int{2, 3}, gap, 5, 6, gap, gap, gap)
	if basins := d.Variable("basin").Text; !slices.Equal(basins, []string{"0102", "0907"}) {
		t.Errorf("the basins are %q", basins)
	}
	holds(t, read(t, path, "within", object("id", list("0907"))), "q", "id date", []int{1, 2}, 3, 4)
	refused(t, `no id "0970". Did you mean "0907"?`, path, "within", object("id", list("0970")))
	refused(t, "no file matches", strings.Replace(path, ".csv", ".txt", 1))
}

func TestPlaceholdersOfNumbersAreNumbers(t *testing.T) {
	root := folder(t, "a_10.csv", "u\n1\n", "a_9.csv", "u\n2\n", "b_0.5.csv", "u\n3\n")
	d := read(t, root+"/{kind}_{depth}.csv", "units", object("depth", "m"))
	holds(t, d, "depth", "depth", []int{3}, 0.5, 9, 10)
	holds(t, d, "u", "kind depth row", []int{2, 3, 1}, gap, 2, 1, 3, gap, gap)
	refused(t, "no coordinate to match them by", folder(t, "a.csv", "u\n1\n", "b.csv", "u\n1\n2\n")+"/{run}.csv")
}

func TestAPlaceholderThatNamesADimensionJoinsAlongIt(t *testing.T) {
	stretch := func(units string, area float64, times []float64, flows ...float64) string {
		q := plugins.NewVariable("q", []string{"t"}, []int{len(flows)}, flows)
		q.Units = units
		return asNetCDF(t, plugins.NewCoordinate("t", times), q, plugins.NewScalar("area", area))
	}
	early, late := stretch("m3/s", 7, []float64{0, 1}, 1, 2), stretch("L/s", 7, []float64{1 + 1e-12, 2}, 2000, 3000)
	d := read(t, folder(t, "early.nc", early, "late.nc", late)+"/{t}.nc")
	holds(t, d, "q", "t", []int{3}, 1, 2, 3)
	holds(t, d, "area", "", nil, 7)
	refused(t, "b.nc: q is 5 at t = 1, where an earlier file has 2",
		folder(t, "a.nc", early, "b.nc", stretch("m3/s", 7, []float64{1}, 5))+"/{t}.nc")
	holds(t, read(t, folder(t, "a.csv", "u\n1\n", "b.csv", "u\n2\n3\n")+"/{row}.csv"), "u", "row", []int{3}, 1, 2, 3)
}

func TestLabelsCoverWhatNamesContribute(t *testing.T) {
	root := folder(t, "a/u.npy", "", "b/u.npy", "", "a/v.npy", "", "dem.asc", "", "dem.prj", "")
	labels := func(path string) (labels []string) {
		files, err := Stage{}.Files(object("path", dsl.Path(filepath.Join(root, path))))
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range files {
			labels = append(labels, file.Label)
		}
		return labels
	}
	if !slices.Equal(labels("a/u.npy"), labels("b/u.npy")) {
		t.Error("moving a file changes the key")
	}
	for _, pair := range [][2]string{{"a/u.npy", "a/v.npy"}, {"{run}/u.npy", "{case}/u.npy"}, {"{run}/u.npy", "a/{run}.npy"}} {
		if slices.Equal(labels(pair[0]), labels(pair[1])) {
			t.Errorf("%s and %s give different datasets under one key", pair[0], pair[1])
		}
	}
	if len(labels("dem.asc")) != 2 {
		t.Error("a grid's projection is not part of the key")
	}
}

func TestSelection(t *testing.T) {
	time, x := plugins.NewCoordinate("time", []float64{0, 43200, 86400, 129600}), plugins.NewCoordinate("x", []float64{300, 100, 900, 200})
	time.Units, x.Units = plugins.DateUnits, "m"
	u := plugins.NewVariable("u", []string{"time", "x"}, []int{4, 4}, nil)
	for i := range u.Values {
		u.Values[i] = float64(i)
	}
	path := folder(t, "u.nc", asNetCDF(t, time, x, u, plugins.NewVariable("w", []string{"member"}, []int{3}, []float64{4, -999, 6}))) + "/u.nc"
	d := read(t, path, "variables", list("u"), "period", list("1970-01-02", "1970-01-02"),
		"units", object("x", "km"), "within", object("x", list(0.2, 0.3)))
	holds(t, d, "u", "time x", []int{2, 2}, 8, 11, 12, 15)
	holds(t, d, "x", "x", []int{2}, 0.3, 0.2)
	if d.Variable("w") != nil {
		t.Error("w was read, though not asked for")
	}
	holds(t, read(t, path, "within", object("member", list(1.0, 2.0)), "missing", list(-999.0)), "w", "member", []int{2}, gap, 6)
	holds(t, read(t, path, "file_units", object("x", "cm"), "units", object("x", "m")), "x", "x", []int{4}, 3, 1, 9, 2)
	refused(t, "has no time from 1980-01-01 to 1981-01-01: its entries run from 1970-01-01", path, "period", list("1980-01-01", "1981-01-01"))
	refused(t, "does not cover the time", path, "period", list("1970-01-01", "1970-01-03"))
	refused(t, "has no x from 400 to 500", path, "within", object("x", list(400.0, 500.0)))
	refused(t, "positions from 0 to 2", path, "within", object("member", list(1.0, 3.0)))
	refused(t, `no dimension "tme"`, path, "within", object("tme", 1.0))
	refused(t, `"m" cannot be converted to "s"`, path, "units", object("x", "s"))
	refused(t, "index applies to tables", path, "index", list("x"))
	refused(t, "use rename", path, "dims", object("u", list("t", "x")))
}

func TestAPeriodOfMonthsCoversTheirStamps(t *testing.T) {
	d := published(t, "formats/netcdf/bcsd_obs_1999.nc", "period", list("1999-01-01", "1999-12-31"))
	if months := d.Variable("time").Size(); months != 12 {
		t.Errorf("got %d months", months)
	}
}

func TestLargeTablesArePlannedWithoutTheirLengths(t *testing.T) {
	var text strings.Builder
	text.WriteString("time,q\n")
	for hour := range 100_000 {
		fmt.Fprintf(&text, "%s:00,%d\n", (plugins.FormatDate(3600*float64(hour) + 1))[:16], hour)
	}
	path := folder(t, "a.csv", text.String(), "b.csv", "time,q\n1970-01-02 01:00,-1\n")
	selected := []any{"within", object("time", list("1970-01-02T00:00", "1970-01-02T01:00"))}
	description, err := Stage{}.Describe(plugins.DescribeRequest{
		Settings: stagetest.WithDefaults(Stage{}, append(selected, "path", dsl.Path(path+"/a.csv"))...)})
	if err != nil || !isUnmeasured(description.Dataset.Variable("q")) {
		t.Fatalf("the plan read the whole table, or failed: %v", err)
	}
	holds(t, read(t, path+"/{site}.csv", selected...), "q", "site time", []int{2, 2}, 24, 25, gap, -1)
	holds(t, read(t, path+"/a.csv", "index", []any{}, "within", object("row", list(7.0, 8.0))), "q", "row", []int{2}, 7, 8)
}
