package ca

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	hasPrevious     = "still has the previous CA certificate"
	notReported     = "has not reported"
	trustsRetired   = "still trusts a retired CA"
	servingIsBehind = "has a serving certificate from the CA that is being replaced; its CSR may need approval (kubectl get csr)"
)

// Status returns the state of the CAs on this node and in the cluster. It changes nothing. If the cluster cannot be
// queried, the result contains that error and what this node's files show.
func Status(ctx context.Context, options Options) (api.CAStatus, error) {
	n, err := open(ctx, options)
	if err != nil {
		return api.CAStatus{}, err
	}
	r, err := n.findRotation(ctx)
	if err != nil {
		return api.CAStatus{}, err
	}
	status := n.localStatus(r)
	err = n.withCluster(ctx, func(cluster Cluster) error { return n.addCluster(ctx, &status, cluster, r) })
	if r != nil && r.Stage != api.StageNone && !r.stage().noWayBack && !errors.Is(err, errOffline) {
		err = remedy.With(err, strings.TrimPrefix(remedy.Of(err)+"\nif the stage has caused this, go back:  "+withConfirm(moveCommand(r.Stage, r.Stage-1), r.Done)+
			"\nif this node's files were restored from a backup, "+n.copyAdvice("another control-plane node", "this node"), "\n"))
	}
	status.Error = api.NewFailure(err)
	return status, nil
}

func (n *node) localStatus(r *rotation) api.CAStatus {
	status := api.CAStatus{
		Header: api.NewHeader("CAStatus"), NodeName: n.facts.Name,
		CAs: []api.CA{}, Nodes: []api.NodeTrust{}, OldPods: []string{}, OldCopies: []string{}, OldBundles: []string{}, Waiting: []string{}, ToConfirm: []string{},
	}
	for _, name := range names {
		signer, _ := pki.LoadNamedCA(n.root, n.facts.Node.PKIDir, name) // an external CA has no key on this node
		file := n.file(name)
		if file.Err != nil && !file.Missing() {
			status.Waiting, status.Next = append(status.Waiting, file.Err.Error()), "kubeadm-finalize status"
		}
		for _, ca := range file.Chain {
			signs := signer != nil && signer.Leaf().Equal(ca)
			status.CAs = append(status.CAs, api.CA{
				Name: name, Subject: ca.Subject.CommonName, Expires: ca.NotAfter.UTC(), Signs: signs,
				Fingerprint: fmt.Sprintf("%x", sha256.Sum256(ca.Raw)), KeyHash: pki.KeyHash(ca),
			})
			// In a CA's last year, every certificate that it signs is shortened to expire together with the CA.
			if signs && ca.NotAfter.Sub(n.now()) < constants.CertificateValidityPeriod {
				status.Next = api.ExtendCA
			}
		}
	}
	if r != nil {
		status.Stage, status.Unfinished, status.Next = r.Stage, !r.Done, "on this node:  "+moveCommand(r.Stage, min(r.Stage+1, api.StageFinish))
		switch {
		case !r.Done && r.From < r.Stage && !r.stage().noWayBack:
			status.Next = "on this node:  " + finishCommand(r.Stage) + "\nif that keeps failing, go back:  " + moveCommand(r.Stage, r.Stage-1)
		case !r.Done || n.mustRestore(r):
			status.Next = "on this node:  " + finishCommand(r.Stage)
		case r.abandoned() || r.From > r.Stage || r.lacksKeyFor(Forward) || r.checkRemaining(n.now()) != nil: // the other nodes may overrule this
			status.Next = "on this node:  " + moveCommand(r.Stage, r.Stage-1)
		}
	}
	return status
}

// addCluster adds the state of the other nodes to status, and chooses the most important next step.
func (n *node) addCluster(ctx context.Context, status *api.CAStatus, cluster Cluster, r *rotation) error {
	seen, err := observe(ctx, cluster)
	if err != nil {
		return err
	}
	behind, err := n.addNodes(ctx, status, cluster, seen, r)
	if err != nil {
		return err
	}
	if a := seen.announced; a != nil {
		status.OldCopies = append(status.OldCopies, n.oldCopies(a)...)
		pods, err := kube.PodsBefore(ctx, cluster.API(), a.Since)
		status.OldPods = append(status.OldPods, kube.NamesOf(pods)...)
		if err == nil && r == nil {
			var objects []string
			objects, err = oldBundles(ctx, cluster, a)
			status.OldBundles = append(status.OldBundles, objects...)
		}
		if err != nil {
			return err
		}
	}

	ownStep, err := n.ownStep(ctx, status, cluster, seen, r)
	switch {
	case err != nil:
		return err
	case ownStep != "":
		status.Next = ownStep
	case behind.withoutNode != nil:
		status.Next = "these machines have no Node with the label " + constants.LabelNodeRoleControlPlane + ": " + api.SomeOf(behind.withoutNode, "machine") +
			"; register and label each machine's Node, and remove its etcd member only if the machine no longer exists"
	case r != nil || len(seen.rotating()) > 0:
		n.nextInRotation(ctx, status, cluster, seen, r)
	case behind.unextended != nil:
		status.Next = "on " + api.SomeOf(behind.unextended, "node") + ", with the first node's --out file:  kubeadm-finalize ca extend --from FILE"
	case behind.unknown != nil:
		status.Next = "to learn which CAs a control-plane node has now, wait for its timer, or run this on " + api.SomeOf(behind.unknown, "node") + ":  kubeadm-finalize run" +
			"\nif that changes nothing, see its next step there:  kubeadm-finalize ca status"
	// A problem with this node's CAs matters more than workers and pods that are behind.
	case status.Next != "":
	case behind.workers != nil:
		status.Next = followNow(behind.workers)
	case len(status.OldPods)+len(status.OldCopies) > 0:
		status.Next = "before the previous CA certificate expires, restart the old pods, and replace the old kubeconfigs here and on other machines"
	case len(status.OldBundles) > 0:
		status.Next = "before the previous CA certificate expires, add this node's ca.crt to the caBundle of those objects"
	}
	return nil
}

