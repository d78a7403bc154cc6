package runtime

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/runtime/store"
)

// adder is data "add": it sums a number, its inputs and the size of a file, after calling a hook.
type adder struct {
	hook func(plugins.RunRequest) error
	runs atomic.Int32
}

var adderSchema = &dsl.Schema{Kind: "data", Type: "add", Attributes: []dsl.Attribute{
	{Name: "n", Type: dsl.Number}, {Name: "from", Type: dsl.Datasets}, {Name: "path", Type: dsl.FilePath}, {Name: "threads", Type: dsl.Integer},
}}

func (*adder) Schema() *dsl.Schema { return adderSchema }

func (*adder) Files(settings *dsl.Settings) (files []plugins.File, _ error) {
	if settings.Has("path") {
		files = append(files, plugins.File{Path: settings.Path("path")})
	}
	return files, nil
}

func (*adder) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	header := plugins.NewDataset(&plugins.Variable{Name: "v"})
	return &plugins.Description{Dataset: header, Parts: map[string]*plugins.Dataset{"part": header}, Values: []string{"total"}, Threads: request.Settings.Int("threads")}, nil
}

func (a *adder) Run(_ context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	a.runs.Add(1)
	text, _ := os.ReadFile(request.Settings.Path("path"))
	total := request.Settings.Number("n") + float64(len(text))
	for _, ref := range request.Settings.Refs("from") {
		input, err := request.Host.Dataset(ref)
		if err != nil {
			return nil, dsl.Errorf("from", "%v", err)
		}
		total += input.Variable("v").Values[0]
	}
	if a.hook != nil {
		if err := a.hook(request); err != nil {
			return nil, err
		}
	}
	dataset := plugins.NewDataset(plugins.NewScalar("v", total))
	return &plugins.Result{Dataset: dataset, Parts: map[string]*plugins.Dataset{"part": dataset}, Values: map[string]any{"total": total}}, nil
}

// bench is a folder with a spec of adders and a store.
type bench struct {
	adder
	t   *testing.T
	dir string
}

// newBench takes alternating names and bodies of blocks, and the value of the output `o`.
func newBench(t *testing.T, output string, blocks ...string) *bench {
	b, text := &bench{t: t, dir: t.TempDir()}, "output \"o\" { value = "+output+" }\n"
	for block := range slices.Chunk(blocks, 2) {
		text += fmt.Sprintf("data \"add\" %q {\n%s\n}\n", block[0], block[1])
	}
	b.write("main.hcl", text)
	return b
}

func (b *bench) write(name, text string) {
	if err := os.WriteFile(filepath.Join(b.dir, name), []byte(text), 0o666); err != nil {
		b.t.Error(err)
	}
}

func (b *bench) plan(targets ...string) *Plan {
	spec, diags := dsl.Load(b.dir)
	registry, _ := NewRegistry(&b.adder)
	results, _ := store.Open(filepath.Join(b.dir, "store"))
	plan, more := (&Project{Spec: spec, Registry: registry, Store: results, Targets: targets}).Plan()
	if diags = append(diags, more...); diags.HasErrors() {
		b.t.Fatal(diags)
	}
	return plan
}

func (b *bench) expect(plan *Plan, cores int, want string) {
	b.t.Helper()
	o, diags := plan.Apply(b.t.Context(), cores, func(Event) {})
	got := fmt.Sprintf("%d ran, %d cached, %d failed, %d skipped: %v", o.Ran, o.Cached, o.Failed, o.Skipped, o.Run.Outputs["o"])
	if diags.HasErrors() || got != want {
		b.t.Errorf("got %s, want %s (%v)", got, want, diags)
	}
}

func TestParallelismIsReachedAndBounded(t *testing.T) {
	b := newBench(t, "sum([for d in data.a : d.total])", "a", "for_each = range(30)\nn = each.value")
	var running atomic.Int32
	full := make(chan struct{})
	filled := sync.OnceFunc(func() { close(full) })
	b.hook = func(plugins.RunRequest) error {
		defer running.Add(-1)
		if now := running.Add(1); now > 3 {
			return errors.New("too many at once")
		} else if now == 3 {
			filled()
		}
		<-full
		return nil
	}
	b.expect(b.plan(), 3, "30 ran, 0 cached, 0 failed, 0 skipped: 435")
}

func TestSpareCoresGoToStagesThatCanUseThem(t *testing.T) {
	s := &scheduler{application: &application{cores: 10}}
	for _, most := range []int{0, plugins.AllThreads, 2, plugins.AllThreads} {
		s.running = append(s.running, &task{nodes: []*Node{{Description: &plugins.Description{Threads: most}}}})
	}
	s.shareCores()
	for i, want := range []int32{1, 4, 2, 3} {
		if got := s.running[i].threads.Load(); got != want {
			t.Errorf("stage %d has %d threads, want %d", i, got, want)
		}
	}
	b := newBench(t, "data.a.total", "a", "threads = 64")
	b.hook = func(request plugins.RunRequest) error {
		if threads := request.Host.Threads(); threads != 5 {
			return fmt.Errorf("a lone stage has %d threads", threads)
		}
		return nil
	}
	b.expect(b.plan(), 5, "1 ran, 0 cached, 0 failed, 0 skipped: 0")
}

