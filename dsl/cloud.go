package dsl

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/spatial/kdtree"

	"github.com/thalweg/thalweg/dsl/sym"
)

// maxInterior is the most interior points that a cloud keeps. They only settle what lies inside.
const maxInterior = 4000

// Column is the values of one variable of a dataset, as numbers or as text.
type Column struct {
	Numbers []float64
	Texts   []string
	Units   string
}

// cloud is cloud(DATASET..., NAME). It is unknown until the stages that give the points have run.
func (s scope) cloud(args []cty.Value, at hcl.Range) cty.Value {
	shape := &Shape{Kind: "cloud", Outline: &Outline{}}
	if last := len(args) - 1; last > 0 && args[last].Type() == cty.String && !args[last].IsNull() {
		shape.Name, args = args[last].AsString(), args[:last]
	}
	var sources []*Handle
	axes := []string{"x", "y"}
	for _, arg := range args {
		ref, ok := unwrap[reference](arg)
		if !ok || ref.variable != "" || ref.handle.Columns == nil || !slices.Contains(ref.handle.Variables, "x") || !slices.Contains(ref.handle.Variables, "y") {
			return s.fail(at, "Invalid shape", "cloud takes whole datasets that have x, y and perhaps z, with nx, ny and nz for points on the boundary; %s is not one.", describe(arg))
		}
		if slices.Contains(ref.handle.Variables, "nz") {
			axes = []string{"x", "y", "z"}
		}
		sources, s.reads.handles = append(sources, ref.handle), append(s.reads.handles, ref.handle)
	}
	if !slices.ContainsFunc(sources, func(h *Handle) bool { return slices.Contains(h.Variables, "nx") }) {
		return s.fail(at, "Invalid shape", "A cloud needs the outward normals of its boundary points, as the variables nx, ny and perhaps nz. Use rename if they have other names.")
	}
	for _, source := range sources {
		columns, err := source.Columns()
		if err == nil && columns == nil {
			return cty.DynamicVal
		} else if err == nil {
			err = shape.addPoints(columns, axes)
		}
		if err != nil {
			return s.fail(at, "Cannot use the cloud", "%s: %s.", source.Address, err)
		}
	}
	if err := shape.finishCloud(axes); err != nil {
		return s.fail(at, "Cannot use the cloud", "%s", sentence(err.Error()))
	}
	return wrap(shape)
}

// addPoints takes each row as a point of the boundary if it has a normal, and else of the interior.
func (s *Shape) addPoints(columns map[string]Column, axes []string) error {
	o, count, units := s.Outline, len(columns["x"].Numbers), []string{}
	_, hasNormals := columns["nx"]
	for _, axis := range axes {
		for _, name := range []string{axis, pick(hasNormals, "n"+axis, axis)} {
			if len(columns[name].Numbers) != count || count == 0 {
				return fmt.Errorf("%s must have a number for each point", name)
			}
		}
		units = append(units, columns[axis].Units)
	}
	if o.Units != nil && !slices.Equal(o.Units, units) {
		return fmt.Errorf("its coordinates are in %q, and those before it in %q", units, o.Units)
	}
	o.Units = units
	labels, hasLabels := columns["face"]
	if hasLabels && len(labels.Texts)+len(labels.Numbers) != count {
		return errors.New("face must have a name for each point")
	}
	for row := range count {
		point, normal, gaps := make([]float64, len(axes)), make([]float64, len(axes)), 0
		for j, axis := range axes {
			if point[j] = columns[axis].Numbers[row]; point[j]-point[j] != 0 {
				return fmt.Errorf("point %d has no %s", row+1, axis)
			}
			if hasNormals {
				normal[j] = columns["n"+axis].Numbers[row]
				gaps += pick(math.IsNaN(normal[j]), 1, 0)
			}
		}
		if gaps > 0 && gaps < len(axes) {
			return fmt.Errorf("point %d has only part of a normal", row+1)
		} else if !normalise(normal) {
			o.Interior = append(o.Interior, point)
			continue
		} else if len(o.Pieces) == maxPieces {
			return fmt.Errorf("the boundary has more than the limit of %d points: thin it with data \"sample\"", maxPieces)
		}
		names := []string{cmp.Or(s.Name, s.Kind)}
		if labels.Texts != nil && labels.Texts[row] != "" {
			names = slices.Insert(names, 0, labels.Texts[row])
		} else if labels.Numbers != nil && !math.IsNaN(labels.Numbers[row]) {
			names = slices.Insert(names, 0, formatNumber(labels.Numbers[row]))
		}
		o.Pieces, s.Points = append(o.Pieces, Piece{[]int{len(s.Points)}, normal, o.face(names...)}), append(s.Points, point)
		if len(o.Faces) > maxFaces {
			return fmt.Errorf("face has more than the limit of %d names", maxFaces)
		}
	}
	return nil
}

// maxFaces is the most faces that a cloud may name.
const maxFaces = 1000

// finishCloud measures the spacing, and checks that the normals close the region and point out of it.
func (s *Shape) finishCloud(axes []string) error {
	o := s.Outline
	if len(o.Pieces) < 2*len(axes) {
		return fmt.Errorf("only %d points have a normal, which is too few to bound a region", len(o.Pieces))
	}
	var points kdtree.Points
	for _, point := range s.Points {
		points = append(points, point)
	}
	index, gaps := kdtree.New(points, false), make([]float64, len(s.Points))
	for i, point := range s.Points {
		// Itself, and a neighbour on each side.
		near := kdtree.NewNKeeper(2*len(axes) - 1)
		index.NearestSet(near, kdtree.Point(point))
		for _, neighbour := range near.Heap {
			gaps[i] = max(gaps[i], math.Sqrt(neighbour.Dist))
		}
	}
	slices.Sort(gaps)
	o.Spacing = gaps[len(gaps)*9/10]
	inner, stride := o.Interior, (len(o.Interior)+maxInterior-1)/maxInterior
	o.Interior = nil
	x := sym.Vars(axes...)
	level, outside := sym.NewTape(x, s.Level(x)), 0
	for i := 0; i < len(inner); i += stride {
		if o.Interior = append(o.Interior, inner[i]); level.Eval(inner[i]...)[0] > o.Spacing {
			if outside++; outside > len(inner)/stride/20 {
				return fmt.Errorf("many interior points, such as %v, lie beyond the boundary: its normals must point out of the region, and so into a hole", inner[i])
			}
		}
	}
	o.written.Clear()
	// The furthest points have normals that point away from the others.
	around, flux := &tree{}, 0.0
	around.enclose(s.Points...)
	for _, piece := range o.Pieces {
		point := s.Points[piece.Vertices[0]]
		for j := range point {
			flux += piece.Normal[j] * (pick(point[j] == around.high[j], 1.0, 0) - pick(point[j] == around.low[j], 1.0, 0))
		}
	}
	if flux <= 0 || floats.Equal(around.low, around.high) {
		return errors.New("the normals of the outermost points face inwards: they must point out of the region")
	}
	return nil
}
