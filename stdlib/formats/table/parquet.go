package table

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow/float16"
	"github.com/apache/arrow/go/v17/parquet"
	parquetfile "github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/metadata"
	"github.com/apache/arrow/go/v17/parquet/schema"

	"github.com/thalweg/thalweg/plugins"
)

// parquetBatch is how many cells are decoded or encoded at a time.
const parquetBatch = 4096

// readParquet reads the flat columns of a Parquet file. Lists and maps have no place in a table, and are left out.
func readParquet(content *io.SectionReader, whole bool) (table *frame, err error) {
	defer recoverDamage(&err)
	allocator := allocatorFor(content.Size())
	properties := parquet.NewReaderProperties(allocator)
	properties.BufferedStreamEnabled, properties.BufferSize = true, 1<<16
	reader, err := parquetfile.NewParquetReader(content, parquetfile.WithReadProps(properties))
	if err != nil {
		return nil, fmt.Errorf("the footer at its end cannot be read; is the file cut short? (%w)", err)
	}
	meta := reader.MetaData()
	if err := checkSize(meta.NumRows, meta.Schema.NumColumns()); err != nil {
		return nil, err
	}
	table = &frame{rows: int(meta.NumRows), place: rowNumber, ranges: map[*plugins.Variable][]float64{}}
	if table.partial = !whole && table.rows > previewRows; table.partial {
		table.rows = previewRows
	}
	var unitsOf map[string]string
	for key, into := range map[string]any{indexKey: &table.index, unitsKey: &unitsOf} {
		if text := meta.KeyValueMetadata().FindValue(key); text != nil {
			if err := json.Unmarshal([]byte(*text), into); err != nil {
				return nil, fmt.Errorf("the metadata %s: %w", key, err)
			}
		}
	}
	var columns []*parquetColumn
	for j := range meta.Schema.NumColumns() {
		if description := meta.Schema.Column(j); description.MaxRepetitionLevel() == 0 {
			columns = append(columns, &parquetColumn{Column: description, position: j, long: longIntegers{}})
		}
	}
	err = inParallel(len(columns), func() func(int) error {
		return func(j int) error {
			if err := columns[j].read(reader, allocator, table.rows); err != nil {
				return fmt.Errorf("the column %q, near row %d: %w", columns[j].Path(), columns[j].rows+1, err)
			}
			return nil
		}
	})
	if err != nil {
		return nil, err
	}
	for _, c := range columns {
		if unit, ok := unitsOf[c.v.Name]; ok {
			c.v.Units = unit
		}
		if table.partial && c.v.IsDate() {
			table.ranges[c.v] = c.recordedRange(meta)
		}
		table.columns = append(table.columns, c.v)
	}
	return table, nil
}

type parquetColumn struct {
	*schema.Column
	position int
	v        *plugins.Variable
	rows     int
	long     longIntegers
}

// integerMeaning gives the unit of a column of whole numbers, and the conversion to it, which is nil for plain counts.
func (c *parquetColumn) integerMeaning() (unit string, convert func(int64) float64) {
	ticks := func(step schema.TimeUnitType) func(int64) float64 {
		perSecond := map[schema.TimeUnitType]int64{schema.TimeUnitMillis: 1e3, schema.TimeUnitMicros: 1e6, schema.TimeUnitNanos: 1e9}[step]
		return func(value int64) float64 { return ticksToSeconds(value, perSecond) }
	}
	switch kind := c.LogicalType().(type) {
	case schema.DateLogicalType:
		return plugins.DateUnits, func(days int64) float64 { return float64(days) * 86400 }
	case *schema.TimestampLogicalType:
		return plugins.DateUnits, ticks(kind.TimeUnit())
	case *schema.TimeLogicalType:
		return "s", ticks(kind.TimeUnit())
	case *schema.DecimalLogicalType:
		return "", func(value int64) float64 { return float64(value) / math.Pow10(int(kind.Scale())) }
	}
	return "", nil
}

// read reads the column's first rows. The variable grows as they arrive, so that a false count allocates little.
func (c *parquetColumn) read(reader *parquetfile.Reader, allocator *boundedAllocator, rows int) (err error) {
	defer recoverDamage(&err)
	c.v = newColumn(c.Path(), false, 0)
	for group := 0; c.rows < rows; group++ {
		if group == reader.NumRowGroups() {
			return errors.New("the file has fewer rows than it declares")
		}
		pages, err := reader.RowGroup(group).GetColumnPageReader(c.position)
		if err != nil {
			return err
		}
		chunk := parquetfile.NewColumnReader(c.Column, plainPages{pages, c.Column}, allocator, reader.BufferPool())
		if err := c.readChunk(chunk, min(rows, c.rows+int(reader.RowGroup(group).NumRows())), rows); err != nil {
			return err
		}
	}
	shorten(c.v, rows)
	c.long.keepAsText(c.v)
	return nil
}