func TestIdenticalInstancesRunOnce(t *testing.T) {
	b := newBench(t, "data.c.total", "a", "n = 2", "b", "n = 1 + 1", "c", "from = data.b.part")
	b.expect(b.plan("data.c"), 2, "2 ran, 0 cached, 0 failed, 0 skipped: 2")
	b = newBench(t, `data.a["7"].total`, "a", "for_each = range(20)\nn = 2")
	if b.expect(b.plan(), 4, "1 ran, 19 cached, 0 failed, 0 skipped: 2"); b.runs.Load() != 1 {
		t.Errorf("it ran %d times", b.runs.Load())
	}
}

func TestAFaultStopsOnlyWhatDependsOnIt(t *testing.T) {
	b := newBench(t, "data.other.total", "bad", "n = 13", "next", "from = data.bad", "later", "n = data.next.total + 1", "other", "n = 1")
	b.hook = func(request plugins.RunRequest) error {
		if request.Settings.Number("n") == 13 {
			panic("unlucky")
		}
		return nil
	}
	b.expect(b.plan(), 1, "1 ran, 0 cached, 1 failed, 2 skipped: 1")
	b.hook = nil
	b.expect(b.plan(), 1, "3 ran, 1 cached, 0 failed, 0 skipped: 1")
}

func TestValuesOfEarlierStagesShapeLaterOnes(t *testing.T) {
	b := newBench(t, "data.c.total", "a", "n = 3", "b", "for_each = range(data.a.total)\nn = 10 + each.value", "c", "from = values(data.b)", "unwanted", "n = 99")
	b.expect(b.plan("output.o"), 2, "5 ran, 0 cached, 0 failed, 0 skipped: 33")
	b.expect(b.plan(), 2, "1 ran, 5 cached, 0 failed, 0 skipped: 33")
}

func TestFilesEditedDuringARun(t *testing.T) {
	b := newBench(t, "data.b.total", "a", `path = "in"`, "b", "from = data.a")
	b.write("in", "1")
	editDuring := func(setting, text string) func(plugins.RunRequest) error {
		return func(request plugins.RunRequest) error {
			if request.Settings.Has(setting) {
				b.write("in", text)
			}
			return nil
		}
	}
	b.hook = editDuring("path", "22")
	b.expect(b.plan(), 1, "0 ran, 0 cached, 1 failed, 1 skipped: <nil>")
	b.hook = editDuring("from", "333") // after it was read: this apply keeps to the version that it planned
	b.expect(b.plan(), 1, "2 ran, 0 cached, 0 failed, 0 skipped: 2")
	b.expect(b.plan(), 1, "2 ran, 0 cached, 0 failed, 0 skipped: 3")
}

func TestDamagedResultsAreComputedAgain(t *testing.T) {
	b := newBench(t, "data.d.v", "a", "n = 1", "b", "n = 2", "c", "from = [data.a, data.b]", "d", "n = 7")
	damage := func() {
		blobs, _ := filepath.Glob(filepath.Join(b.dir, "store/blobs/*"))
		for _, blob := range blobs {
			content, _ := os.ReadFile(blob)
			content[len(content)/2]++
			b.write(filepath.Join("store/blobs", filepath.Base(blob)), string(content))
		}
	}
	b.expect(b.plan("data.a", "data.b", "data.d"), 1, "3 ran, 0 cached, 0 failed, 0 skipped: 7")
	damage()
	b.expect(b.plan(), 1, "4 ran, 0 cached, 0 failed, 0 skipped: 7")
}

func TestTwoAppliesShareTheWork(t *testing.T) {
	b := newBench(t, "data.a.total", "a", "n = 4")
	first, second := b.plan(), b.plan()
	waiting, done := make(chan struct{}), make(chan *Outcome)
	b.hook = func(plugins.RunRequest) error {
		go func() {
			outcome, _ := second.Apply(t.Context(), 1, func(event Event) {
				if event.Type == Logged {
					close(waiting)
				}
			})
			done <- outcome
		}()
		<-waiting
		return nil
	}
	b.expect(first, 1, "1 ran, 0 cached, 0 failed, 0 skipped: 4")
	if outcome := <-done; outcome.Cached != 1 || outcome.Run.Outputs["o"] != 4.0 || b.runs.Load() != 1 {
		t.Errorf("the second apply came to %+v after %d runs", outcome, b.runs.Load())
	}
}

func TestLongChainWrittenBackwards(t *testing.T) {
	var blocks []string
	for i := 300; i > 0; i-- {
		blocks = append(blocks, fmt.Sprint("s", i), fmt.Sprint("n = 1\nfrom = data.s", i-1))
	}
	b := newBench(t, "data.s300.total", append(blocks, "s0", "n = 0")...)
	b.expect(b.plan(), 2, "301 ran, 0 cached, 0 failed, 0 skipped: 300")
}

func TestAnotherBuildRunsEverythingAgain(t *testing.T) {
	b := newBench(t, "data.a.total", "a", "n = 1")
	b.expect(b.plan(), 1, "1 ran, 0 cached, 0 failed, 0 skipped: 1")
	b.expect(b.plan(), 1, "0 ran, 1 cached, 0 failed, 0 skipped: 1")
	defer func(own func() (string, error)) { Build = own }(Build)
	Build = func() (string, error) { return "another", nil }
	b.expect(b.plan(), 1, "1 ran, 0 cached, 0 failed, 0 skipped: 1")
}
