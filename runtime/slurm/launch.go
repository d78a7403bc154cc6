package slurm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/runtime"
	"github.com/thalweg/thalweg/runtime/store"
)

const (
	// lightSeconds is taken for a stage that fits and solves nothing, until one like it has run.
	lightSeconds = 2
	// leastSeconds allows for the store, and so bounds the size of an order.
	leastSeconds = 0.05
)

// pack is the stages of one job.
type pack struct {
	stages []*stage
	room   float64
}

// seconds is how long a stage is expected to take, and ok if there is any ground for that.
func (e *Executor) seconds(s *stage) (_ float64, ok bool) {
	seconds := cmp.Or(e.estimates[s.Address].Seconds, e.longest[runtime.BlockOf(s.Address)])
	if seconds == 0 && slices.Contains([]string{"data", "export", "metric", "plot", "predict"}, s.Schema.Kind) {
		seconds = lightSeconds
	}
	return max(seconds, leastSeconds), seconds > 0 && s.stalls == 0
}

// launch submits as many of the waiting stages as the queue has room for, in an array for each kind of request.
func (e *Executor) launch() {
	free, packs, open := e.MaxJobs-len(e.alive()), map[dsl.Resources][]*pack{}, map[dsl.Resources]*pack{}
	var requests []dsl.Resources
	attached := 0
	e.waiting = slices.DeleteFunc(e.waiting, func(s *stage) bool {
		s.started, s.finished = false, false
		if j := e.jobOf[s.Key]; j != nil && !j.over {
			j.stages[s.Key], attached = s, attached+1
			return true
		}
		request := *cmp.Or(s.Resources, &dsl.Resources{})
		p := open[request]
		if p == nil && free <= 0 {
			return false
		}
		seconds, known := e.seconds(s)
		if p == nil || !known || seconds > p.room {
			if free <= 0 {
				delete(open, request)
				return false
			}
			p, free = &pack{room: min(e.Pack.Seconds(), cmp.Or(request.Seconds/4, e.Pack.Seconds()))}, free-1
			if packs[request] = append(packs[request], p); len(packs[request]) == 1 {
				requests = append(requests, request)
			}
			if known && seconds < p.room {
				open[request] = p
			}
		}
		p.stages, p.room = append(p.stages, s), p.room-seconds
		return true
	})
	if attached > 0 {
		e.log("slurm", "following %s in the jobs of an earlier apply", count(attached, "stage"))
	}
	for _, request := range requests {
		for some := range slices.Chunk(packs[request], e.arraySize) {
			e.submit(some, request)
		}
	}
}

func (e *Executor) submit(packs []*pack, request dsl.Resources) {
	var stages []*stage
	keys := make([][]string, len(packs))
	for i, p := range packs {
		for _, s := range p.stages {
			stages, keys[i] = append(stages, s), append(keys[i], s.Key)
		}
	}
	a, err := e.newArray(runtime.BlockOf(stages[0].Address), keys)
	secret := newSecret()
	for i := 0; i < len(packs) && err == nil; i++ {
		err = e.writeOrder(a.jobs[i], packs[i].stages, secret)
	}
	if err == nil {
		err = e.sbatch(a, request, secret)
	}
	switch {
	case err == nil:
		e.log("slurm", "submitted %s as the array %s of %s", count(len(stages), "stage"), a.id, count(len(packs), "job"))
		for _, j := range a.jobs {
			j.state = "PENDING"
		}
		e.follow(a)
	case noAnswer.MatchString(err.Error()): // the queue will tell whether it arrived
		e.logOnce("%v", err)
		e.follow(a)
	case queueIsFull.MatchString(err.Error()):
		e.logOnce("the cluster takes no more jobs for now, so the rest wait here")
		e.MaxJobs, e.waiting = min(e.MaxJobs, max(1, len(e.alive())+len(packs)/2)), append(e.waiting, stages...)
		a.remove()
	default:
		e.failAll(stages, err)
		a.remove()
	}
}

func (e *Executor) writeOrder(j *job, stages []*stage, secret secret) error {
	var nodes []*runtime.Node
	for _, s := range stages {
		j.stages[s.Key], nodes = s, append(nodes, s.Node)
	}
	order, err := e.plan.Order(nodes)
	if err != nil {
		return err
	}
	order.Patience = 2 * e.Pack // so that a wrong guess holds up little
	sealed, err := secret.seal(order)
	if err != nil {
		return err
	}
	return store.WriteFile(j.file(orderExtension), sealed)
}

func (e *Executor) sbatch(a *array, request dsl.Resources, secret secret) error {
	script := "#!/bin/sh\nexec"
	for _, word := range append(slices.Clone(e.Command), a.dir) {
		script += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	log := strings.ReplaceAll(a.dir, "%", "%%") + "/%a" + logExtension
	output, err := call(script+"\n", []string{secretVariable + "=" + string(secret)}, "sbatch", slices.Concat([]string{"--requeue"}, e.Options, optionsFor(request),
		[]string{"--parsable", "--job-name=" + a.name(), fmt.Sprint("--array=0-", len(a.jobs)-1), "--nodes=1", "--ntasks=1", "--export=ALL",
			"--output=" + log, "--error=" + log, "--open-mode=append"})...)
	if words := strings.Fields(output); len(words) > 0 {
		a.id, _, _ = strings.Cut(words[len(words)-1], ";")
	}
	return err
}
