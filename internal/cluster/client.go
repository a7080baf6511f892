// Package cluster is what the commands for a whole cluster share: an operator's client, and the log of
// the kubelets' CSRs. The packages below it each do one job through the API server, and touch no node.
package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// maxReply has room for a page of 500 Nodes of 32 KiB each. Heavier ones are read in smaller pages.
const maxReply = 16 << 20

// Client talks to one cluster with an operator's credentials.
type Client struct {
	API kubernetes.Interface
	// Metadata lists objects without their content.
	Metadata metadata.Interface
	Server   string
	// Times are judged by the server's clock, so that a workstation's wrong one makes nothing look stale or expired.
	Clock kube.ServerClock
}

// NewClient makes no request yet.
func NewClient(config *rest.Config, clock func() time.Time) (*Client, error) {
	client := &Client{Server: config.Host, Clock: kube.ServerClock{Local: clock}}
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.UserAgent = cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent())
	config.QPS = -1 // only a few requests are ever under way at once, which is limit enough
	config.WarningHandler = rest.NoWarnings{}
	config.Wrap(kube.TraceRequests)
	config.Wrap(kube.LimitReplies(maxReply))
	config.Wrap(client.Clock.Wrap)
	connection, err := rest.HTTPClientFor(config)
	if err == nil {
		client.API, err = kubernetes.NewForConfigAndClient(config, connection)
	}
	if err == nil {
		client.Metadata, err = metadata.NewForConfigAndClient(config, connection)
	}
	if err != nil {
		return nil, remedy.With(fmt.Errorf("cannot use the kubeconfig for %s: %w", config.Host, err), checkAccess)
	}
	return client, nil
}

const checkAccess = "check that kubectl works with the same flags:  kubectl get nodes"

// Failed explains a request that got no usable answer. It keeps nil.
func (c *Client) Failed(action string, err error) error {
	if err == nil {
		return nil
	}
	next := checkAccess
	switch tooLarge, isTooLarge := errors.AsType[*kube.ReplyTooLargeError](err); {
	case isTooLarge:
		err = tooLarge // without client-go's advice to retry
		next = "check that this address is the API server, and that no proxy answers in its place:  kubectl cluster-info"
	case apierrors.IsResourceExpired(err):
		next = "the list changed for too long while it was being read: run the command again"
	case apierrors.IsUnauthorized(err):
		next = "the server rejects your credentials; if they are kubeadm's, on a control-plane node:  kubeadm certs renew admin.conf"
	case IsAdminForbidden(err):
		next = UseSuperAdmin
	case apierrors.IsForbidden(err):
		next = "run it as a cluster administrator, for example with --kubeconfig /etc/kubernetes/admin.conf"
	case c.servingCertificateExpired(err):
		next = "the API server's certificate has expired, if this machine's clock is right\n" + api.RenewControlPlane
	}
	return remedy.With(fmt.Errorf("cannot %s at %s: %w", action, c.Server, err), next)
}

// servingCertificateExpired leaves out a certificate that is not valid yet, and an expired CA. Renewal cures neither.
func (c *Client) servingCertificateExpired(err error) bool {
	outdated := kube.OutdatedCertificate(err)
	return outdated != nil && !outdated.IsCA && c.Clock.Now().After(outdated.NotAfter)
}

// UseSuperAdmin is the next step when IsAdminForbidden. That kubeconfig is in system:masters, which needs no binding.
const UseSuperAdmin = "admin.conf gets its rights from the ClusterRoleBinding " + constants.ClusterAdminsGroupAndClusterRoleBinding + ", which may be missing or changed\n" +
	`on the node where "kubeadm init" ran, add:  --kubeconfig /etc/kubernetes/` + constants.SuperAdminKubeConfigFileName

// IsAdminForbidden reports whether the server has refused a request to the user of kubeadm's admin.conf.
// It goes by the name in the refusal, since that file is usually copied elsewhere, and --as changes the user.
func IsAdminForbidden(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(strings.ToLower(err.Error()), `user "kubernetes-admin"`)
}
