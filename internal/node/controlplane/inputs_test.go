package controlplane

import (
	"crypto/x509"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

func TestChangedInputs(t *testing.T) {
	const manifest = "/etc/kubernetes/manifests/kube-apiserver.yaml"
	const pod = `spec:
  containers:
  - command: [kube-apiserver, --client-ca-file=/etc/kubernetes/pki/ca.crt, --tls-cert-file=/etc/kubernetes/pki/apiserver.crt,
      --tls-private-key-file=/etc/kubernetes/pki/apiserver.key, --service-account-key-file=/etc/kubernetes/pki/sa.pub,
      --audit-log-path=/policy/audit.log, --audit-policy-file, /policy/audit.yaml, '--tls-sni-cert-key=/policy/a.crt,/policy/a.key:api.test',
      --encryption-provider-config=/policy/keys.yaml, --in-image=/etc/motd, --directory=/policy]
    volumeMounts: [{name: pki, mountPath: /etc/kubernetes/pki}, {name: policy, mountPath: /policy/}, {name: keys, mountPath: /policy/keys.yaml, subPath: k.yaml}]
  volumes: [{name: pki, hostPath: {path: /etc/kubernetes/pki}}, {name: policy, hostPath: {path: /srv/policy}}, {name: keys, hostPath: {path: /srv/keys}}]
`
	counts := map[string]bool{
		manifest: true, pkiDir + "/sa.pub": true, "/srv/policy/audit.yaml": true, "/srv/policy/a.crt": true, "/srv/policy/a.key": true, "/srv/keys/k.yaml": true,
		pkiDir + "/ca.crt": false, pkiDir + "/apiserver.crt": false, pkiDir + "/apiserver.key": false,
		"/srv/policy/audit.log": false, "/etc/motd": false, "/srv/policy/unnamed": false,
	}
	c := newCluster(t)
	c.issue("apiserver", day, year, false)
	c.Write(manifest, []byte(pod))
	for path := range counts {
		if _, err := os.Stat(c.Path(path)); err != nil {
			c.Write(path, nil)
		}
	}
	root, inventory := c.read(0)
	server, err := APIServer.ReadPod(root, "/etc/kubernetes/manifests")
	c.check(err)

	// The pod starts after all this, and each file is then changed in an hour of its own.
	from := time.Now()
	for path, counted := range counts {
		from = from.Add(time.Hour)
		c.check(os.Chtimes(c.Path(path), from, from.Add(time.Minute)))
		var want []string
		if counted {
			want = []string{path}
		}
		if got := server.ChangedInputs(root, inventory, from, from.Add(time.Hour)); !slices.Equal(got, want) {
			t.Errorf("after a change of %s: got %q", path, got)
		}
	}
	c.Remove("/srv/policy/audit.yaml")
	if got := server.ChangedInputs(root, inventory, from.Add(time.Hour), from.Add(2*time.Hour)); !slices.Equal(got, []string{"/srv/policy/audit.yaml"}) {
		t.Errorf("after a removal: got %q", got)
	}
}

// The last stage of a CA rotation rewrites ca.key after the controller manager has restarted.
func TestAChangedSigningKeyCountsOnlyIfItCannotSign(t *testing.T) {
	c := newCluster(t)
	c.Write("/etc/kubernetes/manifests/kube-controller-manager.yaml", []byte(`spec:
  containers:
  - command: [kube-controller-manager, --cluster-signing-cert-file=/etc/kubernetes/pki/ca.crt, --cluster-signing-key-file=/etc/kubernetes/pki/ca.key]
    volumeMounts: [{name: pki, mountPath: /etc/kubernetes/pki}]
  volumes: [{name: pki, hostPath: {path: /etc/kubernetes/pki}}]
`))
	const key = pkiDir + "/ca.key"
	changedWith := func(content []byte) []string {
		started := time.Now().Add(time.Hour)
		c.Write(key, content)
		c.check(os.Chtimes(c.Path(key), started, started.Add(time.Minute)))
		root, inventory := c.read(0)
		manager, err := Component{Name: "kube-controller-manager"}.ReadPod(root, "/etc/kubernetes/manifests")
		c.check(err)
		return manager.ChangedInputs(root, inventory, started, started.Add(time.Hour))
	}
	if got := changedWith(c.Read(key)); got != nil {
		t.Errorf("with the CA's key: got %q", got)
	}
	if got := changedWith([]byte("not a key")); !slices.Equal(got, []string{key}) {
		t.Errorf("with a damaged key: got %q", got)
	}
}

// In the stage "switch" every certificate is newer than etcd's process, just as when somebody has replaced the CA.
func TestTheTwoCAsOfARotationAreNotAReplacedCA(t *testing.T) {
	c := newCluster(t)
	c.Write("/etc/kubernetes/manifests/etcd.yaml", []byte(`spec:
  containers:
  - command: [etcd, --trusted-ca-file=/etc/kubernetes/pki/ca.crt]
    volumeMounts: [{name: pki, mountPath: /etc/kubernetes/pki}]
  volumes: [{name: pki, hostPath: {path: /etc/kubernetes/pki}}]
`))
	root, _ := c.read(0)
	etcd, err := Component{Name: "etcd"}.ReadPod(root, "/etc/kubernetes/manifests")
	c.check(err)
	old, err := pki.LoadCA(root, pkiDir+"/ca")
	c.check(err)
	successor, err := pki.Successor(old, time.Now(), time.Now().Add(year))
	c.check(err)

	const file = pkiDir + "/ca.crt"
	var orphan Certificate
	orphan.TrustFile = file
	staged := func(chain ...*x509.Certificate) bool {
		inventory := Inventory{CAs: []Certificate{{Examined: pki.Examined{Path: file, Chain: chain}}}, Leaves: []Certificate{orphan}}
		return etcd.StagedCAs(root, inventory, time.Now().Add(-time.Hour), time.Now().Add(time.Hour)) != nil
	}
	if !staged(successor.Leaf()) {
		t.Error("a replaced CA is not noticed")
	}
	if staged(successor.Leaf(), old.Leaf()) || staged(old.Leaf(), successor.Leaf()) {
		t.Error("a certificate from a stranger is blamed on the rotation's CAs")
	}
}
