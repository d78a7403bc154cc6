package runtime

import (
	"cmp"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/runtime/store"
)

// baselines finds each run once, so that all the rounds of an apply compare with the same one.
type baselines struct {
	project *Project
	runs    map[string]*store.Run
}

// CompareWithRuns lets the project's checks read the runs in its store.
func (p *Project) CompareWithRuns() { p.Options.Baselines = baselines{p, map[string]*store.Run{}} }

func (b baselines) Succeeds(run string) bool { return run == b.project.RunName }

func (b baselines) Values(name, block string) (values map[string]any, err error) {
	run, sought := b.runs[name]
	if !sought {
		if run, err = b.project.Store.FindRun(b.project.Name, name); err != nil {
			return nil, err
		} else if b.runs[name] = run; run != nil {
			slices.SortFunc(run.Stages, func(a, b store.RunStage) int { return cmp.Compare(a.Address, b.Address) })
		}
	}
	if run == nil {
		return nil, nil
	}
	values = map[string]any{}
	if output, ok := strings.CutPrefix(block, "output."); ok {
		if value, had := run.Outputs[output]; had {
			values[block] = value
		}
	}
	first, _ := slices.BinarySearchFunc(run.Stages, block, func(stage store.RunStage, block string) int { return cmp.Compare(stage.Address, block) })
	for _, stage := range run.Stages[first:] {
		if !strings.HasPrefix(stage.Address, block) {
			break
		} else if !Matches(stage.Address, block) {
			continue
		}
		manifest, err := b.project.Store.Manifest(stage.Key)
		if err != nil {
			return nil, err
		} else if manifest != nil {
			values[stage.Address] = manifest.Values
		}
	}
	return values, nil
}
