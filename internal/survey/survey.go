// Package survey gathers the facts about a node, from its files, systemd and the API server. It changes nothing.
package survey

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/credential"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/journal"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/launch"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/service"
)

const maxRereads = 3

// Surveyor says which node to look at, and how.
type Surveyor struct {
	Root        hostfs.Root
	Now         func() time.Time
	Offline     bool
	SkipCSRs    bool // do not list the cluster's CSRs to explain an overdue rotation
	NodeName    string
	RenewBefore time.Duration
	Launch      launch.Overrides
	Node        node.Options

	// Unreachable is why the API server has just failed to answer. If set, it is not waited for again.
	Unreachable error

	// AfterUpgrade also looks at the config.yaml that "kubeadm upgrade" has replaced.
	AfterUpgrade bool

	// What kubeadm's configuration file says. It counts only where the node itself does not tell,
	// since one file is often copied to every node.
	ConfiguredName, ConfiguredCertDir string
}

// Take observes the node. An error means that it could not be understood, not that it is broken.
func (s Surveyor) Take(ctx context.Context) (*diagnosis.Facts, error) {
	facts := &diagnosis.Facts{RenewBefore: s.RenewBefore, NameGiven: s.NodeName != ""}
	facts.Server = diagnosis.Server{Contact: cluster.Contact{State: cluster.NotAsked}, Accepts: map[string]cluster.Answer{}}
	if err := s.readKubelet(ctx, facts); err != nil {
		return nil, err
	}
	facts.Name, facts.Now, facts.ManagedBy = facts.Kubelet.NodeName, s.Now(), facts.Kubelet.ManagedBy
	if facts.ManagedBy == "" && facts.Kubelet.Kubeconfig == "" {
		facts.ManagedBy = "it is standalone, with no --kubeconfig"
	}
	if facts.ManagedBy != "" {
		return facts, nil
	}

	snapshot, err := s.readSteady(facts.Kubelet.Settings)
	if err != nil {
		return nil, err
	}
	if snapshot.Kubeconfig.Form == node.Foreign {
		facts.ManagedBy = snapshot.Kubeconfig.Path + " uses a token or a credential plugin"
		return facts, nil
	}
	facts.Node, facts.Now = snapshot, s.Now()
	if facts.Name, err = s.nodeName(facts); err != nil {
		return nil, err
	}
	if facts.Journal, err = (journal.Folder{Root: s.Root}).Journal(); err != nil {
		return nil, err
	}

	if facts.ControlPlane, err = readControlPlane(s.Root, facts); err != nil {
		return nil, err
	}
	if err := s.judge(ctx, facts); err != nil {
		return nil, err
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, context.Cause(ctx)
	}
	return facts, nil
}

// judge has the API server's say on the credentials. One that hangs leaves time to go on without it.
func (s Surveyor) judge(ctx context.Context, facts *diagnosis.Facts) error {
	if deadline, bounded := ctx.Deadline(); bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	if s.Unreachable != nil {
		facts.Server.Contact = cluster.Contact{State: cluster.Unreachable, Err: s.Unreachable}
	}
	s.askAboutCredentials(ctx, facts)
	if facts.Best() == nil {
		if err := s.searchArchive(ctx, facts); err != nil {
			return err
		}
	}
	s.askAboutBootstrap(ctx, facts)
	return nil
}

// Preview returns the facts as they would be after the edits.
func (s Surveyor) Preview(ctx context.Context, facts *diagnosis.Facts, edits []change.Edit) (*diagnosis.Facts, error) {
	view, err := change.Preview(s.Root, edits)
	if err != nil {
		return nil, err
	}
	after := *facts
	after.Now, after.Server.Accepts = s.Now(), maps.Clone(facts.Server.Accepts)
	if after.Node, err = node.Read(view, facts.Kubelet.Settings, s.Node); err != nil {
		return nil, err
	}
	if after.ControlPlane, err = readControlPlane(view, &after); err != nil {
		return nil, err
	}
	for _, found := range []*node.Credential{&after.Node.Kubeconfig.Credential, after.NextStart().Credential} {
		if found != nil {
			s.Ask(ctx, &after, found.Pair)
		}
	}
	s.askAboutBootstrap(ctx, &after)
	return &after, nil
}

