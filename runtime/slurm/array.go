package slurm

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/thalweg/thalweg/runtime/store"
)

// array is a job array. Its folder is named like it, and has an order and a log for each job, and the keys of all.
type array struct {
	dir string
	// owner is held by the apply that may cancel the jobs and remove the folder, and dies with that.
	owner *flock.Flock
	id    string
	jobs  []*job
}

type job struct {
	*array
	index int
	keys  []string
	// stages are those that this process waits for, by key.
	stages map[string]*stage
	listing
	// undecided counts the stages, awaited or not, that it has still to report on.
	undecided int
	// starts counts the stages that it has started.
	starts int
	// read is how much of the log has been, and said is the end of what was no report.
	read  int64
	said  []string
	ended time.Time
	over  bool
}

// contents is an array's record of which keys each job has.
type contents struct {
	Format int        `json:"format"`
	Keys   [][]string `json:"keys"`
}

const contentsFile = "keys.json"

var (
	arrayName  = regexp.MustCompile(`^thalweg-[\w.]*-[a-z2-7]{10}$`)
	notForName = regexp.MustCompile(`[^\w.]`)
)

func openArray(dir string) *array {
	return &array{dir: dir, owner: flock.New(filepath.Join(dir, "owner"), flock.SetPermissions(0o666))}
}

func (a *array) name() string { return filepath.Base(a.dir) }

// claim reports whether this process owns the array. On a file system without locks, any process does.
func (a *array) claim() bool {
	held, err := a.owner.TryLock()
	return held || err != nil
}

func (j *job) file(extension string) string {
	return filepath.Join(j.dir, strconv.Itoa(j.index)+extension)
}

func (j *job) String() string {
	if j.id == "" {
		return "its job"
	}
	return fmt.Sprintf("job %s_%d", j.id, j.index)
}

// newArray makes the folder, which lets a later apply find the jobs from the moment that they are submitted.
func (e *Executor) newArray(block string, keys [][]string) (*array, error) {
	a := openArray(filepath.Join(e.Dir, fmt.Sprintf("thalweg-%.40s-%s", notForName.ReplaceAllString(block, ""), strings.ToLower(rand.Text()[:10]))))
	if err := os.MkdirAll(a.dir, 0o777); err != nil {
		return a, err
	}
	a.claim()
	a.addJobs(keys)
	return a, store.WriteRecord(filepath.Join(a.dir, contentsFile), contents{store.Format, keys})
}

func (a *array) addJobs(keys [][]string) {
	for i, own := range keys {
		a.jobs = append(a.jobs, &job{array: a, index: i, keys: own, stages: map[string]*stage{}, undecided: len(own)})
	}
}

func (a *array) remove() {
	if a.claim() {
		a.owner.Unlock()
		os.RemoveAll(a.dir)
	}
}

func (e *Executor) follow(a *array) {
	e.arrays = append(e.arrays, a)
	for _, j := range a.jobs {
		for _, key := range j.keys {
			if !j.over {
				e.jobOf[key] = j
			}
		}
	}
}

// reattach follows the jobs of other applies, living or dead, that are still in the queue.
func (e *Executor) reattach() error {
	entries, err := os.ReadDir(e.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var found []*array
	for _, entry := range entries {
		if !entry.IsDir() || !arrayName.MatchString(entry.Name()) {
			continue
		}
		a, record := openArray(filepath.Join(e.Dir, entry.Name())), contents{}
		if ok, _ := store.ReadRecord(filepath.Join(a.dir, contentsFile), &record); ok {
			a.addJobs(record.Keys)
			found = append(found, a)
		}
	}
	queue, err := listJobs(found)
	if err != nil {
		return err
	}
	for _, a := range found {
		for _, j := range a.jobs {
			j.update(queue)
			j.over = j.hasEnded()
		}
		a.claim()
		e.follow(a)
	}
	e.tidy()
	return nil
}

func (j *job) update(queue map[place]listing) {
	if j.listing = queue[place{j.name(), j.index}]; j.arrayID != "" {
		j.id = j.arrayID
	}
}

// alive lists the jobs that may still do something.
func (e *Executor) alive() (jobs []*job) {
	for _, a := range e.arrays {
		for _, j := range a.jobs {
			if !j.over {
				jobs = append(jobs, j)
			}
		}
	}
	return jobs
}

// tidy forgets the arrays that are over.
func (e *Executor) tidy() {
	e.arrays = slices.DeleteFunc(e.arrays, func(a *array) bool {
		if slices.ContainsFunc(a.jobs, func(j *job) bool { return !j.over }) {
			return false
		}
		a.remove()
		return true
	})
}
