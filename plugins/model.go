package plugins

import (
	"context"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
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
	// Initial marks an input that is read only at its first time, and may have gaps after that.
	Initial bool `json:"initial,omitempty"`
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
	// Stateful says that it runs through time, so that an output depends on earlier inputs too.
	Stateful bool `json:"stateful,omitempty"`
	// Fluxes names what a coupling may replace in a Physical model, and Components
	// is how many sets of parameters it would like when a network gives them.
	Fluxes     []string `json:"fluxes,omitempty"`
	Components int      `json:"components,omitempty"`
	// States are all that a run hands from step to step, if it can go on from saved values of them.
	States []Port `json:"states,omitempty"`
	// Layers counts a network's layers of weights.
	Layers int `json:"layers,omitempty"`
	// Hidden are the widths of a fully connected network's hidden layers.
	Hidden []int `json:"hidden,omitempty"`
	// Architecture says how those layers are joined.
	Architecture string `json:"architecture,omitempty"`
	// Constrained says that a network has properties built in, which further factors would spoil.
	// Shaped names the inputs along which it is monotone, convex or concave.
	Constrained bool     `json:"constrained,omitempty"`
	Shaped      []string `json:"shaped,omitempty"`
	// Domain is set for a model that solves equations, and so has a meaning only there.
	Domain *dsl.Domain `json:"domain,omitempty"`
	// Batch has the coordinates of a model that is one for each member of a batch.
	// Data may pick members by them; otherwise it gets all.
	Batch []*Variable `json:"batch,omitempty"`
	// Gaps says that the model has no value at some points, such as a solver's masked cells.
	Gaps bool `json:"gaps,omitempty"`
	// Fields is set for a model whose outputs do not lie over the dimensions of its inputs.
	Fields *Fields `json:"fields,omitempty"`
	// Koopman is set for a model that starts from the data's own states, and has a spectrum.
	Koopman *Koopman `json:"koopman,omitempty"`
	// Operator names the architecture of a model that an operator stage fits.
	Operator string `json:"operator,omitempty"`
	// Links names the variables that a Connected model reads besides its inputs.
	Links []string `json:"links,omitempty"`
	// Variances says that the model is Uncertain.
	Variances bool `json:"variances,omitempty"`
	// Head names the distribution that a network gives, if it is fitted by that distribution's own loss.
	// HeadWidth is how many values of the last layer each output then takes.
	Head      string `json:"head,omitempty"`
	HeadWidth int    `json:"head_width,omitempty"`
	// Generator has the widths of the network that makes a hypernetwork's weights, from its inputs on.
	Generator []int `json:"generator,omitempty"`
	// Dropout says that units are silenced at random in training.
	Dropout bool `json:"dropout,omitempty"`
	// HeldOut says that the model learns from the errors of a fitted one, so it needs observations that are not in FittedTo.
	HeldOut bool `json:"held_out,omitempty"`
	// Context is set for a model that predicts each task from some of its observations. It is the most
	// that training shows it, and Tasks, once it is fitted, names the variable that tells the tasks apart.
	Context int    `json:"context,omitempty"`
	Tasks   string `json:"tasks,omitempty"`
	// Closures are the networks among a solver's parameters, which another solver may take from it once it is fitted.
	Closures map[string]*Signature `json:"closures,omitempty"`
	// Bounds are the parameters that a search may set.
	Bounds []Bound `json:"bounds,omitempty"`
	// FittedTo is set in the description of a fitted stage, so that a score on the same observations can say so.
	FittedTo []Fit `json:"fitted_to,omitempty"`
	// Warmup is set there too. It counts the steps of the fit's warm-up, which a prediction takes over.
	Warmup int `json:"warmup,omitempty"`
}

// Fit records some observations: those to which a model was fitted, or from which a variable was derived.
type Fit struct {
	// Data is the key of the dataset that holds the variable.
	Data     string `json:"data"`
	Variable string `json:"variable"`
	// First and Last bound the period, in the units of that dataset's time.
	First float64 `json:"first"`
	Last  float64 `json:"last"`
	// Picks lists the entries that were selected along other coordinates. Any that it does not name are whole.
	Picks map[string][]string `json:"picks,omitempty"`
}

