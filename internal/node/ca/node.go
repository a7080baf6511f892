// Package ca extends and rotates the CAs of a kubeadm cluster, one control-plane node at a time.
//
// An extension gives a CA a later expiry and keeps its key. A rotation replaces the key in six stages, so that the
// cluster keeps working. First everything learns to trust the new CA as well as the old one. Then the new CA starts to
// sign, and all certificates are replaced. Finally the old CA is dropped. Every control-plane node must complete a
// stage before any node enters the next one. stages.go lists the six stages and StageNone. StageNone means no rotation,
// and a node goes back to it to cancel a rotation.
//
// The first node creates the new CAs and writes them to the --out file. The administrator copies that file to the other
// control-plane nodes, which read it with --from. The code calls its content a handover.
//
// Workers follow automatically, by means of two things. An "endorsement" is a cross-signed certificate: the new CA's
// public key, signed by the old CA. It lets anyone who trusts the old CA verify the new one. The "announcement" is the
// list of CAs and endorsements that the control plane publishes in the ConfigMap kube-public/cluster-info.
//
// Each command computes what this node's files should contain. The engine (package repair) then writes the files,
// restarts the services and proves that they work. It holds a lock that keeps out other runs on this node. It also
// waits for the node's "turn", a Lease that only one control-plane node holds at a time.
//
// A command that was interrupted can be finished by running it again, because it computes the same content again.
// docs/ca.md describes the stages and the checks before each one.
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
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane/staticpod"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/repair"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Phase is the label of this package's progress lines.
const Phase = "ca"

// names are kubeadm's CAs, in the order in which they are changed and shown.
var names = []string{pki.ClusterCA, pki.FrontProxyCA, pki.EtcdCA}

// rotatable adds sa.key, which has no expiry and is replaced only on request. The code handles it as a fourth CA: see
// pki.WrapTokenKey.
var rotatable = append(slices.Clone(names), pki.TokenKey)

// Options holds the engine's options, the phase that the engine runs for a Change, and how to connect to the cluster.
type Options struct {
	repair.Options
	Phase   func(*Change) kubeadm.Phase
	Connect Connector
	// Recovery is nil in a run that is not a "ca" command.
	Recovery Recovery

	// Timeout limits each stage of a command that has --until. Patience is how long that command waits for the other
	// nodes before each stage. Zero means no limit other than the context's, and no waiting.
	Timeout, Patience time.Duration
}

// Recovery is the cluster's side of the workers' recovery tokens.
type Recovery interface {
	// ReturnDates returns until when each worker can rejoin with its token, by the rule of "cluster status".
	ReturnDates(context.Context, *diagnosis.Facts) (map[string]time.Time, error)
	// Sync gives a token to each selected worker that has none, if recovery is enabled.
	Sync(context.Context, *diagnosis.Facts) error
}

// Connector connects to the cluster as its administrator.
type Connector func(context.Context, *survey.Surveyor, *diagnosis.Facts) (Cluster, error)

// Source says where the new CA certificates come from. Without Content, this node creates them.
type Source struct {
	// Out is the file to which the first node writes the CAs that it creates. The only control-plane node needs none.
	Out      string
	Names    []string // empty means all CAs that this node can change
	Lifetime time.Duration
	// AfterLeak starts a rotation that replaces every key, and ends every bootstrap token.
	AfterLeak bool

	// Content is the content of that file, on the other nodes. From is its path there, or "" for standard input.
	Content []byte
	From    string
}

func (s Source) creates() bool { return s.Content == nil }

// node is the control-plane node on which a command runs.
type node struct {
	Options
	root  hostfs.Root
	facts *diagnosis.Facts
	// rehearsing means that publish must not write to the cluster; see clusterLags. Each function that writes must test
	// this field itself, and then either skip the write or return errLags.
	rehearsing bool
	saidStage  string // the last stage that this command has introduced
	// goesBack is set for "ca rotate back", and retreated once that has made a move without asking the cluster.
	goesBack, retreated bool
}

// open reads the node, and refuses a node on which no CA can safely be changed.
func open(ctx context.Context, options Options) (*node, error) {
	n := &node{Options: options, root: options.Surveyor.Root}
	if n.Say == nil {
		n.Say = func(string, string) {}
	}
	if err := n.look(ctx); err != nil {
		return nil, err
	}
	if !n.facts.Node.ControlPlane {
		return nil, remedy.With(errors.New("this is not a control-plane node"), "run this command on a control-plane node; a worker updates its CAs when its timer runs, or immediately with:  kubeadm-finalize run")
	}
	// With a wrong clock, a CA could appear to have expired, and the certificates that we sign would not work.
	if blocker := n.facts.Blocker(); blocker != nil && blocker.Code == api.ClockWrong.Code {
		return nil, blocker.Err()
	}
	return n, nil
}

// look reads the node again and replaces n.facts.
func (n *node) look(ctx context.Context) (err error) {
	if n.facts, err = n.Surveyor.Take(ctx); err == nil && n.facts.Node == nil {
		err = n.facts.NotAMember()
	}
	return err
}

func (n *node) say(format string, args ...any) { n.Say(Phase, fmt.Sprintf(format, args...)) }

func (n *node) now() time.Time { return n.Surveyor.Now().Add(n.facts.Server.Skew) }

// file returns a CA's certificate file, with all certificates that it contained when the facts were read.
func (n *node) file(name string) pki.Examined { return n.facts.ControlPlane.CA(name) }

// onDisk reads the current certificates from a CA's file. n.facts may have been read before the engine took the lock,
// and another run may have changed the file since then.
func (n *node) onDisk(name string) pki.Bundle {
	return pki.Examine(n.root, name, n.file(name).Path, "").Chain
}

