// Package seeded turns a spec's seed into random streams.
package seeded

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
)

// New gives the stream of a seed for one purpose. Those of other seeds or purposes are unrelated to it.
func New(seed int, purpose ...any) *rand.Rand {
	sum := sha256.Sum256(fmt.Append(nil, seed, purpose))
	return rand.New(rand.NewPCG(binary.LittleEndian.Uint64(sum[:]), binary.LittleEndian.Uint64(sum[8:])))
}
