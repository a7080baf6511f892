// Package machine is this process's only way to other programs: sockets and signals.
//
// A context can carry a stand-in for it, so that a test can run whole commands against a simulated
// systemd and API server on a simulated clock. Files need no stand-in, since they have a root.
package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

const (
	tcpTimeout = 3 * time.Second
	// LookupTimeout is long enough for two name servers that do not answer. The resolver waits five seconds for each.
	LookupTimeout = 12 * time.Second
)

// ErrOutOfReach means that the node's processes are not in this process's PID namespace, as in a pod.
var ErrOutOfReach = errors.New("the node's processes cannot be signaled from here")

// Machine reaches other programs.
type Machine interface {
	// Dial connects to a "tcp" address, or to the path of a "unix" socket.
	Dial(ctx context.Context, network, address string) (net.Conn, error)
	// Bind returns the error that a server would get if it listened on this IP address.
	Bind(ip net.IP) error
	// Process returns the process that /proc in root lists under pid.
	Process(root hostfs.Root, pid int) (Process, error)
	// Run runs one of the node's programs, and returns all that it has printed.
	Run(ctx context.Context, root hostfs.Root, program string, args ...string) (string, error)
}

// Process is one process, even if its ID is later given to another.
type Process interface {
	// Signal returns os.ErrProcessDone if the process has exited.
	Signal(os.Signal) error
}

type contextKey struct{}

// With returns a context in which m takes the place of the real machine.
func With(ctx context.Context, m Machine) context.Context {
	return context.WithValue(ctx, contextKey{}, m)
}

// Of returns the machine that work under ctx must use.
func Of(ctx context.Context) Machine {
	if m, ok := ctx.Value(contextKey{}).(Machine); ok {
		return m
	}
	return local{}
}

// Dial is Of(ctx).Dial, in the shape that http.Transport takes.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return Of(ctx).Dial(ctx, network, address)
}

type local struct{}

func (local) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if network != "unix" {
		return dialTCP(ctx, net.DefaultResolver.LookupHost, address)
	}
	if len(address) >= len(unix.RawSockaddrUnix{}.Path) {
		// A socket's address holds 107 bytes, which a deep root directory exceeds.
		handle, err := os.OpenFile(address, unix.O_PATH|unix.O_NOFOLLOW, 0)
		if err != nil {
			return nil, err
		}
		defer handle.Close()
		address = fmt.Sprintf("/proc/self/fd/%d", handle.Fd())
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

// Bind opens a socket, because listing the interfaces needs netlink, which the timer's unit forbids.
func (local) Bind(ip net.IP) error {
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: ip})
	if err != nil {
		return err
	}
	return socket.Close()
}

// dialTCP uses separate timeouts for the DNS lookup and for the connection. A single timeout would be either too short
// for a name server that does not answer, or too long for a server that is down.
func dialTCP(ctx context.Context, lookUp func(context.Context, string) ([]string, error), address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	lookup, cancel := context.WithTimeout(ctx, LookupTimeout)
	defer cancel()
	ips, failure := lookUp(lookup, host)
	for _, ip := range ips {
		connection, err := (&net.Dialer{Timeout: tcpTimeout}).DialContext(ctx, "tcp", net.JoinHostPort(ip, port))
		if err == nil {
			return connection, nil
		}
		failure = cmp.Or(failure, err)
	}
	return nil, failure
}

// Process refuses unless /proc in root belongs to this process's PID namespace. Otherwise a signal would go to an
// unrelated process with the same PID.
func (local) Process(root hostfs.Root, pid int) (Process, error) {
	self, err := root.Entry("/proc/self")
	if err != nil || self.Target != strconv.Itoa(os.Getpid()) {
		return nil, ErrOutOfReach
	}
	return os.FindProcess(pid)
}

const runTimeout = 5 * time.Second

// Run refuses any root but this machine's own, because the program would not see that root's files.
func (local) Run(ctx context.Context, root hostfs.Root, program string, args ...string) (string, error) {
	if !root.IsHost() {
		return "", fmt.Errorf("%s can be run only on the node itself", program)
	}
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	output, err := exec.CommandContext(ctx, program, args...).CombinedOutput()
	return string(output), hostfs.PathError("run", program, err)
}
