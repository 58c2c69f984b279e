//go:build !linux

package kernel

func preferHugePages([]float32) {}

func populate([]float32) {}
