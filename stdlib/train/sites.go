package train

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/stdlib/period"
)

// fewestSites is how many sites there must be to spare one.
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
func (e *examples) sitesFirst(wanted int) (held int) {
	siteOf := e.siteOf()
	if siteOf == nil {
		return wanted
	}
	ranks := map[int]int{}
	for _, at := range e.points {
		if _, seen := ranks[siteOf(at)]; !seen {
			ranks[siteOf(at)] = len(ranks)
		}
	}
	if len(ranks) < fewestSites {
		return wanted
	}
	sites := min(max(int(math.Round(float64(wanted)/float64(e.count())*float64(len(ranks)))), 1), len(ranks)-1)
	var front, back []int
	for _, at := range e.points {
		if ranks[siteOf(at)] < sites {
			front = append(front, at)
		} else {
			back = append(back, at)
		}
	}
	e.points = append(front, back...)
	return len(front)
}
