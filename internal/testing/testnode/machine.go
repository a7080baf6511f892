package testnode

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// Nothing is ever dialled at this address: a Program connects in memory.
const serverAddress = "127.0.0.1:6443"

const bootID = "this-boot"

// Machine is a running node: its files, systemd, a kubelet that keeps a Lease, any static pods, and
// the API server. It must live in a testing/synctest bubble, whose clock it runs on.
//
// It exercises our own state machine, and proves nothing about the real programs. Its kubelet never
// rotates, which is the case that leaves the most to us.
type Machine struct {
	*Node
	API *Server

	listener *pipeListener
	// etcd is set only for a whole control plane.
	etcd         *Server
	etcdListener *pipeListener
	booted       time.Time

	mutex    sync.Mutex // guards the rest
	closed   bool
	lastPID  int
	ahead    time.Duration // of the node's clock, over the cluster's
	quietEnd time.Time     // until then a crash loop is not played out
	history  []string

	unit    unitState
	kubelet *kubelet // nil unless one runs
	fault   Fault
	swap    bool
	staged  sets.Set[string] // the processes whose configuration has changed since they started
	pods    []*pod

	outage         bool
	registered     bool      // the Node exists
	lease          time.Time // zero if there is none
	twin           bool      // another machine runs as this Node
	lostAddress    string
	environment    []string // of the kubelet's unit
	timerArguments string   // "" for those of the shipped unit

	turn        *coordinationv1.Lease // nil while it is free
	turnVersion int
	off         string // the address of a member of the control plane that is off
}

// NewMachine lays out a worker below dir, with its kubelet stopped. The caller closes it.
func NewMachine(dir string) *Machine {
	ca := testpki.NewCA(testpki.Spec{})
	m := &Machine{listener: newPipeListener(), booted: time.Now().Add(-time.Hour), lastPID: 100, staged: sets.New[string]()}
	m.API = newServer(m.listener, ca, ca.Server())
	m.Node = New(filepath.Join(dir, "root"), ca, m.API.URL)
	m.unit.active = inactive
	m.Write("/proc/stat", fmt.Appendf(nil, "btime %d\n", m.booted.Unix()))
	m.Write("/proc/1/net/dev", nil)
	m.Write("/proc/1/stat", []byte("1 (systemd) S"+strings.Repeat(" 0", 49)))
	m.Write("/proc/sys/kernel/random/boot_id", []byte(bootID+"\n"))
	m.serveLeases()
	m.API.serveRecovery()
	return m
}

// Close ends everything that runs.
func (m *Machine) Close() {
	m.do("", func() { m.closed = true })
	m.API.Close()
	if m.etcd != nil {
		m.etcd.Close()
	}
}

// History lists what has happened, for the message of a test that fails.
func (m *Machine) History() (history string) {
	m.do("", func() { history = strings.Join(m.history, "\n") })
	return history
}

// Note adds a line to the history.
func (m *Machine) Note(line string) { m.do(line, func() {}) }

// Pass lets time go by. Of a long time, only the first and the last minute of a crash loop are played out.
func (m *Machine) Pass(duration time.Duration) {
	m.do("", func() {})
	if duration > 2*time.Minute {
		time.Sleep(time.Minute)
		duration -= time.Minute
		m.do("", func() { m.quietEnd = time.Now().Add(duration - time.Minute) })
	}
	time.Sleep(duration)
}

// SetClock steps the node's clock to this far ahead of the cluster's, less than an hour either way. Times
// that were written down stay as they are, while those that the kernel counts from the boot move along.
func (m *Machine) SetClock(ahead time.Duration) {
	m.do(fmt.Sprint("the clock is set ahead by ", ahead), func() {
		m.ahead = ahead
		m.Write("/proc/stat", fmt.Appendf(nil, "btime %d\n", m.booted.Add(ahead).Unix()))
	})
}

// Now is the time by the node's clock.
func (m *Machine) Now() (now time.Time) {
	m.look(func() { now = m.now() })
	return now
}

func (m *Machine) now() time.Time { return time.Now().Add(m.ahead) }

// SetOutage takes the API server off the network, or brings it back.
func (m *Machine) SetOutage(outage bool) {
	m.do(fmt.Sprint("API outage: ", outage), func() { m.outage = outage })
}

