package derive

import (
	"errors"
	"fmt"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
)

func lagName(name string, steps int) string {
	if steps < 0 {
		return fmt.Sprint(name, "_lead", -steps)
	}
	return fmt.Sprint(name, "_lag", steps)
}

// lag shifts by time and not by row, so an absent row gives a gap.
func (d *derivation) lag() error {
	given := d.settings.Map("lag")
	if len(given.Names()) == 0 {
		return nil
	}
	t, err := d.timeline("lag")
	if err != nil {
		return err
	}
	back, ahead, err := d.checkLags(given, t)
	if err != nil {
		return err
	}
	var slots, kept []int
	source := plugins.NewDataset(slices.Clone(d.data.Variables)...)
	if d.planning {
		d.resize(t.Name, plugins.UnknownLength)
	} else {
		var odd int
		if slots, odd = t.slots(); slots == nil {
			return t.uneven("lag", "a lag", odd)
		}
		kept = slices.DeleteFunc(plugins.Positions(len(slots)), func(i int) bool { return slots[i] < back || slots[i]+ahead > slots[len(slots)-1] })
		if len(kept) == 0 {
			return dsl.Errorf("lag", "the lags span %d steps, and the record has only %d", back+ahead+1, slots[len(slots)-1]+1)
		}
		d.data = d.data.Take(t.Name, kept)
	}
	for _, name := range given.Names() {
		for _, steps := range given.Ints(name) {
			shifted := layout.Resized(source.Variable(name), t.Name, plugins.UnknownLength)
			if !d.planning {
				shifted = source.Variable(name).Take(t.Name, earlier(slots, kept, steps))
			}
			shifted.Name = lagName(name, steps)
			d.data.Set(shifted)
		}
	}
	return nil
}

// checkLags gives the farthest that the lags look each way.
func (d *derivation) checkLags(given *dsl.Settings, t *timeline) (back, ahead int, err error) {
	var errs []error
	for _, name := range given.Names() {
		if v := d.data.Variable(name); v == nil {
			errs = append(errs, dsl.NoSuch("lag", "the data", "variable", name, d.data.Names()))
		} else if !layout.Along(v, t.Name) {
			errs = append(errs, mistake("lag", name, "%s does not lie along %s", name, t.Name))
		}
		for _, steps := range given.Ints(name) {
			if back, ahead = max(back, steps), max(ahead, -steps); d.data.Variable(lagName(name, steps)) != nil {
				errs = append(errs, mistake("lag", name, "the data already has a variable %s", lagName(name, steps)))
			}
		}
	}
	return back, ahead, errors.Join(errs...)
}

// earlier finds the entry that lies some steps before each of the kept ones.
func earlier(slots, kept []int, steps int) []int {
	positions, at := make([]int, len(kept)), 0
	for i, entry := range kept {
		for slots[at] < slots[entry]-steps {
			at++
		}
		if positions[i] = at; slots[at] != slots[entry]-steps {
			positions[i] = plugins.Gap
		}
	}
	return positions
}
