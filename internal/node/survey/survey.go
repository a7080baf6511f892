// Package survey gathers the facts about a node, from its files, systemd and the API server. It changes nothing.
package survey

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/launch"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const maxRereads = 3

// Surveyor says which node to look at, and how.
type Surveyor struct {
	Root        hostfs.Root
	Now         func() time.Time
	Offline     bool
	SkipCSRs    bool // do not list the cluster's CSRs to explain an overdue rotation
	Thorough    bool // also look for what only a report needs, such as the static pods' health; it includes Connections
	Connections bool // examine the control plane's connections, which only a run that may repair them needs
	NodeName    string
	RenewBefore time.Duration
	Launch      launch.Overrides
	Node        ondisk.Options

	// Unreachable is the error from a recent failure to reach the API server. If it is set, the survey does not wait
	// for the server again.
	Unreachable error

	// NewNames are names that the API server's certificate must list, besides those that the cluster calls for.
	NewNames []string

	// AfterUpgrade also looks at the config.yaml that "kubeadm upgrade" has replaced.
	AfterUpgrade bool

	// ConfiguredName and ConfiguredCertDir come from kubeadm's configuration file. They are used only if the node
	// itself gives no answer, because the same file is often copied to every node.
	ConfiguredName, ConfiguredCertDir string
	// ConfiguredValidity is that file's certificateValidityPeriod. As in kubeadm, it overrides the cluster's setting.
	ConfiguredValidity time.Duration
}

// Take observes the node. An error means that the node could not be examined, not that it is broken. The exception is
// a *diagnosis.FindingError.
func (s Surveyor) Take(ctx context.Context) (*diagnosis.Facts, error) {
	direct, err := s.takeVerified(ctx)
	if err != nil || direct.Server.State != kube.Unreachable || direct.Node.Moved {
		return direct, err
	}
	// The address in kubelet.conf is unreachable, but the API server may answer at another address.
	given := s.Node.APIServer
	for _, other := range detours(direct, given) {
		s.Node.APIServer, s.Node.Detour = other, true
		facts, err := s.takeVerified(ctx)
		if err != nil {
			return nil, err
		}
		// Report a problem with the address that the operator gave. Skip a stored address that fails, because it may
		// no longer exist.
		if other == given || facts.Server.Reachable() {
			facts.Bypassed = direct.ServerFinding()
			return facts, nil
		}
	}
	return direct, nil
}

// detours lists other addresses of the API server: the one that the operator gave, or else those stored with the
// recovery token if the node needs that token now.
func detours(direct *diagnosis.Facts, given string) []string {
	switch {
	case given != "" && given != direct.Node.Endpoint.Server:
		return []string{given}
	case direct.Node.Kubeconfig.Err == nil && direct.Best() == nil && direct.CanRecover():
		return direct.RecoveryToken().Servers
	}
	return nil
}

func (s Surveyor) takeVerified(ctx context.Context) (*diagnosis.Facts, error) {
	facts, err := s.take(ctx)
	if err != nil {
		return nil, err
	}
	return s.withAnnouncedCAs(ctx, facts), nil
}

func (s Surveyor) take(ctx context.Context) (*diagnosis.Facts, error) {
	facts := &diagnosis.Facts{Offline: s.Offline, RenewBefore: s.RenewBefore, Machine: diagnosis.Machine{NameGiven: s.NodeName != ""}}
	facts.Server = diagnosis.Server{Contact: kube.Contact{State: kube.NotAsked}, Accepts: map[string]kube.Answer{}}
	var inventory inventoryRead
	if usual := cmp.Or(s.Node.PKIDir, ondisk.DefaultPKIDir); s.Root.Exists(filepath.Join(usual, constants.APIServerCertName)) {
		inventory = startInventory(s.Root, usual)
	}
	if err := s.readKubelet(ctx, facts); err != nil {
		return nil, err
	}
	facts.Name, facts.Now, facts.ManagedBy = facts.Kubelet.NodeName, s.Now(), facts.Kubelet.ManagedBy
	if facts.ManagedBy == "" && facts.Kubelet.Kubeconfig == "" {
		if err := s.takeStandalone(ctx, facts); err != nil {
			return nil, err
		}
	}
	if facts.ManagedBy != "" {
		return facts, nil
	}

	snapshot, err := s.readSteady(facts.Kubelet.Settings)
	if err != nil {
		return nil, err
	}
	if snapshot.Kubeconfig.Form == ondisk.Foreign {
		refusal := s.refusedToken(ctx, facts, snapshot)
		if refusal == nil {
			facts.ManagedBy = snapshot.Kubeconfig.Path + " uses a token or a credential plugin"
			return facts, nil
		}
		snapshot.Kubeconfig.Credential.Err = refusal
	}
	if path := snapshot.UnknownKey(); path != "" {
		facts.ManagedBy = fmt.Sprintf("this release does not support the type of key in %s", path)
		return facts, nil
	}
	facts.Node, facts.Now = snapshot, s.Now()
	facts.ChangedInputs = changedInputs(s.Root, facts)
	if facts.Name, err = s.nodeName(facts); err != nil {
		return nil, err
	}
	if err := s.readHistory(facts, snapshot.Roots); err != nil {
		return nil, err
	}
	// Read the control plane's files while waiting for the API server.
	var controlPlane diagnosis.ControlPlane
	var reading sync.WaitGroup
	var readErr error
	kubelet, hasKubelet, now := facts.Kubelet, facts.HasKubelet(), facts.Now
	reading.Go(func() {
		if controlPlane, readErr = readControlPlane(s.Root, snapshot, kubelet, inventory); readErr == nil {
			findOutdated(s.Root, &controlPlane, kubelet, hasKubelet, now)
		}
	})
	err = s.askServer(ctx, facts)
	reading.Wait()
	if err := cmp.Or(readErr, err); err != nil {
		return nil, err
	}
	facts.ControlPlane = controlPlane
	s.readCAHistory(facts)
	if facts.Server.Node.BootID != facts.Boot.ID && proc.BootIDHidden(s.Root) {
		facts.Boot.ID = s.bootIDInJournal(ctx)
	}
	if s.Thorough && facts.Node.ControlPlane {
		facts.ControlPlane.Copies = controlPlane.StaleCopies(s.Root)
		findChangedPodInputs(s.Root, &facts.ControlPlane, facts.Now)
		s.askAboutOldPods(ctx, facts)
	}
	if s.Thorough {
		facts.ExposedKeys = exposedKeys(s.Root, facts)
		s.lookAtStaticPods(ctx, facts)
	}
	if s.Thorough && !s.Offline {
		s.lookAtReloading(ctx, facts)
	}
	s.lookAtStore(facts)
	if facts.Stopped() || s.Thorough {
		s.explainExit(ctx, facts)
	}
	s.askAboutControlPlane(ctx, facts)
	s.askAboutLeaders(ctx, facts)
	s.lookAtServing(ctx, facts)
	s.lookAtLoopback(ctx, facts)
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, context.Cause(ctx)
	}
	return facts, nil
}

