package report

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"slices"
	"strings"
	"time"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/runtime"
	"github.com/thalweg/thalweg/runtime/store"
)

const (
	// inView is how many instances of a block are shown before the rest are folded away.
	inView = 8
	// figureBudget is the most bytes of figures that a page embeds.
	figureBudget = 64 << 20
)

// page is all that the template shows.
type page struct {
	Title string
	// Finished is when the newest result was computed.
	Finished   time.Time
	Verdict    verdict
	Checks     []checkBlock
	Outputs    []entry
	Metrics    []metrics
	Fits       []folded[*runtime.Node]
	Figures    []folded[figure]
	Problems   []problem
	Diagram    *diagram
	Timings    []timing
	Seconds    float64
	Provenance provenance
}

// folded is the instances of a block, of which only the first are in view.
type folded[T any] struct {
	Address     string
	Shown, Rest []T
}

func fold[T any](instances []T, address func(T) string) (all []folded[T]) {
	for _, b := range byBlock(instances, address) {
		cut := min(len(b.members), inView)
		all = append(all, folded[T]{b.address, b.members[:cut], b.members[cut:]})
	}
	return all
}

func addressOf(node *runtime.Node) string { return node.Address }

func gather(plan *runtime.Plan, title string) (*page, error) {
	p := &page{Title: title, Problems: problemsOf(plan.Nodes)}
	var done, scores, fits, plots []*runtime.Node
	var missing []string
	types, trouble := map[string]string{}, map[string]string{}
	for _, node := range plan.Nodes {
		types[node.Address] = strings.TrimSpace(node.Schema.Kind + " " + node.Schema.Type)
		switch {
		case !node.IsStage():
			continue
		case node.Result == nil:
			missing = append(missing, node.Address)
			continue
		case node.Schema.Kind == "metric":
			scores = append(scores, node)
		case node.Schema.Kind == "plot" && !node.Settings.IsSensitive(): // its image may show them
			plots = append(plots, node)
		case len(node.Result.Values) > 0:
			fits = append(fits, node)
		}
		if done = append(done, node); node.Result.Finished.After(p.Finished) {
			p.Finished = node.Result.Finished
		}
	}
	for _, pending := range plan.Pending {
		missing = append(missing, pending.Address)
	}
	if done == nil && missing != nil {
		return nil, errors.New("the store has no results for this spec, these variables and this build: run thalweg apply first, with the same --var flags")
	}
	run, err := plan.Record()
	if err != nil {
		return nil, err
	}
	checks := checksOf(plan)
	for _, address := range missing {
		trouble[address] = undecided
	}
	for _, c := range checks {
		if c.State != passed {
			trouble[c.Address] = c.State
		}
	}
	p.Verdict, p.Checks = judge(checks, missing, len(done)), checkBlocks(checks)
	for _, output := range plan.Outputs {
		value, known := run.Outputs[output.Name]
		if !known {
			value, trouble["output."+output.Name] = "not computed", undecided
		}
		p.Outputs = append(p.Outputs, entry{output.Name, value})
	}
	if graph := plan.Graph(); len(graph) > 0 {
		p.Diagram = draw(blocksOf(graph, types, trouble))
	}
	p.Metrics, p.Fits = metricsOf(scores), fold(fits, addressOf)
	p.Timings, p.Seconds = timingsOf(done)
	if p.Figures, err = figuresOf(plan.Store, plots); err != nil {
		return nil, err
	}
	p.Provenance, err = provenanceOf(plan, done)
	return p, err
}

// metrics is a metric block. One of many instances is summed up by their spread.
type metrics struct {
	Address, Type     string
	Instances         []*runtime.Node
	Swept             bool
	Low, Median, High float64
}

func metricsOf(nodes []*runtime.Node) (all []metrics) {
	for _, b := range byBlock(nodes, addressOf) {
		m := metrics{Address: b.address, Type: b.members[0].Schema.Type, Instances: b.members}
		var values []float64
		for _, node := range b.members {
			if value, ok := node.Result.Values["value"].(float64); ok {
				values = append(values, value)
			}
		}
		if n := len(values); n > inView {
			slices.Sort(values)
			m.Swept, m.Low, m.Median, m.High = true, values[0], (values[(n-1)/2]+values[n/2])/2, values[n-1]
		}
		all = append(all, m)
	}
	return all
}

type figure struct {
	Address, Title, Summary string
	// Inputs names what it was drawn from.
	Inputs string
	Number int
	// Source is empty for a figure that the page had no room for.
	Source template.URL
	result *store.Manifest
}

// figuresOf embeds each as an image, where an SVG can neither run scripts nor reach into the page.
func figuresOf(results *store.Store, nodes []*runtime.Node) ([]folded[figure], error) {
	var figures []figure
	var first, later []int
	for _, b := range byBlock(nodes, addressOf) {
		for place, node := range b.members {
			if place < inView {
				first = append(first, len(figures))
			} else {
				later = append(later, len(figures))
			}
			var inputs []string
			dsl.Walk(node.Settings, func(value any) {
				if ref, ok := value.(dsl.Ref); ok {
					inputs = append(inputs, ref.String())
				}
			})
			figures = append(figures, figure{Address: node.Address, Number: len(figures) + 1, Summary: node.Result.Summary,
				Title: cmp.Or(node.Settings.Text("title"), node.Schema.Type+" plot"), Inputs: dsl.Listing(inputs), result: node.Result})
		}
	}
	room := int64(figureBudget)
	for _, i := range append(first, later...) { // one sweep must not crowd out the other blocks
		blob := figures[i].result.Blobs[store.FileBlob]
		if blob.Size > room {
			continue
		}
		content, err := results.Read(blob)
		if err != nil {
			return nil, fmt.Errorf("%s: %w; apply again", figures[i].Address, err)
		}
		mediaType := "image/svg+xml"
		if figures[i].result.Recipe.Extension == ".png" {
			mediaType = "image/png"
		}
		room, figures[i].Source = room-blob.Size, template.URL("data:"+mediaType+";base64,"+base64.StdEncoding.EncodeToString(content))
	}
	return fold(figures, func(f figure) string { return f.Address }), nil
}

type timing struct {
	Address   string
	Instances int
	Seconds   float64
	// Percent is of the slowest block's time.
	Percent int
}

// timingsOf sums the time that each block took when it was computed, the slowest first. A result that stages share counts once.
func timingsOf(nodes []*runtime.Node) (timings []timing, total float64) {
	seen := map[string]bool{}
	for _, b := range byBlock(nodes, addressOf) {
		t := timing{Address: b.address, Instances: len(b.members)}
		for _, node := range b.members {
			if !seen[node.Key] {
				seen[node.Key], t.Seconds = true, t.Seconds+node.Result.Seconds
			}
		}
		timings, total = append(timings, t), total+t.Seconds
	}
	slices.SortStableFunc(timings, func(a, b timing) int { return cmp.Compare(b.Seconds, a.Seconds) })
	for i := range timings {
		timings[i].Percent = int(100 * timings[i].Seconds / max(timings[0].Seconds, 1e-9))
	}
	return timings, total
}
