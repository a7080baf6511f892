package testnode

import (
	"cmp"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"
)

// The values of ActiveState.
const (
	active     = "active"
	activating = "activating"
	inactive   = "inactive"
)

const (
	restartDelay = 10 * time.Second
	jobTime      = 50 * time.Millisecond
	slowStart    = 8 * time.Second
)

// unitState is kubelet.service, with Restart=always as in kubeadm's packages.
type unitState struct {
	active    string
	exited    bool   // it is waiting for restartDelay
	restarts  uint32 // by systemd itself
	log       string // the last line
	startedAt time.Time
	// job counts starts and stops, so that what an earlier one has scheduled can be dropped.
	job int
}

// StartKubelet is an administrator's "systemctl restart kubelet". It does not wait for the job.
func (m *Machine) StartKubelet() {
	m.do("an administrator restarts the kubelet", func() { m.restartUnit(func(string) {}) })
}

// StopKubelet is an administrator's "systemctl stop kubelet".
func (m *Machine) StopKubelet() {
	m.do("an administrator stops the kubelet", func() {
		m.endKubelet()
		m.unit.job++
		m.unit.active = inactive
	})
}

func (m *Machine) restartUnit(finish func(result string)) {
	m.endKubelet()
	m.unit.job++
	m.unit.active, m.unit.exited, m.unit.restarts = activating, false, 0
	job, delay := m.unit.job, jobTime
	if m.fault.Kind == SlowStart {
		delay += slowStart
	}
	m.after(delay, func() {
		switch {
		case job != m.unit.job:
			finish("canceled")
		case m.fault.Kind == PreStartRejectsChange && m.filesChanged():
			m.log("ExecStartPre fails")
			m.restartLater()
			finish("failed")
		default:
			m.unit.active, m.unit.startedAt = active, m.now()
			m.startKubelet()
			finish("done")
		}
	})
}

func (m *Machine) restartLater() {
	m.endKubelet()
	m.unit.active, m.unit.exited = activating, true
	m.unit.log = `E0101 00:00:00.000000       7 run.go:72] "command failed" err="` + string(m.fault.Kind) + `"`
	job := m.unit.job
	m.after(max(restartDelay, time.Until(m.quietEnd)), func() {
		if job == m.unit.job {
			restarts := m.unit.restarts
			m.restartUnit(func(string) {})
			m.unit.restarts = restarts + 1
		}
	})
}

// manager is systemd as one program sees it.
type manager struct{ *Program }

type execStart struct {
	Program                                  string
	Argv                                     []string
	IgnoreFailure                            bool
	Start, StartMonotonic, End, EndMonotonic uint64
	PID                                      uint32
	Code, Status                             int32
}

// Property implements testbus.Manager.
func (s manager) Property(object dbus.ObjectPath, name string) (value dbus.Variant, known bool) {
	m := s.machine
	if strings.Contains(string(object), "finalize") {
		m.look(func() { value, known = m.timerProperty(name) })
		return value, known
	}
	m.look(func() {
		switch name {
		case "ExecStartPre":
			value = ourCommand("run --before-start")
		case "LoadState":
			value = dbus.MakeVariant("loaded")
		case "ActiveState":
			value = dbus.MakeVariant(m.unit.active)
		case "SubState":
			if m.unit.active == activating && m.unit.exited {
				value = dbus.MakeVariant("auto-restart")
			}
		case "ActiveEnterTimestampMonotonic":
			value = dbus.MakeVariant(uint64(max(m.unit.startedAt.UnixMicro(), 0)))
		case "NRestarts":
			value = dbus.MakeVariant(m.unit.restarts)
		case "Environment":
			value = dbus.MakeVariant(append([]string{}, m.environment...))
		case "ExecStart":
			argv := strings.Fields(kubeletCommand)
			value = dbus.MakeVariant([]execStart{{Program: argv[0], Argv: argv}})
		case "ExecMainStartTimestamp":
			value = dbus.MakeVariant(uint64(max(m.unit.startedAt.UnixMicro(), 0)))
		case "MainPID":
			value = dbus.MakeVariant(uint32(0))
			if m.kubelet != nil {
				value = dbus.MakeVariant(uint32(m.kubelet.pid))
			}
		}
	})
	return value, value.Value() != nil
}

// SetTimerArguments changes the command that systemd has loaded for our service.
func (m *Machine) SetTimerArguments(args string) { m.do("", func() { m.timerArguments = args }) }

// timerProperty describes our own timer and service as loaded and working. The files decide whether they are installed.
func (m *Machine) timerProperty(name string) (value dbus.Variant, known bool) {
	value, known = map[string]dbus.Variant{
		"LoadState": dbus.MakeVariant("loaded"), "ActiveState": dbus.MakeVariant("active"), "Result": dbus.MakeVariant("success"),
		"ExecStart":    ourCommand(cmp.Or(m.timerArguments, "run --unattended")),
		"ExecStopPost": ourCommand("status --metrics-file /var/lib/node_exporter/textfile_collector/kubeadm-finalize.prom"),
	}[name]
	return value, known
}

func ourCommand(args string) dbus.Variant {
	return dbus.MakeVariant([]execStart{{Program: "/usr/bin/env", Argv: strings.Fields("env kubeadm-finalize " + args)}})
}

// Call implements testbus.Manager.
func (s manager) Call(method string, finish func(result string)) {
	m := s.machine
	m.do("", func() {
		switch {
		case method == "StopUnit": // only our timer is ever stopped
			finish("done")
		case s.killed || !strings.HasSuffix(method, "RestartUnit"):
		case method == "TryRestartUnit" && m.unit.active == inactive:
			finish("done")
		default:
			m.log("the tool restarts the kubelet")
			s.acts = append(s.acts, Act{"kubelet", m.badInput("kubelet"), m.kubelet.heldUntil(), time.Now(), m.state()})
			m.restartUnit(finish)
		}
	})
}
