package gather

import (
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/units"
	"github.com/thalweg/thalweg/plugins"
)

// variables are those of the first member, which the others must have too.
func (g *gathering) variables() []*plugins.Variable {
	if g.members == nil {
		return nil
	}
	return g.members[0].Variables
}

// isShared reports whether a variable is kept once for all the members.
func (g *gathering) isShared(v *plugins.Variable) bool {
	return v.IsDimension() || v.Coordinate && len(v.Dims) > 0 && !slices.Contains(g.settings.Texts("varying"), v.Name)
}

func (g *gathering) checkMembers() error {
	dimension := g.settings.Text("dimension")
	var scattered []string
	for _, v := range g.variables() {
		if v.Name == dimension || slices.Contains(v.Dims, dimension) {
			return dsl.Errorf("dimension", "the members already have a %s. Name the new dimension with `dimension`", dimension)
		} else if g.table.Variable(v.Name) != nil {
			return &dsl.Error{Setting: "rows", Name: v.Name, Message: v.Name + " is also a variable of the members. Rename one"}
		} else if v.Coordinate && !v.IsDimension() {
			scattered = append(scattered, v.Name)
		}
		for i, member := range g.members {
			switch other := member.Variable(v.Name); {
			case other == nil || len(member.Variables) != len(g.variables()):
				return dsl.Errorf("from", "the member %s has %s, but %s has %s. Pick the variables that all have", g.keys[0], dsl.Listing(g.members[0].Names()), g.keys[i], dsl.Listing(member.Names()))
			case other.IsText != v.IsText || len(other.Dims) != len(v.Dims) || !plugins.Subset(other.Dims, v.Dims):
				return dsl.Errorf("from", "%s differs in its type or dimensions: %v in the member %s, and %v in %s", v.Name, v.Dims, g.keys[0], other.Dims, g.keys[i])
			case other.Units != v.Units:
				if _, _, err := units.Conversion(other.Units, v.Units); err != nil || other.Units == "" || v.Units == "" {
					return dsl.Errorf("from", "%s is in %q in the member %s, but in %q in %s", v.Name, v.Units, g.keys[0], other.Units, g.keys[i])
				}
			}
		}
	}
	for _, name := range g.settings.Texts("varying") {
		if !slices.Contains(scattered, name) {
			return dsl.NoSuch("varying", "a member", "coordinate of scattered points", name, scattered)
		}
	}
	return nil
}

// stacked is the header of a variable along the new dimension.
func (g *gathering) stacked(v *plugins.Variable) (*plugins.Variable, error) {
	out := v.Header()
	if g.isShared(v) {
		return out, nil
	}
	out.Dims, out.Shape, out.Range = slices.Insert(slices.Clone(v.Dims), 0, g.settings.Text("dimension")), slices.Insert(slices.Clone(v.Shape), 0, len(g.keys)), nil
	if out.Size() > plugins.MaxElements {
		return nil, dsl.Errorf("from", "%s would have the shape %v, above the limit of %d values", v.Name, out.Shape, plugins.MaxElements)
	}
	return out, nil
}

// header leaves open the lengths of the dimensions whose coordinates are merged.
func (g *gathering) header() (*plugins.Dataset, error) {
	header := g.table.Header()
	for _, v := range g.variables() {
		out, err := g.stacked(v)
		if err != nil {
			return nil, err
		}
		out.Shape, out.Range = slices.Clone(out.Shape), nil
		for i, dim := range out.Dims {
			if g.members[0].Variable(dim) != nil {
				out.Shape[i] = plugins.UnknownLength
			}
		}
		header.Set(out)
	}
	return header, nil
}

// align puts the members on the same coordinates.
func (g *gathering) align() error {
	for _, v := range g.variables() {
		if !v.IsDimension() {
			continue
		}
		coordinates := make([]*plugins.Dataset, len(g.members))
		for i, member := range g.members {
			coordinates[i] = plugins.NewDataset(member.Variable(v.Name))
		}
		merged, err := plugins.Union(coordinates...)
		for i := 0; i < len(g.members) && err == nil; i++ {
			g.members[i], err = g.members[i].Reindex(merged.Variables[0])
		}
		if err != nil {
			return dsl.Errorf("from", "%v", err)
		}
	}
	return nil
}

func (g *gathering) stack() (*plugins.Dataset, error) {
	if err := g.align(); err != nil {
		return nil, err
	}
	dataset := plugins.NewDataset(slices.Clone(g.table.Variables)...)
	for _, v := range g.variables() {
		out, err := g.stacked(v)
		for i := 0; i < len(g.members) && err == nil; i++ {
			out, err = g.add(out, v, i)
		}
		if err != nil {
			return nil, err
		}
		dataset.Set(out)
	}
	return dataset, nil
}

// add takes in one member's values of the variable that first is the first member's of.
func (g *gathering) add(out, first *plugins.Variable, member int) (*plugins.Variable, error) {
	v, err := g.members[member].Variable(first.Name).In(first.Units)
	if err != nil {
		return nil, dsl.Errorf("from", "%v", err)
	}
	for i, dim := range v.Dims {
		if length := first.Shape[slices.Index(first.Dims, dim)]; length != v.Shape[i] {
			return nil, dsl.Errorf("from", "%s has no coordinate to match by, and has %d entries in the member %s but %d in %s", dim, length, g.keys[0], v.Shape[i], g.keys[member])
		}
	}
	switch v = v.Broadcast(first.Dims, first.Shape); {
	case !g.isShared(first) && out.IsText:
		out.Text = append(slices.Grow(out.Text, out.Size()-len(out.Text)), v.Text...)
	case !g.isShared(first):
		out.Values = append(slices.Grow(out.Values, out.Size()-len(out.Values)), v.Values...)
	case member == 0 || first.IsDimension():
		return first, nil
	default:
		union, err := plugins.Union(plugins.NewDataset(out), plugins.NewDataset(v))
		if err != nil {
			return nil, dsl.Errorf("from", "the member %s has other values of the coordinate %s than those before it. To keep each member's own, write varying = [%[2]q]", g.keys[member], v.Name)
		}
		return union.Variables[0], nil
	}
	return out, nil
}
