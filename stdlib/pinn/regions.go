package pinn

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
)

// place says which part of the domain a patch is.
type place int

const (
	interior place = iota
	boundary
	initial
	observed
)

// patch is a part of the domain: the whole, a face or a piece of one, the first time, or a pinned point.
type patch struct {
	place place
	name  string
	// fixed gives the coordinates that do not vary on it, by axis.
	fixed map[int]float64
	// face is set if the points are found by walking over it.
	face *dsl.Face
	// holds is not zero at its points.
	holds sym.Expr
	// piece is the one that it lies in, and span, if set, that piece's stretch of time.
	piece int
	span  *dsl.Axis
}

// rule is an equation or a condition on a patch.
type rule struct {
	patch
	// field is the one that a condition belongs to.
	field string
	// label is how the rule is written.
	label string
	// residual is zero where the rule holds. It is an expression of the coordinates and of the fields' derivatives.
	residual sym.Expr
	// terms, if set, add up to what is trained on instead, and the residual gives only its size.
	terms []term
}

// term is an expression of one piece's fields, at an offset from the point. That counts in reaches, along each axis.
type term struct {
	piece  int
	offset []float64
	expr   sym.Expr
}

func (r rule) spread(node []float64) []term {
	if r.terms != nil {
		return r.terms
	}
	return []term{{r.piece, node, r.residual}}
}

func (r rule) String() string { return r.label + r.name }

// rulesOf lists everything that the solution must satisfy.
func rulesOf(p *dsl.Problem) (rules []rule) {
	for _, equation := range p.Equations {
		rules = append(rules, rule{patch: patch{holds: p.Domain.Inside()}, label: "the equation " + equation.String(), residual: p.Expand(equation.Residual())})
	}
	add := func(on patch, condition dsl.Condition, residual sym.Expr) {
		rules = append(rules, rule{patch: on, field: condition.Field, label: conditionLabel + condition.String(), residual: residual})
	}
	faces := p.Domain.Faces()
	for f, face := range faces {
		for i, b := range p.Boundaries {
			for _, condition := range b.Conditions {
				if holds := p.Holds(i, condition.Field, face); holds != sym.Zero {
					on := patch{place: boundary, name: " on " + face.Name, face: &faces[f], holds: holds}
					if face.Axis != dsl.Shaped {
						on.fixed = map[int]float64{face.Axis: face.At}
					}
					add(on, condition, p.OnSide(face, p.Expand(condition.Residual())))
				}
			}
		}
	}
	for _, b := range p.Boundaries {
		for _, condition := range b.Conditions {
			if b.At != nil {
				add(patch{place: boundary, name: fmt.Sprint(" at ", b.At), fixed: maps.Collect(slices.All(b.At)), holds: sym.One}, condition, p.Expand(condition.Residual()))
			}
		}
	}
	for _, condition := range p.Initial {
		add(patch{place: initial, name: " at the start", fixed: map[int]float64{len(p.Domain.Space): p.Domain.Time.Low}, holds: p.Domain.Inside()}, condition, p.Expand(condition.Residual()))
	}
	return rules
}

// points are columns of the inputs, followed by any measured values.
type points [][]float64

func (p points) count() int { return len(p[0]) }

func (p points) at(i int, point []float64) []float64 {
	for j, column := range p {
		point[j] = column[i]
	}
	return point
}

func (p points) append(point []float64) {
	for j := range p {
		p[j] = append(p[j], point[j])
	}
}

func (p points) take(rows []int) points {
	taken := make(points, len(p))
	for j, column := range p {
		taken[j] = make([]float64, len(rows))
		for i, row := range rows {
			taken[j][i] = column[row]
		}
	}
	return taken
}

// maxRejections bounds the tries for each point of a patch that is a small piece of its face.
const maxRejections = 5000

// draw appends count evenly spread points of the patch, or none if it is empty.
func (pa patch) draw(domain *dsl.Domain, holds *sym.Tape, count int, rng *rand.Rand, into points) {
	point := make([]float64, len(domain.Axes()))
	next := pa.walk(domain, rng)
	for tries := maxRejections * count; count > 0 && tries > 0; tries-- {
		found := next(point)
		if last := len(point) - 1; pa.span != nil {
			point[last] = pa.span.Low + pa.span.Length()*(point[last]-domain.Time.Low)/domain.Time.Length()
		}
		if found && (pa.holds == sym.One || holds.Eval(point...)[0] != 0) {
			into.append(point)
			count--
		}
	}
}

func (pa patch) walk(domain *dsl.Domain, rng *rand.Rand) (next func(point []float64) bool) {
	var free []dsl.Axis
	var positions []int
	shift, fixed := make([]float64, len(domain.Axes())), make([]float64, len(domain.Axes()))
	for j, axis := range domain.Axes() {
		var isFixed bool
		shift[j] = rng.Float64()
		if fixed[j], isFixed = pa.fixed[j]; !isFixed {
			free, positions = append(free, axis), append(positions, j)
		}
	}
	if pa.face != nil {
		return domain.SpreadOn(*pa.face, shift[1:])
	}
	advance := dsl.Spread(free, shift)
	return func(point []float64) bool {
		advance(shift)
		copy(point, fixed)
		for i, j := range positions {
			point[j] = shift[i]
		}
		return true
	}
}

// region is patches that have the same residuals, and so share a compiled program.
type region struct {
	place   place
	piece   int
	patches []patch
	// rules are those of the first patch.
	rules []rule
	// measured, if set, are the points of a region of data.
	measured points
	// share is their number, over that of an average piece.
	share float64
	// side, if above one, is that of the lattice that each point stands for.
	side int
}

// title is a short name for one of a region's rules.
func (r *region) title(rule int) string {
	switch r.place {
	case interior:
		return fmt.Sprint("equation ", rule+1)
	case observed:
		return "measured " + r.rules[rule].field
	}
	var places []string
	for _, patch := range r.patches {
		places = append(places, patch.name)
	}
	return strings.TrimPrefix(r.rules[rule].label, conditionLabel) + strings.Join(places, " and")
}

const conditionLabel = "the condition "

// regionsOf groups the rules of one piece, the interior first.
func regionsOf(rules []rule) (regions []*region) {
	var each []*region
	for _, r := range rules {
		i := slices.IndexFunc(each, func(g *region) bool {
			return g.patches[0].name == r.name && g.patches[0].face == r.face && g.patches[0].holds == r.holds
		})
		if i < 0 {
			i, each = len(each), append(each, &region{place: r.place, piece: r.piece, patches: []patch{r.patch}})
		}
		each[i].rules = append(each[i].rules, r)
	}
	for _, g := range each {
		i := slices.IndexFunc(regions, func(other *region) bool {
			return other.place == g.place && len(other.patches[0].fixed) == len(g.patches[0].fixed) &&
				slices.EqualFunc(other.rules, g.rules, func(a, b rule) bool { return a.residual == b.residual && a.terms == nil && b.terms == nil })
		})
		if i < 0 {
			regions = append(regions, g)
		} else {
			regions[i].patches = append(regions[i].patches, g.patches[0])
		}
	}
	return regions
}
