// Package clientcert keeps a client certificate from one of kubeadm's CAs in a file, and reuses it until it is due.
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

// With a longer margin, a new certificate would be due as soon as it is issued.
const maxRenewBefore = pki.MaxLifetime - 24*time.Hour

// Order says which certificate to keep where.
type Order struct {
	Root hostfs.Root
	Path string // of the certificate and its key, together
	Now  func() time.Time

	PKIDir, CA  string // the CA goes by kubeadm's name, such as "etcd-ca"
	Subject     pkix.Name
	RenewBefore time.Duration // zero for 70% of the lifetime
}

// Result is what the file holds afterwards.
type Result struct {
	Pair    *pki.Pair
	Issued  string // why a new one was issued; empty if none was
	Warning string
}

// Ensure leaves a pair in the file. Any number of calls may run at once, in any number of processes.
func Ensure(ctx context.Context, order Order) (Result, error) {
	if err := order.check(); err != nil {
		return Result{}, err
	}
	ca, err := pki.LoadNamedCA(order.Root, order.PKIDir, order.CA)
	if err != nil {
		return Result{}, err
	}
	// Reuse needs neither the lock nor a writable directory. If the read fails, the update says why.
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
		return remedy.With(errors.New("the common name or an organization is empty"), "give --common-name, and any --organization, a value")
	case strings.HasPrefix(name, constants.NodesUserPrefix):
		return remedy.With(fmt.Errorf("%q is a kubelet's name", name), "on that node:  kubeadm-finalize run")
	case o.RenewBefore > maxRenewBefore:
		return remedy.With(errors.New("with this --renew-before, a new certificate would be due at once"),
			fmt.Sprintf("give at most %dd", maxRenewBefore/(24*time.Hour)))
	}
	return nil
}
