package catchments

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

func list(items ...any) []any { return append([]any{}, items...) }

func run(t *testing.T, stage Stage, root string, pairs ...any) (*plugins.Dataset, error) {
	t.Helper()
	result, err := (&stagetest.Host{Cores: 2}).Run(t.Context(), stage, append(pairs, "path", dsl.Path(root))...)
	if err != nil {
		return nil, err
	}
	return result.Dataset, nil
}

func read(t *testing.T, stage Stage, root string, pairs ...any) *plugins.Dataset {
	t.Helper()
	d, err := run(t, stage, root, pairs...)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// summary is the mean of one basin's series, and how many values it has.
func summary(d *plugins.Dataset, name string, basin int) (mean float64, count int) {
	v := d.Variable(name)
	for _, value := range v.Values[basin*v.Shape[1]:][:v.Shape[1]] {
		if !math.IsNaN(value) {
			mean, count = mean+value, count+1
		}
	}
	return mean / float64(count), count
}

func TestCamelsGivesThePublishedFlows(t *testing.T) {
	root := stagetest.Data(t, "catchments/camels_us")
	for _, forcing := range []string{"daymet", "maurer", "maurer_extended", "nldas"} {
		d := read(t, CamelsUS(), root, "forcing", forcing)
		if got := d.Variable("basin").Text; !slices.Equal(got, []string{"01022500", "01547700", "02064000"}) {
			t.Fatalf("the basins are %v", got)
		}
		for i, want := range []float64{1.519537, 0.899125, 0.452964} {
			if mean, count := summary(d, "q", i); count != 1096 || forcing == "daymet" && !(math.Abs(mean-want) < 1e-6) {
				t.Errorf("%s, basin %d: %d flows with the mean %v, want %v", forcing, i, count, mean, want)
			}
		}
	}
	d := read(t, CamelsUS(), root, "basins", list("02064000", "01022500"), "period", list("2000-01-02", "2000-01-31"), "rename", dsl.NewSettings("q", "flow"))
	if name := d.Variable("gauge_name").Text; !strings.HasPrefix(name[0], "Narraguagus") || !strings.HasPrefix(strings.ToLower(name[1]), "falling") {
		t.Errorf("the rivers are %q", name)
	}
	if v := d.Variable("temperature"); !slices.Equal(v.Shape, []int{2, 30}) || math.Abs(v.Values[0]+1.9) > 1e-12 || d.Variable("flow").Units != "mm/d" {
		t.Errorf("temperature has the shape %v and starts at %v", v.Shape, v.Values[0])
	}
}

func TestCaravanGivesThePublishedMeans(t *testing.T) {
	d := read(t, Caravan(), stagetest.Data(t, "catchments/caravan"))
	if time := d.Variable("time"); time.Label(0) != "1981-01-01" || time.Size() != 14610 || d.Variable("country").Text[1] != "Germany" {
		t.Fatalf("%d days from %s", time.Size(), time.Label(0))
	}
	for i, want := range []struct {
		flow, rain float64
		gaps       int
	}{{2.931479, 3.556182, 8309}, {0.952619, 2.95812, 1095}} {
		flow, count := summary(d, "q", i)
		rain, _ := summary(d, "precipitation", i)
		if !(math.Abs(flow-want.flow) < 2e-6 && math.Abs(rain-want.rain) < 1e-5) || 14609-count != want.gaps {
			t.Errorf("basin %d has %d flows, and the means %v and %v", i, count, flow, rain)
		}
	}
	if rain := d.Variable("precipitation"); !math.IsNaN(rain.Values[14610]) || math.IsNaN(rain.Values[0]) || rain.Units != "mm/d" {
		t.Error("the record that starts a day later is not placed by its dates")
	}
}

func folderOf(t *testing.T, files map[string]string) string {
	root := filepath.Join(t.TempDir(), "data [v1]")
	for name, content := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

// syntheticCamels is laid out as the full download is. Its area makes 1 ft3/s a depth of 1 mm/d.
func syntheticCamels() map[string]string {
	const header = " 45\n 100\n 2446.5755455488e3\nYear Mnth Day Hr dayl(s) prcp(mm/day) srad(W/m2) swe(mm) tmax(C) tmin(C) vp(Pa)\n"
	const days = "2000 01 01 12\t1 2 3 4 5 6 999.99\n2000 01 02 12\t1 2 3 4 5 6 7\n2000 01 03 12\t1 2 3 4 5 6 7\n"
	return map[string]string{
		"v1p2/basin_mean_forcing/daymet/01/01000001_lump_cida_forcing_leap.txt": header + days,
		"v1p2/basin_mean_forcing/daymet/02/02000002_lump_cida_forcing_leap.txt": strings.Replace(header, "Year Mnth Day Hr ", "", 1) + days,
		"v1p2/usgs_streamflow/01/01000001_streamflow_qc.txt":                    "01000001 2000 01 02 -999.00 M\n01000001 2000 01 03 5.00 A\n01000001 2000 01 04 6.00 A\n",
		"camels_attributes_v2.0/camels_topo.txt":                                "gauge_id;elev_mean\n9000009;9\n2000002;2\n",
	}
}

func equal(got []float64, want ...float64) bool {
	return slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-12 || math.IsNaN(a) && math.IsNaN(b) })
}

