package units

import (
	"math/big"
	"slices"
	"strings"
	"sync"
)

// definition gives a unit's size in base units. Symbols are matched exactly;
// words are matched in any case, and in the plural.
type definition struct {
	symbols, words string
	scale, offset  string
	dims           dimension
	prefixed       bool
}

func definitions() []definition {
	var (
		mass, length, duration = dimension{1}, dimension{0, 1}, dimension{0, 0, 1}
		area, volume, flow     = dimension{0, 2}, dimension{0, 3}, dimension{0, 3, -1}
		speed, temperature     = dimension{0, 1, -1}, dimension{3: 1}
		pressure, energy       = dimension{1, -1, -2}, dimension{1, 2, -2}
		angle                  = dimension{6: 1}
	)
	return []definition{
		{"m", "meter metre", "1", "", length, true},
		{"", "micron", "1e-6", "", length, false},
		{"in", "inch inches", "0.0254", "", length, false},
		{"ft", "foot feet", "0.3048", "", length, false},
		{"yd", "yard", "0.9144", "", length, false},
		{"mi", "mile", "1609.344", "", length, false},
		{"ha", "hectare", "1e4", "", area, false},
		{"ac", "acre", "4046.8564224", "", area, false},
		{"l L", "liter litre", "1e-3", "", volume, true},
		{"gal", "gallon", "0.003785411784", "", volume, false},
		{"", "cfs cusec", "0.028316846592", "", flow, false},
		{"cms", "cumec", "1", "", flow, false},
		{"", "gpm", "0.0000630901964", "", flow, false},
		{"", "mph", "0.44704", "", speed, false},
		{"kn", "knot", "1852/3600", "", speed, false},
		{"g", "gram", "1e-3", "", mass, true},
		{"t", "tonne", "1000", "", mass, false},
		{"lb", "pound", "0.45359237", "", mass, false},
		{"s", "sec second", "1", "", duration, true},
		{"", "min minute", "60", "", duration, false},
		{"h", "hr hour", "3600", "", duration, false},
		{"d", "day", "86400", "", duration, false},
		{"", "wk week", "604800", "", duration, false},
		{"a y", "yr year", "31557600", "", duration, false},
		{"Hz", "hertz", "1", "", dimension{0, 0, -1}, true},
		{"K °K", "kelvin degk degreek degreesk", "1", "", temperature, false},
		{"C °C ℃ oC", "celsius degc degreec degreesc degreecelsius degreescelsius", "1", "273.15", temperature, false},
		{"F °F ℉", "fahrenheit degf degreef degreesf degreefahrenheit degreesfahrenheit", "5/9", "45967/180", temperature, false},
		{"N", "newton", "1", "", dimension{1, 1, -2}, true},
		{"Pa", "pascal", "1", "", pressure, true},
		{"bar", "bar", "1e5", "", pressure, true},
		{"mb", "", "100", "", pressure, false},
		{"atm", "atmosphere", "101325", "", pressure, false},
		{"", "psi", "44482216152605/6451600000", "", pressure, false},
		{"mmHg", "", "133.322387415", "", pressure, false},
		{"J", "joule", "1", "", energy, true},
		{"Wh", "", "3600", "", energy, true},
		{"cal", "calorie", "4.184", "", energy, true},
		{"W", "watt", "1", "", dimension{1, 2, -3}, true},
		{"mol", "mole", "1", "", dimension{4: 1}, true},
		{"A", "ampere", "1", "", dimension{5: 1}, true},
		{"V", "volt", "1", "", dimension{1, 2, -3, 5: -1}, true},
		{"S", "siemens", "1", "", dimension{-1, -2, 3, 5: 2}, true},
		{"rad", "radian", "1", "", angle, true},
		{"°", "deg degree degreenorth degreesnorth degreeeast degreeseast degreen degreesn degreee degreese", "0.01745329251994329576923690768", "", angle, false},
		{"", "fraction dimensionless unitless", "1", "", dimension{}, false},
		{"%", "percent", "0.01", "", dimension{}, false},
		{"‰", "permille", "1e-3", "", dimension{}, false},
		{"", "ppm", "1e-6", "", dimension{}, false},
		{"", "ppb", "1e-9", "", dimension{}, false},
	}
}

var prefixes = [...]struct{ symbol, word, scale string }{
	{"p", "pico", "1e-12"}, {"n", "nano", "1e-9"}, {"u", "micro", "1e-6"}, {"µ", "micro", "1e-6"}, {"μ", "micro", "1e-6"},
	{"m", "milli", "1e-3"}, {"c", "centi", "1e-2"}, {"d", "deci", "1e-1"}, {"da", "deca", "1e1"}, {"h", "hecto", "1e2"},
	{"k", "kilo", "1e3"}, {"M", "mega", "1e6"}, {"G", "giga", "1e9"}, {"T", "tera", "1e12"}, {"P", "peta", "1e15"},
}

// vocabulary holds every name, prefixed ones included. Words are in lower case without underscores.
var vocabulary = sync.OnceValues(func() (symbols, words map[string]unit) {
	symbols, words = map[string]unit{}, map[string]unit{}
	add := func(d definition, symbolPrefix, wordPrefix, factor string) {
		u := unit{scale: ratio(d.scale), offset: ratio(d.offset), dims: d.dims}
		u.scale.Mul(u.scale, ratio(factor))
		for symbol := range strings.FieldsSeq(d.symbols) {
			symbols[symbolPrefix+symbol] = u
		}
		for word := range strings.FieldsSeq(d.words) {
			words[wordPrefix+word], words[wordPrefix+word+"s"] = u, u
		}
	}
	all := definitions()
	for _, d := range slices.DeleteFunc(slices.Clone(all), func(d definition) bool { return !d.prefixed }) {
		for _, prefix := range prefixes {
			add(d, prefix.symbol, prefix.word, prefix.scale)
		}
	}
	for _, d := range all {
		add(d, "", "", "1")
	}
	return symbols, words
})

// ratio reads an exact decimal or fraction, or gives nil.
func ratio(text string) *big.Rat {
	r, _ := new(big.Rat).SetString(text)
	return r
}

func lookup(name string) (unit, bool) {
	symbols, words := vocabulary()
	u, ok := symbols[name]
	if !ok {
		u, ok = words[strings.ToLower(strings.ReplaceAll(name, "_", ""))]
	}
	return u, ok
}
