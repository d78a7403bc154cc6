package train

import (
	"errors"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/pointwise"
)

var augmentSetting = dsl.Attribute{Name: "augment", Type: dsl.ListOf(dsl.MapOf(dsl.Expression)),
	Doc: "Changes of the inputs and targets that give equally true data, such as `{ x = -x, u = -u }`. Each adds a changed copy of the data, after some is held out."}

// copyDim counts the copies.
const copyDim = "%copy"

func checkAugment(settings *dsl.Settings, model *plugins.Signature, inputs, targets []plugins.Port) error {
	changes := dsl.List[*dsl.Settings](settings, "augment")
	if changes != nil && model.Domain != nil {
		return dsl.Errorf("augment", "a model of a domain has one solution there, so its data cannot be augmented")
	}
	if changes != nil && (settings.Has("tasks") || model.Fields != nil) {
		return dsl.Errorf("augment", "augment changes single points or records, so it suits neither tasks nor a model of whole fields")
	}
	var errs []error
	readable, all := plugins.PortNames(inputs), plugins.PortNames(slices.Concat(inputs, targets))
	for _, change := range changes {
		for _, name := range change.Names() {
			valid := all
			if slices.Contains(readable, name) { // targets may have gaps, and inputs may not
				valid = readable
			}
			for _, used := range append(sym.Names(change.Expr(name)), name) {
				if !slices.Contains(valid, used) {
					errs = append(errs, dsl.NoSuch("augment", "the change of "+name, "variable to use", used, valid))
				}
			}
		}
	}
	return errors.Join(errs...)
}

// augment copies the examples, and also those held out if they are of the same data.
func augment(settings *dsl.Settings, training, validation *examples) (_, _ *examples, err error) {
	changes := dsl.List[*dsl.Settings](settings, "augment")
	if changes == nil {
		return training, validation, nil
	}
	if slices.ContainsFunc(training.inputPorts, func(port plugins.Port) bool { return strings.Contains(port.Name, ".") }) {
		return nil, nil, dsl.Errorf("augment", "the coupling's fitted parts run once on the data as it is, so that cannot be augmented")
	}
	copied, err := training.copied(changes)
	if err != nil || validation == training {
		return copied, copied, err
	}
	if validation.inputs == training.inputs {
		if validation, err = validation.copied(changes); err == nil {
			validation.inputs = copied.inputs
		}
	}
	return copied, validation, err
}

func (e *examples) copied(changes []*dsl.Settings) (*examples, error) {
	like, all := e.target(0), *e
	dims, shape := append([]string{copyDim}, like.Dims...), append([]int{len(changes) + 1}, like.Shape...)
	if size := plugins.SizeOf(shape); size > plugins.MaxElements {
		return nil, dsl.Errorf("augment", "the copies would have %d points, above the limit of %d", size, plugins.MaxElements)
	}
	// A state is both an input and a target, which differ in their gaps.
	extend := func(own, other *plugins.Dataset, ports []plugins.Port) (*plugins.Dataset, error) {
		source, result := plugins.NewDataset(slices.Clone(other.Variables)...), plugins.NewDataset(slices.Clone(own.Variables)...)
		for _, v := range own.Variables {
			source.Set(v)
		}
		for _, port := range ports {
			if !slices.ContainsFunc(changes, func(change *dsl.Settings) bool { return change.Has(port.Name) }) && own == e.inputs {
				continue
			}
			original := own.Variable(port.Name)
			v := plugins.NewVariable(port.Name, dims, shape, original.Broadcast(dims, shape).Values)
			for k, change := range changes {
				if change.Has(port.Name) {
					changed, err := pointwise.Evaluate(port.Name, change.Expr(port.Name), source)
					if err != nil {
						return nil, dsl.Errorf("augment", "%v", err)
					}
					copy(v.Values[(k+1)*like.Size():], changed.Broadcast(like.Dims, like.Shape).Values)
				}
			}
			v.Units = original.Units
			result.Set(v)
		}
		return result, nil
	}
	var errs [2]error
	all.inputs, errs[0] = extend(e.inputs, e.targets, e.inputPorts)
	all.targets, errs[1] = extend(e.targets, e.inputs, e.targetPorts)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	if e.weights != nil {
		all.weights = e.weights.Broadcast(dims, shape)
	}
	all.points = nil
	for _, at := range e.points {
		for k := range shape[0] {
			all.points = append(all.points, k*like.Size()+at)
		}
	}
	all.shuffle()
	return all.only(all.points), nil
}