// SetStall makes every read from etcd fail, while the API server stays on the network.
func (m *Machine) SetStall(stalls bool) {
	m.Note(fmt.Sprint("etcd stalls: ", stalls))
	m.API.Change(func(b *Behaviour) { b.EtcdStalls = stalls })
}

// PauseKubelet keeps the running kubelet from renewing its Lease for a while.
func (m *Machine) PauseKubelet(duration time.Duration) {
	m.do("the kubelet pauses", func() { m.kubelet.pausedUntil = time.Now().Add(duration) })
}

// SetTwin switches on another machine whose kubelet has this node's name, or switches it off.
func (m *Machine) SetTwin(on bool) { m.do(fmt.Sprint("twin: ", on), func() { m.twin = on }) }

// LoseAddress makes it impossible to listen on an IP address. Running processes are not affected.
func (m *Machine) LoseAddress(ip string) {
	m.do("the machine loses "+ip, func() { m.lostAddress = ip })
}

// SetEnvironment gives the kubelet's unit variables, as NAME=value. The simulated kubelet ignores them.
func (m *Machine) SetEnvironment(variables ...string) { m.do("", func() { m.environment = variables }) }

// DeleteNode deletes the Node, and with it the Lease. Only a kubelet that starts registers it again.
func (m *Machine) DeleteNode() {
	m.do("the Node is deleted", func() {
		m.registered, m.lease = false, time.Time{}
		if m.kubelet != nil {
			m.kubelet.hasRegistered = true
		}
	})
}

// do makes one change to the machine, after bringing it up to the present.
func (m *Machine) do(event string, change func()) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if event != "" {
		m.log(event)
	}
	m.stampFiles()
	m.renewLease()
	change()
}

// look is do for a question, which need not wait for the files to be stamped.
func (m *Machine) look(question func()) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.renewLease()
	question()
}

func (m *Machine) after(delay time.Duration, change func()) {
	time.AfterFunc(delay, func() {
		m.look(func() {
			if !m.closed {
				change()
			}
		})
	})
}

func (m *Machine) log(event string) {
	m.history = append(m.history, time.Now().UTC().Format("Jan 02 15:04:05.000 ")+event)
}

// stampFiles gives new files the time of the simulated clock, which is years behind the kernel's.
func (m *Machine) stampFiles() {
	for _, dir := range []string{"/etc/kubernetes", CertDir} {
		_ = filepath.WalkDir(m.Path(dir), func(host string, entry fs.DirEntry, err error) error {
			if err != nil {
				return nil // the tool may be renaming it
			}
			if info, err := entry.Info(); err == nil && info.ModTime().After(time.Now().Add(time.Hour)) {
				m.stamp(host)
			}
			return nil
		})
	}
}

func (m *Machine) stamp(host string) {
	now := unix.NsecToTimeval(m.now().Truncate(time.Microsecond).UnixNano())
	_ = unix.Lutimes(host, []unix.Timeval{now, now})
}

// spawn lists a new process in /proc, on the node's network.
func (m *Machine) spawn(command string) (pid int) {
	m.lastPID++
	dir, argv := "/proc/"+strconv.Itoa(m.lastPID), strings.Fields(command)
	name := filepath.Base(argv[0])
	m.staged.Delete(name)
	m.Write(dir+"/comm", []byte(name+"\n"))
	m.Write(dir+"/cmdline", []byte(strings.Join(argv, "\x00")+"\x00"))
	m.Write(dir+"/stat", fmt.Appendf(nil, "%d (%s) S%s %d%s\n",
		m.lastPID, name, strings.Repeat(" 0", 18), time.Since(m.booted)/(10*time.Millisecond), strings.Repeat(" 0", 30)))
	m.makeRoom(dir + "/net/dev")
	check(os.Link(m.Path("/proc/1/net/dev"), m.Path(dir+"/net/dev")))
	return m.lastPID
}

func (m *Machine) reap(pid int) { m.Remove("/proc/" + strconv.Itoa(pid)) }

// pipeListener hands the API server connections that are made in memory.
type pipeListener struct {
	connections chan net.Conn
	closed      chan struct{}
	close       func()
}

func newPipeListener() *pipeListener {
	closed := make(chan struct{})
	return &pipeListener{make(chan net.Conn), closed, sync.OnceFunc(func() { close(closed) })}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case connection := <-l.connections:
		return connection, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.close()
	return nil
}

func (l *pipeListener) Addr() net.Addr { return must(net.ResolveTCPAddr("tcp", serverAddress)) }
