package main

import (
	"cmp"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/thalweg/thalweg/examples"
)

// reachesOut matches a spec that could start a program, or read beyond its folder.
var reachesOut = regexp.MustCompile(`plugin|://|"/|\.\./`)

// sampleSpecs are the examples, and the specs in the scripts.
func sampleSpecs(t testing.TB) (specs []string) {
	for _, name := range examples.Names() {
		files, _ := fs.Glob(examples.Files, name+"/*.hcl")
		var spec []byte
		for _, file := range files {
			text, _ := examples.Files.ReadFile(file)
			spec = append(spec, text...)
		}
		specs = append(specs, string(spec))
	}
	scripts, _ := filepath.Glob("testdata/*/*.txtar")
	for _, script := range scripts {
		archive, err := txtar.ParseFile(script)
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range archive.Files {
			if strings.HasSuffix(file.Name, ".hcl") && len(file.Data) > 0 {
				specs = append(specs, string(file.Data))
			}
		}
	}
	return slices.DeleteFunc(specs, reachesOut.MatchString)
}

var oddValues = []string{"null", "0", "-1", "1", "0.5", "1e18", "1e-300", "true", `""`, `"u"`, `"2001-01-01"`, "x", "t", "u", "d(u, x)", "u == 0", "unknown(0, 1)",
	"[]", "[0]", "[null]", `[""]`, "[0, 0]", "[1, 0, 2]", "[[]]", "[x]", `["x", "x"]`, "{}", "{ x = null }", "{ x = [] }", "{ x = 1 }", `{ "" = "" }`}

// mutate puts an odd value, or another of the spec's own expressions, in the place of one, or drops a setting.
// Random bytes seldom get past the parser, and this does.
func mutate(spec string, random *rand.Rand) string {
	file, diags := hclsyntax.ParseConfig([]byte(spec), "", hcl.InitialPos)
	if diags.HasErrors() {
		return spec
	}
	var expressions, settings, values []hcl.Range
	hclsyntax.VisitAll(file.Body.(*hclsyntax.Body), func(node hclsyntax.Node) hcl.Diagnostics {
		if setting, ok := node.(*hclsyntax.Attribute); ok {
			settings, values = append(settings, setting.Range()), append(values, setting.Expr.Range())
		} else if _, ok := node.(hclsyntax.Expression); ok {
			expressions = append(expressions, node.Range())
		}
		return nil
	})
	if len(settings) == 0 {
		return spec
	}
	pick := func(ranges []hcl.Range) hcl.Range {
		slices.SortFunc(ranges, func(a, b hcl.Range) int { return cmp.Or(a.Start.Byte-b.Start.Byte, a.End.Byte-b.End.Byte) })
		return ranges[random.IntN(len(ranges))]
	}
	at, with := pick([][]hcl.Range{expressions, values}[random.IntN(2)]), oddValues[random.IntN(len(oddValues))]
	switch random.IntN(8) {
	case 0:
		at, with = pick(settings), ""
	case 1, 2:
		with = string(pick(values).SliceBytes([]byte(spec)))
	}
	return spec[:at.Start.Byte] + with + spec[max(at.Start.Byte, at.End.Byte):]
}

var blamesItself = regexp.MustCompile(`internal error|runtime error|panic|goroutine \d`)

func validateWithoutPanic(t *testing.T, dir, spec string) (valid bool) {
	path := filepath.Join(dir, "main.hcl")
	if err := os.WriteFile(path, []byte(spec), 0o666); err != nil {
		t.Fatal(err)
	}
	defer func() {
		if fault := recover(); fault != nil {
			t.Errorf("panic: %v\n%s\n%s", fault, debug.Stack(), spec)
		}
	}()
	var problems strings.Builder
	status := run([]string{"validate", path}, io.Discard, &problems)
	if blamesItself.MatchString(problems.String()) && !blamesItself.MatchString(spec) || (status == 0) != (problems.Len() == 0) {
		t.Errorf("status %d: %s\n%s", status, &problems, spec)
	}
	return status == 0
}

func FuzzValidate(f *testing.F) {
	for i, spec := range sampleSpecs(f) {
		f.Add(spec, uint64(i))
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, spec string, seed uint64) {
		if reachesOut.MatchString(spec) {
			t.Skip()
		}
		if validateWithoutPanic(t, dir, spec) { // whose nesting is then within bounds for parsing again
			random := rand.New(rand.NewPCG(seed, 0))
			for range 5 {
				validateWithoutPanic(t, dir, mutate(spec, random))
			}
		}
	})
}
