package export

import (
	"context"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats/onnx"
)

const modelExtension = ".onnx"

func notAGraph(ref dsl.Ref) error {
	return dsl.Errorf("model", "%s is not a built-in network, so it cannot be written as ONNX. Export its predictions instead", ref)
}

func describeModel(request plugins.DescribeRequest) (*plugins.Description, error) {
	ref := request.Settings.Ref("model")
	switch signature := request.Model(ref); {
	case extension(request.Settings) != modelExtension:
		return nil, dsl.Errorf("path", "a model is exported as ONNX, so the path must end in %s", modelExtension)
	case !signature.Ready:
		return nil, dsl.Errorf("model", "%s has not been fitted. Export the stage that fits it, such as train.NAME", ref)
	case signature.Derivatives == plugins.NoDerivatives:
		return nil, notAGraph(ref)
	}
	return &plugins.Description{}, nil
}

func encodeModel(ctx context.Context, request plugins.RunRequest) ([]byte, error) {
	ref := request.Settings.Ref("model")
	model, err := request.Host.Model(ctx, ref)
	if err != nil {
		return nil, err
	}
	network, ok := model.(plugins.Differentiable)
	if !ok {
		return nil, notAGraph(ref)
	}
	g := graph.New()
	outputs, err := plugins.Frozen(ctx, g, network)
	if err != nil {
		return nil, err
	}
	return onnx.Model{Graph: g, Signature: model.Signature(), Outputs: outputs, Single: request.Settings.Text("precision") == "float32"}.Encode()
}
