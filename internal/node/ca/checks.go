package ca

import (
	"cmp"
	"context"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	certutil "k8s.io/client-go/util/cert"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane/connection"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane/staticpod"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// probeUser is the user of the test certificates. It has only the rights of any authenticated user, and its key is
// never stored.
const probeUser = "kubeadm-finalize:probe"

// stageChecks collects the results of the cluster-wide checks that must pass before a node leaves its stage. A check
// that cannot be performed counts as failed.
type stageChecks struct {
	*node
	cluster Cluster
	r       *rotation
	seen    view

	unsafe    error          // why the stage would take something down, with what to do about it
	behind    []string       // problems that the administrator must fix
	settling  []string       // problems that should go away without help
	toConfirm []confirmation // conditions that only the administrator can verify
}

// pass runs the checks before a stage, and returns nil if the node may enter it. It waits for problems that should go
// away without help. Then it checks the administrator's confirmation, and tests the cluster's signer.
func (n *node) pass(ctx context.Context, m move, request Request) error {
	// If the cluster does not answer now, the loop below waits for it, and begin repeats this check.
	if seen, err := observe(ctx, m.cluster); err == nil {
		if err := n.checkWay(seen, m.from, m.to.Stage); err != nil {
			return err
		}
	}
	var g *stageChecks
	progress := poll.Progress(func(text string) { n.say("%s", text) })
	waiting, cancel := poll.Within(ctx, settleTime, 0.25)
	defer cancel()
	_ = poll.Until(waiting, func() (bool, error) { // a timeout is reported below, through the checks that failed
		g = n.check(ctx, m.cluster, m.from, m.to.Stage)
		if g.settling != nil {
			progress("the cluster", errors.New(g.settling[0]))
		}
		return g.unsafe != nil || g.behind != nil || g.settling == nil, nil
	})
	switch {
	case g == nil:
		return context.Cause(ctx)
	case g.unsafe != nil:
		return g.unsafe
	case g.behind != nil || g.settling != nil:
		return refusal(m, append(g.behind, g.settling...))
	}
	if err := n.checkConfirmed(ctx, m, request, g.toConfirm); err != nil {
		return err
	}
	return n.testSigner(ctx, m)
}

// checkWay refuses a forward move that waiting cannot make possible, because the new key was abandoned or expires too
// soon.
func (n *node) checkWay(seen view, r *rotation, to api.Stage) error {
	if to < r.Stage {
		return nil
	}
	if r.abandoned() || seen.announced.Abandons(r.Rotation) {
		return errAbandoned(r.Stage)
	}
	// Once one node has entered the last stage, the others must follow it.
	pastReturn := slices.ContainsFunc(seen.controlPlanes(), func(m member) bool { return stages[m.in(r).Stage].noWayBack })
	if err := r.checkRemaining(n.now()); err != nil && !pastReturn {
		return errShortLived(err, r.Stage)
	}
	return nil
}

func refusal(m move, reasons []string) error {
	const shown = 8
	if len(reasons) > shown {
		reasons = append(reasons[:shown], fmt.Sprintf("and %d more", len(reasons)-shown))
	}
	return remedy.With(fmt.Errorf("the cluster is not ready for the stage %q: %s", m.to.Stage, strings.Join(reasons, "; ")),
		"on each control-plane node that is behind, run the command that \"ca status\" shows there\non each worker that is behind, wait for its timer, or run:  kubeadm-finalize run\n"+
			"to see which nodes are behind:  kubeadm-finalize ca status")
}

// check runs the checks for a move to the given stage once. It changes nothing.
func (n *node) check(ctx context.Context, cluster Cluster, r *rotation, to api.Stage) *stageChecks {
	g := &stageChecks{node: n, cluster: cluster, r: r}
	var err error
	if g.seen, err = observe(ctx, cluster); err != nil {
		g.settling = []string{err.Error()}
		return g
	}
	g.behind = g.seen.outOfStep(n.facts.Name, r, to)
	if g.behind == nil {
		g.checkMove(ctx, to)
	}
	return g
}

func (g *stageChecks) checkMove(ctx context.Context, to api.Stage) {
	checks := stages[to].backward
	if to > g.r.Stage {
		checks = stages[to].forward
	}
	for _, c := range checks {
		g.run(ctx, c)
	}
}

// run performs one check. It skips a check that is about a CA which this rotation does not replace. It also skips
// clientsNeedNoNewCA if this node never entered the stage "switch", and newerPodsHaveOldCA if it never entered
// "retire".
func (g *stageChecks) run(ctx context.Context, c check) {
	switch {
	case c == notUnderClusterAPI:
		g.checkClusterAPI()
	case c == connectionsWork:
		g.checkConnections()
	case c == aggregationFollows:
		g.checkAuthentication(ctx)
	case c == apiServicesAreUp && g.r.of(pki.FrontProxyCA) != nil:
		g.checkAPIServices(ctx)
	case c == etcdClientsFollow && g.r.of(pki.EtcdCA) != nil:
		g.ask("every client of etcd, such as a backup job, has the new etcd CA and a certificate from it", "etcd-clients")
	}
	switch ca := g.r.of(pki.ClusterCA); {
	case ca == nil:
	case c == clientsAcceptChains:
		g.checkKubeVIP(ctx)
	case c == podsHaveOldCA:
		g.checkPodsOfLastRotation(ctx, ca.Old.cert())
	case c == serversFollow:
		g.note(g.probe(ctx, g.cluster, g.r, "")...)
	case c == workersTrustBoth:
		g.checkWorkers(func(m member) string { return m.lacking(ca.trusted(g.r.Stage)) })
	case c == workersHaveOldCertificates:
		g.checkIssuers(ca.Old, ca.New)
	case c == workersHaveNewCertificates:
		g.checkIssuers(ca.New, ca.Old)
	case c == namespacesHaveBoth:
		g.checkNamespaces(ctx, ca.trusted(g.r.Stage))
	case c == namespacesHaveOldCA:
		g.checkNamespaces(ctx, ca.Old.Certificate)
	case c == clientsHaveNewCertificates:
		g.ask("every user and program has a certificate from the new CA", "clients")
	case c == clientsNeedNoNewCA && stages[g.r.Furthest].signs == nextCA:
		g.ask("every user and program uses a certificate from the old CA again", "clients")
	case c == newerPodsHaveOldCA && stages[g.r.Furthest].trusts == nextCA:
		g.ask(`the pods and kubeconfigs that were created during the stage "retire" trust the old CA again, because you have restarted those pods and replaced those kubeconfigs`, "pods")
	case c == olderPodsAreKnown:
		g.checkPods(ctx)
	}
}

// checkConnections refuses to begin on a node that would not come back from the rotation's restarts.
func (g *stageChecks) checkConnections() {
	for _, fault := range g.Surveyor.JudgeConnections(g.facts).Faults {
		// The first stage renews an unusable certificate by itself.
		if leaf := g.facts.LeafAt(fault.File); fault.Kind != connection.Unanswered && (leaf.Cert() == nil || !g.facts.Broken(leaf)) && g.unsafe == nil {
			g.unsafe = remedy.With(errors.New(fault.String()), "repair that before a rotation; to see how:  kubeadm-finalize status")
		}
	}
}

// note records problems that should go away without help. It ignores nil errors.
func (g *stageChecks) note(errs ...error) {
	for _, err := range errs {
		if err != nil {
			g.settling = append(g.settling, api.Clip(err.Error()))
		}
	}
}

// checkWorkers records each worker for which lacks returns a problem. It skips workers that are off, because the
// endorsement lets them catch up when they return. A worker counts as off if its Node's Ready condition is Unknown or
// missing. A Ready condition of False does not count as off.
func (g *stageChecks) checkWorkers(lacks func(member) string) {
	for _, worker := range g.seen.workers() {
		if lack := lacks(worker); lack != "" && worker.ready {
			g.behind = append(g.behind, worker.name+" "+lack)
		}
	}
}

// checkIssuers checks that no worker depends on the CA that is about to be dropped, since all certificates from that CA
// will stop working. A worker that is off can rejoin later with its recovery token. If such a worker may depend on that
// CA and has no valid token, checkIssuers asks for confirmation.
func (g *stageChecks) checkIssuers(stays, goes newCA) {
	lacks := func(m member) string {
		switch {
		case m.report == nil || g.seen.announced != nil && m.report.Serial != g.seen.announced.Serial:
			return notReported
		case m.report.Issuer == pki.KeyHash(goes.cert()):
			return fmt.Sprintf("has a certificate from %q", goes.cert().Subject.CommonName)
		}
		return m.lacking(stays.Certificate)
	}
	g.checkWorkers(func(m member) string {
		if lack := lacks(m); lack != "" || m.report.ServingIssuer != goes.cert().Subject.CommonName {
			return lack
		}
		return servingIsBehind
	})
	var stranded []string
	for _, worker := range g.seen.workers() {
		if !worker.ready && lacks(worker) != "" && worker.returnsUntil.Before(g.now()) {
			stranded = append(stranded, worker.name)
		}
	}
	if stranded != nil {
		g.ask("you will manually recover these workers, which are off and have no recovery token: "+api.SomeOf(stranded, "worker"), prefixed("worker/", stranded)...)
	}
}

func (g *stageChecks) checkNamespaces(ctx context.Context, cas pki.Bundle) {
	lacking, err := namespacesLacking(ctx, g.cluster.API(), cas)
	if g.note(err); lacking != nil {
		g.settling = append(g.settling, lackInNamespaces(lacking))
	}
}

func (g *stageChecks) checkPods(ctx context.Context) {
	var since time.Time
	if g.seen.announced != nil {
		since = g.seen.announced.Since
	}
	old, err := kube.PodsBefore(ctx, g.cluster.API(), since)
	if g.note(err); old != nil {
		g.ask(fmt.Sprintf("you will restart these pods before %s, because they might trust only the old CA: %s",
			pki.Moment(g.r.of(pki.ClusterCA).Old.cert().NotAfter), api.SomeOf(kube.NamesOf(old), "pod")), "pods")
	}
}

// checkAuthentication checks which CAs the aggregated API servers are told to trust. Each API server adds its CAs to
// kube.AuthenticationConfigMap. So if the old CA is there again after publish has removed it, an API server still trusts it.
func (g *stageChecks) checkAuthentication(ctx context.Context) {
	stored, err := g.cluster.API().CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, kube.AuthenticationConfigMap, metav1.GetOptions{})
	if err != nil {
		g.note(fmt.Errorf("%s cannot be read: %w", kube.AuthenticationConfigMap, err))
		return
	}
	for _, ca := range g.r.CAs {
		key, listed := authenticationKeys[ca.New.Name]
		held, _ := certutil.ParseCertsPEM([]byte(stored.Data[key])) // damaged text counts as no certificates
		switch {
		case !listed:
		case !pki.Bundle(held).HasKeyOf(ca.New.cert()):
			g.note(fmt.Errorf("%s in %s does not contain the new CA", key, kube.AuthenticationConfigMap))
		case g.r.stage().trusts == nextCA && pki.Bundle(held).HasKeyOf(ca.Old.cert()):
			g.note(fmt.Errorf("%s in %s still contains the old CA", key, kube.AuthenticationConfigMap))
		}
	}
}