func (n *node) keyFile(name string) string {
	if name == pki.TokenKey {
		return filepath.Join(n.facts.Node.PKIDir, constants.ServiceAccountPrivateKeyName)
	}
	return strings.TrimSuffix(n.file(name).Path, ".crt") + ".key"
}

// errNotOurs marks a CA that is managed outside the cluster.
var errNotOurs = errors.New("cannot be changed from this cluster")

// load returns a CA with its key.
func (n *node) load(name string) (*pki.Pair, error) {
	const next = "ask the owner of that CA to change it, and select the other CAs with --ca"
	if name == pki.TokenKey {
		return n.loadTokenKey()
	}
	dir := n.facts.Node.PKIDir
	ca, err := pki.LoadNamedCA(n.root, dir, name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !n.root.Exists(n.keyFile(name)):
		return nil, remedy.With(fmt.Errorf("%s %w: it is an external CA, because there is no key at %s", name, errNotOurs, n.keyFile(name)), next)
	case err != nil:
		return nil, err
	case !pki.SelfSigned(ca.Leaf()):
		return nil, remedy.With(fmt.Errorf("%s %w: it is an intermediate CA under %q, or its signature algorithm is no longer accepted", name, errNotOurs, ca.Leaf().Issuer.CommonName), next)
	case name == pki.EtcdCA && !n.root.Exists(filepath.Join(dir, constants.EtcdServerCertName)):
		return nil, remedy.With(fmt.Errorf("%s %w: etcd is external", name, errNotOurs), next)
	}
	return ca, nil
}

// authority is a CA that is on this node, with its key.
type authority struct {
	name string
	*pki.Pair
}

// choose returns the named CAs, which must be among the known ones. If none is named, it returns all of the usual ones
// that this node can change.
func (n *node) choose(named, known, usual []string) (chosen []authority, err error) {
	for _, name := range named {
		if !slices.Contains(known, name) {
			return nil, remedy.With(fmt.Errorf("this command cannot change a CA named %q", name), "use one of "+strings.Join(known, ", "))
		}
	}
	var passedOver error
	for _, name := range known {
		if !slices.Contains(named, name) && (len(named) > 0 || !slices.Contains(usual, name)) {
			continue
		}
		switch ca, err := n.load(name); {
		case len(named) == 0 && errors.Is(err, errNotOurs):
			n.say("Skipping a CA: %v", err)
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

// down reports whether the cluster is down because a CA that the change replaces has expired. The front-proxy CA does
// not count, because the cluster runs without it.
func (n *node) down(c *Change) bool {
	return slices.ContainsFunc(c.targets, func(t target) bool {
		present, err := n.load(t.name)
		return t.name != pki.FrontProxyCA && err == nil && present.ExpiredAt(n.now()) || t.name == pki.ClusterCA && n.kubeletsCAExpired()
	})
}

// kubeletsCAExpired reports whether the kubelet's files still depend on an expired CA. Those files are written last, so
// this detects an outage even after a run that was killed halfway.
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

// carryOut runs the engine, which writes the files, restarts the services that read them, proves that the node works,
// and updates the cluster's objects.
//
// Normally that takes one pass. If a CA has expired, the cluster is down and it takes two. The first pass works
// offline, and only writes the files and restarts services. The second pass waits for the API server, and performs the
// checks and the publication that the first pass left pending.
func (n *node) carryOut(ctx context.Context, c *Change) (repair.Outcome, error) {
	options := n.Options.Options
	options.Phases = []kubeadm.Phase{n.Phase(c)}
	if !n.down(c) {
		return repair.Run(ctx, options)
	}

	// An API server whose CA has expired rejects every certificate, so nothing can be tested until the files are
	// written.
	n.say("The CA has expired, so this node's files are changed first. The cluster works again once more than half of the control-plane nodes have done the same, so continue on the other control-plane nodes now")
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
	return first, remedy.With(repair.Unproven(err), "do the same on the other control-plane nodes, then run this command again")
}

var errOffline = remedy.With(errors.New("the cluster cannot be contacted with --offline"), "run this again without --offline")

// withCluster calls use with a connection to the cluster.
func (n *node) withCluster(ctx context.Context, use func(Cluster) error) error {
	cluster, err := n.connect(ctx)
	if err != nil {
		return err
	}
	defer cluster.Close()
	return use(cluster)
}

// connect connects to the cluster as its administrator. The caller must close the connection.
func (n *node) connect(ctx context.Context) (Cluster, error) {
	if n.Surveyor.Offline {
		return nil, errOffline
	}
	cluster, err := n.Connect(ctx, &n.Surveyor, n.facts)
	if err != nil {
		return nil, remedy.With(fmt.Errorf("cannot query the cluster: %w", err), cmp.Or(remedy.Of(err), "find the cause before you run this command again:  kubeadm-finalize status"))
	}
	if n.goesBack {
		return withoutOwnEtcd{cluster}, nil
	}
	return cluster, nil
}

// withoutOwnEtcd goes by the Nodes and the API servers alone if this node's etcd is down. A stage may have caused that,
// and it is safer to ask the other nodes than to go back without asking.
type withoutOwnEtcd struct{ Cluster }

func (c withoutOwnEtcd) ControlPlanes(ctx context.Context) ([]staticpod.Member, error) {
	members, err := c.Cluster.ControlPlanes(ctx)
	if errors.Is(err, staticpod.ErrOwnMember) {
		return staticpod.Members(ctx, c.API(), "", nil)
	}
	return members, err
}
