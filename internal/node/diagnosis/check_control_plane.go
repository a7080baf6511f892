package diagnosis

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane/connection"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// controlPlaneWarning is how long before expiry "status" warns. The certificates become due for renewal earlier, but
// "status" does not warn then, because an upgrade usually renews them in time.
const controlPlaneWarning = 30 * 24 * time.Hour

// ControlPlane holds the facts about the certificates and static pods of a control-plane node.
type ControlPlane struct {
	controlplane.Inventory
	// ConfigErr is the error from reading kubeadm-config. Endpoint is the controlPlaneEndpoint in it, or "".
	ConfigErr error
	Endpoint  string
	// Connections is nil unless Surveyor.Connections or Surveyor.Thorough is set. ConnectionsErr says why it may be
	// incomplete.
	Connections    *connection.List
	ConnectionsErr error
	// Broken is set in a preview whose edits would break a connection.
	Broken *connection.Fault
	// HoldsTurn says that the control plane's Lease names this node. It is read together with Connections.
	HoldsTurn bool
	// Served is what the running API server presents. It is read only if apiserver.crt is lost.
	Served       *x509.Certificate
	SignsNothing bool // the controller manager has no CA key to sign CSRs with
	Rotating     bool // one of the control plane's CAs is being rotated
	Pods         []controlplane.Pod
	Processes    map[string]*proc.Process // the processes of the running pods, by pod name
	StagedCAs    []controlplane.StagedCA
	// ChangedInputs is filled in only if Surveyor.Thorough is set.
	ChangedInputs []ChangedInputs
	Dependencies  []controlplane.Dependency
	Outdated      []OutdatedComponent
	Reloading     []ReloadingComponent
	Copies        []controlplane.StaleCopy
	StaleMounts   []proc.StaleMount // filled in only if Surveyor.Thorough is set
	// APIServerStart is when the API server started, or zero if it is not running. Loopback is the certificate that it
	// created for itself then. Loopback is read only if it may be due for renewal.
	APIServerStart time.Time
	Loopback       *x509.Certificate
	// Unchecked is the reason why these facts may be incomplete, or nil.
	Unchecked error
}

// OutdatedComponent is a component that still runs with an older certificate than the one on disk.
type OutdatedComponent struct {
	controlplane.Component
	Leaderless bool // no replica holds the leader election Lease
}

// ReloadingComponent is etcd or the API server, if its certificate was written after it started. Both reload
// certificates without a restart.
type ReloadingComponent struct {
	controlplane.Component
	Err error // the result of Pod.CheckServed, if that was called
}

// BrokenLeaves names the control-plane certificates that are expired or otherwise unusable.
func (f *Facts) BrokenLeaves() (names []string) {
	for _, leaf := range f.ControlPlane.Leaves {
		if f.Broken(leaf) {
			names = append(names, leaf.Name)
		}
	}
	return names
}

// Broken reports whether a control-plane certificate is expired or otherwise unusable.
func (f *Facts) Broken(leaf controlplane.Certificate) bool { return f.leafFlaw(leaf) != pki.NoFlaw }

// NeedsRenewal reports whether this tool should try to replace a control-plane certificate.
func (f *Facts) NeedsRenewal(leaf controlplane.Certificate) bool {
	return leaf.Due(f.ServerNow(), f.RenewBefore) || f.Broken(leaf) || leaf.BetterCAs != nil
}

// LoopbackDue reports whether the API server should be restarted, so that it creates a new loopback certificate.
func (f *Facts) LoopbackDue() bool {
	cert := f.ControlPlane.Loopback
	if cert == nil {
		return false
	}
	return f.Now.After(pki.LifeOf(cert).DueAt(pki.Margin{Before: f.RenewBefore, NextSpan: cert.NotAfter.Sub(f.ControlPlane.APIServerStart)}))
}

// leafFlaw returns what is wrong with a control-plane certificate, allowing for two cases in which another issuer is
// acceptable.
func (f *Facts) leafFlaw(leaf controlplane.Certificate) pki.Flaw {
	flaw := leaf.Judge(f.ServerNow())
	// The API server's serving certificate may come from another CA, as long as its clients trust that CA.
	if flaw == pki.WrongIssuer && leaf.Name == constants.APIServerCertAndKeyBaseName && pki.IssuerOf(leaf.Chain, f.Node.Roots) != nil {
		return pki.NoFlaw
	}
	if staged := f.StagedCA(leaf); flaw == pki.WrongIssuer && staged != nil && staged.NotLoaded {
		return pki.NoFlaw // the CA file is at fault, and checkControlPlane reports that
	}
	return flaw
}

