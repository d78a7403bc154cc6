package dsl

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

func hasExtension(name, extension string) bool {
	return strings.EqualFold(filepath.Ext(name), extension)
}

var plainLineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readText reads a file as UTF-8 with plain line ends, however an editor saved it.
func readText(name string) ([]byte, error) {
	file, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no file %s", name)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	var text []byte
	if info.Size() <= maxSourceBytes { // which a pipe's always is
		text, err = io.ReadAll(io.LimitReader(file, maxSourceBytes+1))
	}
	if max(info.Size(), int64(len(text))) > maxSourceBytes {
		return nil, fmt.Errorf("%s is over the limit of %d MB", name, maxSourceBytes>>20)
	} else if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, fmt.Errorf("%s has zero bytes in it, so it is not text, or is UTF-16 without a byte-order mark. Save it as UTF-8", name)
	}
	return []byte(plainLineEnds.Replace(string(text))), err
}

// checkUTF8 refuses text whose accented letters would be lost. HCL does that itself, and lets them pass in comments.
func checkUTF8(name string, text []byte) error {
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) {
			return fmt.Errorf("%s is not UTF-8 at line %d. Save it as UTF-8", name, number)
		}
	}
	return nil
}

// ParseFile reads one file of HCL, or of JSON by its extension. The file is never nil.
func ParseFile(name string) (*hcl.File, hcl.Diagnostics) {
	text, err := readText(name)
	isJSON := hasExtension(name, ".json")
	switch {
	case err == nil && isJSON:
		err = checkUTF8(name, text)
	case bytes.HasPrefix(text, []byte(`{\rtf`)):
		err = fmt.Errorf("%s is rich text. Save it as plain text", name)
	case bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")):
		err = fmt.Errorf("%s looks like JSON, which only a file of variables whose name ends in .json may be", name)
	}
	if err != nil {
		return &hcl.File{}, hcl.Diagnostics{{Severity: hcl.DiagError, Summary: "Cannot read a file", Detail: sentence(err.Error())}}
	} else if isJSON {
		return parseJSON(name, text)
	}
	tokens, _ := hclsyntax.LexConfig(text, name, hcl.InitialPos)
	if diags := syntaxTraps(text, tokens); diags != nil {
		return &hcl.File{Bytes: text}, diags
	}
	return hclsyntax.ParseConfig(text, name, hcl.InitialPos)
}

// parseJSON lets Go's own parser go first, since it stops at the first mistake and bounds the nesting.
func parseJSON(name string, text []byte) (*hcl.File, hcl.Diagnostics) {
	slip, invalid := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage)))
	if !invalid {
		return hcljson.Parse(text, name)
	}
	before := text[:max(slip.Offset-1, 0)]
	at := hcl.Pos{Line: 1 + bytes.Count(before, []byte("\n")), Column: 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]), Byte: len(before)}
	return &hcl.File{Bytes: text}, hcl.Diagnostics{mistake(hcl.Range{Filename: name, Start: at, End: at}, "Invalid JSON",
		"Reading stopped here: %v. JSON takes straight double quotes, and has no comments, trailing commas, NaN or Infinity.", slip)}
}