// nodesBehind has the names of the nodes that are behind, by what they need.
type nodesBehind struct{ withoutNode, unextended, unknown, workers []string }

// addNodes adds a row for each node.
func (n *node) addNodes(ctx context.Context, status *api.CAStatus, cluster Cluster, seen view, r *rotation) (behind nodesBehind, err error) {
	var returns map[string]time.Time
	if slices.ContainsFunc(seen.workers(), func(m member) bool { return !m.ready }) {
		if returns, err = n.Recovery.ReturnDates(ctx, n.facts); err != nil {
			return behind, err
		}
	}
	rejecting, err := n.serversThatDiffer(ctx, cluster, seen, r)
	for _, m := range seen.members {
		row := api.NodeTrust{Name: m.name, ControlPlane: m.controlPlane, Ready: m.ready, Behind: m.behind(seen.announced)}
		if m.controlPlane {
			row.Behind = cmp.Or(n.controlPlaneBehind(m, seen), rejecting[m.name])
		} else if !m.ready {
			row.ReturnsUntil = returns[m.name]
		}
		if m.report != nil {
			row.OtherCAs = m.report.OtherCAs
		}
		if position := m.position(); position.UnderWay() {
			row.Stage = position.Stage
		}
		status.Nodes = append(status.Nodes, row)
		switch {
		case row.Behind == "":
		case !m.controlPlane:
			behind.workers = append(behind.workers, m.name)
		case m.lacksNode:
			behind.withoutNode = append(behind.withoutNode, m.name)
		case strings.HasPrefix(row.Behind, hasPrevious), row.Behind == notReported && !n.hasRotated() && (seen.announced == nil || !n.joinedLater(m, pki.ClusterCA)):
			behind.unextended = append(behind.unextended, m.name)
		default:
			behind.unknown = append(behind.unknown, m.name)
		}
	}
	return behind, err
}

// serversThatDiffer asks each API server whether it works with this node's CA, whatever its node has once reported.
// During a rotation, the checks of each stage do that.
func (n *node) serversThatDiffer(ctx context.Context, cluster Cluster, seen view, r *rotation) (map[string]string, error) {
	signer, err := n.load(pki.ClusterCA)
	if err != nil || r != nil || seen.announced == nil || len(seen.rotating()) > 0 || signer.ExpiredAt(n.now()) {
		return nil, nil //nolint:nilerr // only a CA with its key can be tested
	}
	client, err := n.testCertificate(newCA{Certificate: signer.Chain, Key: string(signer.KeyPEM())}, probeUser)
	if err != nil {
		return nil, err
	}
	servers, err := cluster.ControlPlanes(ctx)
	differing := map[string]string{}
	for _, server := range servers {
		if answer, err := cluster.Probe(ctx, server.URL, signer.Chain, client); answer != kube.Yes {
			differing[server.Name] = "has an API server that does not work with this node's CA: " + api.Clip(cmp.Or(err, errors.New("it rejects a certificate from that CA")).Error())
		}
	}
	return differing, err
}

// lacking describes the first of the CAs that the node has not reported. It returns "" if the node has them all.
func (m member) lacking(cas pki.Bundle) string {
	switch ca := m.lacks(cas); {
	case ca == nil:
		return ""
	case m.report == nil:
		return notReported
	case !m.expiryOf(ca).IsZero():
		return fmt.Sprintf(hasPrevious+" for %q, which expires on %s", ca.Subject.CommonName, pki.Moment(m.expiryOf(ca)))
	default:
		return fmt.Sprintf("does not trust %q", ca.Subject.CommonName)
	}
}

