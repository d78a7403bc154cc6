package formats

import (
	"bufio"
	"math"
)

// WriteFloats writes 64-bit floats. An error stays in the buffer until it is flushed.
func WriteFloats(out *bufio.Writer, values []float64, bigEndian bool) {
	order, data := Order(bigEndian), make([]byte, 8)
	for _, value := range values {
		order.PutUint64(data, math.Float64bits(value))
		out.Write(data)
	}
}

// WriteTexts writes strings, each padded with zeros to a width in bytes.
func WriteTexts(out *bufio.Writer, texts []string, width int) {
	zeros := make([]byte, width)
	for _, text := range texts {
		out.WriteString(text)
		out.Write(zeros[len(text):])
	}
}
