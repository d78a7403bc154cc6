package dsl

import (
	"slices"

	"github.com/thalweg/thalweg/dsl/sym"
)

// Settings is a block's evaluated attributes with defaults filled in, or an
// object within them. Values have passed the schema, so the accessors do not
// fail: an absent setting gives the zero value. A nil *Settings is empty.
type Settings struct {
	names  []string
	values map[string]any
	// sensitive names the settings that were made of sensitive values.
	sensitive []string
}

// Path is a file name made absolute, or a URL. A stage's key covers what its
// files hold and not where they lie, so paths are left out of it.
type Path string

// Ref points at another block's result, or at one variable of it.
type Ref struct {
	// Address is for messages; only Key and Variable carry meaning.
	Address  string `json:"address,omitempty"`
	Key      string `json:"key"`
	Variable string `json:"variable,omitempty"`
}

func (r Ref) String() string {
	if r.Variable == "" {
		return r.Address
	}
	return r.Address + "." + r.Variable
}

// Unknown is a number to be estimated within bounds.
type Unknown struct {
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// NewSettings makes settings from alternating names and values.
func NewSettings(pairs ...any) *Settings {
	s := &Settings{values: map[string]any{}}
	for i := 0; i < len(pairs); i += 2 {
		s.Set(pairs[i].(string), pairs[i+1])
	}
	return s
}

// Set adds or replaces a value.
func (s *Settings) Set(name string, value any) {
	if !s.Has(name) {
		s.names = append(s.names, name)
	}
	s.values[name] = value
}

// Names lists the settings that have values. A map's keys are sorted unless its attribute is Ordered.
func (s *Settings) Names() []string {
	if s == nil {
		return nil
	}
	return slices.Clip(s.names)
}

// Value is a setting in the form that its Type states, or nil.
func (s *Settings) Value(name string) any {
	if s == nil {
		return nil
	}
	return s.values[name]
}

// Has reports whether the setting was given or has a default.
func (s *Settings) Has(name string) bool { return s.Value(name) != nil }

// Get is a setting as a T.
func Get[T any](s *Settings, name string) T {
	value, _ := s.Value(name).(T)
	return value
}

// List is a list setting as a slice of T.
func List[T any](s *Settings, name string) []T {
	var list []T
	for _, item := range Get[[]any](s, name) {
		value, _ := item.(T)
		list = append(list, value)
	}
	return list
}

// Items turns a slice into the form in which Settings holds a list.
func Items[T any](list []T) []any {
	items := make([]any, len(list))
	for i, value := range list {
		items[i] = value
	}
	return items
}

// Number is a Number setting.
func (s *Settings) Number(name string) float64 { return Get[float64](s, name) }

// Int is an Integer setting.
func (s *Settings) Int(name string) int { return int(s.Number(name)) }

// Ints is a list of integers.
func (s *Settings) Ints(name string) []int {
	var list []int
	for _, value := range List[float64](s, name) {
		list = append(list, int(value))
	}
	return list
}

// Text is a String setting.
func (s *Settings) Text(name string) string { return Get[string](s, name) }

// Texts is a list of strings.
func (s *Settings) Texts(name string) []string { return List[string](s, name) }

// Bool is a Bool setting.
func (s *Settings) Bool(name string) bool { return Get[bool](s, name) }

// Path is a FilePath setting.
func (s *Settings) Path(name string) string { return string(Get[Path](s, name)) }

// Expr is an Expression setting.
func (s *Settings) Expr(name string) sym.Expr { return Get[sym.Expr](s, name) }

// Ref is a Variable or Model setting.
func (s *Settings) Ref(name string) Ref { return Get[Ref](s, name) }

// Refs is a Datasets setting, or a list of references.
func (s *Settings) Refs(name string) []Ref { return List[Ref](s, name) }

// Map is a map setting.
func (s *Settings) Map(name string) *Settings { return Get[*Settings](s, name) }

// Blocks are the nested blocks of one name, in the order written.
func (s *Settings) Blocks(name string) []*Settings { return List[*Settings](s, name) }

// Walk calls visit for every value that is neither a list nor an object, at any depth.
func Walk(value any, visit func(any)) {
	switch value := value.(type) {
	case *Settings:
		for _, name := range value.Names() {
			Walk(value.values[name], visit)
		}
	case []any:
		for _, item := range value {
			Walk(item, visit)
		}
	case *Problem:
		visit(value)
		Walk(value.Parameters, visit)
	default:
		visit(value)
	}
}
