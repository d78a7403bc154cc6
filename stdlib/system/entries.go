package system

import (
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
)

// mostEntries bounds the inputs that one variable becomes.
const mostEntries = 4096

// spreadInputs replaces each input that has dims by an input for each of its entries, and by the
// terms NAME[0], NAME[1] and so on. A name with dims that is no input has one value for all of them.
func (d *definition) spreadInputs() {
	dims, sizes, inputs := d.settings.Map("dims"), d.settings.Map("sizes"), d.settings.Texts("inputs")
	if dims == nil {
		return
	}
	terms := without(d.settings.Map("terms"))
	for _, name := range dims.Names() {
		isInput := slices.Contains(inputs, name)
		if !isInput && !terms.Has(name) && !d.settings.Map("parameters").Has(name) {
			d.errs = append(d.errs, dsl.NoSuch("dims", "the system", "input", name, d.settings.Texts("inputs")))
			continue
		}
		items, ports := []string{name}, []string{name}
		for _, dim := range dims.Texts(name) {
			size := sizes.Int(dim)
			if size < 1 || size*len(items) > mostEntries {
				d.fail("dims", dim, "sizes must give the length of %s, such that %s has from 1 to %d entries", dim, name, mostEntries)
				break
			}
			outerItems, outerPorts := items, ports
			items, ports = nil, nil
			for i := range len(outerItems) * size {
				items, ports = append(items, dsl.Component(outerItems[i/size], i%size)), append(ports, plugins.EntryName(outerPorts[i/size], dim, i%size, size))
			}
		}
		if items[0] == name {
			continue
		} else if isInput {
			at := slices.Index(inputs, name)
			inputs = slices.Replace(inputs, at, at+1, ports...)
		} else {
			ports = slices.Repeat([]string{name}, len(items))
		}
		for i, item := range items {
			terms.Set(item, sym.Var(ports[i]))
		}
	}
	d.settings = without(d.settings, "dims", "sizes")
	d.settings.Set("inputs", dsl.Items(inputs))
	d.settings.Set("terms", terms)
}

// without is a copy of some settings, less those of some names.
func without(settings *dsl.Settings, names ...string) *dsl.Settings {
	rest := dsl.NewSettings()
	for _, name := range settings.Names() {
		if !slices.Contains(names, name) {
			rest.Set(name, settings.Value(name))
		}
	}
	return rest
}
