package spectral

import (
	"fmt"
	"math"
	"math/cmplx"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/internal/is"
)

// linearPart is the equations solved mode by mode: the state changes at the rate of growth times itself, plus forcing times the analysed rests.
// A steady state is that second product alone.
type linearPart struct {
	growth, forcing *operator
	// toRests and toOutputs give, from the state, the jets that those expressions read.
	toRests, toOutputs *operator
	// meanless lists the equations that say nothing of the fields' means, and so need rests whose mean is zero.
	meanless []int
}

func (l *linearPart) operators() []*operator { return []*operator{l.forcing, l.toRests, l.toOutputs} }

func size1(z complex128) float64 { return math.Abs(real(z)) + math.Abs(imag(z)) }

// coefficients gives those of the terms in each lane.
func (g *group) coefficients(unknowns []float64) ([][]float64, error) {
	var exprs []sym.Expr
	for _, t := range g.terms {
		exprs = append(exprs, t.coefficient)
	}
	leaves := sym.Leaves(exprs...)
	tape, values, lanes := sym.NewTape(leaves, exprs...), make([]float64, len(leaves)), make([][]float64, g.lanes)
	for lane := range lanes {
		for i, leaf := range leaves {
			if at := slices.Index(g.Unknowns, leaf.Name()); at >= 0 {
				values[i] = unknowns[at]
				continue
			}
			value, err := g.Data.Sample(leaf.Name(), g.first+lane, make([][]float64, len(g.Domain.Axes())))
			if err != nil {
				return nil, err
			}
			values[i] = value[0]
		}
		lanes[lane] = slices.Clone(tape.Eval(values...))
		if at := slices.IndexFunc(lanes[lane], is.NotFinite); at >= 0 {
			return nil, dsl.Errorf("problem", "the coefficient %s is %v%s", exprs[at], lanes[lane][at], g.Data.Member(g.first+lane))
		}
	}
	return lanes, nil
}

func (g *group) linearise(unknowns []float64) (*linearPart, error) {
	coefficients, err := g.coefficients(unknowns)
	if err != nil {
		return nil, err
	}
	fields, states, steady := len(g.solved), len(g.state), g.Domain.Time == nil
	l := &linearPart{growth: newOperator(states, states, g.size), forcing: newOperator(states, len(g.rests), g.size),
		toRests: newOperator(len(g.restsAt.jets), states, g.size), toOutputs: newOperator(len(g.outputsAt.jets), states, g.size)}
	// A row is an equation: its factors of what is solved for, of the state, and of the rests.
	rows, sizes, columns := make([][]complex128, fields), make([]float64, fields*fields), make([]int, len(g.terms))
	for i := range rows {
		rows[i] = make([]complex128, fields+states+len(g.rests))
	}
	for i, t := range g.terms {
		columns[i] = slices.Index(slices.Concat(g.solved, g.state), jet{field: t.field, time: t.time})
	}
	for at := range g.size {
		numbers, lane := g.modes.numbers(at/g.lanes), at%g.lanes
		clear(sizes)
		for _, row := range rows {
			clear(row)
		}
		for i, t := range g.terms {
			value := complex(coefficients[lane][i], 0) * g.modes.symbol(numbers, t.space)
			if rows[t.equation][columns[i]] += value; columns[i] < fields {
				sizes[t.equation*fields+columns[i]] += size1(value)
			}
		}
		for i, size := range sizes {
			if size1(rows[i/fields][i%fields]) < 1e-12*size { // terms that cancel
				rows[i/fields][i%fields] = 0
			}
		}
		for i, r := range g.rests {
			rows[r.equation][fields+states+i] = g.modes.symbol(numbers, r.space) * g.fine.share(numbers)
		}
		pivots := eliminate(rows)
		for f, solved := range g.solved {
			if pivots[f] < 0 && numbers != (orders{}) {
				return nil, dsl.Errorf("problem", "the equations do not determine %s%s, at the wave numbers %v. If it is a pressure, write the flow with a vorticity and a stream function, or use navier_stokes",
					solved.field, g.Data.Member(g.first+lane), numbers[:len(g.Space)])
			}
			if !slices.Contains(pivots[:fields], f) && !slices.Contains(l.meanless, f) {
				l.meanless = append(l.meanless, f)
			}
		}
		// gives is the factor of a column in what is solved for. A mean that nothing determines is zero.
		gives := func(f, column int) complex128 {
			if pivots[f] < 0 {
				return 0
			}
			return -rows[pivots[f]][fields+column]
		}
		for i, held := range g.state {
			f := slices.Index(g.Fields, held.field)
			if held.time+1 < g.solved[f].time {
				l.growth.set(i, i+1, at, 1)
				continue
			}
			for j := range states {
				l.growth.set(i, j, at, gives(f, j))
			}
			for j := range g.rests {
				l.forcing.set(i, j, at, gives(f, states+j))
			}
		}
		for k, read := range [...]*operator{l.toRests, l.toOutputs} {
			for i, j := range [...][]jet{g.restsAt.jets, g.outputsAt.jets}[k] {
				symbol, f := g.modes.symbol(numbers, j.space), slices.Index(g.Fields, j.field)
				if steady || g.solved[f].time > 0 {
					read.set(i, slices.Index(g.state, jet{field: j.field, time: j.time}), at, symbol)
					continue
				}
				for column := range states + len(g.rests) {
					if column < states {
						read.set(i, column, at, symbol*gives(f, column))
					} else if gives(f, column) != 0 {
						return nil, fmt.Errorf("%s has no derivative in t, so the spectral solver needs it to follow linearly from the fields that have", j.field)
					}
				}
			}
		}
	}
	return l, nil
}

