// Package stdlib lists the built-in types of block.
package stdlib

import (
	"slices"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/calibrate"
	"github.com/thalweg/thalweg/stdlib/catchments"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
	"github.com/thalweg/thalweg/stdlib/coupling"
	"github.com/thalweg/thalweg/stdlib/derive"
	"github.com/thalweg/thalweg/stdlib/discover"
	"github.com/thalweg/thalweg/stdlib/export"
	"github.com/thalweg/thalweg/stdlib/file"
	"github.com/thalweg/thalweg/stdlib/finitevolume"
	"github.com/thalweg/thalweg/stdlib/flood"
	"github.com/thalweg/thalweg/stdlib/gather"
	"github.com/thalweg/thalweg/stdlib/grid"
	"github.com/thalweg/thalweg/stdlib/inverse"
	"github.com/thalweg/thalweg/stdlib/koopman"
	"github.com/thalweg/thalweg/stdlib/metric"
	"github.com/thalweg/thalweg/stdlib/navierstokes"
	"github.com/thalweg/thalweg/stdlib/nn"
	"github.com/thalweg/thalweg/stdlib/operator"
	"github.com/thalweg/thalweg/stdlib/pdeprocess"
	"github.com/thalweg/thalweg/stdlib/pinn"
	"github.com/thalweg/thalweg/stdlib/plot"
	"github.com/thalweg/thalweg/stdlib/predict"
	"github.com/thalweg/thalweg/stdlib/randomfield"
	"github.com/thalweg/thalweg/stdlib/regress"
	"github.com/thalweg/thalweg/stdlib/routing"
	"github.com/thalweg/thalweg/stdlib/sample"
	"github.com/thalweg/thalweg/stdlib/solution"
	"github.com/thalweg/thalweg/stdlib/spectral"
	"github.com/thalweg/thalweg/stdlib/streambed"
	"github.com/thalweg/thalweg/stdlib/surrogate"
	"github.com/thalweg/thalweg/stdlib/system"
	"github.com/thalweg/thalweg/stdlib/train"
	"github.com/thalweg/thalweg/stdlib/uncertain"
	"github.com/thalweg/thalweg/stdlib/vic"
)

// Types are the built-in stages and models.
func Types() []plugins.Type {
	return slices.Concat([]plugins.Type{
		calibrate.Stage{},
		calibrate.Table{},
		catchments.CamelsUS(),
		catchments.Caravan(),
		vic.Stage{},
		file.Stage{},
		gather.Stage{},
		grid.Stage{},
		derive.Stage{},
		discover.Stage{},
		sample.Stage{},
		sample.Split{},
		randomfield.Stage{},
		export.Stage{},
		finitevolume.Stage{},
		inverse.Type{Method: finitevolume.Stage{}},
		solution.Type{},
		surrogate.Stage{},
		surrogate.Type{},
		metric.LayerChange{},
		navierstokes.Stage{},
		nn.MLP{},
		nn.Hypernetwork{},
		nn.NeuralProcess{},
		operator.FNO,
		operator.Wavelet,
		operator.DeepONet,
		operator.UNet,
		operator.ConvLSTM,
		operator.Graph,
		operator.Stage{},
		pdeprocess.Type{},
		pinn.Stage{},
		pinn.Type{},
		predict.Stage{},
		routing.Lohmann{},
		routing.MuskingumCunge{},
		spectral.Stage{},
		inverse.Type{Method: spectral.Stage{}},
		streambed.Series{},
		train.Stage{},
		uncertain.Conformal{},
		uncertain.Ensemble{},
	}, nn.RecurrentTypes(), regress.Types(), coupling.Types(), koopman.Types(), metric.Types(), system.Types(), flood.Types(), plot.Types())
}

// Backend names the instruction set that the built-in types compute with.
func Backend() string { return string(kernel.Default()) }

// BackendShortfall says why that is not the one that a user would expect, or is empty.
func BackendShortfall() string { return kernel.Shortfall() }
