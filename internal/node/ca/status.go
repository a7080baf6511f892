package ca

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/x509"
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
)

const (
	notReported     = "has not reported"
	servingIsBehind = "has a serving certificate from the CA that is being replaced; its CSR may need approval (kubectl get csr)"
)

// Status returns the state of the CAs on this node and in the cluster. It changes nothing. If the cluster cannot be
// queried, the result contains that error and what this node's files show.
func Status(ctx context.Context, options Options) (api.CAStatus, error) {
	n, err := open(ctx, options)
	if err != nil {
		return api.CAStatus{}, err
	}
	r, err := n.rotation()
	if err != nil {
		return api.CAStatus{}, err
	}
	status := n.localStatus(r)
	status.Error = api.NewFailure(n.withCluster(ctx, func(cluster Cluster) error { return n.addCluster(ctx, &status, cluster, r) }))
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
		status.Stage, status.Unfinished, status.Next = r.Stage, !r.Done, "on this node:  "+moveCommand(r.Stage, r.Stage+1)
		switch {
		case !r.Done:
			status.Next = "on this node:  " + moveCommand(r.From, r.Stage)
		case r.abandoned() || r.checkRemaining(n.now()) != nil: // the state of the other nodes may overrule this; see checkWay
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
	var controlPlanes, workers []string // the nodes that are behind
	var unknown, joined []string
	for _, m := range seen.members {
		row := api.NodeTrust{Name: m.name, ControlPlane: m.controlPlane, Ready: m.ready, ReturnsUntil: m.returnsUntil}
		row.Behind = m.behind(seen.announced)
		if m.controlPlane {
			row.Behind = n.controlPlaneBehind(m, seen)
		}
		if position := m.position(); position.UnderWay() {
			row.Stage = position.Stage
		}
		status.Nodes = append(status.Nodes, row)
		switch {
		case m.lacksNode:
			unknown = append(unknown, m.name)
		case row.Behind == notReported && m.controlPlane && seen.announced != nil && n.joinedLater(m, pki.ClusterCA):
			joined = append(joined, m.name)
		case row.Behind != "" && m.controlPlane:
			controlPlanes = append(controlPlanes, m.name)
		case row.Behind != "":
			workers = append(workers, m.name)
		}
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

	rotates := slices.ContainsFunc(seen.controlPlanes(), func(m member) bool { return m.position().UnderWay() })
	switch {
	// This node must first finish its own stage. localStatus has set that step.
	case r != nil && !r.Done:
	case unknown != nil:
		status.Next = "these machines have no Node with the label " + constants.LabelNodeRoleControlPlane + ": " + api.SomeOf(unknown, "machine") +
			"; register and label each machine's Node, and remove its etcd member only if the machine no longer exists"
	case r != nil || rotates:
		n.nextInRotation(ctx, status, cluster, seen, r)
	case seen.awaitsFinish():
		status.Next = "on this node:  " + moveCommand(api.StageRetire, api.StageFinish)
	case controlPlanes != nil:
		status.Next = "on " + api.SomeOf(controlPlanes, "node") + ", with the first node's --out file:  kubeadm-finalize ca extend --from FILE"
	case joined != nil:
		status.Next = "to learn which CAs a control-plane node got when it joined, wait for its timer, or run this on " + api.SomeOf(joined, "node") + ":  kubeadm-finalize run"
	// A problem with this node's CAs matters more than workers and pods that are behind.
	case status.Next != "":
	case workers != nil:
		status.Next = followNow(workers)
	case len(status.OldPods)+len(status.OldCopies) > 0:
		status.Next = "before the previous CA certificate expires, restart the old pods, and replace the old kubeconfigs here and on other machines"
	case len(status.OldBundles) > 0:
		status.Next = "before the previous CA certificate expires, add this node's ca.crt to the caBundle of those objects"
	}
	return nil
}

func followNow(workers []string) string {
	return "wait for the workers' timers, or run this on " + api.SomeOf(workers, "worker") + ":  kubeadm-finalize run"
}

// nextInRotation sets the next step of a rotation in status. r is nil if this node is not in the rotation.
//
// It first determines lead, the stage that all control-plane nodes should reach. That is the highest stage of any node,
// unless the rotation is going back. If any nodes have not completed that stage, the next step is for them to do so.
// Otherwise it runs the checks for the following stage, and reports what is missing and what must be confirmed.
func (n *node) nextInRotation(ctx context.Context, status *api.CAStatus, cluster Cluster, seen view, r *rotation) {
	peers := seen.controlPlanes()
	if r == nil { // this node has not started the rotation yet, or has finished it
		r = &rotation{Position: peers[slices.IndexFunc(peers, func(m member) bool { return m.position().UnderWay() })].position()}
	}
	lead := slices.MaxFunc(append(peers, member{}), func(a, b member) int { return cmp.Compare(a.in(r).Stage, b.in(r).Stage) }).in(r).Stage
	if r.CAs != nil && r.From > r.Stage {
		lead = r.Stage // this node has gone back, and the others must follow
	}
	// If a node has left the rotation from its first stage, the others must leave it too.
	left := slices.ContainsFunc(peers, func(m member) bool { return m.in(r).Rotation != "" && m.in(r).Stage == api.StageNone })
	if lead == api.StagePrepare && left {
		lead = api.StageNone
	}
	var names []string
	var command string
	from := lead // the stage of the nodes that have not entered lead yet
	for _, peer := range peers {
		if position := peer.in(r); position.Stage != lead || !position.Done {
			names, command = append(names, peer.name), moveCommand(min(position.Stage, lead-1), lead)
			if position.Stage > lead || lead == api.StageNone {
				command = moveCommand(lead+1, lead)
			}
			if position.Stage != lead {
				from = position.Stage
			}
		}
	}
	if names != nil || r.CAs == nil {
		status.Next = "on " + api.SomeOf(names, "node") + ":  " + command
		status.ToConfirm = append(status.ToConfirm, texts(n.confirmationsFor(ctx, cluster, seen, *r, from, lead))...)
		// A node that has finished no longer has the rotation's CAs, so it cannot run the checks. But the last stage
		// needs confirmation only for old pods, and status.OldPods already lists those.
		if len(status.ToConfirm) > 0 || r.CAs == nil && from == api.StageRetire && len(status.OldPods) > 0 {
			status.Next += " --confirm"
		}
		return
	}
	to := r.Stage + 1
	if err := n.checkWay(seen, r, to); err != nil {
		status.Waiting, to = append(status.Waiting, err.Error()), r.Stage-1
	}
	g := n.check(ctx, cluster, r, to)
	status.Waiting, status.ToConfirm = slices.Concat(status.Waiting, g.behind, g.settling), append(status.ToConfirm, texts(g.toConfirm)...)
	status.Next = "on each control-plane node, one at a time:  " + withConfirm(moveCommand(r.Stage, to), g.toConfirm != nil)
	if g.unsafe != nil {
		status.Waiting = append(status.Waiting, g.unsafe.Error())
	}
	var workers []string
	for _, row := range status.Nodes {
		if row.Behind != "" && row.Ready && !row.ControlPlane {
			workers = append(workers, row.Name)
		}
	}
	if g.behind != nil && workers != nil {
		status.Next = followNow(workers) + "\nthen " + status.Next
	}
}

// lacking describes the first of the CAs that the node has not reported. It returns "" if the node has them all.
func (m member) lacking(cas pki.Bundle) string {
	switch ca := m.lacks(cas); {
	case ca == nil:
		return ""
	case m.report == nil:
		return notReported
	case !m.expiryOf(ca).IsZero():
		return fmt.Sprintf("still has the previous CA certificate for %q, which expires on %s", ca.Subject.CommonName, pki.Moment(m.expiryOf(ca)))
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
	retired := func(held api.HeldCA) bool { return slices.Contains(a.Retired, held.KeyHash) }
	switch lack := m.lacking(a.CAs); {
	case lack != "":
		return lack
	case a.Reissue && slices.ContainsFunc(a.CAs[1:], fromOther) || slices.Contains(a.Retired, m.report.Issuer):
		return "has a certificate from the CA that is being replaced"
	case a.Replaces(m.report.ServingIssuer):
		return servingIsBehind
	case slices.ContainsFunc(m.report.CAs, retired):
		return "still trusts a retired CA"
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
	self := member{report: n.ownReport(api.Position{})}
	if m.name == n.facts.Name {
		m.report = self.report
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
				return fmt.Sprintf("still has the previous CA certificate for %s, which expires on %s", name, pki.Moment(held))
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
	return slices.ContainsFunc(held, ours) && !holdsAll(string(text), a.CAs)
}

// sayWhatRemains prints what is left to do after a command has changed this node.
func (n *node) sayWhatRemains(ctx context.Context, cluster Cluster) error {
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
