// Package cluster is what the commands for a whole cluster share: an operator's client, and the log of
// the kubelets' CSRs. The packages below it each do one job through the API server, and touch no node.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
	"sigs.k8s.io/yaml"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/machine"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/yamllimit"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// maxReply is large enough for a page of 500 Nodes of 32 KiB each. Larger Nodes are read in smaller pages.
const maxReply = 16 << 20

// Client talks to one cluster with an operator's credentials.
type Client struct {
	API kubernetes.Interface
	// Metadata lists objects without their content.
	Metadata metadata.Interface
	Server   string
	// Clock follows the API server's clock, so that a wrong clock on the workstation does not make anything look stale
	// or expired.
	Clock kube.ServerClock
	// Kubeconfig is the file that holds the operator's credential, for messages. It may be "".
	Kubeconfig string

	config *rest.Config // as the operator has given it
}

// NewClient returns a client for config. It does not send a request.
func NewClient(config *rest.Config, clock func() time.Time) (*Client, error) {
	client := &Client{Server: config.Host, Clock: kube.ServerClock{Local: clock}, config: config}
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.UserAgent = cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent())
	config.QPS = -1 // no rate limit is needed, since only a few requests run at once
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

// At returns a client for one API server of the cluster, at its own address and without a proxy. The operator's
// credential goes only to a server that the operator's own CA verifies under serverName.
func (c *Client) At(server, serverName string) (*Client, error) {
	if c.config == nil || c.config.Insecure {
		return nil, errors.New("the kubeconfig does not verify the API server")
	}
	config := rest.CopyConfig(c.config)
	config.Host, config.ServerName, config.Dial, config.Proxy = server, serverName, machine.Dial, http.ProxyURL(nil)
	return NewClient(config, c.Clock.Local)
}

// KubeadmConfig holds the fields of kubeadm's ClusterConfiguration that matter for the whole cluster.
type KubeadmConfig struct{ KubernetesVersion, ControlPlaneEndpoint string }

// ReadKubeadmConfig returns nil for a cluster that has no ConfigMap kubeadm-config.
func (c *Client) ReadKubeadmConfig(ctx context.Context) (*KubeadmConfig, error) {
	text, err := kube.ReadKubeadmConfig(ctx, c.API)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err == nil {
		err = yamllimit.Check(text)
	}
	if err != nil {
		return nil, err
	}
	var config KubeadmConfig
	if err := yaml.Unmarshal(text, &config); err != nil {
		return nil, fmt.Errorf("kubeadm-config %w", yamllimit.Redact(err))
	}
	return &config, nil
}

// expiry returns when the operator's client certificate expires, or zero if there is none.
func (c *Client) expiry() time.Time {
	if c.config == nil {
		return time.Time{}
	}
	config := rest.CopyConfig(c.config)
	_ = rest.LoadTLSFiles(config) // NewClient has read the same files
	chain, err := certutil.ParseCertsPEM(config.CertData)
	if err != nil {
		return time.Time{}
	}
	return chain[0].NotAfter
}

// replaceCredential returns the next step for a kubeconfig that the API server rejects.
func (c *Client) replaceCredential() string {
	const admin = constants.KubernetesDir + "/" + constants.AdminKubeConfigFileName
	if filepath.Dir(c.Kubeconfig) == constants.KubernetesDir {
		return "on this control-plane node:  " + api.ControlPlaneUnusable.Remedy
	}
	return "if " + api.Line(cmp.Or(c.Kubeconfig, "your kubeconfig")) + " is a copy of kubeadm's admin.conf, copy " + admin + " from a control-plane node again\n" +
		"if that file does not work either, first run this on that node:  " + api.ControlPlaneUnusable.Remedy
}

const checkAccess = "check that kubectl works with the same flags:  kubectl get nodes"

// Failed adds the action, the server's address and a next step to the error of a request. It returns nil if err is nil.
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
		next = "run the command again, because the list expired on the API server before all of its pages were read"
	case apierrors.IsUnauthorized(err):
		next = c.replaceCredential()
		if end := c.expiry(); !end.IsZero() && c.Clock.Now().After(end) {
			err = fmt.Errorf("%w: the client certificate in %s expired on %s", err, cmp.Or(c.Kubeconfig, "your kubeconfig"), pki.Moment(end))
		} else {
			next = "the API server rejects your credentials; " + next
		}
	case IsAdminForbidden(err):
		next = UseSuperAdmin
	case apierrors.IsForbidden(err):
		next = "run this command as a cluster administrator, for example with --kubeconfig /etc/kubernetes/admin.conf"
	case c.servingCertificateExpired(err):
		next = "the API server's certificate has expired, if this machine's clock is right\n" + api.RenewControlPlane
	}
	return remedy.With(fmt.Errorf("cannot %s at %s: %w", action, c.Server, err), next)
}

// servingCertificateExpired reports whether err was caused by the API server's expired certificate. It is false for a
// certificate that is not valid yet and for an expired CA, because renewal fixes neither.
func (c *Client) servingCertificateExpired(err error) bool {
	outdated := kube.OutdatedCertificate(err)
	return outdated != nil && !outdated.IsCA && c.Clock.Now().After(outdated.NotAfter)
}

// UseSuperAdmin is the next step when IsAdminForbidden. That kubeconfig is in system:masters, which needs no binding.
const UseSuperAdmin = "admin.conf gets its rights from the ClusterRoleBinding " + constants.ClusterAdminsGroupAndClusterRoleBinding + ", which may be missing or changed\n" +
	`on the node where "kubeadm init" ran, run this command with:  --kubeconfig /etc/kubernetes/` + constants.SuperAdminKubeConfigFileName

// IsAdminForbidden reports whether the server has refused a request to the user of kubeadm's admin.conf.
// It looks at the user name in the error, because that file is usually copied elsewhere, and --as changes the user.
func IsAdminForbidden(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(strings.ToLower(err.Error()), `user "kubernetes-admin"`)
}
