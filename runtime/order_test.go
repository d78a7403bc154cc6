package runtime

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thalweg/thalweg/plugins"
)

// work runs the stages of a plan as a job would, and lists the verdicts.
func (b *bench) work(plan *Plan, change func(*Order)) (verdicts []string) {
	packed, err := plan.Order(slices.DeleteFunc(slices.Clone(plan.Nodes), func(n *Node) bool { return !n.Runs() }))
	text, _ := json.Marshal(packed)
	order := &Order{}
	if err := errors.Join(err, json.Unmarshal(text, order)); err != nil {
		b.t.Fatal(err)
	}
	change(order)
	registry, _ := NewRegistry(&b.adder)
	order.Run(b.t.Context(), &Project{Registry: registry, Store: plan.Store}, 1, func(report Report) {
		if line, _ := json.Marshal(report); report.Type != Started {
			verdicts = append(verdicts, string(line))
		}
	})
	return verdicts
}

func TestAnOrderRunsOnceAndOnlyOnItsOwnBuild(t *testing.T) {
	b := newBench(t, "data.a[1].total", "a", "for_each = range(2)\nn = each.value")
	plan := b.plan()
	for _, step := range []struct {
		change func(*Order)
		last   string
		runs   int32
	}{
		{func(o *Order) { o.Build = "other" }, "another build", 0},
		{func(o *Order) { o.Patience = time.Nanosecond }, `"skipped"`, 1},
		{func(*Order) {}, `"finished"`, 2},
		{func(*Order) {}, `"finished"`, 2},
	} {
		if got := b.work(plan, step.change); len(got) != 2 || !strings.Contains(got[1], step.last) || b.runs.Load() != step.runs {
			t.Fatalf("after %d runs it reported %v, want %s last", b.runs.Load(), got, step.last)
		}
	}
	b.expect(b.plan(), 1, "0 ran, 2 cached, 0 failed, 0 skipped: 1")
}

func TestAJobReportsNoSensitiveValue(t *testing.T) {
	b := newBench(t, "1", "a", "n = var.pin")
	b.write("pin.hcl", "variable \"pin\" {\nsensitive = true\ndefault = 7391864\n}")
	b.hook = func(request plugins.RunRequest) error {
		request.Host.Log(fmt.Sprint("trying ", request.Settings.Int("n")))
		return fmt.Errorf("%d is wrong", request.Settings.Int("n"))
	}
	if got := fmt.Sprint(b.work(b.plan(), func(*Order) {})); strings.Contains(got, "7391864") || !strings.Contains(got, "(sensitive) is wrong") {
		t.Error(got)
	}
}

func TestTimesComeOnlyFromLikeStages(t *testing.T) {
	b := newBench(t, "1", "a", "n = 1", "b", "n = 1\npath = \"small\"")
	b.write("small", "1")
	b.write("other", "2")
	b.write("large", strings.Repeat("3", 1e6))
	b.expect(b.plan(), 1, "2 ran, 0 cached, 0 failed, 0 skipped: 1")
	b.write("more.hcl", `data "add" "unlike" { n = 2 }
		data "add" "sized" {
			for_each = ["other", "large"]
			n        = 1
			path     = each.value
		}`)
	plan := b.plan()
	estimates := plan.Estimates()
	if estimates[`data.sized["other"]`].Seconds != plan.byAddress["data.b"].Result.Seconds || estimates[`data.sized["large"]`].Seconds+estimates["data.unlike"].Seconds != 0 {
		t.Error(estimates)
	}
}
