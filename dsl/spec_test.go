package dsl

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"

	"github.com/thalweg/thalweg/dsl/sym"
)

// probes resolves `predict` blocks that take anything, and keeps their settings by address.
type probes map[string]*Settings

var probeSchema = &Schema{Kind: "predict", Attributes: []Attribute{{Name: "value", Type: Symbolic}}}

func (probes) Schemas(kind string) []*Schema {
	return pick(kind == "predict", []*Schema{probeSchema}, nil)
}

func (p probes) Resolve(instance *Instance) (*Handle, error) {
	p[instance.Address] = instance.Settings
	return &Handle{Address: instance.Address, Key: instance.Address}, nil
}

// evaluate takes the text of a spec, then alternating names and texts of files beside it.
func evaluate(t testing.TB, text string, files ...string) (probes, hcl.Diagnostics) {
	t.Helper()
	dir := t.TempDir()
	for pair := range slices.Chunk(append(files, "main.hcl", text), 2) {
		path := filepath.Join(dir, pair[0])
		if os.MkdirAll(filepath.Dir(path), 0o777) != nil || os.WriteFile(path, []byte(pair[1]), 0o666) != nil {
			t.Fatal("cannot write", path)
		}
	}
	spec, diags := Load(filepath.Join(dir, "main.hcl"))
	if spec.Broken {
		return nil, diags
	}
	found := probes{}
	_, more := spec.Evaluate(Options{}, found)
	return found, append(diags, more...)
}

// valueOf evaluates an expression beside some blocks.
func valueOf(t *testing.T, blocks, expression string, files ...string) any {
	t.Helper()
	found, diags := evaluate(t, blocks+"\npredict \"p\" {\n value = "+expression+"\n}\n", files...)
	if diags.HasErrors() {
		t.Fatalf("%s: %v", expression, diags.Errs())
	}
	return found["predict.p"].Value("value")
}

func TestFunctions(t *testing.T) {
	files := []string{"ids.txt", "\ufeff01\r\n02\r\n", "a/b/x.csv", "", "a/y.csv", "", "a/z.txt", "", "page.tmpl", "%{ for n in names }${n}=${k};%{ endfor }"}
	for expression, want := range map[string]string{
		`split("\n", trimspace(file("ids.txt")))`:                     `["01","02"]`,
		`[fileexists("${path.module}/ids.txt"), fileexists("a")]`:     `[true,false]`,
		`[fileset("a", "**/*.csv"), fileset("a", "*.nc")]`:            `[["b/x.csv","y.csv"],[]]`,
		`templatefile("page.tmpl", { names = ["a", "b"], k = 2 })`:    `"a=2;b=2;"`,
		`transpose({ a = ["1", "2"], b = ["2"] })`:                    `{"1":["a"],"2":["a","b"]}`,
		`matchkeys(["a", "b", "c"], ["x", "y", "x"], ["x"])`:          `["a","c"]`,
		`[replace("a1b22", "/[0-9]+/", "-"), replace("a.", ".", "")]`: `["a-b-","a"]`,
		`range(0, 0.35, 0.1)`:                                         `[0,0.1,0.2,0.3]`,
		`[length(range(5000)), length(setproduct([1, 2], [3, 4]))]`:   `[5000,4]`,
		`[mean([1, 2, 6]), median([4, 1, 2, 9]), max([1, 3]...)]`:     `[3,3,3]`,
		`[try([1][3], 7), can({ a = 1 }.b), -0, 7 % 4]`:               `[7,false,0,3]`,
		`"k${1 / 3}"`:                 `"k0.3333333333333333"`,
		`[{ a = 1 }, { a = 2 }][*].a`: `[1,2]`,
	} {
		if got, _ := Meaning(valueOf(t, "", expression, files...)); string(got) != want {
			t.Errorf("%s = %s, want %s", expression, got, want)
		}
	}
}

