package report

import (
	"context"
	"encoding/xml"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/runtime"
	"github.com/thalweg/thalweg/runtime/store"
)

// user is a stage that only refers to a pde.
type user struct{}

func (user) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "pinn", Attributes: []dsl.Attribute{{Name: "problem", Type: dsl.ProblemRef}}}
}

func (user) Describe(plugins.DescribeRequest) (*plugins.Description, error) {
	return &plugins.Description{Chosen: []string{"points = 8000"}}, nil
}

func (user) Run(context.Context, plugins.RunRequest) (*plugins.Result, error) {
	return &plugins.Result{}, nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func applied(t *testing.T, text string) *runtime.Plan {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "main.hcl"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	spec, diags := dsl.Load(dir)
	project := &runtime.Project{Spec: spec, Registry: must(runtime.NewRegistry(user{})), Store: must(store.Open(filepath.Join(dir, "store")))}
	plan, problems := project.Plan()
	if diags = append(diags, problems...); diags.HasErrors() {
		t.Fatal(diags)
	}
	outcome, _ := plan.Apply(t.Context(), 1, func(runtime.Event) {})
	return outcome.Plan
}

type element struct {
	XMLName  xml.Name
	Text     string    `xml:",chardata"`
	Children []element `xml:",any"`
}

// read says MathML aloud, with braces around what lies above, below or beside the line.
func read(t *testing.T, markup string) string {
	t.Helper()
	var root element
	if err := xml.Unmarshal([]byte("<p>"+strings.ReplaceAll(markup, "<wbr>", "")+"</p>"), &root); err != nil {
		t.Fatalf("%v in %s", err, markup)
	}
	var say func(element) string
	say = func(e element) string {
		var parts []string
		for _, child := range e.Children {
			parts = append(parts, say(child))
		}
		if layout, ok := map[string]string{"mfrac": "{%s}/{%s}", "msup": "%s^{%s}", "msub": "%s_{%s}", "mtr": "[%s %s]"}[e.XMLName.Local]; ok {
			if len(parts) != 2 {
				t.Fatalf("%s has %d children in %s", e.XMLName.Local, len(parts), markup)
			}
			return fmt.Sprintf(layout, parts[0], parts[1])
		}
		if e.XMLName.Local == "mspace" {
			return " "
		} else if e.XMLName.Local == "msqrt" {
			return "√{" + strings.Join(parts, "") + "}"
		}
		return e.Text + strings.Join(parts, "")
	}
	return say(root)
}

func TestEquationsReadAsWritten(t *testing.T) {
	cases := [][2]string{
		{"d(u, t) + u * d(u, x) == nu * d(u, x, x)", "{∂u}/{∂t}+u {∂u}/{∂x}=ν {∂^{2}u}/{∂x^{2}}"},
		{"0.0025 * d(u, x, x, x) + d(u, x) * u + d(u, t) == 0", "{∂u}/{∂t}+u {∂u}/{∂x}+0.0025 {∂^{3}u}/{∂x^{3}}=0"},
		{"d(u, t) == 0.01 / pi * laplacian(u) - k_sat * u * u", "{∂u}/{∂t}={0.01}/{π} ∇^{2}u−k_{sat} u^{2}"},
		{"d(u, t) + d(u * u / 2, x) == d(u, x, y)", "{∂u}/{∂t}+{∂}/{∂x}(0.5 u^{2})={∂^{2}u}/{∂x ∂y}"},
		{"u == -sin(pi * x)", "u=−sin(π x)"},
		{"u == 1 - x", "u=1−x"},
		{"u == x - (y - nu)", "u=x−y+ν"},
		{"u == -(x + y)", "u=−(x+y)"},
		{"u == exp(-pow((y - 250) / 60, 2))", "u=exp(−({y−250}/{60})^{2})"},
		{"u == x / (1 + nu) / y", "u={x}/{y (ν+1)}"},
		{"u == 2 * (x + 1) / y", "u={2 (x+1)}/{y}"},
		{"u == pow(x + 1, 2 / 3) * 1e-9", "u=10^{−9} (x+1)^{{2}/{3}}"},
		{"u == tan(x) + 20", "u=20+tan(x)"},
		{"u == sqrt(abs(x))", "u=√{|x|}"},
		{"u == (x > 0.5 && y <= 1 ? 1 : nu)", "u={[1 if x>0.5 and y≤1][ν otherwise]"},
		{"u == 3 * (x > 0)", "u=3 (x>0)"},
	}
	var derived []string
	for i, c := range cases {
		left, right, _ := strings.Cut(c[0], " == ")
		derived = append(derived, fmt.Sprintf("left%d = %s\nright%d = %s", i, left, i, right))
	}
	plan := applied(t, `
domain "plate" {
  space = { x = [0, 1], y = [0, 2 * pi] }
  time  = [0, 1]
}
pde "heat" {
  domain     = domain.plate
  fields     = ["u"]
  parameters = { nu = 0.01 / pi, k_sat = unknown(1e-5, 1) }
  derived    = {`+strings.Join(derived, "\n")+`}
  equations  = [d(u, t) == laplacian(u)]
  initial    = [u == 0]
  boundary {
    on         = "y_max"
    conditions = [u == 1]
  }
  boundary { conditions = [nu * dn(u) == 0] }
}
pinn "heat" { problem = pde.heat }`)
	p := dsl.Get[*dsl.Problem](plan.Nodes[0].Settings, "problem")
	for i, c := range cases {
		sides := dsl.Equation{Left: p.Derived.Expr(fmt.Sprint("left", i)), Right: p.Derived.Expr(fmt.Sprint("right", i))}
		if got := read(t, string(equation(p, sides))); got != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}

	path := filepath.Join(t.TempDir(), "report.html")
	must(Write(plan, "heat", path))
	if page := string(must(os.ReadFile(path))); !strings.Contains(page, "<mfrac>") || !strings.Contains(page, "points = 8000") {
		t.Error("the page lacks its equations or the chosen defaults")
	}
	var said []string
	for _, part := range problemsOf(plan.Nodes)[0].Parts {
		for _, s := range part.Statements {
			said = append(said, strings.TrimSpace(read(t, string(s.Formula))+" "+s.Remark+" "+read(t, string(s.Where))))
		}
	}
	for _, want := range []string{"y∈[0,2 π]", "u=0 at t=0", "u=1 where y=2 π", "ν {∂u}/{∂n}=0 on the rest of the boundary", "ν={0.01}/{π}", "k_{sat}∈[10^{−5},1] to be estimated"} {
		if !slices.Contains(said, want) {
			t.Errorf("no %q among %q", want, said)
		}
	}
}

func TestOrdinaryNumbersAreNotTakenForFractionsOfPi(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		value := math.Exp(10 * random.NormFloat64())
		if c := unfold(value); c.pi != 0 || c.under != 1 {
			t.Fatalf("%v became %+v", value, c)
		}
	}
}

