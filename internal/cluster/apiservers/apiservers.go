// Package apiservers checks the connections to the API servers that no single node can judge: those of service account
// tokens, of a node that joins, and of kube-proxy. It also restores cluster-info.
package apiservers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/yamllimit"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	// serviceName is in the certificate of every API server.
	serviceName = "kubernetes.default.svc"
	// reachTimeout is how long a workstation outside the nodes' network waits in vain.
	reachTimeout = 3 * time.Second
	// secondLook is long enough for the controller manager to sign cluster-info after a change.
	secondLook = 3 * time.Second
	// maxServers limits the number of requests. Real control planes are far smaller.
	maxServers = 64
)

// view is what the checks share.
type view struct {
	*cluster.Client
	// rootCA is what pods verify the API server with. It is nil before Kubernetes 1.20.
	rootCA  []byte
	servers []string
	// inside reports whether this machine reaches an API server at the server's own address. Only then does a failure
	// to reach another of the cluster's addresses say something about that address.
	inside func() bool
}

func newView(ctx context.Context, c *cluster.Client) (*view, error) {
	root, err := kube.ReadConfigMap(ctx, c.API, metav1.NamespacePublic, kube.RootCAConfigMap)
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	servers, err := kube.APIServerURLs(ctx, c.API)
	if err != nil && !apierrors.IsNotFound(err) { // --endpoint-reconciler-type=none publishes no endpoints
		return nil, err
	}
	v := &view{Client: c, rootCA: []byte(root["ca.crt"]), servers: servers[:min(len(servers), maxServers)]}
	v.inside = sync.OnceValue(func() bool {
		return slices.Contains(each(v.servers, func(server string) bool {
			return v.reach(ctx, kube.Endpoint{Server: server, ServerName: serviceName, CA: v.rootCA}).State == kube.Reachable
		}), true)
	})
	go v.inside() // so that its wait overlaps with the others
	return v, nil
}

// each does the work for all items at the same time.
func each[In, Out any](items []In, work func(In) Out) []Out {
	results := make([]Out, len(items))
	var working sync.WaitGroup
	for i, item := range items {
		working.Go(func() { results[i] = work(item) })
	}
	working.Wait()
	return results
}

// Check returns the findings about the connections. It changes nothing.
func Check(ctx context.Context, c *cluster.Client) []api.Finding {
	findings := check(ctx, c)
	if !slices.ContainsFunc(findings, api.Finding.NeedsAction) {
		return findings
	}
	// A load balancer may have sent the request to a server that is restarting.
	select {
	case <-ctx.Done():
		return findings
	case <-time.After(secondLook):
		return check(ctx, c)
	}
}

func check(ctx context.Context, c *cluster.Client) []api.Finding {
	v, err := newView(ctx, c)
	if err != nil {
		return notChecked("the token keys, cluster-info and kube-proxy's ConfigMap", err)
	}
	checks := []func(context.Context) []api.Finding{v.checkTokenKeys, v.checkClusterInfo, v.checkKubeProxy}
	return slices.Concat(each(checks, func(check func(context.Context) []api.Finding) []api.Finding { return check(ctx) })...)
}

func notChecked(what string, err error) []api.Finding {
	return []api.Finding{api.ClusterNotChecked.Finding(fmt.Sprintf("could not check %s: %s", what, api.Clip(err.Error())))}
}

// reach connects to an address without any credential.
func (v *view) reach(ctx context.Context, endpoint kube.Endpoint) kube.Contact {
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	contact, err := kube.Ask(endpoint, kube.Identity{}, v.Clock.Now, func(client *kube.Client) (kube.Contact, error) {
		return client.Explain(ctx, client.Ping(ctx)), nil
	})
	if err != nil {
		return kube.Contact{State: kube.Untrusted, Err: err}
	}
	return contact
}

// isNodeLocal reports whether an address leads to a proxy on each node, which cannot be tried from here.
func isNodeLocal(endpoint kube.Endpoint) bool {
	return endpoint.Host() == "localhost" || net.ParseIP(endpoint.Host()).IsLoopback()
}

