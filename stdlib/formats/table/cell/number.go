// Package cell reads single cells of a text table: numbers, dates and gaps as people write them.
package cell

import (
	"bytes"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"
)

// maxDigits is the most digits that a uint64 is sure to hold.
const maxDigits = 19

var powersOfTen = [maxDigits + 1]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

var exactPowers = [maxDigits + 1]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// Number reads a number whose decimal mark is '.' or ','. The other of the two,
// a space or an apostrophe may separate its thousands.
func Number(text []byte, mark byte) (float64, bool) {
	if value, length, _ := Leading(text, mark); length == len(text) {
		return value, length > 0
	}
	return respelled(text, mark)
}

// Leading reads the plain decimal that starts a text, correctly rounded, and says
// whether it is only digits and a sign. Its length is 0 if there is none.
func Leading(text []byte, mark byte) (value float64, length int, whole bool) {
	if len(text) == 0 {
		return 0, 0, false
	}
	var sign int
	if text[0] == '-' {
		sign = 1
	}
	mantissa, digits, decimals, length := unsigned(text[sign:], mark)
	if digits == 0 {
		return 0, 0, false
	}
	i, whole := sign+length, digits == length
	if i+1 < len(text) && text[i]|0x20 == 'e' {
		s := scanner{text[i+1:]}
		negative := s.rest[0] == '-'
		s.skip("+-")
		exponent, width := s.number()
		if negative {
			exponent = -exponent
		}
		if i, decimals, whole = len(text)-len(s.rest)+countDigits(s.rest), decimals-exponent, false; width == 0 || width > 3 {
			return inFull(text[:i], mark)
		}
	}
	switch {
	case digits > maxDigits || decimals > maxDigits || decimals < -maxDigits || decimals < 0 && mantissa >= exactBelow:
		return inFull(text[:i], mark)
	case decimals < 0:
		value = float64(int64(mantissa)) * exactPowers[-decimals]
	case mantissa < exactBelow:
		value = float64(int64(mantissa)) / exactPowers[decimals]
	default:
		value = quotient(mantissa, uint8(decimals))
	}
	return math.Float64frombits(math.Float64bits(value) | uint64(sign)<<63), i, whole
}

// unsigned reads digits with any one mark among them. The mantissa holds if there are at most maxDigits.
func unsigned(text []byte, mark byte) (mantissa uint64, digits, decimals, length int) {
	for ; length < len(text) && text[length]-'0' <= 9; length++ {
		mantissa = mantissa*10 + uint64(text[length]-'0')
	}
	if digits = length; length < len(text) && text[length] == mark {
		for length++; length < len(text) && text[length]-'0' <= 9; length++ {
			mantissa = mantissa*10 + uint64(text[length]-'0')
		}
		decimals = length - 1 - digits
	}
	return mantissa, digits + decimals, decimals, length
}

// exactBelow bounds the whole numbers that a float64 holds. One multiplication or division of two such is correctly rounded.
const exactBelow = 1 << 53

// quotient divides to more bits than a float64 has, and keeps a last bit for the remainder, so that it is rounded only once.
func quotient(dividend uint64, decimals uint8) float64 {
	divisor := powersOfTen[decimals]
	up, down := bits.LeadingZeros64(dividend), bits.LeadingZeros64(divisor)
	result, remainder := bits.Div64(dividend<<up>>2, dividend<<up<<62, divisor<<down)
	return float64(int64(result|min(remainder, 1))) * math.Float64frombits(uint64(1023-62-up+down)<<52)
}

// inFull reads a decimal that has too many digits, or too large an exponent, for the short cuts.
func inFull(text []byte, mark byte) (value float64, length int, whole bool) {
	value, err := strconv.ParseFloat(unsafe.String(&text[0], len(text)), 64)
	if err != nil || mark != '.' {
		return 0, 0, false
	}
	return value, len(text), false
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
