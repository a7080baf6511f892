package testnode

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/machine"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testbus"
)

const dialTime = 20 * time.Millisecond

// State is the truth about a machine at one moment.
type State struct {
	Fault        FaultKind
	Swap         bool
	BadSetting   bool // of the kubelet, which would exit on it
	Stopped      bool // by an administrator
	Up           bool // a kubelet has got through its start-up
	Works        bool // it is up, and renews its Lease
	LeaseIsFresh bool // by the duration in the kubelet's configuration
	Registered   bool // the Node exists
	Reachable    bool // the server in kubelet.conf answers

	// Files is kubelet.conf and the target of the store's link.
	Files string
	// Expires is when the first of the kubelet's certificates on disk expires, and PodsExpire the same for the static pods.
	Expires, PodsExpire time.Time
	// LoopbackExpires is when the certificate that the API server made for itself at its last start expires.
	LoopbackExpires time.Time
	// Outdated names the processes that run with another certificate than the one on disk.
	Outdated []string
	// Staged names the processes whose configuration has changed since they started.
	Staged []string
	// PodsDown counts the static pods that do not run.
	PodsDown int
	// Turn is the holder of the control plane's turn, or "".
	Turn string
}

// State returns the present state.
func (m *Machine) State() (state State) {
	m.look(func() { state = m.state() })
	return state
}

func (m *Machine) leaseDuration() time.Duration {
	seconds := 40
	config, _ := os.ReadFile(m.Path(kubeletConfig)) // there is none after a reset
	if _, value, set := strings.Cut(string(config), "nodeLeaseDurationSeconds:"); set {
		seconds, _ = strconv.Atoi(strings.Fields(value)[0])
	}
	return time.Duration(seconds) * time.Second
}

func (m *Machine) state() State {
	own, presented, server := m.readCredentials()
	state := State{
		Fault: m.fault.Kind, Stopped: m.unit.active == inactive, Registered: m.registered, Reachable: m.reaches(server),
		Up: m.kubelet != nil && m.kubelet.up, Files: m.kubeletFiles(), Expires: own.NotAfter,
	}
	state.Swap, state.BadSetting, state.Staged = m.swap, m.badInput("kubelet"), m.staged.UnsortedList()
	if m.turn != nil {
		state.Turn = *m.turn.Spec.HolderIdentity
	}
	state.LeaseIsFresh = m.now().Sub(m.lease) < m.leaseDuration()
	state.Works = state.Up && m.reports() && m.registered
	if presented.NotAfter.Before(state.Expires) {
		state.Expires = presented.NotAfter
	}
	if state.Up && !m.kubelet.certificate.Equal(presented) {
		state.Outdated = append(state.Outdated, "kubelet")
	}
	for _, p := range m.pods {
		onDisk := p.onDisk()
		if state.PodsExpire.IsZero() || onDisk.NotAfter.Before(state.PodsExpire) {
			state.PodsExpire = onDisk.NotAfter
		}
		if p.name == apiServer {
			state.LoopbackExpires = p.startedAt.Add(loopbackLifetime)
		}
		if p.pid == 0 {
			state.PodsDown++
		} else if !p.loaded().Equal(onDisk) {
			state.Outdated = append(state.Outdated, p.name)
		}
	}
	return state
}

// Act is a restart that a program has caused, and the state that it met.
type Act struct {
	Service string
	// Fatal says that a setting or swap keeps the service from starting again.
	Fatal bool
	// HeldUntil is when the first certificate that the ended process held expires.
	HeldUntil time.Time
	At        time.Time
	State
}

// Program is one run of the tool on a machine. It is that run's machine.Machine, and takes its output.
type Program struct {
	// Root is the value for --rootfs.
	Root string

	machine *Machine
	onLine  func(string)

	// The machine's mutex guards these.
	killed      bool
	connections []net.Conn
	acts        []Act
}

// NewProgram prepares a run, which calls onLine for each line that it prints. The caller ends it with Kill.
func (m *Machine) NewProgram(onLine func(string)) *Program {
	p := &Program{Root: filepath.Join(must(os.MkdirTemp(filepath.Dir(m.Dir), "run")), "root"), machine: m, onLine: onLine}
	check(os.Symlink(m.Dir, p.Root))
	m.do("", func() {})
	return p
}

// Kill has the effect of SIGKILL: whatever the run goes on to do reaches no file and no other program.
func (p *Program) Kill() {
	p.machine.do("", func() {
		if p.killed {
			return
		}
		p.killed = true
		check(os.Remove(p.Root))
		check(os.WriteFile(p.Root, nil, 0o600))
		for _, connection := range p.connections {
			connection.Close()
		}
	})
}

// Acts lists the restarts that the run has caused.
func (p *Program) Acts() (acts []Act) {
	p.machine.look(func() { acts = p.acts })
	return acts
}

// Write implements io.Writer.
func (p *Program) Write(output []byte) (int, error) {
	var killed bool
	if p.machine.look(func() { killed = p.killed }); !killed {
		for line := range strings.Lines(string(output)) {
			p.machine.Note("    " + strings.TrimSuffix(line, "\n"))
			p.onLine(line)
		}
	}
	return len(output), nil
}

// Dial implements machine.Machine.
func (p *Program) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	m := p.machine
	select {
	case <-time.After(dialTime):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	client, server := net.Pipe()
	var accepted bool
	m.look(func() {
		listens := network == "unix" && !strings.HasSuffix(address, "/kubelet.sock") && (m.fault.Kind != RuntimeDown || !strings.HasSuffix(address, runtimeSocket))
		if accepted = !p.killed && (listens || m.reaches("https://"+address) || m.inControlPlane(address)); accepted {
			p.connections = append(p.connections, client)
		}
	})
	switch {
	case !accepted:
		return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ECONNREFUSED}
	case network == "unix":
		go testbus.Serve(server, manager{p})
	case address == podListener:
		go m.present(server)
	case m.etcd != nil && (address == etcdAddress || address == etcdPeerAddress):
		m.serveEtcd(address, server)
	default:
		m.listener.connections <- server
	}
	return client, nil
}

// Bind implements machine.Machine.
func (p *Program) Bind(ip net.IP) (err error) {
	p.machine.look(func() {
		if ip.String() == p.machine.lostAddress {
			err = syscall.EADDRNOTAVAIL
		}
	})
	return err
}

// Process implements machine.Machine.
func (p *Program) Process(_ hostfs.Root, pid int) (machine.Process, error) {
	return podProcess{p, pid}, nil
}

// Run implements machine.Machine. The only program that the product runs on a simulated machine is journalctl.
func (p *Program) Run(context.Context, hostfs.Root, string, ...string) (log string, err error) {
	p.machine.look(func() { log = p.machine.unit.log })
	return log, nil
}
