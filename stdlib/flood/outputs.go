package flood

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/flood/shallow"
)

// gaugeIntervals is how many intervals the series have by default, and mostTimes the most entries along time.
const (
	gaugeIntervals = 200
	mostTimes      = 10_000_000
)

// reading is something that a cell of a simulation shows.
type reading struct {
	name, units string
	of          func(s *shallow.Simulation, cell int) float64
}

// readings are those of the moment.
func readings(axes int) []reading {
	last := reading{"v", "m/s", func(s *shallow.Simulation, cell int) float64 { return s.VelocityIn(cell, 1) }}
	if axes == 1 {
		last = reading{"discharge", "m3/s", func(s *shallow.Simulation, cell int) float64 {
			return s.VelocityIn(cell, 0) * s.DepthIn(cell) * s.Area(cell) / s.DX
		}}
	}
	return []reading{
		{"depth", "m", (*shallow.Simulation).DepthIn},
		{"level", "m", func(s *shallow.Simulation, cell int) float64 { return s.Bed[cell] + s.DepthIn(cell) }},
		{"speed", "m/s", (*shallow.Simulation).SpeedIn},
		{"u", "m/s", func(s *shallow.Simulation, cell int) float64 { return s.VelocityIn(cell, 0) }},
		last,
	}
}

func fieldNames(axes int) (names []string) {
	for _, r := range readings(axes) {
		names = append(names, r.name)
	}
	return names
}

// peaks are the readings of the whole flood.
func (s *study) peaks() []reading {
	wet := s.settings.Number("wet_depth")
	peaks := []reading{
		{"bed", "m", func(s *shallow.Simulation, cell int) float64 { return s.Bed[cell] }},
		{"max_depth", "m", (*shallow.Simulation).MaxDepthIn},
		{"extent", "", func(s *shallow.Simulation, cell int) float64 {
			if depth := s.MaxDepthIn(cell); depth >= wet && depth > shallow.Dry {
				return 1
			}
			return 0
		}},
	}
	if s.recordsSpeed() {
		peaks = append(peaks, reading{"max_speed", "m/s", (*shallow.Simulation).MaxSpeedIn})
	}
	return peaks
}

func (s *study) recordsSpeed() bool { return slices.Contains(s.settings.Texts("fields"), "speed") }

// sheet is some readings at some cells, with a variable for each. Its variables lie over the batch, then any times, then the cells.
type sheet struct {
	readings  []reading
	variables []*plugins.Variable
	// cells is nil for them all.
	cells []int
	size  int
}

// outputs are the datasets of a result. They are headers until they are allocated.
type outputs struct {
	maps, gauges, balance *plugins.Dataset
	// mapTimes and seriesTimes are in seconds.
	mapTimes, seriesTimes                  []float64
	fields, peaks, gaugeSeries, gaugePeaks *sheet
	volumes                                []*plugins.Variable
	// filled are the variables that the floods fill.
	filled []*plugins.Variable
}

// balanceNames are in the order of balanceRow.
var balanceNames = [...]string{"stored", "rain", "inflow", "outflow", "infiltration", "error", "discharge"}

func balanceRow(b shallow.Balance, initial float64) [len(balanceNames)]float64 {
	return [...]float64{b.Stored, b.Rain, b.Inflow, b.Outflow, b.Infiltration, b.Stored - initial - b.Rain - b.Inflow + b.Outflow + b.Infiltration, b.Discharge}
}

