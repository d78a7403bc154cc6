// Package streambed gives the temperature of a homogeneous streambed as a series.
package streambed

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/solution"
)

const (
	field = "T"
	// maxGrowth keeps rounding errors near 1e-5 of the amplitude, and maxExponent keeps the terms finite.
	maxGrowth, maxExponent = 25, 300
	// maxTerms bounds the terms of the wave at one depth, and of the transient along each axis at one time.
	maxTerms = 1e6
	// maxPairs bounds the transient's terms in all at one time.
	maxPairs = 1e8
)

// Series is solver "streambed_series".
type Series struct{}

// Schema implements plugins.Type.
func (Series) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "solver", Type: "streambed_series",
		Doc: "The exact temperature `T` of a homogeneous streambed with uniform seepage, under a river whose temperature is a sine wave.",
		Attributes: []dsl.Attribute{
			{Name: "domain", Type: dsl.DomainRef, Required: true, Doc: "Time, and a box: across from the middle of the river, then down from the surface. A column has only the depth."},
			solution.GridSetting,
			{Name: "diffusivity", Type: dsl.Number, Required: true, Min: new(0.0), Doc: "The bed's thermal conductivity over its heat capacity."},
			{Name: "velocity", Type: dsl.ListOf(dsl.Number), Required: true, Doc: "The velocity of heat along each axis of space: the Darcy flux times the water's heat capacity over the bed's."},
			{Name: "river", Type: dsl.MapOf(dsl.Number), Required: true,
				Doc: "The `mean`, `amplitude` and `period` of its temperature, and its `half_width`, by default the whole section. The bed starts at the mean, and the surface of the bank stays there."},
		}}
}

func problemOf(settings *dsl.Settings) *dsl.Problem {
	return &dsl.Problem{Domain: dsl.Get[*dsl.Domain](settings, "domain"), Fields: []string{field}}
}

func checkRiver(river *dsl.Settings) error {
	var errs []error
	valid := []string{"mean", "amplitude", "period", "half_width"}
	for _, name := range river.Names() {
		if !slices.Contains(valid, name) {
			errs = append(errs, dsl.NoSuch("river", "river", "entry", name, valid))
		}
	}
	for _, name := range valid[:3] {
		if !river.Has(name) {
			errs = append(errs, dsl.Errorf("river", "the river needs its %s", name))
		}
	}
	for _, name := range valid[2:] {
		if river.Has(name) && river.Number(name) <= 0 {
			errs = append(errs, dsl.Errorf("river", "the river's %s must be above zero", name))
		}
	}
	return errors.Join(errs...)
}

func bedOf(settings *dsl.Settings) (bed, error) {
	domain, river, velocity := problemOf(settings).Domain, settings.Map("river"), dsl.List[float64](settings, "velocity")
	s := bed{width: 1, river: 1, diffusivity: settings.Number("diffusivity"), omega: 2 * math.Pi / river.Number("period")}
	errs, space := []error{checkRiver(river)}, domain.Space
	switch {
	case domain.Time == nil || len(space) == 0 || len(space) > 2 || domain.Shape != nil || slices.ContainsFunc(domain.Axes(), func(axis dsl.Axis) bool { return axis.Periodic }):
		errs = append(errs, dsl.Errorf("domain", "the series needs time and a plain box of one or two coordinates, with no shape or periodic axis"))
	case len(space) == 2 && (space[0].Name == "z" || space[0].Name == "depth"):
		errs = append(errs, dsl.Errorf("domain", "the depth is the second coordinate of a section, so write %s before %s", space[1].Name, space[0].Name))
	case len(velocity) != len(space):
		errs = append(errs, dsl.Errorf("velocity", "velocity needs a number for each of the %d coordinates of space, and has %d", len(space), len(velocity)))
	case len(space) == 1 && river.Has("half_width"):
		errs = append(errs, dsl.Errorf("river", "a column lies wholly under the river, so it takes no half_width"))
	}
	if s.diffusivity == 0 {
		errs = append(errs, dsl.Errorf("diffusivity", "the diffusivity must be above zero"))
	}
	if err := errors.Join(errs...); err != nil {
		return s, err
	}
	s.depth, s.b = space[len(space)-1].Length(), velocity[len(space)-1]/(2*s.diffusivity)
	if len(space) == 2 {
		s.width, s.river = space[0].Length(), space[0].Length()
		if river.Has("half_width") && river.Number("half_width") < s.width {
			s.river, s.a = river.Number("half_width"), velocity[0]/(2*s.diffusivity)
		}
	}
	if s.growth() > maxGrowth || max(math.Abs(s.a)*s.width, -s.b*s.depth) > maxExponent {
		return s, dsl.Errorf("velocity", "this flow is so fast, for the diffusivity and the size of the domain, that rounding would spoil the series. Use a smaller domain, or solver \"finite_volume\"")
	}
	return s, nil
}

// Describe implements plugins.Type.
func (Series) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	_, bedErr := bedOf(request.Settings)
	plan, err := solution.Describe(request, problemOf(request.Settings), solution.Options{Work: 16})
	if plan == nil {
		return nil, errors.Join(bedErr, err)
	}
	plan.Description.Threads = 0
	return plan.Description, errors.Join(bedErr, err)
}

// fromStart measures the values along an axis from its low end.
func fromStart(axis dsl.Axis, values []float64) []float64 {
	shifted := make([]float64, len(values))
	for i, value := range values {
		shifted[i] = max(value-axis.Low, 0)
	}
	return shifted
}

// checkTerms refuses points at which the series converges too slowly.
func (s bed) checkTerms(zs, times []float64) error {
	for _, z := range zs {
		if z > 0 && s.waveModes(z) > maxTerms {
			return dsl.Errorf("grid", "a depth of %g is so near the surface that the series needs over %g terms. Use the surface itself, or a greater depth", z, maxTerms)
		}
	}
	for _, t := range times {
		if across, down := s.transientModes(t); t > 0 && (max(across, down) > maxTerms || down*max(across, float64(len(zs))) > maxPairs) {
			return dsl.Errorf("grid", "a time of %g after the start is so early that the series needs too many terms. Use the start itself, or a later time", t)
		}
	}
	return nil
}

// Run implements plugins.Stage.
func (Series) Run(ctx context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	s, err := bedOf(request.Settings)
	if err != nil {
		return nil, err
	}
	out, err := solution.Start(request, problemOf(request.Settings), solution.Options{})
	if err != nil {
		return nil, err
	}
	domain, down := out.Problem.Domain, len(out.Space)-1
	xs, zs, times := []float64{0}, fromStart(domain.Space[down], out.Space[down]), fromStart(*domain.Time, out.Times)
	if down > 0 {
		xs = fromStart(domain.Space[0], out.Space[0])
	}
	if err := s.checkTerms(zs, times); err != nil {
		return nil, err
	}
	if err := s.solve(ctx, xs, zs, times, func(time int) []float64 { return out.Slice(field, 0, time) }); err != nil {
		return nil, err
	}
	faces, river := domain.Faces(), request.Settings.Map("river")
	top := faces[slices.IndexFunc(faces, func(face dsl.Face) bool { return face.Axis == down && face.At == domain.Space[down].Low })]
	mean, amplitude := river.Number("mean"), river.Number("amplitude")
	for time, t := range times {
		values, surface := out.Slice(field, 0, time), out.Face(field, 0, time, top)
		for i, value := range values {
			values[i] = mean + amplitude*value
		}
		for i, x := range xs {
			surface[i] = mean + amplitude*s.surface(x, t)
		}
	}
	return out.Result("")
}
