//go:build soak

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// stacked is three control-plane nodes behind haproxy, and a worker.
type stacked struct {
	*lab.Cluster
	t      *testing.T
	cps    []*lab.Node
	worker *lab.Node
}

// operatorConf is an administrator's kubeconfig that outlasts every test, and names the load balancer.
const operatorConf = "/root/operator.conf"

func newStacked(t *testing.T) *stacked {
	s := &stacked{Cluster: lab.Private(t, lab.Options{Balancer: true, AddOns: true}), t: t}
	s.cps = []*lab.Node{s.ControlPlane(t)}
	for _, name := range []string{"cp2", "cp3"} {
		cp := s.EmptyNode(t, name)
		cp.Join()
		s.cps = append(s.cps, cp)
	}
	s.worker = s.Worker(t)

	pair := s.CA().Issue(testpki.Spec{CommonName: "operator", Organization: []string{"system:masters"}})
	config, err := clientcmd.Load(s.cps[0].Read("/etc/kubernetes/admin.conf"))
	failOn(t, err)
	config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo] = &clientcmdapi.AuthInfo{ClientCertificateData: pair.CertPEM(), ClientKeyData: pair.KeyPEM()}
	content, err := clientcmd.Write(*config)
	failOn(t, err)
	s.worker.Write(operatorConf, content, 0o600)
	s.Kubectl("create", "configmap", "writer")
	lab.Eventually(t, time.Minute, func() error { return s.serving(s.cps...) })
	return s
}

// serving writes through each node's own API server.
func (s *stacked) serving(cps ...*lab.Node) (err error) {
	for _, cp := range cps {
		err = errors.Join(err, s.worker.Exec("kubectl", "--kubeconfig", operatorConf, "--server", "https://"+cp.Address()+":6443", "--request-timeout=10s",
			"annotate", "--overwrite", "configmap", "writer", fmt.Sprint("at=", time.Now().UnixNano())).Err())
	}
	return err
}

// startWriter runs test/lab/writer as a unit, which writes its report to /root/written when it is stopped. client-go's
// log must not go to the same file, as it would by default.
func startWriter(n *lab.Node, kubeconfig string) {
	n.Must("systemd-run", "--unit=writer", "-p", "StandardOutput=truncate:/root/written", "-p", "StandardError=journal", n.Cluster.Program("writer"), kubeconfig)
}

// written is the report of test/lab/writer.
type written struct {
	Writes   int
	Failures []string
	Gaps     map[string]time.Duration
}

// whileWriting has the worker write through the load balancer for the length of some work.
func (s *stacked) whileWriting(what string, work func()) (seen written) {
	s.t.Helper()
	startWriter(s.worker, operatorConf)
	began := time.Now()
	time.Sleep(5 * time.Second) // so that it has seen both leaders
	work()
	time.Sleep(5 * time.Second)
	s.worker.Must("systemctl", "stop", "writer")
	failOn(s.t, json.Unmarshal(s.worker.Read("/root/written"), &seen))
	s.t.Logf("%s: %d of %d writes failed in %s; the longest gaps in leadership: %v", what, len(seen.Failures), seen.Writes, time.Since(began).Round(time.Second), seen.Gaps)
	if float64(seen.Writes) < 9*time.Since(began).Seconds() {
		s.t.Errorf("that is far fewer than ten a second")
	}
	return seen
}

func (w written) wantNoFailure(t *testing.T) {
	t.Helper()
	if len(w.Failures) > 0 {
		t.Errorf("writes have failed:\n%s", strings.Join(w.Failures[:min(len(w.Failures), 10)], "\n"))
	}
}

// wantScheduling needs both the controller manager and the scheduler.
func (s *stacked) wantScheduling(name string) {
	s.t.Helper()
	s.Kubectl("create", "deployment", name, "--image=lab.invalid/pause:1")
	s.Kubectl("rollout", "status", "deployment/"+name, "--timeout=3m")
}
