package dsl

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestSpecsAsEditorsSaveThem(t *testing.T) {
	const text = "# 5 °C\npredict \"p\" {\n  value = <<-EOT\n    Saône\n  EOT\n}\n"
	wide, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, saved := range []string{"\ufeff" + text, wide, strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"), strings.Replace(text, "°", "\xb0", 1)} {
		if found, diags := evaluate(t, saved); diags.HasErrors() || found["predict.p"] == nil || found["predict.p"].Value("value") != "Saône\n" {
			t.Errorf("%q is misread: %v", saved, diags)
		}
	}
}

func TestSlipsOfTypingAreNamed(t *testing.T) {
	for value, want := range map[string]string{
		"04/03/2001": "a division", "2001-3-4": "a subtraction", "[1,000, 2,500]": "1,000 would be two", "1,5": "decimals with a point",
		"1_000": "thousands", "2. * 3": "write 2.0", `"C:\data"`: "with /", `"C:\Users"`: "with /", `"a”`: "straight double quote", "（1）": "Write (",
		"<<EOT \na\nEOT": "not even a space", "\"Sa\xf4ne\"": "as UTF-8", "1\x1a": "U+001A", "1\x00": "UTF-16", `file("old.txt")`: "not UTF-8 at line 2",
		"1/24/3600": "", "[0,1,100]": "", "{ 1 = 2,3 = 4 }": "", `"\\d\u00e9\n\"\U0001F30A"`: "", "[[1]].0.*": "",
	} {
		_, diags := evaluate(t, "predict \"p\" {\n  value = "+value+"\n}\n", "old.txt", "a\nSa\xf4ne")
		if want == "" && diags.HasErrors() || want != "" && (len(diags) == 0 || !strings.Contains(diags[0].Detail, want)) {
			t.Errorf("%q: got %v, want %q", value, diags, want)
		}
	}
	if _, diags := evaluate(t, "# nothing\n"); !diags.HasErrors() {
		t.Error("an empty spec passed")
	}
}

func TestFilesOfVariables(t *testing.T) {
	for _, c := range [][3]string{
		{"A.JSON", `{"k": 1}`, ""}, {"a.hcl", `{"k": 1}`, "looks like JSON"}, {"a.json", "{\"k\": \"\xf4\"}", "not UTF-8"}, {"a.json", "", "unexpected end"},
		{"a.json", "{\n\"k\": 1,}", ":2,8"}, {"a.json", `{"k":` + strings.Repeat("[", 1<<20), "depth"},
	} {
		path := filepath.Join(t.TempDir(), c[0])
		if err := os.WriteFile(path, []byte(c[1]), 0o666); err != nil {
			t.Fatal(err)
		}
		if _, diags := ParseFile(path); diags.HasErrors() != (c[2] != "") || !strings.Contains(diags.Error(), c[2]) {
			t.Errorf("%.40q: got %v, want %q", c[1], diags, c[2])
		}
	}
}
