//go:build soak

package e2e

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

const legacyToken = `
apiVersion: v1
kind: Secret
metadata: {name: legacy, annotations: {kubernetes.io/service-account.name: default}}
type: kubernetes.io/service-account-token
`

// loot is what somebody has copied, and every certificate that they could have seen since.
type loot struct {
	keys         map[string]crypto.Signer // by their PEM
	certificates map[string]*x509.Certificate
	tokens       []string
}

var embedded = regexp.MustCompile(`LS0tLS1CRUdJTi[A-Za-z0-9+/=]+`)

// take adds the certificates in a text, and with keys also the keys. It looks into base64, as in a kubeconfig or a CSR.
func (l *loot) take(text string, keys bool) {
	text = strings.ReplaceAll(text, `\n`, "\n")
	for _, encoded := range embedded.FindAllString(text, -1) {
		decoded, _ := base64.StdEncoding.DecodeString(encoded)
		text += "\n" + string(decoded)
	}
	for block, rest := pem.Decode([]byte(strings.ReplaceAll(text, "-----BEGIN", "\n-----BEGIN"))); block != nil; block, rest = pem.Decode(rest) {
		content := pem.EncodeToMemory(block)
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			l.certificates[string(content)] = cert
		}
		parsed, _ := keyutil.ParsePrivateKeyPEM(content)
		if key, isKey := parsed.(crypto.Signer); isKey && keys {
			l.keys[string(content)] = key
		}
	}
}

func (e *estate) collect(l *loot, keys bool) {
	for _, n := range slices.Concat(e.cps, e.workers) {
		l.take(n.Shell(`find /etc/kubernetes /var/lib/kubelet/pki -type f ! -name 'kubeadm-finalize-rotation.json' -exec cat {} +`).Stdout, keys)
	}
	l.take(e.TryKubectl("get", "configmaps,csr", "-A", "-o", "json", "--request-timeout=10s").Stdout, false)
}

// pairs returns each key with each certificate for it. A CA's key signs an administrator and a front proxy instead. Every
// CA certificate that was seen is sent along, in case it completes a chain.
func (l *loot) pairs() (pairs [][]byte) {
	var cas []byte
	for content, cert := range l.certificates {
		if cert.IsCA && len(cert.URIs) > 0 {
			cas = append(cas, content...)
		}
	}
	for keyPEM, key := range l.keys {
		public, _ := x509.MarshalPKIXPublicKey(key.Public())
		for certPEM, cert := range l.certificates {
			switch {
			case !bytes.Equal(cert.RawSubjectPublicKeyInfo, public):
			case !cert.IsCA:
				pairs = append(pairs, slices.Concat([]byte(certPEM), cas, []byte(keyPEM)))
			default:
				spec := testpki.Node("any", time.Now().Add(-time.Hour), time.Now().Add(time.Hour))
				spec.CommonName, spec.Organization = "front-proxy-client", []string{"system:masters"}
				pairs = append(pairs, (&testpki.CA{Pair: testpki.Pair{Cert: cert, Key: key}}).Issue(spec).PEM())
			}
		}
	}
	return pairs
}

// tryAll prints a line for each credential that a server accepts. A refusal is a failed handshake or the status 401.
// etcd's peer port offers HTTP/2, but does not speak it.
const tryAll = `cd /root/loot
ask() { curl -skm 10 --http1.1 -o /dev/null -w '%%{http_code}' "$@"; }
for url in %s; do
  (for pair in *.pem; do
    code=$(ask --cert "$pair" -H 'X-Remote-User: intruder' "$url"); [[ $code == 000 || $code == 401 ]] || echo "$url $pair $code"
  done
  [[ $url != *:6443/* ]] || for token in *.token; do
    code=$(ask -H "@$token" "$url"); [[ $code == 401 ]] || echo "$url $token $code"
  done) &
done; wait`

