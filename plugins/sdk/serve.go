// Package sdk turns a Go program into a Thalweg plugin.
//
// Model and Metric cover most needs. Serve also takes any plugins.ModelType or
// plugins.Stage, the interfaces that the built-in types implement.
package sdk

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/plugins/protocol"
)

// Serve offers the types to the Thalweg that started this program, until it is told to stop.
// Nothing may be printed to standard output before it is called. Stages run at the same time.
func Serve(types ...plugins.Type) {
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: protocol.Handshake,
		Plugins:         plugin.PluginSet{"thalweg": &server{types: types, stderr: os.Stderr}},
		Logger:          hclog.New(&hclog.LoggerOptions{Level: hclog.Error}),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options, grpc.MaxRecvMsgSize(protocol.MaxFrame), grpc.NumStreamWorkers(4),
				grpc.StaticStreamWindowSize(protocol.Window), grpc.StaticConnWindowSize(protocol.Window))...)
		},
	})
}

type server struct {
	plugin.NetRPCUnsupportedPlugin
	protocol.UnimplementedPluginServer
	types  []plugins.Type
	stderr *os.File
	models sync.Map // *held, by the host's number
}

// held is a model, with the Host that it was given. That Host speaks through whichever call is using the model.
type held struct {
	sync.Mutex
	model plugins.Model
	host  *host
	free  context.CancelFunc
}

func (s *server) GRPCServer(_ *plugin.GRPCBroker, g *grpc.Server) error {
	protocol.RegisterPluginServer(g, s)
	return nil
}

func (s *server) GRPCClient(context.Context, *plugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, errors.ErrUnsupported
}

func (s *server) Call(stream protocol.Plugin_CallServer) error {
	c := &call{Channel: protocol.Channel{Stream: stream, Bulk: dialBulk}, answers: make(chan *protocol.Message, 1)}
	request, err := c.Receive()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	c.threads = request.Threads
	go c.listen(cancel)
	err = c.Send(protocol.Answer(s.handle(ctx, c, request)))
	if _, ok := errors.AsType[protocol.Unsendable](err); ok {
		return c.Send(protocol.Answer(nil, fmt.Errorf("its result is malformed: %w", err)))
	}
	return err
}

func (s *server) handle(ctx context.Context, c *call, request *protocol.Message) (reply *protocol.Message, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			fmt.Fprintf(s.stderr, "%s", debug.Stack())
			err = fmt.Errorf("panic: %v", fault)
		}
	}()
	reply = &protocol.Message{Data: protocol.Datasets{}}
	switch request.Method {
	case protocol.Manifest:
		// go-plugin forwards these two by gRPC, which loses the last words before a crash.
		os.Stdout, os.Stderr = s.stderr, s.stderr
		for _, offered := range s.types {
			_, isScore := offered.(Metric)
			reply.Types = append(reply.Types, protocol.Declared{Schema: offered.Schema(), Score: isScore})
		}
	case protocol.Echo:
		reply.Data = request.Data
	case protocol.Describe:
		reply.Description, err = s.find(request).Describe(plugins.DescribeRequest{Settings: request.Settings, Inputs: request.Inputs})
	case protocol.Score:
		pair := request.Data["pair"]
		value := s.find(request).(Metric).Score(request.Settings, pair.Variable("predicted").Values, pair.Variable("observed").Values)
		reply.Data["score"] = plugins.NewDataset(plugins.NewScalar("value", value))
	case protocol.Run:
		err = run(ctx, s.find(request).(plugins.Stage), c, request, reply)
	case protocol.New, protocol.Load:
		reply.Signature, err = s.create(ctx, c, request)
	case protocol.Free:
		if found, ok := s.models.LoadAndDelete(request.Model); ok {
			found.(*held).free()
		}
	default:
		found, ok := s.models.Load(request.Model)
		if !ok {
			return nil, fmt.Errorf("there is no model to %s", request.Method)
		}
		err = found.(*held).handle(ctx, c, request, reply)
	}
	return reply, err
}

func (s *server) find(request *protocol.Message) plugins.Type {
	for _, offered := range s.types {
		if schema := offered.Schema(); schema.Kind == request.Kind && schema.Type == request.Type {
			return offered
		}
	}
	panic(fmt.Sprintf("there is no %s %q", request.Kind, request.Type))
}

func run(ctx context.Context, stage plugins.Stage, c *call, request, reply *protocol.Message) error {
	result, err := stage.Run(ctx, plugins.RunRequest{Settings: request.Settings, Description: request.Description, Host: newHost(c)})
	if err != nil {
		return err
	}
	reply.Data["dataset"], reply.Values, reply.Summary = result.Dataset, result.Values, result.Summary
	for name, part := range result.Parts {
		reply.Data[protocol.PartPrefix+name] = part
	}
	if result.Model != nil {
		reply.Type, reply.Config, reply.Data["state"] = result.Model.Type, result.Model.Config, result.Model.State
	}
	return nil
}

func (s *server) create(ctx context.Context, c *call, request *protocol.Message) (_ *plugins.Signature, err error) {
	h, modelType := &held{host: newHost(c)}, s.find(request).(plugins.ModelType)
	// As for a built-in, the context lasts as long as the model does.
	life, free := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, free)()
	if h.free = free; request.Method == protocol.New {
		h.model, err = modelType.New(life, request.Settings, h.host)
	} else {
		h.model, err = modelType.Load(life, &plugins.SavedModel{Type: request.Type, Config: request.Config, State: request.Data["state"]}, h.host)
	}
	if err != nil {
		return nil, err
	}
	s.models.Store(request.Model, h)
	return h.model.Signature(), nil
}

func (h *held) handle(ctx context.Context, c *call, request, reply *protocol.Message) (err error) {
	h.Lock()
	defer h.Unlock()
	h.host.call.Store(c)
	in, out := request.Data, reply.Data
	fit := plugins.FitRequest{Inputs: in["inputs"], Targets: in["targets"], InputPorts: request.InputPorts, TargetPorts: request.TargetPorts, Seed: request.Seed}
	if weights := in["weights"]; weights != nil {
		fit.Weights = weights.Variables[0]
	}
	fitter, fits := h.model.(plugins.Fitter)
	parametric, hasParameters := h.model.(plugins.Parametric)
	differentiable, differentiates := h.model.(plugins.Pullback)
	switch method := request.Method; {
	case method == protocol.Predict:
		out["outputs"], err = h.model.Predict(ctx, in["inputs"])
		return err
	case method == protocol.Pullback && differentiates:
		out["parameters"], out["inputs"], err = differentiable.Pullback(ctx, in["inputs"], in["sensitivity"])
		return err
	case method == protocol.Parameters && hasParameters:
		out["parameters"], err = parametric.Parameters(ctx)
		return err
	case method == protocol.Save:
		saved, err := h.model.Save(ctx)
		if err == nil {
			reply.Config, out["state"] = saved.Config, saved.State
		}
		return err
	case method == protocol.Fit && fits:
		err = fitter.Fit(ctx, fit)
	case method == protocol.Prepare && differentiates:
		err = differentiable.Prepare(ctx, fit)
	case method == protocol.SetParameters && hasParameters:
		err = parametric.SetParameters(ctx, in["parameters"])
	default:
		return fmt.Errorf("the model does not support %s", method)
	}
	reply.Signature = h.model.Signature()
	return err
}
