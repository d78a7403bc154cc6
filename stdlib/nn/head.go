package nn

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/probability"
)

// The kinds of Head.
const (
	QuantileHead = "quantile"
	normalHead   = "normal"
	laplaceHead  = "laplace"
)

// Head turns the last layer's values for one output into a distribution. The zero Head gives the one value as it is.
type Head struct {
	Kind string `json:"kind"`
	// Components counts the parts of a mixture, and Levels are those of the quantiles, with the median among them.
	Components int       `json:"components,omitempty"`
	Levels     []float64 `json:"levels,omitempty"`
}

var headSettings = []dsl.Attribute{
	{Name: "head", Type: dsl.String, Choices: []string{QuantileHead, normalHead, laplaceHead},
		Doc: "Give each output a distribution: quantiles that cannot cross, fitted by the pinball loss, or a mixture of normal or of asymmetric Laplace distributions, fitted by its likelihood. " +
			"The output itself is then the median of the quantiles, or the mean of the mixture."},
	{Name: "components", Type: dsl.Integer, Min: new(1.0), Max: new(16.0), Doc: "The number of distributions in a mixture; by default 3."},
	{Name: "quantiles", Type: dsl.ListOf(dsl.Number), Min: new(1e-4), Max: new(1 - 1e-4), Doc: "The levels that a `quantile` head learns, besides the median; by default ten from 0.01 to 0.99."},
}

const defaultComponents, mostLevels = 3, 99

func headOf(settings *dsl.Settings) Head {
	h := Head{Kind: settings.Text("head")}
	switch {
	case h.Kind == QuantileHead:
		if h.Levels = []float64{0.01, 0.025, 0.05, 0.1, 0.25, 0.75, 0.9, 0.95, 0.975, 0.99}; settings.Has("quantiles") {
			h.Levels = dsl.List[float64](settings, "quantiles")
		}
		h.Levels = slices.Compact(slices.Sorted(slices.Values(append(h.Levels, 0.5))))
	case settings.Has("components"):
		h.Components = settings.Int("components")
	case h.Kind != "":
		h.Components = defaultComponents
	}
	return h
}

func checkHead(settings *dsl.Settings) error {
	switch h := headOf(settings); {
	case settings.Has("quantiles") && h.Kind != QuantileHead:
		return dsl.Errorf("quantiles", "quantiles goes with head = %q", QuantileHead)
	case settings.Has("components") && (h.Kind == "" || h.Kind == QuantileHead):
		return dsl.Errorf("components", "components goes with head = %q or %q", normalHead, laplaceHead)
	case h.Kind == QuantileHead && (h.Levels[0] == 0.5 || h.Levels[len(h.Levels)-1] == 0.5 || len(h.Levels) > mostLevels):
		return dsl.Errorf("quantiles", "quantiles needs a level on each side of the median, and takes at most %d", mostLevels)
	}
	return nil
}

// width is the number of values that one output takes.
func (h Head) width() int {
	return map[string]int{"": 1, QuantileHead: len(h.Levels), normalHead: 3 * h.Components, laplaceHead: 4 * h.Components}[h.Kind]
}

// leastLength keeps a component from collapsing on a repeated value, such as a dry river's zero.
const leastLength = 1e-3

// positive is 1 where its argument is 0.
func positive(raw sym.Expr) sym.Expr { return sym.Scale(1/math.Ln2, sym.Softplus(raw)) }

// parameters describe the distribution in standard units: the quantiles, or for each component the
// logarithm of its weight, its peak and its one or two lengths. Raw values of zero give about the standard normal.
func (h Head) parameters(raw []sym.Expr) []sym.Expr {
	p := slices.Clone(raw)
	if h.Kind == QuantileHead {
		middle := slices.Index(h.Levels, 0.5)
		beyond := func(i, inner int) {
			p[i] = sym.Add(p[inner], sym.Scale(distuv.UnitNormal.Quantile(h.Levels[i])-distuv.UnitNormal.Quantile(h.Levels[inner]), positive(raw[i])))
		}
		for i := middle + 1; i < len(p); i++ {
			beyond(i, i-1)
		}
		for i := middle - 1; i >= 0; i-- {
			beyond(i, i+1)
		}
	} else if h.Kind != "" {
		var logits []sym.Expr
		for _, part := range h.parts(p) {
			logits = append(logits, part[0])
		}
		total := logSumExp(logits)
		for k, part := range h.parts(p) {
			// Components that started alike would stay alike.
			part[0], part[1] = sym.Sub(part[0], total), sym.Add(part[1], sym.Const(distuv.UnitNormal.Quantile((float64(k)+0.5)/float64(h.Components))/2))
			for i := 2; i < len(part); i++ {
				part[i] = sym.Add(sym.Const(leastLength), sym.Scale(0.75, positive(part[i])))
			}
		}
	}
	return p
}

