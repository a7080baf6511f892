package testnode

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

const (
	apiServer = "kube-apiserver"
	scheduler = "kube-scheduler"

	apiServerPair = "/etc/kubernetes/pki/apiserver"
	etcdClient    = "/etc/etcd/client"
	schedulerConf = "/etc/kubernetes/scheduler.conf"

	// podListener presents what the API server's pod holds. The server behind serverAddress has a certificate of its own.
	podListener  = "127.0.0.2:6443"
	loopbackName = "apiserver-loopback-client"

	loopbackLifetime = testpki.Year
)

// AdminConf is kubeadm's.
const AdminConf = "/etc/kubernetes/admin.conf"

// pod is a static pod. Unless it reloads, it reads its certificate once. Only a kubelet that is up starts it.
type pod struct {
	name    string
	version string
	flags   []string
	reloads bool
	onDisk  func() *x509.Certificate

	startedAt time.Time
	stuck     int // a process that does not reload
	pid       int // 0 unless it runs
	held      *x509.Certificate
	starts    int
	crashed   bool
	// insistsOn is the only certificate with which it stays up, if it is set.
	insistsOn *x509.Certificate
}

const podUID = "0123456789abcdef0123456789abcdef"

// AddStaticPod adds a pod that is not kubeadm's to a control-plane node. Like kube-vip, it leaves its command to
// the image, mounts one file, and reads that once. The file is a kubeconfig, or a certificate with its key.
func (m *Machine) AddStaticPod(name, file string) {
	m.do("", func() {
		m.Write(manifests+"/"+name+".yaml", fmt.Appendf(nil, "metadata: {name: %s}\n"+
			"spec: {containers: [{name: %[1]s, volumeMounts: [{name: f, mountPath: /f}]}], volumes: [{name: f, hostPath: {path: %s}}]}\n", name, file))
		m.pods = append(m.pods, &pod{name: name, onDisk: func() *x509.Certificate {
			if filepath.Ext(file) != ".conf" {
				return leafOf(m.Read(file), m.Read(file))
			}
			certificate, _ := m.readKubeconfig(file)
			return certificate
		}})
		m.startPods()
	})
}

// RemoveStaticPod deletes the manifest of such a pod, which ends it.
func (m *Machine) RemoveStaticPod(name string) {
	m.do(name+" is removed", func() {
		at := slices.IndexFunc(m.pods, func(p *pod) bool { return p.name == name })
		m.Remove(manifests + "/" + name + ".yaml")
		m.reap(m.pods[at].pid)
		m.pods = slices.Delete(m.pods, at, at+1)
	})
}

// RejectNewCertificates makes a static pod exit at each start, unless its file holds the certificate that it has now.
func (m *Machine) RejectNewCertificates(name string) {
	m.do(name+" will reject a new certificate", func() {
		p := m.pods[slices.IndexFunc(m.pods, func(p *pod) bool { return p.name == name })]
		p.insistsOn = p.held
	})
}

// AcceptAnyCertificate ends RejectNewCertificates and Crash. The pod starts at once.
func (m *Machine) AcceptAnyCertificate(name string) {
	m.do(name+" works again", func() {
		p := m.pods[slices.IndexFunc(m.pods, func(p *pod) bool { return p.name == name })]
		p.insistsOn, p.crashed = nil, false
		m.startPods()
	})
}

// Crash ends a static pod with this log. The kubelet waits with its next start until AcceptAnyCertificate.
func (m *Machine) Crash(name, log string) {
	m.do(name+" crashes", func() {
		p := m.pods[slices.IndexFunc(m.pods, func(p *pod) bool { return p.name == name })]
		m.Write(p.logFile(p.starts-1), []byte(log))
		m.reap(p.pid)
		p.pid, p.crashed = 0, true
	})
}

func (p *pod) logFile(run int) string {
	return fmt.Sprintf("/var/log/pods/default_%s-%s_%s/%[1]s/%[4]d.log", p.name, Name, podUID, run)
}

