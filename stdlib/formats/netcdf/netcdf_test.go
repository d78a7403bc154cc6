package netcdf

import (
	"bytes"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
	"github.com/thalweg/thalweg/stdlib/internal/formattest"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

func TestReadsWhatNetCDF4Writes(t *testing.T) { formattest.Compare(t, Parse, "generate.py") }

func TestReadsWhatH5pyWrites(t *testing.T) { formattest.Compare(t, Parse, "generate_hdf5.py") }

func TestReadsRealFilesAsNetCDF4Does(t *testing.T) {
	var paths []string
	for _, pattern := range []string{"formats/netcdf/*", "vic/image/Stehekin/*/*.nc", "catchments/caravan/*.nc"} {
		root, _ := filepath.Abs(stagetest.Data(t, "."))
		found, _ := filepath.Glob(filepath.Join(root, pattern))
		if len(found) == 0 {
			t.Fatalf("no file matches %s", pattern)
		}
		paths = append(paths, found...)
	}
	formattest.Compare(t, Parse, "generate.py", paths...)
}

func TestOthersReadWhatIsWritten(t *testing.T) {
	d := formattest.Sample()
	bed := plugins.NewVariable("bed", []string{"y", "x"}, []int{2, 3}, []float64{1, 2, 3, 4, 5, 6})
	bed.Attrs = d.Variable("depth").Attrs
	d.Set(bed)
	formattest.Run(t, t.TempDir(), "check.py", formattest.Save(t, "sample.nc", Write, d))
}

// writeLarge writes CDF-5, as Write does only for gigabytes.
func writeLarge(w io.Writer, d *plugins.Dataset) error {
	plan, err := planFile(d)
	if err != nil {
		return err
	}
	plan.large = true
	return plan.write(w)
}

func TestRoundTrip(t *testing.T) {
	for _, write := range []func(io.Writer, *plugins.Dataset) error{Write, writeLarge} {
		file, err := Parse(formats.InMemory(formattest.Encode(t, write)))
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range formattest.Sample().Variables {
			formattest.Same(t, formattest.Read(t, file, want.Name, nil), want, 0)
		}
	}
}

func TestWriteRefusesWhatNetCDFCannotHold(t *testing.T) {
	for want, v := range map[string]*plugins.Variable{
		`the name "m3/s"`: plugins.NewScalar("m3/s", 1),
		"x is empty":      plugins.NewCoordinate("x", nil),
	} {
		if err := Write(io.Discard, plugins.NewDataset(v)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
}

func TestDamageIsRefused(t *testing.T) {
	data := formattest.Encode(t, Write)
	formattest.Truncations(t, Parse, data[:len(data)-2]) // the last two bytes are padding
	huge := bytes.Replace(data, []byte("time\x00\x00\x00\x02"), []byte("time\x7f\xff\xff\xff"), 1)
	if _, err := Parse(formats.InMemory(huge)); err == nil || !strings.Contains(err.Error(), "variable time: the file is cut short") {
		t.Errorf("a huge dimension gave the error %v", err)
	}
}

func FuzzParse(f *testing.F) {
	formattest.Fuzz(f, Parse, formattest.Encode(f, Write), formattest.Encode(f, writeLarge))
}

// meter counts the bytes read.
type meter struct {
	io.ReaderAt
	bytes int
}

func (m *meter) ReadAt(into []byte, offset int64) (int, error) {
	m.bytes += len(into)
	return m.ReaderAt.ReadAt(into, offset)
}

func TestAWindowReadsOnlyWhatItNeeds(t *testing.T) {
	folder := t.TempDir()
	formattest.Run(t, folder, "generate_large.py")
	sparse, err := Open(filepath.Join(folder, "sparse.nc"))
	if err != nil {
		t.Fatal(err)
	}
	defer sparse.Close()
	if _, err := sparse.Read("depth", nil); err == nil || !strings.Contains(err.Error(), "never written") {
		t.Errorf("a billion unwritten values gave the error %v", err)
	}
	formattest.Same(t, formattest.Read(t, sparse, "depth", []formats.Span{{Start: 6, End: 8}}),
		plugins.NewVariable("depth", nil, []int{2}, []float64{math.NaN(), 1.5}), 0)
	for _, name := range []string{"classic.nc", "chunked.nc"} {
		data, err := os.ReadFile(filepath.Join(folder, name))
		if err != nil {
			t.Fatal(err)
		}
		m := &meter{ReaderAt: bytes.NewReader(data)}
		file, err := Parse(formats.NewSource(m, int64(len(data))))
		if err != nil {
			t.Fatal(err)
		}
		got := formattest.Read(t, file, "count", []formats.Span{{Start: 700, End: 702}, {Start: 5, End: 6}, {Start: 0, End: 2}})
		formattest.Same(t, got, plugins.NewVariable("count", nil, []int{2, 1, 2}, []float64{1750250, 1750251, 1752750, 1752751}), 0)
		if m.bytes > len(data)/50 {
			t.Errorf("%d of the %d bytes of %s were read", m.bytes, len(data), name)
		}
		if formattest.ReadAll(t, Parse, data[:len(data)-1]) == nil {
			t.Errorf("%s was accepted without its last byte", name)
		}
	}
}
