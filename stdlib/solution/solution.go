package solution

import (
	"encoding/json"
	"math"
	"slices"
	"sync"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/bind"
)

// Solution is a solver's result in the making. Different slices of it may be filled at once.
type Solution struct {
	Problem *dsl.Problem
	Data    *bind.Data
	// Space has the centres of the cells along each axis of space.
	Space [][]float64
	// Times are the output times, which rise. A steady problem has none, and its slices are those of time 0.
	Times []float64

	options Options
	dataset *plugins.Dataset
	mu      sync.Mutex
	faces   map[string]*plugins.Variable
}

// Start loads the grid and the data of a problem, and makes room for its result.
func Start(request plugins.RunRequest, p *dsl.Problem, options Options) (*Solution, error) {
	coordinates, err := Grid(request.Settings, p, request.Host.Dataset)
	if err != nil {
		return nil, err
	}
	data, err := bind.Load(request.Host, p)
	if err != nil {
		return nil, err
	}
	s := &Solution{Problem: p, Data: data, options: options, faces: map[string]*plugins.Variable{},
		dataset: header(p, coordinates, &data.Batch, data.Sources, options)}
	for _, c := range coordinates.Variables {
		if c.Name == dsl.TimeAxis {
			s.Times = c.Values
		} else {
			s.Space = append(s.Space, c.Values)
		}
	}
	for _, name := range Outputs(p) {
		v := s.dataset.Variable(name)
		if v.Size() > plugins.MaxElements {
			return nil, dsl.Errorf("grid", "%s would have the shape %v, above the limit of %d values", name, v.Shape, plugins.MaxElements)
		}
		v.Values = make([]float64, v.Size())
	}
	return s, nil
}

func (s *Solution) slice(v *plugins.Variable, member, time int) []float64 {
	times := max(len(s.Times), 1)
	size := len(v.Values) / (s.Data.Size() * times)
	return v.Values[(member*times+time)*size:][:size:size]
}

// Slice is where one of Outputs goes, for one member at one output time: a value for each
// cell in row-major order, or a single one if it is spaceless. NaN marks a masked cell.
func (s *Solution) Slice(name string, member, time int) []float64 {
	return s.slice(s.dataset.Variable(name), member, time)
}

func faceName(name, face string) string { return name + "@" + face }

// Face is where the values on a face of the domain go: one beside each cell that touches it, in
// row-major order. They serve only the model, which extrapolates to the faces, or parts of them, that are not filled.
func (s *Solution) Face(name string, member, time int, face dsl.Face) []float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := faceName(name, face.Name)
	if s.faces[key] == nil {
		size := s.dataset.Variable(name).Size() / len(s.Space[face.Axis])
		s.faces[key] = plugins.NewVariable(key, []string{key + " entry"}, []int{size}, slices.Repeat([]float64{math.NaN()}, size))
	}
	return s.slice(s.faces[key], member, time)
}

// Result adds the parameters that came from data, and gives the dataset and the model.
func (s *Solution) Result(summary string) (*plugins.Result, error) {
	p := s.Problem
	for _, source := range s.Data.Sources {
		if v := s.dataset.Variable(source.Name); v != nil && v.Values == nil && !v.IsText {
			if err := s.fill(v, source); err != nil {
				return nil, err
			}
		}
	}
	signature := Signature(p, &s.Data.Batch)
	record, state := config{Signature: signature}, plugins.NewDataset()
	for _, name := range Outputs(p) {
		if s.options.Fourier && sym.Smooth(p.Expand(sym.Var(name))) {
			record.Fourier = append(record.Fourier, name)
		}
		for _, face := range p.Domain.Faces() {
			if v := s.faces[faceName(name, face.Name)]; v != nil {
				state.Set(v)
			}
		}
		signature.Gaps = signature.Gaps || slices.ContainsFunc(s.dataset.Variable(name).Values, math.IsNaN)
	}
	for _, c := range signature.Batch {
		if s.dataset.Variable(c.Name) != c {
			state.Set(c)
		}
	}
	text, err := json.Marshal(record)
	saved := &plugins.SavedModel{Type: modelName, Config: text, WithDataset: true}
	if len(state.Variables) > 0 {
		saved.State = state
	}
	return &plugins.Result{Dataset: bind.WithDates(signature.Domain, s.dataset), Model: saved, Summary: summary}, err
}

func (s *Solution) fill(v *plugins.Variable, source *bind.Source) error {
	members, times, axes := 1, []float64{0}, make([][]float64, len(source.Along))
	if source.Batched {
		members = s.Data.Size()
	}
	for i, along := range source.Along {
		if along && i < len(s.Space) {
			axes[i] = s.Space[i]
		} else if along {
			times = s.Times
		}
	}
	v.Values = make([]float64, 0, v.Size())
	for member := range members {
		for i := range times {
			if len(axes) > len(s.Space) {
				axes[len(s.Space)] = times[i : i+1]
			}
			values, err := s.Data.OnGridWithGaps(source.Name, member, axes)
			if err != nil {
				return err
			}
			v.Values = append(v.Values, values...)
		}
	}
	return nil
}
