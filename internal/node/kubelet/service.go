package kubelet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/systemd"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// restartGrace is how long a restart may continue after the run is canceled. The files have already changed by then,
// so the restart should still reach systemd.
const restartGrace = 3 * time.Second

var errStopped = remedy.With(errors.New("the kubelet is stopped, and an unattended run does not start it"), "systemctl start kubelet")

// Service implements plan.Service for the kubelet. Each plan has its own.
type Service struct {
	plan *plan.Plan
	// restarted means that this run has restarted the kubelet. If the unit then fails, this run caused that, and not
	// an administrator.
	restarted bool
	// upBy is the deadline that calls to AwaitUp share. It is zero until the first call.
	upBy time.Time
}

// NewService returns the kubelet that the plan's facts describe.
func NewService(p *plan.Plan) *Service { return &Service{plan: p} }

// Name implements plan.Service.
func (*Service) Name() string { return ledger.Kubelet }

func (*Service) String() string { return "the kubelet" }

// Reads implements plan.Service.
func (s *Service) Reads(path string) bool {
	files := s.plan.Facts.Node
	dir, name := filepath.Split(path)
	return path == files.Kubeconfig.File.Path || filepath.Clean(dir) == files.Store.Dir && strings.HasPrefix(name, "kubelet-client") ||
		s.isOtherFile(path)
}

// isOtherFile reports whether path is the kubelet's serving certificate, serving key or CA file.
func (s *Service) isOtherFile(path string) bool {
	files := s.plan.Facts.Node
	return slices.ContainsFunc([]string{files.Serving.Path, files.Serving.KeyPath, files.ClientCA.Path, files.CAFile()}, func(named string) bool {
		return named == path || named != "" && s.plan.Surveyor.Root.SameFile(named, path)
	})
}

// Action implements plan.Service. The kubelet is restarted if this run edits a file that it has loaded. Depending on
// scope, it is also restarted or proven for an earlier run, or because somebody else has changed its files.
//
// In the switch below, the first matching case decides. A case without a return statement means a restart.
func (s *Service) Action(_ context.Context, edits []change.Edit, scope plan.Scope) (plan.Action, error) {
	facts, policy := s.plan.Facts, s.plan.Policy
	// Restarting the kubelet resets its back-off for crashed static pods, so a repaired control plane starts sooner.
	// That saves only a few minutes, so it is skipped if the restart may fail.
	repairsBroken := slices.ContainsFunc(facts.ControlPlane.Leaves, func(leaf controlplane.Certificate) bool {
		return facts.Broken(leaf) && plan.Touches(edits, leaf.File)
	}) && facts.Kubelet.Refusal == nil && (facts.ChangedInputs == nil || !policy.Unattended())
	edited := repairsBroken || changesCredential(facts, edits) && !s.postpones(edits) ||
		slices.ContainsFunc(edits, func(edit change.Edit) bool { return s.isOtherFile(edit.Path) })
	isPending := scope >= plan.PendingWork && facts.CheckPending()

	switch {
	case !facts.HasKubelet() && !s.plan.Surveyor.Root.IsHost():
		return plan.Nothing, nil // a mounted disk has no kubelet to restart
	case edited && policy.Trigger == plan.KubeletStart && facts.Kubelet.Process == nil:
		// The pre-start hook is running, so the kubelet is about to read the new files anyway.
		return plan.NextStart, nil
	case edited:
	// Restart, to load this run's edits.
	case policy.Unattended() && facts.NodeMissing():
		// A restart would register a Node again that an administrator has deleted.
		return plan.Nothing, nil
	case isPending && (facts.RestartPending() || facts.Stopped()):
	// Restart, because an earlier run did not get that far, or the kubelet has stopped since then.
	case (isPending || scope == plan.Files) && facts.ChangedSinceStart() != "":
	// Restart, because the kubelet has not loaded the credential that is now on disk.
	case isPending:
		return plan.Proof, nil // it was already restarted, and is not restarted again just because it does not report
	case scope == plan.Files && facts.Unit != nil && facts.StartedBefore(facts.TokenChange()):
	// Restart, because that makes the kubelet replace the tokens of its pods. It never checks their signatures.
	case scope == plan.Files && facts.Unit != nil && (facts.Silent() && !facts.Exits() || facts.NodeMissing() && facts.Alive()):
	// Restart, because the kubelet is not reporting, or has to register its Node again.
	default:
		return plan.Nothing, nil
	}
	return plan.Restart, s.obstacle(facts, repairsBroken)
}

