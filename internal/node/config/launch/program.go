package launch

import (
	"bytes"
	"path"
	"regexp"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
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

// isScript reports whether program begins with "#!". A root directory need not hold the program at all.
func (r *reading) isScript(program string) bool {
	if !path.IsAbs(program) {
		for _, dir := range []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"} {
			if r.root.Exists(path.Join(dir, program)) {
				return r.isScript(path.Join(dir, program))
			}
		}
		return false
	}
	program = path.Clean(program)
	if info, err := r.root.Stat(program); err != nil || info.Size() > hostfs.MaxFileSize {
		return false
	}
	data, _ := r.root.ReadFile(program)
	return bytes.HasPrefix(data, []byte("#!"))
}
