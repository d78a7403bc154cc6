// Package table reads tables (delimited text, xlsx, Parquet and Arrow) as datasets, and writes datasets as long tables.
//
// Each format gives a frame of typed columns. The rest is common to all:
// gap marks, dates assembled from several columns, and the index.
package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
)

const (
	// smallFile is the size up to which a table is read whole when it is opened.
	smallFile = 2 << 20
	// previewRows is how much of a larger binary table is read to describe it.
	previewRows = 2048
	maxColumns  = 1 << 16
	maxCells    = plugins.MaxElements
)

// source gives a table's columns. Unless whole is set, it may stop early and say so in the frame.
type source func(whole bool) (*frame, error)

type file struct {
	path     string
	handle   *os.File
	settings *dsl.Settings
	source   source
	index    []string
	header   *plugins.Dataset
	data     *plugins.Dataset
}

// Open opens a table, whose format it tells by its first bytes. The header of a
// large table has lengths of plugins.UnknownLength until a variable has been read.
func Open(path string, settings *dsl.Settings) (formats.File, error) {
	f, err := open(path, settings)
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Load reads a whole table.
func Load(path string, settings *dsl.Settings) (*plugins.Dataset, error) {
	f, err := open(path, settings)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	err = f.load(true)
	return f.data, err
}

func open(path string, settings *dsl.Settings) (*file, error) {
	handle, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f := &file{path: path, handle: handle, settings: settings}
	info, err := handle.Stat()
	if err == nil {
		f.source, err = sourceOf(io.NewSectionReader(handle, 0, info.Size()), settings)
		err = within(f.path, err)
	}
	if err == nil {
		err = f.load(info.Size() <= smallFile)
	}
	if err != nil {
		handle.Close()
		return nil, err
	}
	return f, nil
}

func sourceOf(content *io.SectionReader, settings *dsl.Settings) (source, error) {
	start, err := readAt(content, 0, 8)
	starts := func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) }
	switch {
	case err != nil:
		return nil, err
	case starts("PAR1\x15"), starts("PAR1") && bytes.ContainsFunc(start, isBinary):
		return func(whole bool) (*frame, error) { return readParquet(content, whole) }, nil
	case starts(arrowMagic), starts("\xff\xff\xff\xff"):
		return func(whole bool) (*frame, error) { return readArrow(content, whole) }, nil
	case starts("PK\x03\x04"):
		return func(whole bool) (*frame, error) { return readWorkbook(content, settings, whole) }, nil
	case starts("\xd0\xcf\x11\xe0"):
		return nil, errors.New("this is an old .xls workbook, or one with a password; save it as plain .xlsx or CSV")
	case starts("\x1f\x8b"):
		return nil, errors.New("the file is compressed with gzip; unpack it first")
	}
	return textSource(content, settings)
}

// readAt reads up to size bytes.
func readAt(content *io.SectionReader, offset int64, size int) ([]byte, error) {
	data := make([]byte, max(0, min(int64(size), content.Size()-offset)))
	_, err := io.ReadFull(io.NewSectionReader(content, offset, int64(len(data))), data)
	return data, err
}

func (f *file) load(whole bool) error {
	if f.data != nil {
		return nil
	}
	table, err := f.source(whole)
	if err != nil {
		return within(f.path, err)
	}
	if err := table.prepare(f.settings); err != nil {
		return within(f.path, err)
	}
	if f.header == nil { // the whole table keeps the index that its description promised
		f.index = table.chooseIndex(f.settings)
	}
	dataset, err := table.dataset(f.index, f.settings)
	if err != nil {
		return within(f.path, err)
	}
	if f.header = dataset; !table.partial {
		f.header, f.data = dataset.Header(), dataset
	}
	return nil
}

// within puts the name of a file or sheet before an error.
func within(place string, err error) error {
	if mistake, ok := errors.AsType[*dsl.Error](err); ok {
		return &dsl.Error{Setting: mistake.Setting, Name: mistake.Name, Message: place + ": " + mistake.Message}
	} else if err != nil {
		return fmt.Errorf("%s: %w", place, err)
	}
	return nil
}

func (f *file) Header() *plugins.Dataset { return f.header }

func (f *file) Close() error { return f.handle.Close() }

func (f *file) Read(name string, window []formats.Span) (*plugins.Variable, error) {
	if err := f.load(true); err != nil {
		return nil, err
	}
	v := f.data.Variable(name)
	if v == nil {
		return nil, dsl.NoSuch("", f.path, "column", name, f.data.Names())
	}
	part := *v
	if window == nil {
		return &part, nil
	}
	if len(window) != len(v.Dims) {
		return nil, fmt.Errorf("%s: %s has %d dimensions, not %d", f.path, name, len(v.Dims), len(window))
	}
	for axis, span := range window {
		if span.Start < 0 || span.Start > span.End || span.End > v.Shape[axis] {
			return nil, fmt.Errorf("%s: %s has no positions %d to %d along %s", f.path, name, span.Start, span.End, v.Dims[axis])
		}
	}
	part.Shape, part.Values, part.Text = formats.Lengths(window), nil, nil
	formats.Crop(&part, v, window)
	return &part, nil
}
