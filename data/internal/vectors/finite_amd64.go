package vectors

// finitePrefix is finitePrefixGo in SSE2, which every amd64 processor has.
//
//go:noescape
func finitePrefix(v []float32) int
