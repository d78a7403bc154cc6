// Package npy reads NumPy's .npy and .npz files, and writes .npz.
package npy

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
)

// IsArray reports whether the source is a .npy file.
func IsArray(source *formats.Source) bool { return bytes.Equal(source.Start(6), []byte(signature)) }

// IsArchive reports whether the source is a zip archive that starts with a .npy file.
func IsArchive(source *formats.Source) bool {
	const nameAt = 30
	start := source.Start(1024)
	if len(start) < nameAt || string(start[:4]) != "PK\x03\x04" {
		return false
	}
	end := nameAt + int(formats.Order(false).Uint16(start[26:]))
	return end <= len(start) && bytes.HasSuffix(start[:end], []byte(".npy"))
}

// ParseArray reads the header of a .npy file, whose array gets the given name.
func ParseArray(source *formats.Source, name string) (*formats.Catalog, error) {
	catalog := &formats.Catalog{}
	open := func() (io.ReadCloser, error) { return io.NopCloser(source.Section(0, source.Size)), nil }
	return catalog, member{name: name, size: source.Size, stored: source.Size, open: open, plain: source}.addTo(catalog)
}

// ParseArchive reads the headers in a .npz file.
func ParseArchive(source *formats.Source) (*formats.Catalog, error) {
	archive, err := zip.NewReader(source, source.Size)
	if err != nil {
		return nil, fmt.Errorf("the archive is cut short or damaged: no valid index ends at byte %d (%w)", source.Size, err)
	}
	catalog := &formats.Catalog{}
	for _, file := range archive.File {
		name, isArray := strings.CutSuffix(file.Name, ".npy")
		if !isArray {
			continue
		}
		m := member{name: name, size: int64(file.UncompressedSize64), stored: int64(file.CompressedSize64), open: file.Open}
		offset, err := file.DataOffset()
		if err = cmp.Or(err, source.Holds(offset, m.stored)); err == nil {
			if file.Method == zip.Store {
				m.plain = source.Section(offset, m.stored)
			}
			err = m.addTo(catalog)
		}
		if err != nil {
			return nil, fmt.Errorf("array %s: %w", name, formats.CutShort(err))
		}
	}
	return catalog, nil
}

// member is one .npy file, alone or in an archive.
type member struct {
	name         string
	size, stored int64
	open         func() (io.ReadCloser, error)
	// plain gives random access, if it is not compressed.
	plain io.ReaderAt
}

func (m member) addTo(catalog *formats.Catalog) error {
	stream, err := m.open()
	if err != nil {
		return err
	}
	defer stream.Close()
	h, err := readHeader(stream)
	if err != nil {
		return err
	}
	fields, stride, err := fieldsOf(m.name, h.dtype)
	if err != nil {
		catalog.Skip(m.name, err.Error())
		return nil
	}
	if size := formats.Bytes(h.shape, stride); size < 0 || size > m.size-h.length {
		return fmt.Errorf("the data is cut short: it ends at byte %d, too soon for the shape %v", m.size, h.shape)
	}
	for _, f := range fields {
		f.After = stride - f.Before - f.Size
		block := formats.Block{Element: f.Element, Shape: h.shape, ColumnMajor: h.fortran, Offset: h.length, Stored: m.stored}
		v := &plugins.Variable{Name: f.name, Shape: h.shape, Units: f.units, IsText: f.IsText()}
		err := catalog.Add(v, func(into *plugins.Variable, window []formats.Span) error {
			if err := m.read(block, into, window); err != nil || f.seconds == nil {
				return err
			}
			for i, ticks := range into.Values {
				if into.Values[i] = f.seconds(ticks); ticks == math.MinInt64 {
					into.Values[i] = math.NaN()
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (m member) read(block formats.Block, into *plugins.Variable, window []formats.Span) error {
	whole := int64(into.Size()) == formats.Bytes(block.Shape, 1)
	if m.plain != nil && !whole {
		return block.Read(m.plain, into, window)
	}
	stream, err := m.open()
	if err != nil {
		return err
	}
	defer stream.Close()
	if err := block.Read(&formats.Forward{Reader: stream}, into, window); err != nil || !whole {
		return err
	}
	// An archive verifies its checksum on reaching the end.
	if _, err := stream.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// field is one variable within an array's elements.
type field struct {
	formats.Element
	name, units string
	// seconds converts the ticks of a date or duration.
	seconds func(float64) float64
}

// fieldsOf lists the variables of a dtype, and gives the size of its elements.
func fieldsOf(name string, dtype any) (fields []field, size int, err error) {
	if code, ok := dtype.(string); ok {
		return simpleFields(name, code)
	}
	list, _ := dtype.([]any)
	for _, item := range list {
		pair, _ := item.([]any)
		if len(pair) != 2 {
			return nil, 0, errors.New("its records hold arrays")
		}
		inner, length, err := fieldsOf(fmt.Sprint(name, "_", pair[0]), pair[1])
		if err != nil {
			return nil, 0, err
		}
		for _, f := range inner {
			f.Before += size
			fields = append(fields, f)
		}
		size += length
	}
	return fields, size, nil
}

func simpleFields(name, code string) ([]field, int, error) {
	unsupported := fmt.Errorf("its type %q is not supported", code)
	plain, tick, _ := strings.Cut(strings.TrimLeft(code, "<>|="), "[")
	if strings.HasPrefix(plain, "O") {
		return nil, 0, errors.New("it holds pickled Python objects; save it as numbers or strings")
	}
	size, err := strconv.Atoi(plain[min(1, len(plain)):])
	if err != nil || size < 0 || size > formats.MaxStride {
		return nil, 0, unsupported
	}
	f := field{name: name, Element: formats.Element{Kind: formats.Kind(plain[0]), Size: size, BigEndian: code[0] == '>'}}
	switch plain[0] {
	case 'V': // padding between fields
		return nil, size, nil
	case 'b':
		f.Kind = formats.Unsigned
	case 'U':
		f.Size *= 4
	case 'c':
		if size != 8 && size != 16 {
			return nil, 0, unsupported
		}
		f.Kind, f.Size = formats.Float, size/2
		imaginary := f
		f.name, imaginary.name, imaginary.Before = name+"_real", name+"_imag", f.Size
		return []field{f, imaginary}, size, nil
	case 'M', 'm':
		f.Kind, f.units = formats.Signed, "s"
		if plain[0] == 'M' {
			f.units = plugins.DateUnits
		}
		if f.seconds = tickConverter(strings.TrimSuffix(tick, "]"), plain[0] == 'M'); f.seconds == nil {
			return nil, 0, unsupported
		}
	}
	if !f.Readable() {
		return nil, 0, unsupported
	}
	return []field{f}, f.Size, nil
}

func tickConverter(tick string, isDate bool) func(float64) float64 {
	if months := map[string]float64{"Y": 12, "M": 1}[tick]; months > 0 && isDate {
		return func(ticks float64) float64 {
			return float64(time.Date(1970, time.Month(1+ticks*months), 1, 0, 0, 0, 0, time.UTC).Unix())
		}
	}
	micros := map[string]float64{"W": 604800e6, "D": 86400e6, "h": 3600e6, "m": 60e6, "s": 1e6, "ms": 1e3, "us": 1, "ns": 1e-3}[tick]
	switch {
	case micros == 0:
		return nil
	case isDate:
		return func(ticks float64) float64 { return math.Round(ticks*micros) / 1e6 }
	}
	return func(ticks float64) float64 { return ticks * micros / 1e6 }
}