// StagedCA returns the entry of ControlPlane.StagedCAs for the certificate's CA file, or nil. An entry means that the
// CA in that file got a different key while a pod was running. If several pods read the file, StagedCA prefers a pod
// that has not loaded the new CA.
func (f *Facts) StagedCA(leaf controlplane.Certificate) (found *controlplane.StagedCA) {
	for _, staged := range f.ControlPlane.StagedCAs {
		if staged.Path == leaf.TrustFile && (found == nil || staged.NotLoaded && !found.NotLoaded) {
			found = &staged
		}
	}
	return found
}

// StagedCAFinding returns the finding for a CA file that was replaced while a pod was running. A run that refuses to
// sign with the new CA also uses the finding as its error.
func StagedCAFinding(staged *controlplane.StagedCA) api.Finding {
	name := remedy.Quote(strings.TrimSuffix(staged.Path, ".crt")) + ".{crt,key}"
	finding := api.ControlPlaneUnusable.Finding(fmt.Sprintf("%s was replaced with a different CA after %s started, but this node's certificates are from the previous CA", staged.Path, staged.Pod))
	if staged.NotLoaded {
		finding.Message += "; the pod still trusts only the previous CA, so these certificates work until the pod restarts"
		finding.Remedy = "put the previous CA back in " + name + "\nthen, to change the CA without an outage:  kubeadm-finalize ca rotate start --help"
	} else {
		finding.Remedy = "put the previous CA back in " + name + "\nor sign the certificates with the new CA:  " + finding.Remedy
	}
	return finding
}

// Lost reports whether a certificate is unreadable, or is missing although this node needs it. A node does not need
// super-admin.conf, which only the first control-plane node has.
func (f *Facts) Lost(leaf controlplane.Certificate) bool {
	if !leaf.Missing() {
		return f.leafFlaw(leaf) == pki.Unreadable
	}
	return leaf.Name == constants.AdminKubeConfigFileName && f.Pod(constants.KubeAPIServer) != nil ||
		leaf.Name == controlplane.EtcdHealthcheck && f.ControlPlane.Leaf(controlplane.EtcdServer).Cert() != nil && f.Pod(constants.Etcd) != nil || f.isDependency(leaf.Path)
}

func (f *Facts) isDependency(path string) bool {
	return slices.ContainsFunc(f.ControlPlane.Dependencies, func(file controlplane.Dependency) bool { return file.Path == path })
}

// Pod returns one of kubeadm's static pods, or nil if the node does not have it.
func (f *Facts) Pod(name string) *controlplane.Pod {
	if at := slices.IndexFunc(f.ControlPlane.Pods, func(pod controlplane.Pod) bool { return pod.Name == name }); at >= 0 {
		return &f.ControlPlane.Pods[at]
	}
	return nil
}

// TurnForgotten reports whether this node holds the control plane's Lease, but has lost its record of that. It has then
// also lost the record of which pods still had to be proven.
func (f *Facts) TurnForgotten() bool { return f.ControlPlane.HoldsTurn && !f.Ledger.Turn }

// RecreateStep returns the next step for a certificate that is lost.
func RecreateStep(leaf controlplane.Certificate) string {
	if leaf.CAKeyMissing {
		return "restore " + api.Line(leaf.Path) + " from a backup, or have its CA issue it again, because that CA's key is not on this node\nthen:  " + api.ControlPlaneUnusable.Remedy
	}
	return api.ControlPlaneUnusable.Remedy
}

// RenewalStep returns the next step for a certificate that must be renewed. Both "status" and a run that cannot renew
// the certificate print it.
func (f *Facts) RenewalStep(leaf controlplane.Certificate) string {
	switch {
	case leaf.CAKeyMissing && f.EtcdHost != nil:
		key := remedy.Quote(leaf.CABase + ".key")
		return "copy " + key + " here from the etcd host that has it\nthen:  " + api.ControlPlaneUnusable.Remedy +
			"\nafterward, unless this host should keep the CA's key:  rm " + key
	case leaf.CAKeyMissing:
		return "renew " + api.Line(leaf.Path) + " with the CA that signed it, because that CA's key is not on this node\nthen:  " + api.ControlPlaneUnusable.Remedy
	case f.EtcdHost != nil:
		return "on each etcd host:  " + api.ControlPlaneUnusable.Remedy
	}
	return api.RenewControlPlane
}