func TestSharedTermsAreCutShort(t *testing.T) {
	e := sym.Var("x")
	for range 60 {
		e = sym.Add(sym.Sin(e), sym.Mul(e, sym.Cos(e)))
	}
	p := &dsl.Problem{Domain: &dsl.Domain{}}
	if text := read(t, string(equation(p, dsl.Equation{Left: sym.Var("u"), Right: e}))); len(text) > 50_000 || !strings.Contains(text, "…") {
		t.Errorf("the formula has %d bytes", len(text))
	}
}

func TestDiagramGroupsInstancesAndKeepsBoxesApart(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var graph []runtime.Vertex
	for block := range 40 {
		for instance := range 25 {
			v := runtime.Vertex{Address: fmt.Sprintf(`module.m["a.]\""].data.b%d["%d"]`, block, instance), IsStage: true}
			if block > 3 && instance < 2 {
				v.Needs = []string{graph[random.IntN(25*block)].Address}
			}
			graph = append(graph, v)
		}
	}
	d := draw(blocksOf(graph, nil, nil))
	if len(d.Boxes) != 40 || d.Boxes[7].Name != "m.b7" || d.Boxes[7].Instances != 25 {
		t.Fatalf("%d boxes, of which one is %+v", len(d.Boxes), d.Boxes[7])
	}
	for i, a := range d.Boxes {
		if a.X < 0 || a.Y < 0 || a.X+a.Width > d.Width || a.Y+a.Height > d.Height {
			t.Errorf("%s is off the page", a.Address)
		}
		for _, need := range a.needs {
			if need.X+need.Width >= a.X {
				t.Errorf("%s is not left of %s", need.Address, a.Address)
			}
		}
		for _, b := range d.Boxes[:i] {
			if a.X == b.X && math.Abs(a.Y-b.Y) < boxHeight {
				t.Errorf("%s overlaps %s", a.Address, b.Address)
			}
		}
	}
}

func TestFarFoldersAreNotNamed(t *testing.T) {
	for path, want := range map[string]string{"/a/b/spec/q.csv": "q.csv", "/a/b/data/q.csv": "../data/q.csv", "/private/client/rivers/q.csv": "…/rivers/q.csv"} {
		if got := relative("/a/b/spec", path); got != want {
			t.Errorf("%s is named %s", path, got)
		}
	}
}

func TestURLsLoseTheirSecrets(t *testing.T) {
	if got := withoutSecrets("https://name:password@example.org/flow.csv?token=1#key"); got != "https://example.org/flow.csv" {
		t.Error(got)
	}
}
