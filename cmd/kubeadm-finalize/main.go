// Command kubeadm-finalize keeps a kubelet's client certificate working, and repairs it when it is not.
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
)

// The exit codes. Scripts rely on them.
const (
	exitOK          = 0
	exitFailed      = 1 // and the kubelet's files are as they were
	exitNeedsAction = 2
	exitUnproven    = 3 // or, from "status", not checked
)

// exitCode ends a command that has printed all it has to say.
type exitCode int

func (exitCode) Error() string { return "see the output above" }

// process is what the commands know of the outside world.
type process struct {
	args           []string // with the program's name
	stdin          io.Reader
	stdout, stderr io.Writer
	now            func() time.Time
}

func main() {
	// A closed pipe must not kill a repair half-way; writes to it just fail.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	code := execute(ctx, process{os.Args, os.Stdin, os.Stdout, os.Stderr, time.Now})
	stop()
	os.Exit(code)
}

func execute(ctx context.Context, p process) int {
	p, err := withUnitSettings(ctx, p)
	root, args := newRootCommand(p), p.args[1:]
	cmd, _, _ := root.Find(args) // an unknown command gives the root, and is reported when that runs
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
	// To a monitoring system, exit code 1 would mean a problem on the node and not in the command line.
	if output := requestedStatusFormat(cmd, args); output.isProbe() {
		return int(answerProbe(p.stdout, output, metrics.NewReading(nil, err, p.now())))
	}
	report.Error(p.stderr, err)
	if errors.Is(err, repair.ErrUnproven) || errors.Is(err, install.ErrPartial) {
		return exitUnproven
	}
	return exitFailed
}
