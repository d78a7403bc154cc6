package dsl

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Resources are what a stage asks of a cluster. They are no settings, and so no part of its key. Zero is the cluster's default.
type Resources struct {
	Cores, GPUs    int
	Bytes, Seconds float64
	Partition      string
}

var resourcesSchema = &Schema{Kind: "resources", Attributes: []Attribute{
	{Name: "cores", Type: Integer, Min: new(1.0), Max: new(1e5), Doc: "The cores of one node."},
	{Name: "memory", Type: String, Doc: "As `\"500 MB\"` or `\"16 GB\"`."},
	{Name: "time", Type: String, Doc: "The job's limit, as `\"30m\"`, `\"1h30m\"` or `\"2d\"`. A stage that checkpoints goes on in a new job."},
	{Name: "gpus", Type: Integer, Min: new(0.0), Max: new(1e3), Doc: "For a plugin that uses them."},
	{Name: "partition", Type: String, Doc: "The queue."},
}, Doc: "Inside any stage: what its job asks of [a cluster](cluster.md). It does not enter the key, and the local executor ignores it."}

var (
	byteUnits = map[string]float64{"m": 1 << 20, "mb": 1e6, "mib": 1 << 20, "g": 1 << 30, "gb": 1e9, "gib": 1 << 30, "t": 1 << 40, "tb": 1e12, "tib": 1 << 40}
	timeUnits = map[string]float64{"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
	amountOf  = regexp.MustCompile(`^\s*(\d+\.?\d*)\s*([a-z]+)\s*`)
)

// resources takes the resources block, if there is one, out of a block.
func (s scope) resources(block *hclsyntax.Block) (rest *hclsyntax.Block, _ *Resources, complete bool) {
	isResources := func(inner *hclsyntax.Block) bool { return inner.Type == resourcesSchema.Kind }
	at := slices.IndexFunc(block.Body.Blocks, isResources)
	if at < 0 {
		return block, nil, true
	}
	inner, copied, body := block.Body.Blocks[at], *block, *block.Body
	copied.Body, body.Blocks = &body, slices.DeleteFunc(slices.Clone(body.Blocks), isResources)
	if len(body.Blocks) < len(block.Body.Blocks)-1 {
		s.fail(inner.DefRange(), "Repeated block", "A stage has one resources block.")
	}
	settings, complete := s.decodeNested(inner, Nested{Name: inner.Type, Attributes: resourcesSchema.Attributes})
	if settings.IsSensitive() {
		s.refuseSensitive(literal(cty.NilVal, inner.DefRange()), "Everyone on a cluster sees what resources asks for")
	}
	amount := func(name, example string, units map[string]float64) float64 {
		total, ok := addAmounts(settings.Text(name), units)
		if settings.Has(name) && !ok {
			s.fail(inner.Body.Attributes[name].Expr.Range(), "Invalid setting", "%s is an amount with its unit, such as %s, not %q.", name, example, settings.Text(name))
		}
		return total
	}
	return &copied, &Resources{Cores: settings.Int("cores"), GPUs: settings.Int("gpus"), Partition: settings.Text("partition"),
		Bytes: amount("memory", `"500 MB" or "16 GB"`, byteUnits), Seconds: amount("time", `"30m", "1h30m" or "2d"`, timeUnits)}, complete
}

// addAmounts reads numbers with units, such as "1h 30m".
func addAmounts(text string, units map[string]float64) (total float64, ok bool) {
	for text = strings.ToLower(text); text != ""; {
		match := amountOf.FindStringSubmatch(text)
		if match == nil || units[match[2]] == 0 {
			return 0, false
		}
		number, _ := strconv.ParseFloat(match[1], 64)
		total, text = total+number*units[match[2]], text[len(match[0]):]
	}
	return total, total > 0 && !math.IsInf(total, 0)
}
