package field

import "github.com/thalweg/thalweg/stdlib/compute/kernel"

// Tap is the share of a row of a tensor, From, in a row of the result, To.
type Tap struct {
	To, From int
	Weight   float64
}

// Sparse is a sparse matrix, or one for each sample.
type Sparse struct {
	rows, cols int
	patterns   []pattern
	turned     *Sparse
}

// pattern holds taps sorted by row.
type pattern struct {
	starts, from []int32
	weights      []float64
}

// NewSparse makes the matrix that takes cols rows to the given number. With several lists of taps, each sample picks one.
func NewSparse(rows, cols int, lists ...[]Tap) *Sparse {
	s := &Sparse{rows: rows, cols: cols}
	for _, taps := range lists {
		p := pattern{make([]int32, rows+2), make([]int32, len(taps)), make([]float64, len(taps))}
		for _, t := range taps {
			p.starts[t.To+2]++
		}
		for row := range rows {
			p.starts[row+2] += p.starts[row+1]
		}
		for _, t := range taps {
			p.from[p.starts[t.To+1]], p.weights[p.starts[t.To+1]] = int32(t.From), t.Weight
			p.starts[t.To+1]++
		}
		s.patterns = append(s.patterns, p)
	}
	return s
}

// Picks makes the matrix that copies the listed rows out of a number. A negative one gives zeros.
func Picks(from []int, among int) *Sparse {
	var taps []Tap
	for to, row := range from {
		if row >= 0 {
			taps = append(taps, Tap{to, row, 1})
		}
	}
	return NewSparse(len(from), among, taps)
}

// Transpose is the matrix that sends each row back to where it came from, adding up those that meet.
func (s *Sparse) Transpose() *Sparse {
	if s.turned == nil {
		lists := make([][]Tap, len(s.patterns))
		for i, p := range s.patterns {
			for row := range s.rows {
				for at := p.starts[row]; at < p.starts[row+1]; at++ {
					lists[i] = append(lists[i], Tap{int(p.from[at]), row, p.weights[at]})
				}
			}
		}
		s.turned = NewSparse(s.cols, s.rows, lists...)
		s.turned.turned = s
	}
	return s.turned
}

// gatherRows writes, or adds, some rows of the product of a pattern and x, from the first on.
func gatherRows[T kernel.Float](p pattern, first, count, cols int, to, x []T, add bool) {
	for row := range count {
		begin, end := p.starts[first+row], p.starts[first+row+1]
		from, weights, out := p.from[begin:end], p.weights[begin:end], to[row*cols:][:cols]
		switch {
		case cols == 1:
			var sum float64
			for i, source := range from {
				sum += weights[i] * float64(x[source])
			}
			if add {
				sum += float64(out[0])
			}
			out[0] = T(sum)
		case !add && len(from) == 1 && weights[0] == 1:
			copy(out, x[int(from[0])*cols:])
		default:
			if !add {
				clear(out)
			}
			for col := 0; col < cols; col += 8 { // eight sums stay in registers
				o := (*[8]T)(out[col:])
				s0, s1, s2, s3, s4, s5, s6, s7 := o[0], o[1], o[2], o[3], o[4], o[5], o[6], o[7]
				for i, source := range from {
					v, w := (*[8]T)(x[int(source)*cols+col:]), T(weights[i])
					s0, s1, s2, s3, s4, s5, s6, s7 = s0+w*v[0], s1+w*v[1], s2+w*v[2], s3+w*v[3], s4+w*v[4], s5+w*v[5], s6+w*v[6], s7+w*v[7]
				}
				o[0], o[1], o[2], o[3], o[4], o[5], o[6], o[7] = s0, s1, s2, s3, s4, s5, s6, s7
			}
		}
	}
}
