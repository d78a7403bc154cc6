package runtime

import (
	"strings"
	"sync"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/runtime/store"
)

// datasetCache keeps a dataset in memory for as long as an unfinished stage refers to it.
type datasetCache struct {
	plan    *Plan
	mu      sync.Mutex
	holders map[string]int
	loaders map[string]func() (*plugins.Dataset, error)
}

func newDatasetCache(plan *Plan) *datasetCache {
	return &datasetCache{plan: plan, holders: map[string]int{}, loaders: map[string]func() (*plugins.Dataset, error){}}
}

// hold counts a stage in or out as a user of the datasets that it refers to.
func (c *datasetCache) hold(node *Node, change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	dsl.Walk(node.Settings, func(value any) {
		if ref, ok := value.(dsl.Ref); ok && node.IsStage() {
			if c.holders[ref.Key] += change; c.holders[ref.Key] == 0 {
				delete(c.loaders, ref.Key)
			}
		}
	})
}

// offer saves reading back what has just been computed.
func (c *datasetCache) offer(key string, dataset *plugins.Dataset) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if dataset != nil && c.holders[key] > 0 {
		c.loaders[key] = func() (*plugins.Dataset, error) { return dataset, nil }
	}
}

func (c *datasetCache) load(ref dsl.Ref) (*plugins.Dataset, error) {
	c.mu.Lock()
	loader := c.loaders[ref.Key]
	if loader == nil {
		loader = sync.OnceValues(func() (*plugins.Dataset, error) { return c.plan.loadDataset(ref) })
		if c.holders[ref.Key] > 0 {
			c.loaders[ref.Key] = loader
		}
	}
	c.mu.Unlock()
	return loader()
}

func (p *Plan) loadDataset(ref dsl.Ref) (*plugins.Dataset, error) {
	name := store.DatasetBlob
	if _, part, ok := strings.Cut(ref.Key, "."); ok {
		name += "." + part
	}
	return p.Store.Dataset(p.source(ref).Result, name)
}

// columns gives a stage's dataset to the spec itself, or nil if the stage has not run.
func (p *Plan) columns(node *Node) (map[string]dsl.Column, error) {
	if node.Result == nil {
		return nil, nil
	}
	dataset, err := p.Store.Dataset(node.Result, store.DatasetBlob)
	if err != nil {
		return nil, err
	}
	columns := map[string]dsl.Column{}
	for _, v := range dataset.Variables {
		columns[v.Name] = dsl.Column{Numbers: v.Values, Texts: v.Text, Units: v.Units}
	}
	return columns, nil
}
