//go:build soak

package e2e

import (
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// etcdHost follows kubeadm's guide for an external etcd, with one member.
const etcdHost = `
mkdir -p /var/lib/kubelet
cat >/var/lib/kubelet/config.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: false}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
cgroupsPerQOS: false
failSwapOn: false
address: 127.0.0.1
staticPodPath: /etc/kubernetes/manifests
END
printf '[Service]\nEnvironment=KUBELET_KUBECONFIG_ARGS=\n' >` + kubeletDropIns + `20-etcd-service-manager.conf
printf 'apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: %s\netcd: {local: {imageTag: 3.4.16-0}}\n' "$(kubeadm version -o short)" >/root/etcd.yaml
for phase in "certs etcd-ca" "certs etcd-server" "certs etcd-peer" "certs etcd-healthcheck-client"; do
	kubeadm init phase $phase --config /root/etcd.yaml
done
printf -- '---\napiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\npatches: {directory: /root/patches}\n' >>/root/etcd.yaml
kubeadm init phase etcd local --config /root/etcd.yaml
systemctl daemon-reload
systemctl restart kubelet
`

func TestVerdictsOnAnEtcdHost(t *testing.T) {
	const dir = "/etc/kubernetes/pki/etcd/"
	n := lab.Shared(t).EmptyNode(t, "cp9") // the lab loads etcd's image only on nodes with such a name
	n.Must("sh", "-ec", etcdHost)
	wantHealthy(n)
	n.Finalize("run").WantExit(0)
	pid := n.Must("pgrep", "-x", "etcd")

	ca, err := testpki.LoadCA(n.Read(dir+"ca.crt"), n.Read(dir+"ca.key"))
	if err != nil {
		t.Fatal(err)
	}
	expired := ca.Issue(testpki.Spec{CommonName: n.Name, Hosts: []string{"127.0.0.1"}, NotBefore: time.Now().Add(-lab.Year - time.Hour), NotAfter: time.Now().Add(-time.Hour)})
	n.Write(dir+"server.crt", expired.CertPEM(), 0o644)
	n.Write(dir+"server.key", expired.KeyPEM(), 0o600)
	n.Finalize("status").WantExit(2).WantOutput("ControlPlaneExpired")
	n.Finalize("run", "--unattended", "--renew-control-plane").WantExit(0).WantOutput("Proven: etcd")
	wantHealthy(n)
	if now := n.Must("pgrep", "-x", "etcd"); now != pid {
		t.Errorf("etcd was restarted: its process was %s, and is %s", pid, now)
	}
}
