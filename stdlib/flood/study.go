package flood

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/units"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/flood/shallow"
)

// study is a block's settings, checked and bound to their data: to headers in a plan, and to values in a run.
type study struct {
	*terrain
	settings *dsl.Settings
	load     func(...dsl.Ref) (*plugins.Dataset, error)
	errs     []error

	start, duration float64
	// batch has the dimensions of the batch, and labels such coordinates as they have.
	batch  plugins.Variable
	labels plugins.Dataset
	// quantities names those that have been read.
	quantities []string

	ground, manning, width, rain, infiltration, suction, depth, level *quantity
	velocity                                                          [2]*quantity

	zones      []zone
	inflows    []inflow
	boundaries []boundary
}

type zone struct {
	area                         *area
	manning, infiltration, raise *quantity
	solid                        bool
}

type inflow struct {
	area      *area
	discharge *quantity
}

// fail notes a mistake, so that one plan reports them all.
func (s *study) fail(err error) bool {
	s.errs = append(s.errs, err)
	return err != nil
}

func (s *study) err() error { return errors.Join(s.errs...) }

// newStudy gives an error only if nothing more can be checked. Other mistakes are in err.
func newStudy(settings *dsl.Settings, load func(...dsl.Ref) (*plugins.Dataset, error)) (*study, error) {
	s := &study{settings: settings, load: load, duration: settings.Number("duration")}
	data, err := load(settings.Ref("terrain"))
	if err != nil {
		return nil, err
	}
	if s.terrain, err = newTerrain(data); err != nil {
		return nil, err
	}
	if s.duration == 0 {
		return nil, dsl.Errorf("duration", "duration must be more than 0 seconds")
	}
	if settings.Has("start") {
		if s.start, err = units.ParseDate(settings.Text("start")); err != nil {
			return nil, dsl.Errorf("start", "%v", err)
		}
	}
	own := func(name string) *quantity { return s.quantity(settings, "", name) }
	s.ground, s.manning, s.width, s.rain = own("terrain"), own("manning"), own("width"), own("rain")
	s.infiltration, s.suction, s.depth, s.level = own("infiltration"), own("suction"), own("initial_depth"), own("initial_level")
	s.velocity = [2]*quantity{own("initial_u"), own("initial_v")}
	for _, block := range settings.Blocks("zone") {
		in := func(name string) *quantity { return s.quantity(block, "zone", name) }
		s.zones = append(s.zones, zone{s.area(block, "zone"), in("manning"), in("infiltration"), in("raise"), block.Bool("solid")})
		if !slices.ContainsFunc([]string{"manning", "infiltration", "raise", "solid"}, block.Has) {
			s.fail(dsl.Errorf("zone", "a zone needs manning, infiltration, raise or solid"))
		}
	}
	for _, block := range settings.Blocks("inflow") {
		s.inflows = append(s.inflows, inflow{s.area(block, "inflow"), s.quantity(block, "inflow", "discharge")})
	}
	for _, block := range settings.Blocks("boundary") {
		s.boundaries = append(s.boundaries, s.boundary(block))
	}
	s.checkTogether()
	return s, nil
}

// checkTogether finds settings that cannot stand with each other.
func (s *study) checkTogether() {
	refuse := func(wrong bool, setting, message string) {
		if wrong && s.settings.Has(setting) {
			s.fail(dsl.Errorf(setting, "%s", message))
		}
	}
	refuse(s.Axes() == 2, "width", "width belongs to a channel, whose terrain lies along one dimension")
	refuse(s.Axes() == 1, "initial_v", "a channel has only initial_u")
	refuse(s.settings.Has("initial_depth"), "initial_level", "give initial_depth or initial_level, not both")
	refuse(!s.soaks(), "suction", "suction needs infiltration, the soil's saturated conductivity")
	refuse(s.bare().Single && !s.bare().Inertial, "precision", `float32 needs equations = "local_inertial"`)
	sound := s.err() == nil
	for _, name := range s.settings.Map("interpolate").Names() {
		if sound && !slices.Contains(s.quantities, name) {
			s.fail(dsl.NoSuch("interpolate", "this flood", "input", name, s.quantities))
		}
	}
}

func (s *study) soaks() bool {
	return s.settings.Has("infiltration") || slices.ContainsFunc(s.zones, func(z zone) bool { return z.infiltration != nil })
}

// joinBatch adds a dimension to the batch, or lines a quantity up with one that is already in it.
func (s *study) joinBatch(q *quantity, dim string, length int) (err error) {
	own, at := q.data.Variable(dim), slices.Index(s.batch.Dims, dim)
	if at < 0 {
		s.batch.Dims, s.batch.Shape = append(s.batch.Dims, dim), append(s.batch.Shape, length)
		if own != nil {
			s.labels.Set(own)
		}
		if length == 0 {
			return q.errorf("has no entries along %s", dim)
		}
		return nil
	}
	if known := s.batch.Shape[at]; length != known && min(length, known) != plugins.UnknownLength {
		return q.errorf("has %d entries along %s, where another input has %d", length, dim, known)
	}
	labels := s.labels.Variable(dim)
	if labels == nil || own == nil || own.Values == nil && own.Text == nil {
		return nil
	}
	if q.data, err = q.data.Reindex(labels); err != nil {
		return q.errorf("cannot be matched with the other inputs along %s: %v", dim, err)
	}
	return nil
}

