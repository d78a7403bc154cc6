package protocol

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"sync"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/plugins/pages"
)

const (
	// MaxFrame is the largest gRPC message that either side takes.
	MaxFrame = 64 << 20
	// Window is the flow-control window, fixed so that gRPC does not send pings to estimate one.
	Window = 4 << 20
	// maxInline is the most bytes of attachments that travel inside a frame. gRPC copies
	// what it carries several times over, so more than this goes by the bulk socket.
	maxInline = 256 << 10
	// maxAttachment is above the size of three variables of plugins.MaxElements.
	maxAttachment = 64 << 30
	// trusted is the size up to which memory is set aside on the sender's word alone.
	trusted        = 16 << 20
	checkpointName = "checkpoint"
)

// Stream is either end of a call.
type Stream interface {
	Send(*Frame) error
	Recv() (*Frame, error)
}

// Channel sends and receives messages. Any goroutine may send, and one may receive.
type Channel struct {
	Stream Stream
	// Bulk gives the connection that belongs to a ticket.
	Bulk    func(ticket uint64) (net.Conn, error)
	sending sync.Mutex
}

// Corrupt is the error for a frame that arrived but cannot be read.
type Corrupt struct{ error }

func (c Corrupt) Error() string { return "it sent a corrupt frame: " + c.error.Error() }

// Unsendable is the error for a message that cannot be encoded. Nothing of it was sent.
type Unsendable struct{ error }

// Send encodes a message. Large arrays go to the socket from where they lie.
func (c *Channel) Send(m *Message) error {
	header, err := json.Marshal(m.Header)
	if err != nil {
		return Unsendable{err}
	}
	frame := &Frame{Method: string(m.Method), Header: header}
	var contents []*pieces
	var total uint64
	attach := func(name string, content *pieces) {
		frame.Attachments = append(frame.Attachments, &Attachment{Name: name, Size: content.size})
		contents, total = append(contents, content), total+content.size
	}
	for name, dataset := range m.Data {
		if dataset == nil {
			continue
		}
		content, err := encode(dataset)
		if err != nil {
			return Unsendable{err}
		}
		attach(name, content)
	}
	if m.Bytes != nil {
		attach(checkpointName, &pieces{net.Buffers{m.Bytes}, uint64(len(m.Bytes))})
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	if total <= maxInline {
		for i, content := range contents {
			frame.Attachments[i].Data = bytes.Join(content.Buffers, nil)
		}
		return c.Stream.Send(frame)
	}
	frame.Ticket = rand.Uint64() | 1
	if err := c.Stream.Send(frame); err != nil {
		return err
	}
	bulk, err := c.Bulk(frame.Ticket)
	if err != nil {
		return err
	}
	defer bulk.Close()
	for _, content := range contents {
		if _, err := content.WriteTo(bulk); err != nil {
			return err
		}
	}
	return nil
}

// Receive reads the next message. Its datasets lie in the bytes that arrived.
func (c *Channel) Receive() (*Message, error) {
	frame, err := c.Stream.Recv()
	if err != nil {
		return nil, err
	}
	m := &Message{Method: Method(frame.Method), Data: Datasets{}}
	if len(frame.Header) > 0 {
		if err := json.Unmarshal(frame.Header, &m.Header); err != nil {
			return nil, Corrupt{fmt.Errorf("its header: %w", err)}
		}
	}
	var bulk net.Conn
	if frame.Ticket != 0 {
		if bulk, err = c.Bulk(frame.Ticket); err != nil {
			return nil, err
		}
		defer bulk.Close()
	}
	for _, attachment := range frame.Attachments {
		content, err := contentOf(attachment, bulk)
		if err == nil && attachment.Name == checkpointName {
			m.Bytes = content
		} else if err == nil {
			m.Data[attachment.Name], err = plugins.ReadArrowStream(content)
		}
		if err != nil {
			return nil, Corrupt{fmt.Errorf("the attachment %q: %w", attachment.Name, err)}
		}
	}
	return m, nil
}

func contentOf(attachment *Attachment, bulk net.Conn) ([]byte, error) {
	size := attachment.Size
	switch {
	case bulk == nil && size != uint64(len(attachment.Data)):
		return nil, fmt.Errorf("it has %d bytes, not the %d declared", len(attachment.Data), size)
	case bulk == nil:
		return attachment.Data, nil
	case size > maxAttachment:
		return nil, fmt.Errorf("its %d bytes are over the limit of %d GiB", size, maxAttachment>>30)
	}
	// A wrong size shows itself before the allocation, which would end the program if it failed.
	content := make([]byte, min(size, trusted))
	_, err := io.ReadFull(bulk, content)
	if err == nil && size > trusted {
		whole := make([]byte, size)
		pages.PreferHuge(whole)
		_, err = io.ReadFull(bulk, whole[copy(whole, content):])
		content = whole
	}
	if err != nil {
		return nil, fmt.Errorf("fewer than the %d bytes declared arrived: %w", size, err)
	}
	return content, nil
}
