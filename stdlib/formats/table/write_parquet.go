package table

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/compress"
	parquetfile "github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/schema"

	"github.com/thalweg/thalweg/plugins"
)

const rowGroupSize = 1 << 20

// WriteParquet writes a dataset as a long table, like WriteCSV. Gaps are nulls and dates
// are timestamps in UTC. The file's metadata keeps the index and the units.
func WriteParquet(w io.Writer, d *plugins.Dataset) (err error) {
	t, err := newLongTable(d)
	if err != nil {
		return err
	}
	defer func() { // Arrow's writer panics when the destination fails
		if cause := recover(); cause != nil {
			err = fmt.Errorf("writing Parquet: %v", cause)
		}
	}()
	fields, cursors := make(schema.FieldList, len(t.columns)), make([]func() int, len(t.columns))
	unitsOf := map[string]string{}
	options := []parquet.WriterProperty{parquet.WithCompression(compress.Codecs.Snappy), parquet.WithDictionaryDefault(false)}
	for j, v := range t.columns {
		var logical schema.LogicalType = schema.NoLogicalType{}
		physical := parquet.Types.Double
		switch {
		case v.IsText:
			logical, physical = schema.StringLogicalType{}, parquet.Types.ByteArray
			options = append(options, parquet.WithDictionaryFor(v.Name, true))
		case v.IsDate():
			logical, physical = schema.NewTimestampLogicalType(true, schema.TimeUnitMicros), parquet.Types.Int64
		case v.Units != "":
			unitsOf[v.Name] = v.Units
		}
		if fields[j], err = schema.NewPrimitiveNodeLogical(v.Name, parquet.Repetitions.Optional, logical, physical, -1, -1); err != nil {
			return err
		}
		cursors[j] = t.cursor(v)
	}
	root, err := schema.NewGroupNode("schema", parquet.Repetitions.Required, fields, -1)
	if err != nil {
		return err
	}
	// The wrapper hides any Close method of w, which is the caller's to close.
	out := &firstFailure{Writer: w}
	writer := parquetfile.NewParquetWriter(out, root, parquetfile.WithWriterProps(parquet.NewWriterProperties(options...)))
	index, _ := json.Marshal(t.index)
	units, _ := json.Marshal(unitsOf)
	err = errors.Join(writer.AppendKeyValueMetadata(indexKey, string(index)), writer.AppendKeyValueMetadata(unitsKey, string(units)))
	for done := 0; done < t.rows && err == nil; done += rowGroupSize {
		group := writer.AppendRowGroup()
		for j := 0; j < len(t.columns) && err == nil; j++ {
			err = writeColumn(group, t.columns[j], cursors[j], min(rowGroupSize, t.rows-done))
		}
		err = errors.Join(err, group.Close())
	}
	return errors.Join(err, writer.Close(), out.err)
}

// firstFailure keeps the first error of a writer, as Arrow overlooks some.
type firstFailure struct {
	io.Writer
	err error
}

func (f *firstFailure) Write(data []byte) (n int, err error) {
	if f.err == nil {
		n, f.err = f.Writer.Write(data)
	}
	return n, f.err
}

func writeColumn(group parquetfile.SerialRowGroupWriter, v *plugins.Variable, next func() int, rows int) error {
	column, err := group.NextColumn()
	switch column := column.(type) {
	case *parquetfile.ByteArrayColumnChunkWriter:
		err = encode(column.WriteBatch, rows, func() (parquet.ByteArray, bool) {
			text := v.Text[next()]
			return parquet.ByteArray(text), text != ""
		})
	case *parquetfile.Int64ColumnChunkWriter:
		err = encode(column.WriteBatch, rows, func() (int64, bool) {
			date := v.Values[next()]
			return microseconds(date), !math.IsNaN(date)
		})
	case *parquetfile.Float64ColumnChunkWriter:
		err = encode(column.WriteBatch, rows, func() (float64, bool) {
			value := v.Values[next()]
			return value, !math.IsNaN(value)
		})
	}
	return err
}

func encode[T any](write func(values []T, definitions, repetitions []int16) (int64, error), rows int, next func() (T, bool)) error {
	values, definitions := make([]T, 0, parquetBatch), make([]int16, parquetBatch)
	for ; rows > 0; rows -= parquetBatch {
		values, definitions = values[:0], definitions[:min(rows, parquetBatch)]
		for i := range definitions {
			definitions[i] = 0
			if value, present := next(); present {
				values, definitions[i] = append(values, value), 1
			}
		}
		if _, err := write(values, definitions, nil); err != nil {
			return err
		}
	}
	return nil
}
