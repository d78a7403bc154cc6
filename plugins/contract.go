// Package plugins is the contract between the runtime and the types of block
// that it runs. Built-in types and plugins implement the same interfaces.
package plugins

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/thalweg/thalweg/dsl"
)

// Type is a type of block, such as data "file" or model "mlp".
type Type interface {
	Schema() *dsl.Schema
	// Describe checks the settings against the inputs and says what the block
	// will give, without computing it. Mistakes are returned as dsl.Error;
	// a description beside them lets the blocks that use this one be checked too.
	Describe(DescribeRequest) (*Description, error)
}

// Stage is a type whose blocks run once and are then cached.
type Stage interface {
	Type
	// Run computes the result. When the context ends, it checkpoints if it can and returns the context's error.
	Run(context.Context, RunRequest) (*Result, error)
}

// FileReader is a type whose result depends on files.
type FileReader interface {
	// Files lists them. Their contents and labels enter the key.
	Files(settings *dsl.Settings) ([]File, error)
}

// FileWriter is a type whose result is a file for the user. The runtime keeps
// Result.File in the store and puts it at the destination, again if it is deleted.
type FileWriter interface {
	// Destination is the file's path. Only its extension enters the key.
	Destination(settings *dsl.Settings) string
}

// Versioned is a type whose code is not part of this program.
type Versioned interface {
	// Identity changes whenever that code does. It enters the key.
	Identity() string
}

// File is a file that a stage reads.
type File struct {
	Path string `json:"path"`
	// Label is whatever in the file's name affects the result, such as the basin that it stands for.
	Label string `json:"label,omitempty"`
}

// DescribeRequest is the input of Type.Describe.
type DescribeRequest struct {
	Settings *dsl.Settings
	// Inputs describes every block that the settings refer to, by its key.
	Inputs map[string]*Description
}

// Dataset describes the union of the datasets or variables referred to.
func (r DescribeRequest) Dataset(refs ...dsl.Ref) *Dataset {
	union := NewDataset()
	for _, ref := range refs {
		dataset := r.Inputs[ref.Key].Dataset
		if ref.Variable != "" {
			dataset = dataset.Only(ref.Variable)
		}
		for _, v := range dataset.Variables {
			if first := union.Variable(v.Name); first != nil {
				v = eitherOf(first, v)
			}
			union.Set(v)
		}
	}
	return union
}

// Headers is Dataset in the form of Host.Dataset, for code that serves both Describe and Run.
func (r DescribeRequest) Headers(refs ...dsl.Ref) (*Dataset, error) { return r.Dataset(refs...), nil }

// Model describes the model referred to.
func (r DescribeRequest) Model(ref dsl.Ref) *Signature { return r.Inputs[ref.Key].Model }

// Description is all that a plan knows of a block.
type Description struct {
	// Dataset holds the headers of the result's variables, if it is a dataset.
	Dataset *Dataset `json:"dataset,omitempty"`
	// Parts are further datasets, which specs refer to as data.NAME.PART.
	Parts map[string]*Dataset `json:"parts,omitempty"`
	// Model is set if the block is, or gives, a model.
	Model *Signature `json:"model,omitempty"`
	// Origins lists, by variable, the variables of earlier blocks that it was derived from.
	Origins map[string][]Fit `json:"origins,omitempty"`
	// Values names what specs may read from the result, such as a metric's value.
	Values []string `json:"values,omitempty"`
	// Timed names those of the values that come from a clock. They alone may differ
	// between two runs, so they are given only by name, and results are compared without them.
	Timed []string `json:"timed,omitempty"`
	// Chosen shows the defaults that were picked for this block, as "name = value" lines.
	Chosen []string `json:"chosen,omitempty"`
	// Explain, if set, gives further such lines, which are too slow to work out for every member of a large sweep.
	Explain func() []string `json:"-"`
	// Warmup is the warm-up that was picked for a block that sets none.
	Warmup int `json:"warmup,omitempty"`
	// Threads is the most threads that the stage can use: 0 for one, AllThreads for no limit.
	Threads int  `json:"threads,omitempty"`
	Cost    Cost `json:"cost,omitzero"`
}

// Cost is what a stage knows of its own needs. Zero is unknown.
type Cost struct {
	// Bytes is its working memory, beside its inputs and its result.
	Bytes float64 `json:"bytes,omitempty"`
	// Work is in proportion to its time, among stages that differ only in their steps and the widths of their layers.
	Work float64 `json:"work,omitempty"`
}

// Choices are all the lines of Chosen and Explain.
func (d *Description) Choices() []string {
	if d.Explain == nil {
		return d.Chosen
	}
	return slices.Concat(d.Chosen, d.Explain())
}

// AllThreads marks a stage that can use as many threads as it is given.
const AllThreads = 1 << 20

// RunRequest is the input of Stage.Run.
type RunRequest struct {
	Settings *dsl.Settings
	// Description is what the stage promised.
	Description *Description
	Host        Host
}

// Result is what a stage gives. It is checked against the description, then stored.
type Result struct {
	Dataset *Dataset
	Parts   map[string]*Dataset
	Model   *SavedModel
	// File is the content of a FileWriter's file.
	File []byte
	// Values holds finite float64, string, bool, []any and map[string]any.
	Values map[string]any
	// Summary is one line for the person watching, such as why training stopped.
	Summary string
}

// SavedModel is a fitted model, complete enough for a fresh process to predict the same values.
type SavedModel struct {
	// Type names the model type that loads it.
	Type string `json:"type"`
	// Config is that type's own record of the architecture and the scalers.
	Config json.RawMessage `json:"config,omitempty"`
	// WithDataset says that the state includes the stage's dataset, which is then stored only once.
	WithDataset bool `json:"with_dataset,omitempty"`
	// State holds the weights.
	State *Dataset `json:"-"`
}

// Joined is the model with the stage's dataset in its state.
func (s *SavedModel) Joined(dataset *Dataset) *SavedModel {
	state := NewDataset(slices.Clone(dataset.Variables)...)
	if s.State != nil {
		state.Variables = append(state.Variables, s.State.Variables...)
	}
	return &SavedModel{Type: s.Type, Config: s.Config, State: state}
}

// Host is the runtime as a running stage sees it.
type Host interface {
	// Dataset loads the union of the datasets or variables referred to.
	Dataset(refs ...dsl.Ref) (*Dataset, error)
	// Model loads a model or a fitted stage, as a copy that the caller may change.
	Model(ctx context.Context, ref dsl.Ref) (Model, error)
	// Threads is the stage's share of the cores. It may change while the stage runs, and must not affect the result.
	Threads() int
	Progress(Progress)
	// Log shows a line to the person watching.
	Log(message string)
	// Checkpoint saves the state from which Resume lets a stopped run go on.
	Checkpoint(state []byte) error
	// Resume gives the last checkpoint, or nil.
	Resume() []byte
}

// Restorer is a Host that can also load the saved parts of a model.
type Restorer interface {
	Restore(ctx context.Context, saved *SavedModel) (Model, error)
}

// Timekeeper is a Host that also knows how long a stage's inputs took to make.
type Timekeeper interface {
	// Seconds is the wall time of the stage referred to, when it ran.
	Seconds(ref dsl.Ref) float64
}

// Progress says how far a stage has come.
type Progress struct {
	Phase string `json:"phase,omitempty"`
	// Done counts up to Total, which is an upper bound.
	Done  int `json:"done"`
	Total int `json:"total"`
	// Loss is zero if the stage has none.
	Loss float64 `json:"loss,omitempty"`
}
