package vic

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
)

const (
	layers, months = 3, 12
	mostID         = 1<<31 - 1
	mostParts      = 100
)

// properties are values by the name of their variable.
type properties map[string][]float64

// cell is one row of the soil file, with what the other files say of it.
type cell struct {
	id       int
	lat, lon float64
	properties
	// tiles is nil until the vegetation file has named the cell.
	tiles []properties
}

// land is the cells that are run, in the soil file's order.
type land struct {
	*global
	cells []*cell
	byID  map[int]*cell
	// classes is the library, and blank a tile that covers nothing.
	classes map[int]properties
	blank   properties
	bands   int
	files   []string
}

func (g *global) readLand() (*land, error) {
	d := &land{global: g, byID: map[int]*cell{}, classes: map[int]properties{}, bands: g.whole(g.section, "SNOW_BAND", 1, 1, mostParts)}
	d.files = []string{g.path("soil", "SOIL"), g.path("library", "VEGLIB"), g.path("vegetation", "VEGPARAM")}
	if d.bands > 1 {
		d.files = append(d.files, g.path("snow_bands", "SNOW_BAND"))
	}
	zones := g.whole(g.section, "ROOT_ZONES", needed, 1, mostParts)
	if err := cmp.Or(g.err, eachLine(d.files[0], d.readSoil), eachLine(d.files[1], d.readClass)); err != nil {
		return nil, err
	} else if len(d.cells) == 0 || len(d.classes) == 0 {
		return nil, fmt.Errorf("%s needs a cell whose run flag is 1, and %s a class of vegetation", filepath.Base(d.files[0]), filepath.Base(d.files[1]))
	}
	if err := d.readTiles(zones); err != nil {
		return nil, err
	}
	if d.bands > 1 {
		if err := eachLine(d.files[3], d.readBands); err != nil {
			return nil, err
		}
	}
	for _, c := range d.cells {
		if c.tiles == nil {
			return nil, fmt.Errorf("%s has no cell %d", filepath.Base(d.files[2]), c.id)
		} else if d.bands > 1 && c.properties["band_area"] == nil {
			return nil, fmt.Errorf("%s has no cell %d", filepath.Base(d.files[3]), c.id)
		}
	}
	return d, nil
}

func (d *land) readSoil(l *line) bool {
	if l.whole(1, "the run flag", 0, 1) == 0 {
		return true
	}
	c := &cell{id: l.whole(2, "the cell's number", 0, mostID), lat: l.value(3, "latitude", limits{-90, 90}), lon: l.value(4, "longitude", limits{-360, 360}), properties: properties{}}
	read := func(name string, first, count int, within limits) []float64 {
		c.properties[name] = l.values(first, count, name, within)
		return c.properties[name]
	}
	read("b", 5, 1, positive)
	read("c", 9, 1, positive)
	read("expt", 10, layers, limits{3, 1000})
	read("ksat", 13, layers, notNegative)
	read("initial_moisture", 19, layers, notNegative)
	read("elevation", 22, 1, altitude)
	for j := range layers {
		read(fmt.Sprint("depth", j+1), 23+j, 1, limits{1e-3, 100})
	}
	bulk, grains, shift := l.values(34, layers, "bulk density", positive), l.values(37, layers, "soil density", positive), 0
	if d.isOn("ORGANIC_FRACT") {
		shift = 3 * layers
		for j, organic := range l.values(40, layers, "the organic fraction", share) {
			if organic > 0 {
				bulk[j] += organic * (l.value(43+j, "organic bulk density", positive) - bulk[j])
				grains[j] += organic * (l.value(46+j, "organic soil density", positive) - grains[j])
			}
		}
	}
	critical, wilting, residual := read("critical", 41+shift, layers, share), read("wilting", 44+shift, layers, share), read("residual", 50+shift, layers, share)
	read("soil_roughness", 47+shift, 1, limits{1e-6, 1})
	l.whole(53+shift, "the frozen-soil flag", 0, 1)
	for j := range layers {
		porosity := 1 - bulk[j]/grains[j]
		if c.properties["porosity"] = append(c.properties["porosity"], porosity); porosity <= 0 || wilting[j] > critical[j] || residual[j] > wilting[j]*porosity {
			l.fail("layer %d needs a bulk density below its soil density, and residual moisture up to its wilting point, up to its critical point", j+1)
		}
	}
	if d.word("BASEFLOW") == "NIJSSEN2001" {
		capacity := 1000 * c.properties["depth3"][0] * c.properties["porosity"][2]
		linear, threshold := l.value(6, "d1", positive), l.value(8, "d3", limits{1e-12, capacity})
		most := l.value(7, "d2", notNegative)*math.Pow(capacity-threshold, c.properties["c"][0]) + linear*capacity
		c.properties["dsmax"], c.properties["ds"], c.properties["ws"] = []float64{most}, []float64{linear * threshold / most}, []float64{threshold / capacity}
	} else {
		read("ds", 6, 1, share)
		read("dsmax", 7, 1, notNegative)
		read("ws", 8, 1, limits{1e-6, 1})
	}
	if d.byID[c.id] != nil {
		l.fail("cell %d is there twice", c.id)
	}
	d.cells, d.byID[c.id] = append(d.cells, c), c
	return true
}

