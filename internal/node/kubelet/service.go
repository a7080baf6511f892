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

// Once the files have changed, the restart is queued even if we are told to stop.
const restartGrace = 3 * time.Second

var errStopped = remedy.With(errors.New("the kubelet is stopped, and an unattended run does not start it"), "systemctl start kubelet")

// Service is the kubelet, for the length of one plan.
type Service struct {
	plan *plan.Plan
	// restarted says that this run has restarted it. If systemd then gives up on it, that is our doing.
	restarted bool
	// upBy is when the wait for it to be up ends, once anyone has begun that wait.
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

// isOtherFile reports whether the kubelet needs the file besides its client credential.
func (s *Service) isOtherFile(path string) bool {
	files := s.plan.Facts.Node
	return slices.ContainsFunc([]string{files.Serving.Path, files.Serving.KeyPath, files.ClientCA.Path, files.CAFile()}, func(named string) bool {
		return named == path || named != "" && s.plan.Surveyor.Root.SameFile(named, path)
	})
}

// Action implements plan.Service.
func (s *Service) Action(_ context.Context, edits []change.Edit, scope plan.Scope) (plan.Action, error) {
	facts, policy := s.plan.Facts, s.plan.Policy
	// A new kubelet forgets how long it meant to wait before it starts a crashed static pod again. That
	// saves a few minutes, and so is not worth a restart that may fail.
	repairsBroken := slices.ContainsFunc(facts.ControlPlane.Leaves, func(leaf controlplane.Certificate) bool {
		return facts.Broken(leaf) && plan.Touches(edits, leaf.File)
	}) && facts.Kubelet.Refusal == nil && (facts.ChangedInputs == nil || !policy.Unattended())
	edited := repairsBroken || changesCredential(facts, edits) && !s.postpones(edits) ||
		slices.ContainsFunc(edits, func(edit change.Edit) bool { return s.isOtherFile(edit.Path) })
	isPending := scope >= plan.PendingWork && facts.CheckPending()

	switch {
	case !facts.HasKubelet() && !s.plan.Surveyor.Root.IsHost():
		return plan.Nothing, nil // a mounted disk
	case edited && policy.Trigger == plan.KubeletStart && facts.Kubelet.Process == nil:
		return plan.NextStart, nil
	case edited:
	case policy.Unattended() && facts.NodeMissing():
		return plan.Nothing, nil
	case isPending && (facts.RestartPending() || facts.Stopped()):
	case (isPending || scope == plan.Files) && facts.ChangedSinceStart() != "":
	case isPending:
		return plan.Proof, nil // one that we have restarted is not restarted again for staying silent
	case scope == plan.Files && facts.Unit != nil && (facts.Silent() && !facts.Exits() || facts.NodeMissing() && facts.Alive()):
	default:
		return plan.Nothing, nil
	}
	return plan.Restart, s.obstacle(facts, repairsBroken)
}

// postpones reports whether an unattended run makes the edits without a restart. It may if they only point
// the kubeconfig at the store. Most nodes are restarted by somebody else before that restart is due.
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

// obstacle returns why the kubelet must not be restarted, going by the facts of now. revived says
// that this run renews unusable certificates of the node's own control plane.
func (s *Service) obstacle(now *diagnosis.Facts, repairsBroken bool) error {
	if now.Unit == nil {
		return remedy.With(systemd.ErrNoManager, "restart the kubelet yourself, then run this again to prove it")
	}
	if taken := now.NameTaken(); taken != nil {
		return fmt.Errorf("the kubelet %w, because %w", plan.ErrUnsafe, taken.Err())
	}
	if s.plan.Policy.Unattended() {
		switch {
		case now.Stopped() && !s.gaveUpAfterUs(now):
			return errStopped
		case now.NodeMissing():
			return remedy.With(fmt.Errorf("the kubelet %w, because it would register Node %q, which has been deleted", plan.ErrUnsafe, now.Name),
				"to bring the Node back:  kubeadm-finalize run")
		case now.Server.Heartbeat != nil && now.Server.Node.Exists == kube.Unknown:
			return remedy.With(fmt.Errorf("the kubelet %w, because whether its Node exists cannot be determined", plan.ErrUnsafe), "run this again")
		}
	}

	// A running kubelet may be working through another address than the one on disk, or through a
	// connection that could not be made again. Only one that is known to be cut off has nothing to lose.
	before := s.plan.Facts
	inUse := before.InUse()
	cutOff := inUse != nil && !before.Usability(inUse.Pair).MayWork()
	// Even a kubelet that is cut off keeps its pods running.
	if refusal := now.Kubelet.Refusal; refusal != nil && now.Up() {
		return fmt.Errorf("the kubelet %w, because it would not start again: %w", plan.ErrUnsafe, refusal)
	}
	if !now.Up() || cutOff {
		return nil
	}
	if deadline := s.Deadline(); s.plan.Policy.Unattended() && now.ChangedInputs != nil && !now.Silent() && !s.restarted && now.ServerNow().Before(deadline) {
		return plan.Staged(now.KubeletChanges(), deadline)
	}
	if repairsBroken {
		return nil
	}
	for _, trouble := range []*api.Finding{now.ServerFinding(), now.Blocker()} {
		if trouble != nil {
			return fmt.Errorf("the kubelet may be working, and %w while %w", plan.ErrUnsafe, trouble.Err())
		}
	}
	return nil
}

func (s *Service) gaveUpAfterUs(now *diagnosis.Facts) bool {
	return s.restarted && now.Unit.State == systemd.Failed
}

// Check implements plan.Service.
func (s *Service) Check(after *diagnosis.Facts) error {
	// Swap or a bad flag must not let the certificate expire, so an urgent change is made. Only the restart is refused.
	if s.plan.Facts.Urgent() {
		filesAlone := *after
		filesAlone.Kubelet.Refusal = nil
		after = &filesAlone
	}
	if fault := after.StartFault(); fault != nil {
		return remedy.With(fmt.Errorf("this change alone would not give a working kubelet: %w", fault), cmp.Or(remedy.Of(fault), "run all phases:  kubeadm-finalize run"))
	}
	return nil
}

// Restart implements plan.Service. It never stops the kubelet, since a stop would outlive a run that is killed.
func (s *Service) Restart(parent context.Context) error {
	// A kubelet of a new version may restart the static pods, and the API server with them, at any moment of the run.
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
		s.plan.Say(fmt.Sprintf("WARNING: %s. The restart loads that change too", now.KubeletChanges()))
	}
	s.plan.Say("Restarting the kubelet")
	s.restarted, s.upBy = true, time.Time{}
	if err := restart(ctx); errors.Is(err, systemd.ErrStartFailed) {
		return fmt.Errorf("the kubelet %w: %w", plan.ErrFailed, err)
	} else if err != nil {
		return err
	}
	// A job that found the unit stopped has done nothing, and succeeded.
	if status, err := unit.Status(ctx); err == nil && status.State == systemd.Stopped && !status.Stopping && s.plan.Policy.Unattended() {
		return errStopped
	}
	return nil
}

// lookAgain returns the facts for the last check before a restart. A person's restart of a kubelet
// that was down needs none, and that node should be back as soon as it can be.
func (s *Service) lookAgain(ctx context.Context) (*diagnosis.Facts, error) {
	if before := s.plan.Facts; !s.plan.Policy.Unattended() && before.Kubelet.Process == nil && !s.restarted {
		return before, nil
	}
	// It is the kubelet's own server that must answer, and no other way to the cluster.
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
