package staticpod

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// maxMembers bounds the requests of one check. No etcd has a tenth as many members.
const maxMembers = 64

// errOwnMember marks the errors of checkEtcd that show this node's member to serve nobody.
var errOwnMember = errors.New("this node's etcd does not answer")

// etcdMember is as etcd's JSON gateway lists it.
type etcdMember struct {
	ID         string   `json:"ID"`
	Name       string   `json:"name"`
	ClientURLs []string `json:"clientURLs"` // none until it has started
	PeerURLs   []string `json:"peerURLs"`
}

// etcdCluster is the etcd that this node's API server uses.
type etcdCluster struct {
	ask     func(url string, request requester) ([]byte, error)
	own     string // the URL that this node's API server names first
	members []etcdMember
}

// releaseEtcd allows a restart of this node's etcd if every member is healthy, or if it has nothing to lose.
func (s *Service) releaseEtcd(ctx context.Context) error {
	if s.plan.Policy.Occasion == plan.Outage {
		return nil
	}
	var cluster etcdCluster
	err := errors.New("--offline rules out asking the other members")
	if !s.plan.Facts.Offline {
		cluster, err = Gate{s.plan}.checkEtcd(ctx)
	}
	if err != nil && !errors.Is(err, errOwnMember) {
		return remedy.With(fmt.Errorf("%s %w, because %w", s, plan.ErrUnsafe, err), "repair that member or remove it from the cluster, then run this again")
	}
	switch successor, err := cluster.handOver(); {
	case err != nil:
		s.plan.Say(Phase, "Leaving it to etcd to hand over its leadership, because "+api.Clip(err.Error()))
	case successor != "":
		s.plan.Say(Phase, fmt.Sprintf("Made %q the leader of etcd", api.Clip(successor)))
	}
	return nil
}

// checkEtcd connects as this node's API server does.
func (g Gate) checkEtcd(ctx context.Context) (etcdCluster, error) {
	cluster, err := findEtcd(ctx, g.plan.Surveyor, g.plan.Facts)
	if err == nil {
		err = cluster.checkMembers()
	}
	if err != nil {
		return etcdCluster{}, err
	}
	return cluster, nil
}

func (c etcdCluster) checkMembers() error {
	for _, member := range c.members {
		err := errors.New("it has not started")
		if len(member.ClientURLs) > 0 {
			_, err = c.ask(member.ClientURLs[0], get("/health")) // 503 unless it has a leader and can read
		}
		if err != nil {
			return fmt.Errorf("the etcd member %q is not healthy: %s", api.Clip(member.Name), api.Clip(err.Error()))
		}
	}
	return nil
}

// StackedEtcd asks this node's etcd for its members. It returns none if etcd is external.
func StackedEtcd(ctx context.Context, surveyor *survey.Surveyor, facts *diagnosis.Facts) ([]StackedMember, error) {
	if _, err := controlplane.Etcd.ReadPod(surveyor.Root, facts.Kubelet.StaticPodPath); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	cluster, err := findEtcd(ctx, surveyor, facts)
	return cluster.stacked(), err
}

func (c etcdCluster) stacked() (members []StackedMember) {
	if c.own == "" {
		return nil
	}
	for _, member := range c.members {
		stacked := StackedMember{Name: member.Name}
		for _, text := range member.PeerURLs {
			if peer, err := url.Parse(text); err == nil { // etcd accepts no other
				stacked.Host = peer.Hostname()
			}
		}
		members = append(members, stacked)
	}
	return members
}

