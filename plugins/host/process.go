package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	pluginrunner "github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"

	"github.com/thalweg/thalweg/plugins/protocol"
)

const (
	// startTimeout allows for importing a large library from a slow network disk.
	startTimeout = 5 * time.Minute
	stopTimeout  = time.Second
	// longestTempDir leaves room for a socket's name within the hundred or so bytes that its path may have.
	longestTempDir = 50
)

// process is one run of a plugin's program.
type process struct {
	name   string
	limits limits
	// life ends, with the reason as its cause, when the process has exited or is to be killed.
	life   context.Context
	end    context.CancelCauseFunc
	runner *runner
	client *plugin.Client
	rpc    protocol.PluginClient
	bulk   bulkSocket
	output output
	// stages counts those that are using it; crowded says that there were several when it ended.
	counting sync.Mutex
	stages   int
	crowded  atomic.Bool
}

// limits say when a plugin counts as hung. Zero is no limit.
type limits struct{ silent, idle time.Duration }

var errStopped = errors.New("it was stopped")

func startProcess(name string, cmd *exec.Cmd, limits limits) (*process, error) {
	p := &process{name: name, limits: limits}
	life, end := context.WithCancelCause(context.Background())
	p.life, p.end = life, func(cause error) {
		p.counting.Lock()
		defer p.counting.Unlock()
		if life.Err() == nil && p.stages > 1 {
			p.crowded.Store(true)
		}
		end(cause)
	}
	p.output.onFlood = p.end
	p.runner = &runner{cmd: cmd, output: &p.output, exited: make(chan struct{}), onExit: func(state *os.ProcessState) {
		p.end(fmt.Errorf("its process ended (%v)", state))
	}}
	tempDir := os.TempDir()
	if len(tempDir) > longestTempDir {
		tempDir = "/tmp"
	}
	timeout := min(cmp.Or(limits.silent, startTimeout), startTimeout)
	p.client = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig: protocol.Handshake, Plugins: plugin.PluginSet{}, AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		RunnerFunc: p.prepare, SkipHostEnv: true, StartTimeout: timeout, UnixSocketConfig: &plugin.UnixSocketConfig{TempDir: tempDir},
		Logger: hclog.NewNullLogger(), SyncStdout: &p.output, SyncStderr: &p.output,
		GRPCDialOptions: []grpc.DialOption{grpc.WithStaticStreamWindowSize(protocol.Window), grpc.WithStaticConnWindowSize(protocol.Window),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(protocol.MaxFrame))},
	})
	watchdog := time.AfterFunc(timeout, func() { p.end(fmt.Errorf("it gave no handshake within %v", timeout)) })
	defer watchdog.Stop()
	connection, err := p.client.Client()
	if err != nil {
		err = p.explainStart(err)
		p.stop()
		return nil, fmt.Errorf("%w. %s", err, p.output.quote())
	}
	p.rpc = protocol.NewPluginClient(connection.(*plugin.GRPCClient).Conn)
	return p, nil
}

func (p *process) prepare(_ hclog.Logger, wanted *exec.Cmd, socketsDir string) (_ pluginrunner.Runner, err error) {
	socket := filepath.Join(socketsDir, "bulk")
	p.runner.socketsDir, p.runner.cmd.Env = socketsDir, slices.Concat(p.runner.cmd.Env, wanted.Env, []string{protocol.BulkSocket + "=" + socket})
	if p.bulk.Listener, err = net.Listen("unix", socket); err != nil {
		return nil, err
	}
	go p.bulk.serve(p.life)
	context.AfterFunc(p.life, func() { p.runner.Kill(context.Background()) })
	return p.runner, nil
}

// count counts a stage in or out, and reports whether the process was still alive.
func (p *process) count(change int) bool {
	p.counting.Lock()
	defer p.counting.Unlock()
	p.stages += change
	return p.life.Err() == nil
}

// explainStart puts go-plugin's errors in our words.
func (p *process) explainStart(err error) error {
	line, unrecognized := strings.CutPrefix(err.Error(), "Unrecognized remote plugin message: ")
	switch line, _, _ = strings.Cut(line, "\n"); {
	case unrecognized && !strings.Contains(err.Error(), "Failed to read any lines"):
		return fmt.Errorf("it printed %.80q before the handshake. Until then, a plugin may print only to standard error", line)
	case unrecognized, strings.Contains(line, "before we could connect"), strings.HasPrefix(line, "timeout while waiting"):
		<-p.life.Done()
		return context.Cause(p.life)
	}
	return err
}

// stop asks the process to leave, then ends it and all that it started.
func (p *process) stop() {
	impatience := time.AfterFunc(stopTimeout, func() { p.end(errStopped) })
	defer impatience.Stop()
	p.client.Kill()
	p.end(errStopped)
	p.runner.Kill(context.Background())
	os.RemoveAll(p.runner.socketsDir)
}
