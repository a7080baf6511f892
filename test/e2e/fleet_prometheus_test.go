//go:build e2e || soak

package e2e

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// packagedProgram returns a program from PATH, or else unpacks its Debian package into a temporary
// folder. Installing the package would start a server on this machine.
func packagedProgram(t *testing.T, debianPackage, program string) string {
	t.Helper()
	if path, err := exec.LookPath(program); err == nil {
		return path
	}
	unpack := exec.Command("sh", "-ec", `apt-get -qq download "$0" || { apt-get -qq update; apt-get -qq download "$0"; }; dpkg -x ./*.deb .`, debianPackage)
	unpack.Dir = t.TempDir()
	if out, err := unpack.CombinedOutput(); err != nil {
		t.Fatalf("this test needs %s, and cannot unpack the package %s: %v\n%s", program, debianPackage, err, out)
	}
	return filepath.Join(unpack.Dir, "usr/bin", program)
}
