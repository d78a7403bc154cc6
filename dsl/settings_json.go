package dsl

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/thalweg/thalweg/dsl/sym"
)

// In JSON, settings are an object in their own order. Values that JSON has no
// type for are objects of one tagged entry, such as {"$ref": {...}}.
const (
	tagPath       = "$path"
	tagRef        = "$ref"
	tagUnknown    = "$unknown"
	tagExpression = "$expression"
	tagDomain     = "$domain"
	tagShape      = "$shape"
	tagProblem    = "$pde"
)

// MarshalJSON writes the settings whole.
func (s *Settings) MarshalJSON() ([]byte, error) { return appendJSON(nil, s, false) }

// Meaning is a value as canonical JSON, less what does not affect a result:
// the names of other blocks and the places of files.
func Meaning(value any) ([]byte, error) { return appendJSON(nil, value, true) }

func appendJSON(out []byte, value any, meaningOnly bool) ([]byte, error) {
	var err error
	tagged := func(tag string, content any) ([]byte, error) {
		text, err := json.Marshal(content)
		return fmt.Appendf(out, `{%q:%s}`, tag, text), err
	}
	switch value := value.(type) {
	case *Settings:
		out = append(out, '{')
		for i, name := range value.Names() {
			if i > 0 {
				out = append(out, ',')
			}
			key, _ := json.Marshal(name)
			if out, err = appendJSON(append(append(out, key...), ':'), value.values[name], meaningOnly); err != nil {
				return nil, err
			}
		}
		return append(out, '}'), nil
	case []any:
		out = append(out, '[')
		for i, item := range value {
			if i > 0 {
				out = append(out, ',')
			}
			if out, err = appendJSON(out, item, meaningOnly); err != nil {
				return nil, err
			}
		}
		return append(out, ']'), nil
	case Path:
		if meaningOnly {
			value = ""
		}
		return tagged(tagPath, value)
	case Ref:
		if meaningOnly {
			value.Address = ""
		}
		return tagged(tagRef, value)
	case Unknown:
		return tagged(tagUnknown, value)
	case sym.Expr:
		return tagged(tagExpression, value)
	case *Domain:
		return tagged(tagDomain, value)
	case *Shape:
		return tagged(tagShape, value)
	case *Problem:
		parameters, err := appendJSON(nil, value.Parameters, meaningOnly)
		if err != nil {
			return nil, err
		}
		return tagged(tagProblem, struct {
			*Problem
			Parameters json.RawMessage `json:"parameters"`
		}{value, parameters})
	}
	text, err := json.Marshal(value)
	return append(out, text...), err
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (s *Settings) UnmarshalJSON(text []byte) error {
	value, err := readValue(json.NewDecoder(bytes.NewReader(text)))
	if err != nil {
		return err
	}
	object, ok := value.(*Settings)
	if !ok {
		return fmt.Errorf("settings must be an object, not %s", strconv.Quote(string(text)))
	}
	*s = *object
	return nil
}

func readValue(in *json.Decoder) (any, error) {
	token, err := in.Token()
	if err != nil {
		return nil, err
	}
	var whole any
	switch token {
	case json.Delim('['):
		items := []any{}
		for in.More() {
			item, err := readValue(in)
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		whole = items
	case json.Delim('{'):
		if whole, err = readObject(in); err != nil {
			return nil, err
		}
	default:
		return token, nil
	}
	_, err = in.Token()
	return whole, err
}

func readObject(in *json.Decoder) (any, error) {
	object := NewSettings()
	for in.More() {
		key, err := in.Token()
		if err != nil {
			return nil, err
		}
		switch key {
		case tagPath:
			return readAs[Path](in)
		case tagRef:
			return readAs[Ref](in)
		case tagUnknown:
			return readAs[Unknown](in)
		case tagExpression:
			return readAs[sym.Expr](in)
		case tagDomain:
			return readAs[*Domain](in)
		case tagShape:
			return readAs[*Shape](in)
		case tagProblem:
			return readAs[*Problem](in)
		}
		value, err := readValue(in)
		if err != nil {
			return nil, err
		}
		if value != nil {
			object.Set(key.(string), value)
		}
	}
	return object, nil
}

func readAs[T any](in *json.Decoder) (any, error) {
	var value T
	err := in.Decode(&value)
	return value, err
}
