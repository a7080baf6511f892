package pki

import (
	"crypto/x509/pkix"
	"slices"
	"strings"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
)

// NodeSubject returns the subject of a node's client certificate.
func NodeSubject(nodeName string) pkix.Name {
	return pkix.Name{CommonName: constants.NodesUserPrefix + nodeName, Organization: []string{constants.NodesGroup}}
}

// NodeName returns the node that the pair stands for, or "" if it is no node's.
func (p *Pair) NodeName() string {
	subject := p.Leaf().Subject
	name, ok := strings.CutPrefix(subject.CommonName, constants.NodesUserPrefix)
	if !ok || !slices.Contains(subject.Organization, constants.NodesGroup) {
		return ""
	}
	return name
}
