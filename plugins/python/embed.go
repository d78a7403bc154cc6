// Package python carries the Python SDK, so that a Python plugin runs without installing it.
package python

import (
	"embed"
	"strings"
)

// SDK holds the package thalweg as pip installs it, and launch.py, which runs a plugin with it.
//
//go:embed launch.py pyproject.toml requirements.txt thalweg/*.py thalweg/*.pyi thalweg/py.typed
var SDK embed.FS

// Requirements are the packages that the SDK needs, as pip takes them.
func Requirements() []string {
	text, _ := SDK.ReadFile("requirements.txt")
	return strings.Fields(string(text))
}
