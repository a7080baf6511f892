//go:build e2e || soak

package e2e

import (
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	certutil "k8s.io/client-go/util/cert"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

const (
	adminKubeconfig = "/etc/kubernetes/admin.conf"
	extensionFile   = "/root/ca-extension.pem"
	rotationFile    = "/root/ca-rotation.pem"
)

var caBases = []string{"ca", "front-proxy-ca", "etcd/ca"}

// estate is the nodes on which an administrator follows a runbook.
type estate struct {
	*lab.Cluster
	t            *testing.T
	cps, workers []*lab.Node
}

func newEstate(t *testing.T, options lab.Options, controlPlanes, workers int) *estate {
	e := &estate{Cluster: lab.Private(t, options), t: t}
	e.cps = []*lab.Node{e.ControlPlane(t)}
	for i := 2; i <= controlPlanes; i++ {
		cp := e.EmptyNode(t, fmt.Sprint("cp", i))
		cp.Join()
		e.cps = append(e.cps, cp)
	}
	for range workers {
		e.workers = append(e.workers, e.Worker(t))
	}
	return e
}

// runbook returns the shell blocks of a page of the manual.
func runbook(t *testing.T, page string) (blocks []string) {
	text, err := os.ReadFile(lab.Repository("docs/" + page))
	insist(t, err)
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// follow does what the blocks say, on the nodes that their comments name, and logs the count and the time.
func (e *estate) follow(what string, blocks ...string) {
	e.t.Helper()
	var nodes []*lab.Node
	var mayBeUnproven bool
	began, commands := time.Now(), map[string]int{}
	for line := range strings.Lines(strings.Join(blocks, "")) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "#") {
			mayBeUnproven = strings.Contains(line, "exit code 3 is expected")
		}
		switch {
		case line == "":
		case strings.HasPrefix(line, "# On the first control-plane node"):
			nodes = e.cps[:1]
		case strings.HasPrefix(line, "# On each other control-plane node"):
			nodes = e.cps[1:]
		case strings.HasPrefix(line, "# On each control-plane node"):
			nodes = e.cps
		case strings.HasPrefix(line, "# On each worker"):
			nodes = e.workers
		case strings.HasPrefix(line, "# Copy "):
			file := strings.Fields(line)[2]
			for _, cp := range e.cps[1:] {
				cp.Write(file, e.cps[0].Read(file), 0o600)
			}
		case strings.HasPrefix(line, "kubeadm-finalize "):
			for _, n := range nodes {
				commands[n.Name]++
				if result := n.Finalize(strings.Fields(line)[1:]...); !mayBeUnproven || result.Exit != 3 {
					result.WantExit(0)
				}
			}
		default:
			e.t.Fatalf("the runbook says %q, which this test cannot follow", line)
		}
	}
	e.t.Logf("FIGURE %s: %s, with the commands %v", what, time.Since(began).Round(time.Second), commands)
}

type caStatus struct {
	Stage      string
	Unfinished bool
	Nodes      []struct{ Name, Behind string }
	OldPods    []string
	OldCopies  []string
}

func (e *estate) status() (status caStatus) {
	e.t.Helper()
	e.cps[0].Exec("kubeadm-finalize", "ca", "status", "-o", "json").Decode(&status)
	return status
}

func (e *estate) wantBehind(names ...string) {
	e.t.Helper()
	var behind []string
	for _, node := range e.status().Nodes {
		if node.Behind != "" {
			behind = append(behind, node.Name)
		}
	}
	if !slices.Equal(behind, names) {
		e.t.Errorf("want %q behind, got %v", names, e.cps[0].Finalize("ca", "status"))
	}
}

func certificatesIn(t testing.TB, content []byte) []*x509.Certificate {
	t.Helper()
	certs, err := certutil.ParseCertsPEM(content)
	insist(t, err)
	return certs
}

func casOf(t testing.TB, kubeconfig []byte) (cas []*x509.Certificate) {
	t.Helper()
	config, err := clientcmd.Load(kubeconfig)
	insist(t, err)
	for _, server := range config.Clusters {
		cas = append(cas, certificatesIn(t, server.CertificateAuthorityData)...)
	}
	return cas
}

// cas returns the first control-plane node's, by base name.
func (e *estate) cas() map[string]*x509.Certificate {
	found := map[string]*x509.Certificate{}
	for _, base := range caBases {
		found[base] = certificatesIn(e.t, e.cps[0].Read(clusterPKI+base+".crt"))[0]
	}
	return found
}

