package ca

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// repeatTime is how long after the end of a rotation the same command counts as a repeat of it.
const repeatTime = day

// Start begins a rotation on this node by entering the stage "prepare", or finishes a start that was interrupted. If the
// request names a stage, it then moves on to that stage.
func Start(ctx context.Context, options Options, source Source, request Request) (repair.Outcome, error) {
	bounded, cancel := options.bound(ctx)
	defer cancel()
	n, err := open(bounded, options)
	if err != nil {
		return repair.Outcome{}, err
	}
	s := &start{node: n, source: source, request: request}
	outcome, err := n.patiently(ctx, s.try)
	outcome.NodeName = n.facts.Name
	switch {
	case err != nil || s.repeated:
		return outcome, err
	case request.Until != nil && !n.Policy.DryRun && (*request.Until > api.StagePrepare || s.resumed):
		request.Direction = Forward
		return n.move(ctx, request, outcome)
	}
	bounded, cancel = options.bound(ctx)
	defer cancel()
	n.sayWhatFollows(bounded)
	return outcome, nil
}

// start is the state of one "ca rotate start".
type start struct {
	*node
	source  Source
	request Request

	// made is the new rotation. It is kept while the command waits, so that the keys are created and described once.
	made       *rotation
	introduced bool
	// resumed means that the node had already gone beyond the first stage, and repeated that it had finished the rotation.
	resumed, repeated bool
}

func (s *start) try(ctx context.Context) (outcome repair.Outcome, err error) {
	stored, err := s.findRotation(ctx)
	switch {
	case err != nil:
		return outcome, err
	case stored != nil:
		return s.again(ctx, stored)
	}
	m := move{out: s.source.Out}
	if m.cluster, err = s.connect(ctx); err != nil {
		// A bad file or an expired CA says more than that the cluster does not answer.
		_, bad := s.newRotation(ctx, view{})
		return outcome, cmp.Or(bad, err)
	}
	defer m.cluster.Close()
	seen, err := observe(ctx, m.cluster)
	if err != nil {
		return outcome, err
	}
	if s.repeated, err = s.repeatsLast(seen); s.repeated || err != nil {
		return outcome, err
	}
	if s.made == nil {
		if s.made, err = s.newRotation(ctx, seen); err != nil {
			return outcome, err
		}
	}
	m.from = s.made
	if err := s.check(ctx, m.cluster, seen); err != nil {
		return outcome, err
	}
	m.to = m.from.entering(api.StagePrepare)
	m.to.addHandoverFiles(cmp.Or(s.source.Out, s.source.From))
	// The first node must not queue, because the others wait for its file.
	if !s.source.creates() {
		if err := s.queue(ctx, m); err != nil {
			return outcome, err
		}
	}
	return s.enter(ctx, m)
}

// check runs the checks before the first stage. The first time, it also says what the rotation will and will not do.
func (s *start) check(ctx context.Context, cluster Cluster, seen view) (err error) {
	r := s.made
	if err := cmp.Or(s.checkAlone(seen, s.source, rotating), s.checkNotRestored(seen), seen.checkLeftBehind(r.LeftBehind)); err != nil {
		return err
	}
	for _, peer := range seen.othersRotating(s.facts.Name) {
		switch position := peer.position(); {
		case position.Rotation != r.Rotation:
			return remedy.With(fmt.Errorf("%s has started a different rotation", peer.name), "to see the next step:  kubeadm-finalize ca status")
		case position.Stage > api.StageTrust:
			return remedy.With(fmt.Errorf("%s is already at the stage %q", peer.name, position.Stage), s.copyAdvice(peer.name, "this node"))
		}
	}
	g := &stageChecks{node: s.node, cluster: cluster, r: r, seen: seen}
	if g.checkMove(ctx, api.StagePrepare); g.unsafe != nil {
		return g.unsafe
	}
	if r.of(pki.TokenKey) != nil {
		r.StaleTokenRequests, err = staleTokenRequests(ctx, cluster)
		g.note(err)
	}
	if !s.introduced {
		s.introduced = true
		s.introduce(r, seen)
	}
	// --confirm does not override this, because the administrator gives that flag before seeing the names.
	if off := seen.workersOff(r); r.AfterLeak && off != nil {
		return remedy.With(fmt.Errorf("the rotation has not started, because these workers are off, and could not return after it deletes their recovery tokens: %s", listOf(off, "worker")),
			"power those workers on, and run this again\nor, if you will recover them manually, add this on each control-plane node:  --leave-behind "+remedy.Quote(strings.Join(off, ",")))
	}
	if g.settling != nil {
		return refusal(move{to: r.entering(api.StagePrepare)}, g.settling)
	}
	return nil
}

