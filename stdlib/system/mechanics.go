package system

import (
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
)

func learnedTypes() []learned {
	list := func(name, doc string) dsl.Attribute {
		return dsl.Attribute{Name: name, Type: dsl.ListOf(dsl.String), Required: true, Doc: doc}
	}
	states, positions := list("states", "The variables that it carries through time."), list("positions", "The variables that are positions.")
	return []learned{
		{name: "neural_ode", doc: "A neural ODE: a network gives the rates of the states.", integrator: explicit, write: neuralODE, lists: []dsl.Attribute{states}, most: 256,
			own: []dsl.Attribute{{Name: "augment", Type: dsl.Integer, Default: 0.0, Min: new(0.0), Max: new(256.0),
				Doc: "How many more states it carries that the data does not have. They start at zero, and `outputs` may name them as `augmented[0]` and so on."}}},
		{name: "hamiltonian", doc: "A Hamiltonian network, which keeps a learned `energy`.", integrator: symplectic, write: hamiltonian, most: 64,
			lists: []dsl.Attribute{positions, list("momenta", "The momentum that is conjugate to each position.")},
			own:   []dsl.Attribute{{Name: "separable", Type: dsl.Bool, Default: false, Doc: "Whether the energy is a function of the positions plus one of the momenta, which allows far cheaper steps."}}},
		{name: "lagrangian", doc: "A Lagrangian network: a learned mass matrix and potential, which keep their `energy`.", integrator: explicit, write: lagrangian, most: 6,
			lists: []dsl.Attribute{positions, list("velocities", "The rate of each position.")}},
		{name: "port_hamiltonian", doc: "A port-Hamiltonian network, whose learned `energy` can rise only through its `inputs`.", integrator: explicit, write: portHamiltonian,
			lists: []dsl.Attribute{states}, most: 12},
	}
}

func neuralODE(d *draft) {
	all := slices.Clone(d.states)
	for i := range d.given.Int("augment") {
		all = append(all, dsl.Component("augmented", i))
		d.system.Map("states").Set(all[len(all)-1], sym.Zero)
	}
	for i, rate := range d.network("rates", len(all), all, d.inputs) {
		scale := d.pace()
		if i < len(d.states) {
			scale = sym.Mul(sizeOf(all[i]), paceOf(all[i]))
		}
		d.setRate(all[i], sym.Mul(scale, rate))
	}
}

func hamiltonian(d *draft) {
	positions, momenta := d.given.Texts("positions"), d.given.Texts("momenta")
	action := sym.Zero
	for i, q := range positions {
		action = sym.Add(action, sym.Scale(1/float64(len(positions)), sym.Mul(sizeOf(q), sizeOf(momenta[i]))))
	}
	var energy sym.Expr
	if d.given.Bool("separable") {
		energy = sym.Add(d.network("potential", 1, positions, d.inputs)[0], d.network("kinetic", 1, momenta, d.inputs)[0])
	} else {
		energy = d.network("energy", 1, d.states, d.inputs)[0]
	}
	energy = sym.Mul(sym.Mul(action, d.pace()), energy)
	for i, q := range positions {
		d.setRate(q, sym.D(energy, momenta[i]))
		d.setRate(momenta[i], sym.Neg(sym.D(energy, q)))
	}
	d.setEnergy(energy)
}

// triangle lays values out as the columns of a lower triangular matrix, and gives those that are left over.
func triangle(size int, values []sym.Expr, diagonal func(sym.Expr) sym.Expr) (columns [][]sym.Expr, rest []sym.Expr) {
	for j := range size {
		column := append(slices.Repeat([]sym.Expr{sym.Zero}, j), values[:size-j]...)
		column[j] = diagonal(column[j])
		columns, values = append(columns, column), values[size-j:]
	}
	return columns, values
}

func dot(a, b []sym.Expr) sym.Expr {
	total := sym.Zero
	for i := range a {
		total = sym.Add(total, sym.Mul(a[i], b[i]))
	}
	return total
}

// lagrangian learns the mass matrix by its Cholesky factor, so that it can always be solved with (Lutter et al. 2019).
func lagrangian(d *draft) {
	positions, velocities := d.given.Texts("positions"), d.given.Texts("velocities")
	n := len(positions)
	outputs := d.network("energies", 1+n*(n+1)/2, positions, d.inputs)
	factor, potential := triangle(n, outputs, sym.Exp)
	scaled, kinetic := make([]sym.Expr, n), sym.Zero
	for i, v := range velocities {
		scaled[i] = sym.Div(sym.Var(v), sizeOf(v))
	}
	for _, column := range factor {
		kinetic = sym.Add(kinetic, sym.Scale(0.5, sym.Square(dot(column, scaled))))
	}
	mass, forces := make([][]sym.Expr, n), make([]sym.Expr, n)
	for i, v := range velocities {
		forces[i] = sym.D(sym.Sub(kinetic, potential[0]), positions[i])
		for j, other := range velocities {
			mass[i] = append(mass[i], sym.D(kinetic, v, other))
			forces[i] = sym.Sub(forces[i], sym.Mul(sym.D(kinetic, v, positions[j]), sym.Var(other)))
		}
	}
	for i, acceleration := range factorise(mass)(forces) {
		d.setRate(positions[i], sym.Var(velocities[i]))
		d.setRate(velocities[i], acceleration)
	}
	d.setEnergy(sym.Add(kinetic, potential[0]))
}

// firstDamping is the diagonal of the damping's factor at the start. At zero it would have no gradient.
const firstDamping = 0.2

// portHamiltonian is x' = (J - R) grad H + G u in scaled states, with J antisymmetric and R a matrix times its transpose.
// H starts as a bowl, since the rates of a flat one do not depend on J or R.
func portHamiltonian(d *draft) {
	n := len(d.states)
	energy, slopes, drives := d.network("energy", 1, d.states)[0], make([]sym.Expr, n), make([]sym.Expr, len(d.inputs))
	for _, state := range d.states {
		energy = sym.Add(energy, sym.Scale(0.5, sym.Square(sym.Div(sym.Sub(sym.Var(state), meanOf(state)), sizeOf(state)))))
	}
	for i, state := range d.states {
		slopes[i] = sym.Mul(sizeOf(state), sym.D(energy, state))
	}
	for i, input := range d.inputs {
		drives[i] = sym.Div(sym.Var(input), sizeOf(input))
	}
	factor, rest := triangle(n, d.network("matrices", n*n+n*len(drives), d.states), func(e sym.Expr) sym.Expr { return sym.Add(sym.Const(firstDamping), e) })
	rates := make([]sym.Expr, n)
	for i := range rates {
		rates[i], rest = dot(drives, rest), rest[len(drives):]
		for j := range i {
			rates[i], rates[j], rest = sym.Add(rates[i], sym.Mul(rest[0], slopes[j])), sym.Sub(rates[j], sym.Mul(rest[0], slopes[i])), rest[1:]
		}
	}
	for _, column := range factor {
		rates = plus(rates, sym.Neg(dot(column, slopes)), column)
	}
	for i, state := range d.states {
		d.setRate(state, sym.Mul(sym.Mul(sizeOf(state), d.pace()), rates[i]))
	}
	d.setEnergy(energy)
}
