// Package units converts between physical units, and reads dates as specs write them.
package units

import (
	"fmt"
	"math/big"
	"strings"
)

// dateUnits marks a variable of dates. It is the same text as plugins.DateUnits.
const dateUnits = "seconds since 1970-01-01"

// baseUnits are the dimensions. Angles are kept apart so that degrees never pass for a ratio.
var baseUnits = [...]string{"kg", "m", "s", "K", "mol", "A", "rad"}

// dimension is the power of each base unit.
type dimension [len(baseUnits)]int

// String spells the dimension in base units: "m3 s-1".
func (d dimension) String() string {
	var parts []string
	for i, power := range d {
		if power == 1 {
			parts = append(parts, baseUnits[i])
		} else if power != 0 {
			parts = append(parts, fmt.Sprint(baseUnits[i], power))
		}
	}
	if parts == nil {
		return "a pure number"
	}
	return strings.Join(parts, " ")
}

// unit is scale times the base units, counted from offset. The arithmetic is
// exact, so that two spellings of one unit convert by precisely 1.
type unit struct {
	scale *big.Rat
	// offset is nil but for a temperature scale that stands alone.
	offset *big.Rat
	dims   dimension
}

// times is u multiplied by a power of v. A temperature in a product is a difference, and has no offset.
func (u unit) times(v unit, power int) unit {
	product := unit{scale: new(big.Rat).Set(u.scale)}
	for range power {
		product.scale.Mul(product.scale, v.scale)
	}
	for range -power {
		product.scale.Quo(product.scale, v.scale)
	}
	for i := range product.dims {
		product.dims[i] = u.dims[i] + power*v.dims[i]
	}
	return product
}

// Check reports why a text is not a known unit.
func Check(text string) error {
	if text == dateUnits {
		return nil
	}
	_, err := parse(text)
	return err
}

// Conversion gives the scale and offset that turn a value in one unit into
// another, as value*scale + offset. Identical spellings always convert.
func Conversion(from, to string) (scale, offset float64, err error) {
	if from == to {
		return 1, 0, nil
	}
	fail := func(format string, args ...any) (float64, float64, error) {
		return 0, 0, fmt.Errorf("%q cannot be converted to %q: %w", from, to, fmt.Errorf(format, args...))
	}
	if from == dateUnits || to == dateUnits {
		return fail("only one of them is a date")
	}
	source, err := parse(from)
	if err != nil {
		return fail("%w", err)
	}
	target, err := parse(to)
	if err != nil {
		return fail("%w", err)
	}
	if source.dims != target.dims {
		return fail("one is %s and the other %s%s", source.dims, target.dims, missingFactor(source.dims, target.dims))
	}
	shift := new(big.Rat)
	if source.offset != nil {
		shift.Add(shift, source.offset)
	}
	if target.offset != nil {
		shift.Sub(shift, target.offset)
	}
	scale, _ = new(big.Rat).Quo(source.scale, target.scale).Float64()
	offset, _ = shift.Quo(shift, target.scale).Float64()
	if scale < 1e-300 || scale > 1e300 {
		return fail("the factor between them is out of range")
	}
	return scale, offset, nil
}

// missingFactor names the quantity that usually lies between two dimensions.
func missingFactor(a, b dimension) string {
	var ratio, inverse dimension
	for i := range a {
		ratio[i], inverse[i] = a[i]-b[i], b[i]-a[i]
	}
	for factor, name := range map[dimension]string{
		{0, 2}:    "an area, such as the catchment's",
		{1, -3}:   "a density (1 kg/m2 of water is 1 mm)",
		{0, 0, 1}: "a time, such as the length of a step",
	} {
		if ratio == factor || inverse == factor {
			return "; they differ by " + name
		}
	}
	return ""
}
