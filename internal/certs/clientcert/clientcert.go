// Package clientcert keeps a client certificate from one of kubeadm's CAs in a file, and reuses it until it is due for
// renewal.
package clientcert

import (
	"context"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// With a longer margin than maxRenewBefore, a new certificate would be due for renewal as soon as it is issued.
const maxRenewBefore = pki.MaxLifetime - 24*time.Hour

// Order says which certificate to keep where.
type Order struct {
	Root hostfs.Root
	Path string // the file that holds both the certificate and its key
	Now  func() time.Time

	PKIDir, CA  string // CA is kubeadm's name for the CA, such as "etcd-ca"
	Subject     pkix.Name
	RenewBefore time.Duration // zero for 70% of the lifetime
}

// Result is what the file holds afterwards.
type Result struct {
	Pair    *pki.Pair
	Issued  string // why a new certificate was issued; empty if the old one was kept
	Warning string
}

// Ensure makes sure that the file holds a usable certificate and its key. Any number of calls may run at once, in any
// number of processes.
func Ensure(ctx context.Context, order Order) (Result, error) {
	if err := order.check(); err != nil {
		return Result{}, err
	}
	ca, err := pki.LoadNamedCA(order.Root, order.PKIDir, order.CA)
	if err != nil {
		return Result{}, err
	}
	// Reusing the certificate needs no lock and no writable directory. If this read fails, the update below reports
	// why.
	present, _ := order.Root.ReadFile(order.Path)
	result, err := order.reuseOrReplace(present, pki.CA{Pair: ca, Now: order.Now()})
	if err != nil || result.Issued == "" {
		return result, err
	}

	err = change.Update(ctx, order.Root, order.Path, 0o600, func(present hostfs.Entry) (next []byte, err error) {
		signer := pki.CA{Pair: ca, Now: order.Now()}
		if result, err = order.reuseOrReplace(present.Data, signer); err != nil || result.Issued == "" {
			return nil, err
		}
		if err := order.checkOwner(present, ca); err != nil {
			return nil, err
		}
		if result.Pair, err = signer.NewPair(order.Subject); err != nil {
			return nil, err
		}
		result.Warning = warning(result.Pair, signer)
		return result.Pair.PEM(), nil
	})
	return result, err
}

func (o Order) check() error {
	switch name := o.Subject.CommonName; {
	case strings.TrimSpace(name) == "" || slices.Contains(o.Subject.Organization, ""):
		return remedy.With(errors.New("the common name or an organization is empty"), "give a value to --common-name and to each --organization")
	case strings.HasPrefix(name, constants.NodesUserPrefix):
		return remedy.With(fmt.Errorf("the common name %q is reserved for a kubelet", name), "to renew a kubelet's certificate, on its node:  kubeadm-finalize run")
	case o.RenewBefore > maxRenewBefore:
		return remedy.With(errors.New("with this --renew-before, a new certificate would immediately be due for renewal"),
			fmt.Sprintf("set --renew-before to %dd or less", maxRenewBefore/(24*time.Hour)))
	}
	return nil
}
