// Package fault tells errors that the caller can mend, such as a wrong flag or
// a malformed file, from failures of the program or the machine.
package fault

import (
	"errors"
	"fmt"
)

// ErrBadInput matches, under errors.Is, every error from Badf.
var ErrBadInput = errors.New("bad input")

type badInput struct{ error }

func (badInput) Is(target error) bool { return target == ErrBadInput }

func (e badInput) Unwrap() error { return e.error }

// BadInput lets programs outside this module recognise the error through an
// interface of their own.
func (badInput) BadInput() bool { return true }

// Badf formats an error as fmt.Errorf does and marks it as bad input.
func Badf(format string, args ...any) error {
	return badInput{fmt.Errorf(format, args...)}
}

// IsBad reports whether err, or an error that it wraps, came from Badf.
func IsBad(err error) bool { return errors.Is(err, ErrBadInput) }
