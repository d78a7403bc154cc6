package dsl

import (
	"bytes"
	"cmp"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"golang.org/x/text/width"
)

const quotes = `text in straight double quotes, as "text"`

// pasted maps characters that come with text from a paper to what a spec needs in their place.
var pasted = map[rune]string{
	'−': "-", '–': "-", '—': "-", '×': "*", '·': "*", '⋅': "*", '∗': "*", '÷': "/", '≤': "<=", '≥': ">=", '≠': "!=",
	'²': "pow(x, 2)", '³': "pow(x, 3)", '√': "sqrt(x)", '∂': "d(u, x)", '∇': "grad(u), div(v) or laplacian(u)",
	'“': quotes, '”': quotes, '„': quotes, '‘': quotes, '’': quotes, '\'': quotes,
	'\u00a0': "a plain space", '\u2009': "a plain space", '\u202f': "a plain space", '\u3000': "a plain space", '\u200b': "nothing", '\ufeff': "nothing",
}

var (
	// bareDate is what arithmetic would silently take for subtractions or divisions.
	bareDate = regexp.MustCompile(`^(\d{4}-\d\d-\d\d|(19|20)\d\d(-\d\d?-|/\d\d?/)\d\d?|[0-3]?\d(-[0-3]?\d-|/[0-3]?\d/)(19|20)\d\d)\b`)
	// strayBackslash matches quoted text up to a backslash that starts no escape.
	strayBackslash = regexp.MustCompile(`^([^\\]|\\[nrt"\\]|\\u[[:xdigit:]]{4}|\\U[[:xdigit:]]{8})*\\([^nrt"\\uU]|[uU][[:xdigit:]]{0,3}([^[:xdigit:]]|$))`)
	// groupedDigits is a comma between thousands, where what follows it could not be an item of a list.
	groupedDigits = regexp.MustCompile(`^\d{1,3},0\d\d\b`)
)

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
		case hclsyntax.TokenBadUTF8: // after this and the next, the tokens mean nothing
			return append(diags, mistake(token.Range, "Invalid encoding", "This character is not in UTF-8. Save the file as UTF-8."))
		case hclsyntax.TokenQuotedNewline:
			return append(diags, mistake(token.Range, "Unclosed quote", `The text on this line needs a straight double quote (") at its end.`))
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
		} else if inner.kind == hclsyntax.TokenOBrace && isCommaInNumber(tokens[i:]) {
			diags = append(diags, mistake(tokens[i+1].Range, "Comma in a number", "Write decimals with a point and thousands with nothing, as in 1234.5. A list needs [brackets]."))
		} else if diag := tokenTrap(text, tokens, i); diag != nil {
			diags = append(diags, diag)
		}
	}
	return diags
}

// isCommaInNumber reports whether tokens between braces start with two numbers that a comma joins, of which the second is no key.
func isCommaInNumber(tokens hclsyntax.Tokens) bool {
	return len(tokens) > 3 && tokens[0].Type == hclsyntax.TokenNumberLit && tokens[1].Type == hclsyntax.TokenComma &&
		tokens[2].Type == hclsyntax.TokenNumberLit && (tokens[3].Type == hclsyntax.TokenNewline || tokens[3].Type == hclsyntax.TokenEOF || tokens[3].Type == hclsyntax.TokenCBrace)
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
		character, _ := utf8.DecodeRune(token.Bytes)
		if instead := cmp.Or(pasted[character], string(width.LookupRune(character).Narrow())); instead != "\x00" {
			return mistake(token.Range, "Invalid character", "A spec cannot use %#U here. Write %s.", character, instead)
		} else if !unicode.IsGraphic(character) {
			return mistake(token.Range, "Invalid character", "There is an invisible character here, %U. Delete it.", character)
		}
	case hclsyntax.TokenQuotedLit:
		if strayBackslash.Match(token.Bytes) {
			return mistake(token.Range, "Backslash in text", `Write a path with / on every system, and any other backslash as \\.`)
		}
	case hclsyntax.TokenLessThan:
		if next.Type == hclsyntax.TokenLessThan && touches {
			return mistake(hcl.RangeBetween(token.Range, next.Range), "Invalid heredoc", "Nothing may follow <<EOT on its line, not even a space.")
		}
	case hclsyntax.TokenDot:
		if next.Type == hclsyntax.TokenIdent && tokens[i+2].Type == hclsyntax.TokenOParen {
			return mistake(next.Range, "Function with a prefix", "A function is called by its name alone: write %s(...).", next.Bytes)
		}
		if next.Type == hclsyntax.TokenNumberLit && (i == 0 || !endsValue(tokens[i-1].Type)) {
			return mistake(hcl.RangeBetween(token.Range, next.Range), "Invalid number", "A number needs a digit before its point: write 0.%s.", next.Bytes)
		}
		if i > 0 && tokens[i-1].Type == hclsyntax.TokenNumberLit && next.Type != hclsyntax.TokenIdent && next.Type != hclsyntax.TokenNumberLit && (next.Type != hclsyntax.TokenStar || i < 2 || tokens[i-2].Type != hclsyntax.TokenDot) {
			return mistake(token.Range, "Invalid number", "A number needs a digit after its point: write %s.0.", tokens[i-1].Bytes)
		}
	case hclsyntax.TokenNumberLit:
		number, rest := string(token.Bytes), text[token.Range.Start.Byte:]
		_, exponent, _ := strings.Cut(strings.ToLower(number), "e")
		switch {
		case len(strings.TrimLeft(exponent, "+-0")) > 3 || len(number) > maxDigits:
			return mistake(token.Range, "Invalid number", "A number may have at most %d digits, and must lie between 1e-308 and 1e308 in size.", maxDigits)
		case touches && len(number) <= 4 && (next.Type == hclsyntax.TokenMinus || next.Type == hclsyntax.TokenSlash) && bareDate.Match(rest):
			return mistake(token.Range, "Date without quotes", "This would be a %s. Write %q, or put spaces around the signs if it is no date.",
				pick(next.Type == hclsyntax.TokenMinus, "subtraction", "division"), bareDate.Find(rest))
		case touches && next.Type == hclsyntax.TokenComma && groupedDigits.Match(rest):
			return mistake(token.Range, "Comma in a number", "%s would be two numbers. Write thousands with nothing between them.", groupedDigits.Find(rest))
		case touches && bytes.HasPrefix(next.Bytes, []byte("_")):
			return mistake(hcl.RangeBetween(token.Range, next.Range), "Invalid number", "Write thousands with nothing between them, or with an exponent, as in 1e6.")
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
