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
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// An upgrade renews the control plane, so there is no call to warn as early as it is due.
const controlPlaneWarning = 30 * 24 * time.Hour

// ControlPlane is what a node that runs the API server has besides its kubelet.
type ControlPlane struct {
	controlplane.Inventory
	// PeriodErr is why the cluster could not be asked for its Period.
	PeriodErr    error
	SignsNothing bool
	Rotating     bool // one of its CAs is being rotated
	Pods         []controlplane.Pod
	Processes    map[string]*proc.Process // of the pods that run, by their names
	StagedCAs    []controlplane.StagedCA
	// ChangedInputs is filled in only by a thorough survey.
	ChangedInputs []ChangedInputs
	Dependencies  []controlplane.Dependency
	Outdated      []OutdatedComponent
	Reloading     []ReloadingComponent
	Copies        []controlplane.StaleCopy
	// APIServerStart is zero unless one runs. Loopback is the certificate that it made then, if that may be due.
	APIServerStart time.Time
	Loopback       *x509.Certificate
	// Unchecked is why any of that may be incomplete.
	Unchecked error
}

// OutdatedComponent runs with an older certificate than the one on disk.
type OutdatedComponent struct {
	controlplane.Component
	Leaderless bool // and no replica holds the Lease
}

// ReloadingComponent is etcd or the API server, if it is older than a certificate that it serves.
type ReloadingComponent struct {
	controlplane.Component
	Err error // of Pod.CheckServed, if that was asked
}

// BrokenLeaves names the control plane's certificates that cannot work, the expired ones among them.
func (f *Facts) BrokenLeaves() (names []string) {
	for _, leaf := range f.ControlPlane.Leaves {
		if f.Broken(leaf) {
			names = append(names, leaf.Name)
		}
	}
	return names
}

// Broken reports whether a leaf of the control plane cannot work.
func (f *Facts) Broken(leaf controlplane.Certificate) bool { return f.leafFlaw(leaf) != pki.NoFlaw }

// NeedsRenewal reports whether the control-plane phase would try to replace a leaf.
func (f *Facts) NeedsRenewal(leaf controlplane.Certificate) bool {
	return leaf.Due(f.ServerNow(), f.RenewBefore) || f.Broken(leaf) || leaf.BetterCAs != nil
}

// LoopbackDue reports whether the API server should be restarted, so that it makes a new certificate for itself.
func (f *Facts) LoopbackDue() bool {
	cert := f.ControlPlane.Loopback
	if cert == nil {
		return false
	}
	return f.Now.After(pki.LifeOf(cert).DueAt(pki.Margin{Before: f.RenewBefore, NextSpan: cert.NotAfter.Sub(f.ControlPlane.APIServerStart)}))
}

func (f *Facts) leafFlaw(leaf controlplane.Certificate) pki.Flaw {
	flaw := leaf.Judge(f.ServerNow())
	// The API server may serve with a certificate from another CA, if that is the one that its clients trust.
	if flaw == pki.WrongIssuer && leaf.Name == constants.APIServerCertAndKeyBaseName && pki.IssuerOf(leaf.Chain, f.Node.Roots) != nil {
		return pki.NoFlaw
	}
	if staged := f.StagedCA(leaf); flaw == pki.WrongIssuer && staged != nil && staged.NotLoaded {
		return pki.NoFlaw // it is the CA file that is out of step, and checkControlPlane says so
	}
	return flaw
}

// StagedCA returns the leaf's CA if that file has got another key under a running pod, or nil.
func (f *Facts) StagedCA(leaf controlplane.Certificate) (found *controlplane.StagedCA) {
	for _, staged := range f.ControlPlane.StagedCAs {
		if staged.Path == leaf.TrustFile && (found == nil || staged.NotLoaded && !found.NotLoaded) {
			found = &staged
		}
	}
	return found
}

// StagedCAFinding says why no certificate is signed with a staged CA.
func StagedCAFinding(staged *controlplane.StagedCA) api.Finding {
	name := remedy.Quote(strings.TrimSuffix(staged.Path, ".crt")) + ".{crt,key}"
	finding := api.ControlPlaneUnusable.Finding(fmt.Sprintf("%s holds another CA than when %s started, and this node's certificates are from the previous CA", staged.Path, staged.Pod))
	if staged.NotLoaded {
		finding.Message += "; they work only until that pod restarts, and certificates from the new CA would not work before then"
		finding.Remedy = "put the previous CA back in " + name + "\nthen, to change the CA without an outage:  kubeadm-finalize ca rotate start --help"
	} else {
		finding.Remedy = "put the previous CA back in " + name + "\nor sign the certificates with the new CA:  " + finding.Remedy
	}
	return finding
}

// RecreateStep is the next step for a leaf that cannot be renewed, because its names are lost.
func RecreateStep(leaf controlplane.Certificate) string {
	phase, files := "certs "+leaf.Name, remedy.Quote(strings.TrimSuffix(leaf.Path, ".crt"))+".{crt,key}"
	if name, isKubeconfig := strings.CutSuffix(leaf.Name, ".conf"); isKubeconfig {
		phase, files = "kubeconfig "+name, remedy.Quote(leaf.Path)
	}
	return fmt.Sprintf("remove what is left of it:  rm -f %s\nwith this node's kubeadm configuration:  kubeadm init phase %s --config FILE\nthen:  %s\n"+
		"and to end the kubelet's back-off for that pod:  systemctl restart kubelet",
		files, phase, api.ControlPlaneUnusable.Remedy)
}

