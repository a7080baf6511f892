// Package remedy attaches the next step to an error, for the operator who reads it.
package remedy

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
)

// RunAsRoot is the next step for every error of which NeedsRoot is true.
const RunAsRoot = "run this as root"

type advised struct {
	error
	next string
}

func (a advised) Unwrap() error { return a.error }

// final is a next step that callers cannot replace.
type final struct{ advised }

// With returns err with the next step attached. The step may have several lines, with at most one command on each. Text
// from outside the program must therefore go through Quote or api.Line, or it could forge a line.
//
// A step is printed after "to fix it:". If it is not a fix, begin it with its purpose, as in "to see why:  COMMAND".
func With(err error, next string) error {
	if err == nil {
		return nil
	}
	return advised{err, next}
}

// Final is With for code that knows the exact cause. Its step wins over the more general ones that callers attach.
func Final(err error, next string) error {
	if err == nil {
		return nil
	}
	return final{advised{err, next}}
}

// Of returns the next step for err: a Final one, or else RunAsRoot if that would help, or else the
// outermost that is attached. It returns "" if there is none.
func Of(err error) string {
	if found, ok := errors.AsType[final](err); ok {
		return found.next
	}
	if NeedsRoot(err) {
		return RunAsRoot
	}
	found, _ := errors.AsType[advised](err)
	return found.next
}

// NeedsRoot reports whether err is the system's refusal of access to a process that is not root.
func NeedsRoot(err error) bool {
	if err == nil || os.Geteuid() == 0 {
		return false
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(pathErr, fs.ErrPermission) {
		return true
	}
	// Some errors quote their cause without wrapping it, so that callers cannot mistake it for their own.
	return strings.HasSuffix(err.Error(), ": "+syscall.EACCES.Error())
}