// Revisit reads the files again and gives an absent API server another try. What the server has
// accepted stands, which makes this much cheaper than Take.
func (s Surveyor) Revisit(ctx context.Context, facts *diagnosis.Facts) (*diagnosis.Facts, error) {
	again := *facts
	if !facts.Server.Reachable() {
		again.Server.Contact = cluster.Contact{State: cluster.NotAsked}
	}
	return s.Preview(ctx, &again, nil)
}

func readControlPlane(root hostfs.Root, facts *diagnosis.Facts) (diagnosis.ControlPlane, error) {
	if !facts.Node.ControlPlane {
		return diagnosis.ControlPlane{}, nil
	}
	inventory, err := controlplane.Read(root, facts.Node.PKIDir)
	return diagnosis.ControlPlane{
		Inventory:    inventory,
		SignsNothing: facts.Node.CA == nil && controlplane.SignsNothing(root, facts.Kubelet.StaticPodPath),
	}, err
}

func (s Surveyor) readKubelet(ctx context.Context, facts *diagnosis.Facts) error {
	unit, err := service.Connect(ctx, s.Root)
	switch {
	case err == nil:
		defer unit.Close()
		status, err := unit.Status(ctx)
		if err != nil {
			return err
		}
		facts.Unit = &status
	case !errors.Is(err, service.ErrNoManager):
		return err
	}
	if facts.Kubelet, err = launch.Read(ctx, s.Root, unit, s.Launch); err != nil {
		return err
	}
	if s.AfterUpgrade {
		facts.BeforeUpgrade = s.beforeUpgrade(ctx, unit)
	}
	assumed := slices.ContainsFunc(facts.Kubelet.Warnings, func(w launch.Warning) bool { return w.Kind == launch.Assumed })
	if assumed && s.Launch.KubeletCertDir == "" && s.ConfiguredCertDir != "" {
		facts.Kubelet.CertDir = s.ConfiguredCertDir
	}
	return nil
}

// readSteady reads again if the kubelet rotated while the files were being read.
func (s Surveyor) readSteady(kubelet launch.Settings) (*node.Snapshot, error) {
	for attempt := 1; ; attempt++ {
		snapshot, err := node.Read(s.Root, kubelet, s.Node)
		if err != nil || attempt == maxRereads || Unchanged(s.Root, snapshot) == nil {
			return snapshot, err
		}
	}
}

// Unchanged returns change.ErrStale if the kubelet, or anyone, has changed its files since the snapshot.
func Unchanged(root hostfs.Root, snapshot *node.Snapshot) error {
	for _, file := range snapshot.Watched() {
		if err := change.Expect(root, file.Path, file.Entry); err != nil {
			return err
		}
	}
	return nil
}

// searchArchive looks among the older dated files for one that still works.
func (s Surveyor) searchArchive(ctx context.Context, facts *diagnosis.Facts) error {
	const maxQuestions = 8
	store := &facts.Node.Store
	err := store.ReadArchive(s.Root, func(pair *credential.Pair) bool {
		standing := facts.Judge(pair)
		return standing.Holds() || standing == diagnosis.Early
	})
	if err != nil {
		return fmt.Errorf("cannot look for an older certificate: %w", err)
	}
	for range maxQuestions {
		next := archived(facts, diagnosis.Usable)
		if next == nil {
			next = archived(facts, diagnosis.Doubtful)
		}
		if next == nil || s.Ask(ctx, facts, next) != cluster.No {
			break
		}
	}
	return nil
}

func archived(facts *diagnosis.Facts, standing diagnosis.Standing) *credential.Pair {
	for _, old := range facts.Node.Store.Archive {
		if facts.Judge(old.Pair) == standing {
			return old.Pair
		}
	}
	return nil
}
