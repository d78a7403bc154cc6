package host

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"
)

// guardScript waits for its input to close, which happens however the host ends,
// and then kills its process group: the plugin and whatever that has started.
const guardScript = `trap '' HUP INT TERM; read _; rm -rf "$1"; kill -s KILL 0`

// runner starts a plugin for go-plugin. It keeps the pipes to itself, because go-plugin
// stops reading at a long line, and waits for pipes that a grandchild may hold open.
type runner struct {
	cmd    *exec.Cmd
	output *output
	guard  *exec.Cmd
	// handshake carries the first line of standard output.
	handshake  *io.PipeReader
	exited     chan struct{}
	killing    sync.Once
	onExit     func(*os.ProcessState)
	socketsDir string
}

func (r *runner) Start(context.Context) error {
	r.guard = exec.Command("/bin/sh", "-c", guardScript, "thalweg-guard", r.socketsDir)
	r.guard.Env = []string{"PATH=" + os.Getenv("PATH") + ":/usr/bin:/bin"}
	if err := joinGroup(r.guard, 0); err != nil {
		return err
	}
	if _, err := r.guard.StdinPipe(); err != nil { // the command keeps it open
		return err
	}
	if err := r.guard.Start(); err != nil {
		return err
	}
	stdout, stdoutEnd := io.Pipe()
	r.cmd.Stdout, r.cmd.Stderr, r.cmd.WaitDelay = stdoutEnd, r.output, 200*time.Millisecond
	joinGroup(r.cmd, r.guard.Process.Pid)
	if err := r.cmd.Start(); err != nil {
		r.Kill(context.Background())
		return err
	}
	var firstLine *io.PipeWriter
	r.handshake, firstLine = io.Pipe()
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		lines := bufio.NewReader(stdout)
		line, _ := lines.ReadSlice('\n')
		if !bytes.HasPrefix(line, []byte("1|")) {
			r.output.Write(line)
		}
		firstLine.Write(line)
		firstLine.Close()
		io.Copy(r.output, lines)
	}()
	go func() {
		r.cmd.Wait()
		stdoutEnd.Close()
		<-drained
		r.onExit(r.cmd.ProcessState)
		close(r.exited)
	}()
	return nil
}

func (r *runner) Kill(context.Context) error {
	r.killing.Do(func() {
		if r.guard != nil && r.guard.Process != nil {
			killGroup(r.guard.Process.Pid)
			r.guard.Wait()
		}
		if r.cmd.Process != nil {
			r.cmd.Process.Kill() // in case it has left the group
		}
	})
	return nil
}

func (r *runner) Wait(context.Context) error {
	<-r.exited
	return nil
}

func (r *runner) ID() string {
	if r.cmd.Process == nil {
		return ""
	}
	return strconv.Itoa(r.cmd.Process.Pid)
}

func (r *runner) Name() string                    { return r.cmd.Path }
func (r *runner) Diagnose(context.Context) string { return "" }
func (r *runner) Stdout() io.ReadCloser           { return r.handshake }
func (r *runner) Stderr() io.ReadCloser           { return io.NopCloser(strings.NewReader("")) }

func (r *runner) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

func (r *runner) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
