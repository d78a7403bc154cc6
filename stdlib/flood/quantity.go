package flood

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/dsl/units"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/flood/shallow"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
	"github.com/thalweg/thalweg/stdlib/interpolate"
	"github.com/thalweg/thalweg/stdlib/period"
	"github.com/thalweg/thalweg/stdlib/pointwise"
)

const rateUnits = "mm/h"

// rule is what a setting that holds a quantity allows.
type rule struct {
	// units are those of plain numbers.
	units       string
	space, time bool
	// least is the lowest value allowed.
	least float64
}

func ruleFor(name string) rule {
	signed := math.Inf(-1)
	return map[string]rule{
		"terrain": {"m", true, false, signed}, "raise": {"m", true, false, signed}, "manning": {"", true, false, 0}, "width": {"m", true, false, 1e-6},
		"rain": {rateUnits, true, true, 0}, "infiltration": {rateUnits, true, false, 0}, "suction": {"m", true, false, 0},
		"initial_depth": {"m", true, false, 0}, "initial_level": {"m", true, false, signed},
		"initial_u": {"m/s", true, false, signed}, "initial_v": {"m/s", true, false, signed},
		"level": {"m", false, true, signed}, "discharge": {"m3/s", false, true, 0},
	}[name]
}

// greatest bounds the size of any quantity. Beyond it lie only codes for gaps.
const greatest = 1e8

// quantity is a setting that may vary in space, in time and over the batch.
type quantity struct {
	rule
	// setting is where a mistake is shown, and name the attribute within it.
	setting, name string
	method        interpolate.Method

	// Either expr or data is set. Data's first variable is the quantity, and its coordinate `time` is in seconds from the start.
	expr sym.Expr
	data *plugins.Dataset
	time *plugins.Variable
	// mapped says that it varies in space.
	mapped bool
}

func (q *quantity) errorf(format string, args ...any) error {
	return dsl.Errorf(q.setting, "%s %s", q.name, fmt.Sprintf(format, args...))
}

// quantity reads an attribute of the block, or of the nested block that setting names. It is nil if that is absent or wrong.
func (s *study) quantity(from *dsl.Settings, setting, name string) *quantity {
	q := &quantity{rule: ruleFor(name), setting: cmp.Or(setting, name), name: name, method: interpolate.Method(s.settings.Map("interpolate").Text(name))}
	var err error
	switch value := from.Value(name).(type) {
	case nil:
		return nil
	case float64:
		q.expr, err = sym.Const(value), q.check(value, func() string { return "" })
	case sym.Expr:
		q.expr, q.mapped = value, len(sym.Names(value)) > 0
		_, err = pointwise.Describe(q.setting, name, value, s.symbols(nil).Header())
	case dsl.Ref:
		err = s.bind(q, value)
	case []any:
		err = s.tabulate(q, value)
	default:
		err = q.errorf("must be a number or a variable, such as data.NAME.VARIABLE")
	}
	if s.fail(err) {
		return nil
	}
	s.quantities = append(s.quantities, name)
	return q
}

func (q *quantity) check(value float64, place func() string) error {
	switch {
	case math.IsNaN(value):
		return q.errorf("has a gap%s", place())
	case math.Abs(value) > greatest:
		return q.errorf("is %v%s. If that marks a gap, list it in missing where the data is read", value, place())
	case value < q.least:
		return q.errorf("is %v%s, but must be at least %v", value, place(), q.least)
	}
	return nil
}

// tabulate reads a list of [seconds, value].
func (s *study) tabulate(q *quantity, list []any) error {
	rows, ok := numberRows(list, 2)
	if !ok || !q.rule.time {
		return q.errorf("cannot be this list. Only rain, discharge and level may be one, written [[seconds, value], ...]")
	}
	v, time := plugins.NewVariable(q.name, []string{"t"}, []int{len(rows)}, nil), plugins.NewCoordinate("t", make([]float64, len(rows)))
	for i, row := range rows {
		time.Values[i], v.Values[i] = row[0], row[1]
	}
	q.data = plugins.NewDataset(v, time)
	return s.schedule(q, time)
}

// numberRows reads a list of lists of so many numbers.
func numberRows(list []any, length int) ([][]float64, bool) {
	var rows [][]float64
	for _, item := range list {
		row, ok := numbers(item)
		if rows = append(rows, row); !ok || len(row) != length {
			return nil, false
		}
	}
	return rows, rows != nil
}

