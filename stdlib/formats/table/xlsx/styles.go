package xlsx

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// style is what a number format says of a number's meaning.
type style struct {
	isDate, isClock bool
	// padding is the width of a format such as 00000000, which shows an identifier's leading zeros.
	padding int
}

func (w *Workbook) readStyles(part string) error {
	type format struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var sheet struct {
		Formats []format `xml:"numFmts>numFmt"`
		Cells   []format `xml:"cellXfs>xf"`
	}
	if err := w.decode(part, &sheet); err != nil {
		return err
	}
	// The built-in formats of ECMA-376 part 1, 18.8.30, East Asian ones included.
	byID := map[int]style{}
	for _, id := range []int{14, 15, 16, 17, 22, 27, 28, 29, 30, 31, 36, 50, 51, 54, 57, 58} {
		byID[id] = style{isDate: true}
	}
	for _, id := range []int{18, 19, 20, 21, 32, 33, 45, 46, 47} {
		byID[id] = style{isClock: true}
	}
	literals := regexp.MustCompile(`"[^"]*"|\[[^\]]*\]|[\\_*].`)
	for _, f := range sheet.Formats {
		code := strings.ToLower(literals.ReplaceAllString(f.Code, ""))
		shown := style{isDate: strings.ContainsAny(code, "yd") || strings.Contains(code, "mmm"), isClock: strings.ContainsAny(code, "hs:")}
		if strings.Trim(code, "0") == "" && len(code) < 32 {
			shown.padding = len(code)
		}
		byID[f.ID] = shown
	}
	for _, f := range sheet.Cells {
		w.styles = append(w.styles, byID[f.ID])
	}
	return nil
}

func (s style) text(value float64, from1904 bool) string {
	switch {
	case (s.isDate || s.isClock) && value >= 0 && value < 3e6:
		epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
		if from1904 {
			epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
		} else if value < 60 { // spreadsheets count a 29 February 1900
			epoch = epoch.AddDate(0, 0, 1)
		}
		instant := time.UnixMilli(epoch.UnixMilli() + int64(math.Round(value*86400e3))).UTC()
		if s.isDate && value == math.Trunc(value) {
			return instant.Format(time.DateOnly)
		} else if s.isDate || value >= 1e4 {
			return instant.Format(time.DateTime + ".999")
		}
		return fmt.Sprintf("%02d", int(math.Round(value*86400e3))/3600e3) + instant.Format(":04:05.999")
	case s.padding > 1 && value == math.Trunc(value):
		return fmt.Sprintf("%0*.0f", s.padding, value)
	case math.Abs(value) >= 1e15 || value != 0 && math.Abs(value) < 1e-5:
		return strconv.FormatFloat(value, 'e', -1, 64)
	}
	text := strconv.FormatFloat(value, 'f', -1, 64)
	if len(text) > 4 && text[len(text)-4] == '.' {
		text += "0" // so that the point cannot pass for a separator of thousands
	}
	return text
}
