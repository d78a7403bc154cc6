//go:build unix

package main

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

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

func TestSharedStoreSurvivesAFullCache(t *testing.T) {
	team := newTeam(t)
	m := team.machine(sweepSpec)
	m.expect(1, "ulimit -f 6 && thalweg apply", "file too large")
	m.expect(0, "thalweg verify && thalweg apply")
	team.machine(sweepSpec).expect(1, "ulimit -f 6 && thalweg apply", "file too large")
	team.endsWell()
}

// killAt runs an apply, kills it as it makes its nth request, and lists the stages that it said were finished.
func (m *machine) killAt(n int32) (finished []string, killed bool) {
	var out strings.Builder
	var requests atomic.Int32
	cmd, started := m.command("exec thalweg apply --parallelism 2"), make(chan struct{})
	m.intercept.Store(new(func(http.ResponseWriter, *http.Request) bool {
		if <-started; requests.Add(1) == n {
			cmd.Process.Kill()
		}
		return false
	}))
	defer m.intercept.Store(nil)
	cmd.Stdout = &out
	err := cmd.Start()
	if close(started); err != nil {
		m.Fatal(err)
	}
	if err := cmd.Wait(); err != nil && cmd.ProcessState.Exited() {
		m.Errorf("an apply ended with %v after %s", err, &out)
	}
	for _, match := range regexp.MustCompile(`(?m)^(\S+): done`).FindAllStringSubmatch(out.String(), -1) {
		finished = append(finished, match[1])
	}
	return finished, !cmd.ProcessState.Exited()
}

// THALWEG_TEST_KILLS sets how many processes are killed.
func TestSharedStoreSurvivesKills(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for kills, wanted := 0, must(strconv.Atoi(cmp.Or(os.Getenv("THALWEG_TEST_KILLS"), "8"))); kills < wanted && !t.Failed(); {
		team := newTeam(t)
		m, witness := team.machine(sweepSpec), team.machine(sweepSpec)
		for range 8 {
			finished, killed := m.killAt(6 + random.Int32N(30))
			if killed {
				kills++
			}
			plan := witness.expect(0, "thalweg plan")
			for _, address := range finished {
				if !regexp.MustCompile(`(cached|write) +` + regexp.QuoteMeta(address)).MatchString(plan) {
					t.Errorf("%s finished, and another machine does not find it", address)
				}
			}
		}
		m.expect(0, "thalweg apply")
		team.endsWell()
	}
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
