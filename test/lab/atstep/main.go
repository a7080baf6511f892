// Command atstep runs a program, and holds it right after its Nth change to the file system while a shell
// command runs, with the program's process ID in $PID. It exits as the program does. N = 0 means every change.
//
//	atstep 7 'kill -KILL $PID' kubeadm-finalize run
//
// strace can inject a signal too, but it counts calls per thread, and a goroutine moves between threads.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const exitBroken = 125

func main() {
	runtime.LockOSThread() // only the thread that started the program may trace it
	code, err := run(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "atstep:", err)
		code = exitBroken
	}
	os.Exit(code)
}

func run(args []string) (int, error) {
	if len(args) < 3 {
		return 0, errors.New("usage: atstep N COMMAND PROGRAM [ARGUMENT]")
	}
	wanted, err := strconv.Atoi(args[0])
	if err != nil {
		return 0, err
	}
	program := exec.Command(args[2], args[3:]...)
	program.Stdout, program.Stderr = os.Stdout, os.Stderr
	program.SysProcAttr = &syscall.SysProcAttr{Ptrace: true}
	if err := program.Start(); err != nil {
		return 0, err
	}
	pid, step := program.Process.Pid, 0
	return trace(pid, func() error {
		if step++; step == wanted {
			fmt.Fprintln(os.Stderr, "atstep: holding after step", step)
		} else if wanted != 0 {
			return nil
		}
		command := exec.Command("bash", "-ec", args[1])
		command.Env = append(os.Environ(), fmt.Sprint("PID=", pid))
		command.Stdout, command.Stderr = os.Stderr, os.Stderr
		return command.Run()
	})
}

// trace follows every thread of a program that has just started, and returns its exit code.
func trace(pid int, afterChange func() error) (int, error) {
	changing := map[int]bool{} // by thread
	for first := true; ; first = false {
		var status unix.WaitStatus
		thread, err := unix.Wait4(-1, &status, unix.WALL, nil)
		var pass unix.Signal
		switch signal := status.StopSignal(); {
		case err != nil:
		case first:
			err = unix.PtraceSetOptions(pid, unix.PTRACE_O_TRACESYSGOOD|unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_EXITKILL)
		case thread == pid && status.Exited():
			return status.ExitStatus(), nil
		case thread == pid && status.Signaled():
			return 128 + int(status.Signal()), nil
		case signal == unix.SIGTRAP|0x80:
			call := currentCall(thread)
			if call.op == unix.PTRACE_SYSCALL_INFO_EXIT && changing[thread] && call.value >= 0 {
				err = afterChange()
			}
			changing[thread] = call.op == unix.PTRACE_SYSCALL_INFO_ENTRY && call.changesFiles(thread)
		case status.Stopped() && signal != unix.SIGTRAP && signal != unix.SIGSTOP: // those two announce a new thread
			pass = signal
		}
		if err != nil {
			return 0, err
		}
		_ = unix.PtraceSyscall(thread, int(pass)) // it may have ended
	}
}

// systemCall is the kernel's ptrace_syscall_info.
type systemCall struct {
	op    uint8
	_     [23]byte
	value int64 // the call's number on entry, its result on exit
	args  [6]uint64
}

// currentCall is zero for a thread that has been killed.
func currentCall(thread int) (call systemCall) {
	_, _, _ = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(thread), unsafe.Sizeof(call), uintptr(unsafe.Pointer(&call)), 0, 0)
	return call
}

func (c systemCall) changesFiles(thread int) bool {
	switch c.value {
	case unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2, unix.SYS_UNLINKAT, unix.SYS_SYMLINKAT, unix.SYS_LINKAT, unix.SYS_MKDIRAT,
		unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_FTRUNCATE:
		return true
	case unix.SYS_OPENAT:
		return c.args[2]&(unix.O_CREAT|unix.O_TRUNC) != 0
	case unix.SYS_WRITE, unix.SYS_PWRITE64:
		info, err := os.Stat(fmt.Sprintf("/proc/%d/fd/%d", thread, c.args[0]))
		return err == nil && info.Mode().IsRegular() && info.Sys().(*syscall.Stat_t).Mode&unix.S_IFMT != 0 // an eventfd has no type
	}
	return false
}