// AddControlPlane gives the node the CA's key, admin.conf, the API server of that version, and a scheduler.
// Their certificates start at now+start. The cluster has a second control-plane node, and an external etcd.
func (m *Machine) AddControlPlane(version string, start, lifetime time.Duration) {
	issue := func(name string) testpki.Pair {
		return m.CA.Issue(testpki.Spec{
			CommonName: name, Hosts: []string{"127.0.0.1"}, NotBefore: time.Now().Add(start), NotAfter: time.Now().Add(start + lifetime),
			Usages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
		})
	}
	m.GiveCAKey()
	for base, pair := range map[string]testpki.Pair{apiServerPair: issue(apiServer), etcdClient: m.CA.Issue(testpki.Spec{CommonName: "etcd-client", NotAfter: m.CA.Cert.NotAfter})} {
		m.Write(base+".crt", pair.CertPEM())
		m.Write(base+".key", pair.KeyPEM())
	}
	for path, pair := range map[string]testpki.Pair{schedulerConf: issue(scheduler), AdminConf: issue("admin")} {
		m.WriteKubeconfig(path, clientcmdapi.AuthInfo{ClientCertificateData: pair.CertPEM(), ClientKeyData: pair.KeyPEM()})
	}
	m.do("", func() {
		m.pods = []*pod{{
			name: apiServer, reloads: version >= "1.34",
			flags: []string{
				"--advertise-address=127.0.0.1", "--bind-address=" + strings.TrimSuffix(podListener, ":6443"), "--tls-cert-file=" + apiServerPair + ".crt",
				"--etcd-servers=https://" + etcdAddress + ",https://" + peerEtcdAddress,
				"--etcd-cafile=" + PKIDir + "ca.crt", "--etcd-certfile=" + etcdClient + ".crt", "--etcd-keyfile=" + etcdClient + ".key",
			},
			onDisk: func() *x509.Certificate { return leafOf(m.Read(apiServerPair+".crt"), m.Read(apiServerPair+".key")) },
		}, {
			name: scheduler, flags: []string{"--config=/config/config.yaml"},
			onDisk: func() *x509.Certificate {
				certificate, _ := m.readKubeconfig(schedulerConf)
				return certificate
			},
		}}
		m.Write(SchedulerConfig, nil)
		for _, p := range m.pods {
			p.version = version
			m.writeManifest(p)
		}
	})
	m.serveControlPlane()
}

func (m *Machine) writeManifest(p *pod) {
	m.Write(manifests+"/"+p.name+".yaml", fmt.Appendf(nil,
		"metadata: {name: %s}\nspec: {containers: [{name: %[1]s, image: '%[1]s:v%s.0', command: ['%s'], volumeMounts: [{name: config, mountPath: /config}]}], volumes: [{name: config, hostPath: {path: %s}}]}\n",
		p.name, p.version, strings.Join(p.command(), "', '"), filepath.Dir(SchedulerConfig)))
}

// SetShutdownDelay restarts the API server with that flag. The stand-in still ends at once.
func (m *Machine) SetShutdownDelay(delay time.Duration) {
	m.do("the API server gets a shutdown delay", func() {
		p := m.pods[0]
		m.reap(p.pid)
		p.pid, p.flags = 0, append(p.flags, "--shutdown-delay-duration="+delay.String())
		m.writeManifest(p)
		m.startPods()
	})
	m.Pass(time.Minute)
}

func (p *pod) command() []string { return append([]string{p.name}, p.flags...) }

// loaded returns the certificate that the process has now.
func (p *pod) loaded() *x509.Certificate {
	if p.reloads && p.pid != p.stuck {
		p.held = p.onDisk()
	}
	return p.held
}

// StopReloading makes the running API server keep the certificate that it has.
func (m *Machine) StopReloading() {
	m.do("the API server stops reloading", func() { m.pods[0].stuck = m.pods[0].pid })
}

// present shakes hands as the API server's own listener does.
func (m *Machine) present(connection net.Conn) {
	defer connection.Close()
	_ = tls.Server(connection, &tls.Config{SessionTicketsDisabled: true, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		pair, err := tls.X509KeyPair(m.Read(apiServerPair+".crt"), m.Read(apiServerPair+".key"))
		m.look(func() {
			pair.Certificate, pair.Leaf = [][]byte{m.pods[0].loaded().Raw}, nil // a renewal keeps the key
			if start := m.pods[0].startedAt; hello.ServerName == loopbackName {
				pair = m.CA.Issue(testpki.Spec{Hosts: []string{loopbackName}, NotBefore: start, NotAfter: start.Add(loopbackLifetime)}).TLS()
			}
		})
		return &pair, err
	}}).Handshake() // the client judges the result
}

func (m *Machine) startPods() {
	for _, p := range m.pods {
		if p.pid == 0 && !p.crashed && m.kubelet != nil && m.kubelet.up && m.fault.Kind != RuntimeDown && !m.badInput(p.name) {
			m.log(p.name + " starts")
			m.Write(p.logFile(p.starts), nil)
			if p.starts++; p.insistsOn != nil && !p.insistsOn.Equal(p.onDisk()) {
				m.after(10*time.Second, m.startPods)
				continue
			}
			p.pid, p.held, p.startedAt = m.spawn(strings.Join(p.command(), " ")), p.onDisk(), time.Now()
			m.Write(fmt.Sprintf("/proc/%d/mountinfo", p.pid),
				fmt.Appendf(nil, "1 0 0:1 /var/lib/kubelet/pods/%s/containers/%s/0a1b /dev/termination-log rw\n", podUID, p.name))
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
				p.program.acts = append(p.program.acts, Act{running.name, m.badInput(running.name), running.held.NotAfter, time.Now(), m.state()})
				m.reap(running.pid)
				running.pid = 0
				m.after(time.Second, m.startPods)
			}
		}
	})
	return err
}