func (h Head) parts(parameters []sym.Expr) [][]sym.Expr {
	return slices.Collect(slices.Chunk(parameters, len(parameters)/h.Components))
}

func logSumExp(terms []sym.Expr) sym.Expr {
	if len(terms) == 1 {
		return terms[0]
	}
	top, total := terms[0], sym.Zero
	for _, term := range terms[1:] {
		top = sym.Max(top, term)
	}
	for _, term := range terms {
		total = sym.Add(total, sym.Exp(sym.Sub(term, top)))
	}
	return sym.Add(top, sym.Log(total))
}

// centre is the one value that stands for the distribution.
func (h Head) centre(parameters []sym.Expr) sym.Expr {
	if h.Components == 0 {
		return parameters[max(slices.Index(h.Levels, 0.5), 0)]
	}
	mean := sym.Zero
	for _, part := range h.parts(parameters) {
		mean = sym.Add(mean, sym.Mul(sym.Exp(part[0]), sym.Add(part[1], sym.Sub(part[len(part)-1], part[2]))))
	}
	return mean
}

// loss is the mean pinball loss, or the negative log-likelihood, of an observation in standard units.
func (h Head) loss(parameters []sym.Expr, observed sym.Expr) sym.Expr {
	var terms []sym.Expr
	if h.Kind == QuantileHead {
		for i, level := range h.Levels {
			miss := sym.Sub(observed, parameters[i])
			terms = append(terms, sym.Max(sym.Scale(level, miss), sym.Scale(level-1, miss)))
		}
		return sym.Scale(1/float64(len(terms)), sym.Sum(terms...))
	}
	for _, part := range h.parts(parameters) {
		miss := sym.Sub(observed, part[1])
		cost := sym.Add(sym.Log(sym.Scale(math.Sqrt(2*math.Pi), part[2])), sym.Scale(0.5, sym.Square(sym.Div(miss, part[2]))))
		if h.Kind == laplaceHead {
			cost = sym.Add(sym.Log(sym.Add(part[2], part[3])), sym.Max(sym.Div(miss, part[3]), sym.Neg(sym.Div(miss, part[2]))))
		}
		terms = append(terms, sym.Sub(part[0], cost))
	}
	return sym.Neg(logSumExp(terms))
}

// unscaled gives the columns that law takes, for an output of some mean and spread.
func (h Head) unscaled(parameters []sym.Expr, mean, spread float64) []sym.Expr {
	columns := make([]sym.Expr, len(parameters))
	for i, p := range parameters {
		role := 1
		if h.Components > 0 {
			role = i % (len(parameters) / h.Components)
		}
		switch columns[i] = sym.Scale(spread, p); {
		case role == 0:
			columns[i] = sym.Exp(p)
		case role == 1:
			columns[i] = sym.Add(sym.Const(mean), columns[i])
		case h.Kind == normalHead:
			columns[i] = sym.Square(columns[i])
		}
	}
	return columns
}

func (h Head) law(columns [][]float64) probability.Law {
	if h.Kind == QuantileHead {
		return probability.NewKnots(h.Levels, columns)
	}
	var mixture probability.Mixture
	for part := range slices.Chunk(columns, len(columns)/h.Components) {
		var law probability.Law = probability.Normal{Mean: part[1], Variance: part[2]}
		if h.Kind == laplaceHead {
			law = probability.Laplace{Peak: part[1], Down: part[2], Up: part[3]}
		}
		mixture.Parts, mixture.Weights = append(mixture.Parts, law), append(mixture.Weights, part[0])
	}
	return mixture
}
