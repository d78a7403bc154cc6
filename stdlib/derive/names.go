package derive

import (
	"cmp"
	"errors"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/units"
	"github.com/thalweg/thalweg/plugins"
)

func (d *derivation) rename() error {
	given, names := d.settings.Map("rename"), d.names()
	var errs []error
	for _, old := range given.Names() {
		if !slices.Contains(names, old) {
			errs = append(errs, dsl.NoSuch("rename", "the data", "variable or dimension", old, names))
		} else if given.Text(old) == "" {
			errs = append(errs, mistake("rename", old, "the new name of %s is empty", old))
		}
	}
	renamed := func(name string) string { return cmp.Or(given.Text(name), name) }
	owners := map[string]string{}
	for _, old := range names {
		if first := owners[renamed(old)]; first != "" {
			errs = append(errs, mistake("rename", renamed(old), "%s and %s would both be called %s", first, old, renamed(old)))
		}
		owners[renamed(old)] = old
	}
	for i, old := range d.data.Variables {
		v := *old
		v.Name, v.Dims = renamed(v.Name), slices.Clone(v.Dims)
		for axis, dim := range v.Dims {
			v.Dims[axis] = renamed(dim)
		}
		d.data.Variables[i] = &v
	}
	return errors.Join(errs...)
}

// convert applies `units` to the variables that are not about to be computed.
func (d *derivation) convert() error {
	var errs []error
	computed := d.settings.Map("variables")
	for _, name := range d.settings.Map("units").Names() {
		if computed.Has(name) {
			continue
		}
		if d.data.Variable(name) == nil {
			errs = append(errs, dsl.NoSuch("units", "the data", "variable", name, append(d.data.Names(), computed.Names()...)))
			continue
		}
		v, err := d.numeric("units", name)
		if err == nil {
			err = d.setInUnits(v)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// setInUnits puts v in the data, in the units asked for.
func (d *derivation) setInUnits(v *plugins.Variable) error {
	wanted := d.settings.Map("units").Text(v.Name)
	converted, err := v.In(wanted)
	if err == nil && wanted != "" && v.Units == "" {
		err = units.Check(wanted)
	}
	if err != nil {
		return mistake("units", v.Name, "%v", err)
	}
	converted = new(*converted)
	converted.Units = cmp.Or(wanted, v.Units)
	d.data.Set(converted)
	return nil
}

func (d *derivation) keep() error {
	if !d.settings.Has("keep") {
		return nil
	}
	var errs []error
	kept := plugins.NewDataset()
	for _, name := range d.settings.Texts("keep") {
		if v := d.data.Variable(name); v != nil {
			kept.Set(v)
		} else {
			errs = append(errs, dsl.NoSuch("keep", "the data", "variable", name, d.data.Names()))
		}
	}
	if len(d.settings.Texts("keep")) == 0 {
		return dsl.Errorf("keep", "keep needs at least one variable")
	}
	dims, _ := plugins.Dims(kept.Variables...)
	for _, coordinate := range d.data.Coordinates(dims) {
		kept.Set(coordinate)
	}
	d.data = kept
	return errors.Join(errs...)
}