// introduce says what the administrator should know before anything is changed.
func (n *node) introduce(r *rotation, seen view) {
	for _, ca := range r.CAs {
		if ca.New.Name == pki.TokenKey {
			n.say("sa.key will be replaced. That restarts each kubelet, but no pod")
		} else {
			n.say("The new %s will be valid until %s; the old one is valid until %s", ca.New.Name, pki.Moment(ca.New.cert().NotAfter), pki.Moment(ca.Old.cert().NotAfter))
		}
	}
	n.sayWhatIsKept(r, "keeps")
	if !r.concernsWorkers() {
		return
	}
	needHelp := map[string][]string{}
	for _, worker := range seen.workers() {
		if worker.needsHelp != "" && !slices.Contains(r.LeftBehind, worker.name) {
			needHelp[worker.needsHelp] = append(needHelp[worker.needsHelp], worker.name)
		}
	}
	for _, why := range slices.Sorted(maps.Keys(needHelp)) {
		n.say(`WARNING: these workers will not follow by themselves; they %s: %s`, why, listOf(needHelp[why], "worker"))
	}
	if len(needHelp) > 0 {
		n.say(`The rotation waits for those workers. On each, run "kubeadm-finalize install" and "kubeadm-finalize run" with this release, or name it with --leave-behind`)
	}
	if away := slices.Concat(seen.workersOff(r), r.LeftBehind); r.of(pki.ClusterCA) != nil && len(away) > 0 {
		n.say(`From the stage "switch" on, "kubectl logs" and "kubectl exec" fail for the pods on these workers, until they trust the new CA: %s`, listOf(away, "worker"))
	}
}

// repeatsLast reports whether the command repeats the one that has just finished a rotation on this node, as it does
// after a lost connection. Without this, "start --until" would begin another rotation.
func (s *start) repeatsLast(seen view) (bool, error) {
	own := s.restingPosition(seen)
	if s.request.Until == nil || own.Stage != api.StageFinish {
		return false, nil
	}
	last := seen.member(s.facts.Name).report.Move
	if !s.source.creates() {
		if given, err := decodeHandover(s.source.Content, rotating); err != nil || pki.KeyHash(given.CAs[0].cert()) != own.Rotation {
			return false, nil //nolint:nilerr // newRotation reports a bad file
		}
		s.say("This node has finished that rotation already. Delete the file, because it contains the keys")
		return true, nil
	}
	asked := s.source.Names
	if asked == nil {
		asked = []string{pki.ClusterCA}
	}
	if s.now().Sub(last.At) > repeatTime || last.AfterLeak != s.source.AfterLeak || !sets.New(last.Keys...).HasAll(asked...) {
		return false, nil
	}
	const again = `to replace the keys again so soon, run "ca rotate start" without --until, and then "ca rotate next --until finish"`
	// After a leak, a script must not take this for a success.
	if s.source.AfterLeak {
		return false, remedy.With(fmt.Errorf("this node finished such a rotation on %s, so no other is started", pki.Moment(last.At)), again)
	}
	s.say("This node finished a rotation on %s, so there is nothing to do; %s", pki.Moment(last.At), again)
	return true, nil
}

// newRotation creates the new CAs, or reads them from the --from file.
func (s *start) newRotation(ctx context.Context, seen view) (r *rotation, err error) {
	made, err := s.obtain(ctx)
	if err != nil {
		return nil, err
	}
	r = &rotation{
		Position: api.Position{Rotation: pki.KeyHash(made.CAs[0].cert()), Done: true}, Since: made.present[0].NotBefore(),
		AfterLeak: made.AfterLeak, LeftBehind: s.request.LeaveBehind,
	}
	if announced := cmp.Or(seen.announced, s.facts.CAHistory.Kept); announced != nil {
		r.Since = announced.Since
	}
	for i, ca := range made.present {
		if err := s.mayRotate(ca); err != nil {
			return nil, err
		}
		r.CAs = append(r.CAs, succession{Old: newCA{Name: ca.name, Certificate: ca.Chain, Key: string(ca.KeyPEM())}, New: made.CAs[i]})
	}
	if r.AfterLeak && r.of(pki.ClusterCA) == nil {
		_, err := s.load(pki.ClusterCA)
		return nil, remedy.With(cmp.Or(err, errors.New("a rotation after a leak must replace the cluster's CA")), "have the owner of that CA replace it; to replace the other keys, use --ca instead of --after-leak")
	}
	return r, nil
}

func (s *start) obtain(ctx context.Context) (made obtained, err error) {
	if !s.source.creates() {
		if made, err = s.readFrom(s.source, rotating); err == nil && s.source.AfterLeak && !made.AfterLeak {
			err = remedy.With(errors.New("the --from file was written without --after-leak"), "cancel that rotation on the first node, and start it again with --after-leak")
		}
		return made, err
	}
	usual := names
	if s.source.AfterLeak {
		usual = rotatable
	}
	present, err := s.choose(s.source.Names, rotatable, usual)
	if err != nil {
		return made, err
	}
	lifetime := s.withLifetime(ctx, s.source).Lifetime
	made, err = makeAll(present, func(ca authority) (newCA, error) { return s.succeed(ca, lifetime) })
	made.AfterLeak = s.source.AfterLeak
	return made, err
}

