package staticpod

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	// leaveTime is the time allowed for releasing the Lease, even after a signal or the run's deadline.
	leaveTime = 15 * time.Second
	// turnWait is the longest that a run waits for other nodes. A run also never spends more than half of its remaining
	// time waiting.
	turnWait = 10 * time.Minute
	// healthWait is long enough for an etcd election, or for an API server to finish starting.
	healthWait = 20 * time.Second
)

// ErrUnhealthy matches the refusal to take a turn while an API server or an etcd member is not healthy.
var ErrUnhealthy = errors.New("the control plane is not healthy")

type unhealthy struct{ error }

func (u unhealthy) Unwrap() []error { return []error{u.error, ErrUnhealthy} }

// TurnGate makes the control-plane nodes renew one at a time, and only while all of them are healthy. A node has its
// turn while it holds the Lease kube.TurnLease.
type TurnGate struct{ plan *plan.Plan }

// NewTurnGate returns the gate for a control-plane node, or nil on a worker.
func NewTurnGate(p *plan.Plan) plan.Gate {
	if !p.Facts.Node.ControlPlane {
		return nil
	}
	return TurnGate{p}
}

// Entered implements plan.Gate.
func (g TurnGate) Entered() bool {
	return (g.plan.State().Turn || g.plan.Facts.TurnForgotten()) && !g.plan.Facts.Offline
}

// Enter implements plan.Gate. It waits for the Lease, acquires it, and checks that the control plane is healthy.
//
// Waiting must never let this node's certificates expire. So if a certificate is broken or about to expire, or if a pod
// still uses a replaced certificate, Enter skips the health check and continues even without the Lease. It still waits
// a while for a node that holds the Lease. A manual run also continues if no API server answers.
//
// A run that only publishes restarts nothing. It always needs the Lease, but no health check.
func (g TurnGate) Enter(ctx context.Context, writer *ledger.Writer, purpose plan.Purpose) error {
	facts := g.plan.Facts
	if facts.Offline || !facts.HasKubelet() {
		return nil
	}
	if purpose == plan.ToPublish {
		return g.takeTurn(ctx, writer, true)
	}
	lastDays, outdated := cmp.Or(cannotWait(g.plan), g.needsRescue(ctx)), g.outdatedPod(ctx)
	// hurry is the reason why the renewal cannot wait, or "".
	hurry := lastDays
	if outdated != "" {
		hurry = cmp.Or(lastDays, outdated+" still uses an old certificate")
	}
	err := survey.ErrNoAPI
	if facts.Server.Reachable() || facts.BrokenLeaves() == nil {
		err = g.takeTurn(ctx, writer, hurry != "")
	}
	// While the API server is down or slow, an outdated pod justifies continuing only if it is etcd or the API server,
	// where the old certificate may be the cause.
	if (errors.Is(err, survey.ErrSlowAPI) || errors.Is(err, survey.ErrNoAPI)) && outdated != constants.Etcd && outdated != constants.KubeAPIServer {
		hurry = lastDays
	}
	// One node cannot tell a cluster outage from a network outage, so an unattended run continues only if the renewal
	// cannot wait.
	mayGoOn := hurry != "" || !g.plan.Policy.Unattended()
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case errors.Is(err, survey.ErrNoAPI) && mayGoOn:
		g.plan.Say("Continuing without the Lease that makes control-plane nodes take turns, because " + survey.ErrNoAPI.Error())
	case errors.Is(err, survey.ErrNoAPI):
		return remedy.With(fmt.Errorf("the control plane's certificates were not renewed, because %w; the renewal is not urgent", err), "to see why:  kubeadm-finalize status")
	case hurry != "":
		g.plan.Say(fmt.Sprintf("Continuing without the Lease, because %s. The reason to wait was: %v", hurry, err))
	default:
		return fmt.Errorf("the control plane's certificates were not renewed, because %w", err)
	}
	return nil
}

