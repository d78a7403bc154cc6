package dsl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

func mistake(at hcl.Range, summary, format string, args ...any) *hcl.Diagnostic {
	return &hcl.Diagnostic{Severity: hcl.DiagError, Summary: summary, Detail: fmt.Sprintf(format, args...), Subject: &at}
}

func line(at hcl.Range) string { return fmt.Sprintf("%s line %d", at.Filename, at.Start.Line) }

// openers are words that start messages. Any other first word may be a user's name, whose case is kept.
var openers = []string{"an", "the", "there", "these", "this", "two", "one", "no", "its", "it", "write", "with", "derivatives"}

// sentence gives an error's text a capital and a full stop.
func sentence(message string) string {
	if first, _, _ := strings.Cut(message, " "); slices.Contains(openers, first) {
		message = strings.ToUpper(message[:1]) + message[1:]
	}
	if strings.HasSuffix(message, ".") || strings.HasSuffix(message, "?") {
		return message
	}
	return message + "."
}

// Tidy sorts diagnostics by their place and drops repeats, which for_each makes many of.
func Tidy(diags hcl.Diagnostics) hcl.Diagnostics {
	place := func(d *hcl.Diagnostic) hcl.Range { return *cmp.Or(d.Subject, &hcl.Range{}) }
	order := func(a, b *hcl.Diagnostic) int {
		return cmp.Or(cmp.Compare(place(a).Filename, place(b).Filename),
			cmp.Compare(place(a).Start.Byte, place(b).Start.Byte), cmp.Compare(a.Detail, b.Detail))
	}
	slices.SortStableFunc(diags, order)
	return slices.CompactFunc(diags, func(a, b *hcl.Diagnostic) bool { return order(a, b) == 0 })
}

// Locate turns an error about the block, or each of several joined ones, into a diagnostic that quotes the setting at fault.
func (in *Instance) Locate(err error) hcl.Diagnostics {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var diags hcl.Diagnostics
		for _, each := range joined.Unwrap() {
			diags = append(diags, in.Locate(each)...)
		}
		return diags
	}
	at := in.block.DefRange()
	if setting, ok := errors.AsType[*Error](err); ok {
		at = placeOf(in.block.Body, setting, at)
		if named, ok := in.written[written{setting.Setting, setting.Name}]; ok && !in.block.Range().Overlaps(named) {
			at = named
		}
	}
	return hcl.Diagnostics{mistake(at, "Invalid "+in.Address, "%s", sentence(err.Error()))}
}

func placeOf(body *hclsyntax.Body, err *Error, fallback hcl.Range) hcl.Range {
	if attribute := body.Attributes[err.Setting]; attribute != nil {
		return placeOfName(attribute.Expr, err.Name)
	}
	for _, block := range body.Blocks {
		if block.Type == err.Setting && slices.Contains(block.Labels, err.Name) {
			return block.DefRange()
		}
	}
	for _, block := range body.Blocks {
		if block.Type == err.Setting {
			return block.DefRange()
		}
	}
	return fallback
}

// placeOfName finds where an expression spells a name or string, or else gives its whole range.
func placeOfName(expr hclsyntax.Expression, name string) hcl.Range {
	var found *hcl.Range
	hclsyntax.VisitAll(expr, func(node hclsyntax.Node) hcl.Diagnostics {
		var spelled string
		switch node := node.(type) {
		case *hclsyntax.LiteralValueExpr:
			if node.Val.Type() == cty.String {
				spelled = node.Val.AsString()
			}
		case hclsyntax.Expression:
			spelled = hcl.ExprAsKeyword(node)
		}
		if found == nil && name != "" && spelled == name {
			found = node.Range().Ptr()
		}
		return nil
	})
	return *cmp.Or(found, expr.Range().Ptr())
}