// readHistory reads what earlier runs have stored for the installation that trusts these CAs.
func (s Surveyor) readHistory(facts *diagnosis.Facts, cas pki.Bundle) (err error) {
	facts.Boot = proc.ReadBoot(s.Root)
	if facts.Installation, err = ledger.Identify(s.Root, cas); err != nil {
		return remedy.With(err, "run this as root, or move that file away if it is damaged")
	}
	facts.Ledger, err = ledger.Ledger{Root: s.Root}.State(facts.Installation)
	return err
}

// RetryWait is how long a kubelet may take to report again after the API server is back. Its request may take ten
// seconds to time out, and it waits up to seven more before the next.
const RetryWait = 18 * time.Second

// TakeForVerdict is like Take, but for a result that may trigger an alert. It gives a kubelet that is new or not
// reporting time to report, and a static pod time to start. Each wait uses at most half of the time left in ctx.
func (s Surveyor) TakeForVerdict(ctx context.Context) (*diagnosis.Facts, error) {
	s.Thorough = true
	facts, err := s.awaitKubelet(ctx)
	if err != nil || !facts.PodsSettling() || !facts.Works() {
		return facts, err
	}
	waiting, cancel := poll.Within(ctx, RetryWait, 0.5)
	defer cancel()
	_ = wait.PollUntilContextCancel(waiting, time.Second, false, func(context.Context) (bool, error) { // running out of time is not an error
		facts, err = s.Take(ctx)
		return err != nil || !facts.PodsSettling(), nil
	})
	return facts, err
}

func (s Surveyor) awaitKubelet(ctx context.Context) (*diagnosis.Facts, error) {
	facts, err := s.Take(ctx)
	if err == nil && facts.Node != nil && (facts.Starting() || facts.YetToReport()) {
		return s.AwaitStart(ctx, facts), nil
	}
	pending := func() bool { return err == nil && facts.Node != nil && facts.MayRetry() }
	if !pending() {
		return facts, err
	}
	began := time.Now()
	waiting, cancel := poll.Within(ctx, RetryWait, 0.5)
	defer cancel()
	_ = poll.Until(waiting, func() (bool, error) { // running out of time is not an error
		facts, err = s.Take(ctx)
		return !pending(), nil
	})
	if pending() {
		facts.StaysSilent = time.Since(began) >= RetryWait
	}
	return facts, err
}

// readSteady reads again if the kubelet rotated while the files were being read.
func (s Surveyor) readSteady(kubelet launch.Settings) (*ondisk.Snapshot, error) {
	for attempt := 1; ; attempt++ {
		snapshot, err := ondisk.Read(s.Root, kubelet, s.Node)
		if err != nil || attempt == maxRereads || Unchanged(s.Root, snapshot) == nil {
			return snapshot, err
		}
	}
}

// Unchanged returns change.ErrStale if the kubelet, or anyone, has changed its files since the snapshot.
// The snapshot is nil on an etcd host, whose kubelet has no such files.
func Unchanged(root hostfs.Root, snapshot *ondisk.Snapshot) error {
	if snapshot == nil {
		return nil
	}
	for _, file := range snapshot.Watched() {
		if err := change.Expect(root, file.Path, file.Entry); err != nil {
			return err
		}
	}
	return nil
}
