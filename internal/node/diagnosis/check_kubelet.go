package diagnosis

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/launch"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

var kindOfWarning = map[launch.WarningKind]api.Kind{
	launch.NearMiss:       api.SettingIgnored,
	launch.ReloadPending:  api.ReloadPending,
	launch.ProcessDiffers: api.SettingsChanged,
	launch.Assumed:        api.LayoutAssumed,
}

func (f *Facts) checkLaunch(list *findings) {
	for _, warning := range f.Kubelet.Warnings {
		list.add(kindOfWarning[warning.Kind], warning.Message)
	}
	if change := f.RotationChange(); change != "" {
		list.add(api.RotationChanged, change)
	}
}

func (f *Facts) checkProcess(list *findings) {
	if taken := f.NameTaken(); taken != nil {
		list.put(*taken)
		return // the Lease is the other machine's, and starting this kubelet would do harm
	}
	f.checkUnit(list)
	if reason := f.Server.Node.NotReady; reason != "" && f.Alive() {
		list.add(api.NodeNotReady, fmt.Sprintf("Node %q is NotReady: %s", f.Name, reason))
	}
	if f.StoreErr != nil {
		list.advise(api.StoreNotWritable, "the kubelet would not be able to save its next certificate: "+f.StoreErr.Error(), remedy.Of(f.StoreErr))
	}
	// A kubelet that has only just started may be about to register.
	if f.NodeMissing() && (f.Silent() || f.Alive()) {
		list.add(api.NodeDeleted, fmt.Sprintf("the cluster has no Node %q", f.Name))
		return
	}
	if f.Fault() != nil {
		return // another finding explains the fault; the findings below advise a restart, which would make it worse
	}
	if path := f.ChangedSinceStart(); path != "" {
		list.add(api.KubeletOutdated, path+" has changed since the kubelet started")
	}
	if f.Served.Outdated {
		list.advise(api.KubeletOutdated, "the kubelet still serves an older certificate than the one in "+f.Node.Serving.Path, "systemctl restart kubelet")
	}
	if f.Silent() && !f.Exits() {
		finding := api.KubeletSilent.Finding("the API server accepts the credential on disk, but the kubelet is not reporting to it")
		if f.MayRetry() && !f.StaysSilent {
			finding.Severity = api.Warning
		}
		list.put(finding)
	}
}

// checkUnit reports a kubelet that is down, and any work that earlier runs left pending.
func (f *Facts) checkUnit(list *findings) {
	if f.Exits() {
		list.put(f.exitFinding())
	}
	if f.Stopped() {
		list.add(api.KubeletStopped, "the kubelet's systemd unit is "+string(f.Unit.State))
	}
	if f.CheckPending() && (f.RestartPending() || !f.Alive()) {
		list.add(api.ProofOwed, fmt.Sprintf("the change made on %s is not proven to work yet", pki.Moment(f.Ledger.Pending.Since)))
	}
	for _, service := range slices.Sorted(maps.Keys(f.Ledger.PendingForPods)) {
		list.add(api.ProofOwed, fmt.Sprintf("the change made on %s is not proven to work yet for %s", pki.Moment(f.Ledger.PendingFor(service).Since), service))
	}
	for _, subject := range slices.Sorted(maps.Values(f.Ledger.Unpublished)) {
		list.add(api.ProofOwed, "the cluster has not been told about the "+subject+" yet")
	}
}

func (f *Facts) exitFinding() api.Finding {
	message := "the kubelet keeps exiting"
	if f.Stopped() {
		message = "the kubelet has exited, and systemd has stopped restarting it"
	}
	switch {
	case f.ExitReasonErr != nil:
		message += "; its log cannot be read: " + f.ExitReasonErr.Error()
	case f.ExitReason != "":
		message += "; its log says: " + f.ExitReason
	}
	finding := api.KubeletExits.Finding(message)
	if f.Stopped() {
		finding.Remedy += "\nthen:  " + api.KubeletStopped.Remedy
	}
	return finding
}
