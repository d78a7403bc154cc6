package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/plugins/protocol"
)

type metricMaker = func(name, doc string, score func(predicted, observed []float64) float64) plugins.Stage

func (p *Plugin) declare(types []protocol.Declared, metric metricMaker) error {
	if len(types) == 0 {
		return errors.New("it declares no types")
	}
	titles := map[string]bool{}
	for _, declared := range types {
		if declared.Schema == nil {
			return errors.New("it declares a type without a schema")
		}
		schema := *declared.Schema
		schema.Type = p.name + "_" + schema.Type
		r := remote{plugin: p, schema: &schema, name: declared.Type}
		switch {
		case schema.Kind == "model":
			p.Types = append(p.Types, &ModelType{r})
		case schema.Kind == "metric" && declared.Score:
			schema.Attributes = slices.Concat(metric("", "", nil).Schema().Attributes, schema.Attributes)
			p.Types = append(p.Types, &Stage{r, metric})
		default:
			p.Types = append(p.Types, &Stage{remote: r})
		}
		err := checkSchema(&schema, declared.Type)
		if titles[schema.Title()] {
			err = errors.New("it is declared twice")
		}
		if titles[schema.Title()] = true; err != nil {
			return fmt.Errorf("its %s %q: %w", schema.Kind, declared.Type, err)
		}
	}
	return nil
}

// remote is what a plugin's types have in common.
type remote struct {
	plugin *Plugin
	schema *dsl.Schema
	// name is the plugin's own name for the type.
	name string
}

// Schema implements plugins.Type.
func (r *remote) Schema() *dsl.Schema { return r.schema }

// Identity implements plugins.Versioned.
func (r *remote) Identity() string { return r.plugin.identity }

func (r *remote) request(method protocol.Method, settings *dsl.Settings) *protocol.Message {
	return &protocol.Message{Method: method, Header: protocol.Header{Kind: r.schema.Kind, Type: r.name, Settings: settings}}
}

// Files implements plugins.FileReader: every path in the settings is an input, and a folder stands for all that it holds.
func (r *remote) Files(settings *dsl.Settings) (files []plugins.File, err error) {
	for _, setting := range settings.Names() {
		dsl.Walk(settings.Value(setting), func(value any) {
			if path, ok := value.(dsl.Path); ok && err == nil {
				files, err = appendFiles(files, string(path))
			}
		})
		if err != nil {
			return nil, dsl.Errorf(setting, "%s must be a file or folder on this machine: %v", setting, err)
		}
	}
	return files, nil
}

func appendFiles(files []plugins.File, root string) ([]plugins.File, error) {
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return append(files, plugins.File{Path: root, Label: filepath.Base(root)}), err
	}
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, plugins.File{Path: filepath.Join(root, name), Label: name})
		}
		return err
	})
	return files, err
}

// Describe implements plugins.Type.
func (r *remote) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	message := r.request(protocol.Describe, request.Settings)
	message.Inputs, message.Datasets = request.Inputs, map[string]*plugins.Dataset{}
	for _, attribute := range r.schema.Attributes {
		if name := attribute.Name; attribute.Type == dsl.Datasets && request.Settings.Has(name) {
			message.Datasets[name] = request.Dataset(request.Settings.Refs(name)...)
		} else if attribute.Type == dsl.Variable && request.Settings.Has(name) {
			message.Datasets[name] = request.Dataset(request.Settings.Ref(name))
		}
	}
	reply, err := r.plugin.ask(context.Background(), message)
	if reply == nil || reply.Description == nil && err != nil {
		return nil, err
	}
	if flaw := checkDescription(r.schema.Kind, reply.Description); flaw != nil {
		return nil, errors.Join(err, fmt.Errorf("the plugin %q gave a faulty description: %w", r.plugin.name, flaw))
	}
	return reply.Description, err
}

// Stage is a plugin's data, solver or metric type.
type Stage struct {
	remote
	// metric is set if the plugin only scores.
	metric metricMaker
}

// Describe implements plugins.Type.
func (s *Stage) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	if s.metric != nil {
		return s.metric(s.schema.Type, "", nil).Describe(request)
	}
	return s.remote.Describe(request)
}

// Run implements plugins.Stage.
func (s *Stage) Run(ctx context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	c, release, err := s.plugin.enter(request.Host, request.Settings)
	if err != nil {
		return nil, err
	}
	defer release()
	if s.metric != nil {
		return s.score(ctx, c, request)
	}
	message := s.request(protocol.Run, request.Settings)
	message.Description = request.Description
	reply, err := c.call(ctx, message)
	if err != nil {
		return nil, err
	}
	result := &plugins.Result{Dataset: reply.Data["dataset"], Values: reply.Values, Summary: printable(reply.Summary), Parts: map[string]*plugins.Dataset{}}
	for name := range request.Description.Parts {
		result.Parts[name] = reply.Data[protocol.PartPrefix+name]
	}
	if reply.Type != "" {
		result.Model = s.plugin.saved(reply.Type, reply)
	}
	err = request.Description.Check(result)
	for _, dataset := range append(slices.Collect(maps.Values(result.Parts)), result.Dataset) {
		if err == nil {
			err = checkFinite(dataset, s.schema.Kind == "data")
		}
	}
	if err != nil {
		return nil, c.blame(protocol.Run, err)
	}
	return result, nil
}

func (s *Stage) score(ctx context.Context, c *caller, request plugins.RunRequest) (*plugins.Result, error) {
	var failure error
	result, err := s.metric(s.schema.Type, "", func(predicted, observed []float64) float64 {
		if failure != nil {
			return math.NaN()
		}
		message, dims, shape := s.request(protocol.Score, request.Settings), []string{"point"}, []int{len(observed)}
		message.Data = protocol.Datasets{"pair": plugins.NewDataset(
			plugins.NewVariable("predicted", dims, shape, predicted), plugins.NewVariable("observed", dims, shape, observed))}
		var reply *protocol.Message
		if reply, failure = c.call(ctx, message); failure != nil {
			return math.NaN()
		}
		value := reply.Data["score"].Variable("value")
		if value == nil || len(value.Values) != 1 {
			failure = c.blame(protocol.Score, errors.New("it gave no single value"))
			return math.NaN()
		}
		// One group's score may be undefined; that of the whole comparison may not.
		if !isFinite(value.Values[0]) && !request.Settings.Has("over") {
			failure = c.blame(protocol.Score, fmt.Errorf("it gave %v", value.Values[0]))
		}
		return value.Values[0]
	}).Run(ctx, request)
	if failure != nil {
		return nil, failure
	}
	return result, err
}

func (p *Plugin) saved(typeName string, reply *protocol.Message) *plugins.SavedModel {
	saved := &plugins.SavedModel{Type: p.name + "_" + typeName, Config: reply.Config, State: reply.Data["state"]}
	if saved.State == nil {
		saved.State = plugins.NewDataset()
	}
	return saved
}
