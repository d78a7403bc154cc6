// Package conformance checks a plugin while an example of it runs. Only the example knows what
// settings and data suit each type, so the checks repeat its calls in a second process.
package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/plugins/host"
)

// Finding is the outcome of one check. Err is nil if it passed.
type Finding struct {
	Subject, Check string
	Err            error
}

// Suite stands in for the plugin block, and checks the plugins that it starts.
type Suite struct {
	*host.Block
	// Second starts the processes in which calls are repeated.
	Second *host.Block

	provided map[string][]plugins.Type
	mu       sync.Mutex
	findings []Finding
	begun    map[[2]string]bool
	used     map[string]bool
}

// Provide implements plugins.Provider.
func (s *Suite) Provide(block *dsl.Instance) ([]plugins.Type, error) {
	first, err := s.Start(block.Name, block.Dir, block.Settings)
	if err != nil || s.provided[block.Name] != nil {
		return s.provided[block.Name], err
	}
	second, err := s.Second.Start(block.Name, block.Dir, block.Settings)
	if err != nil {
		return nil, err
	}
	if s.provided == nil {
		s.provided, s.begun, s.used = map[string][]plugins.Type{}, map[[2]string]bool{}, map[string]bool{}
	}
	s.once(block.Address, "datasets go there and back", func() error { return checkEcho(first) })
	for _, offered := range first.Types {
		title := offered.Schema().Title()
		at := slices.IndexFunc(second.Types, func(other plugins.Type) bool { return other.Schema().Title() == title })
		if at < 0 {
			return nil, fmt.Errorf("the plugin did not declare %s when it was started again", title)
		}
		s.once(title, "its schema is documented", func() error { return checkDocs(offered.Schema()) })
		switch real := offered.(type) {
		case *host.Stage:
			offered = &stage{real, second.Types[at].(*host.Stage), s}
		case *host.ModelType:
			offered = &modelType{real, second.Types[at].(*host.ModelType), s}
		}
		s.provided[block.Name] = append(s.provided[block.Name], offered)
	}
	return s.provided[block.Name], nil
}

// once runs a check, unless the subject has had it already.
func (s *Suite) once(subject, name string, check func() error) {
	s.mu.Lock()
	begun := s.begun[[2]string{subject, name}]
	s.begun[[2]string{subject, name}] = true
	s.mu.Unlock()
	if !begun {
		err := check()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.findings = append(s.findings, Finding{subject, name, err})
	}
}

func (s *Suite) use(subject string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used[subject] = true
}

// Findings lists what was checked, once the example has run. A type that it did not run counts as a failure.
func (s *Suite) Findings() []Finding {
	for _, types := range s.provided {
		for _, offered := range types {
			if title := offered.Schema().Title(); !s.used[title] {
				s.once(title, "the example runs it", func() error { return errors.New("no stage got a result from it") })
			}
		}
	}
	slices.SortFunc(s.findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Check, b.Check))
	})
	return s.findings
}

func checkDocs(schema *dsl.Schema) error {
	var bare []string
	attributes := slices.Clone(schema.Attributes)
	for _, nested := range schema.Blocks {
		attributes = append(attributes, nested.Attributes...)
	}
	for _, attribute := range append(attributes, dsl.Attribute{Name: "the type itself", Doc: schema.Doc}) {
		if strings.TrimSpace(attribute.Doc) == "" {
			bare = append(bare, attribute.Name)
		}
	}
	if bare != nil {
		return fmt.Errorf("there is no description of %s", dsl.Listing(bare))
	}
	return nil
}

// checkEcho sends what encodings tend to get wrong, both inside a frame and by the bulk socket.
func checkEcho(plugin *host.Plugin) error {
	for _, length := range []int{2, 100_000} {
		field := plugins.NewVariable("température", []string{"site", "x"}, []int{3, length}, nil)
		field.Units, field.Attrs = "K", map[string]string{"long_name": "a synthetic field"}
		for i := range field.Values {
			field.Values[i] = 1 / float64(i)
		}
		copy(field.Values[1:], []float64{math.NaN(), math.Copysign(0, -1), math.SmallestNonzeroFloat64})
		sent := plugins.NewDataset(field, plugins.NewCoordinate("none", []float64{}),
			&plugins.Variable{Name: "depth", Coordinate: true, Values: []float64{2}},
			&plugins.Variable{Name: "site", Dims: []string{"site"}, Shape: []int{3}, IsText: true, Text: []string{"007", "", "Þjórsá"}})
		received, err := plugin.Echo(context.Background(), sent)
		if err := cmp.Or(err, same(sent, received)); err != nil {
			return err
		}
	}
	return nil
}

// same demands equal headers and equal bits.
func same(first, second *plugins.Dataset) error {
	if !slices.Equal(first.Names(), second.Names()) {
		return fmt.Errorf("the variables were %v, and then %v", first.Names(), second.Names())
	}
	for i := range first.Names() {
		a, b := first.Variables[i], second.Variables[i]
		header := func(v *plugins.Variable) string {
			return fmt.Sprint(v.Dims, v.Shape, v.Units, v.IsText, v.Coordinate, v.Attrs)
		}
		if header(a) != header(b) || !slices.Equal(a.Text, b.Text) {
			return fmt.Errorf("the dimensions, units, attributes or text of %s differ", a.Name)
		}
		for at, value := range a.Values {
			if math.Float64bits(value) != math.Float64bits(b.Values[at]) {
				return fmt.Errorf("value %d of %s was %v, and then %v", at, a.Name, value, b.Values[at])
			}
		}
	}
	return nil
}

// repeatHost makes a repeated call start afresh, and in silence.
type repeatHost struct{ plugins.Host }

func (*repeatHost) Progress(plugins.Progress) {}
func (*repeatHost) Log(string)                {}
func (*repeatHost) Checkpoint([]byte) error   { return nil }
func (*repeatHost) Resume() []byte            { return nil }

type stage struct {
	*host.Stage
	second *host.Stage
	suite  *Suite
}

func (s *stage) Run(ctx context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	result, err := s.Stage.Run(ctx, request)
	if err != nil {
		return nil, err
	}
	s.suite.use(s.Schema().Title())
	s.suite.once(s.Schema().Title(), "a second process gives the same result", func() error {
		request.Host = &repeatHost{request.Host}
		again, err := s.second.Run(ctx, request)
		if err != nil {
			return err
		}
		if fmt.Sprint(result.Values) != fmt.Sprint(again.Values) {
			return fmt.Errorf("the values were %.300s, and then %.300s", fmt.Sprint(result.Values), fmt.Sprint(again.Values))
		}
		err = same(result.Dataset, again.Dataset)
		for name, part := range result.Parts {
			err = cmp.Or(err, same(part, again.Parts[name]))
		}
		return err
	})
	return result, nil
}
