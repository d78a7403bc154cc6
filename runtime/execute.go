package runtime

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/runtime/store"
)

// errNotStored marks a failure that is the disk's and not the stage's, whose checkpoint is therefore still good.
var errNotStored = errors.New("storing the result")

// execute gives the task's nodes a stored result.
func (s *scheduler) execute(ctx context.Context, t *task) error {
	node, results := t.nodes[0], s.plan.Store
	h := &host{scheduler: s, task: t, node: node}
	unlock, err := results.Lock(ctx, node.Key, func() { h.Log("waiting for another process that is computing it") })
	if err != nil {
		return err
	}
	defer unlock()
	manifest, err := results.Manifest(node.Key)
	if err == nil && manifest == nil {
		t.computed = true
		if manifest, err = h.compute(ctx); errors.Is(err, plugins.ErrDisturbed) && ctx.Err() == nil {
			h.Log("a plugin that it shared with other stages failed, so it runs again by itself")
			manifest, err = h.compute(ctx)
		}
	}
	if err != nil && s.grace > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(s.grace):
		}
	}
	if damage := h.damage.Load(); damage != nil && err != nil {
		return *damage // however the stage reworded it
	}
	if err == nil || ctx.Err() == nil && !errors.Is(err, errNotStored) && !errors.Is(err, syscall.ENOSPC) {
		results.DropCheckpoint(node.Key)
	}
	for _, twin := range t.nodes {
		twin.Result = manifest
	}
	return err
}

func (h *host) compute(ctx context.Context) (_ *store.Manifest, err error) {
	defer recoverInto(&err)
	ctx, finish := context.WithCancel(ctx) // what the stage holds in a plugin is freed when this ends
	defer finish()
	node, start := h.node, time.Now()
	h.emit(Event{Type: Started, Address: node.Address})
	result, err := node.Type.(plugins.Stage).Run(ctx, plugins.RunRequest{Settings: node.Settings, Description: node.Description, Host: h})
	if err != nil {
		return nil, err
	}
	if err := node.Description.Check(result); err != nil {
		return nil, err
	}
	if after, err := hashInputs(node); err != nil || !slices.Equal(after, node.Recipe.Inputs) {
		return nil, dsl.Errorf("path", "its files changed while it ran, so its result was not kept. Apply again")
	}
	if node.replaces != "" {
		if err := h.plan.Store.StartGeneration(node.replaces, node.Recipe.Generation); err != nil {
			return nil, err
		}
	}
	read, files, _ := h.plan.inputBytes(node)
	manifest := &store.Manifest{Key: node.Key, Address: node.Address, Recipe: node.Recipe, Backend: h.plan.Backend,
		Finished: time.Now().UTC(), Seconds: time.Since(start).Seconds(), Read: read + files, Description: node.Description}
	if err := h.plan.conceal(node, manifest, result); err != nil {
		return nil, err
	}
	if err := h.plan.Store.Put(manifest, result); err != nil {
		return nil, fmt.Errorf("%w: %v", errNotStored, err)
	}
	h.datasets.offer(node.Key, result.Dataset)
	return manifest, nil
}

// recoverInto turns a panic into an error, so that one stage's fault does not lose the others' work.
func recoverInto(err *error) {
	if fault := recover(); fault != nil {
		*err = fmt.Errorf("internal error, please report it: %v\n%s", fault, debug.Stack())
	}
}

// host is the runtime as one running stage sees it.
type host struct {
	*scheduler
	task *task
	node *Node
	// damage is set once the stage has been refused a damaged input.
	damage atomic.Pointer[error]
}

func (h *host) noteDamage(err error) error {
	if errors.Is(err, store.ErrDamaged) {
		h.damage.Store(&err)
	}
	return err
}

func (h *host) Dataset(refs ...dsl.Ref) (*plugins.Dataset, error) {
	dataset, err := plugins.Gather(refs, h.datasets.load)
	return dataset, h.noteDamage(err)
}

func (h *host) Model(ctx context.Context, ref dsl.Ref) (plugins.Model, error) {
	node := h.plan.source(ref)
	if declared, ok := node.Type.(plugins.ModelType); ok && !node.IsStage() {
		return declared.New(ctx, node.Settings, h)
	}
	saved, err := h.plan.Store.SavedModel(node.Result)
	if err != nil {
		return nil, h.noteDamage(err)
	}
	return h.Restore(ctx, saved)
}

func (h *host) Restore(ctx context.Context, saved *plugins.SavedModel) (plugins.Model, error) {
	for _, kind := range []string{"model", "coupling"} {
		if loader, ok := h.plan.Registry.Find(kind, saved.Type).(plugins.ModelType); ok {
			return loader.Load(ctx, saved, h)
		}
	}
	return nil, fmt.Errorf("the fitted model is of the type %q, which this spec does not have", saved.Type)
}

func (h *host) Seconds(ref dsl.Ref) float64 { return h.plan.source(ref).Result.Seconds }

func (h *host) Threads() int { return int(h.task.threads.Load()) }

func (h *host) Progress(progress plugins.Progress) {
	if progress.Loss-progress.Loss != 0 { // not finite, which JSON cannot hold
		progress.Loss = 0
	}
	h.emit(Event{Type: Progressed, Address: h.node.Address, Progress: &progress})
}

func (h *host) Log(message string) {
	h.emit(Event{Type: Logged, Address: h.node.Address, Message: message})
}

func (h *host) Checkpoint(state []byte) error { return h.plan.Store.Checkpoint(h.node.Key, state) }

func (h *host) Resume() []byte { return h.plan.Store.Resume(h.node.Key) }
