package staticpod

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testetcd"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// startEtcd serves each member on loopback, with the ID and the name of its position, counted from 1.
// A start time of 0 gives a member no metrics, as with --listen-client-http-urls.
func startEtcd(t *testing.T, members []*testetcd.Member, startedAt ...int) (*etcdCluster, []*httptest.Server) {
	ca := testpki.NewCA(testpki.Spec{})
	client := ca.Issue(testpki.Node("client", time.Now().Add(-time.Hour), time.Now().Add(time.Hour)))
	pair, err := pki.Parse(client.CertPEM(), client.KeyPEM())
	if err != nil {
		t.Fatal(err)
	}
	cluster := &etcdCluster{EtcdClient: &controlplane.EtcdClient{CA: ca.CertPEM(), Pair: pair, Now: time.Now}}
	var servers []*httptest.Server
	for i, member := range members {
		member.ID = uint64(i + 1)
		mux := http.NewServeMux()
		member.Serve(mux)
		if i < len(startedAt) && startedAt[i] > 0 {
			mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprintf(w, "# TYPE process_start_time_seconds gauge\nprocess_start_time_seconds %d\n", startedAt[i])
			})
		}
		server := httptest.NewUnstartedServer(mux)
		server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
		server.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Server("127.0.0.1").TLS()}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: ca.Pool()}
		server.StartTLS()
		t.Cleanup(server.Close)
		servers = append(servers, server)
		cluster.members = append(cluster.members, &etcdserverpb.Member{ID: member.ID, Name: fmt.Sprint("cp", member.ID), ClientURLs: []string{server.URL}})
	}
	cluster.own = servers[0].URL
	return cluster, servers
}

func TestTheLeadershipGoesToTheMemberThatStartedLast(t *testing.T) {
	for name, test := range map[string]struct {
		startedAt    []int // the first is this node's
		leader, want uint64
		refusal      error
	}{
		"none has been restarted":  {startedAt: []int{10, 20, 30}, leader: 1, want: 3},
		"one has been restarted":   {startedAt: []int{10, 40, 30}, leader: 1, want: 2},
		"this one started last":    {startedAt: []int{50, 20, 30}, leader: 1, want: 3},
		"another one leads":        {startedAt: []int{10, 20, 30}, leader: 2, want: 2},
		"the only member":          {startedAt: []int{10}, leader: 1, want: 1},
		"no member has metrics":    {startedAt: []int{0, 0, 0}, leader: 1, want: 2},
		"the transfer is rejected": {startedAt: []int{10, 20}, leader: 1, want: 1, refusal: status.Error(codes.FailedPrecondition, "not leader")},
	} {
		t.Run(name, func(t *testing.T) {
			var members []*testetcd.Member
			for range test.startedAt {
				members = append(members, &testetcd.Member{Leader: test.leader, Err: test.refusal})
			}
			cluster, _ := startEtcd(t, members, test.startedAt...)
			if _, err := cluster.moveLeader(t.Context()); status.Code(err) != status.Code(test.refusal) || members[0].Leader != test.want {
				t.Errorf("member %d leads, with the error %v; want member %d", members[0].Leader, err, test.want)
			}
		})
	}
}

func TestEveryMemberMustBeHealthy(t *testing.T) {
	for name, test := range map[string]struct {
		peer  *testetcd.Member
		spoil func(*etcdCluster, *httptest.Server)
		want  string
	}{
		"healthy, with gRPC alone": {peer: &testetcd.Member{}},
		"the key may not be read":  {peer: &testetcd.Member{Err: status.Error(codes.PermissionDenied, "denied")}},
		"no leader":                {peer: &testetcd.Member{Err: status.Error(codes.Unavailable, "etcdserver: no leader")}, want: "no leader"},
		"a full disk":              {peer: &testetcd.Member{Alarms: []*etcdserverpb.AlarmMember{{Alarm: etcdserverpb.AlarmType_NOSPACE}}}, want: "NOSPACE"},
		"off":                      {peer: &testetcd.Member{}, spoil: func(_ *etcdCluster, peer *httptest.Server) { peer.Close() }, want: "connection refused"},
		"not started":              {peer: &testetcd.Member{}, spoil: func(c *etcdCluster, _ *httptest.Server) { c.members[1].ClientURLs = nil }, want: "has not started"},
	} {
		t.Run(name, func(t *testing.T) {
			cluster, servers := startEtcd(t, []*testetcd.Member{{}, test.peer})
			if test.spoil != nil {
				test.spoil(cluster, servers[1])
			}
			err := cluster.checkMembers(t.Context())
			if (err != nil) != (test.want != "") || err != nil && (!strings.Contains(err.Error(), test.want) || !strings.Contains(err.Error(), `"cp2"`)) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}

// Only a member that is down may be restarted without a look at the others.
func TestARefusalDoesNotShowThatTheOwnMemberIsDown(t *testing.T) {
	cluster, servers := startEtcd(t, []*testetcd.Member{{Err: status.Error(codes.PermissionDenied, "denied")}})
	if err := cluster.listMembers(t.Context()); err == nil || errors.Is(err, ErrOwnMember) {
		t.Errorf("a member that refuses: %v", err)
	}
	servers[0].Close()
	if err := cluster.listMembers(t.Context()); !errors.Is(err, ErrOwnMember) {
		t.Errorf("a member that is off: %v", err)
	}
}
