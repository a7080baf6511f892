package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func orFail(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// subprocess runs the real main, which TestMain chooses by the program's name.
func subprocess(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", args...)
	cmd.Args[0] = "kubeadm-finalize"
	return cmd
}

// expiredNode is a worker that needs a new certificate, with an API server that accepts testnode.Token.
func expiredNode(t *testing.T) *testnode.Node {
	ca := testpki.NewCA(testpki.Spec{})
	server := testnode.NewServer(ca, ca.Server())
	t.Cleanup(server.Close)
	node := testnode.New(t.TempDir(), ca, server.URL)
	node.Store(node.Mint(-400*testpki.Day, testpki.Year).PEM())
	return node
}

// openPTY returns both ends of a new pseudo-terminal: the person's, and the program's.
func openPTY(t *testing.T) (person, terminal *os.File) {
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	orFail(t, err)
	person = os.NewFile(uintptr(fd), "ptmx")
	t.Cleanup(func() { person.Close() })
	orFail(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	orFail(t, err)
	terminal, err = os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	orFail(t, err)
	t.Cleanup(func() { terminal.Close() })
	return person, terminal
}

func TestATerminalIsPromptedWithoutEchoAndRestored(t *testing.T) {
	const join, refused, waiting = "sudo kubeadm join 127.0.0.1:6443 ", "must contain exactly one bootstrap token", "still waiting for standard input"
	for name, test := range map[string]struct {
		typed, timeout string
		signal         syscall.Signal
		exit           int
		shown          string
	}{
		"token":       {typed: testnode.Token + "\r"},
		"join":        {typed: join + "--token " + testnode.Token + " \\\r\t--certificate-key 0123456789abcdef\r"},
		"join, CRLF":  {typed: join + "\\\r\n --token=" + testnode.Token + "\r\n"},
		"wrong lines": {typed: "x\r0123456789abcdef\r", exit: 1, shown: refused},
		"Enter":       {typed: "\r", exit: 1, shown: refused},
		"Ctrl-D":      {typed: "\x04", exit: 1, shown: refused},
		"Ctrl-C":      {typed: "\x03", exit: 1, shown: waiting},
		"SIGTERM":     {signal: unix.SIGTERM, exit: 1, shown: waiting},
		"SIGQUIT":     {signal: unix.SIGQUIT, exit: 1, shown: waiting},
		"timeout":     {timeout: "1s", exit: 1, shown: "--timeout of 1s has passed"},
	} {
		t.Run(name, func(t *testing.T) {
			person, terminal := openPTY(t)
			fd := int(terminal.Fd())
			before, err := unix.IoctlGetTermios(fd, unix.TCGETS)
			orFail(t, err)
			var stdout strings.Builder
			cmd := subprocess(t, "run", "--rootfs", expiredNode(t).Dir, "--token-file", "-", "-o", "json", "--timeout", cmp.Or(test.timeout, "30s"))
			cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, &stdout, terminal
			cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
			orFail(t, cmd.Start())

			orFail(t, person.SetReadDeadline(time.Now().Add(time.Minute)))
			screen := bufio.NewReader(person)
			if prompt, err := screen.ReadString(':'); prompt+" " != tokenPrompt {
				t.Fatalf("the prompt is %q, %v", prompt, err)
			}
			_, err = person.WriteString(test.typed)
			orFail(t, err)
			if test.signal != 0 {
				orFail(t, cmd.Process.Signal(test.signal))
			}
			_ = cmd.Wait() // the exit code is checked below

			if after, err := unix.IoctlGetTermios(fd, unix.TCGETS); err != nil || *after != *before {
				t.Errorf("the terminal's mode was %+v, and is %+v, %v", before, after, err)
			}
			if left, err := unix.IoctlGetInt(fd, unix.TIOCINQ); err != nil || left > 0 {
				t.Errorf("%d bytes are left for the shell, %v", left, err)
			}
			terminal.Close()
			shown, _ := io.ReadAll(screen) // ends with EIO once the other end is closed
			result := invocation{t, cmd.ProcessState.ExitCode(), stdout.String(), string(shown)}
			result.want(test.exit, test.shown, fmt.Sprintf(`"changed": %t`, test.exit == 0))
			if forbiddenOutput.Match(shown) || !strings.HasPrefix(result.stdout, "{") {
				t.Errorf("the terminal shows %q, and stdout is %q", shown, result.stdout)
			}
		})
	}
}
