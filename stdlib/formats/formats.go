// Package formats is the vocabulary that the readers of users' files share. Each format has a package below it.
package formats

import "github.com/thalweg/thalweg/plugins"

// File is an open file of named arrays or columns.
type File interface {
	// Header describes the variables, without values. The dimensions of a bare
	// array, which the file does not name, are empty strings.
	Header() *plugins.Dataset
	// Read loads one variable, unpacked and with gaps as NaN. If window is not
	// nil it has a span for each dimension, and only that part is loaded.
	Read(name string, window []Span) (*plugins.Variable, error)
	Close() error
}

// Span is the positions from Start up to, but not including, End.
type Span struct{ Start, End int }
