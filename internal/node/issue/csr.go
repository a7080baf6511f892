package issue

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// ErrDenied means that someone has denied the CSR. No other source may be tried, because that would overrule the
// decision.
var ErrDenied = errors.New("denied")

// ErrUnapproved means that the CSR exists, and may still be approved.
var ErrUnapproved = errors.New("is still waiting for approval")

// CSR is a Source that submits a CertificateSigningRequest, and waits for the certificate until ctx ends.
type CSR struct {
	Endpoint kube.Endpoint
	Identity kube.Identity
	Now      func() time.Time
	// Requester gives each identity its own CSR name, because approval depends on who submits the request.
	Requester string
	// Say prints a line of progress.
	Say func(string)
}

// Issue implements Source. The CSR's name is derived from the key, so a retry finds the existing CSR and does not
// create another.
func (c CSR) Issue(ctx context.Context, request pki.Request) ([]byte, error) {
	publicKey, err := x509.MarshalPKIXPublicKey(request.Key.Public())
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(append(publicKey, c.Requester...))
	name := fmt.Sprintf("kubeadm-finalize-%x", sum[:10])
	client, err := kube.New(c.Endpoint, c.Identity, c.Now)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	if err := client.SubmitCSR(ctx, name, request); err != nil {
		err = fmt.Errorf("cannot create a CSR: %w", err)
		if apierrors.IsForbidden(err) {
			err = remedy.With(err, "with an admin kubeconfig:  kubeadm-finalize cluster repair")
		}
		return nil, err
	}

	latest := kube.CSR{Name: name, State: kube.CSRPending}
	var readErr error // the error of the latest attempt to read the CSR
	progress := poll.Progress(c.Say)
	err = poll.Until(ctx, func() (bool, error) {
		found, err := client.CSR(ctx, name)
		if ctx.Err() == nil {
			readErr = err
		}
		if err == nil {
			latest = found
		} else if apierrors.IsNotFound(err) || apierrors.IsUnauthorized(err) {
			return false, fmt.Errorf("cannot read CSR %s: %w", name, err)
		}
		progress("a certificate", cmp.Or(readErr, unsigned(latest)))
		return latest.State != kube.CSRPending && latest.State != kube.CSRApproved, nil
	})
	if err != nil && ctx.Err() == nil {
		return nil, err
	}
	if readErr != nil {
		return nil, remedy.With(fmt.Errorf("CSR %s was created, but its status cannot be read from the API server at %s: %w", name, c.Endpoint.Route(), readErr),
			"check the API server, then run this again; it will find the same CSR")
	}
	return latest.Certificate, unsigned(latest)
}

// unsigned explains why a CSR has no certificate. It returns nil if the certificate was issued.
func unsigned(csr kube.CSR) error {
	askAgain := "to allow a new request, with an admin kubeconfig:  kubectl delete csr " + remedy.Quote(csr.Name)
	switch csr.State {
	case kube.CSRIssued:
		return nil
	case kube.CSRDenied:
		return remedy.With(fmt.Errorf("CSR %s was %w: %q", csr.Name, ErrDenied, csr.Reason), askAgain)
	case kube.CSRFailed:
		return remedy.With(fmt.Errorf("CSR %s failed: %q", csr.Name, csr.Reason), askAgain)
	case kube.CSRApproved:
		return remedy.With(fmt.Errorf("CSR %s is approved, but has not been signed", csr.Name),
			"check that kube-controller-manager runs and has the CA key, then run this again\n"+
				"with an external CA:  kubeadm-finalize certs request --help")
	default:
		return remedy.With(fmt.Errorf("CSR %s %w", csr.Name, ErrUnapproved),
			"with an admin kubeconfig:  kubectl certificate approve "+remedy.Quote(csr.Name)+"\nthen run this again")
	}
}
