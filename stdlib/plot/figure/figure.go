// Package figure lays out panels of lines, dots, bars and fields, and draws them
// on gonum's canvases. What it draws grows with the page, not with the data.
package figure

import (
	"errors"
	"slices"
)

// Figure is a grid of panels under one title and legend.
type Figure struct {
	Title string
	// Panels fill the rows from the top left.
	Panels  []*Panel
	Columns int
	// Aspect is the height of a panel over its width.
	Aspect float64
	// Exact keeps the aspect whatever the page, as a map must.
	Exact bool
}

// Panel is one pair of axes.
type Panel struct {
	Title string
	X, Y  *Axis
	Marks []Mark
	// Scale, if set, is drawn beside the panels that share it.
	Scale *Scale
	// Hanging, if set, takes the top of the panel, with a Y that points down.
	Hanging *Panel
	// Plain leaves out the grid lines.
	Plain bool
}

// Page is the size and format of a figure.
type Page struct {
	// Width and Height are in millimetres. Without a height, the page fits the panels, and may be narrower.
	Width, Height float64
	DPI           int
	SVG           bool
}

// Lengths are in points.
const (
	millimetre = 72 / 25.4
	margin     = 6.0
	tickLength = 3.0
	lineHeight = 12.0
	barBreadth = 8.0
	keyWidth   = 16.0
	tallest    = 115 * millimetre
	smallest   = 24.0
)

// layout is where the parts of a figure go.
type layout struct {
	*Figure
	rows int
	// width and height are the page's, and cellWidth and cellHeight those within each panel's axes.
	width, height, cellWidth, cellHeight float64
	// Each column has room to its left and right, and each row above and below.
	left, right, above, below []float64
	head, foot                float64
	legend                    [][]key
}

type key struct {
	label  string
	sample func(*canvas, box)
}

func (k key) width() float64 { return keyWidth + 4 + textWidth(k.label, labelSize) + 12 }

// Render draws the figure as a PNG or SVG file. It can be called once.
func (f *Figure) Render(page Page) ([]byte, error) {
	f.Columns = min(max(f.Columns, 1), len(f.Panels))
	for _, p := range f.withHanging() {
		for _, mark := range p.Marks {
			mark.include(p.X, p.Y)
		}
	}
	l := &layout{Figure: f, rows: (len(f.Panels) + f.Columns - 1) / f.Columns}
	l.cellWidth = page.Width * millimetre / float64(f.Columns) * 0.8
	l.cellHeight = min(l.cellWidth*f.Aspect, tallest)
	for range 2 { // ticks depend on the room, and the room on the ticks
		l.divide()
		if l.measure(page); min(l.cellWidth, l.cellHeight) < smallest {
			return nil, errors.New("the figure is too small for its panels and labels")
		}
	}
	c := newCanvas(l.width, l.height, page)
	l.draw(c)
	return c.encode()
}

func (f *Figure) withHanging() []*Panel {
	all := slices.Clone(f.Panels)
	for _, p := range f.Panels {
		if p.Hanging != nil {
			all = append(all, p.Hanging)
		}
	}
	return all
}

func (l *layout) hangingHeight(p *Panel) float64 {
	if p.Hanging == nil {
		return 0
	}
	return l.cellHeight * 0.27
}

func (l *layout) divide() {
	for i, p := range l.Panels {
		p.Y.divide(l.cellHeight-l.hangingHeight(p), l.Exact) // axes of one scale get the same steps
		p.X.divide(l.cellWidth, true)
		if p.Hanging != nil {
			p.Hanging.Y.divide(l.hangingHeight(p), false)
		}
		if first, last, ok := l.bar(i); ok && l.Columns == 1 {
			p.Scale.divide(l.cellHeight*min(float64(last-first+1), 1.5), false)
		} else if ok {
			p.Scale.divide(l.cellWidth*min(float64(last-first+1), 1.5), true)
		}
	}
}

// bar gives the panels that a colour bar runs along, if it starts at panel i. It
// stands to the right of a single column, and lies beneath several.
func (l *layout) bar(i int) (first, last int, ok bool) {
	along := l.Panels
	if l.Columns > 1 {
		along = along[:l.Columns]
	}
	if i >= len(along) || along[i].Scale == nil || i > 0 && along[i-1].Scale == along[i].Scale {
		return 0, 0, false
	}
	for last = i; last+1 < len(along) && along[last+1].Scale == along[i].Scale; {
		last++
	}
	return i, last, true
}

