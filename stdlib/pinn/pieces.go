package pinn

import (
	"errors"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
)

// The most subdomains, and the most windows.
const maxSubdomains, maxWindows = 64, 200

// tiling cuts the domain's box into pieces, which each have a network. Those of one window of time are trained together, and come before later ones.
type tiling struct {
	domain *dsl.Domain
	// cuts are the places inside each axis, in rising order.
	cuts [][]float64
}

// tilingOf reads the settings `subdomains` and `windows`.
func tilingOf(settings *dsl.Settings, domain *dsl.Domain) (tiling, error) {
	t, given := tiling{domain, make([][]float64, len(domain.Axes()))}, settings.Map("subdomains")
	errs, space := make([]error, len(t.cuts)), domain.Coordinates()[:len(domain.Space)]
	for j, axis := range domain.Space {
		t.cuts[j], errs[j] = cutsOf("subdomains", given.Value(axis.Name), axis, maxSubdomains)
	}
	for _, name := range given.Names() {
		if !slices.Contains(space, name) {
			errs = append(errs, dsl.NoSuch("subdomains", domain.Address, "axis of space", name, space))
		}
	}
	if t.subdomains() > maxSubdomains {
		errs = append(errs, dsl.Errorf("subdomains", "these make %d subdomains, above the limit of %d", t.subdomains(), maxSubdomains))
	}
	if settings.Has("windows") && !hasStart(domain) {
		errs = append(errs, dsl.Errorf("windows", "%s has no first time to go on from", domain.Address))
	} else if settings.Has("windows") {
		t.cuts[len(space)], errs[len(space)] = cutsOf("windows", settings.Value("windows"), *domain.Time, maxWindows)
	}
	return t, errors.Join(errs...)
}

func hasStart(domain *dsl.Domain) bool { return domain.Time != nil && !domain.Time.Periodic }

// cutsOf takes a number of equal parts, or the places themselves.
func cutsOf(setting string, given any, axis dsl.Axis, limit int) (cuts []float64, err error) {
	valid := given == nil
	if count, ok := given.(float64); ok && count >= 1 && count <= float64(limit) && count == math.Floor(count) {
		return evenCuts(axis, int(count)), nil
	} else if places, ok := given.([]any); ok && len(places) < limit {
		last := axis.Low
		valid = !slices.ContainsFunc(places, func(item any) bool {
			place, ok := item.(float64)
			ok, last, cuts = ok && place > last && place < axis.High, place, append(cuts, place)
			return !ok
		})
	}
	if !valid {
		return nil, dsl.Errorf(setting, "give a count from 1 to %d, or a rising list of places between %s = %v and %v", limit, axis.Name, axis.Low, axis.High)
	}
	return cuts, nil
}

func evenCuts(axis dsl.Axis, count int) (cuts []float64) {
	for i := 1; i < count; i++ {
		cuts = append(cuts, axis.Low+axis.Length()*float64(i)/float64(count))
	}
	return cuts
}

// stride is the distance between the numbers of pieces that are neighbours along an axis.
func (t tiling) stride(axis int) int {
	stride := 1
	for _, cuts := range t.cuts[:axis] {
		stride *= len(cuts) + 1
	}
	return stride
}

func (t tiling) pieces() int { return t.stride(len(t.cuts)) }

func (t tiling) subdomains() int { return t.stride(len(t.domain.Space)) }

func (t tiling) windows() int { return t.pieces() / t.subdomains() }

// window lists the pieces of one window.
func (t tiling) window(index int) (pieces []int) {
	for i := range t.subdomains() {
		pieces = append(pieces, index*t.subdomains()+i)
	}
	return pieces
}

// position counts the cuts before a piece along an axis.
func (t tiling) position(piece, axis int) int {
	return piece / t.stride(axis) % (len(t.cuts[axis]) + 1)
}

// box is the extent of a piece.
func (t tiling) box(piece int) []dsl.Axis {
	axes := slices.Clone(t.domain.Axes())
	for j := range axes {
		edges, at := slices.Concat([]float64{axes[j].Low}, t.cuts[j], []float64{axes[j].High}), t.position(piece, j)
		axes[j].Low, axes[j].High = edges[at], edges[at+1]
	}
	return axes
}

// wrapped brings a value of a periodic coordinate into its range.
func wrapped(axis dsl.Axis, x sym.Expr) sym.Expr {
	if !axis.Periodic {
		return x
	}
	return sym.Sub(x, sym.Scale(axis.Length(), sym.Floor(sym.Div(sym.Sub(x, sym.Const(axis.Low)), sym.Const(axis.Length())))))
}

// before is 1 up to and on a cut.
func (t tiling) before(axis, cut int) sym.Expr {
	along := t.domain.Axes()[axis]
	return sym.LessEq(wrapped(along, sym.Var(along.Name)), sym.Const(t.cuts[axis][cut]))
}

// holds is 1 in a piece, whatever the coordinate along the ignored axis is.
func (t tiling) holds(piece, ignored int) sym.Expr {
	holds := sym.One
	for j, cuts := range t.cuts {
		if at := t.position(piece, j); j != ignored {
			if at > 0 {
				holds = sym.And(holds, sym.Not(t.before(j, at-1)))
			}
			if at < len(cuts) {
				holds = sym.And(holds, t.before(j, at))
			}
		}
	}
	return holds
}

// choose is, at each point, the expression of the piece that it lies in.
func (t tiling) choose(of func(piece int) sym.Expr) sym.Expr {
	chosen := of(0)
	for piece := 1; piece < t.pieces(); piece++ {
		chosen = sym.Where(t.holds(piece, -1), of(piece), chosen)
	}
	return chosen
}

// within restricts a rule to a piece.
func (t tiling) within(r rule, piece int) rule {
	r.holds, r.piece = sym.And(t.holds(piece, -1), r.holds), piece
	if r.place != initial && t.windows() > 1 {
		r.span = &t.box(piece)[len(t.domain.Space)]
	}
	return r
}
