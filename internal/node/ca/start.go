package ca

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Start begins a rotation on this node by entering the stage "prepare". It also finishes a start that was interrupted.
func Start(ctx context.Context, options Options, source Source) (repair.Outcome, error) {
	n, err := open(ctx, options)
	if err != nil {
		return repair.Outcome{}, err
	}
	stored, err := n.rotation()
	if err != nil {
		return repair.Outcome{}, err
	}
	m := move{from: stored, out: source.Out}
	if stored != nil {
		if m.to, err = n.startAgain(*stored, source); err != nil {
			return repair.Outcome{}, err
		}
	} else {
		if m.from, err = n.newRotation(n.withLifetime(ctx, source)); err != nil {
			return repair.Outcome{}, err
		}
		if m.cluster, err = n.connect(ctx); err != nil {
			return repair.Outcome{}, err
		}
		defer m.cluster.Close()
		seen, err := observe(ctx, m.cluster)
		if err != nil {
			return repair.Outcome{}, err
		}
		if announced := cmp.Or(seen.announced, n.facts.CAHistory.Kept); announced != nil {
			m.from.Since = announced.Since
		}
		m.to = m.from.entering(api.StagePrepare)
		g := &stageChecks{node: n, cluster: m.cluster, r: m.from, seen: seen}
		if g.checkMove(ctx, api.StagePrepare); g.unsafe != nil {
			return repair.Outcome{}, g.unsafe
		}
		if g.settling != nil {
			return repair.Outcome{}, refusal(m, g.settling)
		}
	}
	m.to.addHandoverFiles(cmp.Or(source.Out, source.From))
	for _, ca := range m.to.CAs {
		n.say("The new %s will be valid until %s; the old one is valid until %s", ca.New.Name, pki.Moment(ca.New.cert().NotAfter), pki.Moment(ca.Old.cert().NotAfter))
	}
	outcome, err := n.enter(ctx, m)
	if err == nil {
		n.sayWhatFollows(ctx)
	}
	return outcome, err
}

// newRotation creates the new CAs, or reads them from the --from file.
func (n *node) newRotation(source Source) (r *rotation, err error) {
	var made obtained
	if source.Out == "" {
		made, err = n.readFrom(source, rotating)
	} else {
		made, err = n.makeAll(source.Names, func(ca authority) (newCA, error) { return n.succeed(ca, source.Lifetime) })
	}
	if err != nil {
		return nil, err
	}
	r = &rotation{Position: api.Position{Rotation: pki.KeyHash(made.CAs[0].cert()), Done: true}, Since: made.present[0].NotBefore()}
	for i, ca := range made.present {
		if err := n.mayRotate(ca); err != nil {
			return nil, err
		}
		r.CAs = append(r.CAs, succession{Old: newCA{Name: ca.name, Certificate: ca.Chain, Key: string(ca.KeyPEM())}, New: made.CAs[i]})
	}
	return r, nil
}

// startAgain returns the stored rotation if the command asks for that same rotation, and refuses otherwise.
func (n *node) startAgain(r rotation, source Source) (_ *rotation, err error) {
	switch {
	case r.Stage != api.StagePrepare:
		return nil, errRotating(n.facts.Name)
	case r.abandoned():
		return nil, errAbandoned(r.Stage)
	}
	first := r.CAs[0].New.cert()
	same := r.handover().isFor(source.Names) &&
		(source.Lifetime == 0 || (first.NotAfter.Sub(first.NotBefore)-pki.Backdate-source.Lifetime).Abs() < time.Minute)
	if source.Out == "" {
		given, err := n.readFrom(source, rotating)
		if err != nil {
			return nil, err
		}
		same = pki.KeyHash(given.CAs[0].cert()) == r.Rotation
	}
	if !same {
		return nil, remedy.With(errors.New("this node has already started a different rotation from the one that this command asks for"),
			"to cancel the rotation that is in progress:  "+moveCommand(r.Stage, api.StageNone))
	}
	// Release e97c7d6 stored no signatures, but they are needed to write the --out file again.
	r.CAs = slices.Clone(r.CAs)
	for i, ca := range r.CAs {
		if ca.New.Signature == nil {
			if r.CAs[i].New.Signature, err = ca.Old.sign(pki.HandsOver(ca.New.cert())); err != nil {
				return nil, err
			}
		}
	}
	return &r, nil
}

// succeed creates the CA that replaces ca. It sets newCA.Signature with the old key, so that the other control-plane
// nodes accept the new CA. That signature is not an endorsement.
func (n *node) succeed(ca authority, lifetime time.Duration) (newCA, error) {
	if err := n.mayRotate(ca); err != nil {
		return newCA{}, err
	}
	successor, err := pki.Successor(ca.Pair, n.now(), n.expiry(lifetime))
	if err != nil {
		return newCA{}, err
	}
	signature, err := pki.HandsOver(successor.Leaf()).Sign(ca.Pair)
	return newCA{Name: ca.name, Certificate: successor.Chain, Key: string(successor.KeyPEM()), Signature: signature}, err
}

func (n *node) mayRotate(ca authority) error {
	switch file := n.file(ca.name); {
	case ca.ExpiredAt(n.now()):
		return remedy.With(fmt.Errorf("%s has expired, and a rotation needs a working cluster", ca.name), api.ExtendCA)
	case len(file.Chain) > 1:
		return remedy.With(fmt.Errorf("%s contains more than one certificate, so another CA change may be in progress", file.Path), "if another CA change is in progress, finish it first\notherwise, if nothing uses the other CAs, keep only the certificate that matches the CA's key, then run this again")
	case ca.name == pki.ClusterCA && ca.Leaf().MaxPathLenZero:
		return remedy.With(fmt.Errorf("%s has a path length limit of zero, so it cannot cross-sign a new CA", file.Path), "extend the CA instead:  kubeadm-finalize ca extend --out FILE")
	}
	return nil
}

// checkOldCAs refuses to start a rotation if the CAs on disk have changed since they were read, because the rotation
// would overwrite them with the earlier ones.
func (n *node) checkOldCAs(r *rotation) error {
	for _, ca := range r.CAs {
		path := n.file(ca.Old.Name).Path
		if !ca.Old.Certificate.Equal(n.onDisk(ca.Old.Name)) {
			return remedy.With(fmt.Errorf("%s changed while this command was waiting", path), "check what has changed before you run this command again:  kubeadm-finalize ca status")
		}
	}
	return nil
}
