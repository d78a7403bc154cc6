package formats

import (
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Text reads the source from its start as UTF-8, obeying a byte-order mark.
func (s *Source) Text() io.Reader {
	return transform.NewReader(s.Section(0, s.Size), unicode.BOMOverride(transform.Nop))
}

// Opening is the first words of a text file, for telling its format.
func (s *Source) Opening() string {
	start, _ := io.ReadAll(io.LimitReader(s.Text(), 1024)) // a failing read fails again, and is reported, in the parser
	return strings.TrimSpace(string(start))
}