// labelled says which of a panel's axes carry labels: those that its neighbour does not show.
func (l *layout) labelled(i int) (x, y bool) {
	p := l.Panels[i]
	return i+l.Columns >= len(l.Panels) || l.Panels[i+l.Columns].X != p.X, i%l.Columns == 0 || l.Panels[i-1].Y != p.Y
}

// breadth is the room that an axis's ticks and labels take beside it.
func (a *Axis) breadth(horizontal bool) float64 {
	room := tickLength + 2 + a.labelWidth()
	if horizontal {
		room = tickLength + lineHeight
		if slices.ContainsFunc(a.ticks, func(t tick) bool { return len(t.lines()) > 1 }) {
			room += tickSize + 1
		}
	}
	if a.Label != "" {
		room += lineHeight + 3
	}
	return room
}

// overhang is how far the labels of a horizontal axis reach beyond its ends.
func (a *Axis) overhang(length float64) (left, right float64) {
	for _, t := range a.ticks {
		at := a.share(t.at) * length
		left, right = max(left, t.width()/2-at), max(right, at+t.width()/2-length)
	}
	return left, right
}

func sum(lists ...[]float64) (total float64) {
	for _, value := range slices.Concat(lists...) {
		total += value
	}
	return total
}

func (l *layout) measure(page Page) {
	l.left, l.right = make([]float64, l.Columns), make([]float64, l.Columns)
	l.above, l.below = make([]float64, l.rows), make([]float64, l.rows)
	l.head, l.foot = margin/2, margin/2
	widen := func(room *float64, least float64) { *room = max(*room, least+margin) }
	for i, p := range l.Panels {
		row, column := i/l.Columns, i%l.Columns
		left, right := p.X.overhang(l.cellWidth)
		above, below := 0.0, 0.0
		x, y := l.labelled(i)
		if x {
			below = p.X.breadth(true) - margin/2
		}
		if y {
			left = max(left, p.Y.breadth(false))
		}
		if p.Title != "" {
			above = lineHeight - 2
		}
		if p.Hanging != nil {
			right = max(right, p.Hanging.Y.breadth(false)+lineHeight)
		}
		if _, _, ok := l.bar(i); ok && l.Columns == 1 {
			right = 2*barBreadth + p.Scale.breadth(false)
		} else if ok {
			_, reach := p.Scale.overhang(l.cellWidth)
			right = max(right, reach)
			widen(&l.foot, barBreadth+p.Scale.breadth(true))
		}
		widen(&l.left[column], left)
		widen(&l.right[column], right)
		widen(&l.above[row], above)
		widen(&l.below[row], below)
	}
	l.width = page.Width * millimetre
	l.cellWidth = (l.width - sum(l.left, l.right)) / float64(l.Columns)
	l.cellHeight = max(min(l.cellWidth*l.Aspect, tallest), smallest)
	if l.Exact && page.Height == 0 {
		l.cellWidth = min(l.cellWidth, l.cellHeight/l.Aspect)
		l.width = sum(l.left, l.right) + l.cellWidth*float64(l.Columns)
	}
	if l.wrapLegend(); l.Title != "" {
		l.head += titleSize + margin
	}
	l.head += float64(len(l.legend)) * lineHeight
	frames := l.head + l.foot + sum(l.above, l.below)
	if l.height = frames + l.cellHeight*float64(l.rows); page.Height > 0 {
		l.height = page.Height * millimetre
		if l.cellHeight = (l.height - frames) / float64(l.rows); l.Exact {
			l.cellWidth = min(l.cellWidth, l.cellHeight/l.Aspect)
			l.cellHeight = l.cellWidth * l.Aspect
		}
	}
}

// wrapLegend sets the keys in lines above the panels, where they can hide nothing.
func (l *layout) wrapLegend() {
	l.legend = nil
	room, used, seen := l.width-l.left[0], 0.0, map[string]bool{"": true}
	for _, p := range l.withHanging() {
		for _, mark := range p.Marks {
			label, sample := mark.key()
			if seen[label] {
				continue
			}
			seen[label] = true
			k := key{shorten(label, labelSize, room-key{}.width()), sample}
			if used += k.width(); l.legend == nil || used > room {
				l.legend, used = append(l.legend, nil), k.width()
			}
			l.legend[len(l.legend)-1] = append(l.legend[len(l.legend)-1], k)
		}
	}
}
