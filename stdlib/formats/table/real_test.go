package table

import (
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

func loadReal(t *testing.T, name string, pairs ...any) *plugins.Dataset {
	t.Helper()
	return load(t, stagetest.Data(t, name), pairs...)
}

func present(v *plugins.Variable) []float64 {
	return slices.DeleteFunc(slices.Clone(v.Values), math.IsNaN)
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

func TestRealTables(t *testing.T) {
	const hobo, probe = "streambed_temperature/loggers/Charlies_Water_20170726_20170926.csv", "Temp., °C (LGR S/N: 10117166, SEN S/N: 10117166, LBL: Température)"
	for _, c := range []struct {
		file, column string
		rows         int
		first, last  string
	}{
		{"catchments/camels_fr/catchments.csv", "name", 13, "La Bruche à Russ [Wisches]", ""},
		{"catchments/camels_fr/hypsometry.csv", "percentile", 101, "0", "100"},
		{"catchments/camels_us/camels_attributes_v2.0/camels_name.txt", "gauge_id", 671, "01013500", "14400000"},
		{"catchments/camels_us/basin_mean_forcing/daymet/01022500_lump_cida_forcing_leap.txt", "time", 1461, "2000-01-01", "2003-12-31"},
		{"catchments/camels_us_01031500/01031500_05_model_output.txt", "time", 12510, "1980-10-01", "2014-12-31"},
		{"catchments/grdc/test_file_grdc_Q_Day.Cmd.txt", "YYYY-MM-DD", 33, "1942-12-30", "1943-01-31"},
		{"catchments/grdc/test_file_grdc_Q_Day.Cmd.txt", "Value", 33, "1", "33"},
		{"catchments/leaf_river/leaf_river_data.csv", "Date", 365, "2001-10-01", "2002-09-30"},
		// Nine of its 10,682 rows are there twice.
		{"catchments/leaf_river/leaf_river_near_collins_data.csv", "Date", 10673, "1991-10-02", "2021-06-21"},
		{"catchments/usgs_rdb/RDB1Example.txt", "01_00060_00003", 31, "191", "365"},
		{"catchments/usgs_rdb/waterservices_peaks.txt", "site_no", 20, "01594440", "01594440"},
		{"catchments/usgs_rdb/waterservices_ratings.txt", "INDEP", 11, "2.99", "27.9"},
		{"catchments/usgs_rdb/waterservices_site.txt", "alt_va", 2, "2.73", "213.31"},
		{"formats/parquet/alltypes_plain.snappy.parquet", "timestamp_col", 2, "2009-04-01", "2009-04-01T00:01:00"},
		{"formats/parquet/byte_stream_split.zstd.parquet", "f64", 300, "-1.3065268517353166", ""},
		{"formats/parquet/datapage_v2.snappy.parquet", "b", 5, "1", "5"},
		{"formats/parquet/int32_with_null_pages.parquet", "int32_field", 1000, "-6.54807448e+08", ""},
		{"model_reference/airgr/L0123001.csv", "date", 10593, "1984-01-01", "2012-12-31"},
		{"model_reference/metrics/hydroeval_series.csv", "obs", 50, "4.12163019", ""},
		{"model_reference/rrmpg/cemaneigegr4j_validation_data.csv", "mean_temp", 3653, "20.6", "-55.86"},
		{"model_reference/rrmpg/gr4j_example_data.csv", "date", 730, "1991-01-01", "1992-12-30"},
		{"model_reference/rrmpg/hbv_daily_inputs.txt", "column_4", 3652, "0.4", ""},
		{"model_reference/rrmpg/hbv_monthly_inputs.txt", "column_3", 12, "0.161", ""},
		{"model_reference/rrmpg/hbv_qsim.csv", "column_1", 3652, "0", ""},
		{"pinn/ghia/ghia_et_al_1982_lid_driven_cavity.dat", "column_2", 17, "0", "1"},
		{"pinn/pinnacle/burgers1d.dat", "u (1) @ t=0.1", 101, "0", "0"},
		{"pinn/pinnacle/lid_driven_a4.dat", "p @ Re=100", 10201, "0", ""},
		{"pinn/pinnacle/poisson1_cg_data.dat", "u (1)", 1246, "0.9163394496968521", ""},
		{"pinn/pinnacle/poisson_boltzmann2d.dat", "X", 3236, "-1", ""},
		{"shallow_water/merewether/Observations/ObservationPoints.csv", "stage (ARR Report Final)", 5, "23.01", ""},
		{"shallow_water/swashes_1d/dressler_200.dat", "h[i]", 200, "6", "0"},
		{"shallow_water/swashes_fullswof/Thacker_planar/Inputs/topography.dat", "z", 10000, "0.68408", "0.68408"},
		{hobo, "Water Temp, °C (LGR S/N: 10246242)", 2976, "19.282", "16.618"},
		{hobo, "Date Time, GMT-04:00", 2976, "2017-07-26T21:00:00", "2017-09-26T20:30:00"},
		{"streambed_temperature/loggers/ibutton_12a.csv", "Date/Time", 1587, "2012-10-11T12:14:00", "2012-12-16T14:14:00"},
		{"streambed_temperature/molonari/Point034/point034_T_measures.csv", probe + "_3", 1438, "13.858", "NaN"},
		{"streambed_temperature/molonari/Point034/point034_P_measures.csv", "Date Heure, GMT+01:00", 1460, "2016-06-27T11:00:00", "2016-07-12T15:45:00"},
		{"vic/reference_runs/snowfree_2year/output/step_48.1875_-120.6875.txt", "time", 2920, "1970-01-01", "1971-12-31T18:00:00"},
	} {
		d := loadReal(t, c.file)
		if v := d.Variable(c.column); v == nil {
			t.Errorf("%s has only %q", c.file, d.Names())
		} else if v.Size() != c.rows || v.Label(0) != c.first || c.last != "" && v.Label(c.rows-1) != c.last {
			t.Errorf("%s: %s has %d rows from %s to %s", c.file, c.column, v.Size(), v.Label(0), v.Label(v.Size()-1))
		}
	}
}

func TestEveryRealTableOpens(t *testing.T) {
	for _, pattern := range []string{
		"catchments/camels_fr/timeseries/*", "catchments/camels_us/basin_mean_forcing/*/*", "catchments/camels_us/usgs_streamflow/*",
		"catchments/camels_us/*/camels_*.txt", "catchments/camels_us_01031500/*", "catchments/caravan/attributes/*/*", "model_reference/rrmpg/*", "pinn/pinnacle/*",
		"shallow_water/merewether/*/*.csv", "shallow_water/swashes_1d/*", "shallow_water/swashes_fullswof/*/*.dat", "shallow_water/swashes_fullswof/*/*/*.dat",
		"streambed_temperature/molonari/*/*.csv", "vic/classic/*/forcings/*", "vic/classic/*/vic5_output/*", "vic/reference_runs/*/forcing/*", "vic/reference_runs/*/output/*",
	} {
		paths, _ := filepath.Glob(filepath.Join(stagetest.Data(t, "."), pattern))
		if len(paths) == 0 {
			t.Errorf("no file matches %s", pattern)
		}
		for _, path := range paths {
			if _, err := Load(path, nil); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestRealGapsAndSums(t *testing.T) {
	for file, gaps := range map[string]int{"E540031001": 43, "K731261001": 9, "X031001001": 253, "A273011002": 0} {
		if got := 7305 - len(present(loadReal(t, "catchments/camels_fr/timeseries/"+file+".csv").Variable("Qmmd"))); got != gaps {
			t.Errorf("%s has %d gaps, want %d", file, got, gaps)
		}
	}
	if got := 10593 - len(present(loadReal(t, "model_reference/airgr/L0123001.csv").Variable("Qmm"))); got != 755 {
		t.Errorf("L0123001 has %d gaps", got)
	}
	for file, want := range map[string][2]float64{"obs": {78, 2932.6}, "fcast": {216, 8630.43}} {
		index := list("location_id", "value_time", "reference_time")[:2+strings.Count(file, "fcast")]
		values := present(loadReal(t, "formats/parquet/teehr_test_short_"+file+".parquet", "index", index).Variable("value"))
		if float64(len(values)) != want[0] || math.Abs(sum(values)-want[1]) > 1e-3 {
			t.Errorf("%s has %d values that sum to %v", file, len(values), sum(values))
		}
	}
}

func TestRealEfficiencies(t *testing.T) {
	for _, c := range []struct {
		file, simulated, observed string
		want, tolerance           float64
	}{
		{"catchments/camels_us_01031500/01031500_05_model_output.txt", "MOD_RUN", "OBS_RUN", 0.757647, 1e-6},
		{"model_reference/rrmpg/gr4j_example_data.csv", "qsim_excel", "qobs", 0.726728128974, 1e-11},
	} {
		d := loadReal(t, c.file)
		observed := d.Variable(c.observed).Values
		mean, misfit, spread := sum(observed)/float64(len(observed)), 0.0, 0.0
		for i, value := range d.Variable(c.simulated).Values {
			misfit, spread = misfit+math.Pow(value-observed[i], 2), spread+math.Pow(observed[i]-mean, 2)
		}
		if got := 1 - misfit/spread; !(math.Abs(got-c.want) <= c.tolerance) {
			t.Errorf("%s: the efficiency is %v, want %v", c.file, got, c.want)
		}
	}
}
