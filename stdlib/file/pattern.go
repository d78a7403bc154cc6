package file

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
)

// found is the files that a path stands for.
type found struct {
	// names are the placeholders in the path.
	names   []string
	matches []match
	// labels has, for each placeholder that makes a dimension, what it matched in each file.
	labels []*plugins.Variable
}

type match struct {
	path string
	// values holds what each placeholder matched.
	values []string
	// arrayName names the array of a .npy file.
	arrayName string
}

// files lists what is read for the match, labelled with all that its name contributes.
func (m match) files(names []string) []plugins.File {
	label := m.arrayName + strings.ToLower(filepath.Ext(m.path))
	for i, name := range names {
		label += fmt.Sprintf(" %s=%q", name, m.values[i])
	}
	files := []plugins.File{{Path: m.path, Label: label}}
	if path := m.projection(); path != "" {
		files = append(files, plugins.File{Path: path, Label: "projection of " + label})
	}
	return files
}

// find lists the files that a path or pattern matches, in the order of their names.
func find(path string) (*found, error) {
	placeholder := regexp.MustCompile(`\{([\pL_][\pL\pN_]*)\}`)
	// Braces in the name of a folder that exists, such as the spec's own, are not placeholders.
	root, rest := path, []string(nil)
	for placeholder.MatchString(root) && !exists(root) {
		root, rest = filepath.Dir(root), append([]string{filepath.Base(root)}, rest...)
	}
	if rest == nil {
		return findOne(path)
	}
	f := &found{matches: []match{{path: root, arrayName: formats.DefaultName}}}
	for i, part := range rest {
		if err := f.descend(part, placeholder, i < len(rest)-1); err != nil {
			return nil, dsl.Errorf("path", "%v", err)
		}
	}
	if len(f.matches) == 0 {
		return nil, dsl.Errorf("path", "no file matches %s", path)
	}
	return f, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func findOne(path string) (*found, error) {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		entries, err := os.ReadDir(filepath.Dir(path))
		if err != nil {
			return nil, dsl.Errorf("path", "there is no folder %s to hold %s", filepath.Dir(path), filepath.Base(path))
		}
		var names []string
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		return nil, dsl.NoSuch("path", "the folder "+filepath.Dir(path), "file", filepath.Base(path), names)
	case err != nil:
		return nil, dsl.Errorf("path", "%v", err)
	case !info.Mode().IsRegular():
		return nil, dsl.Errorf("path", "%s is not a file. To read the files of a folder, write a pattern such as {name}.csv", path)
	}
	m := match{path: path, arrayName: formats.DefaultName}
	if stem, ok := strings.CutSuffix(filepath.Base(path), ".npy"); ok && stem != "" {
		m.arrayName = stem
	}
	return &found{matches: []match{m}}, nil
}

// descend replaces each match, a folder, by those of its entries that fit one part of the pattern.
func (f *found) descend(part string, placeholder *regexp.Regexp, wantFolder bool) error {
	var slots []int
	for _, groups := range placeholder.FindAllStringSubmatch(part, -1) {
		if !slices.Contains(f.names, groups[1]) {
			f.names = append(f.names, groups[1])
		}
		slots = append(slots, slices.Index(f.names, groups[1]))
	}
	literals := placeholder.Split(part, -1)
	for i, literal := range literals {
		literals[i] = regexp.QuoteMeta(literal)
	}
	pattern, err := regexp.Compile("^" + strings.Join(literals, "(.+)") + "$")
	if err != nil {
		return err
	}
	var deeper []match
	for _, parent := range f.matches {
		entries, err := os.ReadDir(parent.path)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			groups := pattern.FindStringSubmatch(entry.Name())
			if groups == nil || isLitter(entry.Name()) && !isLitter(part) {
				continue
			}
			m := match{filepath.Join(parent.path, entry.Name()), slices.Clone(parent.values), formats.DefaultName}
			info, err := os.Stat(m.path)
			if err != nil {
				return err
			}
			fits := wantFolder && info.IsDir() || !wantFolder && info.Mode().IsRegular()
			for i, slot := range slots {
				if slot == len(m.values) {
					m.values = append(m.values, groups[i+1])
				}
				fits = fits && m.values[slot] == groups[i+1]
			}
			if fits {
				deeper = append(deeper, m)
			}
		}
	}
	f.matches = deeper
	return nil
}

// isLitter recognises hidden files and the locks that spreadsheet programs leave beside open files.
func isLitter(name string) bool { return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") }
