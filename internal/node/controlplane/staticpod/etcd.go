package staticpod

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// ErrOwnMember means that this node's etcd member is already down, so restarting it cannot break the quorum.
var ErrOwnMember = errors.New("this node's etcd does not answer")

// etcdCluster is the etcd that this node's API server uses. We connect to it with the API server's client certificate.
type etcdCluster struct {
	*controlplane.EtcdClient
	// own is the URL of this node's member. It is "" if etcd is external.
	own     string
	members []*etcdserverpb.Member
}

// findEtcd finds etcd through the API server's manifest. If etcd is stacked, it gets the member list from this node's
// member.
func findEtcd(ctx context.Context, surveyor *survey.Surveyor, facts *diagnosis.Facts) (cluster etcdCluster, err error) {
	root, dir := surveyor.Root, facts.Kubelet.StaticPodPath
	pod, err := controlplane.APIServer.ReadPod(root, dir)
	if err != nil {
		return cluster, fmt.Errorf("etcd cannot be found: %w", err)
	}
	if cluster.EtcdClient, err = pod.EtcdClient(root, surveyor.Now); cluster.EtcdClient == nil {
		return cluster, err // without TLS we rely on the API server's /readyz, which includes etcd
	}

	// The API server names every member of an external etcd, but only this node's member of a stacked one.
	for _, url := range pod.Command.URLs("etcd-servers") {
		cluster.members = append(cluster.members, &etcdserverpb.Member{Name: url, ClientURLs: []string{url}})
	}
	if _, err := controlplane.Etcd.ReadPod(root, dir); !errors.Is(err, fs.ErrNotExist) && len(cluster.members) > 0 {
		cluster.own = cluster.members[0].ClientURLs[0]
		if err := cluster.listMembers(ctx); err != nil {
			return cluster, err
		}
	}
	if len(cluster.members) == 0 || len(cluster.members) > controlplane.MaxEtcdMembers {
		return cluster, fmt.Errorf("etcd reports %d members, which is not a plausible number", len(cluster.members))
	}
	return cluster, nil
}

func (c *etcdCluster) listMembers(ctx context.Context) error {
	list, err := c.Members(ctx, c.own)
	c.members = list.GetMembers()
	switch status.Code(err) {
	case codes.OK:
		return nil
	case codes.Unavailable, codes.DeadlineExceeded:
		return fmt.Errorf("%w: %s", ErrOwnMember, api.Clip(err.Error()))
	}
	return fmt.Errorf("cannot list the etcd members: %s", api.Clip(err.Error()))
}

// checkMember checks a member as "etcdctl endpoint health" does: a read through the leader must succeed, and no alarm
// may be active.
func checkMember(ctx context.Context, connection *grpc.ClientConn) error {
	if err := readThroughLeader(ctx, connection); err != nil {
		return err
	}
	raised, err := etcdserverpb.NewMaintenanceClient(connection).Alarm(ctx, &etcdserverpb.AlarmRequest{Action: etcdserverpb.AlarmRequest_GET})
	if len(raised.GetAlarms()) > 0 {
		return fmt.Errorf("etcd has raised the alarm %s", raised.Alarms[0].Alarm)
	}
	return err
}

func readThroughLeader(ctx context.Context, connection *grpc.ClientConn) error {
	_, err := etcdserverpb.NewKVClient(connection).Range(ctx, &etcdserverpb.RangeRequest{Key: []byte("health")})
	if status.Code(err) == codes.PermissionDenied { // etcd checks permissions only after it has reached the leader
		return nil
	}
	return err
}

func (c *etcdCluster) checkMembers(ctx context.Context) error {
	for _, member := range c.members {
		err := errors.New("it has not started")
		if len(member.ClientURLs) > 0 {
			err = c.Call(ctx, member.ClientURLs[0], checkMember)
		}
		if err != nil {
			return fmt.Errorf("the etcd member %q is not healthy: %s", api.Clip(member.Name), api.Clip(err.Error()))
		}
	}
	return nil
}

// checkEtcd returns the cluster, and an error unless all of its members are healthy.
func checkEtcd(ctx context.Context, p *plan.Plan) (etcdCluster, error) {
	cluster, err := findEtcd(ctx, p.Surveyor, p.Facts)
	if err != nil {
		return cluster, err
	}
	return cluster, cluster.checkMembers(ctx)
}

