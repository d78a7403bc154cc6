//go:build unix

package main

import (
	"cmp"
	"crypto/rand"
	"fmt"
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
	"sync"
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

func TestSharedStoreServesEveryCommand(t *testing.T) {
	team := newTeam(t)
	first, second := team.machine(sweepSpec), team.machine(sweepSpec)
	first.expect(1, "thalweg gc", "there is no store at s3://")
	first.expect(0, "thalweg plan --out next", "16 to run")
	if written := team.objects(""); written != nil {
		t.Errorf("plan wrote %v", written)
	}
	first.expect(0, "THALWEG_STORE= thalweg apply next", "16 ran")
	team.endsWell()
	second.expect(0, "thalweg output losses", `^\[\d`)
	second.expect(0, "thalweg show 'predict.line[2]'", `y +\(x: 200\)`)
	second.expect(0, "thalweg report", "Wrote report.html")
	second.expect(0, "sed -i.old 's/steps = 20/steps = 30/' main.hcl && thalweg plan", "steps changed from 20 to 30")
	second.expect(0, "thalweg apply --replace 'data.line[0]'", "13 ran, 3 cached")
	first.expect(0, "thalweg diff", "steps changed from 20 to 30", "output.losses: went from")
	first.expect(0, "thalweg runs", `\A(.* 16 results.*\n){3}\z`)

	team.overwrite(team.prefix+"blobs/notes.txt", []byte("not the store's"))
	first.expect(0, "thalweg gc --keep 1 --dry-run", "Would remove .* keeping 1 runs and 16 results")
	first.expect(0, "thalweg gc --keep 1", "Removed .* keeping 1 runs and 16 results")
	first.expect(0, "thalweg verify")
	if len(team.objects("results/")) != 16 || team.objects("blobs/notes") == nil {
		t.Errorf("gc left %v", team.objects(""))
	}
	team.machine(strings.Replace(sweepSpec, "steps = 20", "steps = 30", 1)).expect(0, "thalweg apply", "0 ran")
	first.expect(0, "thalweg plan", "12 to run") // what has left the bucket is not served from a cache

	first.expect(1, "AWS_SECRET_ACCESS_KEY=wrong thalweg plan", "access was refused")
	first.expect(1, "AWS_ACCESS_KEY_ID= AWS_SECRET_ACCESS_KEY= thalweg plan", "access was refused")
	first.expect(1, "thalweg plan --store s3://absent/x", "bucket does not exist")
	team.overwrite(team.prefix+"thalweg-store.json", []byte(`{"format":2}`))
	first.expect(1, "thalweg apply", "upgrade Thalweg")
}

func TestSharedStoreTakesNothingFromAReadOnlyApply(t *testing.T) {
	team := newTeam(t)
	m := team.machine(sweepSpec)
	m.expect(0, "thalweg apply --target data.line", "4 ran")
	before := fmt.Sprint(team.objects(""))
	const reader = "AWS_ACCESS_KEY_ID=reader AWS_SECRET_ACCESS_KEY=reader-secret "
	m.expect(1, reader+"thalweg apply", "give --read-only")
	m.expect(0, reader+"thalweg apply --read-only --target train.net", "4 ran, 4 cached")
	m.expect(0, "thalweg apply --read-only", "8 ran, 8 cached")
	m.expect(1, "thalweg gc --read-only", "nothing can be removed")
	m.expect(0, "thalweg verify --read-only")
	if after := fmt.Sprint(team.objects("")); after != before {
		t.Errorf("the bucket went from %s to %s", before, after)
	}
	m.expect(0, "thalweg apply", "12 ran, 4 cached")
}

func TestSharedStoreOutlastsAnOutage(t *testing.T) {
	diskIsFull := func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPut {
			w.WriteHeader(http.StatusInsufficientStorage)
		}
		return r.Method == http.MethodPut
	}
	for name, fail := range map[string]func(http.ResponseWriter, *http.Request) bool{"no answer": hangUp, "full disk": diskIsFull} {
		t.Run(name, func(t *testing.T) {
			team := newTeam(t)
			m := team.machine(sweepSpec)
			m.after(5, fail)
			m.expect(1, "thalweg apply", "16 ran, 0 cached, 0 failed", "is not available.* the next apply sends it")
			team.machine(sweepSpec).expect(0, "thalweg verify")
			m.intercept.Store(nil)
			m.expect(0, "thalweg apply", "0 ran, 16 cached")
			team.endsWell()
		})
	}
	t.Run("that ends", func(t *testing.T) {
		team := newTeam(t)
		m := team.machine(sweepSpec)
		var failures atomic.Int32
		m.after(5, func(w http.ResponseWriter, r *http.Request) bool { return failures.Add(1) <= 2 && hangUp(w, r) })
		m.expect(0, "thalweg apply --parallelism 1", "16 ran")
		team.endsWell()
	})
}

