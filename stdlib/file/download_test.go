package file

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/thalweg/thalweg/dsl"
)

func TestDownloads(t *testing.T) {
	home := t.TempDir()
	for _, name := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(name, home)
	}
	const content = "q\n1\n2\n"
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); r.URL.Path != "/flow.csv" {
			http.NotFound(w, r)
			return
		}
		io.WriteString(w, content)
	}))
	defer server.Close()
	url, digest, wrong := server.URL+"/flow.csv?token=secret", fmt.Sprintf("%x", sha256.Sum256([]byte(content))), strings.Repeat("0", 64)

	if files, err := (Stage{}).Files(object("path", dsl.Path(url), "sha256", digest)); err != nil || files != nil {
		t.Errorf("the key needs the files %v: %v", files, err)
	}
	refused(t, "a URL needs `sha256`", url)
	refused(t, "64 hexadecimal digits", url, "sha256", "../../x")
	for range 2 {
		holds(t, read(t, url, "sha256", strings.ToUpper(digest)), "q", "row", []int{2}, 1, 2)
	}
	if n := requests.Load(); n != 1 {
		t.Errorf("the file was fetched %d times", n)
	}

	cache, _ := os.UserCacheDir()
	downloads := filepath.Join(cache, "thalweg", "downloads")
	if err := os.WriteFile(filepath.Join(downloads, digest, "flow.csv"), []byte("q\n8\n9\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	holds(t, read(t, url, "sha256", digest), "q", "row", []int{2}, 1, 2)

	refused(t, "/flow.csv: the file's sha256 is "+digest, url, "sha256", wrong)
	if left, _ := os.ReadDir(filepath.Join(downloads, wrong)); len(left) > 0 {
		t.Errorf("a refused download left %v behind", left)
	}
	refused(t, "404 Not Found", server.URL+"/other.csv", "sha256", wrong)
	refused(t, "the file's sha256 is "+digest, folder(t, "flow.csv", content)+"/flow.csv", "sha256", wrong)
}
