package dsl

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

const quotes = `text in straight double quotes, as "text"`

// pasted maps characters that come with text from a paper to what a spec needs in their place.
var pasted = map[rune]string{
	'−': "-", '–': "-", '—': "-", '×': "*", '·': "*", '⋅': "*", '∗': "*", '÷': "/", '≤': "<=", '≥': ">=", '≠': "!=",
	'²': "pow(x, 2)", '³': "pow(x, 3)", '√': "sqrt(x)", '∂': "d(u, x)", '∇': "grad(u), div(v) or laplacian(u)",
	'“': quotes, '”': quotes, '„': quotes, '‘': quotes, '’': quotes, '\'': quotes,
	'\u00a0': "a plain space", '\u2009': "a plain space", '\u202f': "a plain space", '\u200b': "nothing",
}

// isoDate is what arithmetic would silently take for a subtraction.
var isoDate = regexp.MustCompile(`^\d{4}-\d\d-\d\d\b`)

// bracket is an open bracket, with the operators of its current item, each of which deepens the syntax tree.
type bracket struct {
	kind      hclsyntax.TokenType
	operators int
}

// syntaxTraps explains what people write that HCL misreads or explains badly, and
// refuses text that would exhaust the parser's stack.
func syntaxTraps(text []byte, tokens hclsyntax.Tokens) (diags hcl.Diagnostics) {
	open, operators := []bracket{{kind: hclsyntax.TokenOBrace}}, 0
	// After a list that was left open, an = is rather the next setting.
	balanced := bytes.Count(text, []byte("[")) == bytes.Count(text, []byte("]"))
	for i := 0; i < len(tokens) && len(diags) < maxSyntaxMistakes; i++ {
		token, inner := tokens[i], &open[len(open)-1]
		switch token.Type {
		case hclsyntax.TokenOParen, hclsyntax.TokenOBrack, hclsyntax.TokenOBrace, hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			if open = append(open, bracket{kind: token.Type}); len(open) > maxNesting {
				return append(diags, mistake(token.Range, "Nested too deeply", "Brackets may nest at most %d deep.", maxNesting))
			}
		case hclsyntax.TokenCParen, hclsyntax.TokenCBrack, hclsyntax.TokenCBrace, hclsyntax.TokenTemplateSeqEnd:
			operators, inner.operators = operators-inner.operators, 0
			open = open[:max(1, len(open)-1)]
		case hclsyntax.TokenComma, hclsyntax.TokenEqual:
			operators, inner.operators = operators-inner.operators, 0
		case hclsyntax.TokenMinus, hclsyntax.TokenPlus, hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPercent,
			hclsyntax.TokenBang, hclsyntax.TokenQuestion, hclsyntax.TokenAnd, hclsyntax.TokenOr:
			if inner.operators, operators = inner.operators+1, operators+1; operators > maxOperators {
				return append(diags, mistake(token.Range, "Expression too long", "One expression may chain at most %d operators. Add up a list with sum([...]).", maxOperators))
			}
		}
		if token.Type == hclsyntax.TokenEqual && inner.kind == hclsyntax.TokenOBrack && balanced {
			diags = append(diags, mistake(token.Range, "Single equals sign", "An equation is written left == right. A single = only gives a setting or a key its value."))
		} else if diag := tokenTrap(text, tokens, i); diag != nil {
			diags = append(diags, diag)
		}
	}
	return diags
}

func tokenTrap(text []byte, tokens hclsyntax.Tokens, i int) *hcl.Diagnostic {
	token, next := tokens[i], tokens[min(i+1, len(tokens)-1)]
	touches := next.Range.Start.Byte == token.Range.End.Byte
	switch token.Type {
	case hclsyntax.TokenBitwiseXor, hclsyntax.TokenStarStar:
		return mistake(token.Range, "No power operator", "There is no %s. Write pow(x, 2).", token.Bytes)
	case hclsyntax.TokenStar:
		if next.Type == hclsyntax.TokenStar {
			return mistake(hcl.RangeBetween(token.Range, next.Range), "No power operator", "There is no **. Write pow(x, 2).")
		}
	case hclsyntax.TokenInvalid, hclsyntax.TokenApostrophe:
		if character, _ := utf8.DecodeRune(token.Bytes); pasted[character] != "" {
			return mistake(token.Range, "Invalid character", "A spec cannot use %#U here. Write %s.", character, pasted[character])
		}
	case hclsyntax.TokenDot:
		if next.Type == hclsyntax.TokenIdent && tokens[i+2].Type == hclsyntax.TokenOParen {
			return mistake(next.Range, "Function with a prefix", "A function is called by its name alone: write %s(...).", next.Bytes)
		}
		if next.Type == hclsyntax.TokenNumberLit && (i == 0 || !endsValue(tokens[i-1].Type)) {
			return mistake(hcl.RangeBetween(token.Range, next.Range), "Invalid number", "A number needs a digit before its point: write 0.%s.", next.Bytes)
		}
	case hclsyntax.TokenNumberLit:
		number := string(token.Bytes)
		_, exponent, _ := strings.Cut(strings.ToLower(number), "e")
		switch {
		case len(strings.TrimLeft(exponent, "+-0")) > 3 || len(number) > maxDigits:
			return mistake(token.Range, "Invalid number", "A number may have at most %d digits, and must lie between 1e-308 and 1e308 in size.", maxDigits)
		case len(number) == 4 && touches && isoDate.Match(text[token.Range.Start.Byte:]):
			return mistake(token.Range, "Date without quotes", "This would be a subtraction. Write %q.", isoDate.Find(text[token.Range.Start.Byte:]))
		case len(number) > 4 && number[0] == '0' && !strings.ContainsAny(number, ".eE"):
			return mistake(token.Range, "Number with a leading zero", "As a number this would lose its zero. If it is an identifier, write %q.", number)
		case touches && (next.Type == hclsyntax.TokenIdent || next.Type == hclsyntax.TokenOParen):
			return mistake(hcl.RangeBetween(token.Range, next.Range), "Missing operator", "A product needs its sign, as in 2 * x, and an exponent is written 1e-3.")
		}
	}
	return nil
}

func endsValue(kind hclsyntax.TokenType) bool {
	switch kind {
	case hclsyntax.TokenIdent, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenCBrace, hclsyntax.TokenNumberLit, hclsyntax.TokenStar:
		return true
	}
	return false
}
