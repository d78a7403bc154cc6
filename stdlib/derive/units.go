package derive

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/dsl/units"
	"github.com/thalweg/thalweg/plugins"
)

// unitsOf works out the units of an expression, and refuses to add or compare unlike ones. They are
// unknown ("") once a number enters the arithmetic, since the number may be a conversion factor.
func unitsOf(e sym.Expr, scope *plugins.Dataset) (string, error) {
	known := map[sym.Expr]string{}
	for _, node := range sym.Order(nil, e) {
		switch op := node.Op(); op {
		case sym.OpVar:
			known[node] = scope.Variable(node.Name()).Units
		case sym.OpNeg, sym.OpAbs:
			known[node] = known[node.Arg(0)]
		case sym.OpMul, sym.OpDiv:
			known[node] = product(known[node.Arg(0)], op == sym.OpDiv, known[node.Arg(1)])
		case sym.OpAdd, sym.OpSub, sym.OpMin, sym.OpMax, sym.OpWhere, sym.OpLess, sym.OpLessEq, sym.OpEqual:
			left, right := node.Arg(op.Arity()-2), node.Arg(op.Arity()-1)
			a, b := known[left], known[right]
			if scale, offset, err := units.Conversion(a, b); a != "" && b != "" && (err != nil || scale != 1 || offset != 0) {
				return "", fmt.Errorf("%s is in %s but %s is in %s, so they cannot be added or compared. Bring them to one unit with `units`", left, a, right, b)
			}
			switch op {
			case sym.OpAdd, sym.OpSub:
				// A difference of temperatures or of dates is not itself one.
				if _, _, err := units.Conversion(a, "K"); err != nil && b != "" && a != plugins.DateUnits {
					known[node] = a
				}
			case sym.OpMin, sym.OpMax, sym.OpWhere:
				if a != "" && b != "" || left.Op() == sym.OpConst || right.Op() == sym.OpConst {
					known[node] = cmp.Or(a, b)
				}
			}
		}
	}
	return known[e], nil
}

// product spells the product or quotient of two units, if both are known.
func product(a string, divide bool, b string) string {
	if a == "" || b == "" {
		return ""
	}
	enclose := func(unit string) string {
		if strings.ContainsAny(unit, " /*.") {
			return "(" + unit + ")"
		}
		return unit
	}
	text := enclose(a) + " " + enclose(b)
	if divide {
		text = enclose(a) + "/" + enclose(b)
	}
	if units.Check(text) != nil {
		return ""
	}
	return text
}

var rateForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(.+?) *(?:/ *(\w+)| per (\w+)|[ .](\pL+)(?:\^|\*\*)?-1)$`)
})

// rate is a unit that is an amount per time.
type rate struct {
	amount string
	// seconds is the length of that time, or 0 for a month, which has no fixed length. months is set for a month or a year.
	seconds, months float64
}

func rateOf(unit string) (r rate, ok bool) {
	if match := rateForm().FindStringSubmatch(unit); match != nil {
		per := match[2] + match[3] + match[4]
		r = rate{amount: match[1], months: monthsIn(per)}
		if r.seconds, _, _ = units.Conversion(per, "s"); r.seconds > 0 || r.months > 0 {
			return r, true
		}
	}
	for _, amount := range []string{"m", "m3"} { // spelled in one word, as cfs is
		if scale, _, err := units.Conversion(amount+"/s", unit); err == nil {
			return rate{amount: amount, seconds: scale}, true
		}
	}
	return rate{}, false
}

// monthsIn is the number of months that a word stands for, or 0.
func monthsIn(word string) float64 {
	return map[string]float64{"month": 1, "mon": 1, "mo": 1, "quarter": 3, "year": 12, "yr": 12, "y": 12, "a": 12}[strings.TrimSuffix(strings.ToLower(word), "s")]
}
