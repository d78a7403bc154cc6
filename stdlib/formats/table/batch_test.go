package table

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/thalweg/thalweg/plugins"
)

func TestOddLinesAmongRegularOnes(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for trial := range 12 {
		delimiter, newline := []string{",", "\t", " "}[trial%3], []string{"\n", "\r\n"}[trial%2]
		odd := []string{"", "# a comment", strings.Repeat(delimiter, 3), "\r"}
		text := []byte(strings.Join([]string{"flow", "when", "note", "count"}, delimiter) + newline)
		var flows, dates []float64
		var notes []string
		for row := range 3000 {
			flow, note, end := math.Round(random.NormFloat64()*1e6)/1e4, "fine", newline
			written := []string{"%v", "%.4f", "%.8e", `"%v"`}[random.IntN(4)]
			if written = fmt.Sprintf(written, flow); row > 200 {
				switch random.IntN(1500) {
				case 0:
					note = "two\nlines"
				case 1:
					end += odd[random.IntN(len(odd))] + newline
				case 2:
					end = delimiter + end
				case 3:
					end = "\r"
				case 4, 5, 6:
					flow, written = math.NaN(), "NA"
				}
			}
			flows, dates, notes = append(flows, flow), append(dates, float64(row*3600)), append(notes, note)
			text = append(text, strings.Join([]string{written, plugins.FormatDate(dates[row]), `"` + note + `"`, fmt.Sprint(row % 50)}, delimiter)+end...)
		}
		d := load(t, save(t, string(text)), "detect_missing", false)
		if slices.Compare(d.Variable("flow").Values, flows) != 0 || !slices.Equal(d.Variable("when").Values, dates) || !slices.Equal(d.Variable("note").Text, notes) {
			t.Errorf("trial %d is misread", trial)
		}
	}
}

func TestLargeFilesAreCutAtRowsAndKeepTheirLineNumbers(t *testing.T) {
	for _, inner := range []string{" ", "\n"} {
		row := `7.5,"` + strings.Repeat("x", 4000) + inner + `1,2"` + "\n"
		rows := (stretchSize + 2*chunkSize) / len(row)
		text := "level,note\n" + strings.Repeat(row, rows)
		if levels := load(t, save(t, text)).Variable("level").Values; !slices.Equal(levels, slices.Repeat([]float64{7.5}, rows)) {
			t.Errorf("%d rows were read as %d", rows, len(levels))
		}
		want := fmt.Sprintf("line %d has 3 fields", strings.Count(text, "\n")+1)
		if _, err := Load(save(t, text+"1,2,3\n"), object()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
