package view

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/runtime"
	"github.com/thalweg/thalweg/runtime/store"
)

// Result is a stored result as `show` presents it.
type Result struct {
	Address  string             `json:"address"`
	Key      string             `json:"key"`
	Finished time.Time          `json:"finished"`
	Seconds  float64            `json:"seconds"`
	Backend  string             `json:"backend"`
	Summary  string             `json:"summary,omitempty"`
	Chosen   []string           `json:"chosen,omitempty"`
	Values   map[string]any     `json:"values,omitempty"`
	Model    *plugins.Signature `json:"model,omitempty"`
	// Files are the paths of its blobs.
	Files     map[string]string `json:"files,omitempty"`
	Variables []Statistics      `json:"variables,omitempty"`
}

// Statistics summarises one variable. Min, Mean and Max are absent if it has no finite number.
type Statistics struct {
	*plugins.Variable
	Part string   `json:"part,omitempty"`
	Gaps int      `json:"gaps"`
	Min  *float64 `json:"min,omitempty"`
	Mean *float64 `json:"mean,omitempty"`
	Max  *float64 `json:"max,omitempty"`
	// sample is the start of a text variable.
	sample []string
}

// Inspect reads a stage's manifest and, if asked, the statistics of its variables.
func Inspect(results *store.Store, stage store.RunStage, withVariables bool) (Result, error) {
	m, err := results.Manifest(stage.Key)
	if err != nil {
		return Result{}, err
	} else if m == nil {
		return Result{}, fmt.Errorf("the result of %s is no longer in the store: apply again", stage.Address)
	}
	result := Result{Address: stage.Address, Key: m.Key, Finished: m.Finished, Seconds: m.Seconds, Backend: m.Backend, Summary: m.Summary,
		Chosen: m.Description.Chosen, Values: m.Values, Model: m.Description.Model, Files: map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(m.Blobs)) {
		result.Files[name] = results.BlobPath(m.Blobs[name])
		part, isDataset := strings.CutPrefix(name, store.DatasetBlob)
		if !isDataset || !withVariables {
			continue
		}
		dataset, err := results.Dataset(m, name)
		if err != nil {
			return result, err
		}
		for _, v := range dataset.Variables {
			result.Variables = append(result.Variables, summarise(v, strings.TrimPrefix(part, ".")))
		}
	}
	return result, nil
}

// Narrow keeps the part, variable or value that an address within the result names.
func (r *Result) Narrow(address string) error {
	var valid []string
	names := func(inner string) bool {
		valid = append(valid, r.Address+"."+inner)
		return runtime.Matches(r.Address+"."+inner, address)
	}
	r.Variables = slices.DeleteFunc(r.Variables, func(v Statistics) bool { return !names(v.path()) })
	maps.DeleteFunc(r.Values, func(name string, _ any) bool { return !names(name) })
	if len(r.Variables)+len(r.Values) == 0 {
		return fmt.Errorf("there is no result for %s. %s", address, dsl.Suggest(address, valid))
	}
	return nil
}

func (s Statistics) path() string { return strings.TrimPrefix(s.Part+"."+s.Name, ".") }

func summarise(v *plugins.Variable, part string) Statistics {
	s := Statistics{Variable: v.Header(), Part: part, sample: v.Text[:min(len(v.Text), 4)]}
	low, high, sum, count := math.Inf(1), math.Inf(-1), 0.0, 0
	for _, value := range v.Values {
		if math.IsNaN(value) {
			s.Gaps++
		} else if !math.IsInf(value, 0) {
			low, high, sum, count = min(low, value), max(high, value), sum+value, count+1
		}
	}
	if count > 0 {
		s.Min, s.Mean, s.Max = &low, new(min(max(sum/float64(count), low), high)), &high
	}
	return s
}

func (s Statistics) row() string {
	dims := make([]string, len(s.Dims))
	for i, dim := range s.Dims {
		dims[i] = fmt.Sprintf("%s: %d", dim, s.Shape[i])
	}
	units, values := s.Units, "no values"
	switch {
	case s.IsText:
		if values = strings.Trim(spell(s.sample), "[]"); s.Size() > len(s.sample) {
			values += ",..."
		}
	case s.Min == nil:
	case s.IsDate():
		units, values = "date", plugins.FormatDate(*s.Min)+" to "+plugins.FormatDate(*s.Max)
	default:
		values = fmt.Sprintf("%.7g to %.7g, mean %.7g", *s.Min, *s.Max, *s.Mean)
	}
	return fmt.Sprintf("%s\t(%s)\t%s\t%s%s", s.path(), strings.Join(dims, ", "), units, values, ifAny(s.Gaps, "gaps"))
}

func (h *human) Results(results []Result, detailed bool) {
	out := tabwriter.NewWriter(h.out, 0, 0, 2, ' ', 0)
	defer out.Flush()
	for _, r := range results {
		if !detailed {
			fmt.Fprintf(out, "%s\t%s\t%s\n", r.Address, duration(r.Seconds), r.Summary)
			continue
		}
		fmt.Fprintf(out, "%s\n  ran on %s in %s (%s), key %.12s\n", r.Address, r.Finished.Format("2006-01-02 15:04 MST"), duration(r.Seconds), r.Backend, r.Key)
		lines := append([]string{r.Summary}, r.Chosen...)
		if r.Model != nil {
			lines = append(lines, fmt.Sprintf("model: (%s) -> (%s)", strings.Join(plugins.PortNames(r.Model.Inputs), ", "), strings.Join(plugins.PortNames(r.Model.Outputs), ", ")))
		}
		for _, name := range slices.Sorted(maps.Keys(r.Values)) {
			value := []rune(spell(r.Values[name]))
			if len(value) > 200 {
				value = append(value[:200], []rune("... (--json prints it whole)")...)
			}
			lines = append(lines, name+" = "+string(value))
		}
		for _, v := range r.Variables {
			lines = append(lines, v.row())
		}
		for _, name := range slices.Sorted(maps.Keys(r.Files)) {
			lines = append(lines, name+" is in "+r.Files[name])
		}
		for _, line := range slices.DeleteFunc(lines, func(line string) bool { return line == "" }) {
			fmt.Fprintf(out, "  %s\n", line)
		}
	}
}
