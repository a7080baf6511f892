package controlplane

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/machine"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// electionTime is long enough for an etcd that has a quorum to elect a leader.
const electionTime = 3 * time.Second

// ErrNoQuorum means that nothing on this node can bring the API server back.
var ErrNoQuorum = remedy.With(errors.New("etcd has no quorum: it is waiting for a majority of its members"),
	"start the other control-plane nodes; if their certificates have expired, on each of them:  kubeadm-finalize run --renew-control-plane")

// Quorum watches this node's etcd while a run waits for the API server.
type Quorum struct {
	Root          hostfs.Root
	StaticPodPath string

	leaderlessSince time.Time
}

// Lacking reports whether etcd has had no leader for longer than an election takes. The result is only used to explain
// a wait, so it is false if etcd cannot be queried.
func (q *Quorum) Lacking(ctx context.Context) bool {
	if !q.leaderless(ctx) {
		q.leaderlessSince = time.Time{}
		return false
	}
	if q.leaderlessSince.IsZero() {
		q.leaderlessSince = time.Now()
	}
	return time.Since(q.leaderlessSince) >= electionTime
}

// leaderless reads the metrics, since a member that starts without a quorum answers on no other port.
func (q *Quorum) leaderless(ctx context.Context) bool {
	pod, err := Etcd.ReadPod(q.Root, q.StaticPodPath)
	address := pod.Command.FirstAddress("listen-metrics-urls", "http")
	if err != nil || address == "" {
		return false
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/metrics", nil)
	if err != nil {
		return false
	}
	client := http.Client{Transport: &http.Transport{DialContext: machine.Dial, DisableKeepAlives: true}, Timeout: time.Second}
	response, err := client.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	metrics, _ := hostfs.ReadLimited(response.Body)
	return strings.Contains(string(metrics), "\netcd_server_has_leader 0\n")
}
