package koopman

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/dense"
	"github.com/thalweg/thalweg/stdlib/internal/is"
)

// The matrices of a decomposition. With z the observables in the basis and u the controls,
// as rows, a step takes z to [z u] times advance, and the states after it are [z u] times lift.
const (
	basisName   = "%basis"
	advanceName = "%advance"
	liftName    = "%lift"
)

// decomposition is a dmd or an edmd. It implements plugins.Fitter and plugins.Spectral.
type decomposition struct{ base }

// Signature implements plugins.Model.
func (d *decomposition) Signature() *plugins.Signature {
	signature := d.signature()
	signature.Fits = true
	return signature
}

func stored(name string, m *mat.Dense) *plugins.Variable {
	rows, cols := m.Dims()
	return plugins.NewVariable(name, []string{name + " row", name + " column"}, []int{rows, cols}, mat.DenseCopyOf(m).RawMatrix().Data)
}

func (b *base) matrix(name string) *mat.Dense {
	v := b.matrices.Variable(name)
	return mat.NewDense(v.Shape[0], v.Shape[1], v.Values)
}

// Fit implements plugins.Fitter.
func (d *decomposition) Fit(_ context.Context, request plugins.FitRequest) error {
	f, err := d.adopt(request)
	if err != nil {
		return err
	}
	p, err := d.pairsOf(f, request)
	if err != nil {
		return err
	}
	pool := compute.NewPool(d.threads)
	defer pool.Close()
	basis, err := d.basis(pool, f, p)
	if err != nil {
		return err
	}
	before := dense.Mul(pool, p.before, basis.T())
	var advance, lift *mat.Dense
	if d.Settings.Has("constraint") {
		if advance, err = constrained(pool, d.Settings.Text("constraint"), before, dense.Mul(pool, p.after, basis.T())); err != nil {
			return err
		}
		lift = dense.Mul(pool, advance, basis)
	} else {
		if lift, err = regress(pool, before, p); err != nil {
			return err
		}
		advance = dense.Mul(pool, lift, basis.T())
	}
	// Of the observables after a step, only the latest states are read.
	rows, cols := lift.Dims()
	latest := cols - cols/d.Settings.Int("delays")
	d.matrices = plugins.NewDataset(stored(basisName, basis), stored(advanceName, advance), stored(liftName, lift.Slice(0, rows, latest, latest+len(d.States)*f.points).(*mat.Dense)),
		plugins.NewVariable(snapshotName, f.space.Dims, f.space.Shape, nil))
	d.matrices.Variables = append(d.matrices.Variables, f.data.Coordinates(f.space.Dims)...)
	return nil
}

// regress is the matrix that best takes some coordinates and the controls to the observables after a step.
func regress(pool *compute.Pool, coordinates *mat.Dense, p *pairs) (*mat.Dense, error) {
	if p.controls != nil {
		both := &mat.Dense{}
		both.Augment(coordinates, p.controls)
		coordinates = both
	}
	inverse, err := pseudoInverse(coordinates)
	if err != nil {
		return nil, err
	}
	return dense.Mul(pool, inverse, p.after), nil
}

func (d *decomposition) basis(pool *compute.Pool, f *frame, p *pairs) (*mat.Dense, error) {
	constraint, size := d.Settings.Text("constraint"), p.before.RawMatrix().Cols
	if isLocal(constraint) && (len(f.space.Dims) != 1 || size > maxSide || size < 3) {
		return nil, dsl.Errorf("model", "%s needs snapshots along one dimension of 3 to %d points, and these lie over %v with the shape %v", constraint, maxSide, f.space.Dims, f.space.Shape)
	}
	if isLocal(constraint) || d.Type == extended && !d.Settings.Has("rank") { // a dictionary's functions may be of any size
		return identity(size, size), nil
	}
	return basisOf(pool, p, d.Settings.Int("rank"), d.Settings.Int("delays") > 1)
}

func identity(rows, cols int) *mat.Dense {
	m := mat.NewDense(rows, cols, nil)
	for i := range min(rows, cols) {
		m.Set(i, i, 1)
	}
	return m
}

