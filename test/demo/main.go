// Command demo breaks a node in a temporary directory, and has the given binary repair it.
package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func main() {
	if err := demo(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func demo(args []string) error {
	if len(args) != 1 {
		return errors.New("usage: demo BINARY")
	}
	dir, err := os.MkdirTemp("", "kubeadm-finalize-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// Nothing is dialled, but the kubeconfig should still name no one else's port.
	port, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer port.Close()

	node := testnode.New(dir, testpki.NewCA(testpki.Spec{}), "https://"+port.Addr().String())
	node.GiveCAKey()
	node.Store(node.Mint(-368*testpki.Day, testpki.Year).PEM())
	fmt.Println("# This node holds the CA key, and its kubelet's certificate expired three days ago.")

	for _, step := range []struct {
		command  string
		wantExit int
	}{{"status", 2}, {"run", 0}, {"status", 3}} {
		cmd := exec.Command(args[0], step.command, "--offline", "--rootfs", dir)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		fmt.Printf("\n$ %s\n", strings.Join(cmd.Args, " "))
		if err := cmd.Run(); cmd.ProcessState.ExitCode() != step.wantExit {
			return errors.Join(fmt.Errorf("%s should have exited with %d", step.command, step.wantExit), err)
		}
	}
	return nil
}