// checkAPIServices asks for confirmation if an APIService is unavailable. It does not require a repair, because the
// APIService may have been unavailable for months.
func (g *stageChecks) checkAPIServices(ctx context.Context) {
	var down []string
	g.note(eachObject(ctx, g.cluster, apiServicesPath, func(object *unstructured.Unstructured) {
		var service struct {
			Status struct {
				Conditions []metav1.Condition `json:"conditions"`
			} `json:"status"`
		}
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &service)
		if err != nil || !meta.IsStatusConditionTrue(service.Status.Conditions, "Available") {
			down = append(down, api.Clip(object.GetName()))
		}
	}))
	if down != nil {
		g.ask("these APIServices are unavailable for a reason other than the rotation: "+api.SomeOf(down, "APIService"), prefixed("apiservice/", down)...)
	}
}

// probe tests that API servers behave as the current stage requires. Each must be verifiable with every CA that a
// client may have, and must accept a client certificate from a CA exactly if the stage trusts that CA. A CA that has
// expired is not tested.
//
// If only is not "", probe tests just the API server of that node. Otherwise it tests all API servers, and some of them
// may already be at the next stage. So if the next stage adds or drops a CA, a server may accept or reject that CA.
func (n *node) probe(ctx context.Context, cluster Cluster, r *rotation, only string) (faults []error) {
	ca := r.of(pki.ClusterCA)
	servers, err := cluster.ControlPlanes(ctx)
	servers = slices.DeleteFunc(servers, func(server staticpod.Member) bool { return only != "" && server.Name != only })
	if err != nil || len(servers) == 0 {
		return []error{cmp.Or(err, errors.New("this machine has no Node object, so the address of its API server is unknown"))}
	}
	signer, _ := ca.roles(r.Stage)
	for _, issuer := range []newCA{ca.Old, ca.New} {
		if n.now().After(issuer.cert().NotAfter) {
			continue
		}
		pair, err := issuer.pair()
		if err == nil {
			pair, err = pki.CA{Pair: pair, Now: n.now(), Lifetime: 10 * time.Minute}.NewPair(pkix.Name{CommonName: probeUser})
		}
		if err != nil {
			return []error{err}
		}
		// From the stage "switch" on, the server presents the endorsement, so each CA alone must verify the server.
		// Before that stage, probe verifies only with the old CA. That also works for a server that is one stage ahead.
		roots := issuer.Certificate
		if signer.cert() == ca.Old.cert() {
			roots = signer.Certificate
		}
		trusted := ca.trusted(r.Stage).HasKeyOf(issuer.cert())
		for _, server := range servers {
			switch answer, err := cluster.Probe(ctx, server.URL, roots, pair); {
			case err != nil:
				faults = append(faults, fmt.Errorf("the API server on %s cannot be verified by a client that trusts only %q: %w", server.Name, roots[0].Subject.CommonName, err))
			case only == "" && ca.trusted(r.Stage+1).HasKeyOf(issuer.cert()) != trusted: // the next stage changes this, and the server may be there already
			case trusted && answer != kube.Yes:
				faults = append(faults, fmt.Errorf("the API server on %s rejects certificates from %q", server.Name, issuer.cert().Subject.CommonName))
			case !trusted && answer != kube.No:
				faults = append(faults, fmt.Errorf("the API server on %s still accepts certificates from %q", server.Name, issuer.cert().Subject.CommonName))
			}
		}
	}
	return faults
}

