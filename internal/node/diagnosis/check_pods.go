package diagnosis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	// podStartTime is how long the kubelet may take to start a pod, and then how long the pod may take to become ready.
	podStartTime = time.Minute
	// ShortRun is the longest run that counts as a crash at startup. A controller manager starts its controllers only
	// once it leads, which takes 15 seconds.
	ShortRun = 45 * time.Second
	// crashMargin is how much longer than such a run the next one must last before it counts as working.
	crashMargin = 10 * time.Second
)

// StaticPods holds the state of every static pod on the node, kubeadm's and others.
type StaticPods struct {
	Pods       []StaticPod
	Duplicates []controlplane.Duplicate
	// Err is the reason why these facts may be incomplete, or nil.
	Err error
}

// StaticPod is the state of one container.
type StaticPod struct {
	controlplane.Pod
	Process *proc.Process // nil if it is not running
	// Since is when the kubelet started or the manifest was written, whichever is later.
	Since time.Time
	// Probed says that the pod's health check was sent, and ProbeErr why it failed.
	Probed   bool
	ProbeErr error
	Restarts int
	// Last is the latest log of a pod that is not running or fails its probe. For a pod that has just been restarted, it
	// is the log of the run before. Otherwise it is nil.
	Last *PodRun
	// Waiting is the kubelet's reason for not starting the container, or "".
	Waiting string
	// MissingAddresses are in the manifest, but not on this machine.
	MissingAddresses []string
}

// PodRun is what a log says about one run of a container.
type PodRun struct {
	Span  time.Duration
	Ended time.Time
	// Line is the last error in the log if IsError is set, and otherwise the last line.
	Line    string
	IsError bool
}

// podVerdict is ordered from best to worst.
type podVerdict int

const (
	podWorks podVerdict = iota
	podUndecided
	podFails
)

// judge returns the verdict, and the predicate of a sentence about the pod.
func (p StaticPod) judge(now time.Time) (podVerdict, string) {
	erred := p.Last != nil && p.Last.IsError
	switch {
	case p.Manifest == "":
		return podFails, "has no manifest in the kubelet's static pod directory, and is not running"
	case p.Process == nil && now.Sub(p.Since) < podStartTime && (!erred || p.Last.Ended.Before(p.Since)):
		return podUndecided, "has not been started yet"
	case p.Process == nil:
		return podFails, "is not running"
	}
	switch age := now.Sub(p.Process.StartedAt); {
	case errors.Is(p.ProbeErr, context.DeadlineExceeded):
		return podUndecided, "has not answered its health check in time"
	case p.ProbeErr != nil && age < podStartTime:
		return podUndecided, "is not ready yet: " + api.Clip(p.ProbeErr.Error())
	case p.ProbeErr != nil:
		return podFails, "fails its health check: " + api.Clip(p.ProbeErr.Error())
	case p.Last != nil && (erred || !p.Probed) && p.Last.Span < ShortRun && age < p.Last.Span+crashMargin:
		return podUndecided, "has just been restarted after a short run, and may exit again"
	}
	return podWorks, ""
}

func (p StaticPod) describe(predicate string) string {
	name, container, isAddOn := strings.Cut(p.Name, "/")
	text := fmt.Sprintf("the static pod %s %s", api.Clip(name), predicate)
	if isAddOn && container != name {
		text = fmt.Sprintf("the container %s of %s", api.Clip(container), text)
	}
	if p.Restarts > 0 {
		text += "; the kubelet has restarted it " + api.Plural(p.Restarts, "time")
	}
	if p.Waiting != "" {
		text += "; the kubelet says: " + p.Waiting
	}
	switch {
	case p.Last == nil || p.Last.Line == "":
		return text
	case p.Last.IsError:
		return text + "; the last error in its log is: " + p.Last.Line
	}
	return text + "; the last line in its log is: " + p.Last.Line
}

// PodsSettling reports whether waiting may turn a static pod's state into a verdict.
func (f *Facts) PodsSettling() bool {
	return f.Server.Reachable() && slices.ContainsFunc(f.StaticPods.Pods, func(pod StaticPod) bool {
		verdict, _ := pod.judge(f.Now)
		return verdict == podUndecided
	})
}

func (f *Facts) checkStaticPods(list *findings) {
	found := &f.StaticPods
	if found.Err != nil {
		list.advise(api.NotChecked, "could not check all static pods: "+api.Clip(found.Err.Error()), "correct that file, or run this as root on the node itself")
	}
	for _, duplicate := range found.Duplicates {
		list.add(api.ManifestDuplicated, fmt.Sprintf("%s define the same pod, %s, and the kubelet runs only one of them", strings.Join(duplicate.Manifests, " and "), api.Clip(duplicate.Pod)))
	}
	for _, pod := range found.Pods {
		for _, address := range pod.MissingAddresses {
			list.add(api.AddressMissing, fmt.Sprintf("%s uses %s, which is not an address of this machine", pod.Manifest, address))
		}
	}
	// kubeadm's pods are listed in the order in which they depend on each other. If etcd or the API server does not work,
	// the later ones cannot work either.
	explained := list.hasError(api.ControlPlaneExpired, api.ControlPlaneUnusable, api.ConnectionBroken, api.AddressMissing, api.CAExpired)
	for _, pod := range found.Pods {
		verdict, predicate := pod.judge(f.Now)
		if verdict == podWorks || explained && !pod.IsAddOn() {
			continue
		}
		explained = explained || pod.Name == constants.Etcd || pod.Name == constants.KubeAPIServer
		switch {
		case verdict == podUndecided:
			list.advise(api.NotChecked, pod.describe(predicate), "run the same command again in a minute")
		case pod.Manifest == "":
			list.advise(api.StaticPodFailing, pod.describe(predicate), "put "+api.Line(constants.GetStaticPodFilepath(pod.Name, f.Kubelet.StaticPodPath))+" back")
		case pod.Last == nil:
			list.advise(api.StaticPodFailing, pod.describe(predicate), "to see why the kubelet does not start "+api.Line(pod.Manifest)+":  journalctl -u kubelet")
		default:
			list.advise(api.StaticPodFailing, pod.describe(predicate),
				"correct the error that the pod reports; to read its whole log:  crictl logs $(crictl ps -a -q --latest --name "+remedy.Quote(cmp.Or(pod.Container, path.Base(pod.Name)))+")")
		}
	}
}
