package ca

// This file has what is particular to sa.key, which signs the tokens of service accounts.

import (
	"context"
	"crypto"
	"encoding/pem"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/client-go/util/keyutil"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane/staticpod"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/issue"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// tokenReadTime is how long a program may go on using a token after its file has changed. client-go rereads it every minute.
const tokenReadTime = 65 * time.Second

func (n *node) publicKeyFile() string {
	return filepath.Join(n.facts.Node.PKIDir, constants.ServiceAccountPublicKeyName)
}

// loadTokenKey returns sa.key, if the API server and the controller manager use it as kubeadm sets them up.
func (n *node) loadTokenKey() (*pki.Pair, error) {
	path := n.keyFile(pki.TokenKey)
	names := func(component, flag, file string) bool {
		pod := n.facts.Pod(component)
		return pod != nil && slices.ContainsFunc(pod.Command.Flags(flag), func(value string) bool { return n.root.SameFile(pod.OnNode(value), file) })
	}
	if !names(constants.KubeAPIServer, "service-account-signing-key-file", path) || !names(constants.KubeAPIServer, "service-account-key-file", n.publicKeyFile()) ||
		!names(constants.KubeControllerManager, "service-account-private-key-file", path) {
		return nil, remedy.With(fmt.Errorf("sa %w: the API server and the controller manager do not use %s and sa.pub, as they do with kubeadm's flags", errNotOurs, path),
			"replace the key that those pods use yourself, and select the other keys with --ca")
	}
	content, err := n.root.ReadFile(path)
	if err != nil {
		return nil, remedy.With(err, "copy sa.key from another control-plane node")
	}
	key, err := pki.WrapTokenKey(content)
	if err != nil {
		return nil, remedy.With(fmt.Errorf("%s contains no usable private key", path), "copy sa.key from another control-plane node")
	}
	return key, nil
}

// publicKeys returns the keys in sa.pub, each wrapped in a certificate.
func (n *node) publicKeys(signer crypto.Signer) (held pki.Bundle, _ error) {
	content, err := n.root.ReadFile(n.publicKeyFile())
	if err != nil {
		return nil, err
	}
	keys, err := keyutil.ParsePublicKeysPEM(content)
	if err != nil {
		return nil, fmt.Errorf("%s contains no public key", n.publicKeyFile())
	}
	for _, key := range keys {
		wrapped, err := pki.WrapPublicKey(key, signer)
		if err != nil {
			return nil, err
		}
		held = append(held, wrapped)
	}
	return held, nil
}

// editTokenKeys writes sa.pub before sa.key, so that an API server never signs with a key that it does not accept. Other
// keys in sa.pub stay.
func (c *Change) editTokenKeys(t target) error {
	n := c.node
	held, err := n.publicKeys(t.signer.Key())
	if err != nil {
		return err
	}
	if wanted := t.retrust(held); !slices.EqualFunc(held, wanted, pki.SameCA) {
		var content []byte
		for _, key := range wanted {
			content = append(content, pem.EncodeToMemory(&pem.Block{Type: keyutil.PublicKeyBlockType, Bytes: key.RawSubjectPublicKeyInfo})...)
		}
		if err := c.add(change.Replace(n.root, n.publicKeyFile(), content, 0o600)); err != nil {
			return err
		}
	}
	return c.editKey(t)
}

// tokenRefresh has no edits. It lets the engine restart a kubelet whose pods have tokens from the replaced key.
type tokenRefresh struct {
	plan.Plain
	plan *plan.Plan
}

// Edits implements plan.Change.
func (tokenRefresh) Edits(issue.Result) ([]change.Edit, error) { return nil, nil }

// Affects implements plan.Change.
func (c tokenRefresh) Affects() []plan.Service { return []plan.Service{c.plan.Service(ledger.Kubelet)} }

// awaitTokens gives this node's kubelet time to replace the tokens of its pods, so that the node's report can say so.
func (n *node) awaitTokens(ctx context.Context) error {
	if n.facts.TokenChange() == nil {
		return nil
	}
	if err := n.Surveyor.AwaitTokens(ctx, n.facts); err != nil {
		return err
	}
	now := *n.facts
	now.Now = n.Surveyor.Now()
	n.facts = &now
	return nil
}

// probeTokens is like probeCA for sa.key: each API server must sign with the stage's key, and accept exactly the
// stage's keys.
func (n *node) probeTokens(ctx context.Context, cluster Cluster, r *rotation, servers []staticpod.Member, mayBeAhead bool) (faults []error) {
	keys := r.of(pki.TokenKey)
	signsWith := func(stage api.Stage) string { return pki.KeyID(keys.trusted(stage)[0]) }
	for age, key := range map[string]newCA{"old": keys.Old, "new": keys.New} {
		pair, err := key.pair()
		if err != nil {
			continue // the key was lost with the rotation's file
		}
		trusted := keys.trusted(r.Stage).HasKeyOf(key.cert())
		for _, server := range servers {
			switch signer, answer, err := cluster.ProbeToken(ctx, server.URL, pair); {
			case err != nil:
				faults = append(faults, fmt.Errorf("the tokens of the API server on %s cannot be tested: %w", server.Name, err))
			case signer != signsWith(r.Stage) && (!mayBeAhead || signer != signsWith(r.Stage+1)):
				faults = append(faults, fmt.Errorf("the API server on %s signs tokens with the wrong sa.key", server.Name))
			case mayBeAhead && keys.trusted(r.Stage+1).HasKeyOf(key.cert()) != trusted:
			case trusted && answer != kube.Yes:
				faults = append(faults, fmt.Errorf("the API server on %s rejects tokens from the %s sa.key", server.Name, age))
			case !trusted && answer != kube.No:
				faults = append(faults, fmt.Errorf("the API server on %s still accepts tokens from the %s sa.key", server.Name, age))
			}
		}
	}
	return faults
}

// staleTokenRequests adds up the counts of all API servers.
func staleTokenRequests(ctx context.Context, cluster Cluster) (total int, _ error) {
	servers, err := cluster.ControlPlanes(ctx)
	for _, server := range servers {
		count, err := cluster.StaleTokenRequests(ctx, server.URL)
		if err != nil {
			return 0, fmt.Errorf("the metrics of the API server on %s cannot be read: %w", server.Name, err)
		}
		total += count
	}
	return total, err
}

// checkTokens waits until every running kubelet has replaced its pods' tokens. It then lists the tokens that no kubelet
// replaces, because they stop working when the key that no longer signs is dropped.
func (g *stageChecks) checkTokens(ctx context.Context) {
	_, goes := g.r.of(pki.TokenKey).roles(g.r.Stage)
	var change *api.TokenChange
	if a := g.seen.announced; a != nil && a.Tokens != nil && a.Tokens.Replaced == pki.KeyID(goes.cert()) {
		change = a.Tokens
	}
	switch {
	case change == nil && g.r.stage().signs == oldCA:
		return // the new key has never signed
	case change == nil:
		g.note(errors.New("the nodes have not been told about the new sa.key"))
		return
	}

	var files []string
	var latest time.Time
	for _, m := range g.seen.members {
		switch {
		case !m.ready || slices.Contains(g.r.LeftBehind, m.name):
		case !m.report.HasReplaced(change):
			g.behind = append(g.behind, m.name+" "+tokensAreBehind)
		default:
			files = append(files, prefixed(m.name+":", m.report.Tokens.Files)...)
			if at := m.report.Tokens.At; at.After(latest) && !at.After(g.now().Add(time.Minute)) {
				latest = at
			}
		}
	}
	if g.now().Before(latest.Add(tokenReadTime)) {
		g.note(errors.New("the programs in the pods need a minute to read their new tokens"))
	}

	g.askAlways("nothing outside the pods needs a token that the replaced sa.key has signed, and everything that verifies tokens has the current sa.pub", "tokens")
	g.askAbout("these files may keep a token that will stop working (to update one, restart the pod that wrote it)", "file", files)
	secrets, pods, err := kube.FixedTokens(ctx, g.cluster.API(), change.Replaced, change.Since)
	g.note(err)
	g.askAbout("the tokens in these Secrets may stop working (to get a new token, remove data.token from the Secret)", "Secret", secrets)
	g.askAbout("these pods may lose API access, because they mount their token with subPath (to update one, restart it)", "pod", pods)
	count, err := staleTokenRequests(ctx, g.cluster)
	if g.note(err); count+g.r.StaleTokenRequests > 0 {
		g.ask(fmt.Sprintf("you have restarted the programs that read their token only once (the API servers counted %s with an outdated token before the rotation, and %d since their last restart; the audit log names the accounts)",
			api.Plural(g.r.StaleTokenRequests, "request"), count), "stale-tokens")
	}
}

const tokensAreBehind = "has not replaced the tokens of its pods"
