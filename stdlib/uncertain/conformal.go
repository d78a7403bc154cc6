package uncertain

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
	"github.com/thalweg/thalweg/stdlib/internal/nested"
	"github.com/thalweg/thalweg/stdlib/predict"
	"github.com/thalweg/thalweg/stdlib/probability"
)

// Conformal is model "conformal".
type Conformal struct{}

// Schema implements plugins.Type.
func (Conformal) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "model", Type: "conformal", Doc: "A fitted model, with a distribution taken from its errors on observations that it has not seen. " +
		"`train` fits it to those, and leaves the model's own predictions as they are.", Attributes: []dsl.Attribute{
		{Name: "model", Type: dsl.Model, Required: true, Doc: "A fitted stage, or a model that needs no fitting."},
		{Name: "per", Type: dsl.String, Doc: "A dimension, such as `basin`, whose entries each keep their own errors, so that intervals hold in each. Without it they hold on average, also for new entries."},
		{Name: "scale", Type: dsl.String, Choices: scales,
			Doc: "What the errors are taken to grow with: nothing, the size of the prediction, or the model's own spread. By default, whichever explains their sizes best."},
		{Name: "signed", Type: dsl.Bool, Default: false,
			Doc: "Keep errors above and below apart, which also corrects bias and skew. It needs independent observations: a few years of a series have a bias that later years do not."},
	}}
}

// Describe implements plugins.Type.
func (Conformal) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	settings, ref := request.Settings, request.Settings.Ref("model")
	inner := request.Model(ref)
	switch {
	case !inner.Ready:
		return nil, dsl.Errorf("model", "%s has not been fitted. Name the stage that fits it, such as train.NAME", ref)
	case inner.Context > 0:
		return nil, dsl.Errorf("model", "%s needs a context, which a conformal model cannot pass on", ref)
	case settings.Text("scale") == bySpread && !inner.Variances:
		return nil, dsl.Errorf("scale", "%s gives no distribution, so it has no spread", ref)
	}
	return &plugins.Description{Model: (&conformal{}).signature(inner)}, nil
}

type conformal struct {
	Per    string              `json:"per,omitempty"`
	Scale  string              `json:"scale,omitempty"`
	Signed bool                `json:"signed,omitempty"`
	Saved  *plugins.SavedModel `json:"model"`
	// Outputs are the targets that it was fitted to, and Records has the errors in each.
	Outputs []plugins.Port `json:"outputs"`
	Records []*record      `json:"records"`
	inner   plugins.Model
	// groups is the coordinate of Per.
	groups *plugins.Variable
}

// record is the errors in one output, in each group.
type record struct {
	Scale  string    `json:"scale"`
	Groups []*sample `json:"groups"`
}

// New implements plugins.ModelType.
func (Conformal) New(ctx context.Context, settings *dsl.Settings, host plugins.Host) (plugins.Model, error) {
	inner, err := host.Model(ctx, settings.Ref("model"))
	return &conformal{Per: settings.Text("per"), Scale: settings.Text("scale"), Signed: settings.Bool("signed"), inner: inner}, err
}

const innerPrefix, groupPrefix = "model_", "per_"

func scoresName(output int) string { return fmt.Sprint("scores", output) }

// Load implements plugins.ModelType.
func (Conformal) Load(ctx context.Context, saved *plugins.SavedModel, host plugins.Host) (_ plugins.Model, err error) {
	c := &conformal{}
	if err := json.Unmarshal(saved.Config, c); err != nil {
		return nil, err
	}
	for i, r := range c.Records {
		scores := saved.State.Variable(scoresName(i)).Values
		for _, s := range r.Groups {
			s.scores, scores = scores[:s.Count], scores[s.Count:]
		}
	}
	c.groups = nested.Unpack(saved.State, groupPrefix).Variable(c.Per)
	c.inner, err = nested.Load(ctx, host, c.Saved, saved.State, innerPrefix)
	return c, err
}

func (c *conformal) Save(ctx context.Context) (saved *plugins.SavedModel, err error) {
	saved = &plugins.SavedModel{Type: "conformal", State: plugins.NewDataset()}
	if c.Saved, err = nested.Save(ctx, c.inner, saved.State, innerPrefix); err != nil {
		return nil, err
	}
	for i, r := range c.Records {
		var scores []float64
		for _, s := range r.Groups {
			scores = append(scores, s.scores...)
		}
		saved.State.Set(plugins.NewVariable(scoresName(i), []string{scoresName(i) + "_rank"}, []int{len(scores)}, scores))
	}
	if c.groups != nil {
		nested.Pack(saved.State, plugins.NewDataset(c.groups), groupPrefix)
	}
	saved.Config, err = json.Marshal(c)
	return saved, err
}

func (c *conformal) Signature() *plugins.Signature { return c.signature(c.inner.Signature()) }

func (c *conformal) signature(inner *plugins.Signature) *plugins.Signature {
	s := joined([]*plugins.Signature{inner})
	if s.Fits, s.HeldOut, s.Ready = true, true, c.Records != nil; s.Ready {
		s.Outputs = c.Outputs
	}
	return s
}

func (c *conformal) Predict(ctx context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	return c.inner.Predict(ctx, inputs)
}