// maxFields is the most fields in a system.
const maxFields = 16

// eliminate reduces the leading square of some rows by Gauss and Jordan's method. It gives the row that settles each column, or -1.
func eliminate(rows [][]complex128) (pivots [maxFields]int) {
	for column := range rows {
		best := -1
		for i, row := range rows {
			if row[column] != 0 && !slices.Contains(pivots[:column], i) && (best < 0 || size1(row[column]) > size1(rows[best][column])) {
				best = i
			}
		}
		if pivots[column] = best; best < 0 {
			continue
		}
		scale := 1 / rows[best][column]
		for j := range rows[best] {
			rows[best][j] *= scale
		}
		for i, row := range rows {
			if factor := row[column]; i != best && factor != 0 {
				for j, value := range rows[best] {
					if row[j] -= factor * value; size1(row[j]) < 1e-13*size1(factor*value) {
						row[j] = 0
					}
				}
			}
		}
	}
	return pivots
}

// The operators of one step of Cox and Matthews's ETDRK4.
const (
	whole = iota
	half
	halfWeight
	firstWeight
	middleWeight
	lastWeight
	tableCount
)

// tables gives them for a step of length h.
func (l *linearPart) tables(h float64) []*operator {
	growth, tables := l.growth, make([]*operator, tableCount)
	for i := range tables {
		tables[i] = newOperator(growth.rows, growth.cols, growth.size)
	}
	n := 1
	for i, entry := range growth.entries {
		if entry != nil && i/growth.cols != i%growth.cols {
			n = growth.rows
		}
	}
	p, step := newPhi(n), complex(h, 0)
	for first := 0; first < growth.rows; first += n {
		for at := range growth.size {
			for i := range p.z {
				p.z[i] = growth.get(first+i/n, first+i%n, at) * step * 0.5
			}
			p.evaluate()
			for i := range p.z {
				tables[half].set(first+i/n, first+i%n, at, p.of[0][i])
				tables[halfWeight].set(first+i/n, first+i%n, at, step*0.5*p.of[1][i])
			}
			p.double()
			for i := range p.z {
				row, col, one, two, three := first+i/n, first+i%n, step*p.of[1][i], step*p.of[2][i], step*p.of[3][i]
				tables[whole].set(row, col, at, p.of[0][i])
				tables[firstWeight].set(row, col, at, one-3*two+4*three)
				tables[middleWeight].set(row, col, at, 2*two-4*three)
				tables[lastWeight].set(row, col, at, 4*three-two)
			}
		}
	}
	return tables
}

// phi holds the exponential of an n x n matrix z, and the next three phi functions: of[k] is the sum of z^j / (j+k)!.
type phi struct {
	n     int
	z     []complex128
	of, t [4][]complex128
}

func newPhi(n int) *phi {
	p := &phi{n: n, z: make([]complex128, n*n)}
	for k := range p.of {
		p.of[k], p.t[k] = make([]complex128, n*n), make([]complex128, n*n)
	}
	return p
}

// multiply sets out to a times b, plus a number on the diagonal.
func (p *phi) multiply(out, a, b []complex128, diagonal float64) {
	for i := range p.n {
		for j := range p.n {
			var sum complex128
			for k := range p.n {
				sum += a[i*p.n+k] * b[k*p.n+j]
			}
			out[i*p.n+j] = sum
		}
		out[i*p.n+i] += complex(diagonal, 0)
	}
}

// evaluate sums the series at a fraction of z, where the closed forms would cancel, and doubles back up. It changes z.
func (p *phi) evaluate() {
	norm := 0.0
	for _, value := range p.z {
		norm += size1(value)
	}
	if p.n == 1 && norm > 1 {
		inverse := 1 / p.z[0]
		p.of[0][0] = cmplx.Exp(p.z[0])
		for k, first := range [...]complex128{1, 1, 0.5} {
			p.of[k+1][0] = (p.of[k][0] - first) * inverse
		}
		return
	}
	_, halvings := math.Frexp(norm)
	halvings = max(halvings, 0)
	for i := range p.z {
		p.z[i] *= complex(math.Ldexp(1, -halvings), 0)
	}
	const terms = 18
	clear(p.of[3])
	for k, factor := terms, 1/math.Gamma(terms+1); k >= 3; k, factor = k-1, factor*float64(k) {
		p.multiply(p.t[3], p.z, p.of[3], factor)
		p.of[3], p.t[3] = p.t[3], p.of[3]
	}
	for k, factor := range slices.Backward([]float64{1, 1, 0.5}) {
		p.multiply(p.of[k], p.z, p.of[k+1], factor)
	}
	for range halvings {
		p.double()
	}
}

// double turns the functions of z into those of 2z.
func (p *phi) double() {
	for k := range p.of {
		p.multiply(p.t[k], p.of[0], p.of[k], 0)
	}
	for i := range p.z {
		one, two, three := p.of[1][i], p.of[2][i], p.of[3][i]
		p.of[0][i], p.of[1][i] = p.t[0][i], (p.t[1][i]+one)*0.5
		p.of[2][i], p.of[3][i] = (p.t[2][i]+one+two)*0.25, (p.t[3][i]+one*0.5+two+three)*0.125
	}
}
