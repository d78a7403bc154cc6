package runtime

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/runtime/store"
)

// identify works out the node's recipe and key.
func (p *Plan) identify(node *Node) (err error) {
	recipe := &node.Recipe
	*recipe = store.Recipe{Kind: node.Schema.Kind, Type: node.Schema.Type, Settings: node.Settings}
	if writer, ok := node.Type.(plugins.FileWriter); ok {
		node.Destination = writer.Destination(node.Settings)
		recipe.Extension = strings.ToLower(filepath.Ext(node.Destination))
	}
	if p.Store == nil {
		node.Key = fmt.Sprintf("%x", node.Address)
		return nil
	}
	for _, input := range node.Inputs {
		if !input.IsStage() {
			if recipe.Declared == nil {
				recipe.Declared = map[string]*dsl.Settings{}
			}
			recipe.Declared[input.Key] = input.Settings
			maps.Copy(recipe.Declared, input.Recipe.Declared)
		}
	}
	if recipe.Code, err = Build(); err != nil {
		return err
	}
	if plugin, ok := node.Type.(plugins.Versioned); ok {
		recipe.Code += "+" + plugin.Identity()
	}
	if recipe.Inputs = p.files[node.Address]; recipe.Inputs == nil {
		if recipe.Inputs, err = hashInputs(node); err != nil {
			return err
		}
		p.files[node.Address] = recipe.Inputs
	}
	if err := p.vouchFor(node); err != nil {
		return err
	}
	first, err := keyOf(recipe)
	if err != nil {
		return err
	}
	if node.IsStage() && !p.replaced[first] && matchesAny(node.Address, p.Replace) {
		p.generations[first]++
		p.replaced[first] = true
	}
	if p.replaced[first] {
		node.replaces = first
	}
	if recipe.Generation, node.Key = p.generations[first], first; recipe.Generation > 0 {
		node.Key, err = keyOf(recipe)
	}
	return err
}

func hashInputs(node *Node) ([]store.Input, error) {
	reader, ok := node.Type.(plugins.FileReader)
	if !ok {
		return nil, nil
	}
	files, err := reader.Files(node.Settings)
	if err != nil {
		return nil, err
	}
	inputs := make([]store.Input, len(files))
	for i, file := range files {
		sum, err := store.Fingerprint(file.Path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, dsl.Errorf("path", "there is no file %s", file.Path)
		} else if err != nil {
			return nil, dsl.Errorf("path", "%v", err)
		}
		inputs[i] = store.Input{File: file, SHA256: sum}
	}
	return inputs, nil
}

// keyOf hashes what a recipe means: not the names of blocks, nor where files lie.
func keyOf(recipe *store.Recipe) (string, error) {
	meaning := []any{recipe.Kind, recipe.Type, recipe.Code, recipe.Settings, recipe.Extension, recipe.Generation}
	for _, input := range recipe.Inputs {
		meaning = append(meaning, input.Label, input.SHA256)
	}
	text, err := dsl.Meaning(meaning)
	return fmt.Sprintf("%x", sha256.Sum256(text)), err
}
