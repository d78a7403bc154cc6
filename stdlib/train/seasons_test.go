package train

import (
	"slices"
	"testing"

	"github.com/thalweg/thalweg/plugins"
)

func TestAShortRecordHoldsOutEverySeason(t *testing.T) {
	for days, want := range map[int]int{200: 1, 730: 4, 3650: 1} {
		time := plugins.NewCoordinate("time", make([]float64, days))
		for day := range days {
			time.Values[day], time.Units = float64(day)*86400, plugins.DateUnits
		}
		e := &examples{targetPorts: plugins.Ports("q"), targets: plugins.NewDataset(plugins.NewVariable("q", time.Dims, time.Shape, nil), time), points: plugins.Positions(days)}
		slices.Reverse(e.points)
		e.seasonsFirst(days / 10)
		held, stretches := e.points[:days/10], 0
		for _, day := range held {
			if !slices.Contains(held, day-1) {
				stretches++
			}
		}
		if stretches != want || !slices.Contains(held, days-1) {
			t.Errorf("of %d days, %d stretches are held out, not %d: %v", days, stretches, want, held)
		}
	}
}
