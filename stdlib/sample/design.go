package sample

import (
	"cmp"
	"errors"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
)

// design spreads points over a box.
type design struct {
	settings *dsl.Settings
	method   string
	axes     []dsl.Axis
	header   *plugins.Dataset
}

func newDesign(settings *dsl.Settings) (*design, error) {
	d := &design{settings: settings, method: cmp.Or(settings.Text("method"), "latin_hypercube"), header: plugins.NewDataset()}
	var errs []error
	dimension := cmp.Or(settings.Text("dimension"), "sample")
	add := func(axis dsl.Axis, units string, coordinate bool) {
		if axis.Name == dimension || d.header.Variable(axis.Name) != nil {
			errs = append(errs, &dsl.Error{Setting: "ranges", Name: axis.Name, Message: axis.Name + " already names a coordinate or the design's dimension"})
		}
		if axis.Low <= 0 && slices.Contains(settings.Texts("log"), axis.Name) {
			errs = append(errs, &dsl.Error{Setting: "log", Name: axis.Name, Message: axis.Name + " needs a range above zero to be spread in its logarithm"})
		}
		d.axes = append(d.axes, axis)
		d.header.Set(&plugins.Variable{Name: axis.Name, Dims: []string{dimension}, Shape: []int{settings.Int("size")}, Units: units, Coordinate: coordinate})
	}
	if domain := dsl.Get[*dsl.Domain](settings, "domain"); domain != nil {
		for _, axis := range domain.Axes() {
			add(axis, domain.Units[axis.Name], true)
		}
	}
	ranges := settings.Map("ranges")
	for _, name := range ranges.Names() {
		ends := dsl.List[float64](ranges, name)
		if len(ends) != 2 || ends[0] >= ends[1] {
			errs = append(errs, &dsl.Error{Setting: "ranges", Name: name, Message: name + " needs a range [low, high] with low below high"})
			ends = []float64{1, 2}
		}
		add(dsl.Axis{Name: name, Low: ends[0], High: ends[1]}, settings.Map("units").Text(name), false)
	}
	for _, name := range settings.Texts("log") {
		if d.header.Variable(name) == nil {
			errs = append(errs, dsl.NoSuch("log", "the design", "parameter", name, d.header.Names()))
		}
	}
	for _, name := range settings.Map("units").Names() {
		if !ranges.Has(name) {
			errs = append(errs, dsl.NoSuch("units", "the design", "parameter", name, ranges.Names()))
		}
	}
	switch {
	case len(d.axes) == 0:
		return nil, dsl.Errorf("", "a sample needs from, to draw from a dataset, or ranges or a domain, to design points")
	case settings.Has("over"):
		errs = append(errs, dsl.Errorf("over", "over needs from"))
	case settings.Has("scramble") && d.method != "sobol":
		errs = append(errs, dsl.Errorf("scramble", `scramble needs method = "sobol"`))
	case d.method == "sobol" && len(d.axes) > len(sobolSeeds)+1:
		errs = append(errs, dsl.Errorf("method", "a Sobol design has at most %d parameters; a Latin hypercube has no limit", len(sobolSeeds)+1))
	case len(d.axes)*settings.Int("size") > plugins.MaxElements:
		errs = append(errs, dsl.Errorf("size", "the design would have more than the limit of %d values", plugins.MaxElements))
	}
	return d, errors.Join(errs...)
}

func (d *design) points(random *rand.Rand) *plugins.Dataset {
	for i, axis := range d.axes {
		values := make([]float64, d.settings.Int("size"))
		switch d.method {
		case "sobol":
			sobol(values, i, random, d.settings.Bool("scramble") || !d.settings.Has("scramble"))
		case "latin_hypercube":
			for j := range values {
				values[j] = (float64(j) + random.Float64()) / float64(len(values))
			}
			random.Shuffle(len(values), func(a, b int) { values[a], values[b] = values[b], values[a] })
		default:
			for j := range values {
				values[j] = random.Float64()
			}
		}
		logarithmic := slices.Contains(d.settings.Texts("log"), axis.Name)
		for j, share := range values {
			value := axis.Low*(1-share) + axis.High*share
			if logarithmic {
				value = math.Exp(math.Log(axis.Low)*(1-share) + math.Log(axis.High)*share)
			}
			values[j] = min(max(value, axis.Low), axis.High)
		}
		d.header.Variables[i].Values = values
	}
	return d.header
}

// sobol fills in one dimension of the sequence, in Gray-code order. It scrambles by
// a random triangular matrix and a digital shift, which keep the sequence's balance.
func sobol(values []float64, dimension int, random *rand.Rand, scramble bool) {
	directions, point := sobolDirections(dimension), uint64(0)
	if scramble {
		var mixed [len(directions)]uint64
		for bit := range 64 {
			column := (random.Uint64() | 1<<63) >> (63 - bit) // a digit changes only those below it
			for i, direction := range directions {
				mixed[i] ^= column * (direction >> bit & 1)
			}
		}
		directions, point = mixed, random.Uint64()
	}
	for i := range values {
		values[i] = float64(point>>11) / (1 << 53)
		point ^= directions[bits.TrailingZeros(uint(i+1))]
	}
}

// sobolDirections are binary fractions, with the first digit in the top bit.
func sobolDirections(dimension int) (directions [32]uint64) {
	for i := range directions {
		directions[i] = 1 << (63 - i)
	}
	if dimension == 0 {
		return directions
	}
	polynomial, initial := sobolSeeds[dimension-1][0], sobolSeeds[dimension-1][1:]
	degree := bits.Len16(polynomial) - 1
	for i := range directions {
		if i < degree {
			directions[i] *= uint64(initial[i])
			continue
		}
		directions[i] = directions[i-degree] >> degree
		for back := 1; back <= degree; back++ {
			directions[i] ^= directions[i-back] * uint64(polynomial>>(degree-back)&1)
		}
	}
	return directions
}
