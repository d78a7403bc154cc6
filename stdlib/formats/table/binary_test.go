package table

import (
	"bytes"
	"errors"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

func runScript(t testing.TB, folder, name string) {
	t.Helper()
	script, _ := filepath.Abs(filepath.Join("testdata", name))
	command := exec.Command(stagetest.Python(t), script)
	command.Dir = folder
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", name, err, output)
	}
}

func TestReadsWhatOthersWrite(t *testing.T) {
	folder := t.TempDir()
	runScript(t, folder, "generate.py")
	const times = ": 1969-12-31T06:00:00 2020-01-02 2020-01-03T00:00:01; "
	const columnar = "time" + times + "day: 1950-01-01 NaN 2020-02-29; site: '0102' '' 'é'; q: 1.234 NaN -0.25; single: 0.5 NaN NaN; " +
		"count: 4e+09 0 NaN; key: '1152921504606846977' '7' ''; price: -1.25 NaN 3; wet: 1 0 NaN"
	const sheet = "date" + times + `site: '0102' '0102' '0340'; q: 1.234 NaN -0.25; note: 'a "b"' '' 'c'`
	for pattern, want := range map[string]string{"*.parquet": columnar, "*.arrow": columnar, "*.xlsx": sheet} {
		paths, _ := filepath.Glob(filepath.Join(folder, pattern))
		if len(paths) < 2 {
			t.Fatalf("%s matches %v", pattern, paths)
		}
		for _, path := range paths {
			if d, err := Load(path, nil); err != nil {
				t.Error(err)
			} else if got := show(d); got != want {
				t.Errorf("%s:\n got %s\nwant %s", filepath.Base(path), got, want)
			}
		}
	}
	book := filepath.Join(folder, "several.book")
	refused(t, book, list("sheet", "Flow"), `Did you mean "Flows"?`)
	refused(t, book, list("sheet", "More"), "cell B1", "never been calculated")
	if got := show(load(t, book, "sheet", "Flows")); got != sheet {
		t.Errorf("got %s", got)
	}
}

func sample() *plugins.Dataset {
	time := plugins.NewCoordinate("time", []float64{-86400, 0, 1577858400})
	q := plugins.NewVariable("q", []string{"basin", "time"}, []int{2, 3}, []float64{math.Nextafter(0.3, 1), math.NaN(), -1e-300, 1e22, math.Inf(1), 123456.789})
	time.Units, q.Units = plugins.DateUnits, "mm/d"
	overBasins := func(name string, text ...string) *plugins.Variable {
		return &plugins.Variable{Name: name, Dims: []string{"basin"}, Shape: []int{2}, IsText: true, Text: text}
	}
	return plugins.NewDataset(time, q, overBasins("name", "=1+1", "Rivière"), overBasins("basin", "a", `b, "c"`))
}

type writer func(io.Writer, *plugins.Dataset) error

func writeArrow(w io.Writer, d *plugins.Dataset) error { return d.WriteArrow(w) }

