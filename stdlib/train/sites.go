package train

import (
	"cmp"
	"math"
	"slices"

	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/period"
)

// fewestSites is how many sites there must be to spare one for good.
const fewestSites = 5

// siteOf numbers the site of each point, if the data is records at scattered sites: that is,
// if the model reads coordinates that lie along one dimension of the targets, but are not its own.
func (e *examples) siteOf() func(at int) int {
	like, time, axis := e.target(0), period.Time(e.targets), -1
	for _, port := range e.inputPorts {
		v := e.inputs.Variable(port.Name)
		if len(v.Dims) != 1 || !v.IsCoordinate() || v.IsDimension() || time != nil && v.Dims[0] == time.Dims[0] {
			continue
		}
		own := slices.Index(like.Dims, v.Dims[0])
		if axis >= 0 && own != axis {
			return nil
		}
		axis = own
	}
	if axis < 0 || len(like.Dims) == 1 {
		return nil
	}
	stride := 1
	for _, length := range like.Shape[axis+1:] {
		stride *= length
	}
	return func(at int) int { return at / stride % like.Shape[axis] }
}

// sitesFirst moves whole sites, with about the wanted number of points, to the front of the shuffled points, and
// counts their points. A site's other values give a held-out one away, which would hide a bad fit between the sites.
// Of a single site it moves the end of the record, if a fitted model is being tuned, since that has the most to lose.
// Where the sites are too few to spare one, it also gives all the examples, to be trained on once it is known for how long.
func (e *examples) sitesFirst(wanted int, tuning bool) (held int, whole *examples) {
	siteOf := e.siteOf()
	if siteOf == nil {
		return wanted, nil
	}
	held, sites := e.groupsFirst(wanted, siteOf)
	if sites == 1 && tuning && period.Time(e.targets) != nil {
		whole = e.only(slices.Clone(e.points))
		e.latestFirst()
	} else if sites > 1 && sites < fewestSites {
		whole = e.only(slices.Clone(e.points))
		whole.shuffle()
	}
	return held, whole
}

func (e *examples) latestFirst() {
	times := e.times()
	slices.SortStableFunc(e.points, func(a, b int) int { return cmp.Compare(times[b], times[a]) })
}

// tasksFirst is sitesFirst for tasks.
func (e *examples) tasksFirst(wanted int) (held int) {
	e.shuffle()
	held, _ = e.groupsFirst(wanted, e.taskOf())
	return held
}

// groupsFirst moves the first groups that the points meet to their front, unless there is only one.
func (e *examples) groupsFirst(wanted int, groupOf func(at int) int) (held, groups int) {
	ranks := map[int]int{}
	for _, at := range e.points {
		if _, seen := ranks[groupOf(at)]; !seen {
			ranks[groupOf(at)] = len(ranks)
		}
	}
	if len(ranks) == 1 {
		return wanted, 1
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
	return len(front), len(ranks)
}

// until is a schedule cut off after some steps, with the rates that it had until then.
func until(schedule fit.Schedule, steps int) (cut fit.Schedule) {
	for _, phase := range schedule {
		if steps < phase.Steps {
			reached := (1 + math.Cos(math.Pi*float64(steps)/float64(phase.Steps))) / 2
			phase.Steps, phase.FinalRate = steps, phase.FinalRate+(phase.Rate-phase.FinalRate)*reached
		}
		if cut, steps = append(cut, phase), steps-phase.Steps; steps == 0 {
			break
		}
	}
	return cut
}
