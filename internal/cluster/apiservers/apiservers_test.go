package apiservers

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/machine"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testcluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// The stand-in network leads these addresses to servers on loopback, and refuses all others.
const first, second, balancer = "192.0.2.1:6443", "192.0.2.2:6443", "lb.test:6443"

type network struct {
	machine.Machine
	routes map[string]string
}

func (n network) Dial(ctx context.Context, kind, address string) (net.Conn, error) {
	if n.routes[address] == "" {
		return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	}
	return n.Machine.Dial(ctx, kind, n.routes[address])
}

// fixture is a healthy cluster with two API servers behind a load balancer.
type fixture struct {
	*testcluster.Fixture
	network
	ca     *testpki.CA
	client *cluster.Client
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Fixture: testcluster.New(t), network: network{machine.Of(t.Context()), map[string]string{}}, ca: testpki.NewCA(testpki.Spec{})}
	var err error
	f.client, err = cluster.NewClient(&rest.Config{Host: "https://127.0.0.1:1", TLSClientConfig: rest.TLSClientConfig{CAData: f.ca.CertPEM()}}, time.Now)
	f.Must(err)
	f.client.API = f.Fixture
	for _, address := range []string{first, second, balancer} {
		f.serve(address, "key", http.StatusOK)
	}
	f.Add(&corev1.Endpoints{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "kubernetes"}, Subsets: []corev1.EndpointSubset{{ //nolint:staticcheck // the product reads this kind
		Addresses: []corev1.EndpointAddress{{IP: "192.0.2.1"}, {IP: "192.0.2.2"}}, Ports: []corev1.EndpointPort{{Port: 6443}},
	}}})
	f.put("kube-public", kube.RootCAConfigMap, "ca.crt", string(f.ca.CertPEM()))
	f.put("kube-system", "kubeadm-config", "ClusterConfiguration", "controlPlaneEndpoint: lb.test\n")
	f.put("kube-system", "kube-proxy", "kubeconfig.conf", kubeconfig(balancer, nil))
	f.put("kube-public", "cluster-info", "kubeconfig", kubeconfig(balancer, f.ca), "other", "kept")
	return f
}

// serve answers a request for cluster-info with the given status.
func (f *fixture) serve(address, keyID string, status int) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if strings.HasSuffix(r.URL.Path, "cluster-info") {
			w.WriteHeader(status)
		}
		fmt.Fprintf(w, `{"keys": [{"kid": %q}]}`, keyID)
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{f.ca.Server(serviceName, "lb.test").TLS()}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	f.T.Cleanup(server.Close)
	f.routes[address] = server.Listener.Addr().String()
}

func kubeconfig(address string, ca *testpki.CA) string {
	var data []byte
	if ca != nil {
		data = ca.CertPEM()
	}
	return fmt.Sprintf("clusters: [{name: '', cluster: {server: 'https://%s', certificate-authority-data: '%s'}}]", address, base64.StdEncoding.EncodeToString(data))
}

// put replaces a ConfigMap, or deletes it if there are no keys and values.
func (f *fixture) put(namespace, name string, pairs ...string) {
	_ = f.CoreV1().ConfigMaps(namespace).Delete(f.T.Context(), name, metav1.DeleteOptions{}) // it may not exist yet
	data := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		data[pairs[i]] = pairs[i+1]
	}
	if len(data) > 0 {
		f.Add(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: data})
	}
}

func (f *fixture) token(id, signing string, expires time.Time) {
	f.Add(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "bootstrap-token-" + id}, Data: map[string][]byte{
		"token-id": []byte(id), "token-secret": []byte("0123456789abcdef"), "usage-bootstrap-signing": []byte(signing), "expiration": []byte(expires.Format(time.RFC3339)),
	}})
}