// postpones reports whether an unattended run makes the edits without a restart. That is allowed if they only point
// the kubeconfig at kubelet-client-current.pem. Most nodes are restarted for some other reason before the restart
// becomes due.
func (s *Service) postpones(edits []change.Edit) bool {
	facts := s.plan.Facts
	read := slices.DeleteFunc(slices.Clone(edits), func(edit change.Edit) bool { return !s.Reads(edit.Path) })
	return s.plan.Policy.Unattended() && len(read) == 1 && read[0].Path == facts.Node.Kubeconfig.File.Path && facts.CanPostponeRestart()
}

// Deadline implements plan.Service.
func (s *Service) Deadline() time.Time { return s.plan.Facts.RestartDeadline() }

// changesCredential reports whether a running kubelet has read anything that the edits change.
func changesCredential(facts *diagnosis.Facts, edits []change.Edit) bool {
	files := facts.Node
	readsStore := facts.Kubelet.Rotation || files.Kubeconfig.Form == ondisk.Pointer
	return plan.Touches(edits, files.Kubeconfig.File.Path) || readsStore && plan.Touches(edits, files.Store.CurrentFile.Path)
}

// obstacle returns the reason why the kubelet must not be restarted, or nil. The rule is to restart only a kubelet
// that will come back, or that has nothing to lose.
//
// now holds the latest facts, and the plan's facts describe the node before the edits. repairsBroken means that this
// run renews unusable certificates of the node's own control plane.
func (s *Service) obstacle(now *diagnosis.Facts, repairsBroken bool) error {
	if now.Unit == nil {
		return remedy.With(systemd.ErrNoManager, "restart the kubelet yourself, then run this again to check that it works")
	}
	if taken := now.NameTaken(); taken != nil {
		return fmt.Errorf("the kubelet %w, because %w", plan.ErrUnsafe, taken.Err())
	}
	// An unattended run never overrides an administrator who has stopped the kubelet or deleted the Node.
	if s.plan.Policy.Unattended() {
		switch {
		case now.Stopped() && !s.gaveUpAfterUs(now):
			return errStopped
		case now.NodeMissing():
			return remedy.With(fmt.Errorf("the kubelet %w, because it would register Node %q, which has been deleted", plan.ErrUnsafe, now.Name),
				"to bring the Node back:  kubeadm-finalize run")
		case now.Server.Heartbeat != nil && now.Server.Node.Exists == kube.Unknown:
			return remedy.With(fmt.Errorf("the kubelet %w, because this run could not check whether its Node exists", plan.ErrUnsafe), "run this again")
		}
	}

	// A running kubelet may be using a different address than the one on disk, or a connection that could not be
	// opened again. It has nothing to lose only if its credential is known to be unusable (cutOff).
	before := s.plan.Facts
	inUse := before.InUse()
	cutOff := inUse != nil && !before.Usability(inUse.Pair).MayWork()
	// Even a kubelet that is cut off keeps its pods running, so never restart a kubelet that would not start again.
	if refusal := now.Kubelet.Refusal; refusal != nil && now.Up() {
		return fmt.Errorf("the kubelet %w, because it would not start again: %w", plan.ErrUnsafe, refusal)
	}
	if !now.Up() || cutOff {
		return nil
	}
	// The restart would also load somebody else's change, so an unattended run postpones it until the deadline.
	if deadline := s.Deadline(); s.plan.Policy.Unattended() && now.ChangedInputs != nil && !now.Silent() && !s.restarted && now.ServerNow().Before(deadline) {
		return plan.Staged(now.KubeletChanges(), deadline)
	}
	if repairsBroken {
		// The API server is expected to be down, and the restart helps to bring it back.
		return nil
	}
	for _, trouble := range []*api.Finding{now.ServerFinding(), now.Blocker()} {
		if trouble != nil {
			return fmt.Errorf("the kubelet %w, because it may still be working and might not reconnect: %w", plan.ErrUnsafe, trouble.Err())
		}
	}
	return nil
}

