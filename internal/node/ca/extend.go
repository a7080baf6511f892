package ca

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane/staticpod"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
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
	made, err := n.obtain(source, extension, func(ca authority) (newCA, error) { return n.extend(ca, source.Lifetime) })
	if err != nil {
		return repair.Outcome{}, err
	}
	c := &trustChange{node: n, first: func() ([]change.Edit, error) { return n.unwritten(made.edits), nil }}
	for i, ca := range made.present {
		t := target{name: ca.name}
		// A file from an earlier extension shortens nothing.
		t.trusted, _ = pki.Refresh(n.file(ca.name).Chain, made.CAs[i].Certificate)
		latest, _ := pki.Refresh(ca.Chain, made.CAs[i].Certificate)
		if t.signer, err = pki.Parse(pki.EncodeChain(latest), ca.KeyPEM()); err != nil {
			return repair.Outcome{}, err
		}
		if t.signer.Same(ca.Pair) {
			n.say("%s lasts until %s already", ca.name, pki.Moment(ca.NotAfter()))
		} else {
			n.say("%s will last until %s, instead of %s", ca.name, pki.Moment(t.signer.NotAfter()), pki.Moment(ca.NotAfter()))
		}
		c.targets = append(c.targets, t)
	}
	if !n.down(c) && !n.Surveyor.Offline {
		if err := n.mayExtend(ctx, made); err != nil {
			return repair.Outcome{}, err
		}
	}

	outcome, err := n.carryOut(ctx, c)
	switch {
	case err != nil:
		return outcome, err
	case n.Policy.DryRun:
		n.Say("dryrun", "Would tell the workers, in kube-public/cluster-info")
		return outcome, nil
	}
	return outcome, unfinished(n.announceExtension(ctx, c.target(pki.ClusterCA)))
}

func errRotating(node string) error {
	return remedy.With(fmt.Errorf("node %q is in the middle of a rotation", node), "finish that first:  kubeadm-finalize ca status")
}

// unwritten leaves out the edits that an earlier pass of this command has made.
func (n *node) unwritten(edits []change.Edit) []change.Edit {
	return slices.DeleteFunc(slices.Clone(edits), func(edit change.Edit) bool { return change.Expect(n.root, edit.Path, edit.After) == nil })
}

// expiry returns when a CA that is made now expires.
func (n *node) expiry(lifetime time.Duration) time.Time {
	return n.now().Add(cmp.Or(lifetime, constants.CACertificateValidityPeriod)).Truncate(time.Second)
}

func (n *node) extend(ca authority, lifetime time.Duration) (newCA, error) {
	end := n.expiry(lifetime)
	if !end.After(ca.NotAfter()) {
		return newCA{}, remedy.With(fmt.Errorf("%s lasts until %s, which is longer than the new one would", ca.name, pki.Moment(ca.NotAfter())),
			"give a longer --lifetime, or name the other CAs with --ca")
	}
	extended, err := pki.Extend(ca.Pair, end)
	return newCA{Name: ca.name, Certificate: pki.Bundle{extended}}, err
}

// mayExtend refuses while another node rotates, and a second extension beside one that another node has made.
func (n *node) mayExtend(ctx context.Context, made obtained) error {
	cluster, err := n.connect(ctx)
	if errors.Is(err, staticpod.ErrNoAPI) {
		return nil // as after a run that was killed in an outage, which this one must finish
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
		for _, ca := range made.present {
			if made.edits != nil && peer.name != n.facts.Name && peer.expiryOf(ca.Leaf()).After(ca.NotAfter()) {
				return remedy.With(fmt.Errorf("node %q has extended %s already", peer.name, ca.name), "copy its file here, then:  kubeadm-finalize ca extend --from FILE")
			}
		}
	}
	return nil
}

// announceExtension tells the cluster at once: a worker that has the new certificate can verify every API server.
func (n *node) announceExtension(ctx context.Context, clusterCA *target) error {
	if n.Surveyor.Offline {
		n.say("Workers are told only by a run without --offline")
		return nil
	}
	if err := n.look(ctx); err != nil {
		return err
	}
	cluster, err := n.connect(ctx)
	if err != nil {
		return err
	}
	defer cluster.Close()
	if err := n.report(ctx, cluster, api.Position{}); err != nil {
		return err
	}
	if clusterCA != nil {
		err = n.announce(ctx, cluster, func(a *api.Announcement) {
			a.CAs, _ = pki.Refresh(clusterCA.trusted, a.CAs)
			a.Stage, a.Reissue = api.StageNone, false
		})
	}
	if err != nil {
		return err
	}
	return n.sayWhatRemains(ctx, cluster, nil)
}
