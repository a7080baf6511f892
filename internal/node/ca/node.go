// Package ca extends and rotates the CAs of a kubeadm cluster, one control-plane node at a time.
//
// Each command works out what this node's files should hold, and has the engine bring them there. So
// the same command finishes one that was killed. docs/ca.md has the stages and their gates.
package ca

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Phase heads the lines of progress.
const Phase = "ca"

// names are kubeadm's CAs, in the order in which they are changed and shown.
var names = []string{pki.ClusterCA, pki.FrontProxyCA, pki.EtcdCA}

// Options are those of the engine, the phase that it runs for a Change, and the way to the cluster.
type Options struct {
	repair.Options
	Phase   func(*Change) kubeadm.Phase
	Connect Connector
}

// Connector reaches the cluster as its administrator.
type Connector func(context.Context, *survey.Surveyor, *diagnosis.Facts) (Cluster, error)

// Source says where the new CA certificates come from. Either Out or Content is set.
type Source struct {
	// Out is the file to which the first node writes those that it makes.
	Out      string
	Names    []string // empty for all that are this node's to change
	Lifetime time.Duration

	// Content is that file on any other node. From is its path there, or "" for standard input.
	Content []byte
	From    string
}

// node is the control-plane node on which a command runs.
type node struct {
	Options
	root  hostfs.Root
	facts *diagnosis.Facts
	// rehearsing makes each write to the cluster fail with errLags.
	rehearsing bool
}

func open(ctx context.Context, options Options) (*node, error) {
	n := &node{Options: options, root: options.Surveyor.Root}
	if n.Say == nil {
		n.Say = func(string, string) {}
	}
	if err := n.look(ctx); err != nil {
		return nil, err
	}
	if !n.facts.Node.ControlPlane {
		return nil, remedy.With(errors.New("this is no control-plane node"), "run this on one; a worker follows by its timer, or at once with:  kubeadm-finalize run")
	}
	// By a wrong clock, a CA could seem to have expired, and nothing that is signed would work.
	if blocker := n.facts.Blocker(); blocker != nil && blocker.Code == api.ClockWrong.Code {
		return nil, blocker.Err()
	}
	return n, nil
}

func (n *node) look(ctx context.Context) (err error) {
	if n.facts, err = n.Surveyor.Take(ctx); err == nil && n.facts.Node == nil {
		err = n.facts.NotAMember()
	}
	return err
}

func (n *node) say(format string, args ...any) { n.Say(Phase, fmt.Sprintf(format, args...)) }

func (n *node) now() time.Time { return n.Surveyor.Now().Add(n.facts.Server.Skew) }

// file returns one of the CA files, with all the certificates in it.
func (n *node) file(name string) pki.Examined { return n.facts.ControlPlane.CA(name) }

// onDisk reads the certificates in a CA's file now. The facts may be from before the lock was taken.
func (n *node) onDisk(name string) pki.Bundle {
	return pki.Examine(n.root, name, n.file(name).Path, "").Chain
}

func (n *node) keyFile(name string) string {
	return strings.TrimSuffix(n.file(name).Path, ".crt") + ".key"
}

// errNotOurs marks a CA that somebody else must change.
var errNotOurs = errors.New("is not this cluster's to change")

// load returns a CA with its key.
func (n *node) load(name string) (*pki.Pair, error) {
	const next = "have whoever runs that CA change it, and name the others with --ca"
	dir := n.facts.Node.PKIDir
	ca, err := pki.LoadNamedCA(n.root, dir, name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !n.root.Exists(n.keyFile(name)):
		return nil, remedy.With(fmt.Errorf("%s %w: it is external, with no key in %s", name, errNotOurs, n.keyFile(name)), next)
	case err != nil:
		return nil, err
	case !pki.SelfSigned(ca.Leaf()):
		return nil, remedy.With(fmt.Errorf("%s %w: it is an intermediate of %q, or has a signature that is no longer accepted", name, errNotOurs, ca.Leaf().Issuer.CommonName), next)
	case name == pki.EtcdCA && !n.root.Exists(filepath.Join(dir, constants.EtcdServerCertName)):
		return nil, remedy.With(fmt.Errorf("%s %w: etcd is external", name, errNotOurs), next)
	}
	return ca, nil
}

// authority is a CA as this node has it.
type authority struct {
	name string
	*pki.Pair
}