// gaveUpAfterUs reports whether the unit has failed after this run restarted it, as opposed to being stopped by an
// administrator.
func (s *Service) gaveUpAfterUs(now *diagnosis.Facts) bool {
	return s.restarted && now.Unit.State == systemd.Failed
}

// Check implements plan.Service.
func (s *Service) Check(after *diagnosis.Facts) error {
	// Swap or a bad flag must not let the certificate expire. An urgent change is therefore written, and only the
	// restart is refused.
	if s.plan.Facts.Urgent() {
		filesAlone := *after
		filesAlone.Kubelet.Refusal = nil
		after = &filesAlone
	}
	if fault := after.StartFault(); fault != nil {
		return remedy.With(fmt.Errorf("this change alone would not make the kubelet work: %w", fault), cmp.Or(remedy.Of(fault), "run all phases:  kubeadm-finalize run"))
	}
	return nil
}

// Restart implements plan.Service. It never stops and starts the kubelet in two steps, because the kubelet would stay
// stopped if the run were killed in between.
func (s *Service) Restart(parent context.Context) error {
	// An upgraded kubelet may restart the static pods, including the API server, at any moment of the run.
	if s.plan.Policy.Occasion == plan.AfterUpgrade && s.plan.Facts.Node.ControlPlane && s.plan.Surveyor.Unreachable == nil {
		_ = waitWhile(parent, s.plan, serverWait, "Waiting for the API server", observed(s.plan, serverIsComing)) // the checks below decide
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	defer cancel()
	defer context.AfterFunc(parent, func() { time.AfterFunc(restartGrace, cancel) })()

	now, err := s.lookAgain(ctx)
	if err != nil {
		return err
	}
	if err := s.obstacle(now, len(now.BrokenLeaves()) < len(s.plan.Facts.BrokenLeaves())); err != nil {
		return err
	}
	unit, err := systemd.Connect(ctx, s.plan.Surveyor.Root)
	if err != nil {
		return err
	}
	defer unit.Close()

	restart := unit.Restart
	if s.plan.Policy.Unattended() && !s.gaveUpAfterUs(now) {
		restart = unit.TryRestart
	}
	if now.ChangedInputs != nil {
		s.plan.Say(fmt.Sprintf("WARNING: %s. The restart will also load that change", now.KubeletChanges()))
	}
	s.plan.Say("Restarting the kubelet")
	s.restarted, s.upBy = true, time.Time{}
	if err := restart(ctx); errors.Is(err, systemd.ErrStartFailed) {
		return fmt.Errorf("the kubelet %w: %w", plan.ErrFailed, err)
	} else if err != nil {
		return err
	}
	// TryRestart succeeds without doing anything if the unit is stopped, so check for that.
	if status, err := unit.Status(ctx); err == nil && status.State == systemd.Stopped && !status.Stopping && s.plan.Policy.Unattended() {
		return errStopped
	}
	return nil
}

// lookAgain returns fresh facts for the last check before a restart. It skips the survey if a manual run starts a
// kubelet that was down: there is nothing to lose, and the node should be back as soon as possible.
func (s *Service) lookAgain(ctx context.Context) (*diagnosis.Facts, error) {
	if before := s.plan.Facts; !s.plan.Policy.Unattended() && before.Kubelet.Process == nil && !s.restarted {
		return before, nil
	}
	// The address that the kubelet itself uses must answer. Another address of the API server does not count.
	surveyor := *s.plan.Surveyor
	if s.plan.Facts.Node.Detour {
		surveyor.Node.APIServer = ""
	}
	now, err := surveyor.Take(ctx)
	if err == nil && now.Node == nil {
		err = now.NotAMember()
	}
	return now, err
}
