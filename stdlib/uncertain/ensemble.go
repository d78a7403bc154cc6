// Package uncertain holds the models that give distributions to others: ensembles and conformal prediction.
package uncertain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/nested"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
	"github.com/thalweg/thalweg/stdlib/predict"
	"github.com/thalweg/thalweg/stdlib/probability"
)

// Ensemble is model "ensemble".
type Ensemble struct{}

// Schema implements plugins.Type.
func (Ensemble) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "model", Type: "ensemble", Doc: "The mean of fitted models, such as one network from several seeds. Its distribution is the mixture of theirs or, if they have none, " +
		"the normal one of their spread, which leaves out the noise in the data.", Attributes: []dsl.Attribute{
		{Name: "members", Type: dsl.ListOf(dsl.Model), Required: true, Doc: "The fitted stages, such as `values(train.seeds)`. It gives the outputs that they all have."},
		{Name: "draws", Type: dsl.Integer, Min: new(2.0), Max: new(1000.0), Doc: "Monte Carlo dropout: run each member this many times with its dropout on."},
		dsl.Seed,
	}}
}

// Describe implements plugins.Type.
func (Ensemble) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	refs, drawn := request.Settings.Refs("members"), request.Settings.Has("draws")
	if len(refs) == 0 || len(refs) == 1 && !drawn {
		return nil, dsl.Errorf("members", "an ensemble needs two members or more, or draws")
	}
	var errs []error
	var members []*plugins.Signature
	first := request.Model(refs[0])
	for i, ref := range refs {
		member := request.Model(ref)
		members = append(members, member)
		if problem := unfitMember(member, first, drawn); problem != "" {
			errs = append(errs, dsl.Errorf("members", "%s %s", ref, problem))
		} else if j := slices.IndexFunc(refs, func(other dsl.Ref) bool { return other.Key == ref.Key }); j < i {
			errs = append(errs, dsl.Errorf("members", "%s is the same fit as %s, so it would narrow the spread. Give each its own seed", ref, refs[j]))
		}
	}
	if errs != nil {
		return nil, errors.Join(errs...)
	}
	signature := joined(members)
	if len(signature.Outputs) == 0 {
		return nil, dsl.Errorf("members", "the members have no output in common, with the same name and units")
	}
	return &plugins.Description{Model: signature}, nil
}

// unfitMember says why a model cannot join the first member, if it cannot.
func unfitMember(member, first *plugins.Signature, drawn bool) string {
	domains := [2][]byte{}
	for i, s := range []*plugins.Signature{member, first} {
		domains[i], _ = json.Marshal(s.Domain)
	}
	switch {
	case !member.Ready:
		return "has not been fitted. List the stages that fit it, such as values(train.NAME)"
	case member.Context > 0:
		return "needs a context, which an ensemble cannot pass on"
	case drawn && (!member.Dropout || member.Layers == 0):
		return "is not a network that was trained with dropout, so it has nothing to draw"
	case member.Variances != first.Variances:
		return "and the first member differ in whether they give a distribution. All must, or none"
	case !slices.Equal(domains[0], domains[1]) || !reflect.DeepEqual(member.Fields, first.Fields):
		return "has another domain or grid than the first member"
	}
	return ""
}

// joined is the signature of a model that runs fitted ones, and gives distributions of the outputs that they share.
func joined(members []*plugins.Signature) *plugins.Signature {
	s := &plugins.Signature{Ready: true, Variances: true, Outputs: slices.Clone(members[0].Outputs), Domain: members[0].Domain, Fields: members[0].Fields}
	for _, member := range members {
		s.Outputs = slices.DeleteFunc(s.Outputs, func(port plugins.Port) bool { return !slices.Contains(member.Outputs, port) })
		for _, port := range member.Inputs {
			if !slices.Contains(plugins.PortNames(s.Inputs), port.Name) {
				s.Inputs = append(s.Inputs, port)
			}
		}
		for _, v := range member.Batch {
			if plugins.NewDataset(s.Batch...).Variable(v.Name) == nil {
				s.Batch = append(s.Batch, v)
			}
		}
		s.Stateful, s.Gaps, s.FittedTo = s.Stateful || member.Stateful, s.Gaps || member.Gaps, append(s.FittedTo, member.FittedTo...)
	}
	return s
}

// A sampler is a network that can be run with its dropout on.
type sampler interface {
	// Sampled is the model that pools some such runs.
	Sampled(draws int, seed uint64) probability.Forecaster
}

