// Command kubeadm-finalize repairs and renews the certificates of a kubeadm cluster: the kubelet's, the control plane's
// and the CAs.
package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/install"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/metrics"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/report"
	_ "github.com/kubeadm-finalize/kubeadm-finalize/internal/quickstart" // for its init
)

// The exit codes. Scripts rely on them.
const (
	exitOK          = 0
	exitFailed      = 1 // the kubelet's files are unchanged
	exitNeedsAction = 2
	exitUnproven    = 3 // changed but not proven; from "status", not checked
)

// exitCode is the error of a command that has already printed its result, and only needs to set the exit code.
type exitCode int

func (exitCode) Error() string { return "see the output above" }

// process holds the arguments, streams and clock that the commands use, so that tests can replace them.
type process struct {
	args           []string // with the program's name
	stdin          io.Reader
	stdout, stderr io.Writer
	now            func() time.Time
}

func main() {
	// A closed pipe must not kill a repair halfway. With SIGPIPE ignored, writes to the pipe just fail.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	code := execute(ctx, process{os.Args, os.Stdin, os.Stdout, os.Stderr, time.Now})
	stop()
	os.Exit(code)
}

func execute(ctx context.Context, p process) int {
	p, err := withUnitSettings(ctx, p)
	root, args := newRootCommand(p), p.args[1:]
	cmd, _, _ := root.Find(args) // for an unknown command Find returns the root, which reports the error when it runs
	if err == nil {
		err = refuseMisplacedSecret(cmd, args)
	}
	if err == nil {
		cmd, err = root.ExecuteContextC(ctx)
	}
	if err == nil {
		return exitOK
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	// A monitoring system would read exit code 1 as a problem on the node, so the error is reported in that system's
	// protocol.
	if output := requestedStatusFormat(cmd, args); output.isProbe() {
		return int(answerProbe(p.stdout, output, metrics.NewReading(nil, err, p.now())))
	}
	report.Error(p.stderr, err)
	if errors.Is(err, repair.ErrUnproven) || errors.Is(err, install.ErrPartial) {
		return exitUnproven
	}
	return exitFailed
}