// StackedEtcd asks this node's etcd for its members. It returns none if etcd is external.
func StackedEtcd(ctx context.Context, surveyor *survey.Surveyor, facts *diagnosis.Facts) ([]StackedMember, error) {
	if _, err := controlplane.Etcd.ReadPod(surveyor.Root, facts.Kubelet.StaticPodPath); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	cluster, err := findEtcd(ctx, surveyor, facts)
	return cluster.stacked(), err
}

// EtcdURLs returns the client address of each member that has started, by its name.
func EtcdURLs(ctx context.Context, surveyor *survey.Surveyor, facts *diagnosis.Facts) (map[string]string, error) {
	cluster, err := findEtcd(ctx, surveyor, facts)
	urls := map[string]string{}
	for _, member := range cluster.members {
		if len(member.ClientURLs) > 0 {
			urls[api.Clip(member.Name)] = member.ClientURLs[0]
		}
	}
	return urls, err
}

func (c *etcdCluster) stacked() (members []StackedMember) {
	for _, member := range c.members {
		for _, text := range member.PeerURLs { // only the member list of a stacked etcd has these
			if peer, err := url.Parse(text); err == nil {
				members = append(members, StackedMember{member.Name, peer.Hostname()})
			}
		}
	}
	return members
}

// releaseEtcd allows a restart of this node's etcd if every member is healthy, or if this member is already down. If
// this member is the leader, it first moves the leadership to another member.
func (s *Service) releaseEtcd(ctx context.Context) error {
	if s.plan.Policy.Occasion == plan.Outage {
		return nil
	}
	var cluster etcdCluster
	err := errors.New("the other etcd members cannot be checked with --offline")
	if !s.plan.Facts.Offline {
		cluster, err = checkEtcd(ctx, s.plan)
	}
	if err != nil && s.plan.Policy.Rescue && cluster.own != "" && cluster.Call(ctx, cluster.own, readThroughLeader) != nil {
		return nil // this member is not part of a quorum, so a restart cannot break one
	}
	if err != nil && !errors.Is(err, ErrOwnMember) {
		return remedy.With(fmt.Errorf("%s %w, because %w", s, plan.ErrUnsafe, err), "repair the unhealthy etcd member or remove it from the cluster, then run this again")
	}
	switch successor, err := cluster.moveLeader(ctx); {
	case err != nil:
		s.plan.Say("etcd will choose its next leader itself, because moving the leadership failed: " + api.Clip(err.Error()))
	case successor != nil:
		s.plan.Say(fmt.Sprintf("Made %q the leader of etcd", api.Clip(successor.Name)))
	}
	return nil
}

// moveLeader moves the leadership to the member that started last, and returns that member. It does nothing unless this
// node's member is the leader.
//
// etcd drops the writes that reach a leader during a transfer. By default it transfers to the member that has been up
// longest. That member is the next to be restarted, so every restart would cause another transfer.
func (c *etcdCluster) moveLeader(ctx context.Context) (successor *etcdserverpb.Member, err error) {
	if len(c.members) < 2 {
		return nil, nil
	}
	err = c.Call(ctx, c.own, func(ctx context.Context, connection *grpc.ClientConn) error {
		maintenance := etcdserverpb.NewMaintenanceClient(connection)
		own, err := maintenance.Status(ctx, &etcdserverpb.StatusRequest{})
		if err != nil || own.Leader != own.Header.GetMemberId() {
			return err
		}
		latest := -1.0
		for _, member := range c.members {
			if started := c.startedAt(ctx, member); member.ID != own.Leader && started > latest {
				successor, latest = member, started
			}
		}
		_, err = maintenance.MoveLeader(ctx, &etcdserverpb.MoveLeaderRequest{TargetID: successor.GetID()})
		return err
	})
	return successor, err
}

// startedAt returns when a member started, in Unix seconds, according to its metrics. It returns 0 if the metrics
// cannot be read, as with --listen-client-http-urls. That is harmless, because any healthy member is a safe successor.
func (c *etcdCluster) startedAt(ctx context.Context, member *etcdserverpb.Member) float64 {
	started, _ := kube.Ask(kube.Endpoint{Server: member.ClientURLs[0], CA: c.CA}, kube.Identity{Pair: c.Pair}, c.Now, func(client *kube.Client) (float64, error) {
		seconds, _, err := kube.Metric(ctx, client.API(), "process_start_time_seconds")
		return seconds, err
	})
	return started
}
