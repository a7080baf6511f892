package ca

// This file has what a rotation does and says about credentials that somebody may have copied.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/secrets"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
)

const (
	// The last stage tries this many servers at once, for at most trialsTime. A server that does not answer within
	// trialTime counts as not tried.
	parallelTrials = 32
	trialTime      = 5 * time.Second
	trialsTime     = time.Minute
)

// deleteBootstrapTokens deletes the tokens of "kubeadm join" and the workers' recovery tokens.
func (n *node) deleteBootstrapTokens(ctx context.Context, cluster Cluster) error {
	secrets := cluster.API().CoreV1().Secrets(metav1.NamespaceSystem)
	var found []string
	err := kube.Each(ctx, func(ctx context.Context, options metav1.ListOptions) (*corev1.SecretList, error) {
		options.FieldSelector = fields.OneTermEqualSelector("type", string(corev1.SecretTypeBootstrapToken)).String()
		return secrets.List(ctx, options)
	}, kube.All, func(secret *corev1.Secret) {
		if secret.Type == corev1.SecretTypeBootstrapToken {
			found = append(found, secret.Name)
		}
	})
	switch {
	case err != nil:
		return fmt.Errorf("the bootstrap tokens cannot be listed: %w", err)
	case found == nil:
		return nil
	case n.rehearsing:
		return errLags
	case n.Policy.DryRun:
		n.Say("dryrun", "Would delete "+api.Plural(len(found), "bootstrap token"))
		return nil
	}
	for _, name := range found {
		if err := secrets.Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("the bootstrap token %s cannot be deleted: %w", name, err)
		}
	}
	n.say("Deleted %s, including any recovery tokens of workers", api.Plural(len(found), "bootstrap token"))
	return nil
}

// serverKind says how a server authenticates a client.
type serverKind int

const (
	apiServer     serverKind = iota
	frontProxy               // an API server, which believes the user name that a proxy sends
	tokenVerifier            // an API server, which is given a token
	etcdMember
	kubeletServer
)

// server is something that an old credential could open.
type server struct {
	kind      serverKind
	name, url string
}

// serverKinds says which key signs the credentials for each kind, and has the words for the report.
var serverKinds = [...]struct{ key, credential, noun string }{
	apiServer:     {pki.ClusterCA, "a certificate from the old ca", "API server"},
	frontProxy:    {pki.FrontProxyCA, "a certificate from the old front-proxy-ca", "API server"},
	tokenVerifier: {pki.TokenKey, "a token from the old sa.key", "API server"},
	etcdMember:    {pki.EtcdCA, "a certificate from the old etcd-ca", "etcd member"},
	kubeletServer: {pki.ClusterCA, "a certificate from the old ca", "kubelet"},
}

// trial is the answer of one server to an old credential. If accepted is kube.Unknown, err says why.
type trial struct {
	server
	accepted kube.Answer
	err      error
}

// tryBeforeFinish tries the old credentials while the node still has the old keys. After a leak, it refuses the last
// stage if one of them works, because nothing could be tried again afterward.
func (n *node) tryBeforeFinish(ctx context.Context, m move) (trials []trial, _ error) {
	err := n.withCluster(ctx, func(cluster Cluster) (err error) {
		trials, err = n.tryOldCredentials(ctx, cluster, m.to)
		return err
	})
	if m.cluster == nil { // the stage is not optional any more
		if err != nil {
			n.say("WARNING: the old credentials cannot be tried: %v", err)
		}
		return trials, nil
	}
	var reasons []string
	if err != nil {
		reasons = append(reasons, err.Error())
	}
	for _, t := range trials {
		if kind := serverKinds[t.kind]; m.to.AfterLeak && t.accepted == kube.Yes && !slices.Contains(m.to.LeftBehind, t.name) {
			reasons = append(reasons, fmt.Sprintf("the %s on %s still accepts %s", kind.noun, t.name, kind.credential))
		}
	}
	if reasons != nil {
		return nil, refusal(m, reasons)
	}
	return trials, nil
}

// tryOldCredentials makes fresh credentials with the old keys, which open whatever a copied credential opens. A refusal
// counts only if the same server accepts a credential from the new key.
func (n *node) tryOldCredentials(ctx context.Context, cluster Cluster, r *rotation) ([]trial, error) {
	servers, err := serversOf(ctx, cluster, r)
	if err != nil {
		return nil, err
	}
	ctx, cancel := poll.Within(ctx, trialsTime, 0.25)
	defer cancel()
	trials := make([]trial, len(servers))
	credentials := map[serverKind][]*pki.Pair{}
	var group errgroup.Group
	group.SetLimit(parallelTrials)
	for i, s := range servers {
		ca := r.of(serverKinds[s.kind].key)
		if trials[i].server = s; !ca.Old.canBeTested(n.now()) {
			trials[i].err = errors.New("the old key has expired or is lost")
			continue
		}
		if credentials[s.kind] == nil {
			if credentials[s.kind], err = n.testCredentials(s.kind, *ca); err != nil {
				return nil, errors.Join(err, group.Wait())
			}
		}
		old, current := credentials[s.kind][0], credentials[s.kind][1]
		group.Go(func() error {
			trials[i].accepted, trials[i].err = try(ctx, cluster, s, old, current)
			return nil
		})
	}
	return trials, group.Wait()
}