func TestSpaceKeepsItsWrittenOrder(t *testing.T) {
	const blocks = `
locals {
  size   = { x = 1, y = 2, z = 3 }
  box    = { x = [0, local.size.x], z = [0, 1], y = [0, 1] }
  cases  = { flat = { space = { y = [0, 1], z = [0, 1], x = [0, 1] } }, deep = { space = local.box } }
}
module "m" {
  source = "./m"
  given  = local.box
}
domain "other" { space = local.box }
domain "many" {
  for_each = local.cases
  space    = each.value.space
}
`
	module := []string{"m/main.hcl", "variable \"given\" { type = map(list(number)) }\noutput \"back\" { value = var.given }"}
	for _, space := range []string{
		`local.box`, `local.cases.deep.space`, `local.cases["deep"]["space"]`, `module.m.back`, `domain.other.space`, `domain.many["deep"].space`,
		`merge({ x = [0, local.size.y] }, { z = [0, 1], y = [0, 1] })`, `false ? local.cases.flat.space : local.box`,
		`{ for name in ["x", "z", "y"] : name => [0, local.size[name]] }`, `{ for name, ends in local.box : name => ends }`,
		`zipmap(["x", "z", "y"], [[0, 1], [0, 1], [0, 1]])`, `[for c in local.cases : c.space][0]`, `lookup(local.cases, "deep", {}).space`,
	} {
		domain := valueOf(t, blocks+"domain \"d\" {\n space = "+space+"\n}", "domain.d", module...).(*Domain)
		if got := strings.Join(domain.Coordinates(), ""); got != "xzy" {
			t.Errorf("space = %s has the order %s", space, got)
		}
	}
}

func TestPrintedExpressionsReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	ops := []sym.Op{sym.OpNeg, sym.OpNeg, sym.OpAdd, sym.OpSub, sym.OpMul, sym.OpDiv, sym.OpTanh, sym.OpMax, sym.OpLess, sym.OpWhere}
	inputs := sym.Vars("x", "y", "z")
	var draw func(depth int) sym.Expr
	draw = func(depth int) sym.Expr {
		if depth == 0 {
			return sym.Add(inputs[random.IntN(3)], sym.Const(random.NormFloat64()))
		}
		op := ops[random.IntN(len(ops))]
		args := make([]sym.Expr, op.Arity())
		for i := range args {
			args[i] = draw(depth - 1)
		}
		return sym.Apply(op, args...)
	}
	var exprs []sym.Expr
	var texts []string
	for range 1000 {
		e := draw(3)
		exprs, texts = append(exprs, e), append(texts, e.String())
	}
	for i, back := range valueOf(t, "", "["+strings.Join(texts, ",\n")+"]").([]any) {
		values := sym.NewTape(inputs, exprs[i], back.(sym.Expr)).Eval(0.3, -1.1, 0.7)
		if math.Abs(values[0]-values[1]) > 1e-9*math.Abs(values[0]) {
			t.Errorf("%s is %v, but reads back as %s, which is %v", exprs[i], values[0], back, values[1])
		}
	}
}

func TestSettingsSurviveJSON(t *testing.T) {
	settings := NewSettings("all", valueOf(t, plate+heat(`boundary { conditions = [dn(u) == x] }`), `[pde.p, domain.d, x * y, unknown(1, 2), predict.q, { a = "b" }]`+"\n}\npredict \"q\" {"))
	text, err := json.Marshal(settings)
	back := &Settings{}
	if err != nil || json.Unmarshal(text, back) != nil {
		t.Fatal(err)
	}
	if again, _ := json.Marshal(back); string(again) != string(text) {
		t.Errorf("%s came back as %s", text, again)
	}
}

// doubling is locals that each use the one or two before.
func doubling(count int, first, step string) string {
	text := "locals {\n a0 = " + first + "\n a1 = " + first + "\n"
	for i := 2; i <= count; i++ {
		text += fmt.Sprintf(" a%d = %s\n", i, strings.NewReplacer("@", fmt.Sprint("local.a", i-1), "#", fmt.Sprint("local.a", i-2)).Replace(step))
	}
	return text + "}\n"
}

