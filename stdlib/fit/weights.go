package fit

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
)

// Weights maps a model's parameters to the flat vector that optimisers work on. Frozen layers are left out of it.
type Weights struct {
	model  plugins.Parametric
	all    *plugins.Dataset
	layers []int
}

// CheckLayers checks the `layers` setting against a model.
func CheckLayers(settings *dsl.Settings, model *plugins.Signature) error {
	layers := settings.Ints("layers")
	switch {
	case !settings.Has("layers"):
	case len(layers) == 0:
		return dsl.Errorf("layers", "there must be a layer to train")
	case slices.Max(layers) > model.Layers:
		return dsl.Errorf("layers", "there is no layer %d: the model has %d", slices.Max(layers), model.Layers)
	}
	return nil
}

// WeightsOf reads a model's parameters, of which the `layers` setting chooses some.
func WeightsOf(ctx context.Context, model plugins.Parametric, settings *dsl.Settings) (*Weights, error) {
	all, err := model.Parameters(ctx)
	if err != nil {
		return nil, err
	}
	w := &Weights{model, all, settings.Ints("layers")}
	if !slices.ContainsFunc(all.Variables, w.trains) {
		return nil, errors.New("the model has no parameters to train")
	}
	return w, nil
}

func (w *Weights) trains(v *plugins.Variable) bool {
	layer, _ := strconv.Atoi(v.Attrs[plugins.LayerAttr])
	return !v.IsCoordinate() && v.Attrs[plugins.FrozenAttr] == "" && (w.layers == nil || slices.Contains(w.layers, layer))
}

// Frozen are the parameters that are not trained, with any coordinates.
func (w *Weights) Frozen() *plugins.Dataset {
	return plugins.NewDataset(slices.DeleteFunc(slices.Clone(w.all.Variables), w.trains)...)
}

// Vector is the trained parameters as they were read.
func (w *Weights) Vector() []float64 {
	vector, _ := w.Flatten(w.all, nil)
	return vector
}

// Shapes are those of the trained parameters, in the order of the vector.
func (w *Weights) Shapes() (shapes []graph.Shape) {
	for _, v := range w.all.Variables {
		if w.trains(v) {
			shapes = append(shapes, plugins.TensorShape(v))
		}
	}
	return shapes
}

// Flatten appends the variables that are named as the trained parameters are, such as their gradients.
func (w *Weights) Flatten(like *plugins.Dataset, vector []float64) ([]float64, error) {
	for _, v := range w.all.Variables {
		if !w.trains(v) {
			continue
		}
		match := like.Variable(v.Name)
		if match == nil || len(match.Values) != len(v.Values) {
			return nil, errors.New("the model gave no gradient of the right size for its parameter " + v.Name)
		}
		vector = append(vector, match.Values...)
	}
	return vector, nil
}

// Set gives the model the parameters at the start of a vector.
func (w *Weights) Set(ctx context.Context, vector []float64) error {
	updated := plugins.NewDataset()
	for _, v := range w.all.Variables {
		if w.trains(v) {
			v = new(*v)
			v.Values, vector = slices.Clone(vector[:len(v.Values)]), vector[len(v.Values):]
		}
		updated.Variables = append(updated.Variables, v)
	}
	return w.model.SetParameters(ctx, updated)
}

// Declare makes a tensor of each parameter, by name, and lists those that are trained in the order of the vector.
func (w *Weights) Declare(g *graph.Graph) (tensors map[string]sym.Expr, trained []sym.Expr) {
	tensors = map[string]sym.Expr{}
	for _, v := range w.all.Variables {
		if w.trains(v) {
			tensors[v.Name] = g.Parameter(plugins.TensorShape(v))
			trained = append(trained, tensors[v.Name])
		} else if !v.IsCoordinate() {
			tensors[v.Name] = g.Constant(plugins.TensorShape(v), v.Values)
		}
	}
	return tensors, trained
}

// SumsAndGradient are the outputs of a program that adds up each of some per-point
// terms, followed by the gradient of their total with respect to the trained tensors.
func SumsAndGradient(g *graph.Graph, terms, trained []sym.Expr) (outputs []graph.Operand) {
	total := sym.Zero
	for _, term := range terms {
		outputs = append(outputs, graph.Operand{Value: g.Total(term), Shape: graph.Scalar})
		total = sym.Add(total, g.Total(term))
	}
	for i, gradient := range g.Gradient(total, trained...) {
		outputs = append(outputs, graph.Operand{Value: gradient, Shape: g.Shape(trained[i])})
	}
	return outputs
}
