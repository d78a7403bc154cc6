package xlsx

import (
	"archive/zip"
	"bytes"
	"fmt"
	"strings"
	"testing"
)

const (
	sampleRows = `<row r="2"><c r="B2" t="s"><v>0</v></c><c t="inlineStr"><is><t>b</t></is></c></row>` +
		`<row><c s="1"><v>43831.25</v></c><c s="2"><v>0.5</v></c><c s="3"><v>12</v></c><c s="4"><v>1.5</v></c><c t="b"><v>1</v></c></row>`
	sampleStyles = `<numFmts><numFmt numFmtId="164" formatCode="[$-409]h:mm"/><numFmt numFmtId="165" formatCode="0000"/>` +
		`<numFmt numFmtId="166" formatCode="0.0&quot; days&quot;"/></numFmts>` +
		`<cellXfs><xf/><xf numFmtId="22"/><xf numFmtId="164"/><xf numFmtId="165"/><xf numFmtId="166"/></cellXfs>`
)

// cellsOf packs a sheet's rows and styles into a workbook, and reads them back.
func cellsOf(t *testing.T, rows, styles string) (string, error) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, content := range map[string]string{
		"xl/workbook.xml": `<workbook xmlns:r="r"><sheets><sheet name="S" r:id="1"/></sheets></workbook>`,
		"xl/_rels/workbook.xml.rels": `<Relationships><Relationship Id="1" Type="x/worksheet" Target="/xl/s.xml"/>` +
			`<Relationship Id="2" Type="x/styles" Target="y.xml"/><Relationship Id="3" Type="x/sharedStrings" Target="t.xml"/></Relationships>`,
		"xl/s.xml": "<worksheet><sheetData>" + rows + "</sheetData></worksheet>",
		"xl/y.xml": "<styleSheet>" + styles + "</styleSheet>",
		"xl/t.xml": "<sst><si><r><t>m</t></r><r><t>3</t></r><rPh><t>hint</t></rPh></si></sst>",
	} {
		part, err := archive.CreateHeader(&zip.FileHeader{Name: name})
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(part, content)
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	book, err := Open(bytes.NewReader(packed.Bytes()), int64(packed.Len()))
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = book.Rows(book.Sheets[0], func(number int, cells []string) bool {
		fmt.Fprintf(&text, "%d:%s;", number, strings.Join(cells, "|"))
		return true
	})
	return text.String(), err
}

func TestCellsFollowTheirStyles(t *testing.T) {
	if got, err := cellsOf(t, sampleRows, sampleStyles); got != "2:|m3|b;3:2020-01-01 06:00:00|12:00:00|0012|1.5|TRUE;" || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestDamagedSheetsAreRefused(t *testing.T) {
	for rows, want := range map[string]string{
		`<row r="2000000"/>`:                          "over the limit",
		`<row><c r="ZZZZ1"><v>1</v></c></row>`:        "out of range",
		`<row><c r="A1" t="s"><v>7</v></c></row>`:     "cell A1: there is no shared text",
		`<row r="5"><c r="A5"><v>1</v></c><c r="B5">`: "row 5",
	} {
		if _, err := cellsOf(t, rows, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", rows, err)
		}
	}
}

func FuzzSheet(f *testing.F) {
	f.Add(sampleRows, sampleStyles)
	f.Fuzz(func(t *testing.T, rows, styles string) { _, _ = cellsOf(t, rows, styles) })
}