// proveTrust waits until this node's API server has reloaded ca.crt and trusts exactly the CAs of the stage.
func (n *node) proveTrust(ctx context.Context, cluster Cluster, r *rotation) error {
	if r.of(pki.ClusterCA) == nil {
		return nil
	}
	var fault error
	progress := poll.Progress(func(text string) { n.say("%s", text) })
	err := poll.Until(ctx, func() (bool, error) {
		if faults := n.probe(ctx, cluster, r, n.facts.Name); ctx.Err() == nil {
			fault = cmp.Or(faults...)
			progress("the API server", fault)
		}
		return fault == nil && ctx.Err() == nil, nil
	})
	if err != nil {
		return errors.Join(err, fault)
	}
	// probe does not test a CA that has expired, so the message must not claim that it did.
	switch ca, trusts := r.of(pki.ClusterCA), r.stage().trusts; {
	case trusts != oldCA && n.now().After(ca.Old.cert().NotAfter):
		n.say("Proven: the API server accepts certificates from the new CA; the old CA has expired")
	case trusts != nextCA && n.now().After(ca.New.cert().NotAfter):
		n.say("Proven: the API server accepts certificates from the old CA; the new CA has expired")
	case trusts == oldCA:
		n.say("Proven: the API server accepts certificates from the old CA, and rejects those from the new one")
	case trusts == nextCA:
		n.say("Proven: the API server accepts certificates from the new CA, and rejects those from the old one")
	default:
		n.say("Proven: the API server accepts certificates from both CAs")
	}
	return nil
}

