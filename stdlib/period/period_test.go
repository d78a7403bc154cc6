package period

import (
	"fmt"
	"strings"
	"testing"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
)

func TestSelect(t *testing.T) {
	halfDays := plugins.NewCoordinate("time", []float64{0, day / 2, day, 1.5 * day, 2 * day, 2.5 * day})
	halfDays.Units = plugins.DateUnits
	data := plugins.NewDataset(halfDays, plugins.NewVariable("v", halfDays.Dims, halfDays.Shape, []float64{0, 1, 2, 3, 4, 5}))
	for want, ends := range map[string][]any{
		"[2 3]":                      {"1970-01-02", "1970-01-02"},
		"[1 2]":                      {"1970-01-01T12:00", "1970-01-02T00:00"},
		"reaches outside the record": {"1970-01-01", "1970-01-04"},
		"ends before it begins":      {"1970-01-03", "1970-01-01"},
		"write the period as dates":  {0.0, 1.0},
	} {
		selected, err := Select(dsl.NewSettings("period", ends), data)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(selected.Variable("v").Values)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%v gave %s, want %s", ends, got, want)
		}
	}
}
