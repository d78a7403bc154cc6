package report

import (
	"fmt"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/runtime"
)

// The states of a check and of the whole, which are also classes in the style sheet.
const (
	failed    = "failed"
	undecided = "undecided"
	passed    = "passed"
)

type check struct {
	Address, State, Condition, Message string
	// Seen are the values that decided it.
	Seen []string
}

func checksOf(plan *runtime.Plan) (checks []check) {
	for _, c := range plan.Checks {
		shown := check{Address: c.Address, State: undecided}
		if file := plan.Spec.Files[c.Condition.Filename]; file != nil {
			shown.Condition = string(c.Condition.SliceBytes(file.Bytes))
		}
		if c.Known && !c.Passed {
			shown.State, shown.Message, shown.Seen = failed, c.Message, c.Seen
		} else if c.Known {
			shown.State = passed
			if read := plan.Needs(c.Reads); len(read) <= 3 {
				for _, node := range read {
					if node.Result != nil && node.Result.Summary != "" {
						shown.Seen = append(shown.Seen, node.Address+": "+node.Result.Summary)
					}
				}
			}
		}
		checks = append(checks, shown)
	}
	return checks
}

// checkBlock is a check's instances. Of many, only those that did not pass are in view, beneath their Tally.
type checkBlock struct {
	folded[check]
	Tally *check
	worst string
}

// checkBlocks puts what failed first.
func checkBlocks(checks []check) (blocks []checkBlock) {
	order := []string{failed, undecided, passed}
	compare := func(a, b string) int { return slices.Index(order, a) - slices.Index(order, b) }
	for _, b := range byBlock(checks, func(c check) string { return c.Address }) {
		all := b.members
		slices.SortStableFunc(all, func(a, b check) int { return compare(a.State, b.State) })
		shown := checkBlock{folded[check]{b.address, all, nil}, nil, all[0].State}
		if len(all) > inView/2 {
			good := len(slices.DeleteFunc(slices.Clone(all), func(c check) bool { return c.State != passed }))
			cut := min(len(all)-good, inView/2)
			shown.Shown, shown.Rest = all[:cut], all[cut:]
			shown.Tally = &check{Address: b.address, State: shown.worst, Condition: all[0].Condition, Message: fmt.Sprintf("%d of %d instances passed.", good, len(all))}
		}
		blocks = append(blocks, shown)
	}
	slices.SortStableFunc(blocks, func(a, b checkBlock) int { return compare(a.worst, b.worst) })
	return blocks
}

type verdict struct{ State, Headline, Detail string }

// judge never calls a run passed while anything in it has not run.
func judge(checks []check, missing []string, stages int) verdict {
	counts := map[string]int{}
	for _, c := range checks {
		counts[c.State]++
	}
	v := verdict{Detail: dsl.Counted(stages, "stage") + " completed."}
	if missing != nil {
		v.Detail += " Without a result: " + dsl.Listing(missing) + "."
	}
	switch {
	case counts[failed] == 1 && len(checks) == 1:
		v.State, v.Headline = failed, "The check failed"
	case counts[failed] > 0:
		v.State, v.Headline = failed, fmt.Sprintf("%d of %d checks failed", counts[failed], len(checks))
	case missing != nil || counts[undecided] > 0:
		v.State, v.Headline = undecided, "The run is incomplete"
	case len(checks) == 0:
		v.Headline = "Completed, with no checks defined"
	case len(checks) == 1:
		v.State, v.Headline = passed, "The check passed"
	default:
		v.State, v.Headline = passed, fmt.Sprintf("All %d checks passed", len(checks))
	}
	return v
}
