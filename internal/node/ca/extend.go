package ca

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Extend gives CAs a later expiry. They keep their names and keys, so every certificate stays good.
func Extend(ctx context.Context, options Options, source Source) (repair.Outcome, error) {
	n, err := open(ctx, options)
	if err != nil {
		return repair.Outcome{}, err
	}
	if n.facts.ControlPlane.Rotating {
		return repair.Outcome{}, errRotating(n.facts.Name)
	}
	made, err := n.obtainExtension(source)
	if err != nil {
		return repair.Outcome{}, err
	}
	c := &Change{node: n}
	if c.targets, _, err = n.planExtension(made, source); err != nil {
		return repair.Outcome{}, err
	}
	for i, ca := range made.present {
		if signer := c.targets[i].signer; signer.Same(ca.Pair) {
			n.say("%s lasts until %s already", ca.name, pki.Moment(ca.NotAfter()))
		} else {
			n.say("%s will last until %s, instead of %s", ca.name, pki.Moment(signer.NotAfter()), pki.Moment(ca.NotAfter()))
		}
	}
	c.publication = n.extensionPublication(c.target(pki.ClusterCA) != nil)
	askCluster := !n.down(c) && !n.Surveyor.Offline
	c.first = func() (edits []change.Edit, err error) {
		if c.targets, edits, err = n.planExtension(made, source); err != nil || !askCluster {
			return edits, err
		}
		return edits, n.mayExtend(ctx, made.present, edits != nil)
	}

	outcome, err := n.carryOut(ctx, c)
	if err == nil && !n.Surveyor.Offline {
		n.sayWhatFollows(ctx)
	}
	return outcome, err
}

// obtainExtension reads the --from file, or makes the new certificates. It takes an --out file that exists only if
// that holds what this command would make, as after a run that was cut short.
func (n *node) obtainExtension(source Source) (obtained, error) {
	if source.Out == "" {
		return n.readFrom(source, extension)
	}
	entry, err := n.outEntry(source.Out)
	if err != nil {
		return obtained{}, err
	}
	if entry.Kind == hostfs.Absent {
		return n.makeAll(source.Names, func(ca authority) (newCA, error) { return n.extend(ca, source.Lifetime) })
	}

	chosen, err := n.choose(source.Names)
	if err != nil {
		return obtained{}, err
	}
	earlier, present, err := n.read(entry.Data, extension)
	hasOtherExpiry := func(ca newCA) bool {
		age := n.expiry(source.Lifetime).Sub(ca.cert().NotAfter) // if it was made with this lifetime
		return age < -pki.Backdate || age >= day
	}
	if err != nil || !slices.EqualFunc(chosen, present, func(a, b authority) bool { return a.name == b.name }) || slices.ContainsFunc(earlier.CAs, hasOtherExpiry) {
		return obtained{}, n.errOutExists(source.Out, entry, extension)
	}
	n.say("Using %q, which an earlier run has made", source.Out)
	return obtained{earlier, present}, nil
}

// planExtension returns what the CAs' files should hold, and the edit that writes the --out file if that is still to do.
// It reads the files afresh, since the engine calls it again under the lock, and once it has the turn.
func (n *node) planExtension(made obtained, source Source) (targets []target, edits []change.Edit, err error) {
	if n.root.Exists(n.rotationPath()) {
		return nil, nil, errRotating(n.facts.Name)
	}
	if edits, err = n.writeExtension(made.handover, source.Out); err != nil {
		return nil, nil, err
	}
	for _, extended := range made.CAs {
		ca, err := n.load(extended.Name)
		switch {
		case err != nil:
			return nil, nil, err
		case !extended.follows(ca.Leaf(), extension):
			return nil, nil, remedy.With(fmt.Errorf("%s has been replaced while this command was waiting", extended.Name), "kubeadm-finalize ca status")
		case edits != nil && !extended.cert().NotAfter.After(ca.NotAfter()):
			return nil, nil, errLastsLonger(authority{extended.Name, ca})
		}
		// A file from an earlier extension shortens nothing.
		t := target{name: extended.Name}
		t.trusted, _ = pki.Refresh(n.onDisk(extended.Name), extended.Certificate)
		latest, _ := pki.Refresh(ca.Chain, extended.Certificate)
		if t.signer, err = pki.Parse(pki.EncodeChain(latest), ca.KeyPEM()); err != nil {
			return nil, nil, err
		}
		targets = append(targets, t)
	}
	return targets, edits, nil
}

