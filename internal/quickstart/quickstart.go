// Package quickstart postpones the first garbage collection for the program that imports it.
//
// Kubernetes' packages allocate 3 MB as they initialize, which would cause two collections in a
// command that is about to exit. Go initializes packages in the order of their paths where it can,
// so this one runs before those.
package quickstart

import (
	"runtime"
	"runtime/debug"
)

// firstCollectionPercent makes the first collection wait for 12 MB of heap, not 4.
const firstCollectionPercent = 300

func init() {
	usual := debug.SetGCPercent(firstCollectionPercent)
	// The first collection frees this object, which restores the usual setting for the rest of a long run.
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
