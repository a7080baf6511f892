package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	// A paste is over once nothing has arrived for pastePause, or at the latest after maxPastePauses such waits.
	pastePause     = 100 * time.Millisecond
	maxPastePauses = 20
)

// promptSecretly shows a prompt, and calls read while the terminal's echo is off. It always restores the terminal.
//
// term.ReadPassword is not used, because it cannot be canceled, and it turns the echo on between the lines of one
// paste.
func promptSecretly(ctx context.Context, terminal *os.File, out io.Writer, prompt string, read func() ([]byte, error)) ([]byte, error) {
	// The other signals already cancel ctx. SIGQUIT would kill the program and leave the echo off.
	ctx, stop := signal.NotifyContext(ctx, unix.SIGQUIT)
	defer stop()

	fd := int(terminal.Fd())
	before, err := term.GetState(fd)
	if err == nil {
		err = disableEcho(fd)
	}
	if err != nil {
		return nil, remedy.With(fmt.Errorf("cannot turn off the terminal's echo: %w", err), "name a file instead of standard input")
	}
	defer func() {
		discardRestOfPaste(fd)
		_ = term.Restore(fd, before) // fails only if the terminal is gone
		fmt.Fprintln(out)
	}()
	fmt.Fprint(out, prompt)
	return awaitRead(ctx, inputName(standardInput), read)
}

func disableEcho(fd int) error {
	mode, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err != nil {
		return err
	}
	mode.Lflag = mode.Lflag&^(unix.ECHO|unix.ECHONL) | unix.ICANON | unix.ISIG
	mode.Iflag |= unix.ICRNL
	mode.Cc[unix.VSUSP] = 0 // after Ctrl-Z and "fg", the shell would leave the echo on
	return unix.IoctlSetTermios(fd, unix.TCSETS, mode)
}

// discardRestOfPaste discards pasted lines that were not read. Otherwise the shell would show them, run them, and save
// them in its history. They may hold a key that was pasted by mistake, or a join command's --certificate-key.
func discardRestOfPaste(fd int) {
	for range maxPastePauses {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(pastePause.Milliseconds()))
		if unix.IoctlSetInt(fd, unix.TCFLSH, unix.TCIFLUSH) != nil || ready == 0 && err == nil {
			return
		}
	}
}