// testSigner checks that the cluster signs a CSR with the expected CA. It creates a real CSR, so dry runs and "ca
// status" skip it.
func (n *node) testSigner(ctx context.Context, m move) error {
	ca, to := m.from.of(pki.ClusterCA), m.to.Stage
	if ca == nil || to < m.from.Stage || !stages[to].testsSigner {
		return nil
	}
	if n.Policy.DryRun {
		n.Say("dryrun", "Would check that the cluster signs a test CSR")
		return nil
	}
	asking, cancel := poll.Within(ctx, time.Minute, 0.25)
	defer cancel()
	chain, err := m.cluster.TestCSR(asking, fmt.Sprint("a test for ", m.to.Rotation, m.to.Moves))
	if err != nil {
		return fmt.Errorf("the cluster did not sign a test CSR: %w", err)
	}
	if signer, _ := ca.roles(m.from.Stage); pki.IssuerOf(chain, signer.Certificate) == nil {
		return remedy.With(fmt.Errorf("a test CSR was signed by %q instead of %q", chain[0].Issuer.CommonName, signer.cert().Subject.CommonName),
			"check the controller manager's log; then delete the test CSR, whose name begins with kubeadm-finalize, and run this command again")
	}
	n.say("A test CSR was signed by %q", chain[0].Issuer.CommonName)
	return nil
}