func (c *parquetColumn) readChunk(chunk parquetfile.ColumnChunkReader, end, total int) error {
	unit, convert := c.integerMeaning()
	kind, isInteger := c.LogicalType().(*schema.IntLogicalType)
	unsigned := isInteger && !kind.IsSigned()
	c.v.Units = unit
	integer := func(value int64, row int) float64 {
		if convert != nil {
			return convert(value)
		} else if unsigned {
			return noteInteger(c.long, row, uint64(value))
		}
		return noteInteger(c.long, row, value)
	}
	switch chunk := chunk.(type) {
	case *parquetfile.Float64ColumnChunkReader:
		return decode(c, chunk, &c.v.Values, math.NaN(), end, total, func(value float64, _ int) float64 { return value })
	case *parquetfile.Float32ColumnChunkReader:
		return decode(c, chunk, &c.v.Values, math.NaN(), end, total, func(value float32, _ int) float64 { return float64(value) })
	case *parquetfile.BooleanColumnChunkReader:
		return decode(c, chunk, &c.v.Values, math.NaN(), end, total, func(value bool, _ int) float64 { return oneIf(value) })
	case *parquetfile.Int64ColumnChunkReader:
		return decode(c, chunk, &c.v.Values, math.NaN(), end, total, integer)
	case *parquetfile.Int32ColumnChunkReader:
		return decode(c, chunk, &c.v.Values, math.NaN(), end, total, func(value int32, row int) float64 {
			if unsigned {
				return float64(uint32(value))
			}
			return integer(int64(value), row)
		})
	case *parquetfile.Int96ColumnChunkReader:
		c.v.Units = plugins.DateUnits
		return decode(c, chunk, &c.v.Values, math.NaN(), end, total, func(value parquet.Int96, _ int) float64 {
			const julianDayOf1970 = 2440588
			return (float64(binary.LittleEndian.Uint32(value[8:]))-julianDayOf1970)*86400 + ticksToSeconds(int64(binary.LittleEndian.Uint64(value[:])), 1e9)
		})
	case *parquetfile.ByteArrayColumnChunkReader:
		return decodeBytes(c, chunk, end, total)
	case *parquetfile.FixedLenByteArrayColumnChunkReader:
		return decodeBytes(c, chunk, end, total)
	}
	return fmt.Errorf("the type %s is not known", c.PhysicalType())
}

type batchReader[T any] interface {
	ReadBatch(size int64, values []T, definitions, repetitions []int16) (int64, int, error)
	Err() error
}

func decodeBytes[T ~[]byte](c *parquetColumn, chunk batchReader[T], end, total int) error {
	switch kind := c.LogicalType().(type) {
	case *schema.DecimalLogicalType:
		return decode(c, chunk, &c.v.Values, math.NaN(), end, total, func(value T, _ int) float64 {
			unscaled := new(big.Int).SetBytes(value)
			if len(value) > 0 && value[0] >= 0x80 {
				unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))))
			}
			number, _ := unscaled.Float64()
			return number / math.Pow10(int(kind.Scale()))
		})
	case schema.Float16LogicalType:
		return decode(c, chunk, &c.v.Values, math.NaN(), end, total, func(value T, _ int) float64 { return float64(float16.FromLEBytes(value).Float32()) })
	}
	_, isUUID := c.LogicalType().(schema.UUIDLogicalType)
	c.v.IsText, c.v.Values = true, nil
	texts := sharedTexts{}
	return decode(c, chunk, &c.v.Text, "", end, total, func(value T, _ int) string {
		if isUUID {
			return hex.EncodeToString(value)
		}
		return texts.of(value, func(value []byte) string { return strings.ToValidUTF8(string(value), "\ufffd") })
	})
}

// decode appends a chunk's cells up to the row end.
func decode[T, V any](c *parquetColumn, chunk batchReader[T], cells *[]V, gap V, end, total int, convert func(value T, row int) V) error {
	values, definitions, present := make([]T, parquetBatch), make([]int16, parquetBatch), c.MaxDefinitionLevel()
	for c.rows < end {
		count, read, err := chunk.ReadBatch(int64(min(parquetBatch, end-c.rows)), values, definitions, nil)
		if err != nil || count == 0 {
			return errors.Join(errors.New("its data is damaged or cut short"), err, chunk.Err())
		}
		if need := c.rows + int(count); need > cap(*cells) {
			*cells = slices.Grow(*cells, min(total, 32*need)-c.rows)
		}
		next := values[:read:read] // too few for the levels is damage, and panics
		for _, definition := range definitions[:count] {
			if definition < present {
				*cells = append(*cells, gap)
			} else {
				*cells, next = append(*cells, convert(next[0], c.rows)), next[1:]
			}
			c.rows++
		}
	}
	return nil
}

// recordedRange is the range of a column of dates by the file's statistics, if it has them.
func (c *parquetColumn) recordedRange(meta *metadata.FileMetaData) []float64 {
	_, convert := c.integerMeaning()
	var ends []float64
	for group := range meta.RowGroups {
		chunk, err := meta.RowGroup(group).ColumnChunk(c.position)
		if err != nil || convert == nil {
			return nil
		}
		statistics, err := chunk.Statistics()
		if err != nil || statistics == nil || !statistics.HasMinMax() {
			return nil
		}
		switch statistics := statistics.(type) {
		case *metadata.Int64Statistics:
			ends = append(ends, convert(statistics.Min()), convert(statistics.Max()))
		case *metadata.Int32Statistics:
			ends = append(ends, convert(int64(statistics.Min())), convert(int64(statistics.Max())))
		}
	}
	return []float64{slices.Min(ends), slices.Max(ends)}
}
