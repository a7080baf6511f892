package recoverytoken

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	tokenutil "k8s.io/cluster-bootstrap/token/util"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Ending gives up a node's recovery token, for "uninstall".
type Ending struct {
	Surveyor survey.Surveyor
	Facts    *diagnosis.Facts
	DryRun   bool
	// Report is told of each change.
	Report func(action, path, text string)
}

// End tells the cluster that the node wants no token, deletes the token there, and removes its file. The file is
// removed even if the cluster cannot be reached. The error then says how to revoke the token.
func (e Ending) End(ctx context.Context) error {
	file, token, said := e.Facts.Node.Recovery.File, e.Facts.RecoveryToken(), e.Facts.Server.Node.Enrolment
	enrolled := said.Held != api.TokenDeclined && said != api.Enrolment{}
	switch {
	case !enrolled && !file.Exists():
		return nil
	case e.DryRun:
		e.Report("remove", file.Path, "Would end this node's recovery token")
		return nil
	}

	var clusterErr error
	switch {
	case e.Facts.Server.Node.Exists == kube.No: // the token was deleted with the Node
	case e.Facts.Server.Node.Exists != kube.Yes || e.Facts.Best() == nil:
		clusterErr = errors.New("this node cannot reach the API server")
	default:
		said.Held, said.Until = api.TokenDeclined, ""
		if clusterErr = announce(ctx, e.Surveyor, e.Facts, said); clusterErr == nil {
			e.Report("update", "node/"+e.Facts.Name, "Told the cluster that this node wants no recovery token")
			clusterErr = e.deleteInCluster(ctx, token)
		}
	}
	if file.Exists() {
		if err := change.Write(e.Surveyor.Root, file.Path, hostfs.Entry{Kind: hostfs.Absent}); err != nil {
			return err
		}
		e.Report("remove", file.Path, fmt.Sprintf("Removed %q", file.Path))
	}
	if clusterErr != nil {
		return remedy.With(fmt.Errorf("this node's recovery token may still be valid: %w", clusterErr),
			"with an admin kubeconfig:  kubeadm-finalize cluster recovery revoke --keep-out "+remedy.Quote(e.Facts.Name))
	}
	return nil
}

// deleteInCluster lets the token delete itself. The Secret goes first, because the binding grants that right, and
// because the API server goes on accepting the token for ten seconds.
func (e Ending) deleteInCluster(ctx context.Context, token ondisk.RecoveryToken) error {
	if token.Token == "" {
		return nil
	}
	err := kube.Use(e.Facts.Node.Endpoint, kube.Identity{Token: token.Token}, e.Surveyor.Now, func(client *kube.Client) error {
		err := client.API().CoreV1().Secrets(metav1.NamespaceSystem).Delete(ctx, tokenutil.BootstrapTokenSecretName(token.ID()), metav1.DeleteOptions{})
		if err != nil {
			return err
		}
		return client.API().RbacV1().ClusterRoleBindings().Delete(ctx, api.RecoveryRolePrefix+token.ID(), metav1.DeleteOptions{})
	})
	switch {
	case err == nil:
		e.Report("remove", "secret/"+tokenutil.BootstrapTokenSecretName(token.ID()), "Ended the recovery token "+token.ID())
	case apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err):
		// The token is turned off or revoked, or it was created without the right to delete itself.
		e.Report("update", "node/"+e.Facts.Name, fmt.Sprintf("The recovery token %s will be deleted by the next \"cluster recovery sync\", which the control plane's timers run; keep this node on until then", token.ID()))
	default:
		return err
	}
	return nil
}
