package table

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/stdlib/formats/table/xlsx"
)

// maxSheetText is the most text that a sheet may come to, with its empty cells.
const maxSheetText = 1 << 30

// readWorkbook reads a sheet by writing it as text, a line for each row. People
// lay sheets out as they do text tables, so the same rules find the header and the types.
func readWorkbook(content *io.SectionReader, settings *dsl.Settings, whole bool) (*frame, error) {
	book, err := xlsx.Open(content, content.Size())
	if err != nil {
		return nil, err
	}
	sheet, err := chooseSheet(book, settings)
	if err != nil {
		return nil, err
	}
	text, partial, err := sheetText(book, sheet, whole)
	var t *textTable
	var table *frame
	if err == nil {
		t, err = openText(inMemory(text), '\t', settings)
	}
	if err == nil {
		table, err = t.readTo(t.end, !partial)
	}
	return table, within(fmt.Sprintf("sheet %q", sheet.Name), err)
}

// chooseSheet gives the sheet named, or else the only one in use, or the only one with rows of numbers or dates.
func chooseSheet(book *xlsx.Workbook, settings *dsl.Settings) (xlsx.Sheet, error) {
	var names []string
	var used, tabular []xlsx.Sheet
	for _, sheet := range book.Sheets {
		names = append(names, sheet.Name)
		if strings.EqualFold(sheet.Name, settings.Text("sheet")) {
			return sheet, nil
		} else if settings.Has("sheet") || sheet.Hidden {
			continue
		}
		rows, hasValues := 0, false
		err := book.Rows(sheet, func(_ int, cells []string) bool {
			rows, hasValues = rows+1, slices.ContainsFunc(cells, func(text string) bool { return isValue([]byte(text)) })
			return rows < layoutRows && !hasValues
		})
		if err != nil {
			return sheet, within(fmt.Sprintf("sheet %q", sheet.Name), err)
		}
		if rows > 0 {
			used = append(used, sheet)
		}
		if hasValues {
			tabular = append(tabular, sheet)
		}
	}
	switch {
	case settings.Has("sheet"):
		return xlsx.Sheet{}, dsl.NoSuch("sheet", "the workbook", "sheet", settings.Text("sheet"), names)
	case len(used) == 0:
		return xlsx.Sheet{}, errNoRows
	case len(used) == 1:
		return used[0], nil
	case len(tabular) == 1:
		return tabular[0], nil
	}
	return xlsx.Sheet{}, fmt.Errorf("the workbook has several sheets of data; set sheet to one of %s", dsl.Listing(names))
}

func sheetText(book *xlsx.Workbook, sheet xlsx.Sheet, whole bool) (text []byte, partial bool, err error) {
	type line struct{ number, end, width int }
	var lines []line
	var ragged []byte
	width := 0
	tooLarge := func() bool { return len(ragged)+len(lines)*width > maxSheetText }
	flatten := strings.NewReplacer("\t", " ", "\r\n", " ", "\r", " ", "\n", " ", `"`, `""`)
	err = book.Rows(sheet, func(number int, cells []string) bool {
		for _, cell := range cells {
			if cell != "" && !tooLarge() {
				ragged = append(append(append(ragged, '"'), flatten.Replace(cell)...), '"')
			}
			ragged = append(ragged, '\t')
		}
		lines, width = append(lines, line{number, len(ragged), len(cells)}), max(width, len(cells))
		partial = !whole && len(lines) == previewRows
		return !partial && !tooLarge()
	})
	if err != nil {
		return nil, false, err
	} else if tooLarge() {
		return nil, false, fmt.Errorf("by row %d its cells are over the limit of %d bytes", lines[len(lines)-1].number, maxSheetText)
	}
	text = slices.Grow(text, len(ragged))
	previous := line{}
	for _, l := range lines {
		text = append(text, strings.Repeat("\n", l.number-previous.number-1)...)
		text = append(append(text, ragged[previous.end:l.end]...), strings.Repeat("\t", width-l.width)...)
		text[len(text)-1], previous = '\n', l
	}
	return text, partial, nil
}
