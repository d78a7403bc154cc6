package main

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() { scriptCommands["workbook"] = writeWorkbook }

// writeWorkbook is `workbook FILE`. It saves four synthetic years of a catchment of 142.5 km² as a spreadsheet program would,
// with a title, units in the header, a day without rain and ten without flow.
func writeWorkbook(ts *testscript.TestScript, _ bool, args []string) {
	var sheet strings.Builder
	rows := 0
	row := func(cells ...any) {
		rows++
		fmt.Fprintf(&sheet, `<row r="%d">`, rows)
		for i, cell := range cells {
			at := fmt.Sprintf("%c%d", 'A'+i, rows)
			switch cell := cell.(type) {
			case string:
				fmt.Fprintf(&sheet, `<c r="%s" t="inlineStr"><is><t>%s</t></is></c>`, at, cell)
			case int:
				fmt.Fprintf(&sheet, `<c r="%s" s="1"><v>%d</v></c>`, at, cell)
			case float64:
				fmt.Fprintf(&sheet, `<c r="%s"><v>%.3f</v></c>`, at, cell)
			}
		}
		sheet.WriteString("</row>")
	}
	row("Synthetic catchment, daily record")
	row("Area (km²)", 142.5)
	row()
	row("Date", "Rainfall (mm)", "Mean temp (°C)", "Discharge (m³/s)")
	const newYear2015 = 42005
	random, soil, ground := rand.New(rand.NewPCG(1, 1)), 100.0, 20.0
	for day := range 1461 {
		rain, temperature := 0.0, 10-8*math.Cos(float64(day-15)*2*math.Pi/365.25)+2*random.NormFloat64()
		if random.Float64() < 0.38 && day != 700 {
			rain = 7 * random.ExpFloat64()
		}
		runoff := rain * soil * soil / (250 * 250)
		soil += rain - runoff - max(temperature+5, 0)/8*soil/250
		ground = 0.95 * (ground + 0.6*runoff)
		cells := []any{newYear2015 + day, rain, temperature, (0.4*runoff + ground/19) * 142.5 / 86.4}
		if day == 700 {
			cells[1] = nil
		} else if day/10 == 80 {
			cells[3] = "n/a"
		}
		row(cells...)
	}
	const relations = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for name, content := range map[string]string{
		"xl/workbook.xml": `<workbook xmlns:r="` + relations + `"><sheets><sheet name="Daily" sheetId="1" r:id="a"/></sheets></workbook>`,
		"xl/_rels/workbook.xml.rels": `<Relationships><Relationship Id="a" Type="` + relations + `/worksheet" Target="worksheets/sheet1.xml"/>` +
			`<Relationship Id="b" Type="` + relations + `/styles" Target="styles.xml"/></Relationships>`,
		"xl/styles.xml":            `<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>`,
		"xl/worksheets/sheet1.xml": "<worksheet><sheetData>" + sheet.String() + "</sheetData></worksheet>",
	} {
		must(io.WriteString(must(archive.Create(name)), content))
	}
	ts.Check(archive.Close())
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), file.Bytes(), 0o666))
}
