package geotiff

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/thalweg/thalweg/stdlib/formats"
)

// The keys that describe a coordinate reference system, and some of their values.
const (
	keyModelType          = 1024
	keyRasterType         = 1025
	keyCitation           = 1026
	keyGeographic         = 2048
	keyGeographicCitation = 2049
	keyAngularUnits       = 2054
	keyProjected          = 3072
	keyProjectedCitation  = 3073
	keyLinearUnits        = 3076

	modelProjected  = 1
	modelGeographic = 2
	pixelIsArea     = 1
	pixelIsPoint    = 2
	metre           = 9001
	foot            = 9002
	degree          = 9102
	userDefined     = 32767
	wgs84           = 4326
	// wktPrefix starts a citation that holds a whole system as well-known text.
	wktPrefix = "ESRI PE String = "
	// keysAttr keeps the keys of a system that has no EPSG code, so that it can be written again.
	keysAttr = "geotiff_keys"
)

// geoKeys is the three tags that hold the keys. After a header, the directory has four numbers
// for each key: its id, the tag that holds its values (or zero), their count, and their index (or the value).
type geoKeys struct {
	Directory []float64 `json:"directory"`
	Doubles   []float64 `json:"doubles,omitempty"`
	Text      string    `json:"text,omitempty"`
}

func readKeys(d *directory) geoKeys {
	return geoKeys{d.numbers(tagGeoKeys), d.numbers(tagGeoDoubles), d.text(tagGeoText)}
}

func (k geoKeys) entry(id float64) []float64 {
	for entry := range slices.Chunk(k.Directory[min(4, len(k.Directory)):], 4) {
		if len(entry) == 4 && entry[0] == id {
			return entry
		}
	}
	return make([]float64, 4)
}

func (k geoKeys) code(id float64) int {
	if entry := k.entry(id); entry[1] == 0 {
		return int(entry[3])
	}
	return 0
}

func (k geoKeys) citation(id float64) string {
	entry := k.entry(id)
	if start, length := entry[3], entry[2]; entry[1] == tagGeoText && start >= 0 && length >= 0 && start < float64(len(k.Text)) {
		return strings.TrimRight(k.Text[int(start):int(min(start+length, float64(len(k.Text))))], "|")
	}
	return ""
}

func (k geoKeys) units() string {
	if k.code(keyModelType) == modelGeographic {
		if cmp.Or(k.code(keyAngularUnits), degree) == degree {
			return formats.Degrees
		}
		return ""
	}
	return map[int]string{metre: "m", foot: "ft"}[k.code(keyLinearUnits)]
}

func (k geoKeys) attrs() map[string]string {
	code := k.code(keyProjected)
	if k.code(keyModelType) == modelGeographic {
		code = k.code(keyGeographic)
	}
	if code != 0 && code != userDefined {
		return map[string]string{"crs": fmt.Sprint("EPSG:", code)}
	}
	crs := k.title()
	encoded, err := json.Marshal(k)
	if crs == "" || err != nil {
		return nil
	}
	return map[string]string{"crs": crs, keysAttr: string(encoded)}
}

// title is the well-known text or the name of a system without a code.
func (k geoKeys) title() string {
	title := cmp.Or(k.citation(keyProjectedCitation), k.citation(keyCitation), k.citation(keyGeographicCitation))
	if title == "" && k.code(keyModelType) != 0 {
		return "user-defined"
	}
	return strings.TrimPrefix(title, wktPrefix)
}

// keysFor encodes the system in a variable's attributes. One that is neither an EPSG code nor well-known text is only cited.
func keysFor(attrs map[string]string, units string) geoKeys {
	crs := attrs["crs"]
	var kept geoKeys
	if json.Unmarshal([]byte(attrs[keysAttr]), &kept) == nil && kept.title() == crs {
		kept.entry(keyRasterType)[3] = pixelIsArea
		return kept
	}
	number, isCode := strings.CutPrefix(strings.ToUpper(crs), "EPSG:")
	code, err := strconv.ParseUint(number, 10, 15)
	build := func(model float64, last ...float64) []float64 {
		return append([]float64{1, 1, 0, float64(2 + len(last)/4), keyModelType, 0, 1, model, keyRasterType, 0, 1, pixelIsArea}, last...)
	}
	switch {
	case crs == "":
		return geoKeys{}
	case isCode && err == nil && (units == formats.Degrees || code == wgs84):
		return geoKeys{Directory: build(modelGeographic, keyGeographic, 0, 1, float64(code))}
	case isCode && err == nil && units == "m":
		return geoKeys{Directory: build(modelProjected, keyProjected, 0, 1, float64(code), keyLinearUnits, 0, 1, metre)}
	case isCode && err == nil:
		return geoKeys{Directory: build(modelProjected, keyProjected, 0, 1, float64(code))}
	case strings.Contains(crs, "["):
		crs = wktPrefix + crs
	}
	crs = crs[:min(len(crs), 1<<15)] + "|"
	return geoKeys{Directory: build(userDefined, keyProjectedCitation, tagGeoText, float64(len(crs)), 0), Text: crs}
}