func sign(content string) string {
	mac := hmac.New(sha256.New, []byte("0123456789abcdef"))
	fmt.Fprint(mac, "e30.", base64.RawURLEncoding.EncodeToString([]byte(content)))
	return "e30.." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (f *fixture) context() context.Context { return machine.With(f.T.Context(), f.network) }

func (f *fixture) findings() (text string) {
	for _, finding := range check(f.context(), f.client) {
		text += fmt.Sprintf("%s %s: %s -> %s\n", finding.Severity, finding.Code, finding.Message, finding.Remedy)
	}
	return text
}

func TestChecksAndRepair(t *testing.T) {
	stranger, later := testpki.NewCA(testpki.Spec{}), time.Now().Add(time.Hour)
	for name, tc := range map[string]struct {
		damage func(*fixture)
		says   string // a pattern for all findings
		writes string // by the repair, after which there are no findings
	}{
		"healthy": {func(f *fixture) {
			f.token("signed", "true", later)
			f.token("expire", "true", time.Now().Add(-time.Hour))
			f.token("nosign", "false", later)
			f.put("kube-public", "cluster-info", "kubeconfig", kubeconfig(balancer, f.ca), "jws-kubeconfig-signed", sign(kubeconfig(balancer, f.ca)))
		}, "", ""},
		"not kubeadm's": {func(f *fixture) {
			f.put("kube-public", "cluster-info")
			f.put("kube-system", "kubeadm-config")
		}, "", ""},
		"a proxy on each node": {func(f *fixture) {
			f.put("kube-system", "kube-proxy", "kubeconfig.conf", kubeconfig("127.0.0.1:1", nil))
		}, "", ""},
		"other token keys":     {func(f *fixture) { f.serve(second, "other", http.StatusOK) }, "warning TokenKeysDiffer: .*" + second + " with the key IDs other.*\n.*", ""},
		"a server that is off": {func(f *fixture) { delete(f.routes, second) }, "info ClusterNotChecked: .*token keys .*" + second + ".*", ""},
		"from outside":         {func(f *fixture) { clear(f.routes) }, "(info ClusterNotChecked: .*\n?){3}", ""},
		"without permission":   {func(f *fixture) { f.Forbid("list", "secrets") }, "info ClusterNotChecked: .*signed.*", ""},
		"no anonymous access":  {func(f *fixture) { f.serve(balancer, "key", http.StatusForbidden) }, "info ClusterInfoUnusable: anonymous.*", ""},
		"kube-proxy at a dead address": {
			func(f *fixture) {
				f.put("kube-system", "kube-proxy", "kubeconfig.conf", kubeconfig("lb.test:7443", nil))
			}, "warning KubeProxyCannotConnect: .*lb.test:7443.*\n.*", "",
		},
		"kube-proxy at an unlisted name": {
			func(f *fixture) { f.put("kube-system", "kube-proxy", "kubeconfig.conf", kubeconfig(first, nil)) }, "warning KubeProxyCannotConnect: .*add-san 192.0.2.1\n.*\n.*", "",
		},
		"an old signature": {func(f *fixture) {
			f.token("signed", "true", later)
			f.put("kube-public", "cluster-info", "kubeconfig", kubeconfig(balancer, f.ca), "jws-kubeconfig-signed", sign("something else"))
		}, "warning ClusterInfoUnusable: .*: signed -> .*bootstrapsigner", ""},
		"an old CA": {func(f *fixture) {
			f.put("kube-public", "cluster-info", "kubeconfig", kubeconfig(balancer, stranger), "other", "kept", "jws-kubeconfig-abcdef", "old")
		}, "warning ClusterInfoUnusable: .*not the CA.*", "update configmaps"},
		"an old address": {func(f *fixture) {
			f.put("kube-public", "cluster-info", "kubeconfig", kubeconfig("old.test:6443", f.ca), "other", "kept")
		}, "warning ClusterInfoUnusable: .*old.test.*", "update configmaps"},
		"lost": {func(f *fixture) { f.put("kube-public", "cluster-info") }, "warning ClusterInfoUnusable: .*missing.*", "create roles,create rolebindings,create configmaps"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			tc.damage(f)
			f.Writes()
			if got := f.findings(); !regexp.MustCompile(`^` + tc.says + `\n?$`).MatchString(got) {
				t.Errorf("the findings are\n%s", got)
			}
			dry := api.ClusterRepair{DryRun: true}
			f.Must(RepairClusterInfo(f.context(), f.client, &dry))
			if writes := f.Writes(); writes != nil || dry.Changed || (len(dry.Changes) > 0) != (tc.writes != "") {
				t.Errorf("a dry run writes %q, and reports %+v", writes, dry)
			}
			f.Must(RepairClusterInfo(f.context(), f.client, &api.ClusterRepair{}))
			if writes := strings.Join(f.Writes(), ","); writes != tc.writes {
				t.Errorf("the repair writes %q", writes)
			}
			if tc.writes == "" {
				return
			}
			data, err := kube.ReadConfigMap(t.Context(), f, "kube-public", "cluster-info")
			f.Must(err)
			if got := f.findings(); got != "" || name != "lost" && (data["other"] != "kept" || len(data) != 2) {
				t.Errorf("afterward: %s%q", got, data)
			}
		})
	}
}

func TestClusterInfoIsNotPointedAtAnAddressThatFails(t *testing.T) {
	f := newFixture(t)
	f.put("kube-public", "cluster-info", "kubeconfig", kubeconfig("old.test:6443", f.ca))
	delete(f.routes, balancer)
	f.Writes()
	if err := RepairClusterInfo(f.context(), f.client, &api.ClusterRepair{}); err == nil || f.Writes() != nil {
		t.Errorf("the error is %v", err)
	}
}
