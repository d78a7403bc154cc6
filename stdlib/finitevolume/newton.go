package finitevolume

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute/sparse"
	"github.com/thalweg/thalweg/stdlib/internal/is"
)

// newton is the memory of Newton's method. Vectors have the fields of a cell side by side, as the matrix does.
type newton struct {
	matrix      *matrix
	solver      *sparse.Solver
	derivatives []float64
	// builtFor is the shift of the matrix, if it is still good.
	builtFor float64
	// sizes are what each row's residual would be if the fields were wrong by their whole ranges.
	imbalance, change, sizes []float64
	previous                 []float64
	// unguessed is the norm of the residual that a steady problem would start from without its guess, or zero.
	unguessed float64
	// Iterations and linearIterations count the work done.
	iterations, linearIterations int
}

// Newton's method stops when it changes no field by more than this share of its range.
const newtonTolerance = 1e-9

// imbalanceOf works out the residual of a state.
func (r *run) imbalanceOf(state []float64) error {
	n := len(r.fields)
	if r.imbalance == nil {
		r.imbalance, r.change = make([]float64, n*r.cells), make([]float64, n*r.cells)
	}
	if err := r.close(state); err != nil {
		return err
	}
	if err := r.apply(r.balance, state, r.arrays); err != nil {
		return err
	}
	for f := range n {
		for cell, value := range r.cellsOf(r.arrays, f) {
			r.imbalance[cell*n+f] = value
		}
	}
	for _, p := range r.pins {
		r.imbalance[p.site[0].cell*n+p.field] = p.evaluate(&p.site[0], state, nil)[0]
	}
	return r.checkFinite(r.arrays, "the equation for %s is not a number")
}

// linearTolerance is relative to the residual in hand. A guess leaves the goal where it would be without one.
func (r *run) linearTolerance() float64 {
	const share = 1e-10
	if r.unguessed == 0 {
		return share
	}
	return min(share*r.unguessed/math.Sqrt(sparse.Dot(r.imbalance, r.imbalance)), 0.5)
}

// isLinear reports whether one Newton step solves the equations.
func (r *run) isLinear() bool {
	return r.affine && !slices.ContainsFunc(r.groups, func(g *group) bool { return !g.linear }) && !slices.ContainsFunc(r.pins, func(p pin) bool { return !p.linear })
}

// keepsMatrix reports whether the Jacobian changes only with the length of the step.
func (r *run) keepsMatrix() bool {
	moves := func(f *formula) bool { return !f.linear || f.changes && !f.steadySlopes }
	return r.steadyMatrix && !slices.ContainsFunc(r.groups, func(g *group) bool { return moves(g.formula) }) && !slices.ContainsFunc(r.pins, func(p pin) bool { return moves(p.formula) })
}

func (r *run) shift() float64 { return r.memory[fromScalar][slices.Index(r.scalars, shiftVar)] }

// prepare makes the linear solver ready for the Jacobian at a state. Damping adds that share of each row to its diagonal.
func (r *run) prepare(state []float64, damping float64) (err error) {
	shift := r.shift()
	if r.matrix != nil && r.solver != nil && r.keepsMatrix() && r.builtFor == shift && damping == 0 {
		return nil
	}
	if err := r.assemble(state); err != nil {
		return err
	}
	if r.builtFor = shift; damping > 0 {
		r.builtFor = math.NaN()
		for i := range r.matrix.N {
			cols, values := r.matrix.row(i)
			diagonal := &values[slices.Index(cols, int32(i))]
			*diagonal += math.Copysign(damping*floats.Norm(values, 1), *diagonal)
		}
	}
	if r.solver == nil {
		r.solver, err = sparse.NewSolver(r.pool, &r.matrix.Matrix, len(r.fields))
	} else {
		err = r.solver.Update(&r.matrix.Matrix)
	}
	if err != nil {
		r.solver = nil
		return r.failAtWorst("the equations are singular (" + err.Error() + "), and furthest from balance")
	}
	return nil
}

// direction solves for the Newton step, which is to be subtracted.
func (r *run) direction(tolerance float64) error {
	clear(r.change)
	iterations, err := r.solver.Solve(r.ctx, r.change, r.imbalance, tolerance)
	if r.iterations, r.linearIterations = r.iterations+1, r.linearIterations+iterations; err != nil && r.ctx.Err() == nil {
		return r.failAtWorst("the linear equations could not be solved, and are furthest from balance")
	}
	return err
}