func numbers(value any) (list []float64, ok bool) {
	items, ok := value.([]any)
	for _, item := range items {
		number, isNumber := item.(float64)
		list, ok = append(list, number), ok && isNumber
	}
	return list, ok
}

// bind sorts a variable's dimensions into those of space, of time and of the batch.
func (s *study) bind(q *quantity, ref dsl.Ref) error {
	if ref.Variable == "" {
		return q.errorf("must be one variable, such as %s.NAME", ref)
	}
	data, err := s.load(ref)
	if err != nil {
		return err
	}
	if data.Variables[0].IsText {
		return q.errorf("must be numbers, and %s is text", ref)
	}
	if q.units == rateUnits && data.Variables[0].Units == "" {
		return q.errorf(`is %s, which has no units. Where it is read, state them: units = { %s = "mm/h" }`, ref, ref.Variable)
	}
	v, err := data.Variables[0].In(q.units)
	if err != nil {
		return q.errorf("must convert to %s. %v", q.units, err)
	}
	q.data = plugins.NewDataset(slices.Concat([]*plugins.Variable{v}, data.Variables[1:])...)
	time := period.Time(data)
	for i, dim := range v.Dims {
		isTime := dim == "t" || dim == "time" || time != nil && dim == time.Name
		switch isSpace := s.axisOf(dim) >= 0; {
		case isSpace && !q.space, isTime && !q.rule.time:
			err = q.errorf(`cannot vary along %s, as %s does. Pick one entry with select in data "derive"`, dim, ref)
		case (isSpace || isTime) && data.Variable(dim) == nil:
			err = q.errorf("lies along %s, which has no coordinate in %s", dim, ref.Address)
		case isSpace:
			q.mapped = true
		case isTime:
			err = s.schedule(q, data.Variable(dim))
		case dim == "row":
			err = q.errorf(`lies along the rows of a table. Where %s is read, name its time column t and write index = ["t"], or name the columns that locate it`, ref.Address)
		default:
			err = s.joinBatch(q, dim, v.Shape[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// schedule puts a quantity's times into seconds from the start, and checks that they cover the flood.
func (s *study) schedule(q *quantity, time *plugins.Variable) (err error) {
	if time.IsText {
		return q.errorf("lies along %s, which is text and not times", time.Name)
	} else if q.method == interpolate.Nearest && !q.space {
		return dsl.Errorf("interpolate", `%s is a series, so it is read as "linear" or "preceding"`, q.name)
	}
	if !time.IsDate() {
		if q.time, err = time.In("s"); err != nil {
			return q.errorf("lies along %s, which must be dates or convert to seconds. %v", time.Name, err)
		}
	} else if !s.settings.Has("start") {
		return q.errorf(`has dates, so the flood needs one too: start = "%s"`, plugins.FormatDate(append(time.Header().Range, 0)[0]))
	} else {
		q.time = &plugins.Variable{Name: time.Name, Dims: time.Dims, Shape: time.Shape, Values: shifted(time.Values, -s.start), Range: shifted(time.Range, -s.start)}
	}
	times := q.time.Values
	for i := 1; i < len(times); i++ {
		if !(times[i] > times[i-1]) {
			return q.errorf("has times that do not rise, at %s", time.Label(i))
		}
	}
	ends := slices.Clone(q.time.Header().Range)
	if ends == nil {
		return nil
	}
	if q.method == interpolate.Preceding && len(times) > 1 {
		ends[0] -= times[1] - times[0]
	} else if q.method == interpolate.Preceding {
		ends[0] = 0
	}
	if slack := 1e-6 * s.duration; ends[0] > slack || ends[1] < s.duration-slack {
		return q.errorf("runs from %s to %s, but the flood from %s to %s", s.when(ends[0]), s.when(ends[1]), s.when(0), s.when(s.duration))
	}
	return nil
}

func shifted(values []float64, by float64) []float64 {
	values = slices.Clone(values)
	for i := range values {
		values[i] += by
	}
	return values
}

// toSI is the factor from a quantity's plain numbers to SI.
func (q *quantity) toSI() float64 {
	if q.units != rateUnits {
		return 1
	}
	scale, _, _ := units.Conversion(rateUnits, "m/s")
	return scale
}

// member is one flood of the batch.
type member struct {
	*study
	index int
	// bed is the terrain before any zone changes it.
	bed shallow.Field
}

// own is a quantity's variable for this flood alone, at one entry of its times.
func (m *member) own(q *quantity, entry int) *plugins.Variable {
	v, rest := q.data.Variables[0], m.index
	if q.time != nil && entry >= 0 {
		v = layout.Without(v.Take(q.time.Name, []int{entry}), q.time.Name)
	}
	for i := len(m.batch.Dims) - 1; i >= 0; i-- {
		v = layout.Without(v.Take(m.batch.Dims[i], []int{rest % m.batch.Shape[i]}), m.batch.Dims[i])
		rest /= m.batch.Shape[i]
	}
	return v
}

// field is a quantity on the terrain's cells, in SI, at one entry of its times. It needs values only where there is ground.
func (m *member) field(q *quantity, entry int) (shallow.Field, error) {
	if q == nil {
		return nil, nil
	}
	v, err := m.onGrid(q, entry)
	if err != nil {
		return nil, dsl.Errorf(q.setting, "%s: %v", q.name, err)
	}
	field := shallow.Field(v.Values)
	if len(v.Dims) > 0 {
		field = v.Broadcast(m.dims()).Values
	}
	for cell, value := range field {
		// A map of water levels has gaps where the ground is dry.
		if q.mapped && m.bed != nil && math.IsNaN(m.bed[cell]) || math.IsNaN(value) && (q.name == "terrain" || q.name == "initial_level" && q.mapped) {
			continue
		}
		if !(value >= q.least && math.Abs(value) <= greatest) {
			return nil, q.check(value, func() string { return m.where(q, cell, entry) })
		}
	}
	return scaled(field, q.toSI()), nil
}

func scaled(field shallow.Field, by float64) shallow.Field {
	if by == 1 {
		return field
	}
	return floats.ScaleTo(make([]float64, len(field)), by, field)
}

func (m *member) onGrid(q *quantity, entry int) (*plugins.Variable, error) {
	if q.data == nil {
		return pointwise.Evaluate(q.name, q.expr, m.symbols(m.bed))
	}
	v, places, aligned := m.own(q, entry), plugins.NewDataset(), true
	data := plugins.NewDataset(v)
	var dims []string
	for _, dim := range v.Dims {
		axis, own := *m.axes[m.axisOf(dim)], q.data.Variable(dim)
		aligned = aligned && slices.Equal(axis.Values, own.Values) && (own.Units == axis.Units || own.Units == "")
		dims, axis.Name = append(dims, axis.Name), dim
		data.Set(own)
		places.Set(&axis)
	}
	if !aligned {
		return interpolate.At(data, v.Name, places, interpolate.Options{Method: q.method})
	}
	return plugins.NewVariable(v.Name, dims, v.Shape, v.Values), nil
}

// where says, for a message, at which place and time a quantity has a value.
func (m *member) where(q *quantity, cell, entry int) (text string) {
	if q.mapped {
		text = " at " + m.place(cell)
	}
	if q.time != nil {
		text += " at " + m.when(q.time.Values[entry])
	}
	return text
}

// series is the part of a quantity's record that the flood needs, from its entry `first`. A map's values are left to field.
func (m *member) series(q *quantity) (series shallow.Series, first int, err error) {
	if q == nil || q.time == nil {
		if q != nil && !q.mapped {
			series.Values, err = m.field(q, 0)
		}
		return series, 0, err
	}
	times := q.time.Values
	series.Preceding = q.method == interpolate.Preceding
	first = sort.Search(len(times)-1, func(i int) bool { return times[i] > 0 })
	if !series.Preceding && times[first] > 0 {
		first = max(first-1, 0)
	}
	end := 1 + sort.Search(len(times)-1, func(i int) bool { return times[i] >= m.duration })
	if series.Times = times[first:end]; q.mapped {
		return series, first, nil
	}
	values := m.own(q, -1).Values[first:end]
	for i, value := range values {
		if err := q.check(value, func() string { return m.where(q, 0, first+i) }); err != nil {
			return series, 0, err
		}
	}
	series.Values = scaled(values, q.toSI())
	return series, first, nil
}
