package hostfs

import "fmt"

// WithTrace returns a root that calls say with a description of each read. The description never includes the file's
// content.
func (r Root) WithTrace(say func(text string)) Root {
	r.trace = say
	return r
}

// traceRead describes a read that has failed, or that has returned count units, such as bytes.
func (r Root) traceRead(path string, count int, unit string, err error) {
	switch {
	case r.trace == nil || path == "":
	case err != nil:
		r.trace(fmt.Sprintf("%s: %v", path, cause(err)))
	default:
		r.trace(fmt.Sprintf("%s: %d %s", path, count, unit))
	}
}

func (r Root) traceEntry(path string, entry Entry, err error) {
	switch {
	case r.trace == nil:
	case err == nil && entry.Kind == Link:
		r.trace(fmt.Sprintf("%s: a link to %s", path, entry.Target))
	default:
		r.traceRead(path, len(entry.Data), "bytes", err)
	}
}
