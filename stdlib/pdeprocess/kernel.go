package pdeprocess

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/stdlib/compute"
)

// row is a form at one point, with the values of its coefficients.
type row struct {
	point, weights []float64
	terms          []term
}

// kernel is a squared exponential for each field, wrapped round any periodic axes.
type kernel struct {
	axes                []dsl.Axis
	lengths, amplitudes []float64
	// highest is the greatest order of any derivative along each axis.
	highest []int
}

// reach is how many lengths away the kernel and its derivatives are lost in rounding.
const reach = 9

// profile writes the kernel's derivatives along one axis at a distance, by Hermite's recurrence.
func (k *kernel) profile(axis int, distance float64, into []float64) {
	clear(into)
	rate, images, period := 1/k.lengths[axis], 0, k.axes[axis].Length()
	if k.axes[axis].Periodic {
		images = int(reach*k.lengths[axis]/period) + 1
	}
	for image := -images; image <= images; image++ {
		z := (distance + float64(image)*period) * rate
		if math.Abs(z) > 3*reach { // short of the subnormal numbers, which are slow
			continue
		}
		now, before := math.Exp(-z*z/2), 0.0
		for n := range into {
			into[n] += now
			now, before = -rate*(z*now+float64(n)*rate*before), now
		}
	}
}

func (k *kernel) scratch() (profiles [][]float64) {
	for _, order := range k.highest {
		profiles = append(profiles, make([]float64, 2*order+1))
	}
	return profiles
}

// covariance is that of two rows.
func (k *kernel) covariance(a, b *row, profiles [][]float64) (total float64) {
	for axis, into := range profiles {
		k.profile(axis, a.point[axis]-b.point[axis], into)
	}
	for j := range b.terms {
		for i := range a.terms {
			if left, right := &a.terms[i], &b.terms[j]; left.Field == right.Field {
				product := k.amplitudes[left.Field] * a.weights[i] * b.weights[j]
				for axis, order := range right.Orders {
					product *= float64(1-order&1*2) * profiles[axis][left.Orders[axis]+order]
				}
				total += product
			}
		}
	}
	return total
}

// between is the matrix of covariances. Without b, it is that of a with itself.
func (k *kernel) between(pool *compute.Pool, a, b []row) *mat.Dense {
	symmetric := b == nil
	if symmetric {
		b = a
	}
	m := mat.NewDense(len(a), len(b), nil)
	pool.Do(len(a), func(_, i int) {
		profiles, entries := k.scratch(), m.RawRowView(i)
		if symmetric {
			entries = entries[:i+1]
		}
		for j := range entries {
			if entries[j] = k.covariance(&a[i], &b[j], profiles); symmetric {
				m.Set(j, i, entries[j])
			}
		}
	})
	return m
}