// cannotWait describes the first certificate that is broken or too close to expiry to wait for other nodes. It returns
// "" if there is none.
func cannotWait(p *plan.Plan) string {
	facts := p.Facts
	for _, planned := range p.Changes {
		if c, ok := planned.(*Change); ok && c.Hurry != "" {
			return c.Hurry
		}
	}
	for _, leaf := range facts.ControlPlane.Leaves {
		switch {
		case facts.Broken(leaf) || leaf.Distrusts:
			return leaf.Name + " is unusable"
		case leaf.MissingEndorsement(facts.ServerNow()) != nil:
			return leaf.Name + " cannot be verified by clients that trust only the previous CA"
		case leaf.Cert() != nil && controlplane.InLastDays(leaf.Life(), facts.ServerNow()):
			return leaf.Name + " is about to expire"
		case leaf.BetterCAs != nil && controlplane.InLastDays(pki.LifeOf(pki.LastToExpire(leaf.CACopy)), facts.ServerNow()):
			return "the CA in " + leaf.Name + " is about to expire"
		}
	}
	if cert := facts.ControlPlane.Loopback; cert != nil && controlplane.InLastDays(pki.LifeOf(cert), facts.Now) {
		return "the API server's loopback certificate is about to expire"
	}
	return ""
}

// needsRescue says why a rescue cannot wait, or returns "".
func (g TurnGate) needsRescue(ctx context.Context) string {
	server, found := g.plan.Service(constants.KubeAPIServer).(*Service)
	if !g.plan.Policy.Rescue || !found {
		return ""
	}
	asking, cancel := poll.Within(ctx, healthWait/2, 0.1)
	defer cancel()
	if _, err := server.leader(asking); err == nil || apierrors.IsNotFound(err) {
		return ""
	}
	return "this node's API server does not work"
}

// outdatedPod returns the name of the first pod that still uses a certificate which is no longer on disk, or "". The
// expiry of such a certificate is unknown.
func (g TurnGate) outdatedPod(ctx context.Context) string {
	for _, service := range g.plan.Services {
		if pod, ok := service.(*Service); ok {
			if seen, err := pod.look(ctx); err == nil && seen.outdated {
				return pod.Name()
			}
		}
	}
	return ""
}

func (g TurnGate) takeTurn(ctx context.Context, writer *ledger.Writer, skipHealthCheck bool) error {
	admin, _, err := Connect(ctx, g.plan.Surveyor, g.plan.Facts)
	if err != nil {
		return err
	}
	defer admin.Close()
	if err := g.awaitTurn(ctx, admin, writer); err != nil {
		return err
	}
	g.plan.Say("It is this node's turn: acquired the Lease kube-system/" + kube.TurnLease)
	if skipHealthCheck {
		return nil
	}

	// Health is checked after acquiring the Lease, because the previous holder may have been restarting its API server.
	var sick error
	waiting, cancel := poll.Within(ctx, healthWait, 0.25)
	defer cancel()
	_ = poll.Until(waiting, func() (bool, error) { // a timeout is reported below, as the last health problem
		sick = g.checkHealth(ctx, admin)
		return sick == nil, nil
	})
	if sick != nil {
		return remedy.With(unhealthy{sick}, cmp.Or(remedy.Of(sick), "repair that control-plane member or remove it from the cluster, then run this again; when a certificate is about to expire, a run renews it even if a member is unhealthy"))
	}
	return nil
}

// awaitTurn waits for the Lease and acquires it. It waits at most half of the time until the first certificate expires.
func (g TurnGate) awaitTurn(ctx context.Context, admin *survey.Admin, writer *ledger.Writer) error {
	facts := g.plan.Facts
	limit := turnWait
	for _, leaf := range facts.ControlPlane.Leaves {
		if leaf.Cert() != nil && !facts.Broken(leaf) {
			limit = min(limit, leaf.NotAfter().Sub(facts.ServerNow())/2)
		}
	}
	waiting, cancel := poll.Within(ctx, limit, 0.5)
	defer cancel()

	var busy error
	// The requests use ctx and not waiting. A request that was canceled by the end of the wait might acquire the Lease
	// without our knowing.
	err := poll.Until(waiting, func() (bool, error) {
		turn, err := kube.ReadTurn(ctx, admin.API())
		now := g.plan.Surveyor.Now().Add(admin.Skew())
		switch {
		case err != nil: // this is expected while the holder restarts its API server
			busy = fmt.Errorf("the Lease %s cannot be read: %w", kube.TurnLease, err)
			return false, nil
		case turn.Holder == "" || turn.Holder == facts.Name:
		case turn.Halt(now) != "":
			return false, remedy.With(errors.New(turn.Halt(now)), api.ControlPlaneHalted.Remedy)
		default:
			if held := fmt.Errorf("node %q %w", turn.Holder, plan.ErrQueued); busy == nil || busy.Error() != held.Error() {
				busy = held
				g.plan.Say("Waiting, because " + held.Error())
			}
			return false, nil
		}
		if err := writer.Update(func(state *ledger.State) { state.Turn = true }); err != nil {
			return false, ledger.WriteFailed(err)
		}
		deadline, _ := ctx.Deadline() // every run has one
		busy = turn.Take(ctx, facts.Name, now, time.Until(deadline)+leaveTime)
		if apierrors.IsForbidden(busy) {
			return false, busy
		}
		return busy == nil, nil
	})
	if errors.Is(err, context.DeadlineExceeded) && busy != nil {
		return remedy.With(busy, "run this again later")
	}
	return err
}

