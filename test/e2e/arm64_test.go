//go:build soak

package e2e

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// TestDemoOnARM64 has the arm64 build repair the demo's node, under qemu-user. It needs no cluster.
func TestDemoOnARM64(t *testing.T) {
	inRepository := func(args ...string) string {
		t.Helper()
		command := exec.Command("env", args...)
		command.Dir = lab.Repository("")
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v\n%s", args, err, output)
		}
		return string(output)
	}
	dir := t.TempDir()
	binary, emulated := filepath.Join(dir, "kubeadm-finalize"), filepath.Join(dir, "emulated")
	inRepository("GOARCH=arm64", "make", "build", "BINARY="+binary)
	built, err := elf.Open(binary)
	failOn(t, err)
	defer built.Close()
	if built.Machine != elf.EM_AARCH64 {
		t.Fatalf("the binary is for %v", built.Machine)
	}

	qemu := packagedProgram(t, "qemu-user-static", "qemu-aarch64-static")
	failOn(t, os.WriteFile(emulated, fmt.Appendf(nil, "#!/bin/sh\nexec '%s' '%s' \"$@\"\n", qemu, binary), 0o755))
	// The demo itself requires the exit codes of a broken node, a repair and a sound node.
	output := inRepository("go", "run", "./test/demo", emulated)
	t.Log(output)
	if !strings.Contains(output, "CertificateExpired") {
		t.Error("the demo's status does not find the expired certificate")
	}
}
