package npy

import (
	"bytes"
	"strings"
	"testing"

	"github.com/thalweg/thalweg/stdlib/formats"
	"github.com/thalweg/thalweg/stdlib/internal/formattest"
)

func parse(source *formats.Source) (*formats.Catalog, error) {
	if IsArchive(source) {
		return ParseArchive(source)
	}
	return ParseArray(source, formats.DefaultName)
}

func TestReadsWhatNumPyWrites(t *testing.T) { formattest.Compare(t, parse, "generate.py") }

func TestNumPyReadsWhatIsWritten(t *testing.T) {
	formattest.Run(t, t.TempDir(), "check.py", formattest.Save(t, "sample.npz", Write, formattest.Sample()))
}

func TestDamageIsRefused(t *testing.T) {
	data := formattest.Encode(t, Write)
	formattest.Truncations(t, parse, data)
	for name, c := range map[string]struct{ old, new, want string }{
		"a huge shape":    {"(2,3,2,), }       ", "(99999999999,9,),}", "cut short"},
		"a changed value": {"\x9a\x99\x99\x99", "\x9b\x99\x99\x99", "checksum"},
	} {
		err := formattest.ReadAll(t, parse, bytes.Replace(data, []byte(c.old), []byte(c.new), 1))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gave the error %v", name, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	formattest.Fuzz(f, parse, formattest.Encode(f, Write),
		[]byte(signature+"\x01\x00\x4e\x00{'descr':[('a','<M8[D]'),('b','>c8')],'fortran_order':True,'shape':(1,1),}    0123456789abcdef"))
}