// Expiring reports whether the certificate expires soon enough for "status" to warn about it.
func (f *Facts) Expiring(leaf controlplane.Certificate) bool {
	return leaf.Due(f.ServerNow(), 0) && leaf.Expired(f.ServerNow().Add(controlPlaneWarning))
}

const restoreFile = "restore that file from a backup or another control-plane node"

func (f *Facts) checkControlPlane(list *findings) {
	var expired, expiring []string
	// If a run cannot renew one of the certificates, that certificate decides the next step, because a run would fail
	// on it.
	var expiredStep, expiringStep string
	choose := func(step *string, leaf controlplane.Certificate) {
		if *step == "" || *step == api.RenewControlPlane {
			*step = f.RenewalStep(leaf)
		}
	}
	for _, leaf := range f.ControlPlane.Leaves {
		if staged := f.StagedCA(leaf); staged != nil {
			list.put(StagedCAFinding(staged))
		}
		switch flaw := f.leafFlaw(leaf); {
		case flaw == pki.Expired:
			expired = append(expired, fmt.Sprintf("%s (%s)", leaf.Name, pki.Moment(leaf.NotAfter())))
			choose(&expiredStep, leaf)
		case flaw == pki.Unreadable:
			list.advise(api.ControlPlaneUnusable, f.describeFlaw(leaf.Examined, flaw), RecreateStep(leaf))
		case leaf.Missing() && f.Lost(leaf) && !f.isDependency(leaf.Path):
			finding := api.ControlPlaneUnusable.Finding(leaf.Path + " is missing; no pod needs it, but kubeadm upgrade does")
			finding.Severity, finding.Remedy = api.Warning, RecreateStep(leaf)
			list.put(finding)
		case flaw != pki.NoFlaw && leaf.CAKeyMissing:
			list.advise(api.ControlPlaneUnusable, f.describeFlaw(leaf.Examined, flaw), f.RenewalStep(leaf))
		case flaw != pki.NoFlaw:
			list.add(api.ControlPlaneUnusable, f.describeFlaw(leaf.Examined, flaw))
		case f.Expiring(leaf):
			choose(&expiringStep, leaf)
			expiring = append(expiring, fmt.Sprintf("%s (%s)", leaf.Name, pki.Moment(leaf.NotAfter())))
		}
		switch good := f.ControlPlane.CA(pki.ClusterCA).Path; {
		case leaf.Distrusts:
			list.advise(api.CACopyStale, fmt.Sprintf("%s embeds a CA that did not sign the API server's certificate; the right CA is in %s", leaf.Path, good), api.ControlPlaneUnusable.Remedy)
		case leaf.BetterCAs != nil:
			list.put(f.staleCopy(leaf.Path, leaf.CACopy, good, api.ControlPlaneUnusable.Remedy))
		}
	}
	if cert := f.ControlPlane.Loopback; cert != nil {
		switch name := fmt.Sprintf("the API server's loopback certificate (%s)", pki.Moment(cert.NotAfter)); {
		case f.Now.After(cert.NotAfter):
			expired = append(expired, name)
		case f.Now.Add(controlPlaneWarning).After(cert.NotAfter):
			expiring = append(expiring, name)
		}
	}
	f.checkDependencies(list)
	if expired != nil {
		list.advise(api.ControlPlaneExpired, "these control-plane certificates have expired: "+strings.Join(expired, ", "), expiredStep)
	}
	if expiring != nil {
		list.advise(api.ControlPlaneExpiring, "these control-plane certificates expire within 30 days: "+strings.Join(expiring, ", "), expiringStep)
	}
	for _, stale := range f.ControlPlane.Copies {
		list.put(f.staleAdminCopy(stale))
	}
	if f.TurnForgotten() {
		list.advise(api.ProofOwed, "this node holds the Lease kube-system/"+kube.TurnLease+", which keeps the other control-plane nodes from renewing, but has lost its record of that renewal", api.ControlPlaneUnusable.Remedy)
	}
	for _, mount := range f.ControlPlane.StaleMounts {
		list.advise(api.MountOutdated, fmt.Sprintf("the container %q mounts %s as a single file, and still sees the content from before it was replaced", mount.Container, mount.Path),
			strings.Replace(api.MountOutdated.Remedy, "UID", mount.PodUID, 1))
	}
	for _, component := range f.ControlPlane.Outdated {
		finding := api.ControlPlaneOutdated.Finding(fmt.Sprintf("%s started before %s was written, and still uses the old certificate", component.Name, component.Kubeconfig))
		if component.Leaderless {
			finding.Severity, finding.Message = api.Error, finding.Message+"; no replica in the cluster is the leader, so this component is not working"
		}
		list.put(finding)
	}

	for _, component := range f.ControlPlane.Reloading {
		switch unloaded, isUnloaded := errors.AsType[*controlplane.UnloadedError](component.Err); {
		case component.Err == nil:
		case !isUnloaded || !unloaded.Overdue(f.Now):
			list.advise(api.NotChecked, fmt.Sprintf("could not confirm that %s has loaded its certificates: %v", component.Name, component.Err), "run the same command again in two minutes")
		case component.Name == constants.Etcd:
			list.advise(api.ControlPlaneOutdated, "etcd has not loaded its certificate: "+unloaded.Error(), "check that all other etcd members are healthy, then restart this etcd pod")
		default:
			list.add(api.ControlPlaneOutdated, component.Name+" has not loaded its certificate: "+unloaded.Error())
		}
	}

	// A worker cannot read the controller manager's flags. It sees a missing signer only as a CSR that is approved and
	// never signed.
	stuck := slices.IndexFunc(f.Server.Unsigned, func(csr kube.CSR) bool { return csr.State == kube.CSRApproved })
	switch {
	case f.ControlPlane.SignsNothing:
		list.add(api.NoSigner, "the cluster has an external CA, so the kubelet's own rotation has no signer")
	case stuck >= 0:
		list.add(api.NoSigner, fmt.Sprintf("the kubelet's own rotation has no signer: CSR %s is approved, but has not been signed", f.Server.Unsigned[stuck].Name))
	}
}

