package sink

import "io"

// Positioned lets Arrow's file writer, which seeks only to learn where it is,
// write to w. Its writes never fail: firstError returns what w reported.
func Positioned(w io.Writer) (positioned io.WriteSeeker, firstError func() error) {
	t := &tracked{w: w}
	return t, func() error { return t.err }
}
