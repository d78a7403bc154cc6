package vic

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/thalweg/thalweg/dsl"
)

const day = 86400

// section is the lines of a global parameter file by their first word, in capitals.
type section map[string]*line

// global is a run's settings. Like a line, it keeps its first fault.
type global struct {
	section
	settings *dsl.Settings
	// forcings has the lines after FORCING1 and after FORCING2.
	forcings []*forcing
	err      error
}

func readGlobal(settings *dsl.Settings) (*global, error) {
	g := &global{section: section{}, settings: settings}
	own := &forcing{section: section{}}
	err := eachLine(settings.Path("path"), func(l *line) bool {
		key := strings.ToUpper(l.words[0])
		if len(l.words) < 2 {
			l.fail("%s has no value. A line of the global parameter file is a name and its value", l.words[0])
		} else if key == "FORCE_TYPE" {
			own.columns = append(own.columns, l)
		} else if (key == "FORCING1" || key == "FORCING2") && !strings.EqualFold(l.words[1], "FALSE") {
			if own.key != "" {
				own = &forcing{section: section{}}
			}
			own.key, g.forcings = key, append(g.forcings, own)
		}
		g.section[key], own.section[key] = l, l
		return true
	})
	if err == nil && g.forcings == nil {
		err = errors.New("the file names no FORCING1, so it is not a global parameter file of VIC's classic driver")
	}
	if err != nil {
		return nil, err
	}
	g.require("NLAYER", "only three soil layers are modelled", "3")
	g.require("CALENDAR", "only the usual calendar is read", "STANDARD", "GREGORIAN", "PROLEPTIC_GREGORIAN")
	g.require("ALMA_INPUT", "forcing is read in mm per step, degC and kPa", "FALSE")
	g.require("BASEFLOW", "it is ARNO or NIJSSEN2001", "ARNO", "NIJSSEN2001")
	g.require("LAI_SRC", "leaf area is read from the library or the vegetation file", "FROM_VEGLIB", "FROM_VEGPARAM", "LAI_FROM_VEGLIB", "LAI_FROM_VEGPARAM")
	g.require("ALB_SRC", "albedo is read from the library or the vegetation file", "FROM_VEGLIB", "FROM_VEGPARAM")
	return g, g.err
}

// word is a setting in capitals, or empty.
func (s section) word(key string) string {
	if s[key] == nil {
		return ""
	}
	return strings.ToUpper(s[key].words[1])
}

func (s section) isOn(key string) bool { return s.word(key) == "TRUE" }

func (g *global) require(key, why string, choices ...string) {
	if l := g.section[key]; l != nil && !slices.Contains(choices, g.word(key)) {
		l.fail("%s is %s, but %s", key, l.words[1], why)
		g.err = cmp.Or(g.err, l.err)
	}
}

// needed marks a setting that has no default.
const needed = -1

func (g *global) whole(from section, key string, usual, low, high int) int {
	l := from[key]
	if l == nil {
		if usual == needed {
			g.err = cmp.Or(g.err, fmt.Errorf("the global parameter file has no %s, which VIC 5 needs", key))
		}
		return max(usual, low)
	}
	value := l.whole(2, key, low, high)
	g.err = cmp.Or(g.err, l.err)
	return value
}

// date reads the settings that end in YEAR, MONTH, DAY and SEC, as seconds since 1970.
func (g *global) date(from section, prefix string) int {
	date := g.whole(from, prefix+"DAY", needed, 1, 31)
	at := time.Date(g.whole(from, prefix+"YEAR", needed, 1, 9999), time.Month(g.whole(from, prefix+"MONTH", needed, 1, 12)), date, 0, 0, 0, 0, time.UTC)
	if at.Day() != date {
		g.err = cmp.Or(g.err, fmt.Errorf("%sMONTH has no day %d", prefix, date))
	}
	return int(at.Unix()) + g.whole(from, prefix+"SEC", 0, 0, day-1)
}

// span is when the run starts, and when its last step ends.
func (g *global) span() (start, end int) {
	start = g.date(g.section, "START")
	if g.section["NRECS"] != nil {
		end = start + g.whole(g.section, "NRECS", needed, 1, 1e9)*day/g.whole(g.section, "MODEL_STEPS_PER_DAY", needed, 1, 1440)
	} else {
		end = g.date(g.section, "END") + day
	}
	if end <= start {
		g.err = cmp.Or(g.err, errors.New("the run ends before it starts"))
	}
	return start, end
}

// path is the file that a setting of the stage gives or, without that, the last word of a line.
func (g *global) path(setting, key string) string {
	if g.settings.Has(setting) {
		return g.settings.Path(setting)
	}
	l := g.section[key]
	if l == nil {
		g.err = cmp.Or(g.err, fmt.Errorf("the global parameter file has no %s. Add it, or give %s here", key, setting))
		return ""
	}
	path := l.words[len(l.words)-1]
	if !filepath.IsAbs(path) {
		path = filepath.Dir(g.settings.Path("path")) + string(filepath.Separator) + path
	}
	if _, err := os.Stat(path); err != nil && !strings.HasPrefix(key, "FORCING") || strings.Contains(path, "${") {
		l.fail("there is no file %s. Paths start at this file's folder; mend it there, or give %s here", l.words[len(l.words)-1], setting)
		g.err = cmp.Or(g.err, l.err)
	}
	return path
}

// unmodelled lists the options that are on, and that the model does not have.
func (g *global) unmodelled() []string {
	options := []string{"FULL_ENERGY", "FROZEN_SOIL", "LAKES", "CARBON", "BLOWING", "CORRPREC", "SPATIAL_SNOW", "COMPUTE_TREELINE", "FCAN_SRC", "INIT_STATE", "CONSTANTS"}
	return slices.DeleteFunc(options, func(key string) bool { return slices.Contains([]string{"", "FALSE", "FROM_DEFAULT"}, g.word(key)) })
}
