//go:build !purego

package kernel

// Every arm64 CPU that Go supports has NEON.
func vectorTiers() []*tier { return []*tier{&neon} }
