package examples

import (
	"io/fs"
	"os/exec"
	"strings"
	"testing"
)

func TestEveryFileOfAnExampleIsEmbedded(t *testing.T) {
	tracked, err := exec.Command("git", append([]string{"ls-files", "--"}, Names()...)...).Output()
	if err != nil {
		t.Skip("this is not a git checkout")
	}
	for name := range strings.FieldsSeq(string(tracked)) {
		if _, err := fs.Stat(Files, name); err != nil {
			t.Errorf("no pattern in embedded.go matches %s", name)
		}
	}
}
