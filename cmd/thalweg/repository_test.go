package main

import (
	"bytes"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestImportDirections(t *testing.T) {
	allowed := map[string][]string{"dsl": {"dsl"}, "plugins": {"dsl", "plugins"}, "runtime": {"dsl", "plugins", "runtime"}, "stdlib": {"dsl", "plugins", "stdlib"}}
	for room, others := range allowed {
		err := fs.WalkDir(os.DirFS("../.."), room, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(name, ".go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), "../../"+name, nil, parser.ImportsOnly)
			if err != nil {
				return err
			}
			for _, imported := range file.Imports {
				path, ours := strings.CutPrefix(strings.Trim(imported.Path.Value, `"`), "github.com/thalweg/thalweg/")
				if other, _, _ := strings.Cut(path, "/"); ours && !slices.Contains(others, other) {
					t.Errorf("%s imports %s, but %s may import only %v", name, path, room, others)
				}
			}
			return nil
		})
		if err != nil {
			t.Error(err)
		}
	}
}

const referencePreamble = "# Reference\n\nThe settings of every type of block, as `thalweg schema` prints them. [The language](language.md) explains how\n" +
	"blocks fit together. This page is generated: run `THALWEG_UPDATE=1 go test ./cmd/thalweg -run Reference`.\n\n"

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/reference.md"
	page := bytes.NewBufferString(referencePreamble)
	if status := run([]string{"schema"}, page, os.Stderr); status != 0 {
		t.Fatalf("schema exited with status %d", status)
	}
	want := append(bytes.TrimSpace(page.Bytes()), '\n')
	if os.Getenv("THALWEG_UPDATE") != "" {
		if err := os.WriteFile(path, want, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if have, _ := os.ReadFile(path); !bytes.Equal(have, want) {
		report := t.Log
		if os.Getenv("CI") != "" {
			report = t.Error
		}
		report("docs/reference.md is out of date: run this test with THALWEG_UPDATE=1")
	}
}
