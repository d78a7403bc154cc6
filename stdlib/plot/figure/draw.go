package figure

import "strings"

// cell is the box within the axes of panel i.
func (l *layout) cell(i int) box {
	row, column := i/l.Columns, i%l.Columns
	left := sum(l.left[:column+1], l.right[:column]) + float64(column)*l.cellWidth
	top := l.height - l.head - sum(l.above[:row+1], l.below[:row]) - float64(row)*l.cellHeight
	return box{left, top - l.cellHeight, left + l.cellWidth, top}
}

func (l *layout) draw(c *canvas) {
	y := l.height - margin
	if l.Title != "" {
		room := l.width - l.left[0] - margin
		size := max(min(titleSize, titleSize*room/textWidth(l.Title, titleSize)*0.99), tickSize)
		c.text(shorten(l.Title, size, room), size, l.left[0], y-titleSize/2, fromLeft)
		y -= titleSize + margin
	}
	for _, line := range l.legend {
		x, middle := l.left[0], y-lineHeight/2+1
		for _, k := range line {
			k.sample(c, box{x, middle - 3, x + keyWidth, middle + 3})
			c.text(k.label, labelSize, x+keyWidth+4, middle, fromLeft)
			x += k.width()
		}
		y -= lineHeight
	}
	for i, p := range l.Panels {
		l.drawPanel(c, i)
		first, last, ok := l.bar(i)
		if from, to := l.cell(first), l.cell(last); ok && l.Columns == 1 {
			p.Scale.draw(c, c.snapped(box{from.right + barBreadth, to.bottom, from.right + 2*barBreadth, from.top}), false)
		} else if ok {
			top := l.cell(len(l.Panels)-1).bottom - l.below[l.rows-1] - margin/2
			p.Scale.draw(c, c.snapped(box{from.left, top - barBreadth, to.right, top}), true)
		}
	}
}

func (l *layout) drawPanel(c *canvas, i int) {
	p, whole := l.Panels[i], c.snapped(l.cell(i))
	f := frame{canvas: c, box: whole, x: p.X, y: p.Y}
	f.top = c.snap(f.top - l.hangingHeight(p))
	if !p.Plain {
		f.grid(whole.top)
	}
	if p.Hanging != nil {
		strip := frame{c, box{f.left, f.top, f.right, whole.top}, p.X, p.Hanging.Y, true}
		strip.drawMarks(p.Hanging.Marks)
		strip.verticalAxis(strip.right, 1, true)
	}
	f.drawMarks(p.Marks)
	c.outline(whole)
	x, y := l.labelled(i)
	f.horizontalAxis(x)
	f.verticalAxis(f.left, -1, y)
	c.text(shorten(p.Title, labelSize, f.width()), labelSize, f.left, whole.top+lineHeight/2+1, fromLeft)
}

func (f frame) drawMarks(marks []Mark) {
	for _, mark := range marks {
		mark.draw(f)
	}
}

func (f frame) grid(top float64) {
	for _, t := range f.x.ticks {
		if t.label != "" {
			f.rule(gridColor, f.across(t.at), f.bottom, f.across(t.at), top)
		}
	}
	for _, t := range f.y.ticks {
		if t.label != "" {
			f.rule(gridColor, f.left, f.up(t.at), f.right, f.up(t.at))
		}
	}
}

func (t tick) length() float64 {
	if t.label == "" {
		return tickLength / 2
	}
	return tickLength
}

func (f frame) horizontalAxis(labelled bool) {
	for _, t := range f.x.ticks {
		x := f.across(t.at)
		f.rule(ink, x, f.bottom, x, f.bottom-t.length())
		for i, line := range t.lines() {
			if labelled {
				f.text(line, tickSize, x, f.bottom-tickLength-lineHeight/2-float64(i)*(tickSize+1), centred)
			}
		}
	}
	if labelled {
		f.text(shorten(f.x.Label, labelSize, f.width()+lineHeight), labelSize, (f.left+f.right)/2, f.bottom-f.x.breadth(true)+lineHeight/2+1, centred)
	}
}

// verticalAxis draws at x, towards the left if side is -1 and the right if it is 1.
func (f frame) verticalAxis(x, side float64, labelled bool) {
	for _, t := range f.y.ticks {
		y := f.up(t.at)
		f.rule(ink, x, y, x+side*t.length(), y)
		for i, line := range t.lines() {
			if labelled {
				f.text(line, tickSize, x+side*(tickLength+2), y-float64(i)*tickSize, (1-side)/2)
			}
		}
	}
	if !labelled {
		return
	}
	// A hanging strip is short, so its units go on a second line.
	lines := []string{f.y.Label}
	if name, units, ok := strings.Cut(f.y.Label, " ("); ok && f.hanging {
		lines = []string{name, "(" + units}
	}
	for i, line := range lines {
		room := f.height() + 1.5*lineHeight
		size := max(min(labelSize, labelSize*room/textWidth(line, labelSize)*0.99), 6.5)
		f.upright(shorten(line, size, room), size, x+side*(f.y.breadth(false)-lineHeight/2+float64(i)*(labelSize+1)), (f.bottom+f.top)/2)
	}
}

func (s *Scale) draw(c *canvas, b box, horizontal bool) {
	c.paint(b, s.Map.palette(Missing), func(y int, indices []uint8) {
		for x := range indices {
			if indices[x] = uint8(y * levels / c.pixels(b.height())); horizontal {
				indices[x] = uint8(x * levels / len(indices))
			}
		}
	})
	c.outline(b)
	if f := (frame{canvas: c, box: b, x: &s.Axis, y: &s.Axis}); horizontal {
		f.horizontalAxis(true)
	} else {
		f.verticalAxis(b.right, 1, true)
	}
}
