package npy

import (
	"archive/zip"
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
)

// Write writes a dataset as a .npz archive with an array for each variable: float64,
// Unicode strings, or datetime64 for dates. The format has no place for dimension names or units.
func Write(w io.Writer, d *plugins.Dataset) error {
	if err := d.Validate(); err != nil {
		return err
	}
	archive := zip.NewWriter(w)
	for _, v := range d.Variables {
		if strings.ContainsAny(v.Name, `/\`) {
			return fmt.Errorf("the name %q would be a path in the archive; rename it", v.Name)
		}
		// The date is fixed, so that equal datasets give equal files.
		entry, err := archive.CreateHeader(&zip.FileHeader{Name: v.Name + ".npy", Modified: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)})
		if err != nil {
			return err
		}
		if err := writeArray(bufio.NewWriterSize(entry, 1<<16), v); err != nil {
			return err
		}
	}
	return archive.Close()
}

func writeArray(out *bufio.Writer, v *plugins.Variable) error {
	switch {
	case v.IsText:
		width := 1
		for _, text := range v.Text {
			width = max(width, utf8.RuneCountInString(text))
		}
		writeHeader(out, fmt.Sprint("<U", width), v.Shape)
		data := make([]byte, 4*width)
		for _, text := range v.Text {
			clear(data)
			for i, r := range []rune(text) {
				binary.LittleEndian.PutUint32(data[4*i:], uint32(r))
			}
			out.Write(data)
		}
	case v.IsDate():
		writeHeader(out, "<M8[us]", v.Shape)
		for _, seconds := range v.Values {
			ticks := int64(math.MinInt64) // not a time
			if !math.IsNaN(seconds) {
				ticks = int64(math.Round(seconds * 1e6))
			}
			out.Write(binary.LittleEndian.AppendUint64(out.AvailableBuffer(), uint64(ticks)))
		}
	default:
		writeHeader(out, "<f8", v.Shape)
		formats.WriteFloats(out, v.Values, false)
	}
	return out.Flush() // the buffer keeps the first error
}

func writeHeader(out *bufio.Writer, dtype string, shape []int) {
	const prefix, alignment = 10, 64
	lengths := ""
	for _, length := range shape {
		lengths += fmt.Sprint(length, ",")
	}
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", dtype, lengths)
	text += strings.Repeat(" ", -(prefix+len(text)+1)&(alignment-1)) + "\n"
	out.Write(binary.LittleEndian.AppendUint16([]byte(signature+"\x01\x00"), uint16(len(text))))
	out.WriteString(text)
}
