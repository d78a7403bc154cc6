package pinn

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/bind"
)

// task is what stays the same through a stage's curriculum and windows.
type task struct {
	settings     *dsl.Settings
	tiling       tiling
	weak         bool
	architecture string
	// builds allows conditions to be built into the network.
	builds bool
	// shape is the batch that the data makes. A plan has nothing of what follows it.
	shape  *bind.Batch
	loaded *bind.Data
	// scaled, if set, are the heads of a network that was fitted to data, which keeps them.
	scaled []sym.Expr
	// typical stands in for each fitted function while the problem is scaled.
	typical      map[string]sym.Expr
	measurements []*region
}

// newTask settles how the domain is cut up, and in which form the equations are taken.
func newTask(settings *dsl.Settings, p *problem, shape *bind.Batch) (t task, err error) {
	t = task{settings: settings, shape: shape, weak: settings.Text("form") == "weak"}
	if t.tiling, err = tilingOf(settings, p.Domain); err == nil {
		err = t.allowForJumps(p)
	}
	if t.weak && len(p.Domain.Space) > maxWeakAxes {
		err = dsl.Errorf("form", "the weak form takes at most %d axes of space", maxWeakAxes)
	}
	if p.Domain.Shape != nil && p.probe(patch{holds: p.Domain.Inside()}, 1).count() == 0 {
		err = dsl.Errorf("problem", "the shape of %s fills too little of its box to draw points in. Narrow space", p.Domain.Address)
	}
	return t, errors.Join(err, checkWeighting(settings, p.Domain))
}

// setup is a problem made ready for networks: scaled, and with some conditions built in.
type setup struct {
	task
	*scales
	ansatzes []ansatz // by field
	rules    []rule
}

// newSetup analyses the problem, with the values of one lesson of a curriculum if those are given.
func newSetup(t task, lesson *dsl.Settings) (*setup, error) {
	p, err := problemOf(t.settings, lesson)
	if err == nil {
		p.data, err = t.loaded, p.setBatch(t.shape)
	}
	if err != nil {
		return nil, err
	}
	measured := map[string][]float64{}
	for _, m := range t.measurements {
		measured[m.rules[0].field] = m.measured[len(m.measured)-1]
	}
	s := &setup{task: t, rules: p.withPoints(rulesOf(p.Problem))}
	s.scales = newScales(p, s.rules, t.typical, measured)
	if s.findAnsatzes(); s.builds && t.settings.Text("constraints") == "auto" && s.clashesAtCorner() {
		s.builds = false
		s.findAnsatzes()
	}
	return s, nil
}

func (s *setup) findAnsatzes() {
	s.ansatzes = nil
	for _, field := range s.Fields {
		s.ansatzes = append(s.ansatzes, s.ansatzOf(field))
	}
}

// withPoints leaves out the rules that hold nowhere. A block may select only an edge of a face, say.
func (p *problem) withPoints(rules []rule) []rule {
	return slices.DeleteFunc(rules, func(r rule) bool { return p.probe(r.patch, 1).count() == 0 })
}

func (s *setup) isExact(rule int) bool {
	return slices.ContainsFunc(s.ansatzes, func(a ansatz) bool { return slices.Contains(a.exact, rule) })
}

// regionsIn gathers what the loss must see to in some pieces.
func (s *setup) regionsIn(pieces []int) (regions []*region) {
	for _, piece := range pieces {
		var soft []rule
		for i, r := range s.rules {
			if r = s.tiling.within(r, piece); s.weak && r.place == interior {
				r.terms = s.weakTerms(s.Equations[i], piece)
			}
			if !s.isExact(i) {
				soft = append(soft, r)
			}
		}
		for _, r := range regionsOf(s.withPoints(append(soft, s.seams(s.tiling, piece)...))) {
			if regions = append(regions, r); r.place == interior {
				r.side = s.latticeSide()
			}
		}
		for _, all := range s.measurements {
			var own []int
			for i, holds := range s.evaluate(s.tiling.holds(piece, -1), all.measured) {
				if holds != 0 {
					own = append(own, i)
				}
			}
			if own != nil {
				regions = append(regions, &region{place: observed, piece: piece, rules: []rule{s.tiling.within(all.rules[0], piece)},
					measured: all.measured.take(own), share: float64(len(own)*s.tiling.pieces()) / float64(all.measured.count())})
			}
		}
	}
	return regions
}

var placeNames = map[place]string{interior: "interior", boundary: "boundary", initial: "initial", observed: "data"}

// pointsOn is the number of points on each patch of one of a window's regions.
func (s *setup) pointsOn(r *region, window []*region) int {
	patches, nodes := 0, len(r.nodes(len(s.Domain.Axes())))
	for _, other := range window {
		if other.place == r.place {
			patches += len(other.patches)
		}
	}
	if given := s.settings.Map("points"); given.Has(placeNames[r.place]) {
		return max(given.Int(placeNames[r.place])/max(patches, 1)/nodes, 1)
	}
	// By the number of inputs that vary.
	dimensions := len(s.Domain.Axes()) + len(s.ranges)
	edge := []float64{1, 200, 500, 1000}[min(dimensions-1, 3)]
	count := map[place]float64{interior: []float64{1, 1000, 4000, 6000, 12000}[min(dimensions, 4)], initial: 2 * edge, boundary: edge}[r.place]
	if s.weak && r.place == interior { // each is a whole cell
		count /= math.Pow(2, float64(len(s.Domain.Space)-1))
	}
	if nodes > 1 { // the nodes share their coordinates, so it takes more of them to check the branches
		count *= 2 / float64(nodes)
	}
	return int(math.Ceil(count * max(1, float64(s.members())/8) / math.Sqrt(float64(s.tiling.subdomains()))))
}

func (s *setup) weightOf(r *region) float64 {
	weight := 1.0
	if given := s.settings.Map("weights"); given.Has(placeNames[r.place]) {
		weight = given.Number(placeNames[r.place])
	}
	return weight * cmp.Or(r.share, float64(len(r.patches))) / float64(s.tiling.subdomains())
}

// chosen describes the choices that follow from the problem.
func (s *setup) chosen() []string {
	var counts, exact, soft []string
	regions := s.regionsIn(s.tiling.window(0))
	for _, place := range []place{interior, boundary, initial} {
		count := 0
		for _, r := range regions {
			if r.place == place {
				count += len(r.patches) * s.pointsOn(r, regions) * len(r.nodes(len(s.Domain.Axes())))
			}
		}
		if count > 0 {
			counts = append(counts, fmt.Sprintf("%s = %d", placeNames[place], count))
		}
	}
	for i, r := range s.rules {
		into, name := &soft, r.field+r.name
		if s.isExact(i) {
			into = &exact
		}
		if r.place != interior && !slices.Contains(*into, name) {
			*into = append(*into, name)
		}
	}
	lines := []string{"points = { " + strings.Join(counts, ", ") + " }"}
	add := func(holds bool, format string, args ...any) {
		if holds {
			lines = append(lines, fmt.Sprintf(format, args...))
		}
	}
	add(exact != nil, "met exactly: %s", dsl.Listing(exact))
	add(soft != nil, "met through the loss: %s", dsl.Listing(soft))
	for j, axis := range s.Domain.Space {
		add(s.tiling.cuts[j] != nil, "subdomains that meet at %s = %.6g", axis.Name, s.tiling.cuts[j])
	}
	add(s.tiling.windows() > 1, "%d windows of time", s.tiling.windows())
	add(s.weak, "the weak form")
	add(s.batch != nil, "a head for each of %d problems", s.members())
	return lines
}