// wantOneSetOfCAs checks, without the tool, that every holder has the first node's CAs and no other.
func (e *estate) wantOneSetOfCAs() {
	e.t.Helper()
	cas := e.cas()
	want := func(holder, base string, held []*x509.Certificate) {
		e.t.Helper()
		if len(held) != 1 || !held[0].Equal(cas[base]) {
			e.t.Errorf("%s holds %d CAs, and the first is %q until %v", holder, len(held), held[0].Subject, held[0].NotAfter)
		}
	}
	for _, cp := range e.cps {
		for _, base := range caBases {
			want(cp.Name+" "+base, base, certificatesIn(e.t, cp.Read(clusterPKI+base+".crt")))
		}
		for _, name := range kubeconfigsOf(cp) {
			want(cp.Name+" "+name, "ca", casOf(e.t, cp.Read("/etc/kubernetes/"+name)))
		}
	}
	for _, n := range slices.Concat(e.cps, e.workers) {
		want(n.Name+" ca.crt", "ca", certificatesIn(e.t, n.Read(clusterPKI+"ca.crt")))
		want(n.Name+" kubelet.conf", "ca", casOf(e.t, n.Read(lab.KubeletConf)))
		insist(e.t, n.Stored().CheckSignatureFrom(cas["ca"]))
		lab.Eventually(e.t, time.Minute, n.Heartbeat)
		// The API server must be accepted by each kubelet too. The handshake at which it finds that its certificate's
		// file has changed closes its connections to kubelets, so one request may fail.
		if health := "/api/v1/nodes/" + n.Name + "/proxy/healthz"; e.TryKubectl("get", "--raw", health).Exit != 0 {
			e.Kubectl("get", "--raw", health)
		}
	}
	want("cluster-info", "ca", casOf(e.t, []byte(e.Kubectl("-n", "kube-public", "get", "configmap", "cluster-info", "-o", "jsonpath={.data.kubeconfig}"))))
	want("kube-root-ca.crt", "ca", certificatesIn(e.t, []byte(e.Kubectl("get", "configmap", "kube-root-ca.crt", "-o", `jsonpath={.data.ca\.crt}`))))
}

// letWorkersSee stands in for the first run of each worker's timer, which may take more than an hour to come.
func (e *estate) letWorkersSee() {
	e.t.Helper()
	lab.Eventually(e.t, 10*time.Minute, func() error {
		time.Sleep(time.Second)
		info := e.TryKubectl("-n", "kube-public", "get", "configmap", "cluster-info", "-o", "jsonpath={.data.kubeadm-finalize-ca}")
		if !strings.Contains(info.Stdout, `"stage"`) || strings.Contains(info.Stdout, `"stage":"finish"`) {
			return errors.New("no rotation is announced")
		}
		return nil
	})
	for _, worker := range e.workers {
		worker.Exec("systemctl", "start", healingService) // the run fails if the API server is just restarting
		lab.Eventually(e.t, 3*time.Minute, func() error {
			if err := worker.Exec("systemctl", "is-active", followTimer).Err(); err != nil {
				worker.Exec("systemctl", "start", healingService)
				return err
			}
			return nil
		})
	}
}

const followTimer = "kubeadm-finalize-follow.timer"

// rotateAtOnce runs the commands of a page's shell block at the same time: the first on the first control-plane node,
// and the last on the others. The workers must have the timer.
func (e *estate) rotateAtOnce(block string) []lab.Result {
	e.t.Helper()
	var commands [][]string
	for line := range strings.Lines(block) {
		if words := strings.Fields(line); len(words) > 0 && words[0] == "kubeadm-finalize" {
			commands = append(commands, words[1:])
		}
	}
	results, began := make([]lab.Result, len(e.cps)), time.Now()
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { results[0] = e.cps[0].Finalize(commands[0]...) })
	for i, cp := range e.cps[1:] {
		lab.Eventually(e.t, time.Minute, func() error { return e.cps[0].Exec("grep", "-q", "END", rotationFile).Err() })
		cp.Write(rotationFile, e.cps[0].Read(rotationFile), 0o600)
		running.Go(func() { results[i+1] = cp.Finalize(commands[len(commands)-1]...) })
	}
	e.letWorkersSee()
	running.Wait()
	e.t.Logf("FIGURE the commands ended after %s", time.Since(began).Round(time.Second))
	return results
}

// awaitWorkers waits until no worker looks every minute any more, which each stops after it has seen the rotation's end.
func (e *estate) awaitWorkers() {
	e.t.Helper()
	for _, worker := range e.workers {
		lab.Eventually(e.t, 3*time.Minute, func() error {
			time.Sleep(time.Second)
			if worker.Exec("systemctl", "is-active", followTimer).Exit == 0 {
				return fmt.Errorf("%s still looks every minute", worker.Name)
			}
			return nil
		})
	}
}