// Predict implements plugins.Model. The first snapshots are given back as they are.
func (d *decomposition) Predict(_ context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	f, err := d.frameOf(inputs)
	if err != nil {
		return nil, err
	}
	delays := d.Settings.Int("delays")
	known := min(delays, f.steps)
	start, err := d.startOf(f, known)
	if err != nil {
		return nil, err
	}
	pool := compute.NewPool(d.threads)
	defer pool.Close()
	observables, controls, basis, advance := d.observables(start), d.controls(f), d.matrix(basisName), d.matrix(advanceName)
	width, rank := advance.Dims()
	drivers, z := mat.NewDense(f.lanes*f.steps, width, nil), make([]float64, rank)
	for row := range f.lanes * f.steps {
		if step := row % f.steps; step == delays-1 {
			for i := range z {
				z[i] = floats.Dot(basis.RawRowView(i), delayed(observables, row/f.steps*known+step, delays))
			}
		} else if step >= delays {
			driver := append(append(drivers.RawRowView(row)[:0], z...), controls(row)...)
			clear(z)
			for i, value := range driver {
				floats.AddScaled(z, value, advance.RawRowView(i))
			}
		}
	}
	outputs := plugins.NewDataset()
	for k, port := range d.States {
		states := dense.Mul(pool, drivers, d.matrix(liftName).Slice(0, width, k*f.points, (k+1)*f.points))
		for row := range f.lanes * f.steps {
			values := states.RawRowView(row)
			if row%f.steps < delays {
				copy(values, observables.RawRowView(row/f.steps*known + row%f.steps)[k*f.points:])
			}
			floats.AddConst(d.Centres[k], floats.ScaleTo(values, d.Scales[k], values))
		}
		outputs.Set(plugins.NewVariable(port.Name, f.dims, f.shape, states.RawMatrix().Data))
	}
	return outputs, nil
}

// startOf is the first steps of some data, from which a run starts. The states may have no gaps there.
func (b *base) startOf(f *frame, steps int) (*frame, error) {
	start, err := b.frameOf(f.data.Take(f.time.Dims[0], plugins.Positions(steps)))
	if err != nil {
		return nil, err
	}
	for _, port := range b.States {
		v := start.data.Variable(port.Name)
		if !slices.Contains(v.Dims, f.time.Dims[0]) && steps > 1 {
			return nil, dsl.Errorf("data", "the model starts from %d times, and %s does not lie along time", steps, v.Name)
		}
		if at := slices.IndexFunc(v.Values, is.NotFinite); at >= 0 {
			return nil, dsl.Errorf("data", "the run starts from %s at %s, where it has a gap. Begin the period at a time that has it", v.Name, start.data.Place(v.Dims, v.Shape, at))
		}
	}
	return start, nil
}

// Spectrum implements plugins.Spectral. Each mode has unit length in the standardised states.
func (d *decomposition) Spectrum() (*plugins.Spectrum, error) {
	advance, lift := d.matrix(advanceName), d.matrix(liftName)
	_, rank := advance.Dims()
	values, vectors, err := spectrumOf(dense.Rows(advance, 0, rank).T())
	spectrum := &plugins.Spectrum{Eigenvalues: values, Step: d.Step}
	if err != nil || d.Type != exact {
		return spectrum, err
	}
	pool := compute.NewPool(d.threads)
	defer pool.Close()
	space := d.matrices.Variable(snapshotName)
	parts := []*mat.Dense{dense.Mul(pool, vectors[0].T(), dense.Rows(lift, 0, rank)), dense.Mul(pool, vectors[1].T(), dense.Rows(lift, 0, rank))}
	spectrum.Modes = plugins.NewDataset(d.matrices.Coordinates(space.Dims)...)
	for k, port := range d.States {
		for i, suffix := range plugins.ModeSuffixes {
			v := plugins.NewVariable(port.Name+suffix, append([]string{plugins.ModeDim}, space.Dims...), append([]int{rank}, space.Shape...), nil)
			for mode := range rank {
				if length := floats.Norm([]float64{floats.Norm(parts[0].RawRowView(mode), 2), floats.Norm(parts[1].RawRowView(mode), 2)}, 2); length > 0 {
					floats.ScaleTo(v.Values[mode*space.Size():][:space.Size()], d.Scales[k]/length, parts[i].RawRowView(mode)[k*space.Size():][:space.Size()])
				}
			}
			spectrum.Modes.Set(v)
		}
	}
	return spectrum, nil
}
