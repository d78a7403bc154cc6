package plugins

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// HeaderKey names the metadata of a variable's column.
// A dataset is one Arrow row with a column for each variable. A numeric one is
// a canonical fixed-shape tensor; text and empty variables are plain lists.
// Each field's metadata holds the variable's header as JSON.
const HeaderKey = "thalweg:variable"

// Record is the dataset as an Arrow record that shares its numbers.
func (d *Dataset) Record() (arrow.Record, error) {
	if err := d.Validate(); err != nil {
		return nil, err
	}
	fields := make([]arrow.Field, len(d.Variables))
	columns := make([]arrow.Array, len(d.Variables))
	for i, v := range d.Variables {
		header, err := json.Marshal(v)
		if err != nil {
			return nil, err
		}
		metadata := map[string]string{HeaderKey: string(header)}
		columns[i] = column(v)
		if columns[i].DataType().ID() == arrow.FIXED_SIZE_LIST {
			layout, _ := json.Marshal(map[string]any{"shape": append([]int{}, v.Shape...), "dim_names": append([]string{}, v.Dims...)})
			metadata[ipc.ExtensionTypeKeyName], metadata[ipc.ExtensionMetadataKeyName] = "arrow.fixed_shape_tensor", string(layout)
		}
		fields[i] = arrow.Field{Name: v.Name, Type: columns[i].DataType(), Metadata: arrow.MetadataFrom(metadata)}
	}
	return array.NewRecord(arrow.NewSchema(fields, nil), columns, 1), nil
}

func column(v *Variable) arrow.Array {
	var values arrow.ArrayData
	if v.IsText {
		builder := array.NewStringBuilder(memory.DefaultAllocator)
		builder.AppendValues(v.Text, nil)
		values = builder.NewArray().Data()
	} else {
		buffer := memory.NewBufferBytes(arrow.Float64Traits.CastToBytes(v.Values))
		values = array.NewData(arrow.PrimitiveTypes.Float64, len(v.Values), []*memory.Buffer{nil, buffer}, nil, 0, 0)
	}
	size := int32(values.Len())
	var kind arrow.DataType
	buffers := []*memory.Buffer{nil}
	if v.IsText || size == 0 {
		kind = arrow.ListOf(values.DataType())
		buffers = append(buffers, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes([]int32{0, size})))
	} else {
		kind = arrow.FixedSizeListOf(size, values.DataType())
	}
	return array.MakeFromData(array.NewData(kind, 1, buffers, []arrow.ArrayData{values}, 0, 0))
}

// FromRecord reads what Record gave, sharing its numbers.
func FromRecord(record arrow.Record) (*Dataset, error) {
	d := NewDataset()
	for i, field := range record.Schema().Fields() {
		header, ok := field.Metadata.GetValue(HeaderKey)
		list, isList := record.Column(i).(array.ListLike)
		if !ok || !isList || record.NumRows() != 1 {
			return nil, fmt.Errorf("the Arrow column %q is not a variable of a dataset", field.Name)
		}
		v := &Variable{}
		if err := json.Unmarshal([]byte(header), v); err != nil {
			return nil, fmt.Errorf("the header of %q: %w", field.Name, err)
		}
		switch values := list.ListValues().(type) {
		case *array.Float64:
			v.Values = slices.Clip(values.Float64Values())
		case *array.String:
			v.Text = make([]string, values.Len())
			for j := range v.Text {
				v.Text[j] = values.Value(j)
			}
		default:
			return nil, fmt.Errorf("%q holds %s, not float64 or text", field.Name, values.DataType())
		}
		d.Variables = append(d.Variables, v)
	}
	return d, d.Validate()
}

// WriteArrow writes the dataset as an Arrow IPC file.
func (d *Dataset) WriteArrow(out io.Writer) error {
	record, err := d.Record()
	if err != nil {
		return err
	}
	writer, err := ipc.NewFileWriter(&position{Writer: out}, ipc.WithSchema(record.Schema()))
	if err != nil {
		return err
	}
	return errors.Join(writer.Write(record), writer.Close())
}

// position lets Arrow's file writer, which seeks only to ask where it is, write to any stream.
type position struct {
	io.Writer
	written int64
}

func (p *position) Write(data []byte) (int, error) {
	n, err := p.Writer.Write(data)
	p.written += int64(n)
	return n, err
}

func (p *position) Seek(int64, int) (int64, error) { return p.written, nil }

// ReadArrow reads a file that WriteArrow wrote. The dataset's numbers stay in the bytes given.
func ReadArrow(file []byte) (*Dataset, error) {
	stream, ok := bytes.CutPrefix(file, []byte("ARROW1\x00\x00"))
	if !ok {
		return nil, errors.New("it is not an Arrow file")
	}
	return ReadArrowStream(stream)
}
