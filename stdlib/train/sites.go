package train

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
	"github.com/thalweg/thalweg/stdlib/period"
)

// fewestSites is how many sites there must be to spare one in a first fit.
const fewestSites = 5

// siteAxis is the axis of a target along which its sites lie, or -1 unless the data is records at scattered sites:
// that is, unless the model reads coordinates that lie along one dimension of the target, but are not its own.
func siteAxis(ports []plugins.Port, inputs *plugins.Dataset, like *plugins.Variable) int {
	time, axis := period.Time(inputs), -1
	for _, port := range ports {
		v := inputs.Variable(port.Name)
		if v == nil || len(v.Dims) != 1 || !v.IsCoordinate() || v.IsDimension() || time != nil && v.Dims[0] == time.Dims[0] {
			continue
		}
		own := slices.Index(like.Dims, v.Dims[0])
		if axis >= 0 && own != axis {
			return -1
		}
		axis = own
	}
	if len(like.Dims) == 1 {
		return -1
	}
	return axis
}

// fewSites counts the sites if they are too few to check a network's fit between them, and is otherwise 0.
func fewSites(model *plugins.Signature, ports []plugins.Port, inputs *plugins.Dataset, like *plugins.Variable) int {
	if model.Hidden == nil || model.Stateful || like == nil {
		return 0
	}
	if axis := siteAxis(ports, inputs, like); axis >= 0 && like.Shape[axis] < fewestSites {
		return max(like.Shape[axis], 0)
	}
	return 0
}

// gentle is the default for tuning on few sites. L-BFGS moves only the weights that their errors call for, so the rest
// of the field keeps what it had learnt. Adam moves them all alike, and Broyden goes on to fit the sites to rounding.
var gentle = fit.Schedule{{Method: fit.LBFGS, Steps: 300}}

// sitesFirst moves whole sites, with about the wanted number of points, to the front of the shuffled points, and
// counts their points. A site's other values give a held-out one away, which would hide a bad fit between the sites.
// A fitted model can spare one of any two, since it has its own weights to fall back on.
func (e *examples) sitesFirst(wanted int, tuning bool) (held int) {
	like, fewest := e.target(0), fewestSites
	axis := siteAxis(e.inputPorts, e.inputs, like)
	if axis < 0 {
		return wanted
	} else if tuning {
		fewest = 2
	}
	stride := layout.Strides(like, like.Dims)[axis]
	return e.groupsFirst(wanted, fewest, func(at int) int { return at / stride % like.Shape[axis] })
}

// tasksFirst is sitesFirst for tasks.
func (e *examples) tasksFirst(wanted int) (held int) {
	e.shuffle()
	return e.groupsFirst(wanted, 2, e.taskOf())
}

// groupsFirst moves the first groups that the points meet to their front, unless there are too few.
func (e *examples) groupsFirst(wanted, fewest int, groupOf func(at int) int) (held int) {
	ranks := map[int]int{}
	for _, at := range e.points {
		if _, seen := ranks[groupOf(at)]; !seen {
			ranks[groupOf(at)] = len(ranks)
		}
	}
	if len(ranks) < fewest {
		return wanted
	}
	moved := min(max(int(math.Round(float64(wanted)/float64(e.count())*float64(len(ranks)))), 1), len(ranks)-1)
	var front, back []int
	for _, at := range e.points {
		if ranks[groupOf(at)] < moved {
			front = append(front, at)
		} else {
			back = append(back, at)
		}
	}
	e.points = append(front, back...)
	return len(front)
}
