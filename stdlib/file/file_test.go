package file

import (
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

var object = dsl.NewSettings

func list(items ...any) []any { return items }

func try(t *testing.T, path string, pairs ...any) (*plugins.Dataset, error) {
	t.Helper()
	result, err := new(stagetest.Host).Run(t.Context(), Stage{}, append(pairs, "path", dsl.Path(path))...)
	if err != nil {
		return nil, err
	}
	return result.Dataset, nil
}

func read(t *testing.T, path string, pairs ...any) *plugins.Dataset {
	t.Helper()
	dataset, err := try(t, path, pairs...)
	if err != nil {
		t.Fatal(err)
	}
	return dataset
}

func refused(t *testing.T, want, path string, pairs ...any) {
	t.Helper()
	if _, err := try(t, path, pairs...); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

func TestArraysNamedAfterAxesAreCoordinates(t *testing.T) {
	d := read(t, stagetest.Data(t, "pinn/deepxde/Burgers.npz"), "dims", object("usol", list("x", "t")), "rename", object("usol", "u"))
	x, u := d.Variable("x"), d.Variable("u")
	if !x.IsDimension() || !d.Variable("t").IsDimension() || !slices.Equal(u.Shape, []int{256, 100}) {
		t.Fatalf("x is over %v, and u has the shape %v", x.Dims, u.Shape)
	}
	for i, at := range x.Values {
		if got := u.Values[100*i]; math.Abs(got+math.Sin(math.Pi*at)) > 1e-12 {
			t.Fatalf("u(%v, 0) = %v", at, got)
		}
	}
}

func TestMistakesInNames(t *testing.T) {
	path := stagetest.Data(t, "pinn/deepxde/Burgers.npz")
	refused(t, `no array "usl". Did you mean "usol"?`, path, "dims", object("usl", list("x", "t")))
	refused(t, "Check the order of the axes", path, "dims", object("usol", list("t", "x")))
	refused(t, "does not fit the axes [x]", path, "dims", object("usol", list("x")))
	refused(t, "would both be named t", path, "rename", object("x", "t"))
	refused(t, "call it u here", path, "rename", object("usol", "u"), "units", object("usol", "m"))
	refused(t, `Did you mean "Burgers.npz"?`, strings.Replace(path, "Burgers", "Burger", 1))
}

func TestAFailedDownloadIsNotATable(t *testing.T) {
	refused(t, `not a .nc file of a kind that can be read: it starts with "<html>`, folder(t, "era5.nc", "<html>\n<p>Log in</p>\n")+"/era5.nc")
}

// BenchmarkRead reads the file named in THALWEG_BENCH_FILE, or else a deflated NetCDF-4 file of the reference data.
func BenchmarkRead(b *testing.B) {
	path := os.Getenv("THALWEG_BENCH_FILE")
	if path == "" {
		path = stagetest.Data(b, "formats/netcdf/prsn_day_CanESM5_historical_r1i1p1f1_gn_19910101-20101231.nc")
	}
	for b.Loop() {
		if _, err := new(stagetest.Host).Run(b.Context(), Stage{}, "path", dsl.Path(path)); err != nil {
			b.Fatal(err)
		}
	}
}
