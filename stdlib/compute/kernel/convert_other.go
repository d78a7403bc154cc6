//go:build !amd64

package kernel

import "unsafe"

func convertVectors(_, _ unsafe.Pointer, _ int, _ bool) int { return 0 }
