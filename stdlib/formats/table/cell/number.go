// Package cell reads single cells of a text table: numbers, dates and gaps as people write them.
package cell

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"
)

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// Number reads a number whose decimal mark is '.' or ','. The other of the two,
// a space or an apostrophe may separate its thousands.
func Number(text []byte, mark byte) (float64, bool) {
	if len(text) == 0 {
		return 0, false
	}
	i := 0
	if text[0] == '-' {
		i++
	}
	var mantissa int64
	start := i
	for ; i < len(text) && text[i]-'0' <= 9; i++ {
		mantissa = mantissa*10 + int64(text[i]-'0')
	}
	digits, decimals := i-start, 0
	if i < len(text) && text[i] == mark {
		for i++; i < len(text) && text[i]-'0' <= 9; i++ {
			mantissa = mantissa*10 + int64(text[i]-'0')
			decimals++
		}
	}
	digits += decimals
	switch {
	case i == len(text) && digits > 0 && digits < len(powersOfTen):
		// Both operands are exact, so the quotient is correctly rounded.
		value := float64(mantissa) / powersOfTen[decimals]
		if start > 0 {
			value = -value
		}
		return value, true
	case mark == '.' && digits > 0 && (i == len(text) || text[i]|0x20 == 'e' && bytes.IndexByte(text[i:], '_') < 0):
		value, err := strconv.ParseFloat(unsafe.String(&text[0], len(text)), 64)
		return value, err == nil
	}
	return respelled(text, mark)
}

// respelled reads the rarer forms, by writing them as strconv expects.
func respelled(text []byte, mark byte) (float64, bool) {
	plain := make([]byte, 0, 48)
	switch sign, size := utf8.DecodeRune(text); sign {
	case '-', '−':
		plain, text = append(plain, '-'), text[size:]
	case '+':
		text = text[size:]
	}
	if len(text) > 0 && text[0]|0x20 == 'i' {
		name := strings.ToLower(string(text))
		return math.Inf(-len(plain)), name == "inf" || name == "infinity"
	}
	leading := countDigits(text)
	groupable := leading >= 1 && leading <= 3 && text[0] != '0'
	plain, text = append(plain, text[:leading]...), text[leading:]
	for groupable {
		separator, size := utf8.DecodeRune(text)
		if separator == rune(mark) || !strings.ContainsRune(",. '’\u00a0\u202f", separator) || countDigits(text[size:]) != 3 {
			break
		}
		plain, text = append(plain, text[size:size+3]...), text[size+3:]
	}
	for _, c := range text {
		switch {
		case c == mark:
			c = '.'
		case c == 'D' && bytes.ContainsAny(text, "+-"): // Fortran's exponent
			c = 'e'
		case c-'0' > 9 && c|0x20 != 'e' && c != '+' && c != '-':
			return 0, false
		}
		plain = append(plain, c)
	}
	if leading == 0 && (len(text) == 0 || text[0] != mark) {
		return 0, false
	}
	value, err := strconv.ParseFloat(string(plain), 64)
	return value, err == nil
}

func countDigits(text []byte) int {
	n := 0
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return n
}

// IsDigits reports whether a cell holds digits and nothing else.
func IsDigits(text []byte) bool { return len(text) > 0 && countDigits(text) == len(text) }

// IsGap reports whether a cell among numbers or dates stands for no value.
func IsGap(text []byte) bool {
	var lower [8]byte
	if len(text) > len(lower) {
		return false
	}
	for i, c := range text {
		if lower[i] = c; c-'A' < 26 {
			lower[i] |= 0x20
		}
	}
	switch string(lower[:len(text)]) {
	case "", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "nat", "null", "none", "missing", "nodata", "-", "--", "---", "–", "—", "--:--", ".", "?":
		return true
	}
	return false
}

// IsTextGap reports whether a cell among texts stands for no value. There, "None" and "-" may mean something.
func IsTextGap(text []byte) bool {
	switch string(text) {
	case "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "NULL", "null":
		return true
	}
	return false
}
