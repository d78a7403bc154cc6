package vic

import (
	"encoding/binary"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

func twelve(value string) string { return strings.Repeat(value+" ", months) }

// synthetic is one cell for one day, in two steps.
var synthetic = map[string]string{
	"global.txt": "STARTYEAR 2001\nSTARTMONTH 3\nSTARTDAY 2\nENDYEAR 2001\nENDMONTH 3\nENDDAY 2\nFORCING1 data_\nFORCE_FORMAT ASCII\n" +
		"FORCE_TYPE PREC UNSIGNED 40\nFORCE_TYPE AIR_TEMP SIGNED 100\nFORCE_TYPE SKIP\nFORCE_TYPE SWDOWN UNSIGNED 10\nFORCE_TYPE LWDOWN UNSIGNED 10\nFORCE_TYPE VP SIGNED 100\nFORCE_TYPE WIND SIGNED 100\n" +
		"FORCE_STEPS_PER_DAY 2\nFORCEYEAR 2001\nFORCEMONTH 3\nFORCEDAY 1\nFORCESEC 43200\nSOIL soil.txt\nVEGLIB library.txt\nVEGPARAM tiles.txt\nROOT_ZONES 2\nVEGPARAM_LAI TRUE\nLAI_SRC FROM_VEGPARAM\n",
	"soil.txt": "1 7 45.25 -7.5 0.3 0.01 0.002 100 2 11 11 11 400 400 400 -99 -99 -99 20 60 200 900 0.1 0.3 1 8 4 15 15 15 0.5 0.5 0.5 " +
		"1500 1500 1500 2500 2500 2500 0 0.6 0.6 0.6 0.3 0.3 0.3 0.01 0.001 900 0 0 0 0\n",
	"library.txt":      "4 0 25 100 " + twelve("2") + twelve("0.2") + twelve("0.06") + twelve("0.3") + "3 100 0.5 0.5 0.2 Grass\n",
	"tiles.txt":        "7 1\n4 0.8 0.2 0.4 2 0.4\n" + twelve("1.5") + "\n",
	"data_45.25_-7.50": "9 9 0 0 290 0.5 2\n1 -2.5 0 0 290 0.5 2\n3 4 0 200 290 0.5 2\n",
}

// readWith reads those files, after replacing texts in them: each edit is a file, an old text and a new one.
func readWith(t *testing.T, edits ...string) (*plugins.Dataset, error) {
	folder, files := t.TempDir(), maps.Clone(synthetic)
	for edits = append([]string{"global.txt", "SOIL", "BASEFLOW NIJSSEN2001\nSOIL"}, edits...); len(edits) > 0; edits = edits[3:] {
		files[edits[0]] = strings.Replace(files[edits[0]], edits[1], edits[2], 1)
	}
	for name, text := range files {
		must(0, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o666))
	}
	result, err := new(stagetest.Host).Run(t.Context(), Stage{}, "path", dsl.Path(filepath.Join(folder, "global.txt")))
	if err != nil {
		return nil, err
	}
	return result.Dataset, nil
}

func TestValuesAreConverted(t *testing.T) {
	const forcing = "data_45.25_-7.50"
	records := must(binary.Append(nil, binary.BigEndian, []int16{-1, -1, -1, -1, 12, 0, 0, 0, 0, 0, 0, 0, 0, 40, -250, 0, 0, 2900, 50, 200, 120, 400, 0, 2000, 2900, 50, 200}))
	for form, edits := range map[string][]string{
		"text":    nil,
		"binary":  {"global.txt", "ASCII", "BINARY\nFORCE_ENDIAN BIG", forcing, synthetic[forcing], string(records)},
		"organic": {"global.txt", "SOIL", "ORGANIC_FRACT TRUE\nSOIL", "soil.txt", "1500 2500 2500 2500", "1700 2500 2500 2700 0 0 0.2 -9 -9 700 -9 -9 1700"},
		"albedo":  {"global.txt", "SOIL", "VEGPARAM_ALB TRUE\nSOIL", "tiles.txt", "1\n", "1\r", "tiles.txt", "1.5 \n", "1.5\r\n\r" + twelve("0.9")},
	} {
		data, err := readWith(t, edits...)
		if err != nil {
			t.Fatal(form, err)
		}
		// The last layer holds 400 mm, at which Nijssen's baseflow is 0.01 * 400 + 0.002 * 300² = 184 mm/d.
		for name, want := range map[string][]float64{"precipitation": {2, 6}, "temperature": {-2.5, 4}, "porosity": {0.4, 0.4, 0.4},
			"dsmax": {184}, "ds": {1.0 / 184}, "ws": {0.25}, "roots": {0.25, 0.3, 0.45}, "lai": {1.5}, "albedo": {0.2}} {
			if got := data.Variable(name).Values; !floats.EqualApprox(got[:len(want)], want, 1e-12) {
				t.Errorf("%s: %s is %v, want %v", form, name, got, want)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, edit := range map[string][]string{
		"no FORCE_TYPE is AIR_TEMP":                             {"global.txt", "AIR_TEMP", "TMAX"},
		"only three soil layers":                                {"global.txt", "SOIL", "NLAYER 2\nSOIL"},
		"there is no file ${DATA}/soil.txt":                     {"global.txt", "soil.txt", "${DATA}/soil.txt"},
		"which starts at 2001-03-03T12:00:00, has no":           {"global.txt", "FORCEDAY 1", "FORCEDAY 3"},
		"over the limit of 20000000":                            {"global.txt", "ENDYEAR 2001", "ENDYEAR 9001", "global.txt", "DAY 2\nFORCEY", "DAY 24\nFORCEY"},
		"tiles.txt, line 3: the line has 12 columns":            {"global.txt", "LAI TRUE", "LAI FALSE"},
		"tiles.txt, line 2: the library has no class 5":         {"tiles.txt", "4 0.8", "5 0.8"},
		"tiles.txt has no cell 7":                               {"tiles.txt", "7 1", "8 1"},
		"layer 1 needs a bulk density below":                    {"soil.txt", "1500", "2600"},
		"line 2: AIR_TEMP in column 2 is 270.5":                 {"data_45.25_-7.50", "-2.5", "270.5"},
		`line 1: PREC in column 1 is "rain", which is not a nu`: {"data_45.25_-7.50", "9 9", "rain heat"},
	} {
		if _, err := readWith(t, edit...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheStehekinSampleIsReadAsShipped(t *testing.T) {
	folder := stagetest.Data(t, "vic/classic/Stehekin")
	in := func(name string) dsl.Path { return dsl.Path(filepath.Join(folder, name)) }
	result := must(new(stagetest.Host).Run(t.Context(), Stage{}, "path", in("parameters/global_param.STEHE.txt"), "soil", in("parameters/Stehekin_soil.txt"), "forcing", in("forcings/full_data_"),
		"library", in("parameters/Stehekin_veglib.txt"), "vegetation", in("parameters/Stehekin_vegparam.txt"), "snow_bands", in("parameters/Stehekin_snowbands.txt")))
	// The real model reports 4.0488 mm on the first day for the third cell.
	if rain := result.Dataset.Variable("precipitation"); rain.Size() != 16*240 || !floats.EqualApprox([]float64{floats.Sum(rain.Values[2*240:][:24]) / 24}, []float64{4.0488}, 1e-4) {
		t.Errorf("precipitation has the shape %v, and begins %v", rain.Shape, rain.Values[2*240:][:24])
	}
}
