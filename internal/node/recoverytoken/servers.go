package recoverytoken

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

// maxServers bounds the addresses that are tried now, and that a recovery may have to wait for.
const maxServers = 3

// servers returns the addresses to remember: first those of the present API servers, as far as they
// accept this node, then the older ones. Any address in kubelet.conf may turn out to be a proxy on the
// node, since installers also hide one behind a name in /etc/hosts or a virtual IP.
func (c *Change) servers(ctx context.Context, node *kube.Client, remembered []string) []string {
	present, err := kube.APIServerURLs(ctx, node.API())
	if err != nil {
		c.note(fmt.Sprintf("WARNING: the API servers' own addresses cannot be read, which matters behind a proxy on this node: %v", err))
	}
	if given := c.plan.Surveyor.Node.APIServer; given != "" {
		present = slices.Insert(present, 0, given)
	}
	present = slices.DeleteFunc(present, func(server string) bool { return server == c.plan.Facts.Node.Kubeconfig.Endpoint.Server })

	var servers []string
	for _, server := range present[:min(len(present), maxServers)] {
		if !slices.Contains(servers, server) && (slices.Contains(remembered, server) || c.accepts(ctx, server)) {
			servers = append(servers, server)
		}
	}
	for _, server := range remembered {
		if len(servers) < maxServers && !slices.Contains(servers, server) {
			servers = append(servers, server)
		}
	}
	return servers
}

// accepts is false for an address that this node cannot reach, as behind a firewall. That is no fault.
func (c *Change) accepts(ctx context.Context, server string) bool {
	endpoint, pair := c.plan.Facts.Node.Endpoint, c.plan.Facts.Best().Pair
	endpoint.Server = server
	answer, err := kube.Ask(endpoint, kube.Identity{Pair: pair}, c.plan.Surveyor.Now, func(client *kube.Client) (kube.Answer, error) {
		return client.Accepts(ctx, pair.Leaf().Subject.CommonName)
	})
	return err == nil && answer == kube.Yes
}
