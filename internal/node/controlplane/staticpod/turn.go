package staticpod

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	// leaveTime is what giving the turn back may take, even after a signal or the run's deadline.
	leaveTime = 15 * time.Second
	// turnWait is the most that a run waits for other nodes. It also keeps half of its time for itself.
	turnWait = 10 * time.Minute
	// healthWait rides out an election, or an API server that is just starting.
	healthWait = 20 * time.Second
)

// TurnGate has the control-plane nodes renew one at a time, and only while all of them are healthy.
type TurnGate struct{ plan *plan.Plan }

// NewTurnGate returns nil on a worker.
func NewTurnGate(p *plan.Plan) plan.Gate {
	if !p.Facts.Node.ControlPlane {
		return nil
	}
	return TurnGate{p}
}

// Entered implements plan.Gate.
func (g TurnGate) Entered() bool { return g.plan.State().Turn && !g.plan.Facts.Offline }

// Enter implements plan.Gate. Neither a halt nor a sick node may cost this one its certificates, so
// in the last days it goes on in any case. Even then it waits a while for a node that is at work.
func (g TurnGate) Enter(ctx context.Context, writer *ledger.Writer, purpose plan.Purpose) error {
	facts := g.plan.Facts
	if facts.Offline || !facts.HasKubelet() {
		return nil
	}
	if purpose == plan.ToPublish {
		return g.takeTurn(ctx, writer, true)
	}
	lastDays, outdated := cannotWait(facts), g.outdatedPod(ctx)
	hurry := lastDays
	if outdated != "" {
		hurry = cmp.Or(lastDays, outdated+" still holds an old certificate")
	}
	err := survey.ErrNoAPI
	if facts.Server.Reachable() || facts.BrokenLeaves() == nil {
		err = g.takeTurn(ctx, writer, hurry != "")
	}
	// In an incident, an old certificate is a reason to go on only in etcd or the API server, where it may be the cause.
	if (errors.Is(err, survey.ErrSlowAPI) || errors.Is(err, survey.ErrNoAPI)) && outdated != constants.Etcd && outdated != constants.KubeAPIServer {
		hurry = lastDays
	}
	// From one node, a cluster that is down looks like a network that is down. So the timer needs more of a reason.
	mayGoOn := hurry != "" || !g.plan.Policy.Unattended()
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case errors.Is(err, survey.ErrNoAPI) && mayGoOn:
		g.plan.Say("Going on without a turn, because " + survey.ErrNoAPI.Error())
	case errors.Is(err, survey.ErrNoAPI):
		return remedy.With(fmt.Errorf("the control plane is not renewed, because %w, and its certificates can wait", err), "find out why:  kubeadm-finalize status")
	case hurry != "":
		g.plan.Say(fmt.Sprintf("Going on without a turn, because %s, although %v", hurry, err))
	default:
		return fmt.Errorf("the control plane is not renewed, because %w", err)
	}
	return nil
}

// cannotWait returns which certificate is too far gone to wait for other nodes, or "".
func cannotWait(facts *diagnosis.Facts) string {
	for _, leaf := range facts.ControlPlane.Leaves {
		switch {
		case facts.Broken(leaf) || leaf.Distrusts:
			return leaf.Name + " cannot work"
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

// outdatedPod names the first that holds a certificate which is no longer on disk. Nobody can tell when that expires.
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
	g.plan.Say("Took the turn, which is the Lease kube-system/" + kube.TurnLease)
	if skipHealthCheck {
		return nil
	}

	// This comes after the turn, since the node before may have been restarting its API server.
	var sick error
	waiting, cancel := poll.Within(ctx, healthWait, 0.25)
	defer cancel()
	_ = poll.Until(waiting, func() (bool, error) { // what is sick matters, and not how the wait has ended
		sick = g.checkHealth(ctx, admin)
		return sick == nil, nil
	})
	if sick != nil {
		return remedy.With(sick, cmp.Or(remedy.Of(sick), "repair that member or remove it from the cluster, then run this again; in the last seven days a run goes on without it"))
	}
	return nil
}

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
	// The requests run under ctx. One that the end of the wait cut short might take the turn without our knowing.
	err := poll.Until(waiting, func() (bool, error) {
		turn, err := kube.ReadTurn(ctx, admin.API())
		now := g.plan.Surveyor.Now().Add(admin.Skew())
		switch {
		case err != nil: // as while the holder restarts its API server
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
		if busy = turn.Take(ctx, facts.Name, now, time.Until(deadline)+leaveTime); apierrors.IsForbidden(busy) {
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
		return fmt.Errorf("the turn cannot be given back: %w", err)
	}
	defer admin.Close()

	switch {
	case turn.Holder != g.plan.Facts.Name: // it was never taken, or an administrator has deleted it
	case len(writer.State().PendingForPods) > 0:
		g.plan.Say("Keeping the turn, which halts the other nodes until a run here has finished the renewal")
		return turn.Fail(ctx, cmp.Or(failure, errors.New("its static pods are not proven")))
	default:
		if err := turn.GiveBack(ctx); err != nil {
			return fmt.Errorf("the turn cannot be given back: %w", err)
		}
		g.plan.Say("Gave the turn back")
	}
	return writer.Update(func(state *ledger.State) { state.Turn = false })
}

// Connect returns the administrator's connection to the first API server that can read the turn.
func Connect(ctx context.Context, surveyor *survey.Surveyor, facts *diagnosis.Facts) (admin *survey.Admin, turn kube.Turn, err error) {
	admin, err = surveyor.AsAdmin(ctx, facts, func(ctx context.Context, client *kube.Client) (err error) {
		turn, err = kube.ReadTurn(ctx, client.API())
		return err
	})
	return admin, turn, err
}

// checkHealth asks every API server and every etcd member itself. A load balancer would hide one that is down.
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
		err := errors.New("neither its pod nor its Node gives its address")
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
