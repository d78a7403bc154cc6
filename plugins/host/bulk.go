package host

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync"
)

// bulkSocket matches the connections that a plugin makes with the frames whose attachments they carry.
type bulkSocket struct {
	net.Listener
	meetings sync.Map // chan net.Conn, by ticket
}

func (b *bulkSocket) meeting(ticket uint64) chan net.Conn {
	meeting, _ := b.meetings.LoadOrStore(ticket, make(chan net.Conn))
	return meeting.(chan net.Conn)
}

// serve accepts connections until the context ends.
func (b *bulkSocket) serve(ctx context.Context) {
	context.AfterFunc(ctx, func() { b.Close() })
	for {
		conn, err := b.Accept()
		if err != nil {
			return
		}
		go func() {
			var ticket [8]byte
			if _, err := io.ReadFull(conn, ticket[:]); err == nil {
				select {
				case b.meeting(binary.LittleEndian.Uint64(ticket[:])) <- conn:
					return
				case <-ctx.Done():
				}
			}
			conn.Close()
		}()
	}
}

// await gives a ticket's connection, which closes when the context ends.
func (b *bulkSocket) await(ctx context.Context, ticket uint64) (net.Conn, error) {
	defer b.meetings.Delete(ticket)
	select {
	case conn := <-b.meeting(ticket):
		context.AfterFunc(ctx, func() { conn.Close() })
		return conn, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
