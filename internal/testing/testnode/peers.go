package testnode

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testetcd"
)

// The other members of the control plane. The one server answers for all of them.
const (
	Peer = "cp2"

	peerAddress     = "127.0.0.1:6444"
	etcdAddress     = "127.0.0.1:2379"
	peerEtcdAddress = "127.0.0.1:2389"
)

// SwitchOffPeer takes the other node's API server off the network, until RestorePeer.
func (m *Machine) SwitchOffPeer() {
	m.do("the peer's API server is off", func() { m.off = peerAddress })
}

// SwitchOffPeerEtcd does that for the other etcd member instead.
func (m *Machine) SwitchOffPeerEtcd() {
	m.do("the peer's etcd is off", func() { m.off = peerEtcdAddress })
}

// SwitchOffOwnEtcd takes this node's etcd off the network. Its process keeps running.
func (m *Machine) SwitchOffOwnEtcd() { m.do("etcd is off", func() { m.off = etcdAddress }) }

// PeerTakesTurn gives the other node the turn for that long, if it is free.
func (m *Machine) PeerTakesTurn(duration time.Duration) {
	m.do("the peer wants the turn", func() {
		if m.turn == nil {
			m.storeTurn(&coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{
				HolderIdentity: new(Peer), RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(duration / time.Second)),
			}})
		}
	})
}

// RestorePeer makes the other node healthy, and has it give back the turn.
func (m *Machine) RestorePeer() {
	m.do("the peer is well", func() {
		if m.off = ""; m.turn != nil && *m.turn.Spec.HolderIdentity == Peer {
			m.turn = nil
		}
	})
}

func (m *Machine) storeTurn(lease *coordinationv1.Lease) {
	m.turnVersion++
	m.turn, lease.ResourceVersion = lease, strconv.Itoa(m.turnVersion)
}

func (m *Machine) inControlPlane(address string) bool {
	if address == podListener {
		return m.pods != nil && m.pods[0].pid != 0
	}
	return m.pods != nil && !m.outage && address != m.off && slices.Contains([]string{peerAddress, etcdAddress, peerEtcdAddress, etcdPeerAddress, kubeletAddress}, address)
}

func (m *Machine) serveControlPlane() {
	const leases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
	m.API.mux.HandleFunc(leases, m.serveTurn)
	m.API.mux.HandleFunc(leases+"/kubeadm-finalize-control-plane", m.serveTurn)
	m.API.mux.HandleFunc("/readyz", func(http.ResponseWriter, *http.Request) {})
	new(testetcd.Member).Serve(m.API.mux)
	m.API.mux.HandleFunc("GET /api/v1/nodes", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, corev1.NodeList{Items: []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: Name}}, {ObjectMeta: metav1.ObjectMeta{Name: Peer}}}})
	})
	m.API.mux.HandleFunc("GET /api/v1/secrets", func(w http.ResponseWriter, _ *http.Request) { reply(w, corev1.SecretList{}) })
	m.API.mux.HandleFunc("GET /api/v1/pods", func(w http.ResponseWriter, _ *http.Request) { reply(w, corev1.PodList{Items: m.API.behaviour.Pods}) })
	m.API.mux.HandleFunc("GET /api/v1/namespaces/kube-system/pods", func(w http.ResponseWriter, _ *http.Request) {
		var list corev1.PodList
		for node, address := range map[string]string{Name: serverAddress, Peer: peerAddress} {
			host, port, _ := strings.Cut(address, ":")
			list.Items = append(list.Items, corev1.Pod{Spec: corev1.PodSpec{
				NodeName: node, Containers: []corev1.Container{{Command: []string{apiServer, "--advertise-address=" + host, "--secure-port=" + port}}},
			}})
		}
		reply(w, list)
	})
}

func (m *Machine) serveTurn(w http.ResponseWriter, r *http.Request) {
	var sent coordinationv1.Lease
	_ = json.NewDecoder(r.Body).Decode(&sent) // only POST and PUT send one
	m.look(func() {
		switch {
		case m.turn == nil && r.Method != http.MethodPost:
			http.NotFound(w, r)
		case m.turn != nil && r.Method != http.MethodGet && r.Method != http.MethodDelete && sent.ResourceVersion != m.turn.ResourceVersion:
			http.Error(w, "Conflict", http.StatusConflict)
		case r.Method == http.MethodDelete:
			m.log("the turn is given back")
			m.turn = nil
			reply(w, metav1.Status{Status: metav1.StatusSuccess})
		case r.Method == http.MethodGet:
			reply(w, m.turn)
		default:
			m.log("the turn is written")
			m.storeTurn(&sent)
			reply(w, m.turn)
		}
	})
}
