package dsl

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// Error is a mistake in one setting of a block. Types return it, alone or
// joined with others by errors.Join, and the spec's line is quoted for them.
type Error struct {
	// Setting names the attribute or nested block; if empty, the whole block is meant.
	Setting string `json:"setting,omitempty"`
	// Name, if set, is the name or string within the setting that is at fault.
	Name    string `json:"name,omitempty"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Mistakes takes joined errors apart, each with its whole message and the setting that it names, if any.
func Mistakes(err error) (list []*Error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, each := range joined.Unwrap() {
			list = append(list, Mistakes(each)...)
		}
		return list
	}
	flat := Error{}
	if located, ok := errors.AsType[*Error](err); ok {
		flat = *located
	}
	flat.Message = err.Error()
	return []*Error{&flat}
}

// Errorf reports a mistake in a setting.
func Errorf(setting, format string, args ...any) error {
	return &Error{Setting: setting, Message: fmt.Sprintf(format, args...)}
}

// NoSuch reports a name in a setting that is not among the valid ones. The
// message reads "<owner> has no <what> "name"", with the nearest valid name.
func NoSuch(setting, owner, what, name string, valid []string) error {
	return &Error{setting, name, fmt.Sprintf("%s has no %s %q. %s", owner, what, name, Suggest(name, valid))}
}

// Suggest is a sentence that offers the valid name nearest to a wrong one, or
// lists the valid names if none is near.
func Suggest(name string, valid []string) string {
	if before, after, ok := strings.Cut(name, "-"); ok && slices.Contains(valid, before) && !slices.Contains(valid, strings.ReplaceAll(name, "-", "_")) {
		return fmt.Sprintf("A minus needs spaces, or it is part of the name: write %s - %s.", before, strings.ReplaceAll(after, "-", " - "))
	}
	if name == "π" {
		return "Write pi."
	}
	best, least := "", 2+len(name)/4
	for _, candidate := range slices.Sorted(slices.Values(valid)) {
		distance := levenshtein.Distance(strings.ToLower(name), strings.ToLower(candidate), nil)
		if distance <= least && distance < max(len(name), len(candidate)) && (best == "" || distance < least) {
			best, least = candidate, distance
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf("Did you mean %q?", best)
	case len(valid) == 0:
		return "There are none."
	}
	return "Choose from " + Listing(valid) + "."
}

// Counted writes a count with its noun: "1 gap", "2 gaps".
func Counted(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}

// Listing joins names for a message, cut short if there are many.
func Listing(names []string) string {
	const most = 16
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
