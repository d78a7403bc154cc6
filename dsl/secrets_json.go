package dsl

import "encoding/json"

// MarshalJSON writes the secrets in the clear, for a process that must hide them too.
func (s *Secrets) MarshalJSON() ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return json.Marshal([]map[string]bool{s.whole, s.phrases, s.words})
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (s *Secrets) UnmarshalJSON(text []byte) error {
	return json.Unmarshal(text, &[]any{&s.whole, &s.phrases, &s.words})
}
