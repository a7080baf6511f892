// Package remedy attaches the next step to an error, for the operator who reads it.
package remedy

import "errors"

type advised struct {
	error
	next string
}

func (a advised) Unwrap() error { return a.error }

// With returns err with the next step attached. The step may span lines, one command on each.
func With(err error, next string) error {
	if err == nil {
		return nil
	}
	return advised{err, next}
}

// Of returns the outermost next step attached to err, or "".
func Of(err error) string {
	found, _ := errors.AsType[advised](err)
	return found.next
}