func findEtcd(ctx context.Context, surveyor *survey.Surveyor, facts *diagnosis.Facts) (cluster etcdCluster, err error) {
	root, dir := surveyor.Root, facts.Kubelet.StaticPodPath
	pod, err := controlplane.APIServer.ReadPod(root, dir)
	if err != nil {
		return cluster, fmt.Errorf("etcd cannot be found: %w", err)
	}
	var files [3][]byte
	for i, flag := range []string{"etcd-cafile", "etcd-certfile", "etcd-keyfile"} {
		if pod.Command.Flag(flag) == "" {
			return cluster, nil // without TLS, all that we can ask is /readyz, which includes etcd
		}
		if files[i], err = root.ReadFile(pod.Command.Flag(flag)); err != nil {
			return cluster, fmt.Errorf("etcd cannot be asked: %w", err)
		}
	}
	pair, err := pki.Parse(files[1], files[2])
	if err != nil {
		return cluster, fmt.Errorf("etcd cannot be asked with %s: %w", pod.Command.Flag("etcd-certfile"), err)
	}
	cluster.ask = func(url string, request requester) ([]byte, error) {
		return ask(ctx, surveyor, kube.Endpoint{Server: url, CA: files[0]}, kube.Identity{Pair: pair}, request)
	}

	// The API server names every member of an external etcd, but only this node's of a stacked one.
	for _, url := range pod.Command.URLs("etcd-servers") {
		cluster.members = append(cluster.members, etcdMember{Name: url, ClientURLs: []string{url}})
	}
	if _, err := controlplane.Etcd.ReadPod(root, dir); !errors.Is(err, fs.ErrNotExist) && len(cluster.members) > 0 {
		cluster.own = cluster.members[0].ClientURLs[0]
		if cluster.members, err = cluster.listMembers(); err != nil {
			return cluster, err
		}
	}
	if len(cluster.members) == 0 || len(cluster.members) > maxMembers {
		return cluster, fmt.Errorf("etcd seems to have %d members", len(cluster.members))
	}
	return cluster, nil
}

func (c etcdCluster) listMembers() ([]etcdMember, error) {
	reply, err := c.ask(c.own, post("/v3/cluster/member/list", []byte("{}")))
	if _, answered := errors.AsType[*apierrors.StatusError](err); err != nil && !answered {
		return nil, fmt.Errorf("%w: %s", errOwnMember, api.Clip(err.Error()))
	}
	var list struct{ Members []etcdMember }
	if err == nil {
		err = json.Unmarshal(reply, &list)
	}
	if err != nil {
		return nil, fmt.Errorf("the members of etcd cannot be listed: %s", api.Clip(err.Error()))
	}
	return list.Members, nil
}

// handOver passes the leadership, if this node's member has it, to the one that started last, and returns its name.
//
// etcd drops the writes that reach a leader while it hands over. Left to itself, it picks the member
// that has been up longest. That is the next to be restarted, so every restart would cost a change of leader.
func (c etcdCluster) handOver() (string, error) {
	if len(c.members) < 2 {
		return "", nil
	}
	if own, err := c.standing(c.own); err != nil || !own.leads {
		return "", err
	}
	var successor etcdMember
	var latest float64
	for _, member := range c.members {
		standing, err := c.standing(member.ClientURLs[0])
		if err != nil {
			return "", err
		}
		if !standing.leads && standing.startedAt > latest {
			successor, latest = member, standing.startedAt
		}
	}
	if _, err := c.ask(c.own, post("/v3/maintenance/transfer-leadership", fmt.Appendf(nil, `{"targetID":%q}`, successor.ID))); err != nil {
		return "", fmt.Errorf("the member %q has not taken it: %w", successor.Name, err)
	}
	return successor.Name, nil
}

// standing is what a member's metrics say about it.
type standing struct {
	leads     bool
	startedAt float64 // in Unix seconds
}

func (c etcdCluster) standing(url string) (standing, error) {
	reply, err := c.ask(url, get("/metrics"))
	if err != nil {
		return standing{}, fmt.Errorf("the metrics of %s cannot be read: %w", url, err)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(reply))
	if err != nil {
		return standing{}, fmt.Errorf("the metrics of %s cannot be read: %w", url, err)
	}
	leads, started := families["etcd_server_is_leader"].GetMetric(), families["process_start_time_seconds"].GetMetric()
	if len(leads) != 1 || len(started) != 1 {
		return standing{}, fmt.Errorf("the metrics of %s do not say whether it leads, and when it started", url)
	}
	return standing{leads[0].GetGauge().GetValue() == 1, started[0].GetGauge().GetValue()}, nil
}

func post(path string, body []byte) requester {
	return func(client rest.Interface) *rest.Request { return client.Post().AbsPath(path).Body(body) }
}