func (n *node) writeExtension(h handover, path string) ([]change.Edit, error) {
	if path == "" {
		return nil, nil
	}
	entry, err := n.outEntry(path)
	if err != nil {
		return nil, err
	}
	if entry.Kind == hostfs.Absent {
		content, err := h.encode(extension)
		return []change.Edit{creating(path, content, extension)}, err
	}
	found, err := decodeHandover(entry.Data, extension)
	if err != nil || !slices.EqualFunc(found.CAs, h.CAs, func(a, b newCA) bool { return a.Certificate.Equal(b.Certificate) }) {
		return nil, n.errOutExists(path, entry, extension)
	}
	return nil, nil
}

func errLastsLonger(ca authority) error {
	return remedy.With(fmt.Errorf("%s lasts until %s, which is longer than the new one would", ca.name, pki.Moment(ca.NotAfter())),
		"give a longer --lifetime, or name the other CAs with --ca")
}

func errRotating(node string) error {
	return remedy.With(fmt.Errorf("node %q is in the middle of a rotation", node), "finish that first:  kubeadm-finalize ca status")
}

// unwritten leaves out the edits that an earlier pass of this command has made.
func (n *node) unwritten(edits []change.Edit) []change.Edit {
	return slices.DeleteFunc(slices.Clone(edits), func(edit change.Edit) bool { return change.Expect(n.root, edit.Path, edit.After) == nil })
}

func (n *node) extend(ca authority, lifetime time.Duration) (newCA, error) {
	end := n.expiry(lifetime)
	if !end.After(ca.NotAfter()) {
		return newCA{}, errLastsLonger(ca)
	}
	extended, err := pki.Extend(ca.Pair, n.now(), end)
	return newCA{Name: ca.name, Certificate: pki.Bundle{extended}}, err
}

// mayExtend refuses while another node rotates, and a second extension beside one that another node has made.
func (n *node) mayExtend(ctx context.Context, present []authority, makesFile bool) error {
	cluster, err := n.connect(ctx)
	// A run that was killed in an outage must be finished. Until it is, the API server may be unable to reach etcd.
	if errors.Is(err, survey.ErrNoAPI) || errors.Is(err, survey.ErrSlowAPI) && len(n.facts.Ledger.PendingForPods) > 0 {
		return nil
	}
	if err != nil {
		return err
	}
	defer cluster.Close()
	seen, err := observe(ctx, cluster)
	if err != nil {
		return err
	}
	for _, peer := range seen.controlPlanes() {
		if peer.position().UnderWay() {
			return errRotating(peer.name)
		}
		for _, ca := range present {
			if makesFile && peer.name != n.facts.Name && peer.expiryOf(ca.Leaf()).After(ca.NotAfter()) {
				return remedy.With(fmt.Errorf("node %q has extended %s already", peer.name, ca.name), "copy its file here, then:  kubeadm-finalize ca extend --from FILE")
			}
		}
	}
	return nil
}

// extensionPublication tells the cluster at once: a worker that has the new certificate can verify every API server.
func (n *node) extensionPublication(ofClusterCA bool) plan.Publication {
	return n.publication(extensionSubject, func(ctx context.Context, cluster Cluster) ([]change.Edit, error) {
		if err := n.report(ctx, cluster, api.Position{}); err != nil || !ofClusterCA {
			return nil, err
		}
		return nil, n.announce(ctx, cluster, func(a *api.Announcement) {
			a.CAs, _ = pki.Refresh(n.onDisk(pki.ClusterCA), a.CAs)
			a.Stage, a.Reissue = api.StageNone, false
		})
	})
}
