// Package protocol is what passes between Thalweg and a plugin: frames on a gRPC
// stream, each with a JSON header and datasets in Arrow's format.
package protocol

// Needs Python's grpcio-tools 1.66, protoc-gen-go and protoc-gen-go-grpc.
//go:generate python3 -m grpc_tools.protoc -I. --go_out=paths=source_relative:. --go-grpc_out=paths=source_relative:. --python_out=../python/thalweg --pyi_out=../python/thalweg plugin.proto

import (
	"encoding/json"
	"errors"

	"github.com/hashicorp/go-plugin"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
)

// Handshake tells a plugin that Thalweg started it, and gives the protocol's version.
var Handshake = plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "THALWEG_PLUGIN", MagicCookieValue: "thalweg"}

// BulkSocket is the environment variable that names the socket for large attachments.
const BulkSocket = "THALWEG_BULK_SOCKET"

// Method says what a frame is.
type Method string

// The requests that open a call.
const (
	Manifest      Method = "manifest"
	Echo          Method = "echo"
	Describe      Method = "describe"
	Run           Method = "run"
	Score         Method = "score"
	New           Method = "new"
	Load          Method = "load"
	Fit           Method = "fit"
	Prepare       Method = "prepare"
	Predict       Method = "predict"
	Pullback      Method = "pullback"
	Parameters    Method = "parameters"
	SetParameters Method = "set_parameters"
	Save          Method = "save"
	Free          Method = "free"
)

// What a plugin may send during a call. The host answers all but the first two with Done or Failed.
const (
	Progress   Method = "progress"
	Log        Method = "log"
	Checkpoint Method = "checkpoint"
	Resume     Method = "resume"
	Dataset    Method = "dataset"
	Signature  Method = "signature"
	Evaluate   Method = "evaluate"
)

// Answers, and the host's request to stop.
const (
	Done   Method = "done"
	Failed Method = "failed"
	Cancel Method = "cancel"
)

// Declared is one type of block that a plugin offers.
type Declared struct {
	*dsl.Schema
	// Score marks a metric that only scores pairs of values, which the host lines up.
	Score bool `json:"score,omitempty"`
}

// Header holds the fields of every method; each uses a few.
type Header struct {
	Types []Declared `json:"types,omitempty"`
	// Fingerprint changes with code that the plugin loads from outside its folder.
	Fingerprint string `json:"fingerprint,omitempty"`

	Kind     string        `json:"kind,omitempty"`
	Type     string        `json:"type,omitempty"`
	Settings *dsl.Settings `json:"settings,omitempty"`
	Threads  int           `json:"threads,omitempty"`
	// Inputs describes the blocks referred to, by key; Datasets describes each setting that is data, by name.
	Inputs      map[string]*plugins.Description `json:"inputs,omitempty"`
	Datasets    map[string]*plugins.Dataset     `json:"datasets,omitempty"`
	Description *plugins.Description            `json:"description,omitempty"`
	Values      map[string]any                  `json:"values,omitempty"`
	Summary     string                          `json:"summary,omitempty"`

	// Model is the host's number for a model that lives in the plugin.
	Model     int64              `json:"model,omitempty"`
	Signature *plugins.Signature `json:"signature,omitempty"`
	Config    json.RawMessage    `json:"config,omitempty"`
	Seed      int                `json:"seed,omitempty"`
	// InputPorts and TargetPorts are those of a fit, in the units of its data.
	InputPorts  []plugins.Port `json:"input_ports,omitempty"`
	TargetPorts []plugins.Port `json:"target_ports,omitempty"`

	Refs     []dsl.Ref         `json:"refs,omitempty"`
	Progress *plugins.Progress `json:"progress,omitempty"`
	Message  string            `json:"message,omitempty"`
	Errors   []*dsl.Error      `json:"errors,omitempty"`
}

// Datasets are a message's attachments, by name. Nil ones are not sent.
type Datasets map[string]*plugins.Dataset

// PartPrefix begins the attachment name of each of a result's parts.
const PartPrefix = "part."

// Message is a decoded frame.
type Message struct {
	Method Method
	Header
	Data Datasets
	// Bytes is a checkpoint, which is the one attachment that is not a dataset.
	Bytes []byte
}

// Answer is the message that ends an exchange: the reply, which may be nil, marked Done, or Failed with the errors.
func Answer(reply *Message, err error) *Message {
	if reply == nil {
		reply = &Message{}
	}
	if reply.Method = Done; err != nil {
		reply = &Message{Method: Failed, Header: Header{Description: reply.Description, Errors: dsl.Mistakes(err)}}
	}
	return reply
}

// Err gives back the errors of a Failed message, or nil for any other.
func (m *Message) Err() error {
	if m.Method != Failed {
		return nil
	}
	var errs []error
	for _, err := range m.Errors {
		if err != nil {
			errs = append(errs, err)
		}
	}
	if errs == nil {
		return errors.New("it gave no reason")
	}
	return errors.Join(errs...)
}
