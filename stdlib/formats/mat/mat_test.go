package mat

import (
	"os"
	"testing"

	"github.com/thalweg/thalweg/stdlib/internal/formattest"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

func TestReadsWhatSciPyWrites(t *testing.T) { formattest.Compare(t, Parse, "generate.py") }

func TestTruncationIsRefused(t *testing.T) {
	data, err := os.ReadFile(stagetest.Data(t, "formats/mat/MARRMoT_example_data.mat"))
	if err != nil {
		t.Fatal(err)
	}
	formattest.Truncations(t, Parse, data)
}

func FuzzParse(f *testing.F) {
	formattest.Fuzz(f, Parse, append(make([]byte, 124), "\x00\x01IM\x0e\x00\x00\x00\x00\x00\x00\x00"...))
}
