//go:build purego || !amd64

package kernel

func vectorTiers() []*tier { return nil }
