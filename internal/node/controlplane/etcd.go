package controlplane

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"k8s.io/client-go/rest"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/machine"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

const etcdTimeout = 8 * time.Second

// EtcdClient connects to etcd as the API server does.
type EtcdClient struct {
	CA   []byte
	Pair *pki.Pair
	Now  func() time.Time
}

// EtcdClient reads the files with which an API server connects to etcd. It returns nil if the API server uses no TLS
// for that.
func (p Pod) EtcdClient(root hostfs.Root, now func() time.Time) (_ *EtcdClient, err error) {
	var files [3][]byte
	for i, flag := range []string{"etcd-cafile", "etcd-certfile", "etcd-keyfile"} {
		if p.Command.Flag(flag) == "" {
			return nil, nil
		}
		if files[i], err = root.ReadFile(p.OnNode(p.Command.Flag(flag))); err != nil {
			return nil, fmt.Errorf("cannot connect to etcd: %w", err)
		}
	}
	pair, err := pki.Parse(files[1], files[2])
	if err != nil {
		return nil, fmt.Errorf("cannot connect to etcd with %s: %w", p.Command.Flag("etcd-certfile"), err)
	}
	return &EtcdClient{files[0], pair, now}, nil
}

// Call makes requests to one member with etcd's generated gRPC clients. The wrapper clientv3 is not used,
// because it retries until its deadline, and so could not tell a member that is down from one that is slow.
func (c *EtcdClient) Call(ctx context.Context, address string, request func(context.Context, *grpc.ClientConn) error) error {
	config, err := rest.TLSConfigFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: c.CA, CertData: c.Pair.CertPEM(), KeyData: c.Pair.KeyPEM()}})
	if err != nil {
		return err
	}
	config.Time = c.Now
	dial := func(dialing context.Context, address string) (net.Conn, error) {
		return machine.Of(ctx).Dial(dialing, "tcp", address)
	}
	connection, err := grpc.NewClient("passthrough:///"+strings.Trim(strings.TrimPrefix(address, "https:"), "/"),
		grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithContextDialer(dial))
	if err != nil {
		return err
	}
	defer connection.Close()
	bounded, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	return request(bounded, connection)
}

// MaxEtcdMembers limits the number of requests in one check. Real etcd clusters are far smaller.
const MaxEtcdMembers = 64

// Members asks one member for the list of all. The reply's header has that member's own ID.
func (c *EtcdClient) Members(ctx context.Context, address string) (list *etcdserverpb.MemberListResponse, err error) {
	err = c.Call(ctx, address, func(ctx context.Context, connection *grpc.ClientConn) (err error) {
		list, err = etcdserverpb.NewClusterClient(connection).MemberList(ctx, &etcdserverpb.MemberListRequest{})
		return err
	})
	return list, err
}