// Bound is the range of one parameter.
type Bound struct {
	Name string  `json:"name"`
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// BoundNames lists the names of the parameters.
func BoundNames(bounds []Bound) (names []string) {
	for _, bound := range bounds {
		names = append(names, bound.Name)
	}
	return names
}

// At is the value whose place in the range has a logit. A range that spans decades is taken on a log scale.
func (b Bound) At(logit sym.Expr) sym.Expr {
	return dsl.Unknown{Low: b.Low, High: b.High}.Value(sym.Scale(0.5, logit))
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
	// InputPorts and TargetPorts tell the inputs and targets from their coordinates.
	InputPorts, TargetPorts []Port
	// Weights is nil, or lies over the dimensions of the targets.
	Weights *Variable
	Seed    int
	// Tasks is empty, or names the variable that tells tasks apart.
	Tasks string
}

// Fitter is a model with a fitting rule of its own.
type Fitter interface {
	Model
	Fit(context.Context, FitRequest) error
}

// Uncertain is a model that can say how far it may be out.
type Uncertain interface {
	Model
	// Variances is Predict for the variance of each output that has one.
	Variances(ctx context.Context, inputs *Dataset) (*Dataset, error)
}

// Connected is a model of points that are joined, as on a mesh.
type Connected interface {
	Model
	// Connect shows it, before it predicts, the data that holds its Links.
	Connect(data *Dataset)
}

// Parametric is a model whose parameters can be read and set: a network's weights, or the bounded numbers that a search tries.
type Parametric interface {
	Model
	Parameters(ctx context.Context) (*Dataset, error)
	SetParameters(ctx context.Context, parameters *Dataset) error
}

// Searchable is a model that would compile itself again for each set of parameters, unless it is told of a search.
type Searchable interface {
	Parametric
	// BeginSearch promises that only its bounded parameters will change, and that one goroutine at a time will use it.
	BeginSearch()
}

// Trainable is a model that can be fitted by gradients, which a Pullback or a Differentiable supplies.
type Trainable interface {
	Parametric
	// Prepare readies an unfitted model for the data, drawing its first parameters
	// and fixing its scalers. It leaves a fitted model as it is.
	Prepare(context.Context, FitRequest) error
}

// Pullback is a model that gives vector-Jacobian products.
type Pullback interface {
	Trainable
	// Pullback takes the sensitivity of a loss to each output, and gives its
	// sensitivity to each parameter and each input.
	Pullback(ctx context.Context, inputs, sensitivity *Dataset) (parameters, toInputs *Dataset, err error)
}

// Differentiable is a model that can be written into a tensor graph, point by point.
type Differentiable interface {
	Trainable
	// Build gives one per-point row for each output. Each input is such a row,
	// and each parameter a tensor of the shape that TensorShape gives for it.
	Build(g *graph.Graph, inputs, parameters map[string]sym.Expr) ([]sym.Expr, error)
}

// Physical is a model of stores and fluxes, into whose time loop a coupling can reach.
type Physical interface {
	Differentiable
	// Wire is Build with some fluxes replaced. It also gives the stores at the start of the step.
	Wire(g *graph.Graph, inputs, parameters, replace map[string]sym.Expr) (outputs []sym.Expr, stores map[string]sym.Expr, err error)
}

// LayerAttr is the attribute of a parameter that says which layer it is in, counting from 1.
const LayerAttr = "layer"

// FrozenAttr marks a parameter that training must leave as it is.
const FrozenAttr = "frozen"

// Emitter is a network whose last layer a coupling can size and read directly, to set another model's parameters.
type Emitter interface {
	Differentiable
	// PrepareRaw is Prepare for a network without targets, whose last layer has that many values.
	PrepareRaw(request FitRequest, width int) error
	// BuildRaw gives the last layer as one tensor.
	BuildRaw(g *graph.Graph, inputs, parameters map[string]sym.Expr) sym.Expr
}

// Staged is a model whose fitted first parts can be run once, before the rest is trained.
type Staged interface {
	Model
	// Front adds what those parts give to the inputs.
	Front(ctx context.Context, inputs *Dataset) (*Dataset, error)
	// Rest is the model of those inputs. Fitting it fits the whole.
	Rest() Model
}

// TensorShape is a parameter's shape in a graph: its first dimension by all the rest.
func TensorShape(parameter *Variable) graph.Shape {
	if len(parameter.Shape) == 0 {
		return graph.Scalar
	}
	return graph.Shape{Rows: parameter.Shape[0], Cols: SizeOf(parameter.Shape[1:])}
}

// Frozen writes a fitted model into a graph with its parameters as constants and its inputs as the graph's.
func Frozen(ctx context.Context, g *graph.Graph, model Differentiable) ([]sym.Expr, error) {
	values, err := model.Parameters(ctx)
	if err != nil {
		return nil, err
	}
	parameters := map[string]sym.Expr{}
	for _, v := range values.Variables {
		parameters[v.Name] = g.Constant(TensorShape(v), v.Values)
	}
	return model.Build(g, GraphInputs(g, model.Signature().Inputs), parameters)
}

// GraphInputs declares an input of the graph for each port.
func GraphInputs(g *graph.Graph, ports []Port) map[string]sym.Expr {
	inputs := map[string]sym.Expr{}
	for _, port := range ports {
		inputs[port.Name] = g.Input(port.Name)
	}
	return inputs
}
