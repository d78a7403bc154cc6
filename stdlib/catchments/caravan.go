package catchments

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
	"github.com/thalweg/thalweg/stdlib/formats/netcdf"
	"github.com/thalweg/thalweg/stdlib/formats/table"
)

// Caravan is data "caravan".
func Caravan() Stage {
	return Stage{name: "caravan", find: findCaravan,
		doc: "Reads Caravan, from its NetCDF or CSV files: daily weather and flow `q` in mm/d over basin and time, and the basins' attributes.",
		own: []dsl.Attribute{{Name: "sources", Type: dsl.ListOf(dsl.String), Doc: "The source datasets to read, such as camels or lamah. By default, all."}},
	}
}

const caravanTime = "date"

func findCaravan(root string, settings *dsl.Settings) (*collection, error) {
	c := &collection{basins: map[string]basin{}, describe: describeCaravan, read: readCaravan,
		unitsOf: map[string]string{"area": "km2", "p_mean": "mm/d", "pet_mean": "mm/d", "pet_mean_ERA5_LAND": "mm/d", "pet_mean_FAO_PM": "mm/d"}}
	tables := map[string][]string{}
	for _, path := range glob(root, "attributes/*/attributes_*.csv") {
		tables[sourceOf(path)] = append(tables[sourceOf(path)], path)
	}
	var sources []string
	for _, path := range glob(root, "timeseries/csv/*/*.csv", "timeseries/netcdf/*/*.nc") { // NetCDF wins where there are both
		source, id := sourceOf(path), strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
		if !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
		if !settings.Has("sources") || slices.Contains(settings.Texts("sources"), source) {
			c.basins[id] = basin{id: id, files: []string{path}, tables: tables[source]}
		}
	}
	if len(sources) == 0 {
		return nil, dsl.Errorf("path", "%s has no series in timeseries/netcdf or timeseries/csv, so it is not Caravan's folder", root)
	}
	for _, source := range settings.Texts("sources") {
		if !slices.Contains(sources, source) {
			return nil, dsl.NoSuch("sources", filepath.Base(root), "series from the source", source, sources)
		}
	}
	if len(c.basins) == 0 {
		return nil, dsl.Errorf("sources", "sources is empty")
	}
	return c, nil
}

func sourceOf(path string) string { return filepath.Base(filepath.Dir(path)) }

// caravanSeries gives a stored series the name that models expect, and its unit.
// The files state units only in prose, and give daily sums as depths.
func caravanSeries(stored *plugins.Variable) *plugins.Variable {
	v := *stored
	switch v.Name {
	case "streamflow":
		v.Name = "q"
	case "total_precipitation_sum":
		v.Name = "precipitation"
	case "temperature_2m_mean":
		v.Name = "temperature"
	case "potential_evaporation_sum_FAO_PENMAN_MONTEITH":
		v.Name = "pet"
	}
	for _, known := range [][2]string{
		{"streamflow", "mm/d"}, {"total_precipitation", "mm/d"}, {"potential_evaporation", "mm/d"}, {"temperature_2m", "degC"},
		{"snow_depth_water_equivalent", "mm"}, {"_radiation", "W/m2"}, {"surface_pressure", "kPa"}, {"_of_wind", "m/s"}, {"volumetric_soil_water", "m3/m3"},
	} {
		if strings.Contains(stored.Name, known[0]) {
			v.Units = cmp.Or(v.Units, known[1])
		}
	}
	if v.Units == "mm" && (strings.HasPrefix(stored.Name, "total_precipitation") || strings.HasPrefix(stored.Name, "potential_evaporation")) {
		v.Units = "mm/d"
	}
	return &v
}

// caravanFile is a basin's open file.
type caravanFile struct {
	formats.File
	dates []float64
	// stored are the headers of its series.
	stored []*plugins.Variable
}

func openCaravan(path string) (f caravanFile, err error) {
	if filepath.Ext(path) == ".csv" {
		f.File, err = table.Open(path, tableSettings("index", []any{caravanTime}))
	} else {
		f.File, err = netcdf.Open(path)
	}
	if err != nil {
		return f, err
	}
	time, err := f.Read(caravanTime, nil)
	if err == nil && (!time.IsDate() || len(time.Values) == 0 || slices.ContainsFunc(time.Values, math.IsNaN)) {
		err = fmt.Errorf("%s: its variable %s does not hold a date for each day", path, caravanTime)
	}
	if err != nil {
		f.Close()
		return f, err
	}
	f.dates = time.Values
	for _, v := range f.Header().Variables {
		if slices.Equal(v.Dims, []string{caravanTime}) && !v.IsText && !v.IsDimension() {
			f.stored = append(f.stored, v)
		}
	}
	return f, nil
}

func describeCaravan(b basin) (headers []*plugins.Variable, first, last float64, err error) {
	f, err := openCaravan(b.files[0])
	if err != nil {
		return nil, 0, 0, err
	}
	defer f.Close()
	for _, v := range f.stored {
		headers = append(headers, caravanSeries(v))
	}
	return headers, slices.Min(f.dates), slices.Max(f.dates), nil
}

func readCaravan(b basin, names []string) ([]series, error) {
	f, err := openCaravan(b.files[0])
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var all []series
	for _, header := range f.stored {
		if slices.Contains(names, caravanSeries(header).Name) {
			v, err := f.Read(header.Name, nil)
			if err != nil {
				return nil, err
			}
			all = append(all, series{caravanSeries(v), f.dates})
		}
	}
	return all, nil
}
