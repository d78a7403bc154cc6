package file

import (
	"math"
	"math/cmplx"
	"slices"
	"testing"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

// These tests hold the values that the reference collection publishes for its files.

func published(t *testing.T, name string, pairs ...any) *plugins.Dataset {
	t.Helper()
	return read(t, stagetest.Data(t, name), pairs...)
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 1e-6*math.Abs(want)) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func present(v *plugins.Variable) []float64 {
	return slices.DeleteFunc(slices.Clone(v.Values), math.IsNaN)
}

func TestPublishedMeansAndGaps(t *testing.T) {
	const netcdf, caravan = "formats/netcdf/", "catchments/caravan/"
	for _, c := range []struct {
		file, variable string
		shape          []int
		mean           float64
		gaps           int
	}{
		{netcdf + "reduced.nc", "sst", []int{1, 1, 90, 180}, 12.99408, 4448},
		{netcdf + "sub.nc", "u", []int{10, 2, 9, 9}, 9.47216, 0},
		{netcdf + "sub.nc", "v", []int{10, 2, 9, 9}, -1.366347, 0},
		{netcdf + "bcsd_obs_1999.nc", "pr", []int{12, 33, 81}, 101.2643, 7116},
		{netcdf + "bcsd_obs_1999.nc", "tas", []int{12, 33, 81}, 15.48932, 7116},
		{netcdf + "timeseries.nc", "pr", []int{10, 20}, 52.1, 0},
		{netcdf + "202108231300.CHRTOUT_DOMAIN1", "streamflow", []int{11248}, 3.44133, 341},
		{netcdf + "catchment.obs.flow.nc", "flow", []int{4383}, 6.09866, 140},
		{netcdf + "daily_surface_cancities_1990-1993.nc", "tas", []int{5, 1461}, 276.3345, 0},
		{netcdf + "daily_surface_cancities_1990-1993.nc", "pr", []int{5, 1461}, 2.938816e-5, 0},
		{netcdf + "prsn_day_CanESM5_historical_r1i1p1f1_gn_19910101-20101231.nc", "prsn", []int{7300, 6, 5}, 6.155983e-6, 0},
		{caravan + "timeseries/netcdf/hysets/hysets_01075000.nc", "streamflow", []int{14609}, 2.931479, 8309},
		{caravan + "timeseries/netcdf/hysets/hysets_01075000.nc", "total_precipitation_sum", []int{14609}, 3.556182, 0},
		{caravan + "timeseries/netcdf/lamah/lamah_1145.nc", "streamflow", []int{14609}, 0.952619, 1095},
		{caravan + "test_caravan_file.nc", "streamflow", []int{2, 366}, 2.114904, 0},
		{"vic/image/Stehekin/forcings/Stehekin_image_test.forcings_10days.1949.nc", "prcp", []int{240, 4, 5}, 0.1178994, 960},
		{"formats/mat/MARRMoT_example_data.mat", "precipitation", []int{1461}, 4.907228, 0},
		{"formats/mat/MARRMoT_example_data.mat", "potential_evapotranspiration", []int{1461}, 2.702307, 0},
		{"formats/mat/MARRMoT_example_data.mat", "streamflow", []int{1461}, 2.196740, 0},
		{"formats/mat/MARRMoT_example_data.mat", "temperature", []int{1461}, 14.389456, 0},
		{"operators/darcy_train_16.npz", "y", []int{1000, 16, 16}, 0.3863156, 0},
		{"operators/darcy_test_16.npz", "y", []int{50, 16, 16}, 0.3985068, 0},
		{"operators/darcy_test_32.npz", "y", []int{50, 32, 32}, 0.4018534, 0},
		{"operators/burgers_train_16.npz", "visc", nil, 0.01, 0},
		{"operators/burgers_test_16.npz", "visc", nil, 0.01, 0},
	} {
		v := published(t, c.file, "variables", list(c.variable)).Variable(c.variable)
		values, sum := present(v), 0.0
		for _, value := range values {
			sum += value
		}
		near(t, "the mean of "+c.variable+" in "+c.file, sum/float64(len(values)), c.mean)
		if gaps := v.Size() - len(values); gaps != c.gaps || !slices.Equal(v.Shape, c.shape) {
			t.Errorf("%s in %s has the shape %v and %d gaps, want %v and %d", c.variable, c.file, v.Shape, gaps, c.shape, c.gaps)
		}
	}
}

func TestPublishedDates(t *testing.T) {
	for _, c := range []struct{ file, variable, first, last string }{
		{"formats/netcdf/catchment.obs.flow.nc", "time", "2004-10-01", "2016-09-30"},
		{"formats/netcdf/202108231300.CHRTOUT_DOMAIN1", "time", "2021-08-23T13:00:00", "2021-08-23T13:00:00"},
		{"formats/netcdf/prsn_day_CanESM5_historical_r1i1p1f1_gn_19910101-20101231.nc", "time", "1991-01-01T12:00:00", "2010-12-31T12:00:00"},
		{"catchments/caravan/timeseries/netcdf/hysets/hysets_01075000.nc", "date", "1981-01-01", "2020-12-30"},
		{"catchments/caravan/timeseries/netcdf/lamah/lamah_1145.nc", "date", "1981-01-02", "2020-12-31"},
	} {
		v := published(t, c.file, "variables", list(c.variable)).Variable(c.variable)
		if first, last := v.Label(0), v.Label(v.Size()-1); first != c.first || last != c.last {
			t.Errorf("%s runs from %s to %s, want %s to %s", c.file, first, last, c.first, c.last)
		}
	}
	d := published(t, "formats/mat/MARRMoT_example_data.mat", "dims", object("streamflow", list("time")),
		"rename", object("dates_as_datenum", "time"), "units", object("time", "datenum"))
	if time := d.Variable("time"); !time.IsDimension() || time.Label(0) != "1989-01-01" {
		t.Errorf("the MATLAB dates are over %v and start at %s", time.Dims, time.Label(0))
	}
}

func TestPublishedSmallArrays(t *testing.T) {
	counting, byColumns := make([]float64, 24), make([]float64, 24)
	for i := range counting {
		counting[i], byColumns[i] = float64(i), float64(1+i/12+i/4%3*2+i%4*6)
	}
	for _, c := range []struct {
		file, variable string
		values         []float64
	}{
		{"npy/example_f64_big_endian_fortran.npy", "example_f64_big_endian_fortran", counting},
		{"npy/example_f64_big_endian_standard.npy", "example_f64_big_endian_standard", counting},
		{"npy/example_f64_little_endian_fortran.npy", "example_f64_little_endian_fortran", counting},
		{"npy/example_f64_little_endian_standard.npy", "example_f64_little_endian_standard", counting},
		{"npy/example_c64_big_endian_fortran.npy", "example_c64_big_endian_fortran_real", counting},
		{"npy/data_float32_2x3_forder.npy", "data_float32_2x3_forder", []float64{0, 2, 4, 1, 3, 5}},
		{"npy/data_int16_2x3_forder.npy", "data_int16_2x3_forder", []float64{0, 2, 4, 1, 3, 5}},
		{"npy/data_float64_scalar_forder.npy", "data_float64_scalar_forder", []float64{42}},
		{"npy/data_float64_corder.npz", "arr0", counting[:6]},
		{"npy/data_float64_forder.npz", "arr1", counting[:6]},
		{"mat/test3dmatrix_6.1_SOL2.mat", "test3dmatrix", byColumns},
		{"mat/test3dmatrix_7.4_GLNX86.mat", "test3dmatrix", byColumns},
		{"mat/testmatrix_6.5.1_GLNX86.mat", "testmatrix", []float64{1, 2, 3, 4, 5, 2, 0, 0, 0, 0, 3, 0, 0, 0, 0}},
	} {
		if got := published(t, "formats/"+c.file).Variable(c.variable).Values; !slices.Equal(got, c.values) {
			t.Errorf("%s holds %v, want %v", c.file, got, c.values)
		}
	}
	// These two hold the angles from 0 to 2 pi in eighths, and their points on the unit circle.
	angles, circle := published(t, "formats/mat/testhdf5_7.4_GLNX86.mat"), published(t, "formats/mat/testcomplex_7.4_GLNX86.mat")
	for i := range 9 {
		angle := angles.Variable("testdouble").Values[i]
		near(t, "an angle", angle, float64(i)*math.Pi/4)
		z := complex(circle.Variable("testcomplex_real").Values[i], circle.Variable("testcomplex_imag").Values[i])
		near(t, "a point turned back", real(z*cmplx.Rect(1, -angle)), 1)
	}
	refused(t, "MATLAB version 4", stagetest.Data(t, "formats/mat/testmatrix_4.2c_SOL2.mat"))
}

func TestPublishedInitialConditions(t *testing.T) {
	parabola := func(x float64) float64 { return x * x * math.Cos(math.Pi*x) }
	for _, c := range []struct {
		file, variable string
		dims           []any
		initial        func(x float64) float64
	}{
		{"raissi/burgers_shock.mat", "usol", list("x", "t"), func(x float64) float64 { return -math.Sin(math.Pi * x) }},
		{"raissi/AC.mat", "uu", list("x", "tt"), parabola},
		{"raissi/KdV.mat", "uu", list("x", "tt"), func(x float64) float64 { return math.Cos(math.Pi * x) }},
		{"raissi/NLS.mat", "uu_real", list("x", "tt"), func(x float64) float64 { return 2 / math.Cosh(x) }},
		{"deephpms/KS.mat", "usol", list("x", "t"), func(x float64) float64 { return -math.Sin(math.Pi * x / 10) }},
		{"deepxde/Allen_Cahn.mat", "u", list("t", "x"), parabola},
		{"deepxde/reaction.npz", "Ca", list("t", "x"), func(x float64) float64 { return math.Exp(-20 * x) }},
	} {
		time := c.dims[1-slices.Index(c.dims, any("x"))].(string)
		d := published(t, "pinn/"+c.file, "dims", object(c.variable, c.dims), "within", object(time, 0.0))
		for i, x := range d.Variable("x").Values {
			if got := d.Variable(c.variable).Values[i]; math.Abs(got-c.initial(x)) > 1e-3 {
				t.Fatalf("%s starts with %v at x = %v, want %v", c.file, got, x, c.initial(x))
			}
		}
	}
	state := published(t, "pinn/deepxde/Lorenz.npz", "dims", object("y", list("t", "component"))).Variable("y")
	if !slices.Equal(state.Values[:3], []float64{-8, 7, 27}) {
		t.Errorf("Lorenz.npz starts at %v", state.Values[:3])
	}
}

func TestPublishedTerrain(t *testing.T) {
	for _, c := range []struct {
		file                string
		rows, columns, gaps int
		cell, highest       float64
	}{
		{"merewether/topography1.asc", 416, 321, 73, 0.99993681, 51.9693},
		{"dem/hugo_site.asc", 55, 76, 2028, 10, 1711},
		{"dem/west_bijou_gully.asc", 89, 43, 2739, 3, 1725.43},
		{"dem/srtm_gl3_colorado.asc", 144, 144, 0, 0.000833333, 3345},
		{"dem/olinda_dem_utm25s.tif", 111, 111, 0, 89.9941, 88},
	} {
		d := published(t, "shallow_water/"+c.file)
		v, x, y := d.Variable("value"), d.Variable("x").Values, d.Variable("y").Values
		if values := present(v); !slices.Equal(v.Shape, []int{c.rows, c.columns}) || v.Size()-len(values) != c.gaps ||
			math.Abs(slices.Max(values)-c.highest) > 0.005 {
			t.Errorf("%s has the shape %v, %d gaps and the height %v", c.file, v.Shape, v.Size()-len(values), slices.Max(values))
		}
		near(t, "a cell's width in "+c.file, x[1]-x[0], c.cell)
		near(t, "a cell's height in "+c.file, y[1]-y[0], c.cell)
		if left, top := x[0]-c.cell/2, y[len(y)-1]+c.cell/2; c.rows == 111 && math.Hypot(left-288776.25, top-9120760.75) > 0.01 {
			t.Errorf("the corner of %s is at %v, %v", c.file, left, top)
		}
		if crs := v.Attrs["crs"]; c.rows == 416 && crs != "EPSG:32756" {
			t.Errorf("UTM zone 56 south was read as %q", crs)
		}
	}
}
