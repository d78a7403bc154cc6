package compute

import (
	"cmp"
	"slices"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
)

// phase says when a tensor can be computed.
type phase int

const (
	before  phase = iota // from the parameters alone
	perTile              // at each point
	after                // from totals over the points
)

// moment orders computations. Within a phase, each operation that is not elementwise starts a new level.
type moment struct {
	phase phase
	level int
}

func (m moment) compare(other moment) int {
	return cmp.Or(cmp.Compare(m.phase, other.phase), cmp.Compare(m.level, other.level))
}

// stage is one operation of the graph, or one fused elementwise loop.
type stage struct {
	moment
	// node is the operation's result. It is not valid for a loop.
	node sym.Expr

	shape  graph.Shape
	stores []sym.Expr
	// sums are Sum nodes, which are added up inside the loop that computes their operands.
	sums  []sym.Expr
	loads []sym.Expr
}

// scheduler decides which tensors are kept in memory, and fuses the rest into loops.
type scheduler struct {
	*graph.Graph
	moments map[sym.Expr]moment
	kept    map[graph.Operand]bool
	checked map[graph.Operand]bool
	stages  []*stage
}

// schedule lists the stages that compute the outputs, in order.
func schedule(g *graph.Graph, outputs []graph.Operand) []*stage {
	s := &scheduler{Graph: g, moments: map[sym.Expr]moment{}, kept: map[graph.Operand]bool{}, checked: map[graph.Operand]bool{}}
	for _, output := range outputs {
		s.keep(output)
	}
	// At one moment, operations come first, then loops from small to large, as the large may read the small.
	slices.SortStableFunc(s.stages, func(a, b *stage) int {
		return cmp.Or(a.compare(b.moment), cmp.Compare(a.shape.Size(), b.shape.Size()))
	})
	s.findLoads()
	return s.stages
}

// when is the earliest that a tensor can be laid out in a shape.
func (s *scheduler) when(operand graph.Operand) moment {
	m := s.momentOf(operand.Value)
	if !operand.Shape.PerPoint() || m.phase == perTile {
		return m
	}
	if m.phase == after {
		panic("compute: a per-point value depends on a total over the points")
	}
	return moment{phase: perTile}
}

func (s *scheduler) momentOf(e sym.Expr) moment {
	m, ok := s.moments[e]
	if ok {
		return m
	}
	switch node := s.Node(e); {
	case node == nil:
		for _, arg := range e.Args() {
			m = later(m, s.when(graph.Operand{Value: arg, Shape: s.Shape(e)}))
		}
	case node.Operands == nil && node.Shape.PerPoint():
		m.phase = perTile
	case node.Op == graph.Sum || node.Op == graph.Outer:
		m.phase = after
	case node.Operands != nil:
		m = s.afterOperands(node)
	}
	s.moments[e] = m
	return m
}

func (s *scheduler) afterOperands(node *graph.Node) (m moment) {
	for _, operand := range node.Operands {
		m = later(m, s.when(operand))
	}
	m.level++
	return m
}

func later(a, b moment) moment {
	if a.compare(b) < 0 {
		return b
	}
	return a
}

// loop finds the stage that computes elementwise tensors of the operand's shape and moment.
func (s *scheduler) loop(operand graph.Operand) *stage {
	m := s.when(operand)
	for _, st := range slices.Backward(s.stages) {
		if !st.node.Valid() && st.moment == m && st.shape == operand.Shape {
			return st
		}
	}
	s.stages = append(s.stages, &stage{moment: m, shape: operand.Shape})
	return s.stages[len(s.stages)-1]
}

// keep makes sure that a tensor is in memory in a shape.
func (s *scheduler) keep(operand graph.Operand) {
	if s.kept[operand] {
		return
	}
	s.kept[operand] = true
	node := s.Node(operand.Value)
	switch {
	case node == nil || node.Shape != operand.Shape:
		s.keepSources(operand.Value, operand.Shape)
		st := s.loop(operand)
		st.stores = append(st.stores, operand.Value)
	case node.Op == graph.Sum:
		s.keepSources(node.Operands[0].Value, node.Operands[0].Shape)
		st := s.loop(node.Operands[0])
		st.sums = append(st.sums, operand.Value)
	default:
		for i := range node.Operands {
			read, _ := source(s.Graph, node, i)
			s.keep(read)
		}
		m := s.momentOf(operand.Value)
		if node.Op == graph.Outer {
			m = s.afterOperands(node)
		}
		s.stages = append(s.stages, &stage{moment: m, node: operand.Value})
	}
}

// source is the tensor that an operation really reads: a product reads a transposed matrix where it lies.
func source(g *graph.Graph, node *graph.Node, i int) (operand graph.Operand, transposed bool) {
	operand = node.Operands[i]
	if inner := g.Node(operand.Value); node.Op == graph.Product && i == 0 && inner != nil && inner.Op == graph.Transpose && inner.Shape == operand.Shape {
		return inner.Operands[0], true
	}
	return operand, false
}

// keepSources keeps what a loop of the given shape must load to compute e: the
// results of operations, and the smaller tensors that it would otherwise compute again for each row or point.
func (s *scheduler) keepSources(e sym.Expr, shape graph.Shape) {
	own := graph.Operand{Value: e, Shape: s.Shape(e)}
	switch {
	case e.Op() == sym.OpConst:
	case s.Node(e) != nil || own.Shape != shape:
		s.keep(own)
	case !s.checked[own]:
		s.checked[own] = true
		for _, arg := range e.Args() {
			s.keepSources(arg, shape)
		}
	}
}

// findLoads works out what each loop reads. A costly value that an earlier loop
// computed, such as a tanh that the backward pass needs, is stored by that loop.
func (s *scheduler) findLoads() {
	computedBy, stored := map[sym.Expr]*stage{}, map[sym.Expr]bool{}
	for _, st := range s.stages {
		if st.node.Valid() {
			continue
		}
		roots := slices.Clone(st.stores)
		for _, sum := range st.sums {
			roots = append(roots, s.Node(sum).Operands[0].Value)
		}
		isLoaded := func(e sym.Expr) bool {
			return e.Op() != sym.OpConst && (s.Node(e) != nil || s.Shape(e) != st.shape || stored[e] || computedBy[e] != nil && computedBy[e] != st)
		}
		for _, e := range sym.Order(isLoaded, roots...) {
			switch earlier := computedBy[e]; {
			case isLoaded(e):
				if st.loads = append(st.loads, e); earlier != nil && !stored[e] {
					earlier.stores, stored[e] = append(earlier.stores, e), true
				}
			case isCostly(e.Op()):
				computedBy[e] = st
			}
		}
		for _, e := range st.stores {
			stored[e] = stored[e] || s.Shape(e) == st.shape
		}
	}
}

func isCostly(op sym.Op) bool {
	return op >= sym.OpSqrt && op <= sym.OpErfc || op == sym.OpDiv || op == sym.OpPow
}
