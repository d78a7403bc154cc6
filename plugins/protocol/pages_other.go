//go:build !linux

package protocol

func preferHugePages([]byte) {}