func TestOneMistakeGivesOneMessage(t *testing.T) {
	for expression, want := range map[string]string{
		`x ^ 2`: "Write pow(x, 2)", `x ** 2`: "Write pow(x, 2)", `−1`: "Write -.", `2 × x`: "Write *.", `x ≤ 1`: "Write <=.", "1 +\u00a02": "a plain space",
		`2x`: "needs its sign", `.5`: "write 0.5", `[d(u, t) = 0]`: "left == right", `0 < x < 1`: "a < x && x < b", `np.sin(x)`: "write sin(...)", `ln(2)`: "Write log(x)",
		`2020-01-31`: `Write "2020-01-31"`, `01013500`: `write "01013500"`, `{ a = 1, a = 2 }`: "given twice", `1 / 0`: "divisor is zero",
		`sqrt(-1)`: "no real value", `local.nu`: "There is no local.nu", `file("absent")`: "There is no file", `tomap({ ab = 1 }).ac`: `Did you mean "ab"`,
		`1e999999999 + 1`: "1e308", `1e300 * 1e300`: "beyond the largest", `range(1e9)`: "at most", `setproduct(range(1e4), range(1e4))`: "at most",
		`d(u, x, x, x, x, x, x, x, x, x)`:                   "order 8",
		strings.Repeat("(", 1e4) + strings.Repeat(")", 1e4): "at most 500 deep",
		strings.Repeat("!", 1e5) + "true":                   "at most 20000 operators",
	} {
		_, diags := evaluate(t, "predict \"p\" {\n value = "+expression+"\n}\n")
		if len(diags) != 1 || !strings.Contains(diags[0].Detail, want) || diags[0].Subject.Start.Line != 2 {
			t.Errorf("%.40s gave %v, want %q on line 2", expression, diags.Errs(), want)
		}
	}
}

func TestGrowthIsBounded(t *testing.T) {
	for _, growth := range [][2]string{{"10", "@ * @"}, {`"text"`, `"${@}${@}"`}, {`[format("%1000s", "")]`, "[@, @]"}} {
		if _, diags := evaluate(t, doubling(100, growth[0], growth[1])); len(diags) != 1 || !strings.Contains(diags[0].Summary, "too large") {
			t.Errorf("%s gave %v", growth[1], diags.Errs())
		}
	}
	if got := valueOf(t, doubling(5000, "0", "@ + 1"), "local.a5000"); got != 4999.0 {
		t.Errorf("a long chain of locals came to %v", got)
	}
	shared := valueOf(t, doubling(200, "x", "sin(@) + cos(#)"), "local.a200").(sym.Expr)
	if size := len(sym.Order(nil, shared)); size > 600 {
		t.Errorf("shared terms were copied: there are %d", size)
	}
	derived := "a0 = u, a1 = u"
	for i := 2; i <= 100; i++ {
		derived += fmt.Sprintf(", a%d = sin(a%d) * a%d", i, i-1, i-2)
	}
	valueOf(t, plate+heat("derived = { "+derived+" }\nboundary { conditions = [a100 == 0] }"), "pde.p")
}

// oddValues are of every kind that an expression can have.
var oddValues = []string{"null", "-1", "log(0)", `"x"`, "true", "[]", "[1, 2]", "[[0, 0], [null, x]]", "{}", `{ x = [0, 1], u = null }`, `toset(["x", null])`,
	"tostring(null)", "u", "u == 0", "[u, x]", "local.absent", "[local.absent]", "domain.d", "predict.q", "disc([0, 0], 1)", "unknown(1, 2)"}

