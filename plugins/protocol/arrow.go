package protocol

import (
	"bytes"
	"errors"
	"net"

	"github.com/apache/arrow/go/v17/arrow/ipc"

	"github.com/thalweg/thalweg/plugins"
)

// pieces gathers what Arrow's writer writes, pointing at large arrays instead of copying them.
type pieces struct {
	net.Buffers
	size uint64
}

func (p *pieces) Write(data []byte) (int, error) {
	if len(data) < maxInline {
		data = bytes.Clone(data)
	}
	p.Buffers, p.size = append(p.Buffers, data), p.size+uint64(len(data))
	return len(data), nil
}

// encode gives the dataset as an Arrow IPC stream.
func encode(dataset *plugins.Dataset) (*pieces, error) {
	record, err := dataset.Record()
	if err != nil {
		return nil, err
	}
	content := &pieces{}
	writer := ipc.NewWriter(content, ipc.WithSchema(record.Schema()))
	return content, errors.Join(writer.Write(record), writer.Close())
}
