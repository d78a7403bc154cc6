package dsl

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/zclconf/go-cty/cty"
)

// Hidden stands where a sensitive value would be shown.
const Hidden = "(sensitive)"

// Text this long is not met by chance, so it is hidden even within other words.
const distinctive = 6

var word = regexp.MustCompile(`\d+(\.\d+)?e[-+]?\d+\b|\d+\.\d+|[\pL\pN]+`)

// Secrets are the sensitive values that evaluating a spec has met. The evaluator knows what is made
// of them. These are for the messages of stages and plugins, in which they can only be looked for.
type Secrets struct {
	mu sync.Mutex
	// variables spells the value of each sensitive variable of the root module.
	variables map[string]string
	// whole is the distinctive text in any sensitive variable. Phrases are hidden anywhere, and words where they stand alone.
	whole, phrases, words map[string]bool
	replacer              *strings.Replacer
}

func newSecrets() *Secrets {
	return &Secrets{variables: map[string]string{}, whole: map[string]bool{}, phrases: map[string]bool{}, words: map[string]bool{}}
}

// leaves calls visit with each string and number within a value.
func leaves(value cty.Value, visit func(cty.Value)) {
	if isSequence(value) || isObject(value) {
		for _, item := range value.Elements() {
			leaves(item, visit)
		}
	} else if value.IsKnown() && !value.IsNull() && (value.Type() == cty.String || value.Type() == cty.Number) {
		visit(value)
	}
}

func (s *Secrets) addVariable(value cty.Value) {
	s.mu.Lock()
	defer s.mu.Unlock()
	leaves(value, func(leaf cty.Value) {
		s.add(leaf)
		if leaf.Type() != cty.String {
			return
		}
		text := strings.TrimSpace(leaf.AsString())
		if len(text) >= distinctive {
			s.whole[text] = true
		}
		for _, part := range word.FindAllString(text, -1) { // a message may quote only part of a URL
			if isProse := strings.Trim(part, "abcdefghijklmnopqrstuvwxyz") == ""; len(part) >= pick(isProse, 2*distinctive, distinctive) {
				s.words[part] = true
			}
		}
	})
}

// addDerived notes the text that a function has made of a sensitive value. Scraps would hide more of a message than of a secret.
func (s *Secrets) addDerived(value cty.Value) {
	s.mu.Lock()
	defer s.mu.Unlock()
	leaves(value, func(leaf cty.Value) {
		if leaf.Type() == cty.String && len(leaf.AsString()) >= 4 {
			s.add(leaf)
		}
	})
}

func (s *Secrets) addNumber(number float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.add(cty.NumberFloatVal(number))
}

func (s *Secrets) add(leaf cty.Value) {
	if leaf.Type() == cty.Number {
		number, _ := asNumber(leaf)
		for _, format := range []byte("fg") {
			s.words[strconv.FormatFloat(math.Abs(number), format, -1, 64)] = true
		}
		return
	}
	text := strings.TrimSpace(leaf.AsString())
	if len(text) < distinctive && word.FindString(text) == text {
		s.words[text] = true
		return
	}
	quoted := strconv.Quote(text)
	for _, spelling := range []string{text, quoted[1 : len(quoted)-1], url.QueryEscape(text), url.PathEscape(text)} {
		s.phrases[spelling], s.replacer = true, nil
	}
}

// Any reports whether there are any.
func (s *Secrets) Any() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.phrases)+len(s.words) > 0
}

// Scrub hides them in a message.
func (s *Secrets) Scrub(message string) string {
	if !s.Any() {
		return message
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	const mark = "\uffff" // no word, so what has been hidden is not looked at again
	if s.replacer == nil {
		var pairs []string
		for _, phrase := range slices.SortedFunc(maps.Keys(s.phrases), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }) {
			pairs = append(pairs, phrase, mark)
		}
		s.replacer = strings.NewReplacer(pairs...)
	}
	message = word.ReplaceAllStringFunc(s.replacer.Replace(message), func(found string) string {
		return pick(s.words[found], mark, found)
	})
	if strings.Contains(message, mark) { // what is nearly a secret may be the one that was meant
		message, _, _ = strings.Cut(message, " Did you mean")
	}
	return strings.ReplaceAll(message, mark, Hidden)
}

// ShowIn reports whether a record, written as JSON, would spell out the text of a sensitive variable.
func (s *Secrets) ShowIn(record any) bool {
	text, _ := json.Marshal(record)
	s.mu.Lock()
	defer s.mu.Unlock()
	for secret := range s.whole {
		if quoted, _ := json.Marshal(secret); strings.Contains(string(text), string(quoted[1:len(quoted)-1])) {
			return true
		}
	}
	return false
}

// Variables spells the value of each sensitive variable of the root module, for hashing.
func (s *Secrets) Variables() map[string]string { return s.variables }
