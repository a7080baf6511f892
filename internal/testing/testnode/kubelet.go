package testnode

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// A kubelet takes its Lease before it starts its container manager, which is the last step that can end it.
const (
	leaseAfter    = 300 * time.Millisecond
	startUpTime   = 700 * time.Millisecond
	leaseInterval = 10 * time.Second
	slowStartUp   = 40 * time.Second

	deviceSocket = "/var/lib/kubelet/device-plugins/kubelet.sock"
)

// FaultKind is something that ails every kubelet that starts from now on. A running one carries on.
type FaultKind string

// The faults.
const (
	NoFault               FaultKind = ""
	SlowStart             FaultKind = "ExecStartPre takes 8 s"
	SlowStartUp           FaultKind = "it runs for 40 s before it does anything"
	NeverReports          FaultKind = "it gets through its start-up, and never renews its Lease"
	RuntimeDown           FaultKind = "it exits at once, since the container runtime is down"
	DiesAfterLease        FaultKind = "it exits just after its first Lease renewal"
	RejectsChange         FaultKind = "it exits at once unless its files stay as they are"
	PreStartRejectsChange FaultKind = "ExecStartPre fails unless its files stay as they are"
)

// Fault is a kind of fault, and the kubelet's files at the time when it began.
type Fault struct {
	Kind  FaultKind
	files string
}

// SetFault replaces the fault.
func (m *Machine) SetFault(kind FaultKind) {
	m.do("fault: "+string(kind), func() {
		m.fault = Fault{kind, m.kubeletFiles()}
		m.startPods()
	})
}

func (m *Machine) filesChanged() bool { return m.fault.files != m.kubeletFiles() }

func (m *Machine) kubeletFiles() string {
	target, _ := os.Readlink(m.Path(Current))
	return string(m.Read(KubeletConf)) + target
}

// kubelet is one process, with what it has read at its start.
type kubelet struct {
	pid           int
	startedAt     time.Time // when it began to work, which a slow one does some time after its start
	certificate   *x509.Certificate
	renewsWith    *x509.Certificate // that of kubelet.conf
	server        string
	up            bool // it has got through its start-up
	hasRegistered bool
	pausedUntil   time.Time
}

func (m *Machine) startKubelet() {
	k := &kubelet{pid: m.spawn(kubeletCommand), startedAt: time.Now()}
	m.kubelet = k
	own, presented, server := m.readCredentials()
	step := func(delay time.Duration, change func()) {
		m.after(delay, func() {
			if m.kubelet == k {
				change()
			}
		})
	}
	switch m.fault.Kind {
	case SlowStartUp:
		k.startedAt = k.startedAt.Add(slowStartUp)
	case NeverReports:
		k.pausedUntil = time.Now().Add(testpki.Year)
	}
	if !inDate(own) || m.badInput("kubelet") || m.fault.Kind == RuntimeDown || m.fault.Kind == RejectsChange && m.filesChanged() {
		step(leaseAfter/2, m.restartLater)
		return
	}
	k.certificate, k.renewsWith, k.server = presented, own, server
	if m.fault.Kind == DiesAfterLease {
		step(startUpTime, m.restartLater)
		return
	}
	step(time.Until(k.startedAt)+startUpTime, func() {
		m.log("the kubelet is up")
		k.up = true
		m.Write(deviceSocket, nil)
		m.stamp(m.Path(deviceSocket))
		m.startPods()
	})
}

// heldUntil is zero if no kubelet has loaded a certificate.
func (k *kubelet) heldUntil() time.Time {
	switch {
	case k == nil || k.certificate == nil:
		return time.Time{}
	case k.renewsWith.NotAfter.Before(k.certificate.NotAfter):
		return k.renewsWith.NotAfter
	}
	return k.certificate.NotAfter
}

func (m *Machine) endKubelet() {
	if m.kubelet != nil {
		m.reap(m.kubelet.pid)
		m.kubelet = nil
	}
}