// outputs lays the result out. Mistakes go to fail.
func (s *study) outputs() *outputs {
	o := &outputs{maps: plugins.NewDataset(), balance: plugins.NewDataset(), mapTimes: s.mapTimes()}
	o.seriesTimes = s.seriesTimes(o.mapTimes)
	mapTime, seriesTime := timeCoordinate(o.mapTimes), timeCoordinate(o.seriesTimes)
	declare := func(into *plugins.Dataset, name, units string, over ...*plugins.Variable) *plugins.Variable {
		v := &plugins.Variable{Name: name, Units: units}
		v.Dims, v.Shape = plugins.Dims(append([]*plugins.Variable{&s.batch}, over...)...)
		into.Set(v)
		o.filled = append(o.filled, v)
		return v
	}
	newSheet := func(into *plugins.Dataset, readings []reading, cells []int, over ...*plugins.Variable) *sheet {
		sh := &sheet{readings: readings, cells: cells, size: over[len(over)-1].Size()}
		for _, r := range readings {
			sh.variables = append(sh.variables, declare(into, r.name, r.units, over...))
		}
		return sh
	}
	var grid plugins.Variable
	grid.Dims, grid.Shape = s.dims()
	for _, name := range s.settings.Texts("fields") {
		if !slices.Contains(fieldNames(s.Axes()), name) {
			s.fail(dsl.NoSuch("fields", "this flood", "field", name, fieldNames(s.Axes())))
		}
	}
	fields := slices.DeleteFunc(readings(s.Axes()), func(r reading) bool { return !slices.Contains(s.settings.Texts("fields"), r.name) })
	o.fields, o.peaks = newSheet(o.maps, fields, nil, mapTime, &grid), newSheet(o.maps, s.peaks(), nil, &grid)
	for _, v := range o.maps.Variables {
		if crs := s.axes[0].Attrs["crs"]; crs != "" {
			v.Attrs = map[string]string{"crs": crs}
		}
	}
	s.locate(o.maps, append([]*plugins.Variable{mapTime}, s.axes...)...)

	for _, name := range balanceNames {
		o.volumes = append(o.volumes, declare(o.balance, name, "m3", seriesTime))
	}
	o.balance.Variable("discharge").Units = "m3/s"
	s.locate(o.balance, seriesTime)

	if coordinates, cells, err := s.gauges(); !s.fail(err) && coordinates != nil {
		highest := reading{"max_level", "m", func(s *shallow.Simulation, cell int) float64 { return s.Bed[cell] + s.MaxDepthIn(cell) }}
		o.gauges = plugins.NewDataset()
		o.gaugeSeries = newSheet(o.gauges, readings(s.Axes()), cells, seriesTime, coordinates[0])
		o.gaugePeaks = newSheet(o.gauges, append(s.peaks(), highest), cells, coordinates[0])
		s.locate(o.gauges, append(coordinates, seriesTime)...)
	}
	return o
}

// locate adds the batch's coordinates and some others.
func (s *study) locate(dataset *plugins.Dataset, coordinates ...*plugins.Variable) {
	for _, dim := range s.batch.Dims {
		if dataset.Variable(dim) != nil || slices.ContainsFunc(coordinates, func(c *plugins.Variable) bool { return slices.Contains(c.Dims, dim) }) {
			s.fail(dsl.Errorf("", "an input lies along %s, which the result needs for something else. Rename that dimension", dim))
		}
	}
	for _, coordinate := range slices.Concat(s.labels.Variables, coordinates) {
		dataset.Set(coordinate)
	}
}

func timeCoordinate(seconds []float64) *plugins.Variable {
	t := plugins.NewCoordinate(dsl.TimeAxis, seconds)
	t.Units = "s"
	return t
}

func (s *study) mapTimes() []float64 {
	value := s.settings.Value("times")
	if count, ok := value.(float64); ok && count >= 2 && count <= mostTimes && count == math.Floor(count) {
		times := make([]float64, int(count))
		for i := range times {
			times[i] = s.duration * float64(i) / (count - 1)
		}
		times[len(times)-1] = s.duration
		return times
	}
	times, ok := numbers(value)
	for i, time := range times {
		ok = ok && time >= 0 && time <= s.duration && (i == 0 || time > times[i-1])
	}
	if !ok || times == nil {
		s.fail(dsl.Errorf("times", "times must be a count from 2 to %d, or a rising list of seconds from 0 to the duration, %s", mostTimes, plain(s.duration)))
		return []float64{s.duration}
	}
	return times
}

