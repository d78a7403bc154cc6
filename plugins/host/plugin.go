package host

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/plugins/install"
	"github.com/thalweg/thalweg/plugins/protocol"
)

// Plugin is a running plugin. One process serves all its stages. If that dies
// under several, each runs again in a process of its own, so only the one at fault fails.
type Plugin struct {
	Types []plugins.Type

	name, dir   string
	program     *install.Program
	environment []string
	limits      limits
	identity    string
	models      atomic.Int64

	mu        sync.Mutex
	manifest  *protocol.Message
	shared    *process
	processes []*process
	// stages has the process that each running stage uses.
	stages map[plugins.Host]*lease
}

type lease struct {
	process *process
	holders int
	// alone says that the process is the stage's own.
	alone bool
}

// open starts the shared process, and gives what the plugin declares.
func (p *Plugin) open() (*protocol.Message, error) {
	p.stages = map[plugins.Host]*lease{}
	_, err := p.sharedProcess()
	return p.manifest, err
}

func (p *Plugin) sharedProcess() (_ *process, err error) {
	if p.shared == nil || p.shared.life.Err() != nil {
		p.shared, err = p.launch()
	}
	return p.shared, err
}

func (p *Plugin) launch() (*process, error) {
	if p.manifest != nil {
		if err := p.program.Verify(); err != nil {
			return nil, err
		}
	}
	cmd := exec.Command(p.program.Command[0], p.program.Command[1:]...)
	cmd.Dir, cmd.Env = p.dir, slices.Concat(p.environment, p.program.Env)
	started, err := startProcess(p.name, cmd, p.limits)
	if err != nil {
		return nil, err
	}
	p.processes = append(p.processes, started)
	manifest, err := (&caller{process: started}).call(context.Background(), &protocol.Message{Method: protocol.Manifest})
	if err == nil && p.manifest != nil && manifest.Fingerprint != p.manifest.Fingerprint {
		err = errors.New("its code changed during this run. Apply again")
	}
	if err != nil {
		started.end(errStopped)
		return nil, err
	}
	p.manifest = manifest
	return started, nil
}

// ask makes a call that belongs to no stage.
func (p *Plugin) ask(ctx context.Context, request *protocol.Message) (*protocol.Message, error) {
	c, release, err := p.enter(nil, nil)
	if err != nil {
		return nil, err
	}
	defer release()
	return c.call(ctx, request)
}

// enter gives a stage its process, until release is called.
func (p *Plugin) enter(stage plugins.Host, settings *dsl.Settings) (_ *caller, release func(), err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.stages[stage]
	for usable := l != nil && l.process.life.Err() == nil; !usable; usable = l.process.count(1) {
		if l = (&lease{alone: l != nil && l.process.crowded.Load()}); l.alone {
			l.process, err = p.launch()
		} else {
			l.process, err = p.sharedProcess()
		}
		if err != nil {
			return nil, nil, fmt.Errorf("the plugin %q did not start again: %w", p.name, err)
		}
		p.stages[stage] = l
	}
	l.holders++
	return &caller{process: l.process, host: stage, settings: settings}, func() { p.leave(stage, l) }, nil
}

func (p *Plugin) leave(stage plugins.Host, l *lease) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.holders--; l.holders > 0 {
		return
	}
	if l.process.count(-1); l.alone {
		l.process.end(errStopped)
	}
	// A lease on a process that died in a crowd stays, to mark the stage's second try.
	if p.stages[stage] == l && (stage == nil || !l.process.crowded.Load()) {
		delete(p.stages, stage)
	}
}

// Echo sends a dataset to the plugin and back.
func (p *Plugin) Echo(ctx context.Context, dataset *plugins.Dataset) (*plugins.Dataset, error) {
	reply, err := p.ask(ctx, &protocol.Message{Method: protocol.Echo, Data: protocol.Datasets{"dataset": dataset}})
	if err != nil {
		return nil, err
	}
	return reply.Data["dataset"], nil
}

// Close stops the plugin's processes, and all that they started.
func (p *Plugin) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, started := range p.processes {
		started.stop()
	}
}
