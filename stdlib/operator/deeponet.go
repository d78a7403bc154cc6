package operator

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/dense"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
	"github.com/thalweg/thalweg/stdlib/operator/field"
)

func (n *network) deepONet(inputs []sym.Expr) (outputs []sym.Expr) {
	sensed := n.regrid(n.data.lines, n.firstLines(), inputs...)
	var coefficients []sym.Expr
	if n.Separate {
		coefficients = n.branch(sensed[0])
		for _, input := range sensed[1:] {
			for o, factor := range n.branch(input) { // each starts near one, so that the product does not vanish
				coefficients[o] = sym.Mul(coefficients[o], sym.Add(sym.One, factor))
			}
		}
	} else {
		coefficients = n.branch(sensed...)
	}
	if n.POD {
		for o, c := range coefficients {
			modes := once(n, func() []sym.Expr { return n.modesOf(o) }, "modes", o)
			outputs = append(outputs, sym.Add(n.Sum(field.Project(c, modes[0])), modes[1]))
		}
		return outputs
	}
	// The column of ones among the positions spreads the first layer's kinks over the domain.
	trunk := gelu(n.Sum(n.pointwise(n.Width, 1.5, n.places(n.data.lines))...))
	for range n.Depth - 1 {
		trunk = gelu(n.dense(n.Width, 1, trunk))
	}
	for _, c := range coefficients {
		outputs = append(outputs, sym.Add(n.Sum(field.Project(sym.Scale(1/math.Sqrt(float64(n.Width)), c), trunk)), n.Weights(1, 1, 0)))
	}
	return outputs
}

// branch gives a row of coefficients for each output, from some inputs at the sensors.
func (n *network) branch(sensed ...sym.Expr) (coefficients []sym.Expr) {
	var rows []sym.Expr
	for _, column := range sensed {
		rows = append(rows, n.Reshape(column, pointsOn(n.firstLines())))
	}
	layer := func(rows ...sym.Expr) sym.Expr {
		_, cols := n.Shape(rows[0])
		// Many sensors are scaled down rather than their weights, so that a step of Adam moves the layer alike however many there are.
		fanIn := float64(min(len(rows)*cols, n.Width))
		var terms []field.Term
		for _, row := range rows {
			terms = append(terms, field.Mix(row, n.Weights(cols, n.Width, 1/math.Sqrt(fanIn))))
		}
		return sym.Add(sym.Scale(math.Sqrt(fanIn/float64(len(rows)*cols)), n.Sum(terms...)), n.Weights(1, n.Width, 0))
	}
	for range n.Depth - 1 {
		rows = []sym.Expr{gelu(layer(rows...))}
	}
	for range n.Outputs {
		coefficients = append(coefficients, layer(rows...))
	}
	return coefficients
}

// modesOf gives an output's modes, and its mean, on the data's grid.
func (n *network) modesOf(output int) []sym.Expr {
	points := pointsOn(n.firstLines())
	own := n.basis[output*points*(n.Width+1):]
	return n.regrid(n.firstLines(), n.data.lines, n.Constant(n.Width, own[:points*n.Width]), n.Constant(1, own[points*n.Width:][:points]))
}

// decompose finds the basis: for each output, the leading modes of what the network must give, each as large as it
// typically is, and then the mean. A gap counts as the mean.
func (m *model) decompose(t task, pool *compute.Pool) (basis []float64, err error) {
	data, first := t.data, firstStep(m.Inputs)
	var frames []int
	for _, sample := range t.training {
		for time := first; time < data.times; time++ {
			frames = append(frames, sample*data.times+time)
		}
	}
	for o, target := range data.targets {
		if target == nil {
			return nil, dsl.Errorf("data", "the modes of a POD basis come from samples of %s, which the data lacks", m.Outputs[o].Name)
		}
		fields, mean := mat.NewDense(len(frames), data.points, nil), make([]float64, data.points)
		for point := range mean {
			at, count := data.rising(point), 0.0
			for row, frame := range frames {
				value := (data.field(target, frame)[at] - m.OutputScales[o].Mean) / m.OutputScales[o].Deviation
				if first > 0 {
					value = (data.field(target, frame)[at] - data.field(target, frame-1)[at]) / m.OutputScales[o].Deviation / m.Changes[o]
				}
				if fields.Set(row, point, value); !math.IsNaN(value) {
					count++
					mean[point] += (value - mean[point]) / count
				}
			}
		}
		fields.Apply(func(_, point int, value float64) float64 {
			if math.IsNaN(value) {
				return 0
			}
			return value - mean[point]
		}, fields)
		sizes, vectors, err := dense.LeadingSVD(pool, fields, m.Width, seeded.New(t.seed, "modes"))
		if err != nil {
			return nil, err
		}
		modes := make([]float64, data.points*m.Width)
		for k, size := range sizes {
			for point, value := range vectors.RawRowView(k) {
				modes[point*m.Width+k] = value * size / math.Sqrt(float64(len(frames)))
			}
		}
		basis = slices.Concat(basis, modes, mean)
	}
	return basis, nil
}

// rising is the point of the data that lies where a point of a grid with rising coordinates does.
func (s *samples) rising(point int) (at int) {
	stride := s.points
	for _, l := range s.lines {
		stride /= l.count
		index := point / stride % l.count
		if l.step < 0 {
			index = l.count - 1 - index
		}
		at += index * stride
	}
	return at
}
