package phases

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane/connection"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane/staticpod"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// AllCertificates stands for every control-plane certificate that the node has, as in "kubeadm certs renew all".
const AllCertificates = "all"

var errNoControlPlane = remedy.With(errors.New("this is not a control-plane node"), "run this command on a control-plane node")

// ControlPlane returns the phase that renews the control-plane certificates that are unusable or due for renewal, and
// restarts the static pods that use the old ones. It adds the names that the manifests or kubeadm-config call for. In a
// manual run, it also adds a missing group, and recreates a lost certificate.
//
// On an external etcd host it renews etcd's certificates. It does nothing on a worker. A control plane can take minutes
// to restart, so give the run a deadline of five minutes.
func ControlPlane() kubeadm.Phase {
	return kubeadm.Phase{
		Name:  staticpod.Phase,
		Short: "Renew control-plane certificates that are unusable or due for renewal, and restart the static pods that use the old ones",
		Run: onAnyHost(func(p *plan.Plan) error {
			if p.Facts.HasControlPlane() {
				return renewal{plan: p, whenDue: true}.addChanges()
			}
			if !p.Policy.Unattended() && p.Facts.Node != nil {
				p.Note(staticpod.Phase, "This is not a control-plane node, so there are no control-plane certificates to renew")
			}
			return nil
		}),
	}
}

// Renew is like ControlPlane, but renews the named certificates now, and leaves alone the others that work. The names
// are those of "kubeadm certs renew".
func Renew(names ...string) kubeadm.Phase {
	return kubeadm.Phase{Name: staticpod.Phase, Run: onAnyHost(func(p *plan.Plan) error {
		if !p.Facts.HasControlPlane() {
			return errNoControlPlane
		}
		for _, name := range names {
			// Only the first control-plane node gets super-admin.conf from kubeadm, but any can need it for a repair.
			leaf := p.Facts.ControlPlane.Leaf(name)
			if name != AllCertificates && (leaf.Path == "" || leaf.Missing() && !p.Facts.Lost(leaf) && !leaf.IsAdministrator()) {
				return remedy.With(fmt.Errorf("this node does not have the certificate %s, and does not need it", name), "to see this node's certificates:  kubeadm-finalize certs check-expiration")
			}
		}
		return renewal{plan: p, named: names}.addChanges()
	})}
}

// AddNames returns the phase of "certs add-san". It is like Renew for the API server's certificate, if that lacks one of
// the names that the command was given. It then records those names in kubeadm-config.
func AddNames() kubeadm.Phase {
	return kubeadm.Phase{Name: staticpod.Phase, Run: onAnyHost(func(p *plan.Plan) error {
		facts, names := p.Facts, p.Surveyor.NewNames
		if facts.Node == nil || facts.Pod(constants.KubeAPIServer) == nil {
			return errNoControlPlane
		}
		leaf := facts.ControlPlane.Leaf(constants.APIServerCertAndKeyBaseName)
		for _, fault := range facts.Faults() {
			if fault.Kind == connection.NameMissing && slices.Contains(names, fault.Name.Host) && fault.Server.Name == connection.APIServer && (fault.File != leaf.Path || !facts.CanSign(leaf)) {
				return remedy.With(fmt.Errorf("%s does not list %s, and this node cannot sign that certificate", fault.File, fault.Name.Host),
					"have its CA issue it again on each control-plane node; it needs "+facts.Needs(fault)+"\nthen run this command again, which checks the result and records the names in kubeadm-config")
			}
		}
		staticpod.PublishNames(p, names)
		if err := (renewal{plan: p}).addChanges(); err != nil {
			return err
		}
		return staticpod.ChangeIn(p, leaf).Err
	})}
}

// renewal says which certificates a phase replaces, besides those that do not work.
type renewal struct {
	plan    *plan.Plan
	whenDue bool
	named   []string
}

// addChanges adds a change for every control-plane certificate, and fills in the renewal of each that needs one. A
// certificate that cannot be renewed usually gets its error on its own change, so that the others are still renewed.
func (r renewal) addChanges() error {
	p, facts := r.plan, r.plan.Facts
	p.MustRepair = append(p.MustRepair, api.ControlPlaneExpired.Code, api.ControlPlaneUnusable.Code, api.ControlPlaneOutdated.Code,
		api.CACopyStale.Code, api.CAExpired.Code, api.CANotYetValid.Code, api.ConnectionBroken.Code)
	renews := false
	for _, leaf := range facts.ControlPlane.Leaves {
		c := staticpod.ChangeIn(p, leaf)
		request, pressing := r.request(leaf)
		// Only a person recreates a file, because somebody may be about to put it back.
		recreates := (facts.Lost(leaf) || leaf.Missing() && request.Now) && !p.Policy.Unattended()
		needsRenewal := facts.Broken(leaf) || leaf.Distrusts || r.whenDue && facts.NeedsRenewal(leaf)
		if !needsRenewal && !recreates && !request.Now && request.IsEmpty() {
			continue
		}
		// The CA file has a different key than when the pods started. A manual run may sign with that CA if the pods
		// have reloaded it. No run may sign with a CA that the pods do not trust.
		if staged := facts.StagedCA(leaf); staged != nil && (staged.NotLoaded || p.Policy.Unattended()) {
			c.Err = diagnosis.StagedCAFinding(staged).Err()
			continue
		}
		var edits []change.Edit
		var err error
		if recreates {
			edits, err = r.recreate(c, leaf)
		} else {
			edits, err = r.renew(c, leaf, request, pressing)
		}
		// A name that the CA may not sign must not keep a certificate from being renewed.
		if err != nil && needsRenewal && !recreates && !request.IsEmpty() && p.Surveyor.NewNames == nil {
			p.Note(staticpod.Phase, fmt.Sprintf("Not adding %s to %s: %v", request.Additions, leaf.Name, err))
			edits, err = r.renew(c, leaf, controlplane.Request{Now: request.Now}, false)
		}
		switch {
		case err == nil:
			c.Renewal, renews = edits, true
		case errors.Is(err, ondisk.ErrNotOurs) && !p.Policy.Unattended():
			return err
		default:
			c.Err = r.failure(leaf, request, err)
			p.Note(staticpod.Phase, fmt.Sprintf("Not renewing %s: %v", leaf.Name, err))
		}
	}
	if err := facts.ControlPlane.ConfigErr; err != nil && renews {
		p.Note(staticpod.Phase, fmt.Sprintf("Each new certificate gets the same lifetime as the old one, because the cluster's kubeadm-config cannot be read: %v", err))
	}
	return nil
}

