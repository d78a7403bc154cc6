package plugins

import "embed"

// Code is the source of this package and of the Go SDK, which a new plugin takes a copy of.
//
//go:embed *.go pages/*.go protocol/*.go sdk/*.go
var Code embed.FS
