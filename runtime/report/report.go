// Package report writes a spec's results as one HTML page that needs nothing else.
package report

import (
	"bytes"
	_ "embed" // for the template and its style sheet
	"errors"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/thalweg/thalweg/runtime"
	"github.com/thalweg/thalweg/runtime/store"
)

//go:embed page.html
var pageTemplate string

//go:embed style.css
var styleSheet string

// signature is how every report begins.
const signature = "<!doctype html>\n<html lang=\"en\" class=\"thalweg-report\">"

// Write puts the report of what the store holds for a plan at a path, and gives
// its verdict. It replaces an earlier report or an empty file, and nothing else.
func Write(plan *runtime.Plan, title, path string) (verdict string, err error) {
	if err := checkReplaceable(path); err != nil {
		return "", err
	}
	p, err := gather(plan, title)
	if err != nil {
		return "", err
	}
	layout, err := template.New("page").Funcs(template.FuncMap{
		"inline": inline, "entries": entries, "seconds": seconds, "isWordy": isWordy, "isEmpty": isEmpty,
		"style": func() template.CSS { return template.CSS(styleSheet) },
	}).Parse(strings.ReplaceAll(pageTemplate, "\r", ""))
	if err != nil {
		return "", err
	}
	var out bytes.Buffer
	if err := layout.Execute(&out, p); err != nil {
		return "", err
	}
	return p.Verdict.Headline, store.WriteFile(path, out.Bytes())
}

func checkReplaceable(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if info.Mode().IsRegular() {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		start, err := io.ReadAll(io.LimitReader(file, int64(len(signature))))
		if err != nil || len(start) == 0 || string(start) == signature {
			return err
		}
	}
	return fmt.Errorf("%s exists and is not a Thalweg report. Move it away, or choose another file with --out", path)
}
