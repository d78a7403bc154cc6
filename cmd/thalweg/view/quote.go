package view

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
)

// sourceLine gives the line on which a range starts, and the range's bytes within it.
func sourceLine(at hcl.Range, files Files) (line string, from, to int) {
	file := files[at.Filename]
	if file == nil || at.Start.Byte > len(file.Bytes) {
		return "", 0, 0
	}
	// A generated spec may be one enormous line.
	const reach = 200
	start := max(bytes.LastIndexByte(file.Bytes[:at.Start.Byte], '\n')+1, at.Start.Byte-reach)
	text, _, _ := bytes.Cut(file.Bytes[start:min(len(file.Bytes), at.Start.Byte+reach)], []byte("\n"))
	line = strings.TrimSuffix(string(text), "\r")
	from = min(at.Start.Byte-start, len(line))
	return line, from, max(from, min(at.End.Byte-start, len(line)))
}

// quote shows where a range is, with its line and a mark under it.
func quote(at hcl.Range, files Files) string {
	place := fmt.Sprintf("  %s:%d:%d\n", at.Filename, at.Start.Line, at.Start.Column)
	line, from, to := sourceLine(at, files)
	if line == "" {
		return place
	}
	indent := strings.Map(func(r rune) rune {
		if r == '\t' {
			return r
		}
		return ' '
	}, line[:from])
	return place + fmt.Sprintf("  %4d | %s\n       | %s%s\n", at.Start.Line, line, indent, strings.Repeat("^", max(1, utf8.RuneCountInString(line[from:to]))))
}
