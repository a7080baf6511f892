package controlplane

import (
	"bytes"
	"crypto/x509"
	"slices"
	"strconv"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// CarriesEndorsement reports whether this is the serving certificate of the API server or of etcd. Their clients may
// trust only the CA from before a rotation, so the certificate's file must also hold the endorsement.
func (c Certificate) CarriesEndorsement() bool {
	return c.Name == constants.APIServerCertAndKeyBaseName || c.Name == EtcdServer
}

// ExpectEndorsements tells the certificates which endorsements the cluster's rotations have made.
func (i *Inventory) ExpectEndorsements(endorsements pki.Bundle) {
	for at := range i.Leaves {
		if leaf := &i.Leaves[at]; leaf.CarriesEndorsement() {
			leaf.expected = endorsements
		}
	}
}

// Endorsements returns the endorsements that the file should hold if ca signs its certificate. These are the ones that
// it holds now, or else the one that the cluster has announced.
func (c Certificate) Endorsements(ca *x509.Certificate, now time.Time) pki.Bundle {
	if held := pki.Bundle(c.Chain).EndorsementsOf(ca, now); len(held) > 0 {
		return held
	}
	expected := c.expected.EndorsementsOf(ca, now)
	return expected[:min(len(expected), 1)]
}

// MissingEndorsement returns the endorsement that the file has lost, or nil.
func (c Certificate) MissingEndorsement(now time.Time) *x509.Certificate {
	if c.Issuer == nil {
		return nil
	}
	for _, endorsement := range c.Endorsements(c.Issuer, now) {
		if !slices.Contains(c.Chain, endorsement) {
			return endorsement
		}
	}
	return nil
}

// Endorse returns the edit that adds an endorsement to the file. The certificate and its key stay as they are.
func (c Certificate) Endorse(root hostfs.Root, endorsement *x509.Certificate) ([]change.Edit, error) {
	if err := c.checkIsOurs(root); err != nil {
		return nil, err
	}
	edit, err := change.Replace(root, c.Path, nil, 0o644)
	// The file may also hold its key, so its content is kept. It may not end with a newline.
	edit.After.Data = slices.Concat(bytes.TrimSpace(hostfs.Text(edit.Before.Data)), []byte("\n"), pki.EncodeChain(pki.Bundle{endorsement}))
	return []change.Edit{edit}, err
}

// RejectsChains reports whether a container is a kube-vip that exits if the API server sends more than one
// certificate. It does that when it is told to detect the API server's address.
func RejectsChains(command []string, variables map[string]string) bool {
	detects, _ := strconv.ParseBool(variables["cp_detect"]) // a missing variable means false
	return detects || slices.Contains(command, "--autodetectcp") || slices.Contains(command, "--autodetectcp=true")
}

// RejectsChains is like the function of that name, for a static pod.
func (p Pod) RejectsChains() bool { return RejectsChains(p.Command, p.variables) }