func TestSharedStoreSurvivesAKillAndAFullCache(t *testing.T) {
	team := newTeam(t)
	m := team.machine(sweepSpec)
	m.expect(1, "ulimit -f 6 && thalweg apply", "file too large")
	killed := m.command("exec thalweg apply --parallelism 1")
	var started sync.WaitGroup
	started.Add(1)
	m.after(5, func(w http.ResponseWriter, r *http.Request) bool {
		started.Wait()
		killed.Process.Kill()
		return hangUp(w, r)
	})
	if err := killed.Start(); err != nil {
		t.Fatal(err)
	}
	started.Done()
	killed.Wait()
	m.intercept.Store(nil)
	m.expect(0, "thalweg verify")
	m.expect(0, "thalweg apply", "10 ran, 6 cached")
	team.machine(sweepSpec).expect(1, "ulimit -f 6 && thalweg apply", "file too large")
	team.endsWell()
}

func TestSharedStoreMendsDamage(t *testing.T) {
	team := newTeam(t)
	first := team.machine(sweepSpec)
	first.expect(0, "thalweg apply")

	// What is altered on its way is fetched again, and does not count against the object.
	noisy := team.machine(sweepSpec)
	var altered sync.Map
	noisy.intercept.Store(new(func(w http.ResponseWriter, r *http.Request) bool {
		if _, again := altered.LoadOrStore(r.Method+r.URL.Path, true); again || r.Method != http.MethodGet || r.URL.RawQuery != "" {
			return false
		}
		w.Header().Set("Last-Modified", "Mon, 02 Jan 2006 15:04:05 GMT")
		io.WriteString(w, "noise")
		return true
	}))
	noisy.expect(0, "thalweg apply", "0 ran")

	team.damage("results/")
	first.expect(1, "thalweg verify", " 16 damaged")
	team.machine(sweepSpec).expect(0, "thalweg apply", "16 ran")
	team.damage("blobs/")
	first.expect(1, "thalweg verify", "the dataset of data.line.0. is damaged or missing")
	team.machine(sweepSpec).expect(0, "thalweg apply", "is damaged.* computed again", "16 ran")
	team.endsWell()

	team.damage("blobs/")
	first.expect(0, "thalweg verify --repair && thalweg apply", "16 ran")
	team.endsWell()
}

func TestSharedStoreTakesTwoAppliesAtOnce(t *testing.T) {
	team := newTeam(t)
	var all sync.WaitGroup
	one, other := team.machine(sweepSpec), team.machine(sweepSpec)
	for _, m := range []*machine{one, one, other} {
		all.Go(func() { m.expect(0, "thalweg apply") })
	}
	all.Wait()
	team.endsWell()
}

func TestSharedStoreKeepsGCFromARunningApply(t *testing.T) {
	team := newTeam(t)
	applier, collector := team.machine(sweepSpec), team.machine(sweepSpec)
	paused, resume := make(chan struct{}), make(chan struct{})
	pause, yield := sync.OnceFunc(func() { close(paused) }), sync.OnceFunc(func() { close(resume) })
	applier.after(5, func(http.ResponseWriter, *http.Request) bool {
		pause()
		<-resume
		return false
	})
	collector.intercept.Store(new(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodDelete { // of its own lease, if all is well
			yield()
		}
		return false
	}))
	var both sync.WaitGroup
	both.Go(func() { applier.expect(0, "thalweg apply", "16 ran"); pause() })
	<-paused
	collector.expect(0, "thalweg gc --grace 0s", "Waiting for the applies", "Removed 0 files")
	yield()
	both.Wait()
	team.endsWell()
}

// The commands of each pipeline are run as they are written: those of the main branch, then those of a change for the worse.
func TestPipelinesInTheExamples(t *testing.T) {
	spec := strings.Replace(string(must(os.ReadFile("../../examples/ci/main.hcl"))), "2000", "200", 1)
	for _, name := range []string{"github.yml", "gitlab.yml"} {
		lines := regexp.MustCompile(`thalweg (plan|apply|report) .*`).FindAllString(string(must(os.ReadFile("../../examples/ci/"+name))), -1)
		team := newTeam(t)
		const checkout = "mkdir experiment && mv main.hcl experiment && "
		team.machine(spec).expect(0, checkout+strings.Join(lines[2:], " && "), "4 ran", "Wrote report.html")
		review := checkout + "export AWS_ACCESS_KEY_ID=reader AWS_SECRET_ACCESS_KEY=reader-secret && " + strings.Join(lines[:2], " && ")
		team.machine(spec).expect(0, review, "0 ran", "check.no_worse: passed")
		team.machine(strings.Replace(spec, "200", "5", 1)).expect(3, review, "steps changed from 200 to 5", "check.no_worse: FAILED")
	}
}
