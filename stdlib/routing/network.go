package routing

import (
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/sequence"
)

const (
	outlet = plugins.Gap
	// A reach is split so that a wave of 1 m/s crosses a segment in about a step, within these limits.
	shortestSegment, mostSegments = 2000.0, 1000
	// batch is how many segments run side by side.
	batch = 16
)

// river is a network laid over some data. Each of the layout's lanes is a reach.
type river struct {
	*sequence.Layout
	seconds float64
	scans   scans
	// sources has the inflow and each property.
	sources *plugins.Dataset
	// below is the lane that each flows into, and pieces how many segments it has.
	below, pieces []int
	// batches has every segment, after all those that flow into it.
	batches [][]piece
	// entered has what enters each segment that is still to be run, or to be gone back through.
	entered map[piece][2][]float64
}

// piece is one segment of a reach, counted from its head.
type piece struct{ lane, index int }

// datedSteps lays data out, and gives the seconds in its first step.
func datedSteps(inputs *plugins.Dataset) (*sequence.Layout, float64, error) {
	layout, err := sequence.NewLayout(inputs)
	if err != nil {
		return nil, 0, err
	}
	if !layout.Time.IsDate() || layout.Steps < 2 {
		return nil, 0, dsl.Errorf("data", "routing needs the length of a step, so %s must hold two dates or more", layout.Time.Name)
	}
	return layout, layout.Time.Values[1] - layout.Time.Values[0], nil
}

func (m *model) newRiver(ctx context.Context, inputs *plugins.Dataset) (*river, error) {
	layout, seconds, err := datedSteps(inputs)
	if err != nil {
		return nil, err
	}
	r := &river{Layout: layout, seconds: seconds, scans: m.scans, entered: map[piece][2][]float64{}}
	if r.sources, err = m.Parameters(ctx); err != nil {
		return nil, err
	}
	for name, value := range m.Fixed {
		r.sources.Set(plugins.NewScalar(name, value))
	}
	for _, port := range m.Signature().Inputs {
		v := inputs.Variable(port.Name)
		if at := slices.IndexFunc(v.Values, func(value float64) bool { return value <= 0 }); at >= 0 && v.Name != inflow {
			return nil, dsl.Errorf("data", "%s must be above zero, but is %v at %s", v.Name, v.Values[at], inputs.Place(v.Dims, v.Shape, at))
		}
		r.sources.Set(v)
	}
	axis := slices.Index(layout.Dims, m.reaches.Name)
	if axis < 0 || inputs.Variable(m.reaches.Name) == nil {
		return nil, dsl.Errorf("data", "the inputs must lie along %s, as the network does", m.reaches.Name)
	}
	below, err := Below(m.reaches, m.links, inputs.Variable(m.reaches.Name))
	if err != nil {
		return nil, err
	}
	stride := plugins.SizeOf(layout.Shape[axis+1:])
	for lane := range layout.Lanes() {
		reach, next := lane/stride%len(below), outlet
		if below[reach] != outlet {
			next = lane + (below[reach]-reach)*stride
		}
		metres := layout.Read(r.sources.Variable(length), lane, 0, make([]float64, 1))[0]
		r.below, r.pieces = append(r.below, next), append(r.pieces, int(min(max(math.Round(metres/max(r.seconds, shortestSegment)), 1), mostSegments)))
	}
	return r, r.order()
}

// Below gives the position of the reach below each of the data's, or plugins.Gap, in a network of named reaches and their links.
// The data may stop short of the sea, but not of a source.
func Below(network, links, reaches *plugins.Variable) ([]int, error) {
	inNetwork, err := locate(network, links)
	if err != nil {
		return nil, err
	}
	inData, err := locate(reaches, network)
	if err != nil {
		return nil, err
	}
	const unlisted = -2
	below := slices.Repeat([]int{unlisted}, reaches.Size())
	for reach, next := range inNetwork {
		if label := nameAt(links, reach); next == plugins.Gap && !slices.Contains([]string{"", "NaN", "0", "-1"}, label) {
			return nil, dsl.Errorf("data", "%s %s flows into %s, which the network does not have. Leave a gap to make it an outlet", reaches.Name, nameAt(network, reach), label)
		} else if next != plugins.Gap {
			next = inData[next]
		}
		if inData[reach] != plugins.Gap {
			below[inData[reach]] = next
		} else if next != outlet {
			return nil, dsl.Errorf("data", "the data lacks %s %s, which flows into %s", reaches.Name, nameAt(network, reach), nameAt(reaches, next))
		}
	}
	if at := slices.Index(below, unlisted); at >= 0 {
		return nil, dsl.Errorf("data", "the network has no %s %s", reaches.Name, nameAt(reaches, at))
	}
	return below, nil
}

// locate finds names exactly. Reaches are often numbered with ten digits or more, which a coordinate's tolerance would blur.
func locate(among, wanted *plugins.Variable) ([]int, error) {
	labels := func(v *plugins.Variable) *plugins.Variable {
		text := &plugins.Variable{Name: among.Name, IsText: true}
		for i := range v.Size() {
			text.Text = append(text.Text, nameAt(v, i))
		}
		return text
	}
	return labels(among).Locate(labels(wanted))
}

func nameAt(v *plugins.Variable, index int) string {
	if v.IsText {
		return v.Text[index]
	}
	return strconv.FormatFloat(v.Values[index], 'f', -1, 64)
}

// after is the segment that one flows into. Its lane is outlet if there is none.
func (r *river) after(p piece) piece {
	if p.index+1 < r.pieces[p.lane] {
		return piece{p.lane, p.index + 1}
	}
	return piece{r.below[p.lane], 0}
}

func (r *river) order() error {
	waiting := make([]int, len(r.below))
	for _, next := range r.below {
		if next != outlet {
			waiting[next]++
		}
	}
	var ready []piece
	for lane, count := range waiting {
		if count == 0 {
			ready = append(ready, piece{lane, 0})
		}
	}
	for len(ready) > 0 {
		rest := max(len(ready)-batch, 0)
		taken := slices.Clone(ready[rest:])
		r.batches, ready = append(r.batches, taken), ready[:rest]
		for _, p := range taken {
			next := r.after(p)
			if next.lane == outlet {
				continue
			} else if next.index == 0 {
				waiting[next.lane]--
			}
			if waiting[next.lane] == 0 {
				ready = append(ready, next)
			}
		}
	}
	if at := slices.IndexFunc(waiting, func(count int) bool { return count > 0 }); at >= 0 {
		return dsl.Errorf("data", "the network flows in a circle through %s", r.Name(at))
	}
	return nil
}
