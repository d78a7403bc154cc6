package kernel

import "unsafe"

// Convert copies numbers from one precision to the same or the other.
func Convert[To, From Float](to []To, from []From) {
	to, done := to[:len(from)], 0
	switch into, source := unsafe.Pointer(unsafe.SliceData(to)), unsafe.Pointer(unsafe.SliceData(from)); {
	case unsafe.Sizeof(To(0)) == unsafe.Sizeof(From(0)):
		done = copy(to, unsafe.Slice((*To)(source), len(from)))
	case len(from) >= Pad:
		done = convertVectors(into, source, len(from), unsafe.Sizeof(To(0)) == 4)
	}
	for i, value := range from[done:] {
		to[done+i] = To(value)
	}
}
