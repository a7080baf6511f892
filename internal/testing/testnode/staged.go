package testnode

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// SchedulerConfig is the file that the scheduler's --config names, by a path of its own.
const SchedulerConfig = "/etc/scheduler/config.yaml"

const (
	// badSetting is a line on which the kubelet or the scheduler exits when it starts. A running one does not notice it.
	badSetting  = "featureGates: {Unknown: true}\n"
	swapHeading = "Filename Type Size Used Priority\n"
)

// StageSetting adds a line to the configuration of "kubelet" or "kube-scheduler", for its next start.
func (m *Machine) StageSetting(process string, bad bool) {
	line := "# edited\n"
	if bad {
		line = badSetting
	}
	m.do("a setting is staged for "+process+": "+line[:len(line)-1], func() {
		m.rewriteConfig(process, func(content []byte) []byte { return append(bytes.ReplaceAll(content, []byte(line), nil), line...) })
	})
}

// SetSwap turns swap on or off. The kubelet has failSwapOn, as by default.
func (m *Machine) SetSwap(on bool) {
	table := swapHeading
	if on {
		table += "/swap.img file 1048572 0 -2\n"
	}
	m.do("swap is set: "+table[len(swapHeading):], func() {
		m.swap = on
		m.Write("/proc/swaps", []byte(table))
	})
}

// CorrectSettings takes out every bad setting, and turns swap off.
func (m *Machine) CorrectSettings() {
	m.SetSwap(false)
	m.do("", func() {
		for _, process := range []string{"kubelet", scheduler} {
			if m.badInput(process) {
				m.rewriteConfig(process, func(content []byte) []byte { return bytes.ReplaceAll(content, []byte(badSetting), nil) })
			}
		}
		m.startPods()
	})
}

func configOf(process string) string {
	return map[string]string{"kubelet": kubeletConfig, scheduler: SchedulerConfig}[process]
}

func (m *Machine) rewriteConfig(process string, edit func([]byte) []byte) {
	content, _ := os.ReadFile(m.Path(configOf(process))) // a worker has no scheduler
	m.Write(configOf(process), edit(content))
	m.stamp(m.Path(configOf(process)))
	m.staged.Insert(process)
}

// badInput reports whether the process would exit at its next start.
func (m *Machine) badInput(process string) bool {
	content, _ := os.ReadFile(m.Path(configOf(process))) // not every process has such a file
	return bytes.Contains(content, []byte(badSetting)) || process == "kubelet" && m.swap
}

// RunEtcd lays out etcd's CA and its serving pair, and lists a process that has loaded them. It answers nobody.
func (m *Machine) RunEtcd() {
	command := []string{"etcd", "--trusted-ca-file=" + PKIDir + "etcd/ca.crt", "--cert-file=" + PKIDir + "etcd/server.crt"}
	m.ReplaceEtcdCA()
	m.IssueLeaf("etcd/server", nil, -testpki.Day, testpki.Year)
	m.Write(manifests+"/etcd.yaml", fmt.Appendf(nil,
		"spec: {containers: [{command: [%s], volumeMounts: [{name: pki, mountPath: %s}]}], volumes: [{name: pki, hostPath: {path: %[2]s}}]}\n",
		strings.Join(command, ", "), PKIDir+"etcd"))
	m.Pass(time.Second)
	m.do("etcd starts", func() { m.spawn(strings.Join(command, " ")) })
}

// ReplaceEtcdCA copies a new CA into place, and changes nothing else.
func (m *Machine) ReplaceEtcdCA() {
	ca := testpki.NewCA(testpki.Spec{CommonName: "etcd-ca"})
	m.Write(PKIDir+"etcd/ca.crt", ca.CertPEM())
	m.Write(PKIDir+"etcd/ca.key", ca.KeyPEM())
	m.Note("etcd's CA is replaced")
}
