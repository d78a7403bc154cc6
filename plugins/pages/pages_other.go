//go:build !linux

// Package pages advises the system on large arrays.
package pages

// PreferHuge does nothing here.
func PreferHuge[T byte | int | float32 | float64]([]T) {}
