package runtime

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/runtime/store"
)

// saltedHash stands for a sensitive value where it has only to be compared.
func saltedHash(salt string, value []byte) string {
	hash := hmac.New(sha256.New, []byte(salt))
	hash.Write(value)
	return fmt.Sprintf("%s %.16x", dsl.Hidden, hash.Sum(nil))
}

// publicRecipe is a node's recipe as it may be stored and shown. The salt is the setting's place, so that runs can be compared.
func (p *Plan) publicRecipe(node *Node) *store.Recipe {
	if node.public != nil {
		return node.public
	}
	hide := func(name string, value any) any {
		if _, ok := value.(dsl.Path); ok {
			return dsl.Path(dsl.Hidden)
		}
		meaning, _ := dsl.Meaning(value)
		hidden := []any{saltedHash(fmt.Sprintln(p.Name, node.Address, name), meaning)}
		dsl.Walk(value, func(inner any) {
			if ref, ok := inner.(dsl.Ref); ok { // what a result rests on is no secret
				hidden = append(hidden, ref)
			}
		})
		if len(hidden) == 1 {
			return hidden[0]
		}
		return hidden
	}
	recipe := node.Recipe
	recipe.Settings, recipe.Declared = recipe.Settings.Public(hide), maps.Clone(recipe.Declared)
	for key, settings := range recipe.Declared {
		recipe.Declared[key] = settings.Public(hide)
	}
	if node.Settings.IsSensitive() {
		recipe.Inputs = slices.Clone(recipe.Inputs)
		for i, input := range recipe.Inputs {
			recipe.Inputs[i].File = plugins.File{Path: dsl.Hidden, Label: p.Spec.Secrets.Scrub(input.Label)}
		}
	}
	return &recipe
}

// concealChoices drops the defaults that were picked to suit sensitive settings, since they may follow from them.
func (p *Plan) concealChoices(node *Node) {
	if node.Settings.IsSensitive() || slices.ContainsFunc(node.Inputs, func(input *Node) bool { return !input.IsStage() && input.Settings.IsSensitive() }) {
		node.Description.Chosen, node.Description.Explain = nil, nil
	}
}

// conceal keeps sensitive values out of the manifest that a result is about to get.
func (p *Plan) conceal(node *Node, manifest *store.Manifest, result *plugins.Result) error {
	secrets := p.Spec.Secrets
	manifest.Recipe, manifest.ConfigApart, result.Summary = *p.publicRecipe(node), secrets.Any(), secrets.Scrub(result.Summary)
	if secrets.Any() && secrets.ShowIn([]any{manifest.Description, result.Values}) {
		return errors.New("the names, units or values of its result hold the text of a sensitive variable, so it was not stored")
	}
	return nil
}

// Conceal hides the sensitive settings of a plan that is only to be shown.
func (p *Plan) Conceal() {
	for _, node := range p.Nodes {
		node.Recipe = *p.publicRecipe(node)
		node.Settings = node.Recipe.Settings
	}
}
