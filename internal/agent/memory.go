package agent

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/unix"
)

// ReleaseMemory gives back what an idle agent does not need. If that fails, the agent is merely larger.
func ReleaseMemory() {
	debug.FreeOSMemory() // the runtime would sit on a check's garbage for the whole interval

	// The kernel maps the program's code in large pieces, which leaves most of it resident though little
	// of it runs. Code is never written, so it is safe to unmap: what is needed again comes from the page cache.
	here, _, _, _ := runtime.Caller(0)
	mappings, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(mappings)) {
		var start, end uintptr
		if _, err := fmt.Sscanf(line, "%x-%x r-xp ", &start, &end); err == nil && start <= here && here < end {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}
