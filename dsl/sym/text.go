package sym

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Binding strengths, for parentheses.
const (
	bindsChoice = iota
	bindsComparison
	bindsSum
	bindsProduct
	bindsAtom
)

var infix = map[Op]struct {
	sign  string
	binds int
}{
	OpAdd: {"+", bindsSum}, OpSub: {"-", bindsSum}, OpMul: {"*", bindsProduct}, OpDiv: {"/", bindsProduct},
	OpLess: {"<", bindsComparison}, OpLessEq: {"<=", bindsComparison}, OpEqual: {"==", bindsComparison},
}

// printLimit cuts the text short: shared terms can make it exponentially longer than the expression.
const printLimit = 4000

// String writes e in the syntax of a spec.
func (e Expr) String() string {
	var out strings.Builder
	write(&out, e, bindsChoice)
	if out.Len() > printLimit {
		return out.String() + "..."
	}
	return out.String()
}

func write(out *strings.Builder, e Expr, context int) {
	if out.Len() > printLimit {
		return
	}
	binds := bindsAtom
	operator, isInfix := infix[e.Op()]
	if isInfix {
		binds = operator.binds
	} else if e.Op() == OpNeg && infix[e.Arg(0).Op()].binds == bindsProduct {
		binds = bindsProduct // a / -(b * c) is not a / -b * c
	} else if e.Op() == OpWhere {
		binds = bindsChoice
	}
	if binds < context {
		out.WriteByte('(')
		defer out.WriteByte(')')
	}
	switch value, _ := e.Value(); {
	case e.Op() == OpConst:
		out.WriteString(strconv.FormatFloat(value, 'g', -1, 64))
	case e.Op() == OpVar:
		out.WriteString(e.Name())
	case e.Op() == OpNeg:
		out.WriteByte('-')
		write(out, e.Arg(0), bindsProduct)
	case isInfix:
		write(out, e.Arg(0), max(binds, bindsSum))
		out.WriteString(" " + operator.sign + " ")
		write(out, e.Arg(1), binds+1)
	case e.Op() == OpWhere:
		for i, after := range []string{" ? ", " : ", ""} {
			write(out, e.Arg(i), bindsComparison)
			out.WriteString(after)
		}
	default:
		args := e.Args()
		if e.Op() == OpDeriv {
			base, coordinates := Jet(e)
			args = append([]Expr{base}, Vars(coordinates...)...)
		}
		out.WriteString(e.Op().String())
		separator := "("
		for _, arg := range args {
			out.WriteString(separator)
			write(out, arg, bindsChoice)
			separator = ", "
		}
		out.WriteByte(')')
	}
}

// jsonNode is one entry of an expression's JSON form: a list in which operands
// are the positions of earlier entries, and the last entry is the whole.
type jsonNode struct {
	Op    string `json:"op"`
	Args  []int  `json:"args,omitempty"`
	Name  string `json:"name,omitempty"`
	Value string `json:"value,omitempty"` // text, since JSON has no infinity
}

// MarshalJSON writes the list form, which is the same for equal expressions.
func (e Expr) MarshalJSON() ([]byte, error) {
	if !e.Valid() {
		return []byte("null"), nil
	}
	order := Order(nil, e)
	position := make(map[Expr]int, len(order))
	nodes := make([]jsonNode, len(order))
	for i, sub := range order {
		position[sub] = i
		nodes[i] = jsonNode{Op: sub.Op().String(), Name: sub.Name()}
		if sub.Op() == OpConst {
			nodes[i].Value = sub.String()
		}
		for _, arg := range sub.Args() {
			nodes[i].Args = append(nodes[i].Args, position[arg])
		}
	}
	return json.Marshal(nodes)
}

// UnmarshalJSON reads the list form.
func (e *Expr) UnmarshalJSON(text []byte) error {
	var nodes []jsonNode
	if err := json.Unmarshal(text, &nodes); err != nil {
		return err
	}
	*e = Expr{}
	built := make([]Expr, 0, len(nodes))
	for i, entry := range nodes {
		next, err := entry.build(built)
		if err != nil {
			return fmt.Errorf("entry %d of an expression: %w", i, err)
		}
		built, *e = append(built, next), next
	}
	return nil
}

func (entry jsonNode) build(earlier []Expr) (Expr, error) {
	index := slices.Index(opNames[:], entry.Op)
	if index < 0 || Op(index).Arity() != len(entry.Args) {
		return Expr{}, fmt.Errorf("no operation %q takes %d operands", entry.Op, len(entry.Args))
	}
	n := node{op: Op(index), name: entry.Name}
	if n.op == OpConst {
		value, err := strconv.ParseFloat(entry.Value, 64)
		return Const(value), err
	}
	for i, arg := range entry.Args {
		if arg < 0 || arg >= len(earlier) {
			return Expr{}, errors.New("an operand is not an earlier entry")
		}
		n.args[i] = earlier[arg]
	}
	return intern(n), nil
}
