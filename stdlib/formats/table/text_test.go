package table

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
)

var object = dsl.NewSettings

func list(items ...any) []any { return append([]any{}, items...) }

func save(t testing.TB, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "table")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, path string, pairs ...any) *plugins.Dataset {
	t.Helper()
	d, err := Load(path, object(pairs...))
	if err == nil {
		err = d.Validate()
	}
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// show prints a dataset as "name[unit]: cells; ...", with text in quotes.
func show(d *plugins.Dataset) string {
	var parts []string
	for _, v := range d.Variables {
		part := v.Name
		if v.Units != "" && !v.IsDate() {
			part += "[" + v.Units + "]"
		}
		part += ":"
		for i := range v.Size() {
			if v.IsText {
				part += " '" + v.Label(i) + "'"
			} else {
				part += " " + v.Label(i)
			}
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "; ")
}

func TestTablesAsPeopleSaveThem(t *testing.T) {
	const want = "date: 2020-01-02 2020-01-03 2020-01-23; site: '0102' '0102' '0340'; q: 1234.5 NaN -0.25"
	const rows = "2020-01-02,0102,1234.5\n2020-01-03,0102,\n2020-01-23,0340,-0.25\n"
	const clean = "date,site,q\n" + rows
	for name, content := range map[string]string{
		"clean":            clean,
		"mark and CRLF":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":           "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"no last line end": strings.TrimSpace(clean),
		"title":            "Flows at two sites,,\n,,\n" + clean,
		"notes":            "Exported,2021-05-01\nOperator,12\n\n" + clean + "\n# the end, \"really\n",
		"group names":      ",Where,What\n" + clean,
		"totals":           clean + "Total,,1234.25\n",
		"blank rows":       strings.ReplaceAll(clean, "\n", "\n,,\n  \n\n"),
		"trailing commas":  strings.ReplaceAll(clean, "\n", ",\n"),
		"header in note":   "# flows\n# date,site,q\n" + rows,
		"separator hint":   "sep=|\n" + strings.ReplaceAll(clean, ",", "|"),
		"German":           "date;site;q\n02.01.2020;0102;1.234,5\n03.01.2020;0102;-\n23.01.2020;0340;-0,25\n",
		"American":         "\"date\", \"site\", \"q\"\n1/2/20, \"0102\", \"1,234.5\"\n1/3/20, 0102, #N/A\n1/23/20, 0340, -.25\n",
		"spaces":           "  date   site\t q \n20200102 0102  1.2345e3 \n20200103 0102 NA\n20200123 0340\t-0.25",
		"sentinel":         strings.Replace(clean, "0102,\n", "0102,-999.000\n", 1),
		"newest first":     "date,site,q\n23 Jan 2020,0340,-0.25\n3 Jan 2020,0102,NaN\n2 Jan 2020,0102,1234.5\n",
		"a row twice":      clean + "2020-01-02,0102,1234.5\n",
	} {
		t.Run(name, func(t *testing.T) {
			if got := show(load(t, save(t, content))); got != want {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestLayoutsAndTypes(t *testing.T) {
	for _, c := range []struct {
		content, want string
		settings      []any
	}{
		{"T,T,T_2,T\n1,2,3,4\n", "T: 1; T_3: 2; T_2: 3; T_4: 4", nil},
		{"1,2\n3,4\n", "x: 1 3; y: 2 4", list("columns", list("x", "y"))},
		{"a,b\n3,4\n", "x: 3; y: 4", list("columns", list("x", "y"))},
		{"x,10,20\n1,2,3\n", "x: 1; 10: 2; 20: 3", nil},
		{"0.1,0.2\n2,3\n", "0.1: 2; 0.2: 3", list("header_row", 1.0)},
		{"name,river\nA,Ill\nB,None\n", "name: 'A' 'B'; river: 'Ill' 'None'", nil},
		{"name\nLa Bruche\nLa Meuse\n", "name: 'La Bruche' 'La Meuse'", nil},
		{"x,note\n1,\"a \"\"b\"\",\nc\"\n2,5\" pipe\n", "x: 1 2; note: 'a \"b\",\nc' '5\" pipe'", nil},
		{"x,q,T\nm,m3/s,°C\n1,2,3\n", "x[m]: 1; q[m3/s]: 2; T[°C]: 3", nil},
		{"t (d)  h(t)  Q [l/s]\n1 2 3\n", "t (d)[d]: 1; h(t): 2; Q [l/s][l/s]: 3", nil},
		{"TOA5,st,CR1000\nTIMESTAMP,RECORD,T\nTS,RN,Deg C\n,,Avg\n2020-01-01 00:10:00,0,NAN\n2020-01-01 00:20:00,1,2.5\n",
			"TIMESTAMP: 2020-01-01T00:10:00 2020-01-01T00:20:00; RECORD: 0 1; T[Deg C]: NaN 2.5", nil},
		{"Date,Time,h\n2020-01-01,06:00,1\n2020-01-01,6:30 PM,2\n", "Date: 2020-01-01T05:00:00 2020-01-01T17:30:00; h: 1 2", list("utc_offset", 1.0)},
		{"datetime\ttz_cd\tq\n20d\t6s\t14n\n2020-11-01 01:00\tEDT\t1\n2020-11-01 01:00\tEST\t2\n",
			"datetime: 2020-11-01T05:00:00 2020-11-01T06:00:00; tz_cd: 'EDT' 'EST'; q: 1 2", nil},
		{"year,doy,q\n2020,060,1\n", "time: 2020-02-29; year: 2020; doy: 60; q: 1", nil},
		{"date,q\n43831.25,1\n", "date: 2020-01-01T06:00:00; q: 1", list("date_epoch", "1899-12-30")},
		{"date,q\n01/02/2020,1\n", "date: 2020-01-02; q: 1", list("date_order", "mdy")},
		{"a;b\n1.234;0,5\n", "a: 1234; b: 0.5", nil},
		{"a,b\n\"1,234\",0.5\n", "a: 1234; b: 0.5", nil},
		{"q\n1,5\n2,25\n", "q: 1.5 2.25", list("decimal", ",")},
		{"gauge_id,n,big\n12345678,12345678,12345678901234567\n", "gauge_id: '12345678'; n: 1.2345678e+07; big: '12345678901234567'", nil},
		{"x,wind\n1,045\n", "x: 1; wind: 45", list("types", object("wind", "number"))},
		{"x,q\n1,Ice\n2,-1\n3,4\n", "x: 1 2 3; q: NaN NaN 4", list("missing", list("Ice", -1.0))},
		{"x,y\n-1000,1\n-999,2\n-998,3\n", "x: -1000 -999 -998; y: 1 2 3", nil},
		{"x,y\n-999,1\n5,2\n", "x: -999 5; y: 1 2", list("detect_missing", false)},
		{"x,T \xb0C\n1,2\n", "x: 1; T °C: 2", list("encoding", "windows-1252")},
		{"Site,date,q\nb,2020-01-01,1\nNA,2020-01-02,2\nb,2020-01-02,3\n", "site: 'NA' 'b'; date: 2020-01-01 2020-01-02; q: NaN 2 1 3", list("index", list("site", "date"))},
		{"date,q\n2020-01-02,1\n2020-01-02,2\n", "date: 2020-01-02 2020-01-02; q: 1 2", list("index", list())},
	} {
		if d, err := Load(save(t, c.content), object(c.settings...)); err != nil {
			t.Errorf("%q: %v", c.content, err)
		} else if got := show(d); got != c.want {
			t.Errorf("%q:\n got %s\nwant %s", c.content, got, c.want)
		}
	}
}

func refused(t *testing.T, path string, settings []any, wants ...string) {
	t.Helper()
	d, err := Load(path, object(settings...))
	for _, want := range append(wants, path) {
		if err == nil {
			t.Errorf("want an error with %q, got %.200s", wants, show(d))
			return
		} else if !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}

func TestNothingIsMisreadSilently(t *testing.T) {
	for content, wants := range map[string][]string{
		"date,q\n01/02/2020,1\n01/03/2020,2\n":               {"line 2", `date_order = "dmy" for 2020-02-01`, `"mdy" for 2020-01-02`},
		"date,q\n16/06/27,1\n16/06/28,2\n":                   {"ambiguous", "ymd"},
		"date,q\n13/01/2020,1\n14/01/2020,1\n01/15/2020,2\n": {"line 4", "order of the others"},
		"date,q\n31/12/48,1\n31/12/50,1\n31/12/51,2\n":       {"line 2", "four digits"},
		"date,q\n43831,1\n":                                  {"date_epoch"},
		"date,q\n2020-01-01,1\n,2\n":                         {"line 3", "index column"},
		"x;q\n1;1,234\n2;987\n":                              {"line 2", `decimal = "." for 1234`, `decimal = "," for 1.234`},
		"x;q\n1;1.234\n":                                     {"ambiguous"},
		"x\tq\n0,5\t1.234\n":                                 {"ambiguous"},
		"x,q\n1,1.234\n2,2.345\n3,\"1,5\"\n":                 {"line 4", "decimal"},
		"q\n1,5\n2,25\n":                                     {"line 1", "decimal"},
		"x,q\n1,2\n2,Ice\n3,4\n":                             {"line 3", `missing = ["Ice"]`},
		"x,q\n1,Ice\n2,Ice\n3,Ice\n4,2\n5,2.5\n":             {"line 2", "Ice"},
		"site,q\nA,Ice\nB,1\nC,2\n":                          {"line 2", "Ice"},
		"site,p,q\nA,Ice,Ice\nB,1,1\nC,2,3\n":                {"line 2", "Ice"},
		"2020-01-01,Ice\n2020-01-02,1\n2020-01-03,2\n":       {"line 1", "Ice"},
		"x,T\n1,-12\n2,-99.9\n":                              {"line 3", "missing = [-99.9]", "detect_missing"},
		"x,q\n1,12\n2,9999\n":                                {"missing = [9999]"},
		"x,y,z\n1,2,3\n4,5,6\n7,8":                           {"line 4 has 2 fields"},
		"x,y,z\n1,2\n4,5,6\n7,8,9\n":                         {"line 2"},
		"x,y\n1,2\n3,4,5\n6,7\n8,9\n":                        {"line 3 has 3 fields"},
		"x,y\n1,a\n2,b\n3,\"c\n4,d\n":                        {"line 4", "quote"},
		"x,name\n1,Rivi\xe8re\n":                             {"line 2", "encoding"},
		"site,date,q\nA,2020-01-01,1\n\nB,2020-01-01,2\n":    {"line 4 repeats date = 2020-01-01 from line 2", `["site", "date"]`},
		"year,month,day,q\n2021,2,28,1\n2021,2,29,1\n":       {"line 3", "no date"},
		"x,y\n":                                  {"no rows"},
		"":                                       {"no rows"},
		strings.Repeat("\x00\x01ab", 99):         {"not a table"},
		strings.Repeat("1,", maxColumns) + "1\n": {"over the limit"},
		"x,y\n1,2\n3,4\n5,\"" + strings.Repeat("a\n", 3<<20): {"line 4", "over the limit"},
	} {
		refused(t, save(t, content), nil, wants...)
	}
	refused(t, save(t, "code,x\na,1\n"), list("index", list("cod")), `Did you mean "code"?`)
	refused(t, save(t, "1,2,3\n"), list("columns", list("x", "y")), "2 names", "3 columns")
}

// largeTable has hourly rows, enough for several chunks. The edit may change any row's fields.
func largeTable(t *testing.T, layout string, edit func(row int, fields []string)) string {
	var text bytes.Buffer
	text.WriteString("time,n,note,late\n")
	for row := range largeRows {
		fields := []string{time.Unix(int64(row)*3600, 0).UTC().Format(layout), fmt.Sprint(row + 10000), "dry", ""}
		edit(row, fields)
		text.WriteString(strings.Join(fields, ",") + "\n")
	}
	return save(t, text.String())
}

const largeRows = 100_000

func TestLargeTablesAreDescribedFromSamples(t *testing.T) {
	f, err := Open(largeTable(t, "02/01/2006 15:04", func(int, []string) {}), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	time := f.Header().Variable("time")
	if time.Size() != plugins.UnknownLength || !slices.Equal(time.Range, []float64{0, (largeRows - 1) * 3600}) {
		t.Errorf("time has the shape %v and the range %v", time.Shape, time.Range)
	}
	n, err := f.Read("n", []formats.Span{{Start: 70_000, End: 70_002}})
	if err != nil || !slices.Equal(n.Values, []float64{80_000, 80_001}) {
		t.Errorf("got %v, %v", n, err)
	}
}

func TestUnorderedTablesPromiseNoRange(t *testing.T) {
	f, err := Open(largeTable(t, time.DateTime, func(row int, fields []string) {
		if row > largeRows/2 && row < largeRows*3/4 {
			fields[0] = "21" + fields[0][2:]
		}
	}), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if got := f.Header().Variable("time").Range; got != nil {
		t.Errorf("got the range %v", got)
	}
}

func TestLateCellsChangeTypes(t *testing.T) {
	const late = 91_234
	d := load(t, largeTable(t, time.DateTime, func(row int, fields []string) {
		if row%7 == 0 {
			fields[2] = "\"wet,\n\"\"very\"\"\""
		}
		if row == late {
			fields[1], fields[3] = "007", "1.5"
		}
	}))
	n, note := d.Variable("n"), d.Variable("note")
	if !n.IsText || n.Text[late] != "007" || n.Text[largeRows-1] != "109999" || d.Variable("late").Values[late] != 1.5 || note.Text[7*13000] != "wet,\n\"very\"" {
		t.Errorf("got %s, %s and %s", n.Label(late), d.Variable("late").Label(late), note.Label(7*13000))
	}
	refused(t, largeTable(t, time.DateTime, func(row int, fields []string) {
		if row == late {
			fields[1] = "Eqp"
		}
	}), nil, fmt.Sprint("line ", late+2), "Eqp")
}

func TestLargeLongTablesPivot(t *testing.T) {
	const sites, days = 60, 2000
	var text bytes.Buffer
	text.WriteString("site,date,q\n")
	for site := sites - 1; site >= 0; site-- {
		for day := site % 3; day < days; day++ {
			fmt.Fprintf(&text, "%04d,%s,%d.5\n", site, plugins.FormatDate(float64(day)*86400), site*days+day)
		}
	}
	path := save(t, text.String())
	for _, index := range [][]any{list("site", "date"), list("date", "site")} {
		d := load(t, path, "index", index)
		for i, got := range d.Variable("q").Broadcast([]string{"site", "date"}, []int{sites, days}).Values {
			if absent := i%days < i/days%3; absent != math.IsNaN(got) || !absent && got != float64(i)+0.5 {
				t.Fatalf("over %v, cell %d is %v", index, i, got)
			}
		}
	}
}

func TestScatteredPointsAreNotPivoted(t *testing.T) {
	text := "x,y,h\n"
	for i := range 5000 {
		text += fmt.Sprintf("%d.5,%d.5,1\n", i, i)
	}
	refused(t, save(t, text), list("index", list("x", "y")), "index = []")
}

func readBytes(data []byte, settings *dsl.Settings) (*plugins.Dataset, error) {
	source, err := sourceOf(inMemory(data), settings)
	if err != nil {
		return nil, err
	}
	f := &file{source: source, settings: settings}
	err = f.load(true)
	return f.data, err
}

// readAny reads bytes as a table of any format, and checks that what comes back is sound.
func readAny(t *testing.T, data []byte, settings *dsl.Settings) error {
	d, err := readBytes(data, settings)
	if err == nil && d.Validate() != nil {
		t.Error(d.Validate())
	}
	return err
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{
		"title\n\ndate;site;q\n-;-;m3/s\n02.01.2020;\"01\";1.234,5\n23.01.2020;b;-999\nTotal;;1\n",
		"# x  u (1) @ t=0\n1 2\r\n3 4", "year,month,day,time\n2020,1,1,06:00\n", "sep=|\nDate|Time|tz_cd\n5s|2n|1d\n2020-01-01|1:00|EST\n",
	} {
		f.Add([]byte(seed), uint8(0))
	}
	choices := []*dsl.Settings{nil, object("header_row", 0.0), object("header_row", 2.0), object("columns", list("a", "b")),
		object("index", list("site", "date"), "decimal", ","), object("types", object("q", "date"), "delimiter", " ")}
	f.Fuzz(func(t *testing.T, data []byte, choice uint8) { _ = readAny(t, data, choices[int(choice)%len(choices)]) })
}