func (d *land) readClass(l *line) bool {
	id, class, column := l.whole(1, "the class", 0, mostID), properties{}, 2
	read := func(name string, count int, within limits) {
		class[name], column = l.values(column, count, name, within), column+count
	}
	read("overstory", 1, share)
	read("rarc", 1, notNegative)
	read("rmin", 1, notNegative)
	read("lai", months, notNegative)
	if d.isOn("VEGLIB_FCAN") {
		column += months
	}
	read("albedo", months, share)
	read("roughness", months, notNegative)
	read("displacement", months, notNegative)
	read("reference_height", 1, positive)
	read("rgl", 1, notNegative)
	l.value(column, "the attenuation of radiation", share)
	column++
	read("wind_attenuation", 1, notNegative)
	l.value(column, "the trunk ratio", share)
	if d.classes[id] != nil {
		l.fail("class %d is there twice", id)
	}
	if d.classes[id] = class; d.blank == nil {
		d.blank = maps.Clone(class)
		d.blank["cover"], d.blank["roots"] = []float64{0}, make([]float64, layers)
	}
	return true
}

// readTiles reads the vegetation file: a line for a cell, then one for each of its tiles, each followed by some lines of monthly values.
func (d *land) readTiles(zones int) error {
	monthly := slices.DeleteFunc([]string{"LAI", "FCAN", "ALB"}, func(name string) bool { return !d.isOn("VEGPARAM_" + name) })
	var c *cell
	var tile properties
	left := 0 // of the cell's lines
	err := eachLine(d.files[2], func(l *line) bool {
		if left == 0 {
			l.expect(2, "a cell's number and its count of tiles. Check VEGPARAM_LAI")
			if c = d.byID[l.whole(1, "the cell's number", 0, mostID)]; c == nil {
				c = &cell{properties: d.cells[0].properties} // which is not run
			} else if c.tiles != nil {
				l.fail("cell %d is there twice", c.id)
			}
			c.tiles, left = []properties{}, l.whole(2, "the count of tiles", 0, mostParts)*(1+len(monthly))
			return true
		}
		if after := left % (1 + len(monthly)); after == 0 {
			tile = d.readTile(l, c, zones)
			c.tiles = append(c.tiles, tile)
		} else {
			l.expect(months, "one for each month")
			switch name := monthly[len(monthly)-after]; {
			case !strings.HasSuffix(d.word(name+"_SRC"), "FROM_VEGPARAM"):
			case name == "LAI":
				tile["lai"] = l.values(1, months, "lai", notNegative)
			case name == "ALB":
				tile["albedo"] = l.values(1, months, "albedo", share)
			}
		}
		left--
		return true
	})
	if err == nil && left > 0 {
		return fmt.Errorf("%s ends %d lines before its last cell does", filepath.Base(d.files[2]), left)
	}
	return err
}

func (d *land) readTile(l *line, c *cell, zones int) properties {
	if !d.isOn("BLOWING") {
		l.expect(2+2*zones, "a class, its cover, and a thickness and a fraction for each of the ROOT_ZONES")
	}
	class := l.whole(1, "the class", 0, mostID)
	if d.classes[class] == nil {
		l.fail("the library has no class %d", class)
		return nil
	}
	tile, roots, top := maps.Clone(d.classes[class]), make([]float64, layers), 0.0
	first, second := c.properties["depth1"][0], c.properties["depth2"][0]
	floors := [layers + 1]float64{0, first, first + second, math.Inf(1)} // deeper roots join the last layer
	for zone := range zones {
		thickness, fraction := l.value(3+2*zone, "a root zone's thickness", notNegative), l.value(4+2*zone, "a root fraction", share)
		for j := range roots {
			if overlap := min(top+thickness, floors[j+1]) - max(top, floors[j]); overlap > 1e-9 {
				roots[j] += fraction * overlap / thickness
			}
		}
		top += thickness
	}
	for j, total := 0, floats.Sum(roots); j < layers && total > 0; j++ {
		roots[j] = math.Round(roots[j]/total*1e12) / 1e12 // exactly half the roots in a layer is a threshold of the model
	}
	tile["cover"], tile["roots"] = l.values(2, 1, "the cover", limits{0, 1.01}), roots
	return tile
}

func (d *land) readBands(l *line) bool {
	l.expect(1+3*d.bands, "a cell's number, and then the areas, elevations and shares of precipitation of the SNOW_BAND bands")
	c := d.byID[l.whole(1, "the cell's number", 0, mostID)]
	if c == nil {
		return true
	} else if c.properties["band_area"] != nil {
		l.fail("cell %d is there twice", c.id)
	}
	areas, falls := l.values(2, d.bands, "a band's area", share), l.values(2+2*d.bands, d.bands, "a band's precipitation", share)
	for z := range areas {
		if floats.Sum(areas) == 0 || floats.Sum(falls) == 0 || areas[z] == 0 && falls[z] > 0 {
			l.fail("the bands need some area and some precipitation, and one without area can have none")
		}
	}
	c.properties["band_area"], c.properties["band_elevation"], c.properties["band_precipitation"] = areas, l.values(2+d.bands, d.bands, "a band's elevation", altitude), falls
	return true
}
