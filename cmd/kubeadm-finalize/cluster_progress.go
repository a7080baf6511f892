package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/status"
)

// progressLine shows a running count on one line of a terminal. It prints nothing if the output is not a terminal, or
// if the wait is short.
type progressLine struct {
	terminal io.Writer // nil if there is none
	now      func() time.Time
	last     time.Time
	shown    bool
}

func newProgressLine(out io.Writer, now func() time.Time) *progressLine {
	line := &progressLine{now: now, last: now()}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		line.terminal = out
	}
	return line
}

func (p *progressLine) show(read status.Progress) {
	if p.terminal != nil && p.now().Sub(p.last) >= 100*time.Millisecond {
		p.last, p.shown = p.now(), true
		fmt.Fprintf(p.terminal, "\rRead %d Nodes and %d CSRs", read.Nodes, read.CSRs)
	}
}

func (p *progressLine) erase() {
	if p.shown {
		fmt.Fprint(p.terminal, "\r\x1b[K")
	}
}
