// Package formattest checks readers and writers against other programs, and against damage.
package formattest

import (
	"bytes"
	"encoding/json"
	"flag"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

// Run runs a script from the package's testdata in a folder. The script can import the module `expect`.
func Run(t testing.TB, folder, script string, args ...string) {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", script))
	if err != nil {
		t.Fatal(err)
	}
	command := exec.Command(stagetest.Python(t), append([]string{"-B", path}, args...)...)
	command.Dir, command.Env = folder, append(os.Environ(), "PYTHONPATH="+filepath.Join(stagetest.Stdlib(t), "internal/formattest"))
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

// expectation is what `expect` in Python records of a file.
type expectation struct {
	File      string
	Refusal   string
	Skipped   []string
	Tolerance float64
	Variables []struct {
		plugins.Variable
		Numbers []*float64
		Strings []string
	}
}

// Compare runs a script that writes files with other libraries, and checks that the parser reads what it expects.
func Compare(t *testing.T, parse formats.Parser, script string, args ...string) {
	t.Helper()
	folder := t.TempDir()
	Run(t, folder, script, args...)
	records, _ := filepath.Glob(filepath.Join(folder, "*.expected"))
	if len(records) == 0 {
		t.Fatal("the script wrote no files")
	}
	for _, record := range records {
		var want expectation
		text, err := os.ReadFile(record)
		if err != nil || json.Unmarshal(text, &want) != nil {
			t.Fatalf("%s cannot be read: %v", record, err)
		}
		t.Run(filepath.Base(want.File), func(t *testing.T) { want.check(t, parse) })
	}
}

func (want *expectation) check(t *testing.T, parse formats.Parser) {
	file, err := formats.Open(want.File, parse)
	if want.Refusal != "" {
		if err == nil || !strings.Contains(err.Error(), want.Refusal) {
			t.Fatalf("got the error %v, want one with %q", err, want.Refusal)
		}
		return
	}
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if len(file.Arrays) != len(want.Variables) {
		t.Errorf("got %d variables, want %d: %v, skipping %v", len(file.Arrays), len(want.Variables), file.Header().Names(), file.Skipped)
	}
	for _, name := range want.Skipped {
		if file.Skipped[name] == "" {
			t.Errorf("no reason is given for leaving out %s", name)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, expected := range want.Variables {
		whole := &expected.Variable
		whole.Text = expected.Strings
		for _, number := range expected.Numbers {
			if number == nil {
				number = new(math.NaN())
			}
			whole.Values = append(whole.Values, *number)
		}
		Same(t, Read(t, file, whole.Name, nil), whole, want.Tolerance)
		for i := 0; i < 4 && whole.Size() > 1 && !t.Failed(); i++ {
			window := formats.Whole(whole.Shape)
			for axis, length := range whole.Shape {
				a, b := random.IntN(length), random.IntN(length)
				if random.IntN(3) > 0 {
					window[axis] = formats.Span{Start: min(a, b), End: max(a, b) + 1}
				}
			}
			Same(t, Read(t, file, whole.Name, window), part(whole, window), want.Tolerance)
		}
	}
}

// part cuts a window from a variable, by other means than the readers use.
func part(whole *plugins.Variable, window []formats.Span) *plugins.Variable {
	cut := *whole
	for axis, span := range window {
		cut.Dims = make([]string, len(window))
		cut.Dims[axis] = "cut"
		cut = *cut.Take("cut", plugins.Positions(span.End)[span.Start:])
	}
	cut.Dims = whole.Dims
	return &cut
}

// Read loads a variable, or ends the test.
func Read(t testing.TB, file formats.File, name string, window []formats.Span) *plugins.Variable {
	t.Helper()
	v, err := file.Read(name, window)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// Same checks a variable's shape and values, and whatever else the wanted one states. The tolerance is relative to the largest value.
func Same(t testing.TB, got, want *plugins.Variable, tolerance float64) {
	t.Helper()
	if !slices.Equal(got.Shape, want.Shape) || want.Dims != nil && !slices.Equal(got.Dims, want.Dims) || got.IsText != want.IsText ||
		want.Units != "" && got.Units != want.Units || len(got.Values) != len(want.Values) || want.Coordinate && !got.IsCoordinate() {
		t.Errorf("got %+v with %d values, want %+v", *got.Header(), len(got.Values), *want.Header())
		return
	}
	for name, value := range want.Attrs {
		if got.Attrs[name] != value {
			t.Errorf("the %s of %s is %q, want %q", name, want.Name, got.Attrs[name], value)
		}
	}
	if !slices.Equal(got.Text, want.Text) {
		t.Errorf("%s is %q, want %q", want.Name, got.Text, want.Text)
	}
	slack := 0.0
	for _, value := range want.Values {
		if value == value && !want.IsDate() {
			slack = max(slack, tolerance*math.Abs(value))
		}
	}
	for i, value := range want.Values {
		if found := got.Values[i]; math.IsNaN(found) != math.IsNaN(value) || math.Abs(found-value) > slack {
			t.Errorf("value %d of %s, of the shape %v, is %v, want %v", i, want.Name, want.Shape, found, value)
			return
		}
	}
}

// Save writes a dataset to a file of the given name in a fresh folder, and gives its path.
func Save(t testing.TB, name string, write func(io.Writer, *plugins.Dataset) error, d *plugins.Dataset) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), name))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := write(file, d); err != nil {
		t.Fatal(err)
	}
	return file.Name()
}

// Sample is a dataset with one of everything that a writer must handle. The module `expect` describes it too.
func Sample() *plugins.Dataset {
	time := plugins.NewCoordinate("time", []float64{-86400, 1e9 + 0.5})
	x, y := plugins.NewCoordinate("x", []float64{500005, 500015, 500025}), plugins.NewCoordinate("y", []float64{4000010, 4000030})
	depth := plugins.NewVariable("depth", []string{"time", "x", "y"}, []int{2, 3, 2}, []float64{0.1, 1, 2, math.NaN(), 4, 5, 6, 7, 8, 9, 10, -11})
	level := plugins.NewScalar("level", 850)
	time.Units, x.Units, y.Units, depth.Units, level.Coordinate = plugins.DateUnits, "m", "m", "m", true
	depth.Attrs = map[string]string{"crs": "EPSG:32633", "long_name": "water depth"}
	return plugins.NewDataset(time, x, y, depth, level,
		&plugins.Variable{Name: "site", Dims: []string{"site"}, Shape: []int{3}, IsText: true, Text: []string{"Rhône", "", "007"}})
}

// ReadAll parses bytes and reads every variable that is not huge, checking that each fills its shape.
func ReadAll(t testing.TB, parse formats.Parser, data []byte) error {
	file, err := parse(formats.InMemory(data))
	if err != nil {
		return err
	}
	for _, header := range file.Header().Variables {
		if header.Size() > 1<<20 {
			continue
		}
		v, err := file.Read(header.Name, nil)
		if err != nil {
			return err
		}
		if len(v.Values)+len(v.Text) != header.Size() {
			t.Fatalf("%s has the shape %v but %d values", v.Name, v.Shape, len(v.Values)+len(v.Text))
		}
	}
	return nil
}

// Fuzz checks that no input makes the parser panic or give a malformed variable. Its seeds are the given ones
// and, while fuzzing, the smaller files that the package's generating scripts write.
func Fuzz(f *testing.F, parse formats.Parser, seeds ...[]byte) {
	if flag.Lookup("test.fuzz").Value.String() != "" && flag.Lookup("test.fuzzworker").Value.String() != "true" {
		folder := f.TempDir()
		scripts, _ := filepath.Glob("testdata/generate*.py")
		for _, script := range scripts {
			Run(f, folder, filepath.Base(script))
		}
		paths, _ := filepath.Glob(filepath.Join(folder, "*"))
		for _, path := range paths {
			if data, err := os.ReadFile(path); err == nil && len(data) < 1<<16 && filepath.Ext(path) != ".expected" {
				seeds = append(seeds, data)
			}
		}
	}
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) { _ = ReadAll(t, parse, data) })
}

// Truncations checks that a sound file is refused wherever it is cut.
func Truncations(t *testing.T, parse formats.Parser, data []byte) {
	t.Helper()
	if err := ReadAll(t, parse, data); err != nil {
		t.Fatal(err)
	}
	for length := 0; length < len(data); length += 1 + len(data)/500 {
		if ReadAll(t, parse, data[:length]) == nil {
			t.Errorf("the first %d of %d bytes were taken for a whole file", length, len(data))
		}
	}
}

// Encode is the bytes that a writer gives for Sample.
func Encode(t testing.TB, write func(io.Writer, *plugins.Dataset) error) []byte {
	t.Helper()
	var data bytes.Buffer
	if err := write(&data, Sample()); err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}
