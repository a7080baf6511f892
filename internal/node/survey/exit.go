package survey

import (
	"context"
	"encoding/json"

	"github.com/google/uuid"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/machine"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/systemd"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
)

// explainExit reads the log of a kubelet that exits although its files are usable.
func (s Surveyor) explainExit(ctx context.Context, facts *diagnosis.Facts) {
	if facts.Exits() && facts.ExitReason == "" {
		// Old kubelets print some 300 lines of usage after the error. --boot would find nothing on a node
		// that is a container, because the timer's sandbox hides that node's boot ID.
		log, err := machine.Of(ctx).Run(ctx, s.Root, "journalctl", "--lines=600", "--output=cat", "--no-pager", "--quiet", "_SYSTEMD_UNIT="+systemd.Name)
		facts.ExitReason, facts.ExitReasonErr = exitReason(log), err
	}
}

// lookAtStore checks that the kubelet can write to its certificate directory. It skips a pod or a mounted disk, where
// the directory may be read-only for this process alone.
func (s Surveyor) lookAtStore(facts *diagnosis.Facts) {
	if facts.Kubelet.Rotation && facts.HasKubelet() && s.Root.IsHost() {
		facts.StoreErr = change.CheckWritable(s.Root, facts.Node.Store.Current.Path)
	}
}

// AwaitStart waits to distinguish a restart in progress from a crash loop. For a crash loop it returns facts from just
// after an exit, because at other moments the kubelet appears to be running.
func (s Surveyor) AwaitStart(ctx context.Context, first *diagnosis.Facts) *diagnosis.Facts {
	waiting, cancel := poll.Within(ctx, RetryWait, 0.5)
	defer cancel()
	facts := first
	_ = poll.Until(waiting, func() (bool, error) { // running out of time is not an error
		again, err := s.Take(ctx)
		if err != nil || again.Node == nil {
			return false, nil
		}
		settled := again.Alive() || again.Up() && !again.Server.Reachable() || again.Stopped()
		if settled || again.Exits() || !facts.Exits() {
			facts = again
		}
		return settled || again.Exits() && again.Unit.Restarts > first.Unit.Restarts, nil
	})
	s.explainExit(ctx, facts)
	return facts
}

// bootIDInJournal returns the boot ID of the journal's last entry, or "". journald runs outside the timer's sandbox.
func (s Surveyor) bootIDInJournal(ctx context.Context) string {
	out, err := machine.Of(ctx).Run(ctx, s.Root, "journalctl", "--lines=1", "--output=json", "--no-pager", "--quiet")
	var entry struct {
		BootID string `json:"_BOOT_ID"`
	}
	if err != nil || json.Unmarshal([]byte(out), &entry) != nil {
		return "" // this is reported as not checked
	}
	id, err := uuid.Parse(entry.BootID)
	if err != nil {
		return ""
	}
	return id.String()
}
