package asciigrid

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/thalweg/thalweg/stdlib/formats"
)

// readProjection gives the coordinate reference system and the units that a .prj file states.
func readProjection(text string) (crs, units string) {
	if !strings.Contains(text, "[") {
		return readKeywords(text)
	}
	if strings.HasPrefix(text, "GEOG") {
		return text, formats.Degrees
	}
	// In well-known text, the last unit is that of the projected coordinates.
	if found := regexp.MustCompile(`UNIT\["[^"]*", *([\d.]+)`).FindAllStringSubmatch(text, -1); found != nil {
		metres, _ := number([]byte(found[len(found)-1][1]))
		units = map[float64]string{1: "m", 0.3048: "ft", 1000: "km"}[metres]
	}
	return text, units
}

// readKeywords reads ArcInfo's older form, and finds the EPSG codes of its commonest systems.
func readKeywords(text string) (crs, units string) {
	stated := map[string]string{}
	for line := range strings.Lines(strings.ToLower(text)) {
		if words := strings.Fields(line); len(words) > 1 {
			stated[words[0]] = words[1]
		}
	}
	units = map[string]string{"meters": "m", "feet": "ft", "dd": formats.Degrees}[stated["units"]]
	zone, _ := strconv.Atoi(stated["zone"])
	shift, _ := number([]byte(stated["yshift"]))
	switch {
	case stated["datum"] != "wgs84":
	case stated["projection"] == "geographic" && units == formats.Degrees:
		return "EPSG:4326", units
	case stated["projection"] != "utm" || units != "m" || zone == 0 || max(zone, -zone) > 60:
	case zone < 0 || shift == 1e7:
		return fmt.Sprint("EPSG:", 32700+max(zone, -zone)), units
	case shift == 0:
		return fmt.Sprint("EPSG:", 32600+zone), units
	}
	return strings.Join(strings.Fields(text), " "), units
}
