package figure

import (
	"image/color"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/thalweg/thalweg/stdlib/internal/is"
)

// Mark is something drawn within a panel's axes.
type Mark interface {
	include(x, y *Axis)
	draw(f frame)
	// key is the mark's entry in the legend. It has none if the label is empty.
	key() (label string, sample func(c *canvas, b box))
}

// frame is the part of the page that a pair of axes spans.
type frame struct {
	*canvas
	box
	x, y *Axis
	// hanging turns the y axis downwards.
	hanging bool
}

func (f frame) across(x float64) float64 { return f.left + f.x.share(x)*f.width() }

func (f frame) up(y float64) float64 {
	share := min(max(f.y.share(y), -1e3), 1e3)
	if f.hanging {
		share = 1 - share
	}
	return f.bottom + share*f.height()
}

func (f frame) clip() *draw.Canvas {
	return &draw.Canvas{Canvas: f.Canvas.Canvas, Rectangle: f.rectangle()}
}

// Line joins points in order of X. A Y that the axis cannot show breaks it.
type Line struct {
	Label string
	X, Y  []float64
	Pen   Pen
	// Width is in points. If it is zero, a denser line is drawn finer.
	Width float64
}

func (l Line) include(x, y *Axis) {
	x.Include(l.X...)
	y.Include(l.Y...)
}

func (l Line) style(width float64) draw.LineStyle {
	style := draw.LineStyle{Color: l.Pen.Colour, Width: vg.Length(width)}
	if l.Width > 0 {
		style.Width = vg.Length(l.Width)
	}
	if l.Pen.Dashed {
		style.Dashes = []vg.Length{4, 2.5}
	}
	return style
}

func (l Line) key() (string, func(*canvas, box)) {
	return l.Label, func(c *canvas, b box) {
		middle := (b.bottom + b.top) / 2
		c.StrokeLines(l.style(1.4), []vg.Point{point(b.left, middle), point(b.right, middle)})
	}
}

func (l Line) draw(f frame) {
	pieces, travel := l.thinned(f), 0.0
	for _, piece := range pieces {
		for i := 1; i < len(piece); i++ {
			travel += math.Abs(float64(piece[i].Y - piece[i-1].Y))
		}
	}
	width := min(max(1.3-0.04*travel/f.width(), 0.55), 1.2)
	for _, piece := range pieces {
		if first, last := piece[0], piece[len(piece)-1]; float64(last.X-first.X) < width && f.clip().Contains(first) {
			f.dot(l.Pen.Colour, width*0.9, first) // too short to be seen as a line
		}
		// The rasteriser's time grows with the square of a jagged path's length, so it gets short ones that overlap.
		stride := len(piece)
		if f.raster != nil && len(piece) > 1000 {
			stride = 100
		}
		for from := 0; from < len(piece)-1; from += stride {
			f.StrokeLines(l.style(width), f.clip().ClipLinesY(piece[from:min(from+stride+2, len(piece))])...)
		}
	}
}

// thinned gives the line's unbroken pieces, keeping of each column of pixels its first, least, greatest and last point.
func (l Line) thinned(f frame) (pieces [][]vg.Point) {
	broken := true
	for i := 0; i < len(l.X); {
		if !f.x.Shows(l.X[i]) || !f.y.Shows(l.Y[i]) {
			broken = true
			i++
			continue
		}
		first, least, greatest, last := i, i, i, i
		end := f.x.Unwarp(f.x.Warp(l.X[i]) + (f.x.high-f.x.low)*f.pixel/f.width())
		for i++; i < len(l.X) && l.X[i] < end; i++ {
			if !f.y.Shows(l.Y[i]) {
				continue
			}
			if last = i; l.Y[i] < l.Y[least] {
				least = i
			} else if l.Y[i] > l.Y[greatest] {
				greatest = i
			}
		}
		if broken {
			pieces = append(pieces, nil)
		}
		for _, at := range slices.Compact([]int{first, min(least, greatest), max(least, greatest), last}) {
			pieces[len(pieces)-1] = append(pieces[len(pieces)-1], point(f.across(l.X[at]), f.up(l.Y[at])))
		}
		broken = last != i-1
	}
	return pieces
}

// Diagonal is the line on which y equals x. Both axes must have the same range.
type Diagonal struct{}

func (Diagonal) line() Line { return Line{Label: "1:1", Pen: Pen{Black, true}, Width: 0.7} }

func (Diagonal) include(_, _ *Axis) {}

func (d Diagonal) key() (string, func(*canvas, box)) { return d.line().key() }

func (d Diagonal) draw(f frame) {
	f.StrokeLines(d.line().style(0), []vg.Point{point(f.left, f.bottom), point(f.right, f.top)})
}

// Dots are points that are not joined.
type Dots struct {
	Label  string
	X, Y   []float64
	Colour color.NRGBA
	Radius float64
	// Values, if set, colour the dots by the Scale.
	Values []float64
	Scale  *Scale
}

func (d Dots) include(x, y *Axis) {
	x.Include(d.X...)
	y.Include(d.Y...)
}

