package plugins

import (
	"errors"

	"github.com/thalweg/thalweg/dsl"
)

// Provider is a type whose blocks add further types.
type Provider interface {
	Type
	// Provide is called by every plan, and gives the same types each time.
	Provide(*dsl.Instance) ([]Type, error)
}

// ErrUnavailable marks a provider's error that is no mistake in the spec: an apply runs what it can without those types.
var ErrUnavailable = errors.New("did not start")

// ErrDisturbed marks a failure that another stage may have caused. The runtime runs the stage once more, with the same Host.
var ErrDisturbed = errors.New("other stages were using the same process")