// testCredentials returns a credential from the old key, and one from the new key.
func (n *node) testCredentials(kind serverKind, ca succession) (pairs []*pki.Pair, _ error) {
	user := probeUser
	if proxy := n.facts.ControlPlane.Leaf(constants.FrontProxyClientCertAndKeyBaseName).Cert(); kind == frontProxy && proxy != nil {
		user = proxy.Subject.CommonName // the API server allows only this name
	}
	for _, issuer := range []newCA{ca.Old, ca.New} {
		pair, err := issuer.pair()
		if kind != tokenVerifier {
			pair, err = n.testCertificate(issuer, user)
		}
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, pair)
	}
	return pairs, nil
}

func try(ctx context.Context, cluster Cluster, s server, old, current *pki.Pair) (kube.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, trialTime)
	defer cancel()
	ask := func(credential *pki.Pair) (answer kube.Answer, err error) {
		if s.kind == tokenVerifier {
			_, answer, err = cluster.ProbeToken(ctx, s.url, credential)
			return answer, err
		}
		return cluster.Accepts(ctx, s, credential)
	}
	if s.url == "" {
		return kube.Unknown, errors.New("its address is unknown")
	}
	answer, err := ask(old)
	if err != nil {
		return kube.Unknown, err
	}
	switch control, err := ask(current); {
	case err != nil:
		return kube.Unknown, err
	case control != kube.Yes && answer == kube.No:
		return kube.Unknown, errors.New("it does not accept a new credential either")
	}
	return answer, nil
}

// serversOf lists the servers that have trusted one of the rotation's old keys, in the order of their kinds.
func serversOf(ctx context.Context, cluster Cluster, r *rotation) (servers []server, _ error) {
	controlPlanes, err := cluster.ControlPlanes(ctx)
	if err != nil {
		return nil, err
	}
	for _, kind := range []serverKind{apiServer, frontProxy, tokenVerifier} {
		for _, machine := range controlPlanes {
			servers = append(servers, server{kind, machine.Name, machine.URL})
		}
	}
	if r.of(pki.EtcdCA) != nil {
		members, err := cluster.EtcdURLs(ctx)
		if err != nil {
			return nil, err
		}
		for _, name := range slices.Sorted(maps.Keys(members)) {
			servers = append(servers, server{etcdMember, name, members[name]})
		}
	}
	seen, err := observe(ctx, cluster)
	for _, m := range seen.members {
		servers = append(servers, server{kubeletServer, m.name, m.kubeletURL})
	}
	return slices.DeleteFunc(servers, func(s server) bool { return r.of(serverKinds[s.kind].key) == nil }), err
}

// afterStage does and says what follows from a completed stage. Nothing here may fail the command.
func (n *node) afterStage(ctx context.Context, r *rotation, trials []trial) {
	if r.AfterLeak && (r.stage().trusts == nextCA || r.Stage == api.StageNone) {
		// The workers look every minute only until the rotation ends, so their tokens must not wait for this node's timer.
		if err := n.Recovery.Sync(ctx, n.facts); err != nil {
			n.say("WARNING: the workers get new recovery tokens only after the next run of a control-plane node's timer: %v", err)
		}
	}
	if len(r.LeftBehind) > 0 && r.concernsWorkers() && (r.stage().trusts == nextCA || r.abandoned()) {
		n.sayWhatIsLeftBehind(r)
	}
	if r.Stage == api.StageFinish {
		n.sayTrials(trials)
		n.sayWhatIsKept(r, "has kept")
		n.sayWhatNoRotationUndoes(r)
	}
}

func (n *node) sayWhatIsLeftBehind(r *rotation) {
	n.say("These workers were left behind: %s", listOf(r.LeftBehind, "worker"))
	if r.of(pki.ClusterCA) == nil {
		n.say("Restart the kubelet on each of them, so that its pods get new tokens")
		return
	}
	n.say(`Each needs this node's ca.crt and a new client certificate, unless "ca status" shows that it has followed. Create a token with "kubeadm token create". ` +
		`On Linux, then run "kubeadm-finalize run --set-ca FILE --token-file -" on the worker. Reset any other node, and join it again`)
}

