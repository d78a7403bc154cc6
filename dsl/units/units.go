// Package units converts between physical units.
package units

import "fmt"

// Conversion gives the scale and offset that turn a value in one unit into another.
func Conversion(from, to string) (scale, offset float64, err error) {
	if from != to {
		return 0, 0, fmt.Errorf("%q cannot be converted to %q", from, to)
	}
	return 1, 0, nil
}
