package metric

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
)

// LayerChange is metric "layer_change".
type LayerChange struct{}

// Schema implements plugins.Type.
func (LayerChange) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "metric", Type: "layer_change",
		Doc: "How far each layer's weights and biases differ between two fits of one network, which suggests the `layers` to train in a transfer. " +
			"Its values are `values`, with an entry for each layer, and `value`, the largest. Its variable is `change`, along `layer`.",
		Attributes: []dsl.Attribute{
			{Name: "from", Type: dsl.Model, Required: true, Doc: "The first fit."},
			{Name: "to", Type: dsl.Model, Required: true, Doc: "The second, which should go on from the first or share its `seed`."},
			{Name: "measure", Type: dsl.String, Default: "total", Choices: []string{"total", "each"},
				Doc: "`total` is the sum of the absolute changes over the sum of the first fit's absolute weights. `each` is the mean of each weight's own relative change, which weights near zero rule; it leaves out those that are zero."},
		}}
}

func changeDataset(changes []float64) *plugins.Dataset {
	layers := make([]float64, len(changes))
	for i := range layers {
		layers[i] = float64(i + 1)
	}
	return plugins.NewDataset(plugins.NewVariable("change", []string{"layer"}, []int{len(changes)}, changes), plugins.NewCoordinate("layer", layers))
}

// Describe implements plugins.Type.
func (LayerChange) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	var errs []error
	var models []*plugins.Signature
	for _, setting := range []string{"from", "to"} {
		ref := request.Settings.Ref(setting)
		model := request.Model(ref)
		if models = append(models, model); !model.Ready || model.Layers == 0 {
			errs = append(errs, dsl.Errorf(setting, "%s is not a fitted network", ref))
		}
	}
	if errs == nil && (models[0].Layers != models[1].Layers || !slices.Equal(models[0].Hidden, models[1].Hidden)) {
		errs = append(errs, dsl.Errorf("to", "the two networks must have the same layers, but their hidden widths are %v and %v", models[0].Hidden, models[1].Hidden))
	}
	return &plugins.Description{Dataset: changeDataset(make([]float64, models[0].Layers)).Header(), Values: []string{"value", "values"}}, errors.Join(errs...)
}

func weightsOf(ctx context.Context, request plugins.RunRequest, setting string) (weights *plugins.Dataset, layers int, err error) {
	model, err := request.Host.Model(ctx, request.Settings.Ref(setting))
	if err != nil {
		return nil, 0, err
	}
	parametric, ok := model.(plugins.Parametric)
	if !ok {
		return nil, 0, dsl.Errorf(setting, "%s does not give its weights", request.Settings.Ref(setting))
	}
	weights, err = parametric.Parameters(ctx)
	return weights, model.Signature().Layers, err
}

// Run implements plugins.Stage.
func (LayerChange) Run(ctx context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	from, layers, fromErr := weightsOf(ctx, request, "from")
	to, _, toErr := weightsOf(ctx, request, "to")
	if err := errors.Join(fromErr, toErr); err != nil {
		return nil, err
	}
	if !slices.Equal(from.Names(), to.Names()) {
		return nil, dsl.Errorf("to", "the two fits are not made of the same networks: they differ in architecture, or in their windows, subdomains or unknown functions")
	}
	changes, sizes, each := make([]float64, layers), make([]float64, layers), request.Settings.Text("measure") == "each"
	for _, before := range from.Variables {
		layer, _ := strconv.Atoi(before.Attrs[plugins.LayerAttr])
		if layer < 1 || layer > layers {
			continue
		}
		after := to.Variable(before.Name)
		if !slices.Equal(after.Shape, before.Shape) {
			return nil, dsl.Errorf("to", "the two networks differ in the shape of layer %d", layer)
		}
		for i, weight := range before.Values {
			change, size := math.Abs(after.Values[i]-weight), math.Abs(weight)
			if each && size == 0 {
				continue
			} else if each {
				change, size = change/size, 1
			}
			changes[layer-1] += change
			sizes[layer-1] += size
		}
	}
	values := make([]any, layers)
	for i, size := range sizes {
		if size == 0 {
			return nil, dsl.Errorf("from", "layer %d has no weight other than zero, so it has no relative change", i+1)
		}
		changes[i] /= size
		values[i] = changes[i]
	}
	return &plugins.Result{Dataset: changeDataset(changes), Values: map[string]any{"value": slices.Max(changes), "values": values},
		Summary: fmt.Sprintf("relative change by layer %.3g", changes)}, nil
}