func TestCamelsJoinsByIDAndDate(t *testing.T) {
	gap, root := math.NaN(), folderOf(t, syntheticCamels())
	d := read(t, CamelsUS(), root)
	if q, height := d.Variable("q").Values, d.Variable("elev_mean").Values; !equal(q, gap, gap, 5, gap, gap, gap) || !equal(height, gap, 2) || d.Variable("vapor_pressure").Values[3] != 999.99 {
		t.Errorf("got the flows %v and the heights %v", q, height)
	}
	if files, err := CamelsUS().Files(stagetest.WithDefaults(CamelsUS(), "path", dsl.Path(root))); len(files) != 4 || err != nil {
		t.Errorf("the key covers %v (%v)", files, err)
	}
}

func TestCaravanFromCSV(t *testing.T) {
	d := read(t, Caravan(), folderOf(t, map[string]string{
		"timeseries/csv/b/b_1.csv":            "date,streamflow,potential_evaporation_sum_FAO_PENMAN_MONTEITH\n2000-01-02,1.5,3\n",
		"timeseries/csv/a/a_1.csv":            "date,streamflow\n2000-01-01,\n2000-01-02,2.5\n",
		"timeseries/csv/c/c_1.csv":            "not chosen",
		"attributes/a/attributes_other_a.csv": "gauge_id,area,country\na_2,20,\na_1,10,\n",
		"attributes/b/attributes_other_b.csv": "gauge_id,country,area\nb_1,Chile,30\n",
	}), "sources", list("a", "b"))
	gap := math.NaN()
	if !equal(d.Variable("q").Values, gap, 2.5, gap, 1.5) || !equal(d.Variable("pet").Values, gap, gap, gap, 3) ||
		!equal(d.Variable("area").Values, 10, 30) || !slices.Equal(d.Variable("country").Text, []string{"", "Chile"}) {
		t.Errorf("got the flows %v and the areas %v", d.Variable("q").Values, d.Variable("area").Values)
	}
}

func TestMistakes(t *testing.T) {
	const forcing, flow = "v1p2/basin_mean_forcing/daymet/01/01000001_lump_cida_forcing_leap.txt", "v1p2/usgs_streamflow/01/01000001_streamflow_qc.txt"
	for _, c := range []struct {
		want           string
		settings       []any
		file, old, new string
	}{
		{want: `Did you mean "01000001"?`, settings: list("basins", list("1000001"))},
		{want: `Did you mean "daymet"?`, settings: list("forcing", "daymett")},
		{want: `Did you mean "precipitation"?`, settings: list("variables", list("precipitaton"))},
		{want: `no attribute "slope"`, settings: list("attributes", list("slope"))},
		{want: "outside the record", settings: list("period", list("1999-01-01", "2000-01-02"))},
		{want: "would be named swe", settings: list("rename", dsl.NewSettings("q", "swe"))},
		{want: "is of the gauge 01000007", file: flow, old: "01000001 2000 01 03", new: "01000007 2000 01 03"},
		{want: "line 2", file: flow, old: "5.00", new: "five"},
		{want: "cut short", file: forcing, old: "03 12\t1 2 3 4 5 6 7\n", new: "03 12\t1"},
		{want: "usual place", file: forcing, old: "tmax(C) tmin(C)", new: "tmin(C) tmax(C)"},
		{want: "area", file: forcing, old: "2446.5755455488e3", new: "0"},
	} {
		files := syntheticCamels()
		if c.file != "" {
			files[c.file] = strings.Replace(files[c.file], c.old, c.new, 1)
		}
		if _, err := run(t, CamelsUS(), folderOf(t, files), c.settings...); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want an error with %q, got %v", c.want, err)
		}
	}
	for _, stage := range []Stage{CamelsUS(), Caravan()} {
		if _, err := run(t, stage, t.TempDir()); err == nil || !strings.Contains(err.Error(), "so it is not") {
			t.Errorf("an empty folder gives %v", err)
		}
	}
}
