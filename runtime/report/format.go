package report

import (
	"fmt"
	"html/template"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// significant rounds to some digits. The exponent of ten is empty for a number that reads well without one.
func significant(value float64, digits int) (mantissa, exponent string) {
	text := strconv.FormatFloat(value, 'e', digits-1, 64)
	rounded, _ := strconv.ParseFloat(text, 64)
	mantissa, exponent, _ = strings.Cut(strconv.FormatFloat(rounded, 'e', -1, 64), "e")
	power, _ := strconv.Atoi(exponent)
	if exponent = strconv.Itoa(power); power >= -3 && power < 7 {
		mantissa, exponent = strconv.FormatFloat(rounded, 'f', -1, 64), ""
	}
	return strings.Replace(mantissa, "-", "−", 1), strings.Replace(exponent, "-", "−", 1)
}

// maxItems is the most entries of a list or object that the page spells out.
const maxItems = 2000

// inline writes a value on one line, with its text escaped.
func inline(value any) template.HTML {
	room := maxItems
	return template.HTML(spell(value, &room))
}

func spell(value any, room *int) string {
	var parts []string
	add := func(prefix string, item any) bool {
		if *room--; *room < 0 {
			parts = append(parts, "…")
			return false
		}
		parts = append(parts, prefix+spell(item, room))
		return true
	}
	switch value := value.(type) {
	case nil:
		return "–"
	case float64:
		digits := 6
		if value == math.Round(value) && math.Abs(value) < 1e7 { // a count is exact
			digits = 7
		}
		mantissa, exponent := significant(value, digits)
		if exponent != "" {
			return mantissa + "×10<sup>" + exponent + "</sup>"
		}
		return mantissa
	case []any:
		for _, item := range value {
			if !add("", item) {
				break
			}
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if !add(template.HTMLEscapeString(name)+": ", value[name]) {
				break
			}
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return template.HTMLEscapeString(fmt.Sprint(value))
}

// entry is a named value.
type entry struct {
	Name  string
	Value any
}

// entries lists an object by name, a list by position, and nothing for any other value.
func entries(value any) (list []entry) {
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			list = append(list, entry{name, value[name]})
		}
	case []any:
		for i, item := range value {
			list = append(list, entry{strconv.Itoa(i), item})
		}
	}
	if len(list) > maxItems {
		list = append(list[:maxItems], entry{"…", fmt.Sprintf("and %d more", len(list)-maxItems)})
	}
	return list
}

// isWordy reports whether entries need the whole width of the page.
func isWordy(list []entry) bool {
	return slices.ContainsFunc(list, func(e entry) bool {
		_, isNumber := e.Value.(float64)
		return len(e.Name) > 20 || !isNumber && len(inline(e.Value)) > 14
	})
}

// isEmpty reports whether a value is an object or a list with nothing in it.
func isEmpty(value any) bool { return slices.Contains([]template.HTML{"{}", "[]"}, inline(value)) }

func seconds(value float64) string {
	switch {
	case value < 0.001:
		return "< 1 ms"
	case value < 1:
		return fmt.Sprintf("%.0f ms", value*1e3)
	case value < 120:
		return fmt.Sprintf("%.1f s", value)
	case value < 2*time.Hour.Seconds():
		return fmt.Sprintf("%.1f min", value/60)
	}
	return fmt.Sprintf("%.1f h", value/time.Hour.Seconds())
}

var instanceKeys = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\[("([^"\\]|\\.)*"|[^\]]*)\]`) })

// blockOf is an address without the keys of its instances.
func blockOf(address string) string { return instanceKeys().ReplaceAllString(address, "") }

// block is the instances of one block.
type block[T any] struct {
	address string
	members []T
}

var digitRuns = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+`) })

// counting spells an address so that ["2"] sorts before ["10"].
func counting(address string) string {
	return digitRuns().ReplaceAllStringFunc(address, func(number string) string { return fmt.Sprintf("%020s", number) })
}

// byBlock groups instances by block, in the order in which the blocks first appear.
func byBlock[T any](instances []T, address func(T) string) (blocks []block[T]) {
	positions := map[string]int{}
	for _, instance := range instances {
		name := blockOf(address(instance))
		at, seen := positions[name]
		if !seen {
			at, positions[name], blocks = len(blocks), len(blocks), append(blocks, block[T]{address: name})
		}
		blocks[at].members = append(blocks[at].members, instance)
	}
	for _, b := range blocks {
		keys := map[string]string{}
		for _, member := range b.members {
			keys[address(member)] = counting(address(member))
		}
		slices.SortStableFunc(b.members, func(a, b T) int { return strings.Compare(keys[address(a)], keys[address(b)]) })
	}
	return blocks
}
