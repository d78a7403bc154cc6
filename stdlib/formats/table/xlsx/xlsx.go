// Package xlsx streams the cells of a workbook's sheets as text, with dates in ISO form.
//
// A workbook stores a date as a number whose style alone makes it a date, so
// the cells and their styles are read together, a row at a time.
package xlsx

import (
	"archive/zip"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
)

// Limits on a workbook. Those on rows and columns are the format's own.
const (
	MaxPartSize = 2 << 30
	maxRows     = 1 << 20
	maxColumns  = 1 << 14
)

// Workbook is an open workbook.
type Workbook struct {
	// Sheets are the worksheets, in order.
	Sheets []Sheet

	parts    map[string]*zip.File
	texts    []string
	styles   []style
	from1904 bool
}

// Sheet is one worksheet.
type Sheet struct {
	Name   string
	Hidden bool
	part   string
}

// richText is a string whole or in runs. Phonetic hints are left out.
type richText struct {
	Whole string   `xml:"t"`
	Runs  []string `xml:"r>t"`
}

func (t richText) String() string { return t.Whole + strings.Join(t.Runs, "") }

// Open reads all of a workbook but its sheets.
func Open(content io.ReaderAt, size int64) (*Workbook, error) {
	archive, err := zip.NewReader(content, size)
	if err != nil {
		return nil, fmt.Errorf("the directory at the workbook's end cannot be read; is the file cut short? (%w)", err)
	}
	w := &Workbook{parts: map[string]*zip.File{}}
	for _, part := range archive.File {
		w.parts[strings.ToLower(part.Name)] = part
	}
	var book struct {
		Properties struct {
			From1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			ID    string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	var links struct {
		All []struct {
			ID     string `xml:"Id,attr"`
			Type   string `xml:"Type,attr"`
			Target string `xml:"Target,attr"`
		} `xml:"Relationship"`
	}
	if err := w.decode("xl/workbook.xml", &book); err != nil {
		return nil, fmt.Errorf("this archive is not an xlsx workbook: %w", err)
	}
	if err := w.decode("xl/_rels/workbook.xml.rels", &links); err != nil {
		return nil, err
	}
	w.from1904 = book.Properties.From1904
	worksheets, others := map[string]string{}, map[string]string{}
	for _, link := range links.All {
		part, absolute := strings.CutPrefix(link.Target, "/")
		if !absolute {
			part = path.Join("xl", part)
		}
		if kind := path.Base(link.Type); kind == "worksheet" {
			worksheets[link.ID] = part
		} else {
			others[kind] = part
		}
	}
	for _, sheet := range book.Sheets {
		if part, ok := worksheets[sheet.ID]; ok {
			w.Sheets = append(w.Sheets, Sheet{sheet.Name, strings.HasSuffix(strings.ToLower(sheet.State), "hidden"), part})
		}
	}
	if part, ok := others["styles"]; ok {
		err = w.readStyles(part)
	}
	if part, ok := others["sharedStrings"]; ok && err == nil {
		err = w.each(part, "si", func(decoder *xml.Decoder, start *xml.StartElement) error {
			var text richText
			err := decoder.DecodeElement(&text, start)
			w.texts = append(w.texts, text.String())
			return err
		})
	}
	return w, err
}

// within runs a function on a part's XML.
func (w *Workbook) within(name string, read func(*xml.Decoder) error) error {
	part := w.parts[strings.ToLower(name)]
	if part == nil {
		return fmt.Errorf("it has no %s", name)
	} else if part.UncompressedSize64 > MaxPartSize {
		return fmt.Errorf("%s unpacks to %d bytes, over the limit of %d", name, part.UncompressedSize64, MaxPartSize)
	}
	content, err := part.Open()
	if err == nil {
		defer content.Close()
		err = read(xml.NewDecoder(content))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (w *Workbook) decode(part string, into any) error {
	return w.within(part, func(decoder *xml.Decoder) error { return decoder.Decode(into) })
}

// errStop ends a visit early, without failing.
var errStop = errors.New("stopped")

// each visits every element of one name in a part.
func (w *Workbook) each(part, name string, visit func(*xml.Decoder, *xml.StartElement) error) error {
	return w.within(part, func(decoder *xml.Decoder) error {
		for {
			token, err := decoder.Token()
			if start, ok := token.(xml.StartElement); ok && start.Name.Local == name {
				err = visit(decoder, &start)
			}
			if err == io.EOF || err == errStop {
				return nil
			} else if err != nil {
				return err
			}
		}
	})
}

type storedCell struct {
	Place   string    `xml:"r,attr"`
	Kind    string    `xml:"t,attr"`
	Style   int       `xml:"s,attr"`
	Value   string    `xml:"v"`
	Formula *string   `xml:"f"`
	Inline  *richText `xml:"is"`
}

// Rows visits a sheet's rows that hold anything, with their numbers, until visit gives false.
func (w *Workbook) Rows(sheet Sheet, visit func(number int, cells []string) bool) error {
	last := 0
	return w.each(sheet.part, "row", func(decoder *xml.Decoder, start *xml.StartElement) error {
		row := struct {
			Number int          `xml:"r,attr"`
			Cells  []storedCell `xml:"c"`
		}{Number: last + 1}
		if err := decoder.DecodeElement(&row, start); err != nil {
			return fmt.Errorf("row %d: %w", row.Number, err)
		} else if row.Number <= last || row.Number > maxRows {
			return fmt.Errorf("row %d is out of order, or over the limit of %d", row.Number, maxRows)
		}
		last = row.Number
		var cells []string
		column := 0
		for _, stored := range row.Cells {
			text, err := w.text(stored)
			if column++; stored.Place != "" {
				column = columnNumber(stored.Place)
			}
			if err == nil && (column <= len(cells) || column > maxColumns) {
				err = errors.New("its place is out of order or out of range")
			}
			if err != nil {
				return fmt.Errorf("row %d, cell %s: %w", row.Number, stored.Place, err)
			}
			if text != "" {
				cells = append(append(cells, make([]string, column-1-len(cells))...), text)
			}
		}
		if len(cells) > 0 && !visit(row.Number, cells) {
			return errStop
		}
		return nil
	})
}

// columnNumber is 1 for "A1" and 28 for "AB7".
func columnNumber(place string) int {
	column := 0
	for i := 0; i < min(len(place), 4) && place[i]-'A' < 26; i++ {
		column = 26*column + int(place[i]-'A') + 1
	}
	return column
}

func (w *Workbook) text(c storedCell) (string, error) {
	switch {
	case c.Inline != nil:
		return c.Inline.String(), nil
	case c.Value == "" && c.Formula != nil && c.Kind != "str":
		return "", errors.New("its formula has never been calculated; open the workbook in a spreadsheet and save it")
	case c.Value == "", c.Kind == "str", c.Kind == "e", c.Kind == "d":
		return c.Value, nil
	case c.Kind == "b":
		return strings.ToUpper(strconv.FormatBool(c.Value == "1")), nil
	case c.Kind == "s":
		at, err := strconv.Atoi(c.Value)
		if err != nil || at < 0 || at >= len(w.texts) {
			return "", fmt.Errorf("there is no shared text %q", c.Value)
		}
		return w.texts[at], nil
	}
	value, err := strconv.ParseFloat(c.Value, 64)
	var shown style
	if c.Style >= 0 && c.Style < len(w.styles) {
		shown = w.styles[c.Style]
	}
	return shown.text(value, w.from1904), err
}
