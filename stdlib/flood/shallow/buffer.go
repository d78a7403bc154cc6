package shallow

import (
	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// Buffer holds numbers in one of two precisions.
type Buffer struct {
	Single []float32
	Double []float64
}

func newBuffer(single bool, length int) Buffer {
	if single {
		return Buffer{Single: kernel.Aligned[float32](length)}
	}
	return Buffer{Double: kernel.Aligned[float64](length)}
}

func (b *Buffer) get(i int) float64 {
	if b.Single != nil {
		return float64(b.Single[i])
	}
	return b.Double[i]
}

func (b *Buffer) set(i int, value float64) {
	if b.Single != nil {
		b.Single[i] = float32(value)
	} else {
		b.Double[i] = value
	}
}

func (b *Buffer) part(first, length int) Buffer {
	if b.Single != nil {
		return Buffer{Single: b.Single[first:][:length]}
	}
	return Buffer{Double: b.Double[first:][:length]}
}

func (b Buffer) clear() {
	clear(b.Single)
	clear(b.Double)
}

func (b Buffer) copyFrom(other Buffer) {
	copy(b.Single, other.Single)
	copy(b.Double, other.Double)
}

func (b Buffer) sum() float64 {
	sum := floats.Sum(b.Double)
	for _, value := range b.Single {
		sum += float64(value)
	}
	return sum
}

// greatest is at least 0, and NaN if any value is.
func (b Buffer) greatest() float64 { return float64(greatest(b.Single)) + greatest(b.Double) }

func greatest[T kernel.Float](values []T) (most T) {
	for _, value := range values {
		if !(value <= most) {
			if most = value; value != value {
				break
			}
		}
	}
	return most
}

// program runs on the bases from some origins.
type program func(memory *[bases]Buffer, origins *[bases]int)

func compile[T kernel.Float](steps []kernel.Step, of func(*Buffer) []T) (program, error) {
	k, err := kernel.Compile[T](kernel.Options{FlushSubnormals: true}, steps...)
	return func(memory *[bases]Buffer, origins *[bases]int) {
		var slices [bases][]T
		for base := range slices {
			slices[base] = of(&memory[base])[origins[base]:]
		}
		k.Run(slices[:]...)
	}, err
}

func (s *scheme) compile(passes []*pass) (program, error) {
	if s.Single {
		return compile(s.steps(passes), func(b *Buffer) []float32 { return b.Single })
	}
	return compile(s.steps(passes), func(b *Buffer) []float64 { return b.Double })
}
