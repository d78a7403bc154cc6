package finitevolume

import (
	"fmt"
	"slices"

	"github.com/thalweg/thalweg/dsl/sym"
)

// group is the walls that have the same conditions.
type group struct {
	*formula
	labels []string
	// owners gives the field of each condition.
	owners []int
	walls  []int
	sites  []site
	// settled says that the ghosts' dependence on the state is up to date.
	settled bool
}

// closure is what a wall's conditions make of the values beyond it.
type closure struct {
	profiles []profile
	// ghosts has a combination for each field and layer, and linear their linearisations.
	ghosts []combination
	linear []affine
	free   []float64
}

// affine is a constant plus terms.
type affine struct {
	constant float64
	terms    []term
}

// blocksAt gives the boundary block that governs each field at each wall now, or -1.
func (r *run) blocksAt() []int {
	blocks := make([]int, 0, len(r.walls)*len(r.Fields))
	for i := range r.walls {
		w := &r.walls[i]
		point := append(slices.Clone(w.point[:len(r.Space)]), r.midStep)
		for held := range slices.Chunk(r.holds[w.face].Eval(point[:len(w.point)]...), len(r.Boundaries)+1) {
			blocks = append(blocks, slices.IndexFunc(held, func(holds float64) bool { return holds != 0 })-1)
		}
	}
	return blocks
}

// classify sorts the walls into groups, unless they have the conditions that they had.
func (r *run) classify() error {
	blocks := r.blocksAt()
	if r.closures != nil && slices.Equal(blocks, r.governing) {
		return nil
	}
	r.governing, r.groups, r.closures, r.matrix = blocks, nil, make([]closure, len(r.walls)), nil
	byKey := map[string]*group{}
	for i := range r.walls {
		w, own := &r.walls[i], blocks[i*len(r.Fields):][:len(r.Fields)]
		key := fmt.Sprint(w.face, w.axis, own)
		g := byKey[key]
		if g == nil {
			var err error
			if g, err = r.newGroup(w, own); err != nil {
				return err
			}
			byKey[key], r.groups = g, append(r.groups, g)
		}
		r.join(g, i)
	}
	for _, g := range r.groups {
		if err := r.supply(g.formula, g.sites); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) newGroup(w *wall, blocks []int) (*group, error) {
	g, face := &group{}, r.Faces()[w.face]
	var residuals []sym.Expr
	for f, block := range blocks {
		if block < 0 {
			continue
		}
		for _, condition := range r.Boundaries[block].Conditions {
			if condition.Field == r.fields[f] {
				residuals, g.owners = append(residuals, r.onWall(condition.Residual(), face, w.axis)), append(g.owners, f)
				g.labels = append(g.labels, condition.String())
			}
		}
		if count := len(g.owners) - slices.Index(g.owners, f); count > max(1, (r.orders[f][w.axis]+1)/2) {
			return nil, refuse("%s has %d conditions on %s, which is more than this solver can hold at one end of an equation of order %d", r.fields[f], count, face.Name, r.orders[f][w.axis])
		}
	}
	g.formula = r.newFormula(residuals...)
	return g, nil
}

func (r *run) join(g *group, index int) {
	w, c := &r.walls[index], &r.closures[index]
	for f := range r.fields {
		first, count := max(slices.Index(g.owners, f), 0), 0
		for _, owner := range g.owners {
			if owner == f {
				count++
			}
		}
		p := newProfile(w, r.orders[f][w.axis], count, first)
		c.profiles = append(c.profiles, p)
		for layer := range reach {
			c.ghosts = append(c.ghosts, p.derivative(w, r.origin(f), 0, float64(layer+1), 1))
		}
		fixesFlux := count > 0 && slices.ContainsFunc(sym.Leaves(g.exprs[first]), func(e sym.Expr) bool { return e.Op() == sym.OpDeriv && slices.Contains(g.jets, e) })
		r.flags[r.flagOf(index, f)] = 1
		if fixesFlux {
			r.flags[r.flagOf(index, f)] = 0
		}
	}
	c.linear, c.free = make([]affine, len(c.ghosts)), make([]float64, len(g.owners))
	s := g.newSite(w.cell, w.point, w.normal)
	for _, jet := range g.jets {
		s.jets = append(s.jets, r.jetAt(w, c.profiles, jet))
	}
	g.walls, g.sites = append(g.walls, index), append(g.sites, s)
}
