package formats

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/plugins"
)

// Limits on what a file of arrays may declare.
const (
	MaxDimensions = 32
	MaxVariables  = 10_000
	// MaxTexts is the most strings in one variable.
	MaxTexts = 1 << 26
)

// AdmitsUnwritten reports an error if a sparse file is too small to stand for so many values that it leaves out.
func (s *Source) AdmitsUnwritten(count int) error {
	if limit := 1<<23 + 100*s.Size; int64(count) > limit {
		return fmt.Errorf("more than %d of its values were never written, the limit for a file of this size; read a part with `within` or `period`", limit)
	}
	return nil
}

// DefaultName names an array that its file gives no name.
const DefaultName = "value"

// Array is a variable of a file, not yet read.
type Array struct {
	Header *plugins.Variable
	// Load fills in the values of a copy of the header, whose Shape is that of the
	// window. The window has a span for each dimension, and is never empty.
	Load func(into *plugins.Variable, window []Span) error
}

// Catalog is a File made of arrays.
type Catalog struct {
	Arrays []Array
	// Skipped gives, for each thing in the file that is not offered as a variable, the reason.
	Skipped map[string]string
	// Attrs is the metadata of the file as a whole.
	Attrs map[string]string

	byName map[string]int
	path   string
	closer io.Closer
}

// Add offers an array.
func (c *Catalog) Add(header *plugins.Variable, load func(*plugins.Variable, []Span) error) error {
	if _, taken := c.byName[header.Name]; taken || header.Name == "" {
		return fmt.Errorf("the variable name %q is empty or repeated", header.Name)
	}
	switch {
	case len(c.Arrays) == MaxVariables:
		return fmt.Errorf("the file has more than the limit of %d variables", MaxVariables)
	case len(header.Shape) > MaxDimensions:
		return fmt.Errorf("%s has %d dimensions, over the limit of %d", header.Name, len(header.Shape), MaxDimensions)
	case Bytes(header.Shape, 1) < 0:
		return fmt.Errorf("%s has the impossible shape %v", header.Name, header.Shape)
	}
	if header.Dims == nil {
		header.Dims = make([]string, len(header.Shape))
	}
	if c.byName == nil {
		c.byName = map[string]int{}
	}
	c.byName[header.Name] = len(c.Arrays)
	c.Arrays = append(c.Arrays, Array{header, load})
	return nil
}

// AddLoaded offers a variable whose values are already in memory.
func (c *Catalog) AddLoaded(v *plugins.Variable) error {
	return c.Add(v.Header(), func(into *plugins.Variable, window []Span) error {
		Crop(into, v, window)
		return nil
	})
}

// Skip records why something in the file is not offered.
func (c *Catalog) Skip(name, reason string) {
	if c.Skipped == nil {
		c.Skipped = map[string]string{}
	}
	c.Skipped[name] = reason
}

// Header implements File.
func (c *Catalog) Header() *plugins.Dataset {
	header := plugins.NewDataset()
	for _, array := range c.Arrays {
		header.Variables = append(header.Variables, array.Header.Header())
	}
	return header
}

// Read implements File.
func (c *Catalog) Read(name string, window []Span) (*plugins.Variable, error) {
	v, err := c.read(name, window)
	if err != nil {
		return nil, fmt.Errorf("%s: variable %s: %w", c.path, name, err)
	}
	return v, nil
}

func (c *Catalog) read(name string, window []Span) (*plugins.Variable, error) {
	at, ok := c.byName[name]
	if !ok {
		return nil, errors.New("the file has no such variable")
	}
	v := *c.Arrays[at].Header
	if window == nil {
		window = Whole(v.Shape)
	}
	fits := func(span Span, length int) bool {
		return 0 <= span.Start && span.Start <= span.End && span.End <= length
	}
	if !slices.EqualFunc(window, v.Shape, fits) {
		return nil, fmt.Errorf("the window %v lies outside the shape %v", window, v.Shape)
	}
	v.Shape, v.Range = Lengths(window), nil
	limit := plugins.MaxElements
	if v.IsText {
		limit = MaxTexts
	}
	switch size := v.Size(); {
	case size > limit:
		return nil, fmt.Errorf("the shape %v is over the limit of %d values; read a part with `within` or `period`", v.Shape, limit)
	case size == 0:
		return &v, nil
	}
	return &v, c.Arrays[at].Load(&v, window)
}

// Close implements File.
func (c *Catalog) Close() error {
	if c.closer == nil {
		return nil
	}
	return c.closer.Close()
}

// ShortNames names the members of nested groups: each by its own name where no
// other shares it, and otherwise by its whole path joined with underscores, numbered if even that repeats.
func ShortNames(paths [][]string) []string {
	uses := map[string]int{}
	for _, path := range paths {
		uses[path[len(path)-1]]++
	}
	names, given := make([]string, len(paths)), map[string]int{}
	for i, path := range paths {
		if names[i] = path[len(path)-1]; uses[names[i]] > 1 {
			names[i] = strings.Join(path, "_")
		}
		if given[names[i]]++; given[names[i]] > 1 {
			names[i] = fmt.Sprint(names[i], "_", given[names[i]])
		}
	}
	return names
}
