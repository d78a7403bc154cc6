package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/plugins/protocol"
)

const (
	// cancelGrace is how long a plugin has to checkpoint and answer, once it is asked to stop.
	cancelGrace = 10 * time.Second
	// outputLag is how long what a plugin printed may take to arrive after its answer.
	outputLag = 30 * time.Millisecond
	// exitLag is how long after a stream breaks the exit that broke it may be seen.
	exitLag = time.Second
)

// caller is a stage as a plugin's process sees it. Its Host is nil for a call that no stage makes.
type caller struct {
	*process
	host plugins.Host
	// settings limit what the plugin may ask for.
	settings *dsl.Settings
	models   sync.Map // plugins.Model, by dsl.Ref
}

// call makes a request, and serves the plugin's own until it answers. A reply may come with an error.
func (c *caller) call(ctx context.Context, request *protocol.Message) (*protocol.Message, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if c.host != nil {
		request.Threads = c.host.Threads()
	}
	reply, err := c.exchange(ctx, request)
	switch {
	case err == nil && reply.Method == protocol.Done:
		return reply, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, c.broken(request.Method, err)
	}
	mistakes := slices.DeleteFunc(slices.Clone(reply.Errors), func(err *dsl.Error) bool { return err == nil || err.Setting == "" })
	if len(mistakes) == 0 {
		return reply, c.blame(request.Method, reply.Err())
	}
	return reply, reply.Err() // mistakes in the spec read as a built-in's do
}

func (c *caller) exchange(ctx context.Context, request *protocol.Message) (*protocol.Message, error) {
	// The stream outlives the caller's context, so that the plugin can checkpoint.
	streaming, hangUp := context.WithCancel(c.life)
	defer hangUp()
	stream, err := c.rpc.Call(streaming)
	if err != nil {
		return nil, err
	}
	channel := &protocol.Channel{Stream: stream, Bulk: func(ticket uint64) (net.Conn, error) { return c.bulk.await(streaming, ticket) }}
	watch := c.watch()
	defer watch.stop()
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(cancelGrace, hangUp)
		channel.Send(&protocol.Message{Method: protocol.Cancel})
	})()
	for outgoing := request; ; {
		if outgoing != nil {
			if err := channel.Send(outgoing); err != nil && err != io.EOF { // at EOF, Receive tells why
				return nil, err
			}
		}
		watch.heard()
		incoming, err := channel.Receive()
		if err != nil || incoming.Method == protocol.Done || incoming.Method == protocol.Failed {
			return incoming, err
		}
		watch.serving.Store(true)
		outgoing = c.serve(ctx, request.Method, incoming)
		watch.heard()
		watch.serving.Store(false)
	}
}

// serve does what a plugin asks during a call, and gives the answer if one is due.
func (c *caller) serve(ctx context.Context, during protocol.Method, m *protocol.Message) *protocol.Message {
	// In other calls, the checkpoint belongs to the stage that is using the model.
	ownsCheckpoint := during == protocol.Run || during == protocol.Fit
	reply := &protocol.Message{}
	var err error
	switch {
	case m.Method == protocol.Log:
		const perMessage = 1 << 10 // showing a line costs more than its bytes
		if c.output.count(len(m.Message) + perMessage); c.host != nil && c.life.Err() == nil {
			c.host.Log(fmt.Sprintf("%.2000s", printable(m.Message)))
		}
		return nil
	case m.Method == protocol.Progress:
		if c.host != nil && m.Progress != nil {
			m.Progress.Phase = printable(m.Progress.Phase)
			c.host.Progress(*m.Progress)
		}
		return nil
	case c.host == nil:
		err = fmt.Errorf("%s is not available during %s", m.Method, during)
	case m.Method == protocol.Checkpoint || m.Method == protocol.Resume:
		if ownsCheckpoint && m.Method == protocol.Resume {
			reply.Bytes = c.host.Resume()
		} else if ownsCheckpoint {
			err = c.host.Checkpoint(m.Bytes)
		}
	case m.Method != protocol.Dataset && m.Method != protocol.Signature && m.Method != protocol.Evaluate:
		err = fmt.Errorf("there is no method %q", m.Method)
	case !c.refersTo(m.Refs):
		err = fmt.Errorf("the block's settings do not refer to %v", m.Refs)
	case m.Method == protocol.Dataset:
		reply.Data = protocol.Datasets{}
		reply.Data["dataset"], err = c.host.Dataset(m.Refs...)
	default:
		err = c.serveModel(ctx, m, reply)
	}
	return protocol.Answer(reply, err)
}

func (c *caller) refersTo(refs []dsl.Ref) bool {
	missing := slices.Clone(refs)
	dsl.Walk(c.settings, func(value any) {
		if own, ok := value.(dsl.Ref); ok {
			missing = slices.DeleteFunc(missing, func(ref dsl.Ref) bool { return ref.Key == own.Key && ref.Variable == own.Variable })
		}
	})
	return len(refs) > 0 && len(missing) == 0
}

func (c *caller) serveModel(ctx context.Context, m, reply *protocol.Message) (err error) {
	found, ok := c.models.Load(m.Refs[0])
	if !ok {
		if found, err = c.host.Model(ctx, m.Refs[0]); err != nil {
			return err
		}
		c.models.Store(m.Refs[0], found)
	}
	model := found.(plugins.Model)
	if reply.Signature = model.Signature(); m.Method == protocol.Signature {
		return nil
	}
	for _, port := range reply.Signature.Inputs {
		if m.Data["inputs"].Variable(port.Name) == nil {
			return fmt.Errorf("%s needs the input %s", m.Refs[0], port.Name)
		}
	}
	outputs, err := model.Predict(ctx, m.Data["inputs"])
	reply.Data = protocol.Datasets{"outputs": outputs}
	return err
}

// broken explains a call that got no answer.
func (p *process) broken(method protocol.Method, err error) error {
	if _, ours := errors.AsType[protocol.Unsendable](err); ours {
		return err
	}
	select {
	case <-p.life.Done():
		select {
		case <-p.runner.exited:
		case <-time.After(exitLag):
		}
		if err = context.Cause(p.life); p.crowded.Load() {
			err = fmt.Errorf("%w, while %w", err, plugins.ErrDisturbed)
		}
	case <-time.After(exitLag):
		if err == io.EOF {
			err = errors.New("it ended the call without an answer")
		}
	}
	return p.blame(method, err)
}

// fault is a plugin's failure, with what it last printed.
type fault struct {
	text  string
	cause error
}

func (f *fault) Error() string { return f.text }
func (f *fault) Unwrap() error { return f.cause }

func (p *process) blame(method protocol.Method, err error) error {
	time.Sleep(outputLag)
	return &fault{fmt.Sprintf("the plugin %q failed in %s: %.4000s. %s", p.name, method, printable(err.Error()), p.output.quote()), err}
}