// readCredentials returns the certificate of kubelet.conf, and the one that a kubelet would present.
func (m *Machine) readCredentials() (own, presented *x509.Certificate, server string) {
	var stored *x509.Certificate
	if target, err := os.Readlink(m.Path(Current)); err == nil {
		content, _ := os.ReadFile(m.Path(target))
		stored = leafOf(content, content)
	}
	own, server = m.readKubeconfig(KubeletConf)
	if own == nil {
		own = stored
	}
	if bytes.Contains(m.Read(kubeletConfig), []byte("rotateCertificates: true")) && inDate(stored) {
		return own, stored, server
	}
	return own, own, server
}

func (m *Machine) readKubeconfig(path string) (embedded *x509.Certificate, server string) {
	config := must(clientcmd.Load(m.Read(path)))
	context := config.Contexts[config.CurrentContext]
	user := config.AuthInfos[context.AuthInfo]
	return leafOf(user.ClientCertificateData, user.ClientKeyData), config.Clusters[context.Cluster].Server
}

func leafOf(certPEM, keyPEM []byte) *x509.Certificate {
	pair, _ := tls.X509KeyPair(certPEM, keyPEM)
	return pair.Leaf
}

func inDate(certificate *x509.Certificate) bool {
	return certificate != nil && time.Now().Before(certificate.NotAfter)
}

func (m *Machine) reaches(server string) bool {
	return server == m.API.URL && !m.outage && (m.pods == nil || m.pods[0].pid != 0)
}

func (m *Machine) reports() bool {
	k := m.kubelet
	return k != nil && !time.Now().Before(k.pausedUntil) && time.Since(k.startedAt) >= leaseAfter && inDate(k.certificate) && m.reaches(k.server)
}

// renewLease works out the latest renewal. It is called before every change, so it needs no timer.
func (m *Machine) renewLease() {
	if m.twin {
		m.lease = time.Now()
	}
	if !m.reports() {
		return
	}
	k := m.kubelet
	if !k.hasRegistered {
		k.hasRegistered, m.registered = true, true
	}
	if first := k.startedAt.Add(leaseAfter); m.registered {
		m.lease = first.Add(time.Since(first).Truncate(leaseInterval) + m.ahead)
	}
}

func (m *Machine) serveLeases() {
	const leases = "GET /apis/coordination.k8s.io/v1/namespaces/"
	serveLease := func(path string, renewed func() time.Time) {
		m.API.mux.HandleFunc(leases+path, func(w http.ResponseWriter, r *http.Request) {
			var at time.Time
			if m.look(func() { at = renewed() }); at.IsZero() {
				http.NotFound(w, r)
				return
			}
			reply(w, coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{
				HolderIdentity: new(Name), LeaseDurationSeconds: new(int32(40)), RenewTime: new(metav1.NewMicroTime(at)),
			}})
		})
	}
	serveLease("kube-node-lease/leases/"+Name, func() time.Time { return m.lease })
	serveLease("kube-system/leases/"+scheduler, m.schedulerLease)
	m.API.mux.HandleFunc("GET /api/v1/nodes/"+Name, func(w http.ResponseWriter, r *http.Request) {
		if !m.State().Registered {
			http.NotFound(w, r)
			return
		}
		node := corev1.Node{Status: corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{BootID: bootID}}}
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}, {Type: corev1.NodeHostName, Address: Name}}
		node.Annotations = m.API.annotations()
		m.look(func() {
			if m.twin {
				node.Status.NodeInfo.BootID = "another-boot"
			}
			node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, LastHeartbeatTime: metav1.NewTime(m.lease)}}
			if m.fault.Kind == RuntimeDown {
				node.Status.Conditions[0].Status, node.Status.Conditions[0].Message = corev1.ConditionFalse, "container runtime is down"
			}
		})
		node.Status.Conditions = append(node.Status.Conditions, m.API.enrolment.Condition...)
		reply(w, node)
	})
}
