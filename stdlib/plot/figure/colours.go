package figure

import (
	"image/color"
	"math"
)

func rgb(hex uint32) color.NRGBA {
	return color.NRGBA{uint8(hex >> 16), uint8(hex >> 8), uint8(hex), 255}
}

// Colours with one use.
var (
	ink       = rgb(0x222222)
	gridColor = rgb(0xe6e6e6)
	// Black is for observations and reference lines.
	Black = rgb(0x1a1a1a)
	// Grey is for a line that is not in the legend, beside others that are.
	Grey = rgb(0x5f6368)
	// Rain is for bars of rain.
	Rain = rgb(0x56b4e9)
	// Missing is for gaps in a field. Neither map holds it.
	Missing = rgb(0xc8c8c8)
)

// okabeIto is the palette of Okabe and Ito (2008), which stays distinct under the common forms of colour blindness.
var okabeIto = [...]uint32{0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9}

// Distinct is how many pens differ from each other.
const Distinct = 2 * len(okabeIto)

// Pen is how a line is drawn.
type Pen struct {
	Colour color.NRGBA
	Dashed bool
}

// NthPen gives the pens in order: solid colours, then the same dashed.
func NthPen(n int) Pen { return Pen{rgb(okabeIto[n%len(okabeIto)]), n%Distinct >= len(okabeIto)} }

// Faded is a colour that lets through what lies beneath.
func Faded(colour color.NRGBA, opacity float64) color.NRGBA {
	colour.A = uint8(255 * opacity)
	return colour
}

// Map is a run of colours, evenly spaced.
type Map []uint32

// The maps, both safe for colour-blind readers.
var (
	// Sequential follows viridis, by van der Walt and Smith.
	Sequential = Map{0x440154, 0x482878, 0x3e4989, 0x31688e, 0x26828e, 0x1f9e89, 0x35b779, 0x6ece58, 0xb5de2b, 0xfde725}
	// Diverging follows ColorBrewer's RdBu, by Cynthia Brewer.
	Diverging = Map{0x053061, 0x2166ac, 0x4393c3, 0x92c5de, 0xd1e5f0, 0xf7f7f7, 0xfddbc7, 0xf4a582, 0xd6604d, 0xb2182b, 0x67001f}
)

// levels leaves a byte one more value, for gaps. It is odd, so that zero has the middle colour.
const levels = 255

// Scale turns values into colours, and is drawn as a bar.
type Scale struct {
	Axis
	Map Map
}

func (s *Scale) level(value float64) uint8 {
	if !s.Shows(value) {
		return levels
	}
	return uint8(math.Round(min(max(s.share(value), 0), 1) * (levels - 1)))
}

func (m Map) at(level uint8) color.NRGBA {
	position := float64(level) / (levels - 1) * float64(len(m)-1)
	i := min(int(position), len(m)-2)
	from, to := rgb(m[i]), rgb(m[i+1])
	mix := func(a, b uint8) uint8 { return uint8(float64(a) + (float64(b)-float64(a))*(position-float64(i)) + 0.5) }
	return color.NRGBA{mix(from.R, to.R), mix(from.G, to.G), mix(from.B, to.B), 255}
}

func (m Map) palette(gap color.NRGBA) color.Palette {
	palette := make(color.Palette, levels, levels+1)
	for level := range palette {
		palette[level] = m.at(uint8(level))
	}
	return append(palette, gap)
}

// Colour is a value's colour, once every value has been included.
func (s *Scale) Colour(value float64) color.NRGBA {
	if s.settle(); !s.Shows(value) {
		return Missing
	}
	return s.Map.at(s.level(value))
}
