package operator

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/operator/field"
)

// constrain makes a scaled output meet the boundary conditions, then its total, then the initial conditions.
func (n *network) constrain(output int, column sym.Expr, inputs []sym.Expr, rules *physics) sym.Expr {
	meet := func(term string, column sym.Expr) sym.Expr {
		for i := 0; rules != nil && i < len(rules.conditions); i++ {
			if c := rules.conditions[i]; c.term == term && c.field == n.Outputs[output].Name && c.across != "" && !rules.hasGhosts(c.across, c.at[c.across]) {
				variables := n.variablesOf(inputs, nil)
				variables[c.field] = variable{column, n.OutputScales[output], false}
				column = rules.impose(c, variables)
			}
		}
		return column
	}
	column = meet("boundary", column)
	if total, ok := n.Conserved[n.Outputs[output].Name]; ok {
		// The shortfall is made up in a shape that leaves the boundary conditions as they are.
		level := func(value float64) sym.Expr {
			return meet("boundary", once(n, func() sym.Expr { return n.Constant(1, slices.Repeat([]float64{value}, n.data.points)) }, "level", value))
		}
		column = n.conserve(column, n.OutputScales[output], total, sym.Sub(level(1), level(0)), inputs)
	}
	return meet("initial", column)
}

// impose sets the outermost points of a field so that a linear condition holds on its face.
func (ph *physics) impose(c condition, variables map[string]variable) sym.Expr {
	v, s, axis := variables[c.field], ph.sitesOf(c), ph.axisOf(c.across)
	r, outermost := ph.rulers[axis], 0
	if s[axis][0] > 1 {
		outermost = r.count - 1
	}
	slope := sym.Zero
	for _, jet := range sym.Jets(ph.problem.Fields, c.residual) {
		_, along := sym.Jet(jet)
		first, weights := r.stencil(s[axis][0], len(along))
		slope = sym.Add(slope, sym.Scale(v.Deviation*weights[outermost-first], sym.Partial(c.residual, jet)))
	}
	excess := ph.at(sym.Where(sym.And(c.holds, sym.Not(sym.Equal(slope, sym.Zero))), sym.Div(c.residual, slope), sym.Zero), variables, s, -1)
	var maps alongAxes
	for i, r := range ph.rulers {
		m := axisMap{rows: r.count, points: len(s[i])}
		for from := range s[i] {
			if m.taps = append(m.taps, field.Tap{To: from, From: from, Weight: 1}); i == axis {
				m.taps[from].To = outermost
			}
		}
		maps = append(maps, m)
	}
	return ph.Keep(sym.Sub(v.column, ph.Sum(field.Gather(maps.sparse(), excess))))
}

// hasGhosts reports whether the conditions at an end of an axis act through a layer of cells beyond it. Where the points are
// cells' centres, none lies on the face, and the outermost cells must keep their own equations or the fluxes would not balance.
func (ph *physics) hasGhosts(axis string, end float64) bool {
	if at := ph.rulers[ph.axisOf(axis)].index(end); ph.Problem == nil || !ph.Ghosts || axis == dsl.TimeAxis || math.Abs(at-math.Round(at)) != 0.5 {
		return false
	}
	var given []string
	for _, c := range ph.conditions {
		if value, fixed := c.at[axis]; fixed && value == end && len(c.at) == 1 {
			if given = append(given, c.field); c.across == "" {
				return false
			}
		}
	}
	return plugins.Subset(ph.problem.Fields, given)
}

// ghosted is the grid, and some variables on it, with those layers.
func (ph *physics) ghosted(variables map[string]variable) (*physics, map[string]variable) {
	wider, extended := *ph, map[string]variable{}
	wider.rulers = slices.Clone(ph.rulers)
	var maps alongAxes
	for i, r := range ph.rulers {
		before := 0
		for _, end := range []float64{r.Low, r.High} {
			if ph.hasGhosts(r.Name, end) {
				if wider.rulers[i].count++; r.index(end) < 0 {
					wider.rulers[i].first, before = r.first-r.step, 1
				}
			}
		}
		m := axisMap{rows: wider.rulers[i].count, points: r.count}
		for row := range m.rows {
			m.taps = append(m.taps, field.Tap{To: row, From: min(max(row-before, 0), r.count-1), Weight: 1})
		}
		maps = append(maps, m)
	}
	if slices.Equal(wider.rulers, ph.rulers) {
		return ph, variables
	}
	taps := maps.sparse()
	for _, port := range slices.Concat(ph.Inputs, ph.Outputs) {
		v := variables[port.Name]
		v.column = ph.Sum(field.Gather(taps, v.column))
		extended[port.Name] = v
	}
	for _, c := range ph.conditions {
		if v := extended[c.field]; c.across != "" && ph.hasGhosts(c.across, c.at[c.across]) {
			v.column = wider.impose(c, extended)
			extended[c.field] = v
		}
	}
	return &wider, extended
}

// conserve adds to a column the multiple of a shape that gives it the total of an expression of the inputs, at each time.
func (n *network) conserve(column sym.Expr, scale scaler, total, shape sym.Expr, inputs []sym.Expr) sym.Expr {
	spread := once(n, func() *field.Sparse {
		times, stride := 1, 1
		if at := slices.Index(n.data.dims, timeAmong(n.data.dims[len(n.data.dims)-len(n.Axes):], n.data.bound)); at >= 0 {
			times, stride = n.data.shape[at], pointsOn(n.data.lines[at+len(n.Axes)-len(n.data.dims)+1:])
		}
		from := make([]int, n.data.points)
		for point := range from {
			from[point] = point / stride % times
		}
		return field.Picks(from, times)
	}, "times")
	table, measure := map[sym.Expr]sym.Expr{}, sym.One
	for name, v := range n.variablesOf(inputs, nil) {
		table[sym.Var(name)] = v.undo(v.column)
	}
	if n.Measure != nil {
		measure = sym.Substitute(*n.Measure, table)
	}
	sum := func(e sym.Expr) sym.Expr { return n.Sum(field.Gather(spread.Transpose(), sym.Mul(measure, e))) }
	wanted := sym.Scale(1/scale.Deviation, sym.Sub(sym.Substitute(total, table), sym.Const(scale.Mean)))
	column, shape = n.Keep(column), n.Keep(shape)
	return sym.Add(column, sym.Mul(shape, n.Sum(field.Gather(spread, sym.Div(sum(sym.Sub(wanted, column)), sum(shape))))))
}

// checkConserved checks that totals are asked of outputs, and are made of inputs.
func checkConserved(settings *dsl.Settings, inputs, outputs []string) error {
	conserved := settings.Map("conserve")
	used := map[string][]sym.Expr{}
	for _, name := range conserved.Names() {
		if used["conserve"] = append(used["conserve"], conserved.Expr(name)); !slices.Contains(outputs, name) {
			return dsl.NoSuch("conserve", "the model", "output", name, outputs)
		}
	}
	if settings.Has("measure") {
		if used["measure"] = []sym.Expr{settings.Expr("measure")}; len(conserved.Names()) == 0 {
			return dsl.Errorf("measure", "measure weighs the totals in conserve, and there are none")
		}
	}
	for _, setting := range []string{"conserve", "measure"} {
		for _, leaf := range sym.Leaves(used[setting]...) {
			if leaf.Op() != sym.OpVar {
				return dsl.Errorf(setting, "%s can take no derivative", setting)
			} else if !slices.Contains(inputs, leaf.Name()) {
				return dsl.NoSuch(setting, "the model", "input", leaf.Name(), inputs)
			}
		}
	}
	return nil
}
