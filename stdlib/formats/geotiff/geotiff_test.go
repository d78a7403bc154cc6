package geotiff

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
	"github.com/thalweg/thalweg/stdlib/internal/formattest"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

func TestReadsWhatGDALWrites(t *testing.T) { formattest.Compare(t, Parse, "generate.py") }

func TestGDALReadsWhatIsWritten(t *testing.T) {
	original, _ := filepath.Abs(stagetest.Data(t, "shallow_water/dem/olinda_dem_utm25s.tif"))
	file, err := formats.Open(original, Parse)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	userDefined := plugins.NewDataset()
	for _, name := range file.Header().Names() {
		userDefined.Set(formattest.Read(t, file, name, nil))
	}
	inKilometres, err := userDefined.Variable("x").In("km") // which must not move the raster
	if err != nil {
		t.Fatal(err)
	}
	userDefined.Set(inKilometres)
	asText := formattest.Sample()
	asText.Variable("depth").Attrs["crs"] = `GEOGCS["GCS_WGS_1984",DATUM["D_WGS_1984",SPHEROID["WGS_1984",6378137.0,298.257223563]],` +
		`PRIMEM["Greenwich",0.0],UNIT["Degree",0.0174532925199433]]`
	save := func(d *plugins.Dataset) string { return formattest.Save(t, "written.tif", Write, d) }
	formattest.Run(t, t.TempDir(), "check.py", save(formattest.Sample()), save(asText), original, save(userDefined))
}

func TestRoundTrip(t *testing.T) {
	file, err := Parse(formats.InMemory(formattest.Encode(t, Write)))
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"x", "y"} {
		formattest.Same(t, formattest.Read(t, file, name, nil), formattest.Sample().Variable(name), 0)
	}
}

func TestWriteRefusesAnUnevenGrid(t *testing.T) {
	d := formattest.Sample()
	d.Variable("x").Values[1]++
	if err := Write(io.Discard, d); err == nil || !strings.Contains(err.Error(), "evenly spaced") {
		t.Errorf("got the error %v", err)
	}
}

func TestTruncationIsRefused(t *testing.T) {
	formattest.Truncations(t, Parse, formattest.Encode(t, Write))
}

func FuzzParse(f *testing.F) { formattest.Fuzz(f, Parse, formattest.Encode(f, Write)) }