// opened returns what the loot opens, and how many credentials were tried.
func (e *estate) opened(l *loot) (accepted string, tried int) {
	// etcd's peer port accepts a certificate only from an address that it names.
	intruder := e.cps[0]
	intruder.Shell("rm -rf /root/loot").WantExit(0)
	pairs := l.pairs()
	for i, pair := range pairs {
		intruder.Write(fmt.Sprintf("/root/loot/%d.pem", i), pair, 0o600)
	}
	for i, token := range l.tokens {
		intruder.Write(fmt.Sprintf("/root/loot/%d.token", i), []byte("Authorization: Bearer "+token), 0o600)
	}
	var urls []string
	for _, n := range slices.Concat(e.cps, e.workers) {
		urls = append(urls, "https://"+n.Address()+":10250/healthz")
		if slices.Contains(e.cps, n) {
			urls = append(urls, "https://"+n.Address()+":6443/api", "https://"+n.Address()+":2379/version", "https://"+n.Address()+":2380/version")
		}
	}
	return intruder.Exec("bash", "-c", fmt.Sprintf(tryAll, strings.Join(urls, " "))).WantExit(0).Stdout, len(pairs) + len(l.tokens)
}

func TestNothingThatWasCopiedWorksAfterALeak(t *testing.T) {
	for _, step := range []struct{ name, from, to string }{{"usual", upgradeFrom, upgradeTo}, {"newest", "1.37.2", "1.37.2"}} {
		t.Run(step.name, func(t *testing.T) {
			t.Setenv("LAB_BALANCER_CHECKS", "1")
			t.Setenv("LAB_SHUTDOWN_DELAY", "10s") // haproxy takes up to six seconds to notice
			e := newEstate(t, lab.Options{Version: step.from, Balancer: true, AddOns: true}, 3, 1)
			e.rotateAfterLeak()
			e.joinAndUpgrade(step.to)
		})
	}
}

// TestAWorkerThatIsOffAfterALeak follows docs/ca-leak.md on a cluster whose worker cannot be powered on in time.
func TestAWorkerThatIsOffAfterALeak(t *testing.T) {
	e := newEstate(t, lab.Options{}, 1, 1)
	cp, worker := e.cps[0], e.workers[0]
	manageRecovery(e.Cluster, "enable").WantExit(0)
	protectAndEnrol(worker)
	worker.PowerOff()
	e.Kubectl("wait", "--for=condition=Ready=Unknown", "node/"+worker.Name, "--timeout=3m")

	start := []string{"ca", "rotate", "start", "--after-leak", "--until", "finish", "--confirm"}
	cp.Finalize(start...).WantExit(1).WantOutput("the rotation has not started", "--leave-behind "+worker.Name)
	cp.Finalize(append(start, "--leave-behind", worker.Name)...).WantExit(0).
		WantOutput("Not tried: a certificate from the old ca, on the kubelet on "+worker.Name, "left behind: "+worker.Name)

	worker.PowerOn()
	worker.Finalize("run").WantExit(3).WantOutput("the recovery token", "does not work") // it records the abandoned key
	token := cp.Must("kubeadm", "token", "create", "--ttl", "10m")
	newCA := cp.Read("/etc/kubernetes/pki/ca.crt")
	worker.Write("/root/new-ca.crt", newCA, 0o600)
	worker.ExecWithInput(token, lab.Binary, "run", "--set-ca", "/root/new-ca.crt", "--token-file", "-").WantExit(0)
	worker.WaitReady()
	if !bytes.Equal(worker.Read("/etc/kubernetes/pki/ca.crt"), newCA) {
		t.Error("the worker's kubelet does not trust only the new CA")
	}
}