func (d Dots) key() (string, func(*canvas, box)) {
	return d.Label, func(c *canvas, b box) { c.dot(d.Colour, d.Radius, point((b.left+b.right)/2, (b.bottom+b.top)/2)) }
}

func (d Dots) draw(f frame) {
	for i, x := range d.X {
		if at := point(f.across(x), f.up(d.Y[i])); f.x.Shows(x) && f.y.Shows(d.Y[i]) && f.clip().Contains(at) {
			if d.Values != nil {
				d.Colour = d.Scale.Colour(d.Values[i])
				f.dot(Missing, d.Radius+0.3, at) // a rim, for the palest colours
			}
			f.dot(d.Colour, d.Radius, at)
		}
	}
}

// Bars stand side by side between rising Edges, which are one more than the Heights.
type Bars struct {
	Label          string
	Edges, Heights []float64
	Colour         color.NRGBA
	// Outlined bars are pale inside, so that several can overlap.
	Outlined bool
}

func (b Bars) include(x, y *Axis) {
	if b.Outlined {
		x.Include(b.Edges...)
	}
	y.Include(0)
	y.Include(b.Heights...)
}

func (b Bars) fill(c *canvas, shape []vg.Point) {
	if !b.Outlined {
		c.FillPolygon(b.Colour, shape)
		return
	}
	c.FillPolygon(Faded(b.Colour, 0.3), shape)
	c.StrokeLines(draw.LineStyle{Color: b.Colour, Width: 0.9}, append(shape, shape[0]))
}

func (b Bars) key() (string, func(*canvas, box)) {
	return b.Label, func(c *canvas, within box) { b.fill(c, within.corners()) }
}

// draw merges bars that are too narrow to be seen into the tallest of them.
func (b Bars) draw(f frame) {
	edge := func(i int) float64 { return min(max(f.across(b.Edges[i]), f.left), f.right) }
	shape := []vg.Point{point(edge(0), f.up(0))}
	for i := 0; i < len(b.Heights); {
		left, height := edge(i), 0.0
		for ; i < len(b.Heights) && edge(i)-left < f.pixel; i++ {
			if f.y.Shows(b.Heights[i]) {
				height = max(height, b.Heights[i])
			}
		}
		shape = append(shape, point(left, f.up(height)), point(edge(i), f.up(height)))
	}
	b.fill(f.canvas, append(shape, point(edge(len(b.Heights)), f.up(0))))
}

// Cells are a field between rising edges. Values has a row for each step of y.
type Cells struct {
	XEdges, YEdges []float64
	Values         []float64
	Scale          *Scale
	// Gap is the colour of cells without a value.
	Gap color.NRGBA
	// Peaks shows, where a pixel holds several cells, the one furthest from zero instead of their mean.
	Peaks bool
}

func (c Cells) include(x, y *Axis) {
	x.Include(c.XEdges...)
	y.Include(c.YEdges...)
}

func (Cells) key() (string, func(*canvas, box)) { return "", nil }

// cellsUnder gives for each pixel along an axis the cells whose middles it holds, or else the one that it lies in.
func cellsUnder(axis *Axis, edges []float64, pixels int) [][2]int {
	spans, cells := make([][2]int, pixels), len(edges)-1
	at := func(pixel float64) float64 { return axis.Unwarp(axis.low + (axis.high-axis.low)*pixel/float64(pixels)) }
	for p := range spans {
		for side := range 2 {
			limit := at(float64(p + side))
			spans[p][side] = sort.Search(cells, func(i int) bool { return (edges[i]+edges[i+1])/2 >= limit })
		}
		if i := sort.SearchFloat64s(edges, at(float64(p)+0.5)); spans[p][0] == spans[p][1] && i > 0 && i <= cells {
			spans[p] = [2]int{i - 1, i}
		}
	}
	return spans
}

func (c Cells) draw(f frame) {
	columns, rows := cellsUnder(f.x, c.XEdges, f.pixels(f.width())), cellsUnder(f.y, c.YEdges, f.pixels(f.height()))
	f.paint(f.box, c.Scale.Map.palette(c.Gap), func(y int, indices []uint8) {
		for x, span := range columns {
			pool := Pool{Peaks: c.Peaks}
			for row := rows[y][0]; row < rows[y][1]; row++ {
				for _, value := range c.Values[row*(len(c.XEdges)-1):][span[0]:span[1]] {
					pool.Add(value)
				}
			}
			indices[x] = c.Scale.level(pool.Value())
		}
	})
}

// Pool lets one value stand for several: their mean or, with Peaks, the one furthest from zero.
type Pool struct {
	Peaks bool
	Count int
	held  float64
}

// Add counts a value in, unless it is a gap or infinite.
func (p *Pool) Add(value float64) {
	if is.NotFinite(value) {
		return
	}
	if p.Count++; !p.Peaks {
		p.held += value
	} else if math.Abs(value) > math.Abs(p.held) {
		p.held = value
	}
}

// Value is a gap if the pool is empty.
func (p *Pool) Value() float64 {
	if p.Peaks && p.Count > 0 {
		return p.held
	}
	return p.held / float64(p.Count)
}
