package recoverytoken

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

// maxServers limits how many addresses are tested now, and how many a recovery may have to wait for.
const maxServers = 3

// servers returns the API server addresses to store with the token: first the current API servers that accept this
// node, then the addresses stored earlier. They are stored whatever kubelet.conf says, because any address there may be
// a proxy on this node. Some installers hide such a proxy behind a name in /etc/hosts or a virtual IP.
func (c *Change) servers(ctx context.Context, node *kube.Client, remembered []string) []string {
	present, err := kube.APIServerURLs(ctx, node.API())
	if err != nil {
		c.note(fmt.Sprintf("WARNING: cannot read the API servers' direct addresses, which a recovery needs if this node reaches them through a local proxy: %v", err))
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

// accepts reports whether the server accepts this node's certificate. An unreachable address, as behind a firewall, is
// not an error.
func (c *Change) accepts(ctx context.Context, server string) bool {
	endpoint, pair := c.plan.Facts.Node.Endpoint, c.plan.Facts.Best().Pair
	endpoint.Server = server
	answer, err := kube.Ask(endpoint, kube.Identity{Pair: pair}, c.plan.Surveyor.Now, func(client *kube.Client) (kube.Answer, error) {
		return client.Accepts(ctx, pair.Leaf().Subject.CommonName)
	})
	return err == nil && answer == kube.Yes
}
