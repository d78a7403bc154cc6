package train

import (
	"cmp"
	"math"
	"slices"

	"github.com/thalweg/thalweg/stdlib/period"
)

// seasonsFirst takes points that run back from the latest. If those to be held out would span under half a year
// of a record that has every season, it puts the last weeks of each quarter of the last year first instead.
func (e *examples) seasonsFirst(held int) {
	const year = 365 * 86400
	times := e.times()
	last := times[e.points[0]]
	if time := period.Time(e.targets); time == nil || !time.IsDate() || last-times[e.points[held]] >= year/2 || last-times[e.points[e.count()-1]] < 0.99*year {
		return
	}
	rank := func(at int) float64 {
		if age := last - times[at]; age < year {
			return math.Mod(age, year/4)
		}
		return year
	}
	slices.SortStableFunc(e.points, func(a, b int) int { return cmp.Compare(rank(a), rank(b)) })
}
