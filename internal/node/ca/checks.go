package ca

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	certutil "k8s.io/client-go/util/cert"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane/connection"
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
	// Each round lists the Nodes and asks every API server, so the pauses grow.
	pauses := wait.Backoff{Duration: time.Second / 4, Factor: 1.5, Steps: math.MaxInt, Cap: 5 * time.Second}.DelayFunc()
	_ = pauses.Until(waiting, true, true, func(context.Context) (bool, error) { // a timeout is reported below, through the checks that failed
		g = n.check(ctx, m.cluster, m.from, m.to.Stage)
		if g.settling != nil && g.behind == nil {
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
	if m.to.AfterLeak && m.to.stage().endsTokens && m.to.Stage > m.from.Stage {
		if err := n.deleteBootstrapTokens(ctx, m.cluster); err != nil {
			return err
		}
	}
	return n.testSigner(ctx, m)
}

// checkWay refuses a move that waiting cannot make possible, such as one to a key that was abandoned or expires too soon.
func (n *node) checkWay(seen view, r *rotation, to api.Stage) error {
	// Once one node has entered the last stage, the others must follow it.
	pastReturn := slices.ContainsFunc(seen.controlPlanes(), func(m member) bool { return stages[m.in(r).Stage].noWayBack })
	switch {
	case to < r.Stage && pastReturn:
		return errNoWayBack("another node has entered the last stage")
	case to < r.Stage && r.distrustsOld() && seen.announced.Abandons(pki.KeyHash(r.of(pki.ClusterCA).Old.cert())):
		return errNoWayBack(workersDistrust)
	case to < r.Stage:
		return nil
	}
	if r.abandoned() || seen.announced.Abandons(r.Rotation) {
		return errAbandoned(r.Stage)
	}
	if err := r.checkRemaining(n.now()); err != nil && !pastReturn {
		return errShortLived(err, r.Stage)
	}
	return nil
}

const workersDistrust = "the workers have been told to refuse the leaked CA"

// errNotReady marks a refusal that may end without any action on this node.
var errNotReady = errors.New("the cluster is not ready")

func refusal(m move, reasons []string) error {
	const shown = 8
	if len(reasons) > shown {
		reasons = append(reasons[:shown], fmt.Sprintf("and %d more", len(reasons)-shown))
	}
	return remedy.With(fmt.Errorf("%w for the stage %q: %s", errNotReady, m.to.Stage, strings.Join(reasons, "; ")),
		"on each control-plane node that is behind, run the command that \"ca status\" shows there\non each worker that is behind, wait for its timer, or run:  kubeadm-finalize run\n"+
			"to go on without a worker that cannot follow, add --leave-behind NODE\n"+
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
	switch {
	case g.behind != nil:
		g.checkHalt(ctx)
	// Nothing can rely on a stage that this node has never completed, and that stage may have broken what the checks need.
	case !r.undoes(to):
		g.checkMove(ctx, to)
	}
	return g
}

// checkHalt ends the wait for a node whose own command has failed.
func (g *stageChecks) checkHalt(ctx context.Context) {
	turn, err := kube.ReadTurn(ctx, g.cluster.API())
	if g.note(err); turn.Holder != g.facts.Name && turn.Halt(g.now()) != "" {
		g.refuse(errors.New(turn.Halt(g.now())), "to see the next step, on "+api.Line(turn.Holder)+":  kubeadm-finalize ca status")
	}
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
		g.askAlways("every client of etcd, such as a backup job, has the new etcd CA and a certificate from it", "etcd-clients")
	case c == tokensAreReplaced && g.r.of(pki.TokenKey) != nil:
		g.checkTokens(ctx)
	case c == serversFollow:
		g.note(g.probe(ctx, g.cluster, g.r, "")...)
	}
	switch ca := g.r.of(pki.ClusterCA); {
	case ca == nil:
	case c == clientsAcceptChains:
		g.checkKubeVIP(ctx)
	case c == podsHaveOldCA:
		g.checkPodsOfLastRotation(ctx, ca.Old.cert())
	case c == workersTrustBoth, c == workersAcceptOldCA && stages[g.r.Furthest].trusts == nextCA:
		g.checkWorkers(func(m member) string { return m.lacking(ca.trusted(g.r.Stage)) })
	case c == workersHaveOldCertificates:
		g.checkIssuers(ctx, ca.Old, ca.New)
	case c == workersHaveNewCertificates:
		g.checkIssuers(ctx, ca.New, ca.Old)
	case c == workersDistrustOldCA && g.r.AfterLeak:
		g.checkWorkers(func(m member) string { return m.stillTrusting(ca.Old.cert()) })
	case c == noWorkerNeedsAToken && g.r.AfterLeak:
		g.askAboutStranded(g.seen.workersOff(g.r))
	case c == namespacesHaveBoth:
		g.checkNamespaces(ctx, ca.trusted(g.r.Stage))
	case c == namespacesHaveOldCA:
		g.checkNamespaces(ctx, ca.Old.Certificate)
	case c == clientsHaveNewCertificates:
		g.askAlways("every user and program has a certificate from the new CA", "clients")
	case c == clientsNeedNoNewCA && stages[g.r.Furthest].signs == nextCA:
		g.askAlways("every user and program uses a certificate from the old CA again", "clients")
	case c == newerPodsHaveOldCA && stages[g.r.Furthest].trusts == nextCA:
		g.askAlways(`the pods and kubeconfigs that were created during the stage "retire" trust the old CA again, because you have restarted those pods and replaced those kubeconfigs`, "pods")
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

// checkWorkers records each worker for which lacks returns a problem. It skips workers that are left behind, and those
// that are off, because the endorsement lets them catch up when they return. A worker counts as off if its Node's Ready condition is Unknown or
// missing. A Ready condition of False does not count as off.
func (g *stageChecks) checkWorkers(lacks func(member) string) {
	for _, worker := range g.seen.workers() {
		if lack := lacks(worker); lack != "" && worker.ready && !slices.Contains(g.r.LeftBehind, worker.name) && !slices.Contains(g.behind, worker.name+" "+lack) {
			g.behind = append(g.behind, worker.name+" "+lack)
		}
	}
}

// checkIssuers checks that no worker depends on the CA that is about to be dropped, since all certificates from that CA
// will stop working. A worker that is off can rejoin later with its recovery token. If such a worker may depend on that
// CA and has no valid token, checkIssuers asks for confirmation.
func (g *stageChecks) checkIssuers(ctx context.Context, stays, goes newCA) {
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
	stranded := slices.DeleteFunc(g.seen.workersOff(g.r), func(name string) bool { return lacks(g.seen.member(name)) == "" })
	if len(stranded) > 0 {
		returns, err := g.Recovery.ReturnDates(ctx, g.facts)
		g.note(err)
		g.askAboutStranded(slices.DeleteFunc(stranded, func(name string) bool { return returns[name].After(g.now()) }))
	}
}

func (g *stageChecks) askAboutStranded(workers []string) {
	if len(workers) > 0 {
		g.ask("you will manually recover these workers, which are off and have no usable recovery token: "+api.SomeOf(workers, "worker"), prefixed("worker/", workers)...)
	}
}

// workersOff returns the names of the workers that are off, and that the rotation does not leave behind anyway.
func (v view) workersOff(r *rotation) (off []string) {
	for _, worker := range v.workers() {
		if !worker.ready && !slices.Contains(r.LeftBehind, worker.name) {
			off = append(off, worker.name)
		}
	}
	return off
}

// stillTrusting describes a worker that has not dropped a CA from both of its files. It returns "" if it has.
func (m member) stillTrusting(ca *x509.Certificate) string {
	switch {
	case m.report == nil:
		return notReported
	case !m.expiryOf(ca).IsZero() || slices.Contains(m.report.OtherCAs, api.Clip(ca.Subject.CommonName)):
		return trustsRetired
	}
	return ""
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
		g.askAlways(fmt.Sprintf("you will restart these pods before %s, because they might trust only the old CA: %s",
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