func (e *estate) rotateAfterLeak() {
	t, cp, worker := e.t, e.cps[0], e.workers[0]
	manageRecovery(e.Cluster, "enable").WantExit(0)
	recovery := protectAndEnrol(worker).Token
	e.Apply(legacyToken)
	traffic, stop := e.StartTraffic(), e.startClients()
	l := &loot{keys: map[string]crypto.Signer{}, certificates: map[string]*x509.Certificate{}}
	e.collect(l, true)
	legacy, err := base64.StdEncoding.DecodeString(e.Kubectl("get", "secret", "legacy", "-o", "jsonpath={.data.token}"))
	insist(t, err)
	l.tokens = strings.Fields(worker.Shell(`for file in /var/lib/kubelet/pods/*/volumes/*projected/*/token; do cat "$file"; echo; done`).WantExit(0).Stdout)
	l.tokens = append(l.tokens, lab.Token, recovery, string(legacy), e.Kubectl("create", "token", "default", "--duration=24h"))
	before, tried := e.opened(l)
	for _, want := range []string{":6443/api", ":2379/", ":2380/", ":10250/"} {
		if !strings.Contains(before, want) || strings.Count(before, ".token") != len(l.tokens)*len(e.cps) {
			t.Fatalf("beforehand, the copies do not open %s, or a token does not work:\n%s", want, before)
		}
	}
	t.Logf("FIGURE beforehand, %d credentials from %d keys were accepted %d times", tried, len(l.keys), strings.Count(before, "\n"))

	// The files hold every certificate that is served, and each stays for longer than this loop takes.
	watching := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for range 200 {
			select {
			case <-watching:
				return
			case <-time.After(15 * time.Second):
				e.collect(l, false)
			}
		}
	})
	stopWatching := sync.OnceFunc(func() { close(watching); watcher.Wait() })
	defer stopWatching()

	blocks := runbook(t, "ca-leak.md")
	for _, result := range e.rotateAtOnce(blocks[0]) {
		result.WantExit(3).WantOutput("needs your confirmation", "default/legacy", worker.Name+":/etc/cni/")
	}
	e.Kubectl("patch", "secret", "legacy", "--type=json", "-p", `[{"op": "remove", "path": "/data/token"}]`)
	// The network plugin's installer is the only pod that is restarted, because the list asks for that.
	traffic.Restarts("kube-system", "daemonset/lab-cni")
	results := make([]lab.Result, len(e.cps))
	var running sync.WaitGroup
	for i, cp := range e.cps {
		running.Go(func() { results[i] = cp.Finalize("ca", "rotate", "next", "--until", "finish", "--confirm") })
	}
	running.Wait()
	for _, result := range results {
		result.WantExit(0).WantOutput("Refused: a token from the old sa.key, by 3 API servers", "Refused: a certificate from the old etcd-ca, by 3 etcd members",
			"Refused: a certificate from the old front-proxy-ca, by 3 API servers", "Refused: a certificate from the old ca, by 4 kubelets")
	}
	_, report, _ := strings.Cut(results[0].Stdout, `has done the stage "finish"`)
	t.Log(report)
	e.awaitWorkers()
	stopWatching()
	e.collect(l, false)
	traffic.WantNoLoss("a rotation after a leak")
	stop()

	// Whoever has sa.key can also sign a token of their own.
	for keyPEM := range l.keys {
		key, err := pki.WrapTokenKey([]byte(keyPEM))
		insist(t, err)
		if forged, err := pki.Resign(string(legacy), key); err == nil {
			l.tokens = append(l.tokens, forged)
		}
	}
	after, tried := e.opened(l)
	t.Logf("FIGURE afterward, %d credentials were tried, from %d certificates that were seen", tried, len(l.certificates))
	if after != "" {
		t.Errorf("these still work:\n%s", after)
	}
	now := &loot{keys: map[string]crypto.Signer{}, certificates: map[string]*x509.Certificate{}}
	for _, n := range e.cps {
		now.take(n.Shell(`cat /etc/kubernetes/*.conf /etc/kubernetes/pki/*.key /etc/kubernetes/pki/etcd/*.key`).WantExit(0).Stdout, true)
	}
	for keyPEM := range now.keys {
		if l.keys[keyPEM] != nil {
			t.Error("a control-plane node still uses a copied key")
		}
	}
	if tokenOn(worker).Token == recovery {
		t.Error("the worker has not enrolled again")
	}
	e.wantOneSetOfCAs()
	// The lab's nodes join with this token, which the rotation has deleted.
	cp.Must("kubeadm", "token", "create", lab.Token)
	cp.Finalize("status").WantExit(0)
}

// joinAndUpgrade joins a fourth control-plane node, and upgrades the first with kubeadm.
func (e *estate) joinAndUpgrade(version string) {
	cp, joined := e.cps[0], e.EmptyNode(e.t, "cp4")
	joined.Join()
	joined.Finalize("init").WantExit(0)
	// From 1.35, kubeadm's SystemVerification refuses the lab's cgroup v1.
	upgradeWithHook(cp, version, lab.Pointer, "apply", "v"+version, "-y", "--force", "--patches", "/root/patches",
		"--ignore-preflight-errors=CoreDNSUnsupportedPlugins,CoreDNSMigration,CreateJob,SystemVerification")
}