type ensemble struct {
	Draws   int                   `json:"draws,omitempty"`
	Seed    int                   `json:"seed"`
	Saved   []*plugins.SavedModel `json:"members"`
	members []plugins.Model
}

// New implements plugins.ModelType.
func (Ensemble) New(ctx context.Context, settings *dsl.Settings, host plugins.Host) (plugins.Model, error) {
	e := &ensemble{Draws: settings.Int("draws"), Seed: settings.Int("seed")}
	for _, ref := range settings.Refs("members") {
		member, err := host.Model(ctx, ref)
		if err != nil {
			return nil, err
		}
		e.members = append(e.members, member)
	}
	return e, nil
}

func memberPrefix(i int) string { return fmt.Sprintf("member%d_", i) }

// Load implements plugins.ModelType.
func (Ensemble) Load(ctx context.Context, saved *plugins.SavedModel, host plugins.Host) (plugins.Model, error) {
	e := &ensemble{}
	if err := json.Unmarshal(saved.Config, e); err != nil {
		return nil, err
	}
	for i, part := range e.Saved {
		member, err := nested.Load(ctx, host, part, saved.State, memberPrefix(i))
		if err != nil {
			return nil, err
		}
		e.members = append(e.members, member)
	}
	return e, nil
}

func (e *ensemble) Save(ctx context.Context) (saved *plugins.SavedModel, err error) {
	saved, e.Saved = &plugins.SavedModel{Type: "ensemble", State: plugins.NewDataset()}, make([]*plugins.SavedModel, len(e.members))
	for i, member := range e.members {
		if e.Saved[i], err = nested.Save(ctx, member, saved.State, memberPrefix(i)); err != nil {
			return nil, err
		}
	}
	saved.Config, err = json.Marshal(e)
	return saved, err
}

func (e *ensemble) Signature() *plugins.Signature {
	var members []*plugins.Signature
	for _, member := range e.members {
		members = append(members, member.Signature())
	}
	return joined(members)
}

func (e *ensemble) Predict(ctx context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	f, err := e.Forecast(ctx, inputs)
	if err != nil {
		return nil, err
	}
	return f.Outputs, nil
}

// run gives one member's forecast.
func (e *ensemble) run(ctx context.Context, index int, data *plugins.Dataset) (*probability.Forecast, error) {
	member := e.members[index]
	if network, ok := member.(sampler); e.Draws > 0 && !ok {
		return nil, errors.New("only a built-in network can be run with its dropout on")
	} else if e.Draws > 0 {
		member = network.Sampled(e.Draws, seeded.New(e.Seed, "draws", index).Uint64())
	}
	inputs, err := predict.For(member.Signature(), member.Signature().Inputs, data)
	if err != nil {
		return nil, err
	}
	return predict.Forecast(ctx, member, inputs)
}

func (e *ensemble) Forecast(ctx context.Context, inputs *plugins.Dataset) (*probability.Forecast, error) {
	forecasts := make([]*probability.Forecast, len(e.members))
	for i := range forecasts {
		var err error
		if forecasts[i], err = e.run(ctx, i, inputs); err != nil {
			return nil, fmt.Errorf("member %d: %w", i+1, err)
		}
	}
	signature, pooled := e.Signature(), &probability.Forecast{Outputs: plugins.NewDataset(), Laws: map[string]probability.Law{}}
	for _, port := range signature.Outputs {
		mean := *forecasts[0].Outputs.Variable(port.Name)
		if signature.Fields == nil {
			mean.Dims, mean.Shape = plugins.Dims(inputs.Variables...)
		}
		var columns [][]float64
		var mixture probability.Mixture
		for _, f := range forecasts {
			columns, mixture.Parts = append(columns, f.Outputs.Variable(port.Name).Broadcast(mean.Dims, mean.Shape).Values), append(mixture.Parts, f.Over(port.Name, &mean))
		}
		if mean.Values, pooled.Laws[port.Name] = probability.Mean(columns), mixture; mixture.Parts[0] == nil {
			pooled.Laws[port.Name] = probability.Spread(columns)
		}
		pooled.Outputs.Set(&mean)
	}
	return withRest(pooled, forecasts[0].Outputs), nil
}

// withRest passes on what else a model of whole fields gives, such as its grid.
func withRest(f *probability.Forecast, from *plugins.Dataset) *probability.Forecast {
	for _, v := range from.Variables {
		if f.Outputs.Variable(v.Name) == nil {
			f.Outputs.Set(v)
		}
	}
	return f
}
