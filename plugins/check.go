package plugins

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
)

// Check reports how a result breaks the description's promise. A result may hold more than was described.
func (d *Description) Check(result *Result) error {
	switch {
	case result == nil:
		return errors.New("the stage gave no result")
	case d.Model != nil && result.Model == nil:
		return errors.New("the stage gave no model")
	}
	for _, name := range d.Values {
		if err := checkValue(result.Values[name]); err != nil {
			return fmt.Errorf("the result's %s %w", name, err)
		}
	}
	for name, part := range d.Parts {
		if err := checkDataset(part, result.Parts[name]); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return checkDataset(d.Dataset, result.Dataset)
}

func checkDataset(header, dataset *Dataset) error {
	if header == nil {
		return nil
	}
	if dataset == nil {
		return errors.New("the stage gave no dataset")
	}
	if err := dataset.Validate(); err != nil {
		return err
	}
	for _, promised := range header.Variables {
		got := dataset.Variable(promised.Name)
		if got == nil {
			return fmt.Errorf("the result lacks the variable %s", promised.Name)
		}
		fits := func(want, length int) bool { return want == UnknownLength || want == length }
		if !slices.Equal(promised.Dims, got.Dims) || !slices.EqualFunc(promised.Shape, got.Shape, fits) {
			return fmt.Errorf("%s was planned over %v with the shape %v, but came over %v with the shape %v",
				got.Name, promised.Dims, promised.Shape, got.Dims, got.Shape)
		}
		if promised.Units != "" && promised.Units != got.Units {
			return fmt.Errorf("%s was planned in %q, but came in %q", got.Name, promised.Units, got.Units)
		}
	}
	return nil
}

func checkValue(value any) error {
	var items []any
	switch value := value.(type) {
	case nil:
		return errors.New("is missing")
	case float64:
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return fmt.Errorf("is %v", value)
		}
	case []any:
		items = value
	case map[string]any:
		items = slices.Collect(maps.Values(value))
	}
	for _, item := range items {
		if item == nil {
			continue // an entry that has no value, such as a basin without observations
		}
		if err := checkValue(item); err != nil {
			return err
		}
	}
	return nil
}
