// Package secrets says whose keys a file holds, so that a copy is kept only where it may be.
package secrets

import (
	"regexp"
	"slices"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/yamllimit"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// Found is what a PEM file or a kubeconfig holds.
type Found struct {
	// Pairs are the private keys whose certificates are in the same file.
	Pairs []*pki.Pair
	// Unidentified says that the file may hold another secret, such as a token or a damaged key.
	Unidentified bool
}

// secretMark matches the start of a PEM key, and every field in which a kubeconfig can hold a secret.
var secretMark = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY|\b(client-key-data|token|password|auth-provider|exec)["']?\s*:`)

// In examines the content of a file.
func In(data []byte) Found {
	marks := len(secretMark.FindAllIndex(data, -1))
	if marks == 0 {
		return Found{}
	}
	// A secret in a comment, or in a file that cannot be decoded, matches secretMark but yields no certificate and key.
	pairs := pairsIn(data)
	return Found{Pairs: pairs, Unidentified: len(pairs) < marks}
}

func pairsIn(data []byte) (pairs []*pki.Pair) {
	if pair, err := pki.Parse(data, data); err == nil {
		return []*pki.Pair{pair}
	}
	if yamllimit.Check(data) != nil {
		return nil
	}
	config, err := clientcmd.Load(data)
	if err != nil {
		return nil
	}
	for _, user := range config.AuthInfos {
		if pair, err := pki.Parse(user.ClientCertificateData, user.ClientKeyData); err == nil {
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

// OnlyNodeKeys reports whether every secret is known to be a kubelet's key. That is true of a file with no secret.
func (f Found) OnlyNodeKeys() bool {
	return !f.Unidentified && !slices.ContainsFunc(f.Pairs, func(pair *pki.Pair) bool { return pair.NodeName() == "" })
}

// OpensCluster reports whether one of the keys is a CA's or a cluster administrator's.
func (f Found) OpensCluster() bool {
	return slices.ContainsFunc(f.Pairs, func(pair *pki.Pair) bool {
		groups := pair.Leaf().Subject.Organization
		return pair.Leaf().IsCA ||
			slices.Contains(groups, constants.SystemPrivilegedGroup) || slices.Contains(groups, constants.ClusterAdminsGroupAndClusterRoleBinding)
	})
}