// try returns a finding of that kind if the endpoint in a ConfigMap does not work.
func (v *view) try(ctx context.Context, kind api.Kind, where string, endpoint kube.Endpoint) []api.Finding {
	if isNodeLocal(endpoint) {
		return nil
	}
	contact := v.reach(ctx, endpoint)
	switch {
	case contact.State == kube.Reachable:
		return nil
	case !v.inside():
		return notChecked(fmt.Sprintf("the server %s in %s, because this machine does not seem to be on the nodes' network", endpoint.Address(), where), contact.Err)
	}
	finding := kind.Finding(fmt.Sprintf("the server %s in %s does not work: %s", endpoint.Address(), where, api.Clip(contact.Err.Error())))
	switch {
	case contact.OnlyNameMissing:
		finding.Remedy = "if that address is right, on a control-plane node:  kubeadm-finalize certs add-san " + remedy.Quote(endpoint.Host()) + "\notherwise:  " + finding.Remedy
	case contact.State == kube.Expired:
		finding.Remedy = api.RenewControlPlane
	}
	return []api.Finding{finding}
}

// endpointIn reads the server of a kubeconfig that has only one.
func endpointIn(text string) (endpoint kube.Endpoint, err error) {
	if err := yamllimit.Check([]byte(text)); err != nil {
		return endpoint, err
	}
	config, err := clientcmd.Load([]byte(text))
	if err != nil {
		return endpoint, fmt.Errorf("it %w", yamllimit.Redact(err))
	}
	names := slices.Sorted(maps.Keys(config.Clusters))
	if current := config.Contexts[config.CurrentContext]; current != nil && config.Clusters[current.Cluster] != nil {
		names = []string{current.Cluster}
	}
	if len(names) == 0 || config.Clusters[names[0]].Server == "" {
		return endpoint, errors.New("it names no server")
	}
	server := config.Clusters[names[0]]
	return kube.Endpoint{Server: server.Server, ServerName: server.TLSServerName, CA: server.CertificateAuthorityData}, nil
}

func (v *view) checkKubeProxy(ctx context.Context) []api.Finding {
	const where = "the ConfigMap kube-system/" + constants.KubeProxyConfigMap
	data, err := kube.ReadConfigMap(ctx, v.API, metav1.NamespaceSystem, constants.KubeProxyConfigMap)
	text, has := data["kubeconfig.conf"]
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return notChecked(where, err)
	case !has:
		return nil
	}
	endpoint, err := endpointIn(text)
	if err != nil {
		return []api.Finding{api.KubeProxyCannotConnect.Finding(fmt.Sprintf("the kubeconfig in %s is unusable: %v", where, err))}
	}
	if len(endpoint.CA) == 0 { // kubeadm's file names the CA that every pod gets
		endpoint.CA = v.rootCA
	}
	return v.try(ctx, api.KubeProxyCannotConnect, where, endpoint)
}

// checkTokenKeys asks each API server directly, because a load balancer would hide a difference.
func (v *view) checkTokenKeys(ctx context.Context) (findings []api.Finding) {
	if len(v.servers) < 2 {
		return nil
	}
	type answer struct {
		keys string
		err  error
	}
	serversWith := map[string][]string{}
	for i, got := range each(v.servers, func(server string) (a answer) {
		a.keys, a.err = v.tokenKeys(ctx, server)
		return a
	}) {
		if got.err == nil {
			serversWith[got.keys] = append(serversWith[got.keys], v.servers[i])
		} else if findings == nil {
			findings = notChecked("the token keys of the API server at "+v.servers[i], got.err)
		}
	}
	if len(serversWith) < 2 {
		return findings
	}
	var groups []string
	for keys, servers := range serversWith {
		groups = append(groups, strings.Join(servers, ", ")+" with the key IDs "+keys)
	}
	slices.Sort(groups)
	return append(findings, api.TokenKeysDiffer.Finding("the API servers have different keys in sa.pub, so some of them may refuse a pod's token: "+api.Clip(strings.Join(groups, "; "))))
}

// tokenKeys returns the start of the ID of each key with which a server verifies tokens. An ID is a hash of the key.
func (v *view) tokenKeys(ctx context.Context, server string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	direct, err := v.At(server, serviceName)
	if err != nil {
		return "", err
	}
	body, err := direct.API.Discovery().RESTClient().Get().AbsPath("/openid/v1/jwks").SetHeader("Accept", "*/*").MaxRetries(0).DoRaw(ctx)
	if err != nil {
		return "", err
	}
	var set struct{ Keys []struct{ Kid string } }
	if err := json.Unmarshal(body, &set); err != nil {
		return "", err
	}
	var ids []string
	for _, key := range set.Keys {
		ids = append(ids, key.Kid[:min(len(key.Kid), 12)])
	}
	slices.Sort(ids)
	return strings.Join(slices.Compact(ids), ", "), nil
}
