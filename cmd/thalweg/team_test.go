//go:build unix

package main

import (
	"cmp"
	"crypto/rand"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// team is a store of its own on the server that THALWEG_TEST_S3 names, which .ci/s3-server starts.
type team struct {
	*testing.T
	server *url.URL
	client *minio.Client
	prefix string
}

const testBucket = "thalweg"

func newTeam(t *testing.T) *team {
	address := os.Getenv("THALWEG_TEST_S3")
	if address == "" && os.Getenv("CI") == "" {
		t.Skip("THALWEG_TEST_S3 is not set")
	}
	server := must(url.Parse(address))
	if server.Hostname() != "127.0.0.1" {
		t.Fatal("THALWEG_TEST_S3 must name a server on 127.0.0.1")
	}
	client := must(minio.New(server.Host, &minio.Options{Creds: credentials.NewStaticV4("writer", "writer-secret", ""), Region: "us-east-1"}))
	if err := client.MakeBucket(t.Context(), testBucket, minio.MakeBucketOptions{}); err != nil && !must(client.BucketExists(t.Context(), testBucket)) {
		t.Fatal(err)
	}
	return &team{t, server, client, rand.Text() + "/"}
}

// objects lists the names of the objects in one of the store's folders, or in all.
func (t *team) objects(folder string) (names []string) {
	for object := range t.client.ListObjectsIter(t.Context(), testBucket, minio.ListObjectsOptions{Prefix: t.prefix + folder, Recursive: true}) {
		names = append(names, must(object, object.Err).Key)
	}
	return names
}

func (t *team) overwrite(name string, content []byte) {
	must(t.client.PutObject(t.Context(), testBucket, name, strings.NewReader(string(content)), int64(len(content)), minio.PutObjectOptions{}))
}

func (t *team) damage(folder string) {
	for _, name := range t.objects(folder) {
		content := must(io.ReadAll(must(t.client.GetObject(t.Context(), testBucket, name, minio.GetObjectOptions{}))))
		content[len(content)/2] ^= 1
		t.overwrite(name, content)
	}
}

// machine has a checkout, a cache and an environment of its own, and reaches the server through a proxy that can fail.
type machine struct {
	*team
	dir string
	env []string
	// intercept, if set, sees each request first, and reports whether it has answered it.
	intercept atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

func (t *team) machine(spec string) *machine {
	home := t.TempDir()
	m := &machine{team: t, dir: filepath.Join(home, "study")}
	if err := cmp.Or(os.Mkdir(m.dir, 0o777), os.WriteFile(filepath.Join(m.dir, "main.hcl"), []byte(spec), 0o666)); err != nil {
		t.Fatal(err)
	}
	forward := httputil.NewSingleHostReverseProxy(t.server)
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept := m.intercept.Load(); intercept == nil || !(*intercept)(w, r) {
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	m.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "THALWEG_STORE=s3://" + testBucket + "/" + t.prefix, "AWS_ENDPOINT_URL=" + proxy.URL,
		"AWS_REGION=us-east-1", "AWS_ACCESS_KEY_ID=writer", "AWS_SECRET_ACCESS_KEY=writer-secret", "AWS_MAX_ATTEMPTS=2"}
	return m
}

func (m *machine) command(line string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", line)
	cmd.Dir, cmd.Env = m.dir, m.env
	return cmd
}

// expect runs a line of shell, and demands an exit status and patterns in what it prints.
func (m *machine) expect(status int, line string, patterns ...string) string {
	m.Helper()
	cmd := m.command(line)
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		m.Errorf("%s: %v, not %d, after\n%s", line, cmd.ProcessState, status, out)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).Match(out) {
			m.Errorf("%s printed no %q:\n%s", line, pattern, out)
		}
	}
	return string(out)
}

// after lets some manifests be written, and then hands every request to fail.
func (m *machine) after(manifests int32, fail func(http.ResponseWriter, *http.Request) bool) {
	var written atomic.Int32
	m.intercept.Store(new(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/results/") {
			written.Add(1)
		}
		return written.Load() > manifests && fail(w, r)
	}))
}

func hangUp(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) }

// endsWell demands that the store is whole and unlocked, and that a new machine gets from it, computing nothing, the bits of an undisturbed run.
func (t *team) endsWell() {
	t.Helper()
	fresh, calm := t.machine(sweepSpec), t.machine(sweepSpec)
	fresh.expect(0, "thalweg apply", "Apply: 0 ran, 16 cached")
	fresh.expect(0, "thalweg verify", " 0 damaged")
	calm.expect(0, "thalweg apply --store local")
	if got, want := contentsOf(fresh.dir+"/out/*"), contentsOf(calm.dir+"/out/*"); len(got) != 4 || !maps.Equal(got, want) {
		t.Error("the exports differ from those of an undisturbed run")
	}
	if got, want := fresh.expect(0, "thalweg output"), calm.expect(0, "thalweg output --store local"); got != want {
		t.Errorf("it came to %s instead of %s", got, want)
	}
	if got, want := len(t.objects("blobs/")), len(contentsOf(calm.dir+"/local/blobs/*")); got != want {
		t.Errorf("there are %d blobs, and %d after an undisturbed run", got, want)
	}
	if left := t.objects("leases/"); left != nil {
		t.Errorf("leases were left: %v", left)
	}
}
