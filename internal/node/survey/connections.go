package survey

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/kubeadmconfig"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane/connection"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
)

// askAboutControlPlane reads kubeadm-config, and examines the control plane's connections if that is wanted.
//
// Otherwise it asks the cluster only when a certificate seems to need renewal, for certificateValidityPeriod. Until
// then, or without an answer, the period inferred from the files is used.
func (s Surveyor) askAboutControlPlane(ctx context.Context, facts *diagnosis.Facts) {
	found, wanted := &facts.ControlPlane, s.Connections || s.Thorough
	if found.Leaves == nil {
		return
	}
	ctx, cancel := poll.Within(ctx, time.Hour, 0.5)
	defer cancel()
	own := facts.Node.Kubeconfig.Credential.Pair
	needsPeriod := s.ConfiguredValidity == 0 && (slices.ContainsFunc(found.Leaves, facts.NeedsRenewal) || own != nil && facts.Due(own))
	// This node's API server may answer although the address in kubelet.conf does not.
	runs := !s.Offline && found.Processes[constants.KubeAPIServer] != nil
	var config kubeadmconfig.Config
	var admin *Admin
	if (wanted || needsPeriod) && facts.Server.Reachable() || wanted && runs {
		if config, admin, found.ConfigErr = s.readKubeadmConfig(ctx, facts); admin != nil {
			defer admin.Close()
		}
	}
	if period := cmp.Or(s.ConfiguredValidity, config.Validity); period > 0 {
		found.Configure(period)
	}
	if !wanted {
		return
	}

	found.Endpoint = config.Names.Endpoint
	cluster := connection.Cluster{Names: config.Names, NewNames: s.NewNames, Addresses: facts.Server.Node.Addresses}
	if admin != nil {
		found.ConnectionsErr = s.askAsAdmin(ctx, facts, admin, &cluster)
	}
	if err := found.ConfigErr; err != nil && runs && !apierrors.IsNotFound(err) {
		found.ConnectionsErr = fmt.Errorf("kubeadm-config cannot be read: %w", err)
	}
	live := !s.Offline && facts.HasKubelet()
	if live && s.Thorough {
		var err error
		cluster.Etcd, err = s.askEtcd(ctx, facts)
		found.ConnectionsErr = cmp.Or(found.ConnectionsErr, err)
	}
	found.Connections = connection.Find(s.connectionsOf(facts, cluster))
	if live {
		// An API server that has just started refuses everyone. It has finished starting if it shows this node its Lease.
		found.Connections.Try(ctx, connection.Scope{API: runs && facts.Server.Heartbeat != nil, Etcd: s.Thorough})
	}
	if leaf := found.Leaf(constants.APIServerCertAndKeyBaseName); runs && leaf.Cert() == nil {
		pod, _ := controlplane.APIServer.ReadPod(s.Root, facts.Kubelet.StaticPodPath) // Unchecked has the error
		found.Served, _ = kube.Served(ctx, pod.Command.LocalAddress(), "")            // without an answer, the other names are used
	}
}

// readKubeadmConfig also returns the connection that it has made with admin.conf, or nil. The caller closes it.
func (s Surveyor) readKubeadmConfig(ctx context.Context, facts *diagnosis.Facts) (config kubeadmconfig.Config, admin *Admin, err error) {
	var text []byte
	var missing error
	read := func(ctx context.Context, client *kube.Client) (err error) {
		if text, err = kube.ReadKubeadmConfig(ctx, client.API()); apierrors.IsNotFound(err) {
			missing, err = err, nil
		}
		return err
	}
	admin, err = s.AsAdmin(ctx, facts, read)
	// admin.conf may be what needs the repair. kubeadm lets nodes read its configuration too.
	if best := facts.Best(); err != nil && best != nil && facts.Server.Reachable() {
		if kube.Use(facts.Node.Endpoint, kube.Identity{Pair: best.Pair}, s.Now, func(client *kube.Client) error { return read(ctx, client) }) == nil {
			facts.ControlPlane.ConnectionsErr, err = err, nil
		}
	}
	if err = cmp.Or(err, missing); err == nil {
		config, err = kubeadmconfig.Parse(text)
	}
	return config, admin, err
}

// askAsAdmin reads what the connections depend on in the cluster. An object that does not exist is not an error.
func (s Surveyor) askAsAdmin(ctx context.Context, facts *diagnosis.Facts, admin *Admin, cluster *connection.Cluster) error {
	turn, turnErr := kube.ReadTurn(ctx, admin.API())
	facts.ControlPlane.HoldsTurn = turn.Holder == facts.Name
	if !s.Thorough {
		return turnErr
	}
	cluster.Admin = admin.API()
	service, serviceErr := admin.API().CoreV1().Services(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
	if serviceErr == nil {
		cluster.ServiceIP = service.Spec.ClusterIP
	}
	var authenticationErr error
	cluster.Authentication, authenticationErr = kube.ReadConfigMap(ctx, admin.API(), metav1.NamespaceSystem, kube.AuthenticationConfigMap)
	return errors.Join(slices.DeleteFunc([]error{turnErr, serviceErr, authenticationErr}, apierrors.IsNotFound)...)
}

// askEtcd returns the members of a stacked etcd, and nil for an external one.
func (s Surveyor) askEtcd(ctx context.Context, facts *diagnosis.Facts) (*etcdserverpb.MemberListResponse, error) {
	apiServer := facts.Pod(constants.KubeAPIServer)
	if apiServer == nil || facts.Pod(constants.Etcd) == nil || facts.ControlPlane.Processes[constants.Etcd] == nil {
		return nil, nil
	}
	client, err := apiServer.EtcdClient(s.Root, s.Now)
	servers := apiServer.Command.URLs("etcd-servers")
	if client == nil || len(servers) == 0 {
		return nil, err
	}
	// A member that waits for its quorum accepts the connection, but does not answer.
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	members, err := client.Members(ctx, servers[0])
	if err != nil {
		return nil, fmt.Errorf("etcd does not list its members: %w", err)
	}
	return members, nil
}

// JudgeConnections lists the connections from the node's files alone.
func (s Surveyor) JudgeConnections(facts *diagnosis.Facts) *connection.List {
	return connection.Find(s.connectionsOf(facts, connection.Cluster{}))
}

// connectionsOf returns the input for the list of connections.
func (s Surveyor) connectionsOf(facts *diagnosis.Facts, cluster connection.Cluster) connection.Node {
	skew := facts.Server.Skew
	return connection.Node{
		Root: s.Root, Now: func() time.Time { return s.Now().Add(skew) }, Inventory: facts.ControlPlane.Inventory, Pods: facts.ControlPlane.Pods,
		Kubelet: facts.Node, KubeletAddress: kubeletAddress(facts.Kubelet), Cluster: cluster,
	}
}
