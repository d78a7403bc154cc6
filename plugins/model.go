package plugins

import (
	"context"

	"github.com/thalweg/thalweg/dsl"
)

// ModelType is a type of model block.
type ModelType interface {
	Type
	// New makes the model that a block declares, not yet fitted.
	New(ctx context.Context, settings *dsl.Settings, host Host) (Model, error)
	// Load restores what Model.Save gave.
	Load(ctx context.Context, saved *SavedModel, host Host) (Model, error)
}

// Port is a named input or output of a model.
type Port struct {
	Name  string `json:"name"`
	Units string `json:"units,omitempty"`
}

// PortNames lists the ports' names.
func PortNames(ports []Port) []string {
	names := make([]string, len(ports))
	for i, port := range ports {
		names[i] = port.Name
	}
	return names
}

// Ports makes a port without units for each name.
func Ports(names ...string) []Port {
	ports := make([]Port, len(names))
	for i, name := range names {
		ports[i].Name = name
	}
	return ports
}

// Derivatives says how far a model can be differentiated.
type Derivatives string

// The levels of Derivatives.
const (
	NoDerivatives Derivatives = ""
	// FirstDerivatives are vector-Jacobian products: enough to train on data.
	FirstDerivatives Derivatives = "first"
	// AllDerivatives come from a tensor graph, and are what a PINN needs.
	AllDerivatives Derivatives = "all"
)

// Signature describes a model. Its outputs lie over the dimensions of its inputs.
type Signature struct {
	// Inputs and Outputs may be empty in a model that takes them from the stage that fits it.
	Inputs  []Port `json:"inputs,omitempty"`
	Outputs []Port `json:"outputs,omitempty"`
	// Ready says that the model can predict as it is.
	Ready bool `json:"ready,omitempty"`
	// Fits says that the model has a fitting rule of its own.
	Fits        bool        `json:"fits,omitempty"`
	Derivatives Derivatives `json:"derivatives,omitempty"`
	// Layers counts a network's layers of weights.
	Layers int `json:"layers,omitempty"`
	// Bounds are the parameters that a search may set.
	Bounds []Bound `json:"bounds,omitempty"`
}

// Bound is the range of one parameter.
type Bound struct {
	Name string  `json:"name"`
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// Model is a function from named inputs to named outputs. Further abilities are optional interfaces.
type Model interface {
	Signature() *Signature
	// Predict gives the outputs over the dimensions of the inputs, which have no gaps.
	// The dataset holds the inputs and their coordinates.
	Predict(ctx context.Context, inputs *Dataset) (*Dataset, error)
	Save(ctx context.Context) (*SavedModel, error)
}

// FitRequest is the data to which a model is fitted.
type FitRequest struct {
	// Inputs and Targets share their coordinates. Only targets may have gaps.
	Inputs, Targets *Dataset
	// Weights is nil, or lies over the dimensions of the targets.
	Weights *Variable
	Seed    int
}

// Fitter is a model with a fitting rule of its own.
type Fitter interface {
	Model
	Fit(context.Context, FitRequest) error
}

// Parametric is a model whose parameters can be read and set: a network's weights, or the bounded numbers that a search tries.
type Parametric interface {
	Model
	Parameters(ctx context.Context) (*Dataset, error)
	SetParameters(ctx context.Context, parameters *Dataset) error
}

// Pullback is a model that gives vector-Jacobian products, so that it can be trained by gradients.
type Pullback interface {
	Parametric
	// Prepare readies an unfitted model for the data, drawing its first parameters and fixing its scalers.
	Prepare(context.Context, FitRequest) error
	// Pullback takes the sensitivity of a loss to each output, and gives its
	// sensitivity to each parameter and each input.
	Pullback(ctx context.Context, inputs, sensitivity *Dataset) (parameters, toInputs *Dataset, err error)
}