// again handles a node that is in a rotation. It goes on if the command asks for that same rotation, and refuses otherwise.
func (s *start) again(ctx context.Context, stored *rotation) (outcome repair.Outcome, err error) {
	r := *stored
	r.CAs = slices.Clone(r.CAs)
	first := r.CAs[0].New.cert()
	same := r.handover().isFor(s.source.Names) && r.AfterLeak == s.source.AfterLeak && !r.Rebuilt &&
		(s.source.Lifetime == 0 || (first.NotAfter.Sub(first.NotBefore)-pki.Backdate-s.source.Lifetime).Abs() < time.Minute)
	if !s.source.creates() {
		given, err := decodeHandover(s.source.Content, rotating)
		if err != nil {
			_, err = s.readFrom(s.source, rotating) // it adds the file's name and the next step
			return outcome, err
		}
		same = pki.KeyHash(given.CAs[0].cert()) == r.Rotation
		if same && r.Rebuilt {
			return s.regainKeys(ctx, stored, given)
		}
	}
	switch {
	case r.abandoned():
		return outcome, errAbandoned(r.Stage)
	case r.Rebuilt || r.Stage > api.StagePrepare && (!same || s.request.Until == nil):
		return outcome, errRotating(s.facts.Name)
	case !same:
		return outcome, remedy.With(errors.New("this node has already started a different rotation from the one that this command asks for"),
			"to cancel the rotation that is in progress:  "+moveCommand(r.Stage, api.StageNone))
	case r.Stage != api.StagePrepare:
		s.resumed = true
		return outcome, nil
	}
	// Release e97c7d6 stored no signatures, but they are needed to write the --out file again.
	for i, ca := range r.CAs {
		if ca.New.Signature == nil {
			if r.CAs[i].New.Signature, err = ca.Old.sign(pki.HandsOver(ca.New.cert())); err != nil {
				return outcome, err
			}
		}
	}
	r.addHandoverFiles(cmp.Or(s.source.Out, s.source.From))
	return s.enter(ctx, move{from: stored, to: &r, out: s.source.Out, rescues: true})
}

// regainKeys gives a rebuilt rotation its new keys back, from the --from file. The node stays at its stage.
func (s *start) regainKeys(ctx context.Context, stored *rotation, given handover) (repair.Outcome, error) {
	r := *stored
	r.CAs, r.AfterLeak = nil, given.AfterLeak
	for _, next := range given.CAs {
		ca := stored.of(next.Name)
		switch {
		case stored.Stage == api.StagePrepare: // the node has no new CA yet, so the old one must vouch for it
			made, err := s.readFrom(s.source, rotating)
			if err != nil {
				return repair.Outcome{}, err
			}
			present := made.present[len(r.CAs)]
			ca = &succession{Old: newCA{Name: present.name, Certificate: present.Chain, Key: string(present.KeyPEM())}}
		case ca == nil:
			continue
		case !pki.SameCA(ca.New.cert(), next.cert()):
			return repair.Outcome{}, errRotating(s.facts.Name)
		}
		next.Endorsement = ca.New.Endorsement
		r.CAs = append(r.CAs, succession{Old: ca.Old, New: next})
	}
	r.addHandoverFiles(s.source.From)
	s.resumed = true
	return s.enter(ctx, move{from: stored, to: &r, rescues: true})
}

// succeed creates the CA that replaces ca. It sets newCA.Signature with the old key, so that the other control-plane
// nodes accept the new CA. That signature is not an endorsement.
func (n *node) succeed(ca authority, lifetime time.Duration) (newCA, error) {
	if err := n.mayRotate(ca); err != nil {
		return newCA{}, err
	}
	var successor *pki.Pair
	var err error
	if ca.name == pki.TokenKey {
		successor, err = pki.NewTokenKey(ca.Pair)
	} else {
		successor, err = pki.Successor(ca.Pair, n.now(), n.expiry(lifetime))
	}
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
		path, same := n.file(ca.Old.Name).Path, ca.Old.Certificate.Equal(n.onDisk(ca.Old.Name))
		if ca.Old.Name == pki.TokenKey {
			path, same = n.keyFile(pki.TokenKey), n.signsWith(pki.KeyHash(ca.Old.cert()))
		}
		if !same {
			return remedy.With(fmt.Errorf("%s changed while this command was waiting", path), "check what has changed before you run this command again:  kubeadm-finalize ca status")
		}
	}
	return nil
}
