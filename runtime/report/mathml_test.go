package report

import (
	"encoding/xml"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
)

// worth computes MathML as a reader would. A reader sees brackets but not the
// rows that group elements, so rows are dissolved into their line first.
func worth(names map[string]float64, elements ...element) float64 {
	var line []element
	var dissolve func(elements []element)
	dissolve = func(elements []element) {
		for _, e := range elements {
			if e.XMLName.Local == "mrow" && (len(e.Children) != 3 || e.Children[0].Text != "(") {
				dissolve(e.Children)
			} else if e.XMLName.Local != "mspace" {
				line = append(line, e)
			}
		}
	}
	dissolve(elements)
	total, product := 0.0, 1.0
	for i := 0; i < len(line); i++ {
		e := line[i]
		switch part := func(i int) float64 { return worth(names, e.Children[i]) }; {
		case e.Text == "+" || e.Text == "−":
			if i > 0 {
				total += product
			}
			product = map[string]float64{"+": 1, "−": -1}[e.Text]
		case e.Text == "sin":
			i++
			product *= math.Sin(worth(names, line[i]))
		case e.XMLName.Local == "mn":
			value, _ := strconv.ParseFloat(strings.Replace(e.Text, "−", "-", 1), 64)
			product *= value
		case e.XMLName.Local == "mi":
			product *= names[e.Text]
		case e.XMLName.Local == "mrow":
			product *= part(1)
		case e.XMLName.Local == "mfrac":
			product *= part(0) / part(1)
		case e.XMLName.Local == "msup":
			product *= math.Pow(part(0), part(1))
		}
	}
	return total + product
}

func TestTypesettingKeepsTheValue(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	names := map[string]float64{"a": 0.73, "x": 1.31, "u": -0.59, "π": math.Pi}
	leaves := append(sym.Vars("a", "x", "u", "a", "x", "u"), sym.Const(3), sym.Const(-2), sym.Const(-7), sym.Const(math.Pi), sym.Const(1.0/3))
	var grow func(depth int) sym.Expr
	grow = func(depth int) sym.Expr {
		if depth == 0 {
			return leaves[random.IntN(len(leaves))]
		}
		a, b := grow(depth-1), grow(random.IntN(depth))
		return []sym.Expr{sym.Add(a, b), sym.Sub(a, b), sym.Mul(a, b), sym.Div(a, b), sym.Div(b, a), sym.Neg(a), sym.Square(a), sym.Sin(a)}[random.IntN(8)]
	}
	p := &dsl.Problem{Fields: []string{"u"}, Domain: &dsl.Domain{Space: []dsl.Axis{{Name: "x"}}}}
	compared := 0
	for range 1500 {
		e := grow(1 + random.IntN(4))
		tape := sym.NewTape(sym.Vars("a", "x", "u"), e)
		want := tape.Eval(names["a"], names["x"], names["u"])[0]
		// Numbers are shown to seven digits, so the value must not hang on the eighth.
		if nudged := tape.Eval(names["a"]+1e-7, names["x"]+2e-7, names["u"]-1e-7)[0]; !(math.Abs(nudged-want) < 1e-5*math.Abs(want)) || strings.Contains(e.String(), "Inf") {
			continue
		}
		markup := newTypesetter(p, e).expression(e)
		var root element
		if err := xml.Unmarshal([]byte(markup), &root); err != nil {
			t.Fatal(err)
		}
		if compared++; !(math.Abs(worth(names, root)-want) < 1e-4*math.Abs(want)) {
			t.Errorf("%v is %v, but %s reads as %v", e, want, read(t, markup), worth(names, root))
		}
	}
	if compared < 1000 {
		t.Errorf("only %d expressions were compared", compared)
	}
}
