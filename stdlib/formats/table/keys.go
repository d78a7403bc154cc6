package table

import (
	"slices"
	"sync"
)

// codedKey is a text key of a long table, held as a number for each row. As
// strings, it would take more memory than the dataset that it indexes.
type codedKey struct {
	codes []int32

	lock   sync.Mutex
	codeOf map[string]int32
	texts  []string
}

// code gives a text's number. A worker passes a cache of its own, so that it seldom waits.
func (k *codedKey) code(field []byte, cache map[string]int32) int32 {
	code, ok := cache[string(field)]
	if ok {
		return code
	}
	text := cleanText(field)
	k.lock.Lock()
	defer k.lock.Unlock()
	if code, ok = k.codeOf[text]; !ok {
		code = int32(len(k.texts))
		k.codeOf[text], k.texts = code, append(k.texts, text)
	}
	cache[string(field)] = code
	return code
}

// firstGap is the first row without a text, or -1.
func (k *codedKey) firstGap() int {
	if code, ok := k.codeOf[""]; ok {
		return slices.Index(k.codes, code)
	}
	return -1
}

// locate is as the function of that name. Its places may be the codes themselves, for the first key.
func (k *codedKey) locate(places []int32, first bool) []string {
	used := make([]bool, len(k.texts)) // a blank row may have left a text
	for _, code := range k.codes {
		used[code] = true
	}
	distinct := slices.DeleteFunc(slices.Clone(k.texts), func(text string) bool { return !used[k.codeOf[text]] })
	slices.Sort(distinct)
	rank := make([]int32, len(k.texts))
	for at, text := range distinct {
		rank[k.codeOf[text]] = int32(at)
	}
	for row, code := range k.codes {
		if first {
			places[row] = 0
		}
		places[row] = places[row]*int32(len(distinct)) + rank[code]
	}
	return distinct
}
