package dsl

import "strings"

// Type is the type of a setting, spelled as in the reference: "number", "list(string)".
type Type string

// The simple types, each with the Go type that Settings holds for it.
const (
	Number     Type = "number"     // float64
	Integer    Type = "integer"    // float64 with a whole value
	String     Type = "string"     // string
	Bool       Type = "bool"       // bool
	FilePath   Type = "path"       // Path
	Expression Type = "expression" // sym.Expr, whose free names the block's type checks
	Datasets   Type = "dataset"    // []any of Ref: one dataset or variable, or a list that stands for their union
	Variable   Type = "variable"   // Ref to one variable of a dataset
	Model      Type = "model"      // Ref to a model or a fitted stage
	DomainRef  Type = "domain"     // *Domain
	ProblemRef Type = "pde"        // *Problem
	Region     Type = "shape"      // *Shape
	Any        Type = "any"        // float64, string, bool, Ref, Unknown, []any or *Settings
	Symbolic   Type = "symbolic"   // as Any, and sym.Expr where free names are used
)

// ListOf is the type of a list, held as []any.
func ListOf(element Type) Type { return "list(" + element + ")" }

// MapOf is the type of an object with free keys, held as *Settings.
func MapOf(element Type) Type { return "map(" + element + ")" }

// Container splits a list or map type into "list" or "map" and its element type.
func (t Type) Container() (kind string, element Type) {
	kind, rest, ok := strings.Cut(string(t), "(")
	if !ok {
		return "", ""
	}
	return kind, Type(strings.TrimSuffix(rest, ")"))
}

func (t Type) symbolic() bool {
	if kind, element := t.Container(); kind != "" {
		return element.symbolic()
	}
	return t == Expression || t == Symbolic
}

// Schema describes one type of block. It drives decoding, defaults, validation,
// the cache key and the reference.
type Schema struct {
	Kind string `json:"kind"`
	// Type is the block's first label. It is empty for a kind with one label, such as pinn.
	Type       string      `json:"type,omitempty"`
	Doc        string      `json:"doc"`
	Attributes []Attribute `json:"attributes,omitempty"`
	Blocks     []Nested    `json:"blocks,omitempty"`
}

// Attribute describes one setting.
type Attribute struct {
	Name     string `json:"name"`
	Type     Type   `json:"type"`
	Doc      string `json:"doc"`
	Required bool   `json:"required,omitempty"`
	// Default is in the form that Settings holds: numbers are float64, lists are []any.
	Default any `json:"default,omitempty"`
	// Choices, Min and Max constrain the value, or each element of a list or map.
	Choices []string `json:"choices,omitempty"`
	Min     *float64 `json:"min,omitempty"`
	Max     *float64 `json:"max,omitempty"`
	// Ordered keeps a map's keys as written, and makes their order part of its meaning.
	Ordered bool `json:"ordered,omitempty"`
}

// Nested describes a block that may be repeated inside another.
type Nested struct {
	Name string `json:"name"`
	Doc  string `json:"doc"`
	// Label, if set, names the setting that holds the block's one label.
	Label   string   `json:"label,omitempty"`
	Choices []string `json:"choices,omitempty"`
	// Referable lets the expressions of the whole block use free names of the form LABEL.NAME.
	Referable  bool        `json:"referable,omitempty"`
	Attributes []Attribute `json:"attributes,omitempty"`
}

// Seed is the setting that every random stage takes.
var Seed = Attribute{Name: "seed", Type: Integer, Default: 0.0, Min: new(0.0), Doc: "Seed of all random choices."}

// Title is the block's header without its name: `model "mlp"`, or `pinn`.
func (s *Schema) Title() string {
	if s.Type == "" {
		return s.Kind
	}
	return s.Kind + ` "` + s.Type + `"`
}
