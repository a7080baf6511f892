package kubelet

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/issue"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// moves reports whether the operator has named a new server or CA.
func (c *Change) moves() bool { return c.Reconnect && c.plan.Facts.Node.Moved }

// provenElsewhere reports whether the new server, verified with the new CA, has accepted the credential that the
// kubelet will use. A placeholder passes, because the real certificate is checked here again once it is issued.
func (c *Change) provenElsewhere(result issue.Result) bool {
	facts := c.plan.Facts
	pair := cmp.Or(c.given, result.Pair)
	switch {
	case result.Err != nil && !errors.Is(result.Err, issue.ErrNoGain) || !facts.Server.Reachable():
		return false
	case pair != nil && pair.IsPlaceholder():
		return true
	case (pair == nil || result.Err != nil) && c.Use != nil:
		pair = c.Use.Pair
	}
	return pair != nil && facts.Server.Accepts[pair.Fingerprint()] == kube.Yes
}

func (c *Change) unprovenMove() error {
	facts := c.plan.Facts
	if away := facts.ServerFinding(); away != nil {
		return remedy.With(errors.New(away.Message), "check the address; kubelet.conf is changed only once the new server has accepted this node")
	}
	return remedy.With(fmt.Errorf("the API server at %s has not accepted this node", facts.Node.Endpoint.Address()),
		"run this without --offline; if --set-server or --set-ca names a cluster that does not accept this node's certificate, also add --token-file")
}

// reconnect sets the kubeconfig's new server and CA, and reports whether either has changed. A new CA is also written
// to ca.crt, which the kubelet uses to authenticate the API server's requests. If a worker's ca.crt is missing or
// outdated, it is restored from the kubeconfig.
func (c *Change) reconnect(list *editList) (bool, error) {
	files, options := c.plan.Facts.Node, c.plan.Surveyor.Node
	kubeconfig := &files.Kubeconfig
	var ca, clientCA []byte
	if c.FollowCluster {
		ca, clientCA = pki.EncodeChain(c.plan.Facts.WantedCAs()), pki.EncodeChain(c.plan.Facts.WantedClientCAs())
	}
	if ca == nil && (options.NewCA != nil || files.StaleCAs != nil) {
		ca = files.Endpoint.CA
	}
	list.kubeconfig = kubeconfig.Reconnected(options.NewServer, ca)
	differs := options.NewServer != "" && options.NewServer != kubeconfig.Endpoint.Server || ca != nil && !bytes.Equal(ca, kubeconfig.Endpoint.CA)
	if options.NewCA == nil {
		ca = clientCA
		if ca == nil {
			ca = pki.EncodeChain(files.BetterClientCA())
		}
		if ca == nil {
			return differs, nil
		}
	}

	edit, err := change.Replace(c.plan.Surveyor.Root, files.CAFile(), ca, 0o644)
	if err != nil || bytes.Equal(edit.Before.Data, ca) {
		return differs, err
	}
	path := edit.Path
	if files.ControlPlane || files.CA != nil || filepath.Base(path) != constants.CACertName {
		return false, remedy.With(ondisk.NotOurs(path, path, "--set-ca replaces only a file that is named ca.crt, and only on a worker without the CA's key"),
			"on a worker, copy the cluster's CA to "+remedy.Quote(path)+", then run this again\non a control-plane node, restore ca.crt and ca.key together, from a backup or another control-plane node")
	}
	list.edits = append(list.edits, edit)
	return differs, nil
}
