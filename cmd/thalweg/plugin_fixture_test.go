//go:build unix

package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/plugins/protocol"
	"github.com/thalweg/thalweg/plugins/sdk"
)

// In scripts, `command = ["thalweg", "fixture", MODE]` runs this test binary as a plugin.
func init() {
	if len(os.Args) != 3 || os.Args[1] != "fixture" {
		return
	}
	notePID(os.Getpid())
	switch os.Args[2] {
	case "banner":
		fmt.Println("Welcome to the fixture!")
	case "dies":
		fmt.Fprintln(os.Stderr, "no licence server")
		os.Exit(7)
	case "mute":
		fmt.Fprintln(os.Stderr, "looking for a licence")
		time.Sleep(time.Hour)
	case "corrupt":
		serveCorruptly()
	case "flawed":
		sdk.Serve(flawedModel)
		os.Exit(0)
	}
	sdk.Serve(acting{}, scaling, sdk.Metric{Name: "worst", Doc: "The largest error, times a factor.",
		Attributes: []dsl.Attribute{{Name: "factor", Type: dsl.Number, Default: 1.0}},
		Score: func(settings *dsl.Settings, predicted, observed []float64) (worst float64) {
			for i := range observed {
				worst = max(worst, settings.Number("factor")*math.Abs(predicted[i]-observed[i]))
			}
			return worst
		}})
	os.Exit(0)
}

func notePID(pid int) {
	file, _ := os.OpenFile("pids", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o666)
	fmt.Fprintln(file, pid)
	file.Close()
}

// acting is a solver that does what it is told to.
type acting struct{}

func (acting) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "solver", Type: "act", Doc: "Acts.", Attributes: []dsl.Attribute{
		{Name: "act", Type: dsl.String, Default: "well"}, {Name: "size", Type: dsl.Integer, Default: 3.0, Min: new(1.0)},
		{Name: "file", Type: dsl.FilePath}, {Name: "model", Type: dsl.Model}, {Name: "data", Type: dsl.Datasets}}}
}

func ramp(size int) *plugins.Dataset {
	u := plugins.NewVariable("u", []string{"i"}, []int{size}, nil)
	for i := range u.Values {
		u.Values[i] = float64(i)
	}
	return plugins.NewDataset(u)
}

func (acting) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	if request.Settings.Int("size") == 13 {
		return nil, dsl.Errorf("size", "13 is unlucky")
	}
	return &plugins.Description{Dataset: ramp(request.Settings.Int("size")).Header(), Values: []string{"said"}}, nil
}

func (acting) Run(ctx context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	settings, host := request.Settings, request.Host
	act, dataset, said := settings.Text("act"), ramp(settings.Int("size")), ""
	fmt.Println("about to act:", act)
	switch act {
	case "crash":
		go panic("the mesh is tangled")
		select {}
	case "crash_in_company":
		awaitFile("company")
		os.Exit(3)
	case "company":
		if _, err := os.Stat("company"); err != nil {
			os.WriteFile("company", nil, 0o666)
			time.Sleep(time.Hour) // until the other stage takes the process down
		}
	case "panic":
		panic("index out of sorts")
	case "sleep":
		time.Sleep(time.Hour)
	case "freeze":
		syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		time.Sleep(time.Hour)
	case "spin", "work":
		for start := time.Now(); act == "spin" || time.Since(start) < 2*time.Second; {
		}
	case "flood":
		for line := strings.Repeat("blah ", 50_000); ; {
			fmt.Println(line)
		}
	case "shape":
		dataset = ramp(5)
	case "nan":
		dataset.Variables[0].Values[1] = math.NaN()
	case "environment":
		said = strings.Join([]string{os.Getenv("SECRET"), os.Getenv("LICENCE"), os.Getenv("GIVEN"), os.Getenv("TZ")}, ",")
	case "spawn":
		child := exec.Command("sleep", "3600")
		child.Stdout = os.Stdout
		child.Start()
		notePID(child.Process.Pid)
		if os.WriteFile("spawned", nil, 0o666); settings.Int("size") > 3 {
			time.Sleep(time.Hour)
		}
	case "resume":
		if said = string(host.Resume()); said == "" {
			host.Log("half way there")
			host.Progress(plugins.Progress{Done: 1, Total: 2})
			os.WriteFile("started", nil, 0o666)
			<-ctx.Done()
			host.Checkpoint([]byte("from the checkpoint"))
			return nil, ctx.Err()
		}
	case "ask":
		data, err := host.Dataset(settings.Refs("data")...)
		if err != nil {
			return nil, err
		}
		model, err := host.Model(ctx, settings.Ref("model"))
		if err == nil {
			data, err = model.Predict(ctx, data)
		}
		if err != nil {
			return nil, err
		}
		said = fmt.Sprint(data.Variable("v").Values)
	}
	return &plugins.Result{Dataset: dataset, Values: map[string]any{"said": said}}, nil
}

