// Package report writes a spec's results as one HTML page that needs nothing else.
package report

import (
	"bytes"
	_ "embed" // for the template and its style sheet
	"html/template"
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
	if err := store.CheckReplaceable(path, signature, "report", "--out"); err != nil {
		return "", err
	}
	plan.Conceal()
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