func (n *node) sayTrials(trials []trial) {
	for kind, words := range serverKinds {
		byAnswer := map[kube.Answer][]string{}
		var firstErr error
		for _, t := range trials {
			if t.kind == serverKind(kind) {
				byAnswer[t.accepted], firstErr = append(byAnswer[t.accepted], t.name), cmp.Or(firstErr, t.err)
			}
		}
		if refusing := byAnswer[kube.No]; refusing != nil {
			n.say("Refused: %s, by %s (%s)", words.credential, api.Plural(len(refusing), words.noun), api.SomeOf(refusing, "node"))
		}
		if accepting := byAnswer[kube.Yes]; accepting != nil {
			n.say("WARNING: still accepted: %s, by the %s on %s", words.credential, words.noun, listOf(accepting, "node"))
			if serverKind(kind) == kubeletServer {
				n.say(`A worker refuses the old CA after its next "kubeadm-finalize run". "ca status" lists the workers that have not got that far`)
			}
		}
		if untried := byAnswer[kube.Unknown]; untried != nil {
			n.say("Not tried: %s, on the %s on %s (%s)", words.credential, words.noun, listOf(untried, "node"), api.Clip(firstErr.Error()))
		}
	}
}

// sayWhatIsKept names what the rotation does not replace. verb is "keeps" or "has kept".
func (n *node) sayWhatIsKept(r *rotation, verb string) {
	var kept []string
	for _, name := range names {
		if r.of(name) == nil && !r.Rebuilt {
			kept = append(kept, "the key of "+name)
		}
	}
	if r.of(pki.TokenKey) == nil && (!r.Rebuilt || !r.AfterLeak) {
		kept = append(kept, "sa.key", "the tokens of service accounts")
	}
	switch {
	case !r.AfterLeak:
		n.say(`This rotation %s %s. If somebody may have a copy of those, use "ca rotate start --after-leak"`, verb, strings.Join(append(kept, "all bootstrap and recovery tokens"), ", "))
	case kept != nil:
		n.say("WARNING: this rotation %s %s, which this cluster does not manage. Have the owner replace that", verb, strings.Join(kept, ", "))
	}
}

// kubeadmBackups is where "kubeadm upgrade" leaves copies of etcd's data and of the files that it replaces.
var kubeadmBackups = filepath.Join(constants.KubernetesDir, constants.TempDir)

func (n *node) sayWhatNoRotationUndoes(r *rotation) {
	if len(r.OldKeys) == 0 && r.CAs[0].New.Name != pki.TokenKey {
		n.say(`WARNING: the certificates may still have their earlier keys, because this node has no record of those. To replace them:  kubeadm-finalize certs renew all`)
	}
	if r.AfterLeak {
		n.say("All bootstrap and recovery tokens from before the stage %q were deleted. They were not tried, because no copy was kept", api.StageRetire)
		if key, err := n.loadTokenKey(); err == nil {
			if held, err := n.publicKeys(key.Key()); err == nil && len(held) > 1 {
				n.say("WARNING: %s also has %s that this rotation did not add, and tokens from those still work", n.publicKeyFile(), api.Plural(len(held)-1, "key"))
			}
		}
	}
	n.say("No rotation undoes what was done with a copied key. If one has leaked: change every Secret that could be read, replace the key that encrypts etcd's data if you have one, " +
		"look for RBAC bindings, CSRs and workloads that you did not create, and rebuild any node on which the intruder was root")

	var places []string
	backups, err := ledger.Ledger{Root: n.root}.Backups()
	if err != nil {
		n.say("WARNING: this node's backups cannot be searched for replaced keys: %v", err)
	}
	for _, backup := range backups {
		if slices.ContainsFunc(backup.Edits, func(edit change.Edit) bool { return r.holdsOldKey(edit.Before.Data) || r.holdsOldKey(edit.After.Data) }) {
			places = append(places, backup.Path())
		}
	}
	if entries, _ := n.root.ReadDir(kubeadmBackups, 1000); len(entries) > 0 { // most nodes have no such directory
		places = append(places, kubeadmBackups)
	}
	n.say("These backups may still hold replaced keys: %s", strings.Join(append(places, "your own backups of /etc/kubernetes and etcd"), ", "))
	n.say("Do not restore /etc/kubernetes from before today, because that brings the old keys back. Make new backups now")
}

// holdsOldKey reports whether a file has a key that an old CA has certified, or a key that cannot be identified.
func (r *rotation) holdsOldKey(content []byte) bool {
	found := secrets.In(content)
	return found.Unidentified || slices.ContainsFunc(found.Pairs, func(pair *pki.Pair) bool {
		return slices.ContainsFunc(r.CAs, func(ca succession) bool { return pki.IssuerOf(pair.Chain[:1], ca.Old.Certificate) != nil })
	})
}
