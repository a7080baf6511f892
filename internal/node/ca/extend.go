package ca

import (
	"cmp"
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

// Extend gives CAs a later expiry. They keep their names and keys, so every certificate that they have signed stays
// valid.
func Extend(ctx context.Context, options Options, source Source) (repair.Outcome, error) {
	n, err := open(ctx, options)
	if err != nil {
		return repair.Outcome{}, err
	}
	if n.facts.ControlPlane.Rotating {
		return repair.Outcome{}, errRotating(n.facts.Name)
	}
	made, err := n.obtainExtension(n.withLifetime(ctx, source))
	if err != nil {
		return repair.Outcome{}, err
	}
	c := &Change{node: n}
	if c.targets, _, err = n.planExtension(made, source); err != nil {
		return repair.Outcome{}, err
	}
	for i, ca := range made.present {
		if signer := c.targets[i].signer; signer.Same(ca.Pair) {
			n.say("%s is already valid until %s", ca.name, pki.Moment(ca.NotAfter()))
		} else {
			n.say("%s will be valid until %s, instead of %s", ca.name, pki.Moment(signer.NotAfter()), pki.Moment(ca.NotAfter()))
		}
	}
	c.publication = n.extensionPublication(c.target(pki.ClusterCA) != nil)
	askCluster := !n.down(c) && !n.Surveyor.Offline
	c.first = func() (edits []change.Edit, err error) {
		if c.targets, edits, err = n.planExtension(made, source); err != nil || !askCluster {
			return edits, err
		}
		return edits, n.mayExtend(ctx, made.present, source, edits != nil)
	}

	outcome, err := n.carryOut(ctx, c)
	if err == nil && !n.Surveyor.Offline {
		n.sayWhatFollows(ctx)
	}
	return outcome, err
}

// obtainExtension reads the --from file, or creates the new CA certificates. An interrupted run may have left the --out
// file. That file is reused only if it is for the same CAs, and if they expire when newly created certificates would,
// or less than a day earlier.
func (n *node) obtainExtension(source Source) (obtained, error) {
	if !source.creates() {
		return n.readFrom(source, extension)
	}
	chosen, err := n.choose(source.Names, names, names)
	if err != nil {
		return obtained{}, err
	}
	hasOtherExpiry := func(ca newCA) bool {
		age := n.expiry(source.Lifetime).Sub(ca.cert().NotAfter) // how much earlier it expires than a new one would
		return age < -pki.Backdate || age >= day
	}
	if source.Out == "" { // without a file, the CAs themselves show what an interrupted run has done
		return makeAll(chosen, func(ca authority) (newCA, error) {
			if present := (newCA{Name: ca.name, Certificate: ca.Chain[:1]}); !hasOtherExpiry(present) {
				return present, nil
			}
			return n.extend(ca, source.Lifetime)
		})
	}
	entry, err := n.outEntry(source.Out)
	if err != nil {
		return obtained{}, err
	}
	if entry.Kind == hostfs.Absent {
		return makeAll(chosen, func(ca authority) (newCA, error) { return n.extend(ca, source.Lifetime) })
	}
	earlier, present, err := n.read(entry.Data, extension)
	if err != nil || !slices.EqualFunc(chosen, present, func(a, b authority) bool { return a.name == b.name }) || slices.ContainsFunc(earlier.CAs, hasOtherExpiry) {
		return obtained{}, n.errOutExists(source.Out, entry, extension)
	}
	n.say("Using %q, which an earlier run created", source.Out)
	return obtained{earlier, present}, nil
}

// planExtension returns the targets for the CAs, and the edit that writes the --out file if it does not exist yet. It
// reads the files on every call, because the engine calls it again after taking the lock, and again once the node has
// its turn.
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
			return nil, nil, remedy.With(fmt.Errorf("%s was replaced while this command was waiting", extended.Name), "to see the next step:  kubeadm-finalize ca status")
		case edits != nil && !extended.cert().NotAfter.After(ca.NotAfter()):
			return nil, nil, errLastsLonger(authority{extended.Name, ca})
		}
		// Refresh keeps whichever certificate expires later, so a file from an earlier extension cannot shorten a CA's
		// lifetime.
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
	return remedy.With(fmt.Errorf("%s is already valid until %s, so the new certificate would not extend it", ca.name, pki.Moment(ca.NotAfter())),
		"use a longer --lifetime, or select only the other CAs with --ca")
}

func errRotating(node string) error {
	return remedy.With(fmt.Errorf("node %q is in the middle of a rotation", node), "finish the rotation first; this command shows the next step:  kubeadm-finalize ca status")
}

// unwritten returns the edits that are not on disk yet. An earlier pass of this command may have written some.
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

// mayExtend refuses an extension while any node is in a rotation. It also refuses to create a new extension if another
// node has already extended the same CA. It skips both checks if every API server is down.
func (n *node) mayExtend(ctx context.Context, present []authority, source Source, makesFile bool) error {
	cluster, err := n.connect(ctx)
	// Also allow the extension if the API server cannot serve requests and an earlier run has not finished restarting
	// or verifying the static pods. A run that was killed during an outage must be allowed to finish, because until
	// then the API server may be unable to reach etcd.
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
	if err := cmp.Or(n.checkAlone(seen, source, extension), n.checkNotRestored(seen)); err != nil {
		return err
	}
	for _, peer := range seen.controlPlanes() {
		if peer.position().UnderWay() {
			return errRotating(peer.name)
		}
		for _, ca := range present {
			if makesFile && peer.name != n.facts.Name && peer.expiryOf(ca.Leaf()).After(ca.NotAfter()) {
				return remedy.With(fmt.Errorf("node %q has already extended %s", peer.name, ca.name), "copy that node's --out file to this node, then run:  kubeadm-finalize ca extend --from FILE")
			}
		}
	}
	return nil
}

// extensionPublication announces the extended CA without waiting for the other control-plane nodes. The key is
// unchanged, so a worker that has the new CA certificate can still verify every API server.
func (n *node) extensionPublication(ofClusterCA bool) plan.Publication {
	return n.publication(extensionSubject, func(ctx context.Context, cluster Cluster) ([]change.Edit, error) {
		seen, err := observe(ctx, cluster)
		if err != nil {
			return nil, err
		}
		if seen.underClusterAPI() {
			n.say("WARNING: %s", updateClusterAPI)
		}
		if err := n.report(ctx, cluster, seen, nil); err != nil || !ofClusterCA {
			return nil, err
		}
		err = n.announce(ctx, cluster, func(a *api.Announcement) {
			a.CAs, _ = pki.Refresh(n.onDisk(pki.ClusterCA), a.CAs)
			a.Stage, a.Reissue = api.StageNone, false
		})
		if err != nil {
			return nil, err
		}
		return n.keepAnnouncement(ctx, cluster, nil)
	})
}
