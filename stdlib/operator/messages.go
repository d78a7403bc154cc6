package operator

import (
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/operator/field"
)

// graphOperator passes messages. Each is a function of the two nodes, times a kernel of the way from one to the other.
// A node takes the mean of its messages, as a quadrature of that kernel, or on a river their sum, as flows add up.
func (n *network) graphOperator(inputs []sym.Expr) []sym.Expr {
	m, h := n.data.mesh, n.dense(n.Width, pointwiseSpread, inputs...)
	var ways sym.Expr
	if m.features > 0 {
		ways = gelu(n.Sum(n.pointwise(n.Width, 1.5, once(n, n.ways, "ways"))...))
	}
	for range n.Depth {
		h = n.Keep(h)
		message := gelu(n.Sum(field.Gather(m.senders, n.Sum(n.pointwise(n.Width, 1, h)...)), field.Gather(m.receivers, n.dense(n.Width, 1, h))))
		if ways.Valid() {
			message = sym.Mul(message, n.dense(n.Width, 2, ways))
		}
		heard := n.Sum(field.Gather(m.collect, message))
		h = sym.Add(h, n.dense(n.Width, pointwiseSpread, gelu(n.dense(n.Width, 1, h, heard))))
	}
	return n.project(h)
}

// ways has the features of each edge, which are an input only if the samples' meshes differ.
func (n *network) ways() sym.Expr {
	m := n.data.mesh
	if len(m.ways) == 1 {
		return n.Constant(m.features, m.ways[0])
	}
	return n.input(m.edges, m.features, func(frame int) ([]float64, scaler) { return m.ways[frame/n.data.times], scaler{0, 1} })
}
