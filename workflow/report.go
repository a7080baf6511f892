package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/launch"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/install"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/metrics"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// reportTimeout fits into the service's ten minutes, together with the repair and the sync.
const reportTimeout = time.Minute

// Reporter writes the timer's report to the node's Node, with the kubelet's certificate.
type Reporter struct {
	Surveyor survey.Surveyor
	Units    install.Checker
	Version  string
	// RunErr is the error of the timer's run that is being reported, which systemd does not know yet.
	RunErr error
	// Last says that the timer has been removed.
	Last bool
}

// Report examines the node as "status" does, and updates the Node if that is needed. It does nothing on a machine that
// is not a member of a cluster.
func (r Reporter) Report(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	facts, err := r.Surveyor.TakeForVerdict(ctx)
	switch {
	case err != nil:
		return r.reportUnreadable(ctx, err)
	case facts.Node == nil || facts.Server.Node.Exists == kube.No:
		return nil
	}
	accepted := facts.Accepted()
	if accepted == nil {
		return errors.New("the API server has not accepted any certificate of this node")
	}
	return r.write(ctx, facts.Node.Endpoint, accepted.Pair, facts.Name, r.update(ctx, facts))
}

// reportUnreadable reports a node whose kubelet's settings cannot be read, because its last report would go on saying
// that all is well. Without those settings, only kubeadm's usual paths can lead to a certificate.
func (r Reporter) reportUnreadable(ctx context.Context, cause error) error {
	usual := launch.Settings{Kubeconfig: cmp.Or(r.Surveyor.Launch.Kubeconfig, constants.GetKubeletKubeConfigPath()), CertDir: filepath.Join(constants.KubeletRunDirectory, "pki")}
	if !r.Surveyor.Root.Exists(usual.Kubeconfig) {
		return nil
	}
	files, err := ondisk.Read(r.Surveyor.Root, usual, r.Surveyor.Node)
	if err != nil || files.Kubeconfig.Credential.Pair == nil {
		return cause
	}
	report, pair := metrics.NewReading(nil, cause, r.Surveyor.Now()).Report(), files.Kubeconfig.Credential.Pair
	report.Version, report.Lacking = r.Version, "the kubelet's settings cannot be read"
	return r.write(ctx, files.Endpoint, pair, pair.NodeName(), api.TimerUpdate{NodeReport: report, CannotReturn: true, Last: r.Last})
}

func (r Reporter) write(ctx context.Context, endpoint kube.Endpoint, pair *pki.Pair, name string, update api.TimerUpdate) error {
	return kube.Use(endpoint, kube.Identity{Pair: pair}, r.Surveyor.Now, func(client *kube.Client) error {
		nodes := client.API().CoreV1().Nodes()
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		patch, err := update.Patch(node, r.Surveyor.Now().Add(client.Skew()))
		if patch != nil {
			_, err = nodes.PatchStatus(ctx, name, patch)
		}
		return err
	})
}

func (r Reporter) update(ctx context.Context, facts *diagnosis.Facts) api.TimerUpdate {
	unitsWork := r.Units.CheckRenewal(ctx).Protected
	r.Units.ControlPlane = facts.HasControlPlane()
	if r.RunErr != nil {
		r.Units.Obstacle = fmt.Errorf("the timer's last run failed: %w", r.RunErr)
	}
	protection := r.Units.Check(ctx)

	report := metrics.NewReading(facts, nil, facts.Now).Report()
	report.Version, report.Protected, report.Lacking = r.Version, protection.Protected, strings.Join(protection.Lacking, "; ")
	renewers := diagnosis.Renewers{Kubelet: protection.Protected, ControlPlane: protection.Protected}
	if r.Units.ControlPlane && !protection.Protected {
		// A node whose control plane is left out on purpose still has its kubelet's certificate renewed.
		r.Units.ControlPlane = false
		renewers.Kubelet = r.Units.Check(ctx).Protected
	}
	report.Limit = facts.FirstLimit(renewers)

	_, obstacle := facts.ReturnsUntil(facts.RecoveryToken())
	return api.TimerUpdate{NodeReport: report, Last: r.Last, CannotReturn: !unitsWork || !facts.CanRecover() || obstacle != nil}
}
