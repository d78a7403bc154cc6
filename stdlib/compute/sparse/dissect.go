package sparse

import "slices"

// front is a set of cells that are eliminated together, once those of its two parts have been.
type front struct {
	// from and to bound its own unknowns in the order of elimination. rim lists the later ones that they come to touch.
	from, to int32
	rim      []int32
	parts    []*front
	factors
}

// dissection is an order of elimination that keeps the factors sparse: each region is cut in two, and the cut goes last.
type dissection struct {
	// order lists the unknowns as they are eliminated, and place is its inverse.
	order, place []int32
	// depths groups the fronts by their distance from the first cut.
	depths [][]*front
	// entries and operations measure the factorisation.
	entries, operations float64
}

// dissector holds the graph of cells while it is being cut.
type dissector struct {
	*dissection
	a, mirror *Matrix
	fields    int32
	// mark is the number of the last search that may visit a cell, or that has if it is negative.
	mark     []int32
	searches int32
}

// smallestCut is the number of unknowns below which a region is left whole.
const smallestCut = 24

func dissect(a *Matrix, fields int) *dissection {
	d := &dissector{dissection: &dissection{place: make([]int32, a.N)}, a: a, mirror: a.Transpose(), fields: int32(fields), mark: make([]int32, a.N/fields)}
	cells := make([]int32, len(d.mark))
	for i := range cells {
		cells[i] = int32(i)
	}
	d.cut(cells, 0)
	for _, fronts := range slices.Backward(d.depths) {
		for _, f := range fronts {
			d.findRim(f)
			own, rim := float64(f.to-f.from), float64(len(f.rim))
			d.entries += own * (own + 2*rim)
			d.operations += 2 * own * (own*own/3 + own*rim + rim*rim)
		}
	}
	return d.dissection
}

// neighbours visits the unknowns that some rows, or their columns, touch.
func (d *dissector) neighbours(from, to int32, visit func(j int32)) {
	for _, m := range [2]*Matrix{d.a, d.mirror} {
		for _, j := range m.Cols[m.RowStart[from]:m.RowStart[to]] {
			visit(j)
		}
	}
}

// layers orders a region by distance from one of its cells, and says where each distance starts. Each layer parts those before it from those after.
func (d *dissector) layers(cells []int32, start int32) (ordered []int32, starts []int) {
	d.searches++
	for _, cell := range cells {
		d.mark[cell] = d.searches
	}
	ordered = make([]int32, 0, len(cells))
	reach := func(j int32) {
		if cell := j / d.fields; d.mark[cell] == d.searches {
			d.mark[cell], ordered = -d.searches, append(ordered, cell)
		}
	}
	reach(start * d.fields)
	for done, unjoined := 0, 0; done < len(cells); {
		for ; done == len(ordered); unjoined++ {
			reach(cells[unjoined] * d.fields)
		}
		starts = append(starts, done)
		for end := len(ordered); done < end; done++ {
			d.neighbours(ordered[done]*d.fields, (ordered[done]+1)*d.fields, reach)
		}
	}
	return ordered, append(starts, len(cells))
}

func (d *dissector) cut(cells []int32, depth int) *front {
	f := new(front)
	if len(cells) > 2 && len(cells)*int(d.fields) > smallestCut {
		// The second search starts from a far corner, which makes the layers many and thin.
		ordered, _ := d.layers(cells, cells[0])
		ordered, starts := d.layers(cells, ordered[len(cells)-1])
		after, _ := slices.BinarySearch(starts, len(cells)/2+1)
		for _, part := range [2][]int32{ordered[:starts[after-1]], ordered[starts[after]:]} {
			if len(part) > 0 {
				f.parts = append(f.parts, d.cut(part, depth+1))
			}
		}
		cells = ordered[starts[after-1]:starts[after]]
	}
	f.from = int32(len(d.order))
	for _, cell := range cells {
		for i := cell * d.fields; i < (cell+1)*d.fields; i++ {
			d.place[i], d.order = int32(len(d.order)), append(d.order, i)
		}
	}
	f.to = int32(len(d.order))
	for len(d.depths) <= depth {
		d.depths = append(d.depths, nil)
	}
	d.depths[depth] = append(d.depths[depth], f)
	return f
}

func (d *dissector) findRim(f *front) {
	var rim []int32
	include := func(place int32) {
		if place >= f.to {
			rim = append(rim, place)
		}
	}
	for _, part := range f.parts {
		for _, place := range part.rim {
			include(place)
		}
	}
	for _, i := range d.order[f.from:f.to] {
		d.neighbours(i, i+1, func(j int32) { include(d.place[j]) })
	}
	slices.Sort(rim)
	f.rim = slices.Clone(slices.Compact(rim))
}
