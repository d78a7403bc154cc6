package store

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"lukechampine.com/blake3"
)

func TestALargeFilesFingerprintIsItsBLAKE3(t *testing.T) {
	path, content := filepath.Join(t.TempDir(), "large"), make([]byte, largeFile+12345)
	for i := 0; i < len(content); i += 4099 {
		content[i] = byte(i / 4099)
	}
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := Fingerprint(path); err != nil || got != fmt.Sprintf("blake3:%x", blake3.Sum256(content)) {
		t.Errorf("got %s, %v", got, err)
	}
}