// seriesTimes always have both ends, so that the balance is that of the whole flood.
func (s *study) seriesTimes(mapTimes []float64) []float64 {
	interval := s.duration / gaugeIntervals
	if s.settings.Has("every") {
		interval = s.settings.Number("every")
	} else if !s.settings.Has("gauges") {
		return slices.Compact(slices.Concat([]float64{0}, mapTimes, []float64{s.duration}))
	}
	if s.duration/interval > mostTimes {
		s.fail(dsl.Errorf("every", "an interval of %v s is above the limit of %d entries in %s s", interval, mostTimes, plain(s.duration)))
		interval = s.duration
	}
	var times []float64
	for i := 0.0; i*interval < s.duration*(1-sameTime); i++ {
		times = append(times, i*interval)
	}
	return append(times, s.duration)
}

// gauges gives the gauges' coordinates, which all lie along one dimension, and their cells if their places are known.
func (s *study) gauges() (coordinates []*plugins.Variable, cells []int, err error) {
	var data *plugins.Dataset
	var columns []*plugins.Variable
	switch value := s.settings.Value("gauges").(type) {
	case nil:
		return nil, nil, nil
	case dsl.Ref:
		if data, columns, err = s.columns("gauges", value); err != nil {
			return nil, nil, err
		}
	case *dsl.Settings:
		data, columns = s.namedPoints(value)
	}
	if columns == nil || len(columns[0].Dims) != 1 || columns[0].Size() == 0 {
		return nil, nil, dsl.Errorf("gauges", "gauges must be a table of points, or an object such as { bridge = [x, y] } with a number for each of the terrain's %d coordinates", len(s.axes))
	}
	for _, column := range columns {
		located := *column
		located.Coordinate = !located.IsDimension()
		coordinates = append(coordinates, &located)
	}
	if labels := data.Variable(columns[0].Dims[0]); labels != nil && labels.Name != columns[0].Name {
		coordinates = append(coordinates, labels)
	}
	for i := range columns[0].Values {
		point := pointAt(columns, i)
		cell, inside := s.cellAt(point)
		if cells = append(cells, cell); !inside {
			return nil, nil, dsl.Errorf("gauges", "the gauge at %s, with the coordinates %.10g, lies outside the terrain, whose cells run %s", data.Place(columns[0].Dims, columns[0].Shape, i), point, s.bounds())
		}
	}
	return coordinates, cells, nil
}

// namedPoints makes a table of { name = [x, y] }. It has no columns if an entry is no point.
func (s *study) namedPoints(object *dsl.Settings) (data *plugins.Dataset, columns []*plugins.Variable) {
	labels := &plugins.Variable{Name: "gauge", Dims: []string{"gauge"}, Shape: []int{len(object.Names())}, IsText: true, Text: object.Names()}
	for _, axis := range s.axes {
		columns = append(columns, &plugins.Variable{Name: axis.Name, Dims: labels.Dims, Shape: labels.Shape, Units: axis.Units})
	}
	for _, name := range labels.Text {
		point, ok := numbers(object.Value(name))
		if !ok || len(point) != len(s.axes) {
			return nil, nil
		}
		for axis, column := range columns {
			if s.axes[axis].Values != nil { // a plan has no cells to look it up in
				column.Values = append(column.Values, point[axis])
			}
		}
	}
	return plugins.NewDataset(labels), columns
}

// record fills one slice of a sheet's variables. Gaps in the terrain are gaps there too.
func (sh *sheet) record(s *shallow.Simulation, slice int) {
	if sh == nil {
		return
	}
	for i, r := range sh.readings {
		values := sh.variables[i].Values[slice*sh.size:][:sh.size]
		for at := range values {
			cell := at
			if sh.cells != nil {
				cell = sh.cells[at]
			}
			if values[at] = math.NaN(); !s.IsGap(cell) {
				values[at] = r.of(s, cell)
			}
		}
	}
}
