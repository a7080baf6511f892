package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	scriptPath     = "scripts/lab/lab"
	commandTimeout = 30 * time.Minute
)

// Result is a finished command. Its Want methods end the test when they are not met.
type Result struct {
	Stdout, Stderr string
	// Exit is the exit code: 125 when the lab itself failed, and 128+N or -1 after signal N.
	Exit int

	t    testing.TB
	args []string
}

// Output is stdout followed by stderr.
func (r Result) Output() string { return r.Stdout + r.Stderr }

func (r Result) String() string {
	return fmt.Sprintf("%s: exit %d\n%s", strings.Join(r.args, " "), r.Exit, r.Output())
}

// Err is nil when the command succeeded.
func (r Result) Err() error {
	if r.Exit != 0 {
		return errors.New(r.String())
	}
	return nil
}

// WantExit requires this exit code.
func (r Result) WantExit(code int) Result {
	r.t.Helper()
	if r.Exit != code {
		r.t.Fatalf("want exit %d from %v", code, r)
	}
	return r
}

// WantOutput requires each text, on either stream.
func (r Result) WantOutput(texts ...string) Result {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.Output(), text) {
			r.t.Fatalf("want %q from %v", text, r)
		}
	}
	return r
}

// Decode reads stdout as JSON.
func (r Result) Decode(into any) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Stdout), into); err != nil {
		r.t.Fatalf("%v, reading %v", err, r)
	}
}

// text requires success, and returns stdout without surrounding space.
func (r Result) text() string {
	r.t.Helper()
	return strings.TrimSpace(r.WantExit(0).Stdout)
}

// script runs scripts/lab/lab with more environment variables.
func script(t testing.TB, env []string, args ...string) Result {
	return scriptWithInput(t, env, "", args...)
}

func scriptWithInput(t testing.TB, env []string, stdin string, args ...string) Result {
	return command(t, env, stdin, Repository(scriptPath), args...)
}

// command never ends the test, so that any goroutine may call it.
func command(t testing.TB, env []string, stdin, program string, args ...string) Result {
	ctx, cancel := context.WithTimeout(session.ctx, commandTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second // a process left in the background may hold the streams

	var exited *exec.ExitError
	if err := cmd.Run(); err != nil && !errors.As(err, &exited) {
		fmt.Fprintln(&stderr, err)
	}
	if ctx.Err() != nil {
		fmt.Fprintln(&stderr, "lab: killed:", ctx.Err())
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Exit: cmd.ProcessState.ExitCode(), t: t, args: args}
}
