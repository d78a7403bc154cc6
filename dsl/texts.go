package dsl

import "maps"

// Texts gives the text of every file that loading and evaluating the spec have read so far, by its path.
func (s *Spec) Texts() map[string]string {
	texts := maps.Clone(s.texts)
	for name, file := range s.Files {
		texts[name] = string(file.Bytes)
	}
	return texts
}
