//go:build e2e || soak

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// packagedProgram returns a program from PATH, or else unpacks its Debian package into a temporary
// directory. Installing the package would start a server on this machine.
func packagedProgram(t *testing.T, debianPackage, program string) string {
	t.Helper()
	if path, err := exec.LookPath(program); err == nil {
		return path
	}
	const script = `apt-get -qq download "$0" || { apt-get -qq update; apt-get -qq download "$0"; }; dpkg -x ./*.deb .`
	// This is the lock that the labs take for apt-get, in scripts/lab/deps.sh.
	unpack := exec.Command("flock", "/var/lib/apt", "sh", "-ec", script, debianPackage)
	unpack.Dir = t.TempDir()
	if out, err := unpack.CombinedOutput(); err != nil {
		t.Fatalf("this test needs %s, and cannot unpack the package %s: %v\n%s", program, debianPackage, err, out)
	}
	return filepath.Join(unpack.Dir, "usr/bin", program)
}

func helm(t *testing.T) string { return condaProgram(t, "kubernetes-helm=4.2.0", "helm") }

// condaProgram returns a program from PATH, or else from a package of conda-forge, which is kept for later runs.
func condaProgram(t *testing.T, condaPackage, program string) string {
	t.Helper()
	if path, err := exec.LookPath(program); err == nil {
		return path
	}
	cache, err := os.UserCacheDir()
	insist(t, err)
	prefix := filepath.Join(cache, "kubeadm-finalize", strings.ReplaceAll(condaPackage, "=", "-"))
	path := filepath.Join(prefix, "bin", program)
	if _, err := os.Stat(path); err == nil {
		return path
	}
	if out, err := exec.Command("micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", condaPackage).CombinedOutput(); err != nil {
		t.Fatalf("this test needs %s on the PATH, or micromamba to fetch it: %v\n%s", program, err, out)
	}
	return path
}