// behind describes how a worker differs from the announcement. It returns "" if the worker is up to date.
func (m member) behind(a *api.Announcement) string {
	if a == nil {
		return ""
	}
	fromOther := func(ca *x509.Certificate) bool { return m.report.Issuer == pki.KeyHash(ca) }
	retired := func(held api.HeldCA) bool {
		return slices.Contains(a.Retired, held.KeyHash) || a.Stage == api.StageRetire && a.CAs[1:].HasKey(held.KeyHash)
	}
	replaced := func(name string) bool { return !a.UnderWay() && a.Replaces(name) }
	switch lack := m.lacking(a.ForClients()); {
	case lack != "":
		return lack
	case a.Reissue && slices.ContainsFunc(a.CAs[1:], fromOther) || slices.Contains(a.Retired, m.report.Issuer):
		return "has a certificate from the CA that is being replaced"
	case a.Replaces(m.report.ServingIssuer):
		return servingIsBehind
	case slices.ContainsFunc(m.report.CAs, retired) || slices.ContainsFunc(m.report.OtherCAs, replaced):
		return trustsRetired
	case a.UnderWay() && a.Reissue && a.Tokens != nil && !m.report.HasReplaced(a.Tokens):
		return tokensAreBehind
	case m.report.Serial != a.Serial:
		return notReported
	}
	return ""
}

// controlPlaneBehind describes how a control-plane node differs from the newest certificate that any node has for each
// CA. It returns "" if the node is up to date.
func (n *node) controlPlaneBehind(m member, seen view) string {
	if m.lacksNode {
		return withoutNode
	}
	if m.name == n.facts.Name {
		m.report = n.heldCAs()
	}
	reporting := slices.DeleteFunc(seen.controlPlanes(), func(peer member) bool { return peer.report == nil })
	if len(reporting) == 0 || slices.ContainsFunc(reporting, func(peer member) bool { return peer.position().UnderWay() }) {
		return "" // no CA has ever been changed, or a rotation is in progress and the stage shows each node's progress
	}
	for _, name := range names {
		file := n.file(name)
		// A node reports by itself only if there is an announcement. Otherwise assume that a node which joined later
		// received a copy of the file, unless Cluster API gave it the CAs.
		if m.report == nil && seen.announced == nil && !seen.underClusterAPI() && n.joinedLater(m, name) {
			continue
		}
		for _, ca := range file.Chain {
			latest := ca.NotAfter
			for _, peer := range reporting {
				latest = slices.MaxFunc([]time.Time{latest, peer.expiryOf(ca)}, time.Time.Compare)
			}
			switch held := m.expiryOf(ca); {
			case m.report == nil:
				return notReported
			case held.IsZero():
				return fmt.Sprintf("does not have this node's %s", name)
			case held.Before(latest):
				return fmt.Sprintf(hasPrevious+" for %s, which expires on %s", name, pki.Moment(held))
			}
		}
	}
	return ""
}

// joinedLater reports whether the member joined after this node's file of the named CA was written.
func (n *node) joinedLater(m member, name string) bool {
	info, err := n.root.Stat(n.file(name).Path)
	return err == nil && m.joined.After(info.ModTime())
}

// oldCopies lists the kubeconfigs in this node's home directories that are for this cluster but lack one of its current
// CAs.
func (n *node) oldCopies(a *api.Announcement) (old []string) {
	for file, config := range controlplane.UserKubeconfigs(n.root) {
		for _, server := range config.Clusters {
			if isOutdated(server.CertificateAuthorityData, a) {
				old = append(old, file)
			}
		}
	}
	return slices.Compact(old)
}

// isOutdated reports whether the PEM text holds a CA of this cluster, but lacks one of the announced certificates.
func isOutdated(text []byte, a *api.Announcement) bool {
	held, _ := certutil.ParseCertsPEM(text) // empty if there are no certificates
	ours := func(ca *x509.Certificate) bool {
		return a.CAs.HasKeyOf(ca) || slices.Contains(a.Retired, pki.KeyHash(ca))
	}
	return slices.ContainsFunc(held, ours) && !holdsAll(string(text), a.ForServers())
}

// sayWhatRemains prints what is left to do after a command has changed this node.
func (n *node) sayWhatRemains(ctx context.Context, cluster Cluster) error {
	if err := n.look(ctx); err != nil {
		return err
	}
	r, err := n.rotation()
	if err != nil {
		return err
	}
	status := n.localStatus(r)
	if err := n.addCluster(ctx, &status, cluster, r); err != nil {
		return err
	}
	if r == nil && len(status.OldPods) > 0 {
		n.say("These pods might trust only the previous CA certificate, and would then fail when it expires: %s", api.SomeOf(status.OldPods, "pod"))
	}
	if r == nil && len(status.OldCopies) > 0 {
		n.say("These kubeconfigs trust only the previous CA certificate, and so do any copies on other machines: %s", api.SomeOf(status.OldCopies, "file"))
	}
	if len(status.OldBundles) > 0 {
		n.say("These objects have a caBundle with only the previous CA certificate: %s", api.SomeOf(status.OldBundles, "object"))
	}
	label := "Next: "
	for line := range strings.Lines(status.Next) {
		n.say("%s%s", label, strings.TrimSpace(line))
		label = strings.Repeat(" ", len(label))
	}
	if r == nil || !r.Done {
		return nil
	}
	return n.showNextStages(ctx, cluster, r)
}
