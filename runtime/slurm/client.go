package slurm

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/thalweg/thalweg/dsl"
)

const callTimeout = 3 * time.Minute

func findPrograms() error {
	for _, program := range []string{"sbatch", "squeue", "scancel", "scontrol"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("there is no %s on the PATH. Run this on a Slurm cluster's login node", program)
		}
	}
	return nil
}

// call runs one of Slurm's programs to its end, also after Ctrl-C, so that no job is submitted unbeknown.
func call(input string, env []string, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	var problems bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	// A user's defaults for squeue and scancel would hide jobs. Slurm writes a job's environment to disk, and a job needs no variables.
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "SQUEUE_") || strings.HasPrefix(entry, "SCANCEL_") || strings.HasPrefix(entry, "THALWEG_VAR_")
	})
	cmd.Stdin, cmd.Stderr, cmd.Env = strings.NewReader(input), &problems, append(inherited, env...)
	output, err := cmd.Output()
	if err != nil {
		said := strings.ReplaceAll(strings.TrimSpace(problems.String()), program+": error: ", "")
		return "", fmt.Errorf("%s: %s", program, cmp.Or(strings.ReplaceAll(said, "\n", "; "), err.Error()))
	}
	return string(output), nil
}

// Some refusals of sbatch are no fault of the job.
var (
	queueIsFull = regexp.MustCompile(`MaxSubmit|GrpSubmit`)
	noAnswer    = regexp.MustCompile(`(?i)timed out|unable to contact|temporarily|^sbatch: signal`)
)

func maxArraySize() (int, error) {
	config, err := call("", nil, "scontrol", "show", "config")
	size := 1000
	for _, match := range regexp.MustCompile(`(?:MaxArraySize\s*= |max_array_tasks=)(\d+)`).FindAllStringSubmatch(config, -1) {
		limit, _ := strconv.Atoi(match[1])
		size = min(size, limit)
	}
	if size == 0 {
		return 0, fmt.Errorf("this cluster allows no job arrays")
	}
	return size, err
}

// optionsFor asks sbatch for resources.
func optionsFor(r dsl.Resources) (options []string) {
	add := func(wanted bool, format string, value any) {
		if wanted {
			options = append(options, fmt.Sprintf(format, value))
		}
	}
	add(r.Cores > 0, "--cpus-per-task=%d", r.Cores)
	add(r.Bytes > 0, "--mem=%.0fM", math.Ceil(r.Bytes/(1<<20)))
	add(r.Seconds > 0, "--time=%.0f", math.Ceil(r.Seconds/60))
	// At the limit every process is signalled at once. Before it, a plugin still has time to checkpoint.
	add(r.Seconds >= 20*60, "--signal=B:TERM@%d", 60)
	add(r.GPUs > 0, "--gres=gpu:%d", r.GPUs)
	add(r.Partition != "", "--partition=%s", r.Partition)
	return options
}

// listing is what the queue says of a job.
type listing struct{ arrayID, state, reason string }

// hasEnded is also true of a job that the queue does not have.
func (l listing) hasEnded() bool {
	return slices.Contains([]string{"", "BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"}, l.state)
}

type place struct {
	name  string
	index int
}

// listJobs asks by name, which is known before a job is submitted, unlike its number.
func listJobs(arrays []*array) (map[place]listing, error) {
	jobs := map[place]listing{}
	for some := range slices.Chunk(arrays, 500) {
		var names []string
		for _, a := range some {
			names = append(names, a.name())
		}
		output, err := call("", nil, "squeue", "--noheader", "--all", "--array", "--states=all", "--name="+strings.Join(names, ","), "--format=%j|%K|%F|%T|%r")
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(output) {
			if fields := strings.SplitN(strings.TrimSpace(line), "|", 5); len(fields) == 5 {
				if index, err := strconv.Atoi(fields[1]); err == nil {
					jobs[place{fields[0], index}] = listing{fields[2], fields[3], fields[4]}
				}
			}
		}
	}
	return jobs, nil
}
