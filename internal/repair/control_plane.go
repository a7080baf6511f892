package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	// ControlPlaneTimeout suits a run that waits for a control plane to start and elect its leaders.
	ControlPlaneTimeout = 5 * time.Minute
	// The API server would wait a minute for its watchers to leave, and none of these pods keeps state.
	stopGrace = 3 * time.Second

	controlPlanePhase = "control-plane"
)

// planControlPlane adds the renewal of every expired or due certificate that can be renewed here.
func (r *run) planControlPlane() error {
	facts := r.facts()
	if !facts.Node.ControlPlane {
		r.plan.Say(controlPlanePhase, "This is no control-plane node, so there is nothing to renew")
		return nil
	}
	var refusal error
	for _, leaf := range facts.ControlPlane.Leaves {
		if !leaf.Due(facts.ServerNow(), facts.RenewBefore) {
			continue
		}
		edit, err := leaf.Renew(r.Surveyor.Root, facts.ServerNow())
		if err == nil {
			r.plan.ControlPlane = append(r.plan.ControlPlane, edit)
			continue
		}
		r.plan.Say(controlPlanePhase, fmt.Sprintf("Not renewing %s: %v", leaf.Name, err))
		if leaf.Expired(facts.ServerNow()) {
			refusal = cmp.Or(refusal, fmt.Errorf("%s has expired, and %w", leaf.Path, err))
		}
	}
	if len(r.plan.ControlPlane) > 0 {
		return nil
	}
	return remedy.With(refusal, "have the CA that signed it renew it, then run this again")
}

func (r *run) renewsControlPlane() bool { return r.RenewControlPlane && r.facts().Node.ControlPlane }

func (r *run) staticPods() []controlplane.Pod {
	return controlplane.ReadPods(r.Surveyor.Root, r.facts().Kubelet.StaticPodPath)
}

// outdatedPods finds the processes that predate their certificates. That needs no journal, so it
// also finishes the job of a killed run, or of "kubeadm certs renew".
func (r *run) outdatedPods() (pids map[string]int, err error) {
	inventory, err := controlplane.Read(r.Surveyor.Root, r.facts().Node.PKIDir)
	pids = map[string]int{}
	for _, pod := range r.staticPods() {
		if process := pod.Outdated(r.Surveyor.Root, inventory, r.Surveyor.Now()); process != nil {
			pids[pod.Name] = process.PID
		}
	}
	return pids, err
}

// restartPods ends the outdated processes, for the kubelet to start again. Moving a manifest
// away and back would do the same, but a crash in between would leave the pod gone.
func (r *run) restartPods(ctx context.Context) error {
	pids, err := r.outdatedPods()
	if err != nil {
		return err
	}
	var ending []*os.Process
	for _, component := range controlplane.Components {
		if pid, outdated := pids[component.Name]; outdated {
			r.sayAs(controlPlanePhase, "Restarting "+component.Name)
			process, _ := os.FindProcess(pid) // never fails on Linux, and pins the process against reuse of its PID
			if err := process.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
				return fmt.Errorf("cannot restart %s: %w", component.Name, err)
			}
			ending, r.outcome.Changed = append(ending, process), true
		}
	}
	grace, cancel := context.WithTimeout(ctx, stopGrace)
	defer cancel()
	for _, process := range ending {
		if cluster.Poll(grace, func() (bool, error) { return process.Signal(syscall.Signal(0)) != nil, nil }) != nil {
			_ = process.Kill() // it may have ended meanwhile
		}
	}
	return nil
}

// reviveControlPlane restarts what is outdated, then waits until the kubelet reports and each
// component runs, is accepted, and has a leader that has renewed its Lease.
func (r *run) reviveControlPlane(ctx context.Context) error {
	if err := r.restartPods(ctx); err != nil {
		return err
	}
	since := r.Surveyor.Now()
	r.sayAs(controlPlanePhase, "Waiting for the control plane")
	if err := r.proveKubelet(ctx); err != nil {
		return remedy.With(err, "if there are more control-plane nodes, run this on them too, since etcd needs most of them\nthen run this again")
	}
	for _, pod := range r.staticPods() {
		var why error
		if err := cluster.Poll(ctx, func() (bool, error) {
			if err := r.checkPod(ctx, pod, since); ctx.Err() == nil {
				why = err
			}
			return why == nil && ctx.Err() == nil, nil
		}); err != nil {
			return remedy.With(fmt.Errorf("%s is not back: %w", pod.Name, cmp.Or(why, err)), "see why, then run this again:  crictl ps -a --name "+pod.Name)
		}
	}
	r.sayAs(controlPlanePhase, "Proven: the control plane accepts its own certificates and has its leaders")
	return nil
}

func (r *run) checkPod(ctx context.Context, pod controlplane.Pod, since time.Time) error {
	if pod.Process(r.Surveyor.Root) == nil {
		return errors.New("it is not running")
	}
	if !pod.Elects() {
		return nil
	}
	kubeconfig := node.ReadKubeconfig(r.Surveyor.Root, filepath.Join(constants.KubernetesDir, pod.Kubeconfig))
	if kubeconfig.Err != nil {
		return kubeconfig.Err
	}
	client, err := cluster.New(kubeconfig.Endpoint, kubeconfig.Identity(), r.Surveyor.Now)
	if err != nil {
		return err
	}
	defer client.Close()
	renewed, err := client.LeaderRenewal(ctx, pod.Name)
	switch {
	case apierrors.IsNotFound(err) || apierrors.IsForbidden(err): // accepted, by a version that elects without Leases
		return nil
	case err == nil && !renewed.After(since):
		return errors.New("no leader has renewed its Lease")
	}
	return err
}
