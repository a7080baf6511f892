package testnode

import (
	"crypto/x509"
	"fmt"
	"os"
	"syscall"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

const (
	apiServer = "kube-apiserver"
	scheduler = "kube-scheduler"

	apiServerPair = "/etc/kubernetes/pki/apiserver"
	schedulerConf = "/etc/kubernetes/scheduler.conf"
)

// pod is a static pod. It reads its certificate once, and only a kubelet that is up starts it.
type pod struct {
	name   string
	onDisk func() *x509.Certificate

	pid  int // 0 unless it runs
	held *x509.Certificate
}

// AddControlPlane gives the node the CA's key, the API server and a scheduler, whose certificates start at now+start.
func (m *Machine) AddControlPlane(start, lifetime time.Duration) {
	issue := func(name string) testpki.Pair {
		return m.CA.Issue(testpki.Spec{CommonName: name, Hosts: []string{"127.0.0.1"}, NotBefore: time.Now().Add(start), NotAfter: time.Now().Add(start + lifetime)})
	}
	m.GiveCAKey()
	serving, client := issue(apiServer), issue(scheduler)
	m.Write(apiServerPair+".crt", serving.CertPEM())
	m.Write(apiServerPair+".key", serving.KeyPEM())
	m.WriteKubeconfig(schedulerConf, clientcmdapi.AuthInfo{ClientCertificateData: client.CertPEM(), ClientKeyData: client.KeyPEM()})
	m.do("", func() {
		m.pods = []*pod{
			{name: apiServer, onDisk: func() *x509.Certificate { return leafOf(m.Read(apiServerPair+".crt"), m.Read(apiServerPair+".key")) }},
			{name: scheduler, onDisk: func() *x509.Certificate {
				certificate, _ := m.readKubeconfig(schedulerConf)
				return certificate
			}},
		}
		for _, p := range m.pods {
			m.Write(manifests+"/"+p.name+".yaml", fmt.Appendf(nil, "spec: {containers: [{command: [%s]}]}\n", p.name))
		}
	})
}

func (m *Machine) startPods() {
	for _, p := range m.pods {
		if p.pid == 0 && m.kubelet != nil && m.kubelet.up && m.fault.Kind != RuntimeDown {
			m.log(p.name + " starts")
			p.pid, p.held = m.spawn(p.name), p.onDisk()
		}
	}
}

func (m *Machine) schedulerLease() time.Time {
	if m.pods == nil || m.pods[1].pid == 0 || !inDate(m.pods[1].held) {
		return m.booted
	}
	return time.Now()
}

// podProcess is one process, as a program holds it.
type podProcess struct {
	program *Program
	pid     int
}

// Signal implements machine.Process.
func (p podProcess) Signal(signal os.Signal) error {
	m, err := p.program.machine, os.ErrProcessDone
	m.do("", func() {
		for _, running := range m.pods {
			if running.pid != p.pid || p.program.killed {
				continue
			}
			if err = nil; signal != syscall.Signal(0) {
				m.log("the tool ends " + running.name)
				p.program.acts = append(p.program.acts, Act{running.name, m.state()})
				m.reap(running.pid)
				running.pid = 0
				m.after(time.Second, m.startPods)
			}
		}
	})
	return err
}
