package surrogate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/dense"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
)

// basis is a field's mean and its leading empirical orthogonal functions. Fields are matrices with a row for each sample.
type basis struct {
	// mean has a gap for each cell that never has a value.
	mean []float64
	// patterns has a row for each mode, and is nil if the field does not vary.
	patterns *mat.Dense
	// shares are the modes' parts of the field's variance.
	shares []float64
	// weights say how much each cell counts, and have a mean of one. The patterns are orthonormal under them.
	weights []float64
}

// modeRule says how many modes to keep. With nothing set, it keeps all that validation may try.
type modeRule struct {
	count int
	share float64
	north bool
}

// mostTried is the most modes that validation tries.
const mostTried = 64

// kept is how many of the modes with these shares of the variance of some samples the rule keeps, and whether more could change that.
func (r modeRule) kept(shares []float64, samples int) (count int, settled bool) {
	total := 0.0
	for k, share := range shares {
		if total += share; r.share > 0 && total >= r.share {
			return k + 1, true
		}
		if r.north && k+1 < len(shares) && share-shares[k+1] <= share*math.Sqrt(2/float64(samples)) {
			return max(k, 1), true
		}
	}
	return len(shares), r.share == 0 && !r.north
}

func newBasis(pool *compute.Pool, field *mat.Dense, weights []float64, rows []int, rule modeRule, seed int) (*basis, error) {
	cells := field.RawMatrix().Cols
	b, counts := &basis{mean: slices.Repeat([]float64{math.NaN()}, cells), weights: weights}, make([]float64, cells)
	for _, row := range rows {
		for j, value := range field.RawRowView(row) {
			if math.IsNaN(value) {
				continue
			} else if counts[j]++; counts[j] == 1 {
				b.mean[j] = value
			}
			b.mean[j] += (value - b.mean[j]) / counts[j] // exact for a constant cell
		}
	}
	anomalies := b.centre(dense.Take(field, rows))
	b.weigh(anomalies, 0.5)
	total := floats.Dot(anomalies.RawMatrix().Data, anomalies.RawMatrix().Data)
	wanted := mostTried
	if rule.count > 0 {
		wanted = min(rule.count, len(rows))
	}
	for ; ; wanted *= 4 {
		values, patterns, err := dense.LeadingSVD(pool, anomalies, wanted, seeded.New(seed, "modes"))
		if err != nil || values == nil {
			return b, err
		}
		b.weigh(patterns, -0.5)
		for k, value := range values {
			values[k] = value * value / total
			if row := patterns.RawRowView(k); floats.Max(row) < -floats.Min(row) { // a mode's sign is free, so its peak points up
				floats.Scale(-1, row)
			}
		}
		if count, settled := rule.kept(values, len(rows)); settled || len(values) < wanted {
			b.patterns, b.shares = patterns, values
			return b.leading(count), nil
		}
	}
}

func (b *basis) size() int {
	if b.patterns == nil {
		return 0
	}
	return b.patterns.RawMatrix().Rows
}

// leading is the basis cut to at most so many modes.
func (b *basis) leading(count int) *basis {
	if count >= b.size() {
		return b
	}
	return &basis{b.mean, dense.Rows(b.patterns, 0, count), b.shares[:count], b.weights}
}

// centre takes the mean from a field, in place. A gap counts as the mean.
func (b *basis) centre(field *mat.Dense) *mat.Dense {
	for i := range field.RawMatrix().Rows {
		row := field.RawRowView(i)
		for j, mean := range b.mean {
			if row[j] -= mean; math.IsNaN(row[j]) {
				row[j] = 0
			}
		}
	}
	return field
}

// weigh multiplies each cell of a field by a power of its weight, in place.
func (b *basis) weigh(field *mat.Dense, power float64) {
	factors := make([]float64, len(b.weights))
	for j, weight := range b.weights {
		factors[j] = math.Pow(weight, power)
	}
	for i := 0; i < field.RawMatrix().Rows && b.weights != nil; i++ {
		floats.Mul(field.RawRowView(i), factors)
	}
}

// project gives some samples' coefficients, and the size of what the modes miss of each.
func (b *basis) project(pool *compute.Pool, field *mat.Dense, rows []int) (coefficients *mat.Dense, missed []float64) {
	const together = 384
	coefficients = mat.NewDense(len(rows), max(1, b.size()), nil)
	patterns := b.patterns
	if b.weights != nil {
		patterns = mat.DenseCopyOf(patterns)
		b.weigh(patterns, 0.5)
	}
	for part := range slices.Chunk(rows, together) {
		anomalies, own := b.centre(dense.Take(field, part)), dense.Rows(coefficients, len(missed), len(missed)+len(part))
		if b.weigh(anomalies, 0.5); patterns != nil {
			dense.AddProduct(pool, own, 1, anomalies, patterns.T())
		}
		for i := range part {
			whole, kept := anomalies.RawRowView(i), own.RawRowView(i)
			missed = append(missed, math.Sqrt(max(0, floats.Dot(whole, whole)-floats.Dot(kept, kept))))
		}
	}
	return coefficients, missed
}

// combine is the sums of some patterns, each on top of the same offset.
func combine(pool *compute.Pool, offset []float64, coefficients, patterns *mat.Dense) *mat.Dense {
	rows, _ := coefficients.Dims()
	field := mat.NewDense(rows, len(offset), slices.Repeat(offset, rows))
	dense.AddProduct(pool, field, 1, coefficients, patterns)
	return field
}

// SingularValues gives a matrix's largest, by the decomposition that finds a surrogate's modes.
func SingularValues(pool *compute.Pool, field *mat.Dense, count int) ([]float64, error) {
	values, _, err := dense.LeadingSVD(pool, field, count, seeded.New(0, "modes"))
	return values, err
}
