package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/runtime"
)

// Lengths are in CSS pixels.
const (
	boxHeight   = 40.0
	letterWidth = 7.3 // of the monospaced names
	longestName = 22
	columnGap   = 36.0
	rowGap      = 10.0
)

// diagram is the graph of blocks, in columns from left to right.
type diagram struct {
	Width, Height float64
	Boxes         []*vertex
	Edges         []string
	columns       [][]*vertex
}

// vertex is a block, or else the place where edges pass through a column.
type vertex struct {
	Address, Kind, Name string
	// Class is the block's role or trouble, for the style sheet.
	Class               string
	Instances           int
	X, Y, Width, Height float64

	column        int
	needs, users  []*vertex
	before, after []*vertex // its neighbours in the next columns
}

// blocksOf merges the instances of each block. The tables of types and of trouble are by address.
func blocksOf(graph []runtime.Vertex, types, trouble map[string]string) (vertices []*vertex) {
	named := map[string]*vertex{}
	blocks := byBlock(graph, func(v runtime.Vertex) string { return v.Address })
	for _, b := range blocks {
		parts := strings.Split(b.address, ".")
		kind := parts[max(len(parts)-2, 0)]
		v := &vertex{Address: b.address, Kind: cmp.Or(types[b.members[0].Address], kind), Name: parts[len(parts)-1],
			Class: "declaration", Instances: len(b.members), Height: boxHeight}
		if len(parts) > 3 { // within a module
			v.Name = parts[len(parts)-3] + "." + v.Name
		}
		if letters := []rune(v.Name); len(letters) > longestName {
			v.Name = string(letters[:longestName-1]) + "…"
		}
		if v.Instances > 1 {
			v.Kind += fmt.Sprintf(" × %d", v.Instances)
		}
		if b.members[0].IsStage {
			v.Class = "stage"
		} else if kind == "check" || kind == "output" {
			v.Class = kind
		}
		for _, member := range b.members {
			v.Class = cmp.Or(trouble[member.Address], v.Class)
		}
		v.Width = 20 + letterWidth*max(float64(len([]rune(v.Name))), 0.8*float64(len([]rune(v.Kind))))
		named[b.address], vertices = v, append(vertices, v)
	}
	for i, b := range blocks {
		linked := map[*vertex]bool{vertices[i]: true, nil: true}
		for _, member := range b.members {
			for _, address := range member.Needs {
				if need := named[blockOf(address)]; !linked[need] {
					linked[need], vertices[i].needs, need.users = true, append(vertices[i].needs, need), append(need.users, vertices[i])
				}
			}
		}
	}
	return vertices
}

// draw lays vertices out in the manner of Sugiyama: columns by depth, then an order that crosses few edges.
func draw(vertices []*vertex) *diagram {
	d := &diagram{Boxes: vertices}
	d.fillColumns()
	for sweep := range 9 {
		columns, neighbours := slices.All(d.columns), func(v *vertex) []*vertex { return v.before }
		if sweep%2 == 1 {
			columns, neighbours = slices.Backward(d.columns), func(v *vertex) []*vertex { return v.after }
		}
		if sweep >= 6 {
			neighbours = func(v *vertex) []*vertex { return slices.Concat(v.before, v.after) }
		}
		for _, column := range columns {
			align(column, neighbours)
		}
	}
	d.place()
	for _, v := range slices.Concat(d.columns...) {
		for _, next := range v.after {
			from, to, y0, y1 := v.X+v.Width, next.X, v.Y+v.Height/2, next.Y+next.Height/2
			middle := (from + to) / 2
			d.Edges = append(d.Edges, fmt.Sprintf("M%.0f %.1fC%.0f %.1f %.0f %.1f %.0f %.1f", from, y0, middle, y0, middle-4, y1, to-5, y1))
			if next.Address == "" {
				d.Edges[len(d.Edges)-1] += fmt.Sprintf("h%.0f", next.Width+5)
			} else {
				d.Edges[len(d.Edges)-1] += "h4m-4 -3l4 3l-4 3"
			}
		}
	}
	return d
}

func (d *diagram) fillColumns() {
	var order []*vertex
	seen := map[*vertex]bool{}
	var deepen func(v *vertex)
	deepen = func(v *vertex) {
		if seen[v] {
			return
		}
		seen[v] = true
		for _, need := range v.needs {
			deepen(need)
			v.column = max(v.column, need.column+1)
		}
		order = append(order, v)
	}
	for _, v := range d.Boxes {
		deepen(v)
	}
	// A block with more users than needs moves up to them, which shortens its edges.
	for _, v := range slices.Backward(order) {
		if len(v.users) > len(v.needs) {
			v.column = max(v.column, slices.MinFunc(v.users, func(a, b *vertex) int { return a.column - b.column }).column-1)
		}
	}
	add := func(v *vertex) {
		for len(d.columns) <= v.column {
			d.columns = append(d.columns, nil)
		}
		d.columns[v.column] = append(d.columns[v.column], v)
	}
	link := func(from, to *vertex) { from.after, to.before = append(from.after, to), append(to.before, from) }
	for _, v := range order {
		add(v)
		// The long edges from one block share their way.
		way := []*vertex{v}
		for _, user := range v.users {
			for len(way) < user.column-v.column {
				next := &vertex{column: v.column + len(way)}
				add(next)
				link(way[len(way)-1], next)
				way = append(way, next)
			}
			if user.column > v.column {
				link(way[user.column-v.column-1], user)
			}
		}
	}
}

// align orders a column by where its vertices' neighbours are, and puts each as near to them as there is room.
func align(column []*vertex, neighbours func(*vertex) []*vertex) {
	for _, v := range column {
		if others := neighbours(v); len(others) > 0 {
			v.Y = -v.Height / 2
			for _, other := range others {
				v.Y += (other.Y + other.Height/2) / float64(len(others))
			}
		}
	}
	slices.SortStableFunc(column, func(a, b *vertex) int { return cmp.Compare(a.Y+a.Height/2, b.Y+b.Height/2) })
	// Vertices that would overlap form a stack, which lies where they would on average.
	type stack struct {
		top, height float64
		count       int
	}
	var stacks []stack
	for _, v := range column {
		s := stack{v.Y, v.Height + rowGap, 1}
		for len(stacks) > 0 && stacks[len(stacks)-1].top+stacks[len(stacks)-1].height > s.top {
			above := stacks[len(stacks)-1]
			count := above.count + s.count
			top := (above.top*float64(above.count) + (s.top-above.height)*float64(s.count)) / float64(count)
			s, stacks = stack{top, above.height + s.height, count}, stacks[:len(stacks)-1]
		}
		stacks = append(stacks, s)
	}
	for _, s := range stacks {
		for _, v := range column[:s.count] {
			v.Y, s.top = s.top, s.top+v.Height+rowGap
		}
		column = column[s.count:]
	}
}

// place gives each column one width, and moves the whole to the corner.
func (d *diagram) place() {
	const border = 6
	all := slices.Concat(d.columns...)
	top := slices.MinFunc(all, func(a, b *vertex) int { return cmp.Compare(a.Y, b.Y) }).Y
	x := float64(border)
	for _, column := range d.columns {
		width := 0.0
		for _, v := range column {
			width = max(width, float64(int(v.Width)))
		}
		for _, v := range column {
			v.X, v.Y, v.Width = x, float64(int(v.Y-top+border)), width
			d.Height = max(d.Height, v.Y+v.Height+border)
		}
		x += width + columnGap
	}
	d.Width = x - columnGap + border
}
