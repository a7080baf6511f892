package workflow

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/install"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/output/metrics"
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
	if errors.Is(err, fs.ErrNotExist) || err == nil && (facts.Node == nil || facts.Server.Node.Exists == kube.No) {
		return nil
	}
	if err != nil {
		return err
	}
	best := facts.Best()
	if best == nil || facts.Server.Accepts[best.Pair.Fingerprint()] != kube.Yes {
		return errors.New("the API server has not accepted any certificate of this node")
	}
	update := r.update(ctx, facts)
	return kube.Use(facts.Node.Endpoint, kube.Identity{Pair: best.Pair}, r.Surveyor.Now, func(client *kube.Client) error {
		nodes := client.API().CoreV1().Nodes()
		node, err := nodes.Get(ctx, facts.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		patch, err := update.Patch(node, facts.ServerNow())
		if patch != nil {
			_, err = nodes.PatchStatus(ctx, facts.Name, patch)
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
	// A node whose control plane is left out on purpose still has its kubelet's certificate renewed.
	r.Units.ControlPlane = false
	report.Limit = facts.FirstLimit(diagnosis.Renewers{Kubelet: protection.Protected || r.Units.Check(ctx).Protected, ControlPlane: protection.Protected})

	_, obstacle := facts.ReturnsUntil(facts.RecoveryToken())
	return api.TimerUpdate{NodeReport: report, Last: r.Last, CannotReturn: !unitsWork || !facts.CanRecover() || obstacle != nil}
}