func (r *run) failAtWorst(what string) error {
	worst := 0
	for i, value := range r.imbalance {
		if math.Abs(value) > math.Abs(r.imbalance[worst]) {
			worst = i
		}
	}
	return failure{fmt.Sprintf("%s for %s", what, r.fields[worst%len(r.fields)]), r.centre(worst / len(r.fields))[:len(r.Space)]}
}

// subtract sets state to from less a multiple of the change.
func (r *run) subtract(state, from []float64, length float64) {
	n := len(r.fields)
	for f := range n {
		before := r.cellsOf(from, f)
		for cell, to := 0, r.cellsOf(state, f); cell < len(to); cell++ {
			to[cell] = before[cell] - length*r.change[cell*n+f]
		}
	}
}

// scalesOf gives the range of each field, and the largest share of it that the change is.
func (r *run) scalesOf(state []float64) (scales []float64, share float64) {
	n := len(r.fields)
	for f := range n {
		most := 0.0
		for i := f; i < len(r.change); i += n {
			most = max(most, math.Abs(r.change[i]))
		}
		scales = append(scales, max(r.widen(noExtent, r.cellsOf(state, f)).scale(), most))
		share = max(share, most/scales[f])
	}
	return scales, share
}

func (r *run) measureRows(scales []float64) {
	r.sizes = slices.Grow(r.sizes[:0], r.matrix.N)
	for i := range r.matrix.N {
		size := math.SmallestNonzeroFloat64
		cols, values := r.matrix.row(i)
		for k, value := range values {
			size += math.Abs(value) * scales[int(cols[k])%len(scales)]
		}
		r.sizes = append(r.sizes, size)
	}
}

// misfit is the norm of the residual, with each row in proportion to its size so that units do not matter.
func (r *run) misfit() (sum float64) {
	for i, value := range r.imbalance {
		sum += (value / r.sizes[i]) * (value / r.sizes[i])
	}
	return math.Sqrt(sum)
}

// solve finds the state that balances the equations, starting from the one given. If it
// may persist, it damps itself through a hard start; a time step does better to fail and be shortened.
func (r *run) solve(state []float64, persist bool) error {
	if err := r.imbalanceOf(state); err != nil || largest(r.imbalance) == 0 {
		return err
	}
	if r.isLinear() {
		if err := cmp.Or(r.prepare(state, 0), r.direction(r.linearTolerance())); err != nil {
			return err
		}
		r.subtract(state, state, 1)
		return nil
	}
	if r.previous == nil {
		r.previous = r.newArrays(len(r.fields))
	}
	limit, damping, last := 25, 0.0, math.Inf(1)
	if persist {
		limit = 500
	}
	var mixer anderson
	for iteration := range limit {
		share, err := r.iterate(state, damping, &mixer)
		if _, failed := errors.AsType[failure](err); failed && persist && damping < 1e3 {
			copy(state, r.previous)
			damping, mixer, err = max(10*damping, 1e-2/float64(r.cells)), anderson{}, r.imbalanceOf(state)
		} else if err == nil && damping > 0 {
			if damping /= 3; damping < 1e-4/float64(r.cells)/float64(r.cells) || share < newtonTolerance {
				damping = 0
			}
		} else if err == nil && (share < newtonTolerance || share < 1e3*newtonTolerance && share > last/2 && (len(r.limited) == 0 || iteration > limit/5)) {
			return nil // converged, or as far as rounding and the limiter's kinks allow
		}
		if last = share; err != nil {
			return err
		}
	}
	return r.failAtWorst("Newton's method did not converge, and the equations are furthest from balance")
}

// iterate takes one step from a state whose residual is known, and gives its size as a share of the fields' ranges.
func (r *run) iterate(state []float64, damping float64, mixer *anderson) (share float64, err error) {
	copy(r.previous, state)
	if err := r.prepare(state, damping); err != nil {
		return 0, err
	}
	if err := r.direction(1e-6); err != nil {
		return 0, err
	}
	scales, share := r.scalesOf(state)
	if len(r.limited) > 0 && damping == 0 && share < 0.1 {
		mixer.mix(r.change, scales)
	}
	r.measureRows(scales)
	before := r.misfit()
	for length := 1.0; length > 1e-3; length /= 2 {
		r.subtract(state, r.previous, length)
		err = r.imbalanceOf(state)
		// The limited slopes are not in the Jacobian, so a good step may raise the residual a little.
		allowed := before * (1 - 1e-4*length)
		if len(r.limited) > 0 && share < 0.1 || damping > 0 {
			allowed = 2 * before
		}
		if err == nil && (r.misfit() <= allowed || share < 1e3*newtonTolerance) {
			return share, nil
		}
		*mixer = anderson{}
	}
	return share, cmp.Or(err, r.failAtWorst("Newton's method stalled, and the equations are furthest from balance"))
}

