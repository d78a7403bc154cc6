package table

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"

	"github.com/thalweg/thalweg/plugins"
)

// readArrow reads an Arrow IPC file or stream: a plain table, or a dataset as plugins.Dataset.WriteArrow writes it.
func readArrow(content *io.SectionReader, whole bool) (table *frame, err error) {
	defer recoverDamage(&err)
	isFile, err := checkArrow(content)
	if err != nil {
		return nil, err
	}
	var reader interface {
		Schema() *arrow.Schema
		Read() (arrow.Record, error)
	}
	from, allocator := io.NewSectionReader(content, 0, content.Size()), ipc.WithAllocator(allocatorFor(content.Size()))
	if isFile {
		reader, err = ipc.NewFileReader(from, allocator)
	} else {
		reader, err = ipc.NewReader(from, allocator)
	}
	if err != nil {
		return nil, err
	}
	fields := reader.Schema().Fields()
	table = &frame{place: rowNumber}
	columns, long := make([]*plugins.Variable, len(fields)), make([]longIntegers, len(fields))
	for batch := 1; ; batch++ {
		record, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("record batch %d: %w", batch, err)
		}
		if len(fields) > 0 && fields[0].Metadata.FindKey("thalweg:variable") >= 0 {
			table.tensors, err = plugins.FromRecord(record)
			return table, err
		}
		if err := checkSize(int64(table.rows)+record.NumRows(), len(fields)); err != nil {
			return nil, err
		}
		for j, field := range fields {
			if columns[j] == nil {
				columns[j], long[j] = newColumn(field.Name, false, 0), longIntegers{}
				columns[j].Units, _ = field.Metadata.GetValue("units")
			}
			appendArrow(columns[j], record.Column(j), int(record.NumRows()), long[j])
		}
		table.rows += int(record.NumRows())
		if table.partial = !whole && table.rows >= previewRows; table.partial {
			break
		}
	}
	for j, v := range columns {
		if v != nil && len(v.Values)+len(v.Text) == table.rows {
			shorten(v, table.rows)
			long[j].keepAsText(v)
			table.columns = append(table.columns, v)
		}
	}
	return table, nil
}

// appendArrow appends a batch to a column. It appends nothing of a type that has no place in a table, such as a list.
func appendArrow(v *plugins.Variable, cells arrow.Array, rows int, long longIntegers) {
	values, at := cells, func(row int) int { return row }
	if extension, ok := values.(array.ExtensionArray); ok {
		values = extension.Storage()
	}
	if dictionary, ok := values.(*array.Dictionary); ok {
		values, at = dictionary.Dictionary(), dictionary.GetValueIndex
	}
	isGap := func(row int) bool { return cells.IsNull(row) || values.IsNull(at(row)) }
	if texts, ok := values.(interface{ Value(int) string }); ok {
		v.IsText, v.Values = true, nil
		for row := range rows {
			text := ""
			if !isGap(row) {
				text = strings.ToValidUTF8(texts.Value(at(row)), "\ufffd")
			}
			v.Text = append(v.Text, text)
		}
	} else if number := arrowNumbers(v, values, long); number != nil {
		for row := range rows {
			value := math.NaN()
			if !isGap(row) {
				value = number(at(row))
			}
			if len(v.Values) == cap(v.Values) {
				v.Values = slices.Grow(v.Values, len(v.Values))
			}
			v.Values = append(v.Values, value)
		}
	}
}

func widened[T int8 | int16 | int32 | uint8 | uint16 | uint32 | float32 | float64](value func(int) T) func(int) float64 {
	return func(i int) float64 { return float64(value(i)) }
}

// arrowNumbers gives the reader of an array's numbers, or nil, and sets the unit that its type implies.
func arrowNumbers(v *plugins.Variable, values arrow.Array, long longIntegers) func(int) float64 {
	switch a := values.(type) {
	case *array.Float64:
		return a.Value
	case *array.Float32:
		return widened(a.Value)
	case *array.Float16:
		return func(i int) float64 { return float64(a.Value(i).Float32()) }
	case *array.Int8:
		return widened(a.Value)
	case *array.Int16:
		return widened(a.Value)
	case *array.Int32:
		return widened(a.Value)
	case *array.Uint8:
		return widened(a.Value)
	case *array.Uint16:
		return widened(a.Value)
	case *array.Uint32:
		return widened(a.Value)
	case *array.Int64:
		return func(i int) float64 { return noteInteger(long, len(v.Values), a.Value(i)) }
	case *array.Uint64:
		return func(i int) float64 { return noteInteger(long, len(v.Values), a.Value(i)) }
	case *array.Boolean:
		return func(i int) float64 { return oneIf(a.Value(i)) }
	case *array.Decimal128:
		return func(i int) float64 { return a.Value(i).ToFloat64(a.DataType().(*arrow.Decimal128Type).Scale) }
	case *array.Date32:
		v.Units = plugins.DateUnits
		return func(i int) float64 { return float64(a.Value(i)) * 86400 }
	case *array.Date64:
		v.Units = plugins.DateUnits
		return func(i int) float64 { return ticksToSeconds(int64(a.Value(i)), 1e3) }
	case *array.Timestamp:
		v.Units = plugins.DateUnits
		return inSeconds(a, a.Value)
	case *array.Duration:
		v.Units = "s"
		return inSeconds(a, a.Value)
	case *array.Time32:
		v.Units = "s"
		return inSeconds(a, a.Value)
	case *array.Time64:
		v.Units = "s"
		return inSeconds(a, a.Value)
	}
	return nil
}

func inSeconds[T ~int32 | ~int64](a arrow.Array, ticks func(int) T) func(int) float64 {
	perSecond := 1e9 / int64(a.DataType().(arrow.TemporalWithUnit).TimeUnit().Multiplier())
	return func(i int) float64 { return ticksToSeconds(int64(ticks(i)), perSecond) }
}
