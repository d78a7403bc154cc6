package dsl

import "embed"

// Code is the source of this package and those below it, which a new Go plugin takes a copy of.
//
//go:embed *.go */*.go
var Code embed.FS