// RenewalStep is the next step for a leaf that must be renewed. "status" and a run that cannot renew the leaf both give it.
func (f *Facts) RenewalStep(leaf controlplane.Certificate) string {
	switch {
	case leaf.CAKeyMissing && f.EtcdHost != nil:
		key := remedy.Quote(leaf.CABase + ".key")
		return "copy " + key + " here from the etcd host that has it\nthen:  " + api.ControlPlaneUnusable.Remedy +
			"\nif the key is not meant to stay on this host:  rm " + key
	case leaf.CAKeyMissing:
		return "have the CA that signed it renew it, since " + api.Line(leaf.CABase) + ".key is not on this node\nthen:  " + api.ControlPlaneUnusable.Remedy
	case f.EtcdHost != nil:
		return "on each etcd host:  " + api.ControlPlaneUnusable.Remedy
	}
	return api.RenewControlPlane
}

// Expiring reports whether a leaf is so near its end that "status" warns of it.
func (f *Facts) Expiring(leaf controlplane.Certificate) bool {
	return leaf.Due(f.ServerNow(), 0) && leaf.Expired(f.ServerNow().Add(controlPlaneWarning))
}

// listAddress is the step that gives apiserver.crt another name.
func listAddress(pkiDir string) string {
	return "add it to apiServer.certSANs in kubeadm's configuration\n" +
		"rm -f " + remedy.Quote(filepath.Join(pkiDir, constants.APIServerCertAndKeyBaseName)) + ".{crt,key}\n" +
		"kubeadm init phase certs apiserver --config FILE"
}

const restoreFile = "restore that file from a backup or another control-plane node"

func (f *Facts) checkControlPlane(list *findings) {
	var expired, expiring []string
	// A leaf that no run can renew decides the next step, because a run would fail over it.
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
		case flaw != pki.NoFlaw && leaf.CAKeyMissing:
			list.advise(api.ControlPlaneUnusable, f.describeFlaw(leaf.Examined, flaw), f.RenewalStep(leaf))
		case flaw != pki.NoFlaw:
			list.add(api.ControlPlaneUnusable, f.describeFlaw(leaf.Examined, flaw))
		case f.Expiring(leaf):
			choose(&expiringStep, leaf)
			expiring = append(expiring, fmt.Sprintf("%s (%s)", leaf.Name, pki.Moment(leaf.NotAfter())))
		}
		if address := leaf.UnlistedServer; address != "" {
			list.advise(api.ControlPlaneUnusable, fmt.Sprintf("%s names the address %s, which apiserver.crt does not list", leaf.Path, address),
				"if that address is wrong, correct it there; otherwise "+listAddress(f.Node.PKIDir)+"\nthen:  "+api.ControlPlaneUnusable.Remedy)
		}
		switch good := f.ControlPlane.CA(pki.ClusterCA).Path; {
		case leaf.Distrusts:
			list.advise(api.CACopyStale, fmt.Sprintf("the CA that %s embeds has not signed the API server's certificate, and %s has", leaf.Path, good), api.ControlPlaneUnusable.Remedy)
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
		list.advise(api.ControlPlaneExpired, "these certificates of the control plane have expired: "+strings.Join(expired, ", "), expiredStep)
	}
	if expiring != nil {
		list.advise(api.ControlPlaneExpiring, "these certificates of the control plane expire within 30 days: "+strings.Join(expiring, ", "), expiringStep)
	}
	for _, stale := range f.ControlPlane.Copies {
		list.add(api.AdminCopyStale, fmt.Sprintf("%s holds an earlier certificate of %s, which %s", stale.Path, stale.Original, f.describeEnd(stale.Expires)))
	}
	for _, component := range f.ControlPlane.Outdated {
		finding := api.ControlPlaneOutdated.Finding(fmt.Sprintf("%s has run since before %s was written, and still holds the old certificate", component.Name, component.Kubeconfig))
		if component.Leaderless {
			finding.Severity, finding.Message = api.Error, finding.Message+"; it has no leader"
		}
		list.put(finding)
	}

	for _, component := range f.ControlPlane.Reloading {
		switch unloaded, isUnloaded := errors.AsType[*controlplane.UnloadedError](component.Err); {
		case component.Err == nil:
		case !isUnloaded || !unloaded.Overdue(f.Now):
			list.advise(api.NotChecked, fmt.Sprintf("%s has not been seen to load its certificates: %v", component.Name, component.Err), "run this again in two minutes")
		case component.Name == constants.Etcd:
			list.advise(api.ControlPlaneOutdated, "etcd has not loaded its certificate: "+unloaded.Error(), "restart its pod, while all other members are healthy")
		default:
			list.add(api.ControlPlaneOutdated, component.Name+" has not loaded its certificate: "+unloaded.Error())
		}
	}

	// A worker cannot see the controller manager's flags, only their effect.
	stuck := slices.IndexFunc(f.Server.Unsigned, func(csr kube.CSR) bool { return csr.State == kube.CSRApproved })
	switch {
	case f.ControlPlane.SignsNothing:
		list.add(api.NoSigner, "the cluster has an external CA, so the kubelet's built-in rotation has no signer")
	case stuck >= 0:
		list.add(api.NoSigner, fmt.Sprintf("built-in rotation has no signer: CSR %s is approved, and nothing has signed it", f.Server.Unsigned[stuck].Name))
	}
}

// checkDependencies finds the files over which a static pod would fail at its next start, if no leaf's flaw shows them.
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