// Fit implements plugins.Fitter.
func (c *conformal) Fit(ctx context.Context, request plugins.FitRequest) error {
	f, err := predict.Forecast(ctx, c.inner, request.Inputs)
	if err != nil {
		return err
	}
	if c.groups = request.Targets.Variable(c.Per); c.Per != "" && (c.groups == nil || !c.groups.IsDimension()) {
		dims, _ := plugins.Dims(request.Targets.Variables...)
		return dsl.NoSuch("model", "the data", "dimension with a coordinate", c.Per, dims)
	}
	c.Outputs, c.Records = request.TargetPorts, nil
	for _, port := range request.TargetPorts {
		r, err := c.recordOf(f, request.Targets, port.Name)
		if err != nil {
			return err
		}
		c.Records = append(c.Records, r)
	}
	return nil
}

func (c *conformal) recordOf(f *probability.Forecast, targets *plugins.Dataset, name string) (best *record, err error) {
	observed, predicted := targets.Variable(name), f.Outputs.Variable(name)
	if dims, shape := plugins.Dims(predicted, observed); len(dims) != len(observed.Dims) || plugins.SizeOf(shape) != observed.Size() {
		return nil, dsl.Errorf("targets", "the model gives %s over %v with the shape %v, and the data has it over %v with the shape %v", name, predicted.Dims, predicted.Shape, observed.Dims, observed.Shape)
	}
	predicted = predicted.Broadcast(observed.Dims, observed.Shape)
	groupOf, err := c.groupsOf(observed, targets)
	if err != nil {
		return nil, err
	}
	points := make([][]int, slices.Max(groupOf)+1)
	for at, value := range observed.Values {
		if !math.IsNaN(value - predicted.Values[at]) {
			points[groupOf[at]] = append(points[groupOf[at]], at)
		}
	}
	if !slices.ContainsFunc(points, func(group []int) bool { return group != nil }) {
		return nil, dsl.Errorf("targets", "%s is observed only where the model has no value", name)
	}
	// The cells of one field are not separate observations.
	along := observed
	if fields := c.inner.Signature().Fields; fields != nil {
		cells, _ := plugins.Dims(fields.Gives.Variables...)
		along = layout.Without(observed, cells...)
	}
	law, least := f.Over(name, observed), math.Inf(1)
	for _, scale := range scales {
		if c.Scale != "" && scale != c.Scale || scale == bySpread && law == nil {
			continue
		}
		r, cost := &record{Scale: scale}, 0.0
		for _, group := range points {
			s, own := newSample(ruler{scale, predicted.Values, law}, observed, group, along.Dims, c.Signed)
			r.Groups, cost = append(r.Groups, s), cost+own
		}
		if cost < least || best == nil {
			best, least = r, cost
		}
	}
	return best, nil
}

// groupsOf numbers the group of each point of a variable.
func (c *conformal) groupsOf(like *plugins.Variable, data *plugins.Dataset) ([]int, error) {
	if c.Per == "" {
		return make([]int, like.Size()), nil
	}
	wanted := data.Variable(c.Per)
	if wanted == nil || !plugins.Subset(wanted.Dims, like.Dims) {
		return nil, dsl.Errorf("data", "the intervals were fitted for each %s, so the model's inputs must say which it is", c.Per)
	}
	positions, err := c.groups.Locate(wanted)
	if err != nil {
		return nil, err
	}
	if at := slices.Index(positions, plugins.Gap); at >= 0 {
		return nil, dsl.Errorf("data", "the intervals were fitted for each %s, and have not seen %s. Without per, they serve new ones too", c.Per, wanted.Label(at))
	}
	groups := layout.Offsets(wanted, like.Dims, like.Shape)
	for at, offset := range groups {
		groups[at] = positions[offset]
	}
	return groups, nil
}

func (c *conformal) Forecast(ctx context.Context, inputs *plugins.Dataset) (*probability.Forecast, error) {
	inner, err := predict.Forecast(ctx, c.inner, inputs)
	if err != nil {
		return nil, err
	}
	f := &probability.Forecast{Outputs: plugins.NewDataset(), Laws: map[string]probability.Law{}}
	for i, port := range c.Outputs {
		v, r := inner.Outputs.Variable(port.Name), c.Records[i]
		law := &calibrated{ruler: ruler{r.Scale, v.Values, inner.Laws[port.Name]}, samples: r.Groups}
		if law.groupOf, err = c.groupsOf(v, plugins.NewDataset(slices.Concat(inputs.Variables, inner.Outputs.Variables)...)); err != nil {
			return nil, err
		}
		used := map[int]bool{}
		for _, group := range law.groupOf {
			used[group] = true
		}
		for _, group := range slices.Sorted(maps.Keys(used)) {
			if count := r.Groups[group].Count; law.of == "" || count < law.fewest {
				if law.fewest, law.of = count, port.Name; c.Per != "" {
					law.of += fmt.Sprintf(" at %s = %s", c.Per, c.groups.Label(group))
				}
			}
		}
		if err := law.Check(0.5); err != nil {
			return nil, err
		}
		f.Outputs.Set(v)
		f.Laws[port.Name] = law
	}
	return withRest(f, inner.Outputs), nil
}
