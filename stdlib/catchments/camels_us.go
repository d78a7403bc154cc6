package catchments

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/units"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats/table"
	"github.com/thalweg/thalweg/stdlib/formats/table/cell"
)

// CamelsUS is data "camels_us".
func CamelsUS() Stage {
	return Stage{name: "camels_us", find: findCamels,
		doc: "Reads CAMELS US: daily weather and flow `q` in mm/d over basin and time, and the basins' attributes.",
		own: []dsl.Attribute{{Name: "forcing", Type: dsl.String, Default: "daymet",
			Doc: "The folder of basin_mean_forcing that gives the weather, such as daymet, maurer or nldas."}},
	}
}

// camelsWeather is the columns of a forcing file after the date and hour.
var camelsWeather = [...]struct{ stored, name, units string }{
	{"dayl", "day_length", "s"}, {"prcp", "precipitation", "mm/d"}, {"srad", "shortwave", "W/m2"}, {"swe", "swe", "mm"},
	{"tmax", "temperature_max", "degC"}, {"tmin", "temperature_min", "degC"}, {"vp", "vapor_pressure", "Pa"},
}

func findCamels(root string, settings *dsl.Settings) (*collection, error) {
	// The download unpacks into basin_dataset_public_v1p2, and people put the attributes in it or beside it.
	products := glob(root, "basin_mean_forcing/*", "*/basin_mean_forcing/*", "*/*/basin_mean_forcing/*")
	if len(products) == 0 {
		return nil, dsl.Errorf("path", "%s has no folder basin_mean_forcing, so it is not CAMELS US", root)
	}
	names := make([]string, len(products))
	for i, path := range products {
		names[i] = filepath.Base(path)
	}
	at := slices.Index(names, settings.Text("forcing"))
	if at < 0 {
		return nil, dsl.NoSuch("forcing", "basin_mean_forcing", "folder", settings.Text("forcing"), names)
	}
	forcings, err := byGauge(products[at], "*_forcing_leap.txt")
	if err != nil {
		return nil, err
	} else if len(forcings) == 0 {
		return nil, dsl.Errorf("path", "%s holds no *_forcing_leap.txt files", products[at])
	}
	flows, err := byGauge(filepath.Join(filepath.Dir(filepath.Dir(products[at])), "usgs_streamflow"), "*_streamflow_qc.txt")
	if err != nil {
		return nil, err
	}
	var tables []string
	for _, topic := range []string{"name", "topo", "clim", "hydro", "soil", "vege", "geol"} {
		name := "camels_" + topic + ".txt"
		found := glob(root, name, "camels_attributes*/"+name, "*/camels_attributes*/"+name)
		tables = append(tables, found[:min(len(found), 1)]...)
	}
	c := &collection{basins: map[string]basin{}, describe: describeCamels, read: readCamels, facts: camelsFacts, unitsOf: map[string]string{
		"area_gages2": "km2", "area_geospa_fabric": "km2", "elev_mean": "m", "slope_mean": "m/km",
		"p_mean": "mm/d", "pet_mean": "mm/d", "q_mean": "mm/d", "q5": "mm/d", "q95": "mm/d",
	}}
	for id, forcing := range forcings {
		b := basin{id: id, files: []string{forcing}, tables: tables}
		if flow, ok := flows[id]; ok {
			b.files = append(b.files, flow)
		}
		c.basins[id] = b
	}
	return c, nil
}

// byGauge finds files by the id that starts their names, with or without the folders of regions.
func byGauge(folder, pattern string) (map[string]string, error) {
	paths := map[string]string{}
	for _, path := range glob(folder, pattern, "*/"+pattern) {
		id, _, _ := strings.Cut(filepath.Base(path), "_")
		if other, ok := paths[id]; ok {
			return nil, dsl.Errorf("path", "the basin %s has two files: %s and %s", id, other, path)
		}
		paths[id] = path
	}
	return paths, nil
}

// forcingEnds is what the first and last lines of a forcing file say.
type forcingEnds struct {
	latitude, elevation, area float64
	first, last               float64
}

