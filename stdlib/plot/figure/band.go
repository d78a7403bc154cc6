package figure

import (
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot/vg"
)

// Band shades the space between two lines over rising X. A gap in either breaks it.
type Band struct {
	Label        string
	X, Low, High []float64
	Colour       color.NRGBA
}

const bandOpacity = 0.25

func (b Band) include(x, y *Axis) {
	x.Include(b.X...)
	y.Include(b.Low...)
	y.Include(b.High...)
}

func (b Band) key() (string, func(*canvas, box)) {
	return b.Label, func(c *canvas, within box) { c.FillPolygon(Faded(b.Colour, bandOpacity), within.corners()) }
}

// draw keeps the lowest and the highest of each column of pixels. An end that a logarithmic scale cannot show lies at its foot.
func (b Band) draw(f frame) {
	height := func(y float64) float64 {
		if y <= 0 && f.y.Log {
			return f.bottom
		}
		return min(max(f.up(y), f.bottom), f.top)
	}
	absent := func(i int) bool { return !f.x.Shows(b.X[i]) || math.IsNaN(b.Low[i]) || math.IsNaN(b.High[i]) }
	for i := 0; i < len(b.X); i++ {
		var lower, upper []vg.Point
		for i < len(b.X) && !absent(i) {
			x, low, high := f.across(b.X[i]), b.Low[i], b.High[i]
			for i++; i < len(b.X) && !absent(i) && f.across(b.X[i]) < x+f.pixel; i++ {
				low, high = min(low, b.Low[i]), max(high, b.High[i])
			}
			lower, upper = append(lower, point(x, height(low))), append(upper, point(x, height(high)))
		}
		if slices.Reverse(upper); len(lower) > 1 {
			f.FillPolygon(Faded(b.Colour, bandOpacity), append(lower, upper...))
		}
	}
}
