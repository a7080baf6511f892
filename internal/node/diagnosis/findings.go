package diagnosis

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/launch"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// FindingError ends a survey early, because of a fault that leaves nothing else to check.
type FindingError struct {
	Node    string
	Finding api.Finding
}

func (e *FindingError) Error() string { return e.Finding.Message }

// Unwrap returns an error that carries the finding's next step.
func (e *FindingError) Unwrap() error { return e.Finding.Err() }

// Unobservable returns the finding for a node whose facts could not be gathered.
func Unobservable(err error) api.Finding {
	if found, ok := errors.AsType[*FindingError](err); ok {
		return found.Finding
	}
	finding := api.NodeUnreadable.Finding(err.Error())
	if next := remedy.Of(err); next != "" {
		finding.Remedy = next
	}
	return finding
}

// findings collects what the checks find.
type findings []api.Finding

func (list *findings) add(kind api.Kind, message string) { list.put(kind.Finding(message)) }

// advise adds a finding with a more specific next step than the default for its kind. If next is "", the default is
// used.
func (list *findings) advise(kind api.Kind, message, next string) {
	finding := kind.Finding(message)
	finding.Remedy = cmp.Or(next, finding.Remedy)
	list.put(finding)
}

func (list *findings) put(finding api.Finding) {
	if !slices.Contains(*list, finding) {
		*list = append(*list, finding)
	}
}

// Findings lists what is wrong with the node, most urgent first. It is never nil.
func (f *Facts) Findings() []api.Finding {
	list := findings{}
	switch {
	case f.EtcdHost != nil:
		f.checkEtcdHost(&list)
	case f.ManagedBy != "":
		list.put(f.managedElsewhere())
	default:
		f.checkNode(&list)
	}
	list.sort()
	return list
}

func (list *findings) sort() {
	rank := func(finding api.Finding) int {
		return slices.IndexFunc(api.Catalog, func(kind api.Kind) bool { return kind.Code == finding.Code })
	}
	slices.SortStableFunc(*list, func(a, b api.Finding) int { return rank(a) - rank(b) })
	api.SortFindings(*list) // a finding may have a different severity from its kind
}

// hasError reports whether the list has an error of one of these kinds.
func (list *findings) hasError(kinds ...api.Kind) bool {
	return slices.ContainsFunc(*list, func(finding api.Finding) bool {
		return finding.Severity == api.Error && slices.ContainsFunc(kinds, func(kind api.Kind) bool { return kind.Code == finding.Code })
	})
}

func (f *Facts) managedElsewhere() api.Finding {
	finding := api.ManagedElsewhere.Finding("kubeadm-finalize does not manage this kubelet's credential: " + f.ManagedBy)
	finding.Remedy = cmp.Or(launch.RenewalUnder(f.ManagedBy), finding.Remedy)
	return finding
}

// NotAMember returns the error for a command that needs the kubelet's credential when Facts.Node is nil.
func (f *Facts) NotAMember() error {
	if f.EtcdHost != nil {
		return remedy.With(errors.New("this is an external etcd host, and not a node of a cluster"), "to renew etcd's certificates:  "+api.ControlPlaneUnusable.Remedy)
	}
	return f.managedElsewhere().Err()
}

func (f *Facts) checkNode(list *findings) {
	f.checkLaunch(list)
	f.checkServer(list)
	switch blocker := f.Blocker(); {
	case blocker != nil && blocker.Code == api.ClockWrong.Code: // expiry cannot be checked with a wrong clock
	case f.Joining():
		list.add(api.Joining, "the kubelet is waiting for its first certificate")
	default:
		f.checkCredentials(list)
		f.checkRenewal(list)
		f.checkRecovery(list)
		f.checkProcess(list)
		f.checkChangedInputs(list)
		f.checkControlPlane(list)
		f.checkOthers(list)
		f.checkTrust(list)
		f.checkCAHistory(list)
		f.checkConnections(list)
		f.checkStaticPods(list)
		f.checkCoverage(list)
	}
}

// checkCoverage reports what could not be checked, so that a node is never called healthy without having been seen to
// work.
func (f *Facts) checkCoverage(list *findings) {
	switch {
	case f.Offline:
		list.advise(api.NotChecked, "this run did not check whether the API server accepts the certificate, or whether the kubelet reports to the API server", "to check both, run without --offline:  kubeadm-finalize status")
	case !f.HasKubelet():
		list.advise(api.NotChecked, "no kubelet runs in the file system that was examined, so the kubelet was not checked", "to check the kubelet, run this on the node itself once it has booted")
	case f.YetToReport():
		list.advise(api.NotChecked, "the kubelet has only just started, and has not been seen to work yet", "run the same command again in 20 seconds")
	case !f.Works() && api.Cause(*list) == nil: // the node does not work, and no other check explains why
		list.advise(api.NotChecked, "the kubelet was not seen to report to the API server", "to see why:  systemctl status kubelet; journalctl -u kubelet")
	}
	f.checkUnread(list)
}

// checkUnread names the files and settings that could not be examined.
func (f *Facts) checkUnread(list *findings) {
	for _, found := range f.OtherCertificates() {
		if err := found.Unchecked(); err != nil && !errors.Is(err, pki.ErrElsewhere) {
			next := remedy.RunAsRoot
			if errors.Is(err, pki.ErrUnknownKeyType) {
				next = "use a later release of kubeadm-finalize"
			} else if errors.Is(err, pki.ErrOutOfView) {
				next = "mount that directory, or run this on the node itself"
			}
			list.advise(api.NotChecked, fmt.Sprintf("%s was not checked: %v", found.Path, err), next)
		}
	}
	if f.Boot.ID == "" && f.Server.Node.BootID != "" && f.HasKubelet() {
		list.advise(api.NotChecked, "could not check whether another machine uses this node name, because this machine's boot ID cannot be read from here", "to check that, run this on the node itself:  kubeadm-finalize status")
	}
	if err := f.Kubelet.Unchecked; err != nil {
		list.advise(api.NotChecked, "could not check whether the kubelet would accept its flags at its next start: "+err.Error(), remedy.Of(err))
	}
	if err := f.ControlPlane.Unchecked; err != nil {
		list.advise(api.NotChecked, "could not check which certificates the static pods need and have loaded: "+err.Error(), "run this as root on the node itself")
	}
	f.checkUntried(list)
	if err := f.Served.Err; err != nil {
		list.advise(api.NotChecked, fmt.Sprintf("could not check whether the kubelet has loaded %s: %v", f.Node.Serving.Path, err), "run this on the node itself")
	}
}
