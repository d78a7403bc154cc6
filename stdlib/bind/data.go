package bind

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
	"github.com/thalweg/thalweg/stdlib/interpolate"
)

// Data is a problem's parameters that come from data. It is safe for concurrent use.
type Data struct {
	Batch
	// Sources describes the parameters.
	Sources []*Source

	domain *dsl.Domain
	// summed has the first coordinate, or else a header, of each dimension that a sum adds over.
	summed map[string]*plugins.Variable
	stamps []float64
	// tables holds the parameters by name, and their derivatives as they are asked for.
	tables sync.Map
}

// table is values that can be looked up along each of the domain's axes.
type table struct {
	*Source
	values []float64
	// axes is nil where the values do not vary.
	axes    []*interpolate.Axis
	strides []int
	// members and entries say where the values of each member, and of each term of a sum, start.
	members, entries []int
	// sloped marks a derivative along time.
	sloped bool
}

// Load reads the data that the problem's parameters refer to.
func Load(host plugins.Host, p *dsl.Problem) (*Data, error) {
	return From(p, func(ref dsl.Ref) (*plugins.Dataset, error) { return host.Dataset(ref) })
}

// From is Load for datasets that a function supplies.
func From(p *dsl.Problem, load func(dsl.Ref) (*plugins.Dataset, error)) (*Data, error) {
	sources, batch, err := resolve(p, load)
	if err != nil {
		return nil, err
	}
	d := &Data{Batch: *batch, Sources: sources, domain: Domain(p), summed: map[string]*plugins.Variable{}}
	if d.Size() == 0 {
		return nil, dsl.Errorf("problem", "the data is empty along one of %s, so there is nothing to solve", dsl.Listing(d.Dims))
	}
	for _, s := range sources {
		t := &table{Source: s}
		if err := d.align(t); err != nil {
			return nil, s.blame(err)
		}
		if err := d.index(t); err != nil {
			return nil, s.blame(err)
		}
		d.tables.Store(s.Name, t)
	}
	slices.Sort(d.stamps)
	d.stamps = slices.CompactFunc(d.stamps, func(a, b float64) bool { return math.Abs(a-b) <= 1e-9*d.domain.Time.Length() })
	return d, nil
}

// align puts the entries along the dimensions that are not the domain's in the order that all parameters share.
func (d *Data) align(t *table) error {
	var sums []string
	for _, dim := range t.others {
		own, shared := t.dataset.Variable(dim), plugins.NewDataset(d.Coordinates...).Variable(dim)
		if own == nil || !own.IsDimension() {
			own = &plugins.Variable{Shape: []int{t.length(dim)}}
		}
		if !slices.Contains(d.Dims, dim) {
			if sums = append(sums, dim); d.summed[dim] == nil {
				d.summed[dim] = own
			}
			if shared = d.summed[dim]; shared.Size() != own.Size() {
				return fmt.Errorf("it has %d entries along %s, where another parameter has %d", own.Size(), dim, shared.Size())
			}
		}
		if shared == nil || shared == own || !shared.IsDimension() || !own.IsDimension() {
			continue
		}
		own, err := own.In(shared.Units)
		if err != nil {
			return err
		}
		positions, err := own.Locate(shared)
		if err != nil {
			return err
		}
		if at := slices.Index(positions, plugins.Gap); at >= 0 {
			return fmt.Errorf("it has no entry for %s = %s, which another parameter has", dim, shared.Label(at))
		}
		if !slices.IsSorted(positions) {
			t.variable = t.variable.Take(dim, positions)
		}
	}
	if len(sums) > 1 {
		return fmt.Errorf("it lies along %s, but a parameter may be summed over only one dimension", dsl.Listing(sums))
	}
	t.values, t.members = t.variable.Values, layout.Offsets(t.variable, d.Dims, d.Shape)
	if t.Summed {
		t.entries = layout.Offsets(t.variable, sums, []int{t.length(sums[0])})
	}
	return nil
}

