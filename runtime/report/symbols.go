package report

import (
	"html"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/thalweg/thalweg/dsl"
)

func tag(name string, children ...string) string {
	return "<" + name + ">" + strings.Join(children, "") + "</" + name + ">"
}

func row(children ...string) string { return tag("mrow", children...) }
func mo(sign string) string         { return tag("mo", html.EscapeString(sign)) }
func mtext(text string) string      { return tag("mtext", html.EscapeString(text)) }
func upright(name string) string {
	return `<mi mathvariant="normal">` + html.EscapeString(name) + "</mi>"
}

const (
	thinSpace = `<mspace width="0.17em"></mspace>`
	wideSpace = `<mspace width="0.4em"></mspace>`
	partial   = "<mi>∂</mi>"
	minus     = `<mo form="prefix">−</mo>`
)

// fenced stretches its brackets only around what is tall, as stretched ones are spaced more loosely.
func fenced(open, inner, shut string) string {
	if strings.Contains(inner, "<mfrac") || strings.Contains(inner, "<mtable") {
		return row(mo(open), inner, mo(shut))
	}
	return row(`<mo stretchy="false">`+open+"</mo>", inner, `<mo stretchy="false">`+shut+"</mo>")
}

func bracketed(inner string) string { return fenced("(", inner, ")") }

func raised(base string, power int) string {
	if power == 1 {
		return base
	}
	return tag("msup", base, tag("mn", strconv.Itoa(power)))
}

// greek gives the letter that a name spells, in either case.
func greek(name string) (string, bool) {
	letters := strings.Fields("alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho - sigma tau upsilon phi chi psi omega")
	if name == "eps" {
		name = "epsilon"
	}
	i := slices.Index(letters, strings.ToLower(name))
	switch {
	case i < 0 || name[1:] != letters[i][1:]:
		return name, false
	case name == letters[i]:
		return string('α' + rune(i)), true
	}
	return string('Α' + rune(i)), true
}

// identifier sets k_sat, x0 and state[1] with subscripts, and any other word as it is.
func identifier(name string) string {
	if axis, ok := strings.CutPrefix(name, dsl.Normal("").Name()); ok {
		name = "n_" + axis
	}
	base, index := name, ""
	if at := strings.IndexAny(name, "_[0123456789"); at > 0 {
		base, index = name[:at], strings.Trim(name[at:], "_[]")
	}
	base, _ = greek(base)
	switch index, _ = greek(index); {
	case len([]rune(base)) > 1:
		return tag("mi", html.EscapeString(name))
	case index == "":
		return tag("mi", html.EscapeString(base))
	case strings.Trim(index, "0123456789") == "":
		return tag("msub", tag("mi", html.EscapeString(base)), tag("mn", index))
	}
	return tag("msub", tag("mi", html.EscapeString(base)), tag("mi", html.EscapeString(index)))
}

// decimal sets a number that is not negative.
func decimal(value float64) string {
	mantissa, exponent := significant(value, 7)
	if exponent == "" {
		return tag("mn", mantissa)
	}
	power := tag("msup", tag("mn", "10"), tag("mn", exponent))
	if mantissa == "1" {
		return power
	}
	return row(tag("mn", mantissa), mo("×"), power)
}

// coefficient is a number as it was probably written, before arithmetic folded it: over * pi^pi / under.
type coefficient struct {
	over, under float64
	pi          int
}

// unfold accepts only a short form that gives the value to within rounding.
func unfold(value float64) coefficient {
	short := func(exact float64, digits int) (float64, bool) {
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(exact, 'g', digits, 64), 64)
		return rounded, math.Abs(rounded-exact) <= 1e-15*exact
	}
	for _, pi := range []int{0, 1, -1, 2, -2} {
		rest := value / math.Pow(math.Pi, float64(pi))
		if over, ok := short(rest, 7); ok {
			return coefficient{over, 1, pi}
		}
		if under, ok := short(1/rest, 6); ok && under == math.Round(under) {
			return coefficient{1, under, pi}
		}
		for under := 3.0; under <= 12; under++ {
			if over, ok := short(rest*under, 3); ok && over == math.Round(over) {
				return coefficient{over, under, pi}
			}
		}
	}
	return coefficient{value, 1, 0}
}