// choose returns the named CAs, or else all that are ours.
func (n *node) choose(named []string) (chosen []authority, err error) {
	for _, name := range named {
		if !slices.Contains(names, name) {
			return nil, remedy.With(fmt.Errorf("kubeadm has no CA named %q", name), "use one of "+pki.CANames())
		}
	}
	var passedOver error
	for _, name := range names {
		if len(named) > 0 && !slices.Contains(named, name) {
			continue
		}
		switch ca, err := n.load(name); {
		case len(named) == 0 && errors.Is(err, errNotOurs):
			n.say("Leaving out a CA: %v", err)
			passedOver = cmp.Or(passedOver, err)
		case err != nil:
			return nil, err
		default:
			chosen = append(chosen, authority{name, ca})
		}
	}
	if len(chosen) == 0 {
		return nil, passedOver
	}
	return chosen, nil
}

// down reports whether the cluster cannot work, because a CA that the change replaces has expired.
func (n *node) down(c *Change) bool {
	return slices.ContainsFunc(c.targets, func(t target) bool {
		present, err := n.load(t.name)
		return t.name != pki.FrontProxyCA && err == nil && present.ExpiredAt(n.now()) || t.name == pki.ClusterCA && n.kubeletsCAExpired()
	})
}

// kubeletsCAExpired shows an outage even after a run that was killed half-way, since the kubelet's files are written last.
func (n *node) kubeletsCAExpired() bool {
	files := n.facts.Node
	return slices.ContainsFunc([]*pki.Pair{files.Kubeconfig.Credential.Pair, files.Store.Current.Pair}, func(pair *pki.Pair) bool {
		if pair == nil {
			return false
		}
		issuer := pki.IssuerOf(pair.Chain, files.Kubeconfig.EmbeddedCAs())
		return issuer != nil && n.now().After(issuer.NotAfter)
	})
}

// carryOut has the engine make the change, restart what needs it, prove the node, and tell the cluster.
func (n *node) carryOut(ctx context.Context, c *Change) (repair.Outcome, error) {
	options := n.Options.Options
	options.Phases = []kubeadm.Phase{n.Phase(c)}
	if !n.down(c) {
		return repair.Run(ctx, options)
	}

	// An API server under an expired CA rejects every certificate, so none can be tried before the files are in place.
	n.say("The CA has expired, so the files are changed first. The cluster is back once most control-plane nodes have done this: go on to the others now")
	blind := options
	blind.Surveyor.Offline = true
	blind.Policy.Occasion = plan.Outage
	if t := c.target(pki.ClusterCA); t != nil {
		blind.Surveyor.Node.AssumedCAs = t.trusted
	}
	first, err := repair.Run(ctx, blind)
	if options.Policy.DryRun || options.Surveyor.Offline || err != nil && !errors.Is(err, repair.ErrUnproven) || ctx.Err() != nil {
		return first, err
	}
	second, err := repair.Run(ctx, options)
	first.Verified, first.Findings = second.Verified, second.Findings
	first.Edits, first.Restarted = append(first.Edits, second.Edits...), append(first.Restarted, second.Restarted...)
	return first, remedy.With(repair.Unproven(err), "do the same on the other control-plane nodes, then run this again")
}

var errOffline = remedy.With(errors.New("--offline rules out asking the cluster"), "run this again without --offline")

// withCluster calls use with a connection to the cluster.
func (n *node) withCluster(ctx context.Context, use func(Cluster) error) error {
	cluster, err := n.connect(ctx)
	if err != nil {
		return err
	}
	defer cluster.Close()
	return use(cluster)
}

// connect returns the cluster as its administrator. The caller closes it.
func (n *node) connect(ctx context.Context) (Cluster, error) {
	if n.Surveyor.Offline {
		return nil, errOffline
	}
	cluster, err := n.Connect(ctx, &n.Surveyor, n.facts)
	if err != nil {
		return nil, remedy.With(fmt.Errorf("the cluster cannot be asked: %w", err), cmp.Or(remedy.Of(err), "see why, then run this again:  kubeadm-finalize status"))
	}
	return cluster, nil
}

// report says on this Node what its files hold.
func (n *node) report(ctx context.Context, cluster Cluster, position api.Position) error {
	if n.rehearsing {
		return nil // publish compares the report instead
	}
	return kube.ReportTrust(ctx, cluster.API(), n.facts.Name, n.ownReport(position))
}

func (n *node) ownReport(position api.Position) *api.TrustReport {
	report := &api.TrustReport{Position: position}
	for _, name := range names {
		report.CAs = append(report.CAs, api.Held(n.file(name).Chain)...)
	}
	if best := n.facts.Best(); best != nil {
		if issuer := pki.IssuerOf(best.Pair.Chain, n.file(pki.ClusterCA).Chain); issuer != nil {
			report.Issuer = pki.KeyHash(issuer)
		}
	}
	return report
}
