package units

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// These limits keep the exact arithmetic small.
const (
	maxLength    = 200
	maxScaleBits = 4096
)

type syntax struct {
	respell                  *strings.Replacer
	degrees                  *regexp.Regexp
	number, name             *regexp.Regexp
	power, attached, between *regexp.Regexp
}

var grammar = sync.OnceValue(func() syntax {
	return syntax{
		respell: strings.NewReplacer("⁻", "-", "−", "-", "¹", "1", "²", "2", "³", "3", "⁴", "4", "º", "°",
			"·", " ", "⋅", " ", "\u00a0", " ", "**", "^", " per ", "/", "acre-f", "acre f", "ac-ft", "ac ft"),
		degrees:  regexp.MustCompile(`(°|\b(?i:deg(?:rees?)?))\.? +([CFK]|(?i:celsius|fahrenheit|north|east))\b`),
		number:   regexp.MustCompile(`^\d+(\.\d+)?([eE][-+]?\d{1,2})?`),
		name:     regexp.MustCompile(`^[\pL_°℃℉%‰]+`),
		power:    regexp.MustCompile(`^ *\^ *(?:([-+]?\d{1,2})|[({]([-+]?\d{1,2})[)}])`),
		attached: regexp.MustCompile(`^([-+]?\d)`),
		between:  regexp.MustCompile(`^ *(/|\*|\. ?| ) *`),
	}
})

// parser reads products and quotients of powers, from left to right.
type parser struct {
	syntax
	rest string
}

func parse(text string) (unit, error) {
	p := parser{syntax: grammar(), rest: strings.TrimSpace(text)}
	switch {
	case p.rest == "":
		return unit{}, errors.New(`no unit is given (a pure number is "1")`)
	case len(text) > maxLength:
		return unit{}, fmt.Errorf("a unit is at most %d bytes long", maxLength)
	case p.rest == "-":
		p.rest = "1"
	}
	p.rest = p.degrees.ReplaceAllString(p.respell.Replace(p.rest), "$1$2")
	u, err := p.product()
	if err == nil && p.rest != "" {
		err = p.unexpected()
	}
	return u, err
}

// take consumes a pattern, and gives the match and its groups joined.
func (p *parser) take(pattern *regexp.Regexp) (whole, groups string) {
	match := pattern.FindStringSubmatch(p.rest)
	if match == nil {
		return "", ""
	}
	p.rest = p.rest[len(match[0]):]
	return match[0], strings.Join(match[1:], "")
}

func (p *parser) unexpected() error {
	if p.rest == "" {
		return errors.New("the unit ends too soon")
	}
	return fmt.Errorf("%q is not understood; write units such as m3/s or kg m-2 s-1", p.rest)
}

func (p *parser) product() (unit, error) {
	u, err := p.factor()
	divided := false
	for err == nil {
		_, operator := p.take(p.between)
		if operator == "" || operator == " " && strings.HasPrefix(p.rest, ")") {
			break
		}
		power := 1
		if operator == "/" {
			power, divided = -1, true
		} else if divided {
			// People mean W/(m K) by "W/m K", and programs read it as W K/m.
			return u, fmt.Errorf("it is unclear whether %q multiplies or divides; use parentheses, as in W/(m K)", p.rest)
		}
		var next unit
		if next, err = p.factor(); err == nil {
			u = u.times(next, power)
		}
	}
	return u, err
}

func (p *parser) factor() (u unit, err error) {
	number, _ := p.take(p.number)
	if number != "" {
		if u.scale = ratio(number); u.scale.Sign() == 0 {
			return u, errors.New("a unit cannot be zero")
		}
		if p.name.MatchString(p.rest) { // as in mm/3h
			counted, err := p.factor()
			if err != nil {
				return u, err
			}
			return u.times(counted, 1), nil
		}
	} else if u, err = p.atom(); err != nil {
		return u, err
	}
	_, exponent := p.take(p.power)
	if exponent == "" {
		_, exponent = p.take(p.attached)
	}
	if exponent == "" {
		return u, nil
	}
	power, _ := strconv.Atoi(exponent)
	u = unit{scale: big.NewRat(1, 1)}.times(u, power)
	if u.scale.Num().BitLen()+u.scale.Denom().BitLen() > maxScaleBits {
		return u, errors.New("its powers are too high")
	}
	return u, nil
}

func (p *parser) atom() (unit, error) {
	if inner, ok := strings.CutPrefix(p.rest, "("); ok {
		p.rest = strings.TrimSpace(inner)
		u, err := p.product()
		if p.rest, ok = strings.CutPrefix(p.rest, ")"); err == nil && !ok {
			err = p.unexpected()
		}
		return u, err
	}
	name, _ := p.take(p.name)
	u, ok := lookup(name)
	switch {
	case name == "":
		return u, p.unexpected()
	case strings.HasPrefix(strings.ToLower(name), "mon"):
		return u, errors.New("months differ in length, so they convert to nothing else")
	case !ok:
		return u, fmt.Errorf("%q is not a known unit", name)
	}
	return u, nil
}
