//go:build !amd64

package vectors

func finitePrefix(v []float32) int { return finitePrefixGo(v) }
