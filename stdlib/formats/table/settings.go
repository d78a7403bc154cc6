package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/units"
	"github.com/thalweg/thalweg/stdlib/formats/table/cell"
)

// Attributes are the settings of data "file" that concern tables. None has a
// fixed default: what is not set is worked out from the file.
func Attributes() []dsl.Attribute {
	texts := dsl.ListOf(dsl.String)
	return []dsl.Attribute{
		{Name: "index", Type: texts, Doc: "A table's key columns, which become its dimensions. By default its date column; with none, or with [], the table lies over `row`."},
		{Name: "columns", Type: texts, Doc: "Names of all the columns of a table without a header, or in place of its header."},
		{Name: "types", Type: dsl.MapOf(dsl.String), Choices: []string{"number", "date", "text"}, Doc: "What a column of a text table or sheet holds, where its cells do not make that plain."},
		{Name: "missing", Type: dsl.ListOf(dsl.Any), Doc: "Numbers and words that mark a gap, besides empty cells and the usual spellings of NA in a table."},
		{Name: "detect_missing", Type: dsl.Bool, Doc: "If false, numbers such as -999 in a table are taken as values unless `missing` lists them."},
		{Name: "date_order", Type: dsl.String, Choices: []string{"dmy", "mdy", "ymd"}, Doc: "Order of day, month and year, for dates that fit more than one."},
		{Name: "date_epoch", Type: dsl.String, Doc: `The date from which a date column of numbers counts days: "1899-12-30" for a spreadsheet's serial numbers.`},
		{Name: "utc_offset", Type: dsl.Number, Min: new(-14.0), Max: new(14.0), Doc: "Hours by which a text table's times of day are ahead of UTC. By default the zone in the column's name or in a `tz_cd` column, or else 0."},
		{Name: "decimal", Type: dsl.String, Choices: []string{".", ","}, Doc: "The decimal mark, for numbers such as 1,234 that fit both."},
		{Name: "delimiter", Type: dsl.String, Choices: []string{",", ";", "\t", "|", " "}, Doc: `What separates a text table's fields; " " stands for any run of spaces and tabs.`},
		{Name: "header_row", Type: dsl.Integer, Min: new(0.0), Doc: "The line or sheet row, counted from 1, that holds the column names; 0 if none does."},
		{Name: "encoding", Type: dsl.String, Doc: `Encoding of a text table that is not UTF-8 and has no byte-order mark, such as "windows-1252".`},
		{Name: "sheet", Type: dsl.String, Doc: "The sheet of a workbook to read, if more than one holds numbers or dates."},
	}
}

// gapMarks are the entries of the setting `missing`.
type gapMarks struct {
	words   map[string]bool
	numbers []float64
}

func readGapMarks(settings *dsl.Settings) (gapMarks, error) {
	marks := gapMarks{words: map[string]bool{}}
	for _, item := range dsl.Get[[]any](settings, "missing") {
		switch item := item.(type) {
		case float64:
			marks.numbers = append(marks.numbers, item)
		case string:
			marks.words[strings.TrimSpace(item)] = true
			if number, ok := cell.Number([]byte(item), '.'); ok {
				marks.numbers = append(marks.numbers, number)
			}
		default:
			return marks, dsl.Errorf("missing", "missing lists numbers and strings, not %v", item)
		}
	}
	return marks, nil
}

func (g gapMarks) isGap(text []byte) bool { return cell.IsGap(text) || g.words[string(text)] }

func readEpoch(settings *dsl.Settings) (float64, error) {
	if !settings.Has("date_epoch") {
		return 0, nil
	}
	epoch, err := units.ParseDate(settings.Text("date_epoch"))
	if err != nil {
		return 0, dsl.Errorf("date_epoch", "%v", err)
	}
	return epoch, nil
}

// findColumn gives the position of the column that a setting names, in any letter case if none matches exactly.
func findColumn(names []string, setting, name string) (int, error) {
	at := slices.Index(names, name)
	if at < 0 {
		at = slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
	}
	if at < 0 {
		return 0, dsl.NoSuch(setting, "the table", "column", name, names)
	}
	return at, nil
}

// columnNames applies the setting `columns`, and makes every name present and unique.
func columnNames(header []string, settings *dsl.Settings) ([]string, error) {
	names := slices.Clone(header)
	if given := settings.Texts("columns"); len(given) > 0 {
		if len(given) > len(names) || slices.ContainsFunc(names[len(given):], func(name string) bool { return name != "" }) {
			return nil, dsl.Errorf("columns", "columns has %d names, but the table has %d columns", len(given), len(names))
		}
		copy(names, given)
	}
	written, repeats := map[string]bool{}, map[string]int{}
	for _, name := range names {
		written[name] = true
	}
	for i, name := range names {
		if name == "" {
			name = fmt.Sprint("column_", i+1)
		}
		if repeats[name]++; names[i] != "" && repeats[name] == 1 {
			continue
		}
		for names[i] = name; written[names[i]]; repeats[name]++ {
			names[i] = fmt.Sprint(name, "_", max(repeats[name], 2))
		}
		repeats[name]--
		written[names[i]] = true
	}
	return names, nil
}