func TestNoValueCausesAPanic(t *testing.T) {
	const others = plate + "predict \"q\" {}\n"
	var specs []string
	for _, a := range oddValues {
		var uses []string
		for _, b := range oddValues {
			for _, form := range []string{"(%s) + (%s)", "(%s) == (%s)", "(%s) && (%s)", "(%s)[%s]", "(%s) ? 1 : (%s)", `{ for k, v in %s : v => k if %s }`, `["${%s}-", -(%s)]`} {
				uses = append(uses, fmt.Sprintf(form, a, b))
			}
			for _, name := range FunctionNames() {
				if fileArity[name] == 0 && (a == b || len(name) < 10) && sym.Functions[name].Arity != 1 {
					uses = append(uses, fmt.Sprintf("%s(%s, %s)", name, a, b), fmt.Sprintf("%s(%s)", name, a))
				}
			}
		}
		slices.Sort(uses)
		specs = append(specs, heat("derived = { all = ["+strings.Join(slices.Compact(uses), ",\n")+"] }"))
		for _, block := range []string{
			heat("parameters = @"), heat("parameters = { k = @ }\nderived = { f = @ }"), heat("initial = @\nunits = @\ninterpolate = @"),
			heat("boundary {\non = @\nconditions = [u == 0]\n}"), heat("boundary {\nat = @\nconditions = @\n}"), heat("boundary { conditions = [u == (@)] }"),
			"pde \"p\" {\ndomain = @\nfields = @\nequations = @\n}", "pde \"p\" {\ndomain = domain.d\nfields = @\nequations = [u == 0]\n}",
			"domain \"e\" { space = @ }", "domain \"e\" { space = { x = @ } }", "domain \"e\" { time = @ }", "domain \"e\" { shape = @ }",
			"predict \"p\" {\nfor_each = @\nvalue = each.value\n}", `output "o" { value = @ }`, `check "c" { condition = @ }`,
			"variable \"v\" {\ntype = map(number)\ndefault = @\n}",
		} {
			specs = append(specs, strings.ReplaceAll(block, "@", a))
		}
	}
	for _, text := range specs {
		found, diags := evaluate(t, others+text)
		if found == nil {
			t.Fatalf("%.200s does not parse: %v", text, diags)
		}
		for _, diag := range diags {
			if strings.Contains(diag.Detail, "panic") {
				t.Errorf("%s: %.100s", strings.Split(others+text, "\n")[diag.Subject.Start.Line-1], diag.Detail)
			}
		}
	}
}

func FuzzSpec(f *testing.F) {
	f.Add(plate + heat("parameters = { k = [1, x], c = unknown(1, 2) }\nboundary {\non = \"x_min\"\nconditions = { u = dn(u) == c }\n}\nboundary { conditions = [u == dot(k, k)] }"))
	f.Add(`domain "d" { space = { x = [0, 2], y = [0, 2] }` + "\n}")
	f.Add("domain \"d\" {\nspace = { x = [0, 2], y = [0, 2] }\nshape = difference(polygon([[0, 0], [2, 0], [1, 2]]), disc([1, 1], 0.2, \"h\"))\n}")
	f.Add("variable \"v\" {\ntype = list(number)\ndefault = [1, 2]\n}\npredict \"p\" {\nfor_each = var.v\nvalue = { for i, v in range(each.value) : \"k${i}\" => try(v / i, null) }\n}")
	f.Add("locals { a = [min([1, 2]...), sum([]), one([1]), index([1], 1), transpose({ a = [\"b\"] }), true ? x : [y][*]] }\noutput \"o\" { value = length(local.a) }\ncheck \"c\" { condition = alltrue([1 < 2]) }")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "file") || strings.Contains(text, "source") {
			t.Skip("it would read outside its folder")
		}
		_, diags := evaluate(t, text)
		for _, diag := range diags {
			if diag.Subject == nil && diag.Summary != "Cannot read a file" || strings.Contains(diag.Detail, "goroutine") {
				t.Errorf("a mistake has no place, or is a panic: %v", diag)
			}
		}
	})
}