func awaitFile(name string) bool {
	return eventually(func() bool {
		_, err := os.Stat(name)
		return err == nil
	})
}

func eventually(condition func() bool) bool {
	for start := time.Now(); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			return false
		}
	}
	return true
}

// scaling is y = gain x, or what its act makes of that.
var scaling = sdk.Model{
	Name: "scale", Doc: "Scales.", Bounds: []plugins.Bound{{Name: "gain", Low: 1, High: 4}},
	Attributes: []dsl.Attribute{{Name: "act", Type: dsl.String, Default: "well", Doc: "How to behave."}},
	Predict: func(call *sdk.Call, p sdk.Parameters, x sdk.Columns) (sdk.Columns, error) {
		y := make([]float64, len(x[0]))
		for i := range y {
			y[i] = p["gain"][0] * x[0][i]
		}
		switch call.Settings.Text("act") {
		case "shape":
			y = y[1:]
		case "nan":
			y[2] = math.NaN()
		case "process":
			y[0] = float64(os.Getpid())
		}
		return sdk.Columns{y}, nil
	},
	Pullback: func(_ *sdk.Call, p sdk.Parameters, x, dy sdk.Columns) (sdk.Parameters, sdk.Columns, error) {
		toGain, dx := 0.0, make([]float64, len(x[0]))
		for i := range dx {
			toGain, dx[i] = toGain+dy[0][i]*x[0][i], dy[0][i]*p["gain"][0]
		}
		return sdk.Parameters{"gain": {toGain}}, sdk.Columns{dx}, nil
	},
}

// flawedModel has no description, and a gradient that is 1% too large.
var flawedModel = sdk.Model{Name: "scale", Bounds: scaling.Bounds, Attributes: scaling.Attributes, Predict: scaling.Predict,
	Pullback: func(call *sdk.Call, p sdk.Parameters, x, dy sdk.Columns) (sdk.Parameters, sdk.Columns, error) {
		dp, dx, err := scaling.Pullback(call, p, x, dy)
		dp["gain"][0] *= 1.01
		return dp, dx, err
	}}

// corrupt follows docs/protocol.md without the SDK or go-plugin, up to the result of a run.
type corrupt struct {
	protocol.UnimplementedPluginServer
}

func serveCorruptly() {
	address := filepath.Join(os.Getenv("PLUGIN_UNIX_SOCKET_DIR"), "plugin")
	listener, _ := net.Listen("unix", address)
	server := grpc.NewServer()
	protocol.RegisterPluginServer(server, corrupt{})
	fmt.Printf("1|1|unix|%s|grpc\n", address)
	server.Serve(listener)
}

func (corrupt) Call(stream protocol.Plugin_CallServer) error {
	request, err := stream.Recv()
	if err != nil {
		return err
	}
	reply := &protocol.Frame{Method: "done"}
	switch request.Method {
	case "manifest":
		reply.Header = []byte(`{"types": [{"kind": "data", "type": "noise", "attributes": [{"name": "act", "type": "string"}]}]}`)
	case "describe":
		reply.Header = []byte(`{"description": {"dataset": {"variables": [{"name": "u"}]}}}`)
	default:
		fmt.Fprintln(os.Stderr, "sending noise")
		noise := []byte("\xff\xff\xff\xff\xf0\xff\xff\x7f and so on")
		reply.Attachments = []*protocol.Attachment{{Name: "dataset", Size: uint64(len(noise)), Data: noise}}
		if strings.Contains(string(request.Header), "short") {
			reply.Ticket, reply.Attachments[0].Size = 1, 60<<30
			bulk, _ := net.Dial("unix", os.Getenv("THALWEG_BULK_SOCKET"))
			bulk.Write(append(binary.LittleEndian.AppendUint64(nil, 1), noise...))
			bulk.Close()
		}
	}
	return stream.Send(reply)
}
