package runtime

import (
	"context"
	"slices"
	"sync/atomic"
)

// task is the work for one key. Nodes that mean the same share it.
type task struct {
	nodes     []*Node
	waitsFor  int
	consumers []*task
	threads   atomic.Int32
	err       error
	computed  bool
}

// scheduler runs one round. It starts a goroutine only for a task that is
// running, so a sweep of any size costs a queue and no more.
type scheduler struct {
	*application
	plan     *Plan
	datasets *datasetCache
	ready    []*task
	running  []*task
	// left counts the stages that have not been settled.
	left int
}

func newScheduler(a *application, plan *Plan) *scheduler {
	s := &scheduler{application: a, plan: plan, datasets: newDatasetCache(plan)}
	tasks := map[string]*task{}
	for _, node := range plan.Nodes {
		if !node.Wanted || node.Result != nil {
			continue
		}
		if twin := tasks[node.Key]; twin != nil {
			twin.nodes = append(twin.nodes, node)
			continue
		}
		t := &task{nodes: []*Node{node}}
		tasks[node.Key] = t
		for _, input := range node.Inputs {
			if before := tasks[input.Key]; before != nil {
				before.consumers, t.waitsFor = append(before.consumers, t), t.waitsFor+1
			}
		}
		if s.datasets.hold(node, 1); node.IsStage() && !node.lost {
			s.left++
		}
		if t.waitsFor == 0 && !a.failed[node.Address] {
			s.ready = append(s.ready, t)
		}
	}
	slices.Reverse(s.ready)
	return s
}

// run reports whether the store changed.
func (s *scheduler) run(ctx context.Context) (changed bool) {
	if s.plan.Executor != nil {
		return s.delegate(ctx, s.plan.Executor)
	}
	done := make(chan *task)
	for {
		for len(s.ready) > 0 && len(s.running) < s.cores && ctx.Err() == nil {
			t := s.next()
			if t == nil {
				continue
			}
			s.running = append(s.running, t)
			s.shareCores()
			go func() {
				t.err = s.execute(ctx, t)
				done <- t
			}()
		}
		if len(s.running) == 0 {
			return changed
		}
		s.shareCores()
		t := <-done
		s.running = slices.DeleteFunc(s.running, func(other *task) bool { return other == t })
		changed = s.settle(ctx, t) || changed
	}
}

// next takes the newest ready task, so that a chain finishes, and frees its data, before another begins.
// It gives nil for a declaration, which is done at once.
func (s *scheduler) next() *task {
	t := s.ready[len(s.ready)-1]
	if s.ready = s.ready[:len(s.ready)-1]; !t.nodes[0].IsStage() {
		s.release(t)
		return nil
	}
	return t
}

func (s *scheduler) settle(ctx context.Context, t *task) (changed bool) {
	node := t.nodes[0]
	s.datasets.hold(node, -1)
	s.left--
	switch {
	case t.err == nil:
		s.ran[node.Address] = t.computed
		s.emit(Event{Type: Finished, Address: node.Address, Message: node.Result.Summary, Seconds: node.Result.Seconds, Left: s.left})
		s.release(t)
		return true
	case ctx.Err() != nil:
		event := Event{Type: Interrupted, Address: node.Address}
		if s.plan.Store.HasCheckpoint(node.Key) {
			event.Message = "the next apply resumes it"
		}
		s.emit(event)
	default:
		for _, twin := range t.nodes {
			changed = s.fail(twin, t.err) || changed
		}
	}
	return changed
}

func (s *scheduler) release(t *task) {
	for _, consumer := range slices.Backward(t.consumers) {
		if consumer.waitsFor--; consumer.waitsFor == 0 && !s.failed[consumer.nodes[0].Address] {
			s.ready = append(s.ready, consumer)
		}
	}
}

// shareCores gives each running stage one core, and deals the rest among those that can use more.
func (s *scheduler) shareCores() {
	shares := slices.Repeat([]int{1}, len(s.running))
	for spare, dealt := s.cores-len(s.running), true; spare > 0 && dealt; {
		dealt = false
		for i, t := range s.running {
			if spare > 0 && shares[i] < t.nodes[0].Description.Threads {
				shares[i], spare, dealt = shares[i]+1, spare-1, true
			}
		}
	}
	for i, t := range s.running {
		t.threads.Store(int32(shares[i]))
	}
}
