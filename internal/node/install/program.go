package install

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	programName = "kubeadm-finalize"
	usualPlace  = "/usr/local/bin/" + programName
	// otherPlace is for systems such as Flatcar, whose /usr is read-only.
	otherPlace = "/opt/bin/" + programName
)

// searchPath is the PATH of the units.
var searchPath = []string{"/opt/bin", "/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/bin"}

// findProgram returns the binary that the units run, or "".
func findProgram(root hostfs.Root) string {
	for _, dir := range searchPath {
		file := path.Join(dir, programName)
		if info, err := root.Stat(file); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return file
		}
	}
	return ""
}

// wantProgram makes the units run exactly this binary. An older binary would silently ignore RenewalFile.
func (f *files) wantProgram(program []byte) error {
	entry := hostfs.Entry{Kind: hostfs.File, Mode: 0o755, Data: program}
	found := findProgram(f.Root)
	if found == "" {
		place := usualPlace
		if usr, err := f.Root.HostPath("/usr"); err == nil && errors.Is(unix.Access(usr, unix.W_OK), unix.EROFS) {
			place = otherPlace
		}
		f.wantAnyway(place, entry)
		return nil
	}
	theirs, err := f.Root.ReadFileUpTo(found, maxProgram)
	switch resolved, _ := f.Root.Resolve(found); {
	case err != nil || slices.Equal(theirs, program):
		return err
	case resolved != usualPlace && resolved != otherPlace && !f.isOurs(found, sum(theirs)):
		return remedy.With(fmt.Errorf("the systemd units would run %s, which is not the build that you are running, and seems to belong to a package", found),
			"upgrade or remove that package, then run this again")
	}
	f.wantAnyway(found, entry)
	return nil
}

// removeProgram leaves a binary that somebody has put in place themselves.
func (f *files) removeProgram() {
	for _, file := range []string{usualPlace, otherPlace} {
		if f.record.Written[file] != nil {
			f.remove(file)
		}
	}
}
