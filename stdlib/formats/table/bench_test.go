package table

import (
	"bufio"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/thalweg/thalweg/dsl"
)

// BenchmarkLoad reads the table named by THALWEG_BENCH_TABLE, over any columns
// listed in THALWEG_BENCH_INDEX, or else 100 MB of synthetic minute readings.
func BenchmarkLoad(b *testing.B) {
	path := os.Getenv("THALWEG_BENCH_TABLE")
	if path == "" {
		path = writeReadings(b, 1_200_000)
	}
	info, err := os.Stat(path)
	if err != nil {
		b.Fatal(err)
	}
	settings := dsl.NewSettings()
	if index := strings.Fields(os.Getenv("THALWEG_BENCH_INDEX")); len(index) > 0 {
		settings.Set("index", dsl.Items(index))
	}
	b.SetBytes(info.Size())
	for b.Loop() {
		if _, err := Load(path, settings); err != nil {
			b.Fatal(err)
		}
	}
}

func writeReadings(b *testing.B, rows int) string {
	file, err := os.Create(filepath.Join(b.TempDir(), "readings.csv"))
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	out, random := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 2))
	out.WriteString("time,a,b,c,d,e,f,g,h\n")
	for row := range int64(rows) {
		line := time.Unix(60*row, 0).UTC().AppendFormat(out.AvailableBuffer(), time.DateTime)
		for range 8 {
			line = strconv.AppendFloat(append(line, ','), 10+30*random.NormFloat64(), 'f', 4, 64)
		}
		out.Write(append(line, '\n'))
	}
	if err := out.Flush(); err != nil {
		b.Fatal(err)
	}
	return file.Name()
}
