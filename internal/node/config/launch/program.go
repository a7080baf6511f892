package launch

import (
	"bytes"
	"path"
	"regexp"
)

// kubeletName matches kubelet, kubelet.real and kubelet-1.34.3, but not kubelet.sh or kubelet-wrapper.
var kubeletName = regexp.MustCompile(`^kubelet([._-](real|bin|orig|original|distrib|v?[0-9].*))?$`)

// kubeletArguments reports whether a program is the kubelet, going by its name.
func kubeletArguments(program string, args []string) ([]string, bool) {
	if path.Base(program) == "hyperkube" && len(args) > 0 && args[0] == "kubelet" {
		return args[1:], true
	}
	return args, kubeletName.MatchString(path.Base(program))
}

// locate returns the file that systemd would run for program, or "" if there is none. A root directory need not hold it.
func (r *reading) locate(program string) string {
	dirs := []string{"/"}
	if !path.IsAbs(program) {
		dirs = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}
	}
	for _, dir := range dirs {
		if info, err := r.root.Stat(path.Join(dir, program)); err == nil && info.Mode().IsRegular() {
			return path.Join(dir, program)
		}
	}
	return ""
}

// isScript reports whether program begins with "#!".
func (r *reading) isScript(program string) bool {
	data, _ := r.root.ReadFile(r.locate(program)) // a real kubelet exceeds the size limit, and is not read
	return bytes.HasPrefix(data, []byte("#!"))
}