func written(t testing.TB, write writer, d *plugins.Dataset) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := write(&out, d); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestOthersReadWhatIsWritten(t *testing.T) {
	folder := t.TempDir()
	for name, write := range map[string]writer{"sample.csv": WriteCSV, "sample.parquet": WriteParquet} {
		if err := os.WriteFile(filepath.Join(folder, name), written(t, write, sample()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	runScript(t, folder, "check_written.py")
}

func TestRoundTrips(t *testing.T) {
	const want = `basin: 'a' 'b, "c"'; time: 1969-12-31 1970-01-01 2020-01-01T06:00:00; q[mm/d]: 0.30000000000000004 NaN -1e-300 1e+22 +Inf 123456.789; ` +
		"name: '=1+1' '=1+1' '=1+1' 'Rivière' 'Rivière' 'Rivière'"
	if got := show(load(t, save(t, string(written(t, WriteParquet, sample()))))); got != want {
		t.Errorf("Parquet gives %s", got)
	}
	if got := show(load(t, save(t, string(written(t, WriteCSV, sample()))), "index", list("basin", "time"))); got != strings.Replace(want, "[mm/d]", "", 1) {
		t.Errorf("CSV gives %s", got)
	}
	if got := show(load(t, save(t, string(written(t, writeArrow, sample()))))); got != show(sample()) {
		t.Errorf("Arrow gives %s", got)
	}
	lone := plugins.NewDataset(plugins.NewVariable("x", []string{rowDim}, []int{3}, []float64{1, math.NaN(), 2}))
	if got := show(load(t, save(t, string(written(t, WriteCSV, lone))))); got != show(lone) {
		t.Errorf("a lone column gives %s", got)
	}
}

func TestTextStaysTextInSpreadsheets(t *testing.T) {
	texts := []string{"=A1", "+1+1", "-1+1", "@SUM(A1)", "\t=A1", "x;=A1"}
	d := plugins.NewDataset(&plugins.Variable{Name: "=name", Dims: []string{rowDim}, Shape: []int{len(texts)}, IsText: true, Text: texts})
	if got := string(written(t, WriteCSV, d)); got != "'=name\n'=A1\n'+1+1\n'-1+1\n'@SUM(A1)\n\"'\t=A1\"\n\"x;=A1\"\n" {
		t.Errorf("got %q", got)
	}
}

func TestLargeParquetIsDescribedByItsFooter(t *testing.T) {
	const rows = rowGroupSize + 5
	time := plugins.NewCoordinate("time", make([]float64, rows))
	for i := range time.Values {
		time.Values[i] = float64(i) * 61
	}
	time.Units = plugins.DateUnits
	f, err := Open(save(t, string(written(t, WriteParquet, plugins.NewDataset(time)))), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if got := f.Header().Variable("time"); got.Size() != plugins.UnknownLength || !slices.Equal(got.Range, time.Header().Range) {
		t.Errorf("got the shape %v and the range %v", got.Shape, got.Range)
	}
	if got, err := f.Read("time", nil); err != nil || !slices.Equal(got.Values, time.Values) {
		t.Errorf("the values differ: %v", err)
	}
}

type fullDisk struct{ room int }

func (d *fullDisk) Write(data []byte) (int, error) {
	if d.room -= len(data); d.room < 0 {
		return 0, errors.New("the disk is full")
	}
	return len(data), nil
}

func TestWritersReportFailures(t *testing.T) {
	for _, write := range []writer{WriteCSV, WriteParquet} {
		for room := range len(written(t, write, sample())) {
			if write(&fullDisk{room}, sample()) == nil {
				t.Fatalf("no error with room for %d bytes", room)
			}
		}
	}
}

func TestTruncationIsRefused(t *testing.T) {
	for _, write := range []writer{WriteParquet, writeArrow} {
		data := written(t, write, sample())
		for size := range len(data) {
			if readAny(t, data[:size], nil) == nil {
				t.Fatalf("%.4s cut to %d bytes is accepted", data, size)
			}
		}
	}
}

// Arrow's reader loops for ever on a page whose levels end before its count of values does.
func TestShortLevelsAreRefused(t *testing.T) {
	data := written(t, WriteParquet, plugins.NewDataset(plugins.NewVariable("x", []string{rowDim}, []int{9}, nil)))
	const nineValues, oneValue = "\x02\x00\x00\x00\x12\x01", "\x02\x00\x00\x00\x02\x01"
	if !bytes.Contains(data, []byte(nineValues)) {
		t.Fatal("the page's levels were not found")
	}
	refused(t, save(t, strings.Replace(string(data), nineValues, oneValue, 1)), nil, `"x"`, "fewer values")
}

func FuzzBinary(f *testing.F) {
	f.Add(written(f, WriteParquet, sample()))
	f.Add(written(f, writeArrow, sample()))
	if os.Getenv("THALWEG_TEST_PYTHON") != "" {
		folder := f.TempDir()
		runScript(f, folder, "generate.py")
		for _, name := range []string{"none.parquet", "split2.0.parquet", "file-None.arrow", "stream-lz4.arrow", "1900.xlsx"} {
			data, err := os.ReadFile(filepath.Join(folder, name))
			if err != nil {
				f.Fatal(err)
			}
			f.Add(data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) { _ = readAny(t, data, nil) })
}
