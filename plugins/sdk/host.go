package sdk

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/plugins/protocol"
)

func dialBulk(ticket uint64) (net.Conn, error) {
	conn, err := net.Dial("unix", os.Getenv(protocol.BulkSocket))
	if err == nil {
		_, err = conn.Write(binary.LittleEndian.AppendUint64(nil, ticket))
	}
	return conn, err
}

// call is the plugin's end of one call.
type call struct {
	protocol.Channel
	threads int
	asking  sync.Mutex
	answers chan *protocol.Message
}

// listen passes on what the host sends while the call runs.
func (c *call) listen(cancel func()) {
	defer cancel()
	defer close(c.answers)
	for {
		message, err := c.Receive()
		switch {
		case err != nil:
			return
		case message.Method == protocol.Cancel:
			cancel()
		default:
			c.answers <- message
		}
	}
}

// host is the plugins.Host of the stage that is calling.
type host struct{ call atomic.Pointer[call] }

func newHost(c *call) *host {
	h := &host{}
	h.call.Store(c)
	return h
}

func (h *host) ask(question *protocol.Message) (*protocol.Message, error) {
	c := h.call.Load()
	c.asking.Lock()
	defer c.asking.Unlock()
	if err := c.Send(question); err != nil {
		return &protocol.Message{}, err
	}
	answer, ok := <-c.answers
	if !ok {
		return &protocol.Message{}, context.Canceled
	}
	return answer, answer.Err()
}

func (h *host) Dataset(refs ...dsl.Ref) (*plugins.Dataset, error) {
	answer, err := h.ask(&protocol.Message{Method: protocol.Dataset, Header: protocol.Header{Refs: refs}})
	return answer.Data["dataset"], err
}

func (h *host) Model(_ context.Context, ref dsl.Ref) (plugins.Model, error) {
	about := protocol.Header{Refs: []dsl.Ref{ref}}
	answer, err := h.ask(&protocol.Message{Method: protocol.Signature, Header: about})
	return &hostModel{h, about, answer.Signature}, err
}

func (h *host) Threads() int { return max(h.call.Load().threads, 1) }

// Progress and Log drop their errors: a broken stream also ends the call's context.
func (h *host) Progress(progress plugins.Progress) {
	if math.IsNaN(progress.Loss) || math.IsInf(progress.Loss, 0) {
		progress.Loss = 0
	}
	h.call.Load().Send(&protocol.Message{Method: protocol.Progress, Header: protocol.Header{Progress: &progress}})
}

func (h *host) Log(message string) {
	h.call.Load().Send(&protocol.Message{Method: protocol.Log, Header: protocol.Header{Message: message}})
}

func (h *host) Checkpoint(state []byte) error {
	_, err := h.ask(&protocol.Message{Method: protocol.Checkpoint, Bytes: state})
	return err
}

func (h *host) Resume() []byte {
	answer, _ := h.ask(&protocol.Message{Method: protocol.Resume})
	return answer.Bytes
}

// hostModel is another block's model, which the host runs.
type hostModel struct {
	host      *host
	about     protocol.Header
	signature *plugins.Signature
}

func (m *hostModel) Signature() *plugins.Signature { return m.signature }

func (m *hostModel) Predict(_ context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	answer, err := m.host.ask(&protocol.Message{Method: protocol.Evaluate, Header: m.about, Data: protocol.Datasets{"inputs": inputs}})
	return answer.Data["outputs"], err
}

func (m *hostModel) Save(context.Context) (*plugins.SavedModel, error) {
	return nil, errors.New("a plugin can only predict with another block's model")
}
