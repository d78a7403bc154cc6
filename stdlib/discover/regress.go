package discover

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
)

// equation is the rate of one target.
type equation struct {
	// terms are positions in the library.
	terms                    []int
	coefficients, deviations []float64
	// inclusion has, for every term of the library, the share of the ensemble that chose it.
	inclusion []float64
	// residual is the share of the rate that is left unexplained.
	residual float64
}

// regression weighs the sizes of window for one target.
type regression struct {
	scales []*scale
	// columns are the library's, and then the rate's.
	columns   []int
	threshold float64
	// weights are in inverse proportion to each scale's residual, and believed scales its noise down to what the residual has room for.
	weights, believed []float64
	// independent is the number of independent windows, and systematic the share of the residual that noise does not account for.
	independent, systematic float64
	// grams are the weighted sums of products of the columns in each block, and noise the part of their total that is due to noise.
	grams []*mat.Dense
	noise *mat.Dense
	// removable is the share of that part which has always left the sums positive.
	removable float64
}

// noisiest is the share of noise above which a size of window is left out.
const noisiest = 0.1

// admit keeps the scales at which some measure of the share of noise is small, or as small as it gets.
func (r *regression) admit(scales []*scale, share func(*scale) float64) {
	const fewestWindows = 8
	least, most := math.Inf(1), 0.0
	for _, s := range scales {
		most = max(most, s.independent)
	}
	scales = slices.DeleteFunc(slices.Clone(scales), func(s *scale) bool { return s.independent < min(most, fewestWindows) })
	for _, s := range scales {
		least = min(least, share(s))
	}
	r.scales = slices.DeleteFunc(scales, func(s *scale) bool { return share(s) > max(noisiest, 2*least) })
}

// noiseOfColumns is the largest share of noise in any column, for when no equation is known yet.
func (r *regression) noiseOfColumns(s *scale) (share float64) {
	for _, j := range r.columns {
		if s.gram.At(j, j) > 0 {
			share = max(share, s.noise.At(j, j)/s.gram.At(j, j))
		}
	}
	return share
}

// candidates is the problem of choosing terms. Noise in the columns would hide true terms, and reward
// false ones for cancelling it. So it is taken off, but for what keeps the sums positive despite chance.
func (r *regression) candidates(gram *mat.Dense, e *equation, prices []float64) *subset {
	for r.removable > 0.01 && !positive(less(gram, r.removable, r.noise)) {
		r.removable *= 0.85
	}
	share, last := 0.9*r.removable, len(prices)
	corrected := less(gram, share, r.noise)
	corrected.Set(last, last, corrected.At(last, last)+share*quadratic(r.noise, e, last))
	return newSubset(corrected, prices, r.threshold)
}

func less(gram *mat.Dense, share float64, noise *mat.Dense) *mat.Dense {
	rest := mat.DenseCopyOf(gram)
	floats.AddScaled(rest.RawMatrix().Data, -share, noise.RawMatrix().Data)
	return rest
}

// positive reports whether a matrix, which it spoils, is positive semi-definite to within rounding.
func positive(m *mat.Dense) bool {
	size, _ := m.Dims()
	for j := range size {
		m.Set(j, j, m.At(j, j)*(1+1e-9)+1e-300)
	}
	_, ok := lapack64.Potrf(mat.NewSymDense(size, m.RawMatrix().Data).RawSymmetric())
	return ok
}

// dropUnresolved leaves out narrow windows where wide ones show the equation to be all but exact. What
// is left in the narrow ones is then the grid's failure to resolve a front, which is no term of the law.
func (r *regression) dropUnresolved(e *equation) {
	const exact = 1e-4
	missed := func(s *scale) float64 { return r.squared(s.gram, e) / r.squared(s.gram, &equation{}) }
	least := math.Inf(1)
	for _, s := range r.scales {
		if s.independent > float64(4*len(e.terms)) {
			least = min(least, missed(s))
		}
	}
	r.scales = slices.DeleteFunc(r.scales, func(s *scale) bool {
		return least < exact && missed(s) > max(r.threshold*r.threshold, 4*least) && r.squared(s.gram, e) > 3*r.squared(s.noise, e)
	})
}

// squared is the sum of the squared residuals of an equation, given the sums of products of the columns.
func (r *regression) squared(gram *mat.Dense, e *equation) float64 {
	return quadratic(gram, e, r.columns[len(r.columns)-1])
}

func quadratic(gram *mat.Dense, e *equation, rate int) (total float64) {
	columns, factors := append(slices.Clip(e.terms), rate), append(slices.Clip(e.coefficients), -1)
	for a, first := range columns {
		for b, second := range columns {
			total += factors[a] * factors[b] * gram.At(first, second)
		}
	}
	return max(total, 0)
}

// reweigh trusts each scale as far as the equation fits it: narrow windows suffer from noise and from fronts that the grid does not resolve.
func (r *regression) reweigh(e *equation) {
	r.weights, r.believed, r.independent, r.systematic, e.residual = nil, nil, 0, 0, 0
	total := 0.0
	for _, s := range r.scales {
		rate, residual, noise := r.squared(s.gram, &equation{}), r.squared(s.gram, e), r.squared(s.noise, e)
		weight := s.independent / (residual + 1e-12*rate + math.SmallestNonzeroFloat32)
		r.weights, r.believed = append(r.weights, weight), append(r.believed, min(1, residual/(noise+math.SmallestNonzeroFloat64)))
		r.independent += s.independent
		r.systematic += weight * max(0, residual-1.5*noise)
		e.residual, total = e.residual+weight*residual, total+weight*rate
	}
	if r.systematic /= r.independent; total > 0 {
		e.residual = math.Sqrt(e.residual / total)
	}
}

