package regress

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
)

func forestType() Type {
	return Type{name: "random_forest", doc: "The mean of regression trees, each grown on a bootstrap sample. It never predicts beyond the range of its targets.",
		attributes: []dsl.Attribute{
			{Name: "trees", Type: dsl.Integer, Default: 200.0, Min: new(1.0), Max: new(10000.0), Doc: "The number of trees for each target."},
			{Name: "leaf", Type: dsl.Integer, Default: 5.0, Min: new(1.0), Doc: "The fewest points in a leaf."},
			{Name: "features", Type: dsl.Number, Default: 1.0, Min: new(0.0), Max: new(1.0), Doc: "The share of the inputs, drawn anew each time, among which a split is sought. At least one is."},
		},
		rule: func(s *dsl.Settings) rule { return &forest{s.Int("trees"), s.Int("leaf"), s.Number("features")} }}
}

type forest struct {
	Trees    int     `json:"trees"`
	Leaf     int     `json:"leaf"`
	Features float64 `json:"features"`
}

// A node is three numbers: its input, or -1 in a leaf; its threshold, or a leaf's value; and how many
// numbers further on its upper branch starts. The lower branch follows it at once.
const nodeSize = 3

// mostBins bounds the places at which one node tries to split one input.
const mostBins = 256

// ranked is an input as positions among its distinct values.
type ranked struct {
	levels []float64
	ranks  []int32
}

func rank(values []float64) ranked {
	r := ranked{slices.Compact(slices.Sorted(slices.Values(values))), make([]int32, len(values))}
	for i, value := range values {
		at, _ := slices.BinarySearch(r.levels, value)
		r.ranks[i] = int32(at)
	}
	return r
}

// member is a point in a tree's sample, with its weight and its weighted target.
type member struct {
	point       int
	weight, sum float64
}

type grower struct {
	*forest
	inputs []ranked
	rng    *rand.Rand
	order  []int
	ranks  []int32
	nodes  []float64
	bins   [mostBins]struct {
		count       int
		weight, sum float64
	}
}

func (f *forest) fit(ctx context.Context, pool *compute.Pool, e examples) (state, error) {
	n, outputs := e.y.Dims()
	inputs := make([]ranked, e.x.RawMatrix().Cols)
	pool.Do(len(inputs), func(_, j int) { inputs[j] = rank(mat.Col(nil, j, e.x)) })
	trees := make([][]float64, outputs*f.Trees)
	pool.Do(len(trees), func(_, tree int) {
		if ctx.Err() != nil {
			return
		}
		g := &grower{forest: f, inputs: inputs, rng: seeded.New(e.seed, "tree", tree), order: plugins.Positions(len(inputs)), ranks: make([]int32, n)}
		draws := make([]float64, n)
		for range n {
			draws[g.rng.IntN(n)]++
		}
		members := make([]member, 0, n)
		for i, times := range draws {
			if weight := times * e.weights[i]; weight > 0 {
				members = append(members, member{i, weight, weight * e.y.At(i, tree/f.Trees)})
			}
		}
		g.grow(members)
		trees[tree] = g.nodes
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	roots := make([]float64, len(trees))
	for i := 1; i < len(trees); i++ {
		roots[i] = roots[i-1] + float64(len(trees[i-1]))
	}
	return state{"nodes": rowOf(slices.Concat(trees...)...), "roots": mat.NewDense(outputs, f.Trees, roots)}, nil
}

func (g *grower) grow(members []member) {
	var all member
	for _, m := range members {
		all.weight, all.sum = all.weight+m.weight, all.sum+m.sum
	}
	node := len(g.nodes)
	g.nodes = append(g.nodes, -1, all.sum/all.weight, 0)
	if len(members)/2 < g.Leaf {
		return
	}
	input, cut, best := -1, int32(0), all.sum*all.sum/all.weight*(1+1e-12)
	for i, wanted := 0, max(1, int(math.Round(g.Features*float64(len(g.order))))); i < len(g.order) && (i < wanted || input < 0); i++ {
		j := i + g.rng.IntN(len(g.order)-i)
		g.order[i], g.order[j] = g.order[j], g.order[i]
		if at, score := g.bestCut(g.inputs[g.order[i]].ranks, members, all); score > best {
			input, cut, best = g.order[i], at, score
		}
	}
	if input < 0 {
		return
	}
	lower, below, above := 0, int32(0), int32(math.MaxInt32)
	for i, m := range members {
		if r := g.inputs[input].ranks[m.point]; r < cut {
			members[lower], members[i] = m, members[lower]
			lower, below = lower+1, max(below, r)
		} else {
			above = min(above, r)
		}
	}
	levels := g.inputs[input].levels
	g.nodes[node], g.nodes[node+1] = float64(input), (levels[below]+levels[above])/2
	g.grow(members[:lower])
	g.nodes[node+2] = float64(len(g.nodes) - node)
	g.grow(members[lower:])
}

// bestCut finds the rank below which members should go to the lower branch. In place of sorting, it bins
// the node's own range of ranks, so that cuts get finer as nodes get smaller.
func (g *grower) bestCut(ranks []int32, members []member, all member) (cut int32, best float64) {
	own, low, high := g.ranks[:len(members)], int32(math.MaxInt32), int32(0)
	for i := range members {
		r := ranks[members[i].point]
		own[i], low, high = r, min(low, r), max(high, r)
	}
	shift := 0
	for most := int32(min(mostBins, 4*len(members))); (high-low)>>shift >= most; {
		shift++
	}
	bins := g.bins[:(high-low)>>shift+1]
	clear(bins)
	for i, r := range own {
		bin := &bins[(r-low)>>(shift&31)]
		bin.count, bin.weight, bin.sum = bin.count+1, bin.weight+members[i].weight, bin.sum+members[i].sum
	}
	count, weight, sum := 0, 0.0, 0.0
	for b := range bins {
		if count, weight, sum = count+bins[b].count, weight+bins[b].weight, sum+bins[b].sum; count < g.Leaf {
			continue
		} else if len(members)-count < g.Leaf {
			break
		}
		restWeight, restSum := all.weight-weight, all.sum-sum
		if above, under := sum*sum*restWeight+restSum*restSum*weight, weight*restWeight; above > best*under && under > 0 {
			cut, best = low+int32(b+1)<<shift, above/under
		}
	}
	return cut, best
}

func (*forest) mean(pool *compute.Pool, s state) predictor {
	const together = 128 // points that go down one tree while it is in the cache
	nodes, roots := s["nodes"].RawRowView(0), s["roots"]
	outputs, trees := roots.Dims()
	return func(x *mat.Dense) *mat.Dense {
		n, _ := x.Dims()
		y := mat.NewDense(n, outputs, nil)
		pool.Do((n+together-1)/together, func(_, block int) {
			for tree, root := range roots.RawMatrix().Data {
				for i := block * together; i < min(n, (block+1)*together); i++ {
					row, at := x.RawRowView(i), int(root)
					for nodes[at] >= 0 {
						if row[int(nodes[at])] <= nodes[at+1] {
							at += nodeSize
						} else {
							at += int(nodes[at+2])
						}
					}
					y.RawRowView(i)[tree/trees] += nodes[at+1] / float64(trees)
				}
			}
		})
		return y
	}
}