func (f *Facts) staleAdminCopy(stale controlplane.StaleCopy) api.Finding {
	finding := api.AdminCopyStale.Finding(fmt.Sprintf("%s is an old copy of %s, and its certificate %s", stale.Path, stale.Original, f.describeEnd(stale.Expires)))
	if f.ServerNow().Add(controlPlaneWarning).After(stale.Expires) {
		finding.Severity = api.Warning
	}
	// The file's owner runs the command, because root should not write through a path that another user controls.
	finding.Remedy = fmt.Sprintf("copy the file again, as the user who owns the copy:  sudo cat %s >%s", remedy.Quote(stale.Original), remedy.Quote(stale.Path))
	if stale.User != "" {
		finding.Remedy = fmt.Sprintf("that file has other users too, so copy only client-certificate-data and client-key-data from %s to its user %q", api.Line(stale.Original), api.Clip(stale.User))
	}
	return finding
}

// checkDependencies reports missing or damaged files that would make a static pod fail at its next start, and that the
// certificate checks do not cover.
func (f *Facts) checkDependencies(list *findings) {
	leaves := f.ControlPlane.Leaves
	for _, file := range f.ControlPlane.Dependencies {
		at := slices.IndexFunc(leaves, func(leaf controlplane.Certificate) bool {
			return leaf.Path == file.Path || leaf.Path == strings.TrimSuffix(file.Path, ".key")+".crt"
		})
		lost := fmt.Sprintf("%s is missing, and %s does not start without it", file.Path, file.Pod)
		switch {
		case file.Missing && at < 0:
			list.advise(api.ControlPlaneUnusable, lost, restoreFile)
		case file.Missing && leaves[at].Path == file.Path:
			list.advise(api.ControlPlaneUnusable, lost, RecreateStep(leaves[at]))
		case f.Node != nil && file.Path == filepath.Join(f.Node.PKIDir, constants.CAKeyName) && f.Node.CAKeyDamaged() && !errors.Is(f.Node.CAErr, fs.ErrPermission):
			list.advise(api.ControlPlaneUnusable, fmt.Sprintf("%s cannot sign: %v", file.Pod, f.Node.CAErr), cmp.Or(remedy.Of(f.Node.CAErr), restoreFile))
		}
	}
}