func readForcingEnds(path string) (ends forcingEnds, err error) {
	file, err := os.Open(path)
	if err != nil {
		return ends, err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	linesAt := func(offset int64) []string {
		text, readErr := io.ReadAll(io.NewSectionReader(file, offset, 1024))
		err = errors.Join(err, readErr)
		lines := strings.FieldsFunc(strings.TrimPrefix(string(text), "\ufeff"), func(c rune) bool { return c == '\n' || c == '\r' })
		return slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
	}
	head, tail := linesAt(0), linesAt(max(0, size-1024))
	if err != nil {
		return ends, err
	} else if len(head) < 5 || len(tail) == 0 {
		return ends, fmt.Errorf("%s: it should have a header of four lines, then a row for each day", path)
	}
	for i, into := range []*float64{&ends.latitude, &ends.elevation, &ends.area} {
		if *into, err = strconv.ParseFloat(strings.TrimSpace(head[i]), 64); err != nil || i == 2 && !(ends.area > 0) {
			return ends, fmt.Errorf("%s: line %d, %q, is not the basin's %s", path, i+1, head[i], []string{"latitude", "elevation", "area"}[i])
		}
	}
	// A few files of the distribution do not name the date's columns, so only the weather's are checked.
	names := strings.ToLower(head[3])
	for _, column := range camelsWeather {
		var found bool
		if _, names, found = strings.Cut(names, column.stored+"("); !found {
			return ends, fmt.Errorf("%s: line 4 does not have the column %s in its usual place", path, column.stored)
		}
	}
	for into, line := range map[*float64]string{&ends.first: head[4], &ends.last: tail[len(tail)-1]} {
		fields, ok := strings.Fields(line), false
		if len(fields) == 4+len(camelsWeather) {
			*into, ok = cell.Date([]byte(strings.Join(fields[:3], "-")), cell.YearFirst, 0)
		}
		if !ok {
			return ends, fmt.Errorf("%s: %q is not a day's row; is the file cut short?", path, line)
		}
	}
	return ends, nil
}

func describeCamels(b basin) (headers []*plugins.Variable, first, last float64, err error) {
	for _, column := range camelsWeather {
		headers = append(headers, &plugins.Variable{Name: column.name, Units: column.units})
	}
	headers = append(headers, &plugins.Variable{Name: "temperature", Units: "degC"}, &plugins.Variable{Name: "q", Units: "mm/d"})
	ends, err := readForcingEnds(b.files[0])
	return headers, ends.first, ends.last, err
}

func camelsFacts(b basin) ([]*plugins.Variable, error) {
	ends, err := readForcingEnds(b.files[0])
	return []*plugins.Variable{
		{Name: "latitude", Values: []float64{ends.latitude}},
		{Name: "elevation", Units: "m", Values: []float64{ends.elevation}},
		{Name: "area", Units: "km2", Values: []float64{ends.area / 1e6}},
	}, err
}

// loadDaily reads a file whose columns, given in order, include year, month and day. All but the texts must hold numbers.
func loadDaily(path string, columns []string, texts ...string) (*plugins.Dataset, error) {
	types := dsl.NewSettings()
	for _, name := range columns {
		types.Set(name, "number")
	}
	for _, name := range texts {
		types.Set(name, "text")
	}
	return table.Load(path, tableSettings("columns", dsl.Items(columns), "types", types, "delimiter", " ", "index", []any{timeDim}))
}

func readCamels(b basin, names []string) ([]series, error) {
	columns := []string{"year", "month", "day", "noon"}
	for _, column := range camelsWeather {
		columns = append(columns, column.name)
	}
	weather, err := loadDaily(b.files[0], columns)
	if err != nil {
		return nil, err
	}
	var all []series
	dates := weather.Variable(timeDim).Values
	for _, column := range camelsWeather {
		v := weather.Variable(column.name)
		v.Units = column.units
		all = append(all, series{v, dates})
	}
	mean := *weather.Variable("temperature_max")
	mean.Name, mean.Values = "temperature", slices.Clone(mean.Values)
	for i, least := range weather.Variable("temperature_min").Values {
		mean.Values[i] = (mean.Values[i] + least) / 2
	}
	all = append(all, series{&mean, dates})
	if len(b.files) == 1 || !slices.Contains(names, "q") {
		return all, nil
	}
	flow, err := readCamelsFlow(b)
	return append(all, flow), err
}

// readCamelsFlow gives a basin's flow as a depth over the area that its forcing file states.
func readCamelsFlow(b basin) (series, error) {
	ends, err := readForcingEnds(b.files[0])
	if err != nil {
		return series{}, err
	}
	flows, err := loadDaily(b.files[1], []string{"gauge", "year", "month", "day", "q", "flag"}, "gauge", "flag")
	if err != nil {
		return series{}, err
	}
	scale, _, err := units.Conversion("ft3/s/m2", "mm/d")
	q, time, gauges, flags := flows.Variable("q"), flows.Variable(timeDim), flows.Variable("gauge").Text, flows.Variable("flag").Text
	for i, flow := range q.Values {
		if strings.TrimLeft(gauges[i], "0") != strings.TrimLeft(b.id, "0") {
			return series{}, fmt.Errorf("%s: the row of %s is of the gauge %s", b.files[1], time.Label(i), gauges[i])
		}
		if q.Values[i] = flow * scale / ends.area; flags[i] == "M" {
			q.Values[i] = math.NaN()
		}
	}
	q.Units = "mm/d"
	return series{q, time.Values}, err
}