// request returns what this run asks of a certificate. pressing means that the control plane does not work without it.
func (r renewal) request(leaf controlplane.Certificate) (request controlplane.Request, pressing bool) {
	facts := r.plan.Facts
	request.Now = slices.Contains(r.named, leaf.Name) || slices.Contains(r.named, AllCertificates) && leaf.Cert() != nil
	if !facts.CanSign(leaf) {
		return request, false
	}
	request.Additions, pressing = facts.Lacks(leaf)
	if r.plan.Policy.Unattended() { // somebody may have taken the rights away on purpose
		request.Groups = nil
	}
	return request, pressing && !request.IsEmpty()
}

func (r renewal) renew(c *staticpod.Change, leaf controlplane.Certificate, request controlplane.Request, pressing bool) ([]change.Edit, error) {
	p := r.plan
	if request.Now && !leaf.CAKeyMissing && !p.Facts.CanSign(leaf) {
		return nil, fmt.Errorf("it was not signed by %s.crt", leaf.CABase)
	}
	edits, err := leaf.With(request).Renew(p.Surveyor.Root, p.Facts.ServerNow())
	if err != nil || request.IsEmpty() {
		return edits, err
	}
	p.Notes = append(p.Notes, plan.Note{Phase: staticpod.Phase, About: c, Text: fmt.Sprintf("Adding %s to %s", request.Additions, leaf.Path)})
	if pressing {
		c.Hurry = fmt.Sprintf("%s lacks %s", leaf.Name, request.Additions)
	}
	return edits, nil
}

func (r renewal) recreate(c *staticpod.Change, leaf controlplane.Certificate) ([]change.Edit, error) {
	p, facts := r.plan, r.plan.Facts
	edits, err := leaf.Recreate(p.Surveyor.Root, facts.ServerNow(), facts.Blueprint(), facts.NamesFor(leaf))
	if err == nil {
		// The edits of all changes are applied together. Fail here, so that this file cannot block the others.
		_, err = change.Preview(p.Surveyor.Root, edits)
	}
	if err != nil {
		return nil, err
	}
	c.Hurry = leaf.Name + " is missing or unreadable"
	p.Notes = append(p.Notes, plan.Note{Phase: staticpod.Phase, About: c, Text: "Creating " + leaf.Path + ", which is missing or unreadable"})
	return edits, nil
}

// failure returns the error for a certificate that cannot be replaced, or nil if the run can succeed without it.
func (r renewal) failure(leaf controlplane.Certificate, request controlplane.Request, err error) error {
	facts := r.plan.Facts
	step := facts.RenewalStep(leaf)
	if !leaf.CAKeyMissing {
		step = "have the certificate renewed by the CA that signed it, then run this again"
	}
	switch {
	case errors.Is(err, ondisk.ErrNotOurs): // no operator is present, and the other certificates must still be renewed
		return err
	case errors.Is(leaf.Err, pki.ErrElsewhere):
		return remedy.With(leaf.Err, "renew the credential that the kubeconfig refers to")
	case leaf.Missing() && !request.Now: // the findings decide whether the node works without it
		return nil
	case leaf.Cert() == nil:
		return remedy.With(fmt.Errorf("%s cannot work, and %w", leaf.Path, err), cmp.Or(remedy.Of(err), diagnosis.RecreateStep(leaf)))
	case leaf.Expired(facts.ServerNow()):
		return remedy.With(fmt.Errorf("%s has expired, and %w", leaf.Path, err), step)
	// No upgrade renews an etcd host's certificates, so on such a host the run fails as soon as "status" warns.
	case facts.Broken(leaf) || request.Now || !request.IsEmpty() || leaf.CAKeyMissing && facts.EtcdHost != nil && facts.Expiring(leaf):
		return remedy.With(fmt.Errorf("%s must be renewed, and %w", leaf.Path, err), step)
	}
	return nil
}