// pool weighs the scales together, for the regression's own columns.
func (r *regression) pool() {
	size, _ := r.scales[0].gram.Dims()
	total := func(of func(k int, s *scale) (float64, *mat.Dense)) *mat.Dense {
		sum := mat.NewDense(size, size, nil)
		for k, s := range r.scales {
			factor, m := of(k, s)
			floats.AddScaled(sum.RawMatrix().Data, factor*r.weights[k], m.RawMatrix().Data)
		}
		return part(sum, r.columns)
	}
	r.grams, r.removable = nil, 1
	for b := range blocks {
		r.grams = append(r.grams, total(func(_ int, s *scale) (float64, *mat.Dense) { return 1, s.grams[b] }))
	}
	r.noise = total(func(k int, s *scale) (float64, *mat.Dense) { return r.believed[k], s.noise })
}

// combined adds up the sums of products, with each block counted some times.
func (r *regression) combined(times []float64) *mat.Dense {
	gram := mat.NewDense(len(r.columns), len(r.columns), nil)
	for b, count := range times {
		if count > 0 {
			floats.AddScaled(gram.RawMatrix().Data, count, r.grams[b].RawMatrix().Data)
		}
	}
	return gram
}

func part(m *mat.Dense, columns []int) *mat.Dense {
	part := mat.NewDense(len(columns), len(columns), nil)
	part.Apply(func(a, b int, _ float64) float64 { return m.At(columns[a], columns[b]) }, part)
	return part
}

// fit finds the coefficients of some terms. Noise in a term pulls its coefficient towards zero, so what it adds to the sums is taken off first.
func fit(gram, noise *mat.Dense, terms []int) *equation {
	e, columns := &equation{terms: terms}, append(slices.Clip(terms), gram.RawMatrix().Rows-1)
	gram, noise = part(gram, columns), part(noise, columns)
	for _, share := range []float64{1, 0.5, 0} { // less of it where little but noise tells two terms apart
		corrected, last := less(gram, share, noise), len(terms)
		corrected.Set(last, last, gram.At(last, last))
		s := newSubset(corrected, make([]float64, last), 1)
		if s.with(s.all()); len(s.terms()) < last && share > 0 {
			continue
		}
		e.coefficients = make([]float64, last)
		for _, j := range s.terms() {
			e.coefficients[j] = s.swept.At(j, last) * math.Sqrt(gram.At(last, last)/corrected.At(j, j))
		}
		break
	}
	return e
}

// prices say how much each term must lower the residual: by more than chance would among so many, and by a
// fixed factor where the residual is an error of the grid or the model, which other terms can always mimic in part.
func (r *regression) prices(library []term) (prices []float64) {
	const chance, mimicry, least = 4, 0.5, 0.02
	price := chance*math.Log(r.independent*float64(len(library))+1)/r.independent + mimicry*r.systematic + least
	for _, t := range library {
		prices = append(prices, price*(1+0.05*float64(t.complexity)))
	}
	return prices
}

func (p *problem) regress(ctx context.Context, scales []*scale, target int) (*equation, error) {
	const rounds = 5
	r := &regression{threshold: p.settings.Number("threshold"), columns: append(plugins.Positions(len(p.library)), len(p.library)+target)}
	e := &equation{}
	r.admit(scales, r.noiseOfColumns)
	var prices []float64
	var gram *mat.Dense
	for round := range rounds {
		if len(e.terms) > 0 {
			r.admit(scales, func(s *scale) float64 { return r.squared(s.noise, e) / r.squared(s.gram, &equation{}) })
			r.dropUnresolved(e)
		}
		if r.reweigh(e); round == 0 {
			r.systematic = 0 // with no terms yet, the residual says nothing about it
		}
		r.pool()
		gram, prices = r.combined(slices.Repeat([]float64{1}, blocks)), r.prices(p.library)
		before := e.terms
		if e = fit(gram, r.noise, r.candidates(gram, e, prices).best().terms()); round > 1 && slices.Equal(before, e.terms) {
			break
		}
	}
	members, inclusion := p.settings.Int("ensemble"), make([]float64, len(p.library))
	resample := func(member int) *mat.Dense {
		rng, times := seeded.New(p.settings.Int("seed"), "ensemble", member), make([]float64, blocks)
		for range blocks {
			times[rng.IntN(blocks)]++
		}
		return r.combined(times)
	}
	for member := 0; member < members && ctx.Err() == nil; member++ {
		for _, j := range r.candidates(resample(member), e, prices).with(e.terms).improve().terms() {
			inclusion[j]++
		}
	}
	floats.Scale(1/float64(max(members, 1)), inclusion)
	e = fit(gram, r.noise, slices.DeleteFunc(e.terms, func(j int) bool { return members > 0 && inclusion[j] < 0.5 }))
	e.inclusion, e.deviations = inclusion, make([]float64, len(e.terms))
	for member := range members {
		for at, value := range fit(resample(member), r.noise, e.terms).coefficients {
			e.deviations[at] = math.Hypot(e.deviations[at], (value-e.coefficients[at])/math.Sqrt(float64(members)))
		}
	}
	if r.reweigh(e); r.independent < float64(len(e.terms)+1) {
		return nil, dsl.Errorf("data", "the data is too short to tell the terms of %s apart", p.targets[target])
	}
	return e, ctx.Err()
}