// Leave implements plan.Gate.
func (g TurnGate) Leave(ctx context.Context, writer *ledger.Writer, failure error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTime)
	defer cancel()
	admin, turn, err := Connect(ctx, g.plan.Surveyor, g.plan.Facts)
	if err != nil {
		return fmt.Errorf("cannot release the Lease: %w", err)
	}
	defer admin.Close()

	switch {
	case turn.Holder != g.plan.Facts.Name: // this node never acquired the Lease, or an administrator has deleted it
	// Without the record, only a run that has proven the pods again knows that none was left broken.
	case len(writer.State().PendingForPods) > 0, g.plan.Facts.TurnForgotten() && (failure != nil || !g.allProven()):
		g.plan.Say("Keeping the Lease, which blocks the other control-plane nodes until a run on this node has finished the renewal")
		return turn.Fail(ctx, cmp.Or(failure, errors.New("its static pods have not been proven to work")))
	default:
		if err := turn.GiveBack(ctx); err != nil {
			return fmt.Errorf("cannot release the Lease: %w", err)
		}
		g.plan.Say("Released the Lease, so the next control-plane node can take its turn")
	}
	return writer.Update(func(state *ledger.State) { state.Turn = false })
}

// allProven reports whether this run has proven each of kubeadm's pods on this node.
func (g TurnGate) allProven() bool {
	return !slices.ContainsFunc(g.plan.Facts.ControlPlane.Pods, func(pod controlplane.Pod) bool {
		service, ok := g.plan.Service(pod.Name).(*Service)
		return !ok || !service.proven
	})
}

// Connect connects as administrator to the first API server that can read the Lease, and also returns the Lease.
func Connect(ctx context.Context, surveyor *survey.Surveyor, facts *diagnosis.Facts) (admin *survey.Admin, turn kube.Turn, err error) {
	admin, err = surveyor.AsAdmin(ctx, facts, func(ctx context.Context, client *kube.Client) (err error) {
		turn, err = kube.ReadTurn(ctx, client.API())
		return err
	})
	return admin, turn, err
}

// checkHealth checks every API server and every etcd member directly, because a load balancer would hide one that is
// down.
func (g TurnGate) checkHealth(ctx context.Context, admin *survey.Admin) error {
	surveyor, facts := g.plan.Surveyor, g.plan.Facts
	etcd, err := findEtcd(ctx, surveyor, facts)
	if err != nil {
		return err
	}
	members, err := Members(ctx, admin.API(), facts.Name, etcd.stacked())
	if err != nil {
		return err
	}
	for _, member := range members {
		err := errors.New("its address is in neither its pod nor its Node")
		if member.URL != "" {
			_, err = get(ctx, kube.Endpoint{Server: member.URL, CA: facts.Node.Endpoint.CA}, admin.Identity, surveyor.Now, "/readyz")
		}
		if err != nil {
			return fmt.Errorf("the API server on node %q is not ready: %s", member.Name, api.Clip(err.Error()))
		}
	}
	return etcd.checkMembers(ctx)
}

func get(ctx context.Context, endpoint kube.Endpoint, identity kube.Identity, now func() time.Time, path string) ([]byte, error) {
	return kube.Ask(endpoint, identity, now, func(client *kube.Client) ([]byte, error) {
		return client.API().Discovery().RESTClient().Get().AbsPath(path).MaxRetries(0).DoRaw(ctx)
	})
}