// anderson speeds up an iteration that converges only linearly, by mixing its last few steps.
type anderson struct {
	// raw and taken are the last step as proposed and as mixed.
	raw, taken []float64
	// differences are those between successive proposals, and moves the steps that led to them.
	differences, moves [][]float64
}

const andersonDepth = 6

// mix replaces a proposed change by the one to take.
func (a *anderson) mix(change, scales []float64) {
	proposed := slices.Clone(change)
	for i := range proposed {
		proposed[i] /= scales[i%len(scales)]
	}
	if a.raw != nil {
		a.differences, a.moves = append(a.differences, floats.SubTo(make([]float64, len(change)), proposed, a.raw)), append(a.moves, a.taken)
	}
	if len(a.moves) > andersonDepth {
		a.differences, a.moves = a.differences[1:], a.moves[1:]
	}
	if depth := len(a.moves); depth > 0 {
		gram, right := mat.NewDense(depth, depth, nil), mat.NewVecDense(depth, nil)
		for i, first := range a.differences {
			right.SetVec(i, floats.Dot(first, proposed))
			for j, second := range a.differences {
				gram.Set(i, j, floats.Dot(first, second))
			}
			gram.Set(i, i, gram.At(i, i)*(1+1e-8))
		}
		var weights mat.VecDense
		if weights.SolveVec(gram, right) == nil {
			for k, move := range a.moves {
				for i := range change {
					change[i] -= weights.AtVec(k) * (move[i] + a.differences[k][i]*scales[i%len(scales)])
				}
			}
		}
	}
	a.raw, a.taken = proposed, slices.Clone(change)
}

// solveSteady starts each field that has no guess from the mean of what its boundary conditions give it.
func (r *run) solveSteady(state []float64) error {
	r.guess(state, func(f int) bool { return !r.initial[f].Valid() })
	if err := r.checkAnchored(); err != nil {
		return err
	}
	if r.unguessed = 0; r.isLinear() && slices.ContainsFunc(r.initial, sym.Expr.Valid) {
		plain := r.newArrays(len(r.fields))
		r.guess(plain, func(int) bool { return true })
		if r.imbalanceOf(plain) == nil {
			r.unguessed = math.Sqrt(sparse.Dot(r.imbalance, r.imbalance))
		}
	}
	return r.solve(state, true)
}

func (r *run) guess(state []float64, needs func(field int) bool) {
	for f, field := range r.fields {
		sum, count := 0.0, 0.0
		for _, g := range r.groups {
			i := slices.Index(g.owners, f)
			if i < 0 || !needs(f) || !slices.Equal(r.jets(g.exprs[i]), sym.Vars(field)) {
				continue
			}
			for k := range g.sites {
				values := g.evaluate(&g.sites[k], state, make([]float64, len(g.owners)))
				if value := -values[i] / values[len(g.owners)+i*len(g.formula.jets)+slices.Index(g.formula.jets, sym.Var(field))]; is.Finite(value) {
					sum, count = sum+value, count+1
				}
			}
		}
		if count > 0 {
			values := r.cellsOf(state, f)
			r.eachLive(func(cell int, _ offset) { values[cell] = sum / count })
		}
	}
}

// checkAnchored refuses a steady field that appears only through its derivatives, since any constant could be added to it.
func (r *run) checkAnchored() error {
	var exprs []sym.Expr
	for _, residual := range r.residuals {
		exprs = append(exprs, r.expand(residual))
	}
	for _, g := range r.groups {
		exprs = append(exprs, g.exprs...)
	}
	for _, p := range r.pins {
		exprs = append(exprs, p.exprs...)
	}
	for _, field := range r.fields {
		if !slices.Contains(sym.Leaves(exprs...), sym.Var(field)) {
			return refuse("nothing fixes the level of %s: any constant could be added to it. Give it a value on some boundary, or pin one point with at", field)
		}
	}
	return nil
}
