// Package install takes a plugin block to a program that can be run: it fetches
// the source, holds it to the lock file, and builds it.
package install

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/thalweg/thalweg/dsl"
)

// Source says where a plugin comes from.
type Source struct {
	// Dir is a local plugin's folder, and URL is that of one to be fetched. A bare command has neither.
	Dir, URL string
	// Revision is set for a git repository.
	Revision string
	Folder   string
	Command  []string
	Python   string
	// base is the spec's folder, if a relative command or repository needs it.
	base string
}

// NewSource reads the settings of a plugin block that lies in a folder.
func NewSource(dir string, settings *dsl.Settings) (*Source, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	given := settings.Text("source")
	s := &Source{Revision: settings.Text("revision"), Folder: cmp.Or(settings.Text("folder"), "."), Command: settings.Texts("command"),
		Python: cmp.Or(settings.Text("python"), os.Getenv("THALWEG_PYTHON"))}
	if strings.ContainsRune(settings.Text("python"), filepath.Separator) {
		s.Python = within(dir, s.Python)
	}
	isWeb := strings.HasPrefix(given, "https://") || strings.HasPrefix(given, "http://")
	switch {
	case given == "" && len(s.Command) == 0:
		return nil, errors.New("a plugin needs a source or a command")
	case !filepath.IsLocal(s.Folder):
		return nil, dsl.Errorf("folder", "folder must lie within the source")
	case given == "" && s.Revision != "":
		return nil, dsl.Errorf("revision", "a revision needs a source: the git repository")
	case strings.HasPrefix(s.Revision, "-"):
		return nil, dsl.Errorf("revision", "%q is not a tag, branch or commit", s.Revision)
	case given == "":
		s.base = dir
	case s.Revision != "":
		if s.URL = given; !strings.Contains(given, ":") {
			s.base = dir
		}
	case isWeb && !strings.HasSuffix(given, ".git"):
		s.URL = given
	case strings.Contains(given, "://") || strings.HasPrefix(given, "git@"):
		return nil, dsl.Errorf("source", "a git repository needs a revision: a tag, branch or commit")
	default:
		s.Dir = filepath.Join(within(dir, given), s.Folder)
		if info, err := os.Stat(s.Dir); err != nil || !info.IsDir() {
			return nil, dsl.Errorf("source", "there is no folder %s", s.Dir)
		}
	}
	return s, nil
}

func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// public is the URL without its credentials and signed query, for messages and the lock file.
func (s *Source) public() string {
	parsed, err := url.Parse(s.URL)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return s.URL
	}
	parsed.User, parsed.RawQuery = nil, ""
	return parsed.String()
}

func (s *Source) queryDigest() string {
	if _, query, ok := strings.Cut(s.URL, "?"); ok {
		return digest(query)
	}
	return ""
}