// symbols are what expressions may use. They have no units, since a plain number beside them is in the terrain's.
func (s *study) symbols(bed []float64) *plugins.Dataset {
	dims, shape := s.dims()
	symbols := plugins.NewDataset(&plugins.Variable{Name: "bed", Dims: dims, Shape: shape, Values: bed})
	for _, axis := range s.axes {
		symbols.Set(&plugins.Variable{Name: axis.Name, Dims: axis.Dims, Shape: axis.Shape, Values: axis.Values})
	}
	return symbols
}

// when names a time for a message.
func (s *study) when(seconds float64) string {
	if s.settings.Has("start") {
		return plugins.FormatDate(s.start + seconds)
	}
	return "t = " + plain(seconds) + " s"
}

// bare is a problem with the choice of scheme and no data.
func (s *study) bare() *shallow.Problem {
	return &shallow.Problem{Grid: s.Grid, Inertial: s.settings.Text("equations") == "local_inertial", Single: s.settings.Text("precision") == "float32",
		Theta: s.settings.Number("theta"), Courant: s.settings.Number("courant"), RecordSpeed: s.recordsSpeed()}
}

// problem reads one flood of the batch onto the grid.
func (s *study) problem(index int) (p *shallow.Problem, err error) {
	m, p := &member{study: s, index: index}, s.bare()
	if m.bed, err = m.field(s.ground, 0); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(m.bed, func(z float64) bool { return !math.IsNaN(z) }) {
		return nil, dsl.Errorf("terrain", "the terrain is all gaps")
	}
	if cell := slices.IndexFunc(m.bed, math.IsNaN); cell >= 0 && s.Axes() == 1 {
		return nil, dsl.Errorf("terrain", `the channel's bed has a gap at %s, which would dam it. Give it a height, or keep the reach beside it with select in data "derive"`, s.place(cell))
	}
	field := func(q *quantity) shallow.Field {
		values, failure := m.field(q, 0)
		err = cmp.Or(err, failure)
		return values
	}
	p.Bed, p.Manning, p.Width, p.Conductivity, p.Suction = m.bed, field(s.manning), field(s.width), field(s.infiltration), field(s.suction)
	p.Depth, p.Velocity = field(s.depth), [2]shallow.Field{field(s.velocity[0]), field(s.velocity[1])}
	level := field(s.level)
	if err = cmp.Or(err, s.checkScale(m.bed)); err != nil {
		return nil, err
	}
	if err := m.applyZones(p); err != nil {
		return nil, err
	}
	if level != nil {
		p.Depth = make([]float64, s.Cells())
		for cell, bed := range p.Bed {
			if level.At(cell) > bed {
				p.Depth[cell] = level.At(cell) - bed
			}
		}
	}
	return p, m.addForcing(p)
}

func (m *member) applyZones(p *shallow.Problem) error {
	// Each field is copied before its first change, since it may be another stage's data.
	copied := map[*shallow.Field]bool{}
	writable := func(field *shallow.Field) shallow.Field {
		if !copied[field] {
			values := make([]float64, m.Cells())
			for cell := range values {
				values[cell] = field.At(cell)
			}
			*field, copied[field] = values, true
		}
		return *field
	}
	for _, z := range m.zones {
		cells, err := m.cells(z.area, m.bed)
		if err != nil {
			return err
		}
		for _, change := range []struct {
			by    *quantity
			field *shallow.Field
			// kept is how much of the old value stays.
			kept float64
		}{{z.manning, &p.Manning, 0}, {z.infiltration, &p.Conductivity, 0}, {z.raise, &p.Bed, 1}} {
			values, err := m.field(change.by, 0)
			if err != nil {
				return err
			} else if values == nil {
				continue
			}
			field := writable(change.field)
			for _, cell := range cells {
				field[cell] = change.kept*field[cell] + values.At(cell)
			}
		}
		if z.solid {
			bed := writable(&p.Bed)
			for _, cell := range cells {
				bed[cell] = math.NaN()
			}
		}
	}
	return nil
}

func (m *member) addForcing(p *shallow.Problem) (err error) {
	var first int
	if p.Rain, first, err = m.series(m.rain); err != nil {
		return err
	}
	if m.rain != nil && m.rain.mapped {
		p.RainMap = func(entry int) (shallow.Field, error) { return m.field(m.rain, first+entry) }
	}
	for _, source := range m.inflows {
		var in shallow.Inflow
		if in.Cells, err = m.cells(source.area, p.Bed); err != nil {
			return err
		}
		if in.Discharge, _, err = m.series(source.discharge); err != nil {
			return err
		}
		p.Inflows = append(p.Inflows, in)
	}
	p.Edges, err = m.edges(p)
	return err
}