func (d *Data) index(t *table) (err error) {
	t.axes, t.strides = make([]*interpolate.Axis, len(t.coordinates)), make([]int, len(t.coordinates))
	for i, axis := range d.domain.Axes() {
		c := t.coordinates[i]
		if c == nil {
			continue
		}
		t.strides[i] = layout.Strides(t.variable, c.Dims)[0]
		if t.axes[i], err = lookup(axis, c, t.method); err != nil {
			return err
		}
		if axis.Name != dsl.TimeAxis {
			continue
		}
		// A series that ends too soon is better found now than at the end of the solve.
		for _, at := range t.needs(axis) {
			if _, err := t.axes[i].Stencil(at); err != nil {
				return fmt.Errorf("its record does not reach %s: %w", When(d.domain, at), err)
			}
		}
		if t.interior || t.boundary || !t.initial {
			d.addStamps(axis, slices.Sorted(slices.Values(c.Values)), t.method)
		}
	}
	return nil
}

func lookup(axis dsl.Axis, coordinate *plugins.Variable, method interpolate.Method) (*interpolate.Axis, error) {
	if method == interpolate.Preceding && axis.Name != dsl.TimeAxis {
		method = interpolate.Linear
	}
	period := 0.0
	if axis.Periodic {
		period = axis.Length()
	}
	return interpolate.NewAxis(coordinate, method, period)
}

func (d *Data) addStamps(time dsl.Axis, nodes []float64, method interpolate.Method) {
	margin := 1e-9 * time.Length()
	for i, at := range nodes {
		if method == interpolate.Nearest {
			if i == 0 {
				continue
			}
			at = (at + nodes[i-1]) / 2
		}
		if at > time.Low+margin && at < time.High-margin {
			d.stamps = append(d.stamps, at)
		}
	}
}

// Names lists the parameters that come from data.
func (d *Data) Names() []string {
	names := make([]string, len(d.Sources))
	for i, s := range d.Sources {
		names[i] = s.Name
	}
	return names
}

// Has reports whether a name is such a parameter, or one entry of it along a summed dimension.
func (d *Data) Has(name string) bool {
	t, _ := d.find(name)
	return t != nil
}

// Varies reports whether a parameter changes along one of the domain's coordinates.
func (d *Data) Varies(name, coordinate string) bool {
	t, _ := d.find(name)
	at := slices.Index(d.domain.Coordinates(), coordinate)
	return t != nil && at >= 0 && t.Along[at]
}

// Batched reports whether a parameter differs between members.
func (d *Data) Batched(name string) bool {
	t, _ := d.find(name)
	return t != nil && t.Batched
}

// Length is the number of entries along a summed dimension: 0 if no parameter lies along it.
func (d *Data) Length(dim string) int {
	if d.summed[dim] == nil {
		return 0
	}
	return d.summed[dim].Size()
}

// Stamps are the times inside the domain at which a series has a kink or a jump, in rising order.
// At a stamp a "preceding" series still has the value of the interval that ends there, so read it inside a step.
func (d *Data) Stamps() []float64 { return d.stamps }

// find gives a name's table, and the entry that the name picks along a summed dimension or else -1.
func (d *Data) find(name string) (*table, int) {
	if t, ok := d.tables.Load(name); ok {
		return t.(*table), -1
	}
	if open := strings.LastIndex(name, "["); open > 0 {
		entry, err := strconv.Atoi(strings.TrimSuffix(name[open+1:], "]"))
		if t, ok := d.tables.Load(name[:open]); ok && err == nil && entry >= 0 {
			return t.(*table), entry
		}
	}
	return nil, -1
}

// open gives the table of a name's derivative, and the values of one member in it.
func (d *Data) open(name string, member int, along []string) (t *table, values []float64, err error) {
	t, entry := d.find(name)
	if t == nil {
		return nil, nil, fmt.Errorf("%s does not come from data", name)
	}
	start := t.members[member]
	if t.Summed {
		if entry < 0 || entry >= len(t.entries) {
			return nil, nil, t.blame(fmt.Errorf("it has an entry for each term of a sum, so it can be used only inside sum(...)"))
		}
		start += t.entries[entry]
	}
	key := t.Name
	for _, coordinate := range along {
		if !d.Varies(name, coordinate) {
			return &table{Source: t.Source, axes: make([]*interpolate.Axis, len(t.axes)), strides: t.strides}, []float64{0}, nil
		}
		key += " " + coordinate
		derivative, ok := d.tables.Load(key)
		if !ok {
			if derivative, err = t.derivative(d.domain, slices.Index(d.domain.Coordinates(), coordinate)); err != nil {
				return nil, nil, t.blame(err)
			}
			d.tables.Store(key, derivative)
		}
		t = derivative.(*table)
	}
	return t, t.values[start:], nil
}
