package diagnosis

import (
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
)

const (
	// tokenSyncTime is longer than a kubelet needs to visit each of its pods once. An old token that is left after that
	// time does not come from the kubelet.
	tokenSyncTime = 2 * time.Minute
	// maxReportedFiles keeps the report on the Node small.
	maxReportedFiles = 5
)

// TokenChange returns the change of sa.key that this node must follow, or nil. A worker waits until it is also asked
// for a new certificate, so that one restart does for both.
func (f *Facts) TokenChange() *api.TokenChange {
	if announced := f.Trust.Announced; announced != nil && announced.Reissue {
		return announced.Tokens
	}
	if published := f.CAHistory.Published; published != nil {
		return published.Tokens
	}
	return nil
}

// StartedBefore reports whether the running kubelet may hold tokens from before the change, which may be nil. A change
// that is dated in the future is ignored, because no restart could satisfy it.
func (f *Facts) StartedBefore(change *api.TokenChange) bool {
	process := f.Kubelet.Process
	return change != nil && process != nil && process.StartedAt.Add(f.Server.Skew).Before(change.Since) && !change.Since.After(f.ServerNow().Add(time.Second))
}

// ReplacesTokens reports whether the kubelet has been restarted for the change, and has not replaced every token yet.
func (f *Facts) ReplacesTokens(change *api.TokenChange, found ondisk.OldTokens) bool {
	process := f.Kubelet.Process
	return change != nil && process != nil && !f.StartedBefore(change) && found.OfPods != nil && f.Now.Sub(process.StartedAt) < tokenSyncTime
}

// TokenReport returns nil until the kubelet has replaced the tokens of its pods. previous is the report that the Node has.
func (f *Facts) TokenReport(change *api.TokenChange, found ondisk.OldTokens, previous *api.TrustReport) *api.TokenReport {
	if change == nil || found.Err != nil || f.StartedBefore(change) || f.ReplacesTokens(change, found) {
		return nil
	}
	files := slices.Concat(found.Copies, found.OfPods)
	report := &api.TokenReport{Replaced: change.Replaced, At: f.ServerNow().UTC().Truncate(time.Second), Files: files[:min(len(files), maxReportedFiles)]}
	if previous.HasReplaced(change) {
		report.At = previous.Tokens.At
	}
	return report
}
