package ca

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	certutil "k8s.io/client-go/util/cert"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	"k8s.io/utils/ptr"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane/staticpod"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Cluster is an administrator's connection to the cluster from a control-plane node.
type Cluster interface {
	API() kubernetes.Interface
	// ControlPlanes returns the machines of the control plane, including those whose Node is missing or has no role
	// label.
	ControlPlanes(context.Context) ([]staticpod.Member, error)
	// Probe asks one API server whether it accepts a client certificate. It verifies the server with roots only.
	Probe(ctx context.Context, url string, roots pki.Bundle, client *pki.Pair) (kube.Answer, error)
	// ProbeToken asks one API server for a token, and then whether it accepts the same token if key has signed it. It
	// also returns the ID of the key with which the server itself signs.
	ProbeToken(ctx context.Context, url string, key *pki.Pair) (signer string, accepted kube.Answer, err error)
	// StaleTokenRequests returns how many requests to one API server had a token that the kubelet had already replaced.
	StaleTokenRequests(ctx context.Context, url string) (int, error)
	// EtcdURLs returns the address of each etcd member, by its name.
	EtcdURLs(context.Context) (map[string]string, error)
	// Accepts asks a server whether it authenticates a client certificate.
	Accepts(ctx context.Context, server server, client *pki.Pair) (kube.Answer, error)
	// TestCSR asks the cluster's signer for another certificate for the kubelet's key. Calls with the same label share
	// one CSR.
	TestCSR(ctx context.Context, label string) (pki.Bundle, error)
	// List returns one page of the objects at an API path, for types that client-go does not have.
	List(ctx context.Context, path string, options metav1.ListOptions) (*unstructured.UnstructuredList, error)
	Close()
}

// eachObject visits the objects at an API path. A path that the cluster does not serve has no objects.
func eachObject(ctx context.Context, cluster Cluster, path string, visit func(*unstructured.Unstructured)) error {
	err := kube.Each(ctx, func(ctx context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
		return cluster.List(ctx, path, options)
	}, kube.All, visit)
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("%s cannot be listed: %w", path, err)
	}
	return nil
}

// clusterAPIMachine is the annotation that Cluster API puts on its Nodes.
const clusterAPIMachine = "cluster.x-k8s.io/machine"

// member is a Node, or a control-plane machine that has no Node. Each node writes its own report, so a report may be
// false. A false report can delay a rotation. No code may grant trust because of a report.
type member struct {
	name                string
	controlPlane, ready bool
	lacksNode           bool
	underClusterAPI     bool
	joined              time.Time
	report              *api.TrustReport // nil if the node has not reported
	// needsHelp says why a worker will not follow a rotation by itself, or is "".
	needsHelp  string
	kubeletURL string
}

func (m member) position() api.Position {
	if m.report == nil {
		return api.Position{}
	}
	return m.report.Position
}

// in returns the member's position in the rotation r. A member that has not started r counts as having completed
// StageNone.
func (m member) in(r *rotation) api.Position {
	if position := m.position(); position.Rotation == r.Rotation {
		return position
	}
	return api.Position{Done: true}
}

// expiryOf returns when the member's copy of the CA certificate expires, or zero if it has reported no copy.
func (m member) expiryOf(ca *x509.Certificate) (latest time.Time) {
	if m.report != nil {
		for _, held := range m.report.CAs {
			if held.KeyHash == pki.KeyHash(ca) && held.Expires.After(latest) {
				latest = held.Expires
			}
		}
	}
	return latest
}

// view is a snapshot of the cluster's nodes and its announcement.
type view struct {
	members   []member
	announced *api.Announcement // nil if there is none
}

func observe(ctx context.Context, cluster Cluster) (seen view, err error) {
	controlPlanes, err := cluster.ControlPlanes(ctx)
	if err != nil {
		return seen, err
	}
	core := cluster.API().CoreV1()
	err = kube.Each(ctx, core.Nodes().List, kube.All, func(node *corev1.Node) {
		controlPlane := slices.ContainsFunc(controlPlanes, func(m staticpod.Member) bool { return m.Name == node.Name })
		ready := api.ConditionOf(node, corev1.NodeReady)
		report := api.TrustReportIn(node.Annotations)
		if report != nil && report.BootID != "" && report.BootID != node.Status.NodeInfo.BootID {
			report = nil
		}
		seen.members = append(seen.members, member{
			name: node.Name, controlPlane: controlPlane, joined: node.CreationTimestamp.Time, underClusterAPI: node.Annotations[clusterAPIMachine] != "",
			// A kubelet that reports to the API server can follow a rotation, even if its Node is NotReady.
			ready:  ready != nil && ready.Status != corev1.ConditionUnknown,
			report: report, needsHelp: whyItNeedsHelp(node), kubeletURL: kubeletURLOf(node),
		})
	})
	if err != nil {
		return seen, fmt.Errorf("the Nodes cannot be listed: %w", err)
	}
	for _, machine := range controlPlanes {
		if !seen.member(machine.Name).controlPlane {
			seen.members = append(seen.members, member{name: machine.Name, controlPlane: true, lacksNode: true})
		}
	}
	info, err := core.ConfigMaps(metav1.NamespacePublic).Get(ctx, bootstrapapi.ConfigMapClusterInfo, metav1.GetOptions{})
	if err != nil {
		return seen, remedy.With(fmt.Errorf("kube-public/cluster-info cannot be read: %w", err), "if the ConfigMap is missing, create it:  kubeadm init phase bootstrap-token")
	}
	seen.announced, err = api.AnnouncementIn(info.Data)
	return seen, remedy.With(err, "restore or remove that key of the ConfigMap:  kubectl -n kube-public edit configmap cluster-info")
}

// whyItNeedsHelp goes by the reports of the timer and the agent. Releases that cannot follow every kind of rotation have
// no timer's report, and their agents report no dates of other certificates.
func whyItNeedsHelp(node *corev1.Node) string {
	timer, _ := api.TimerReportIn(node.Annotations) // a damaged report counts as none
	agent, _ := api.PublishedOn(node)
	switch system := node.Status.NodeInfo.OperatingSystem; {
	case system != "" && system != "linux":
		return "cannot run kubeadm-finalize, because they do not run Linux"
	case timer != nil && timer.Protected, agent != nil && agent.Certificates != nil && ptr.Deref(agent.LeaseNamespace, "") != "":
		return ""
	case timer == nil && agent != nil && agent.Certificates == nil:
		return "run an agent of an earlier release, which cannot follow every step"
	}
	return "have no working timer, or the timer of an earlier release"
}

func kubeletURLOf(node *corev1.Node) string {
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP && net.ParseIP(address.Address) != nil {
			return "https://" + net.JoinHostPort(address.Address, fmt.Sprint(node.Status.DaemonEndpoints.KubeletEndpoint.Port))
		}
	}
	return ""
}

// lastMove returns the latest move of any control-plane node.
func (v view) lastMove() (last api.Move) {
	for _, m := range v.controlPlanes() {
		if m.report != nil && m.report.Move.Number > last.Number {
			last = m.report.Move
		}
	}
	return last
}

// rotating returns the control-plane nodes that report a rotation in progress.
func (v view) rotating() []member {
	return slices.DeleteFunc(v.controlPlanes(), func(m member) bool { return !m.position().UnderWay() })
}

func (v view) othersRotating(self string) []member {
	return slices.DeleteFunc(v.rotating(), func(m member) bool { return m.name == self })
}

// hasOvertaken reports whether the cluster has passed a point of no return that this node's rotation has not reached,
// and returns the stage that the node must go to. That happens if the node's files are restored from a backup.
func (v view) hasOvertaken(r *rotation, now time.Time) (api.Stage, bool) {
	ca, a := r.of(pki.ClusterCA), v.announced
	switch {
	case ca == nil || a == nil:
	case r.Stage < api.StageFinish && !a.UnderWay() && pki.SameCA(a.CAs[0], ca.New.cert()) && slices.Contains(a.Retired, pki.KeyHash(ca.Old.cert())):
		return api.StageFinish, true
	case r.Stage > api.StagePrepare && !r.expired(now, names...) && slices.Contains(a.AbandonedFor(ca.Old.Certificate), pki.KeyHash(ca.New.cert())):
		return api.StagePrepare, true
	}
	return r.Stage, false
}

func (v view) controlPlanes() []member {
	return slices.DeleteFunc(slices.Clone(v.members), func(m member) bool { return !m.controlPlane })
}

func (v view) workers() []member {
	return slices.DeleteFunc(slices.Clone(v.members), func(m member) bool { return m.controlPlane })
}

func (v view) member(name string) member {
	if at := slices.IndexFunc(v.members, func(m member) bool { return m.name == name }); at >= 0 {
		return v.members[at]
	}
	return member{name: name}
}

// underClusterAPI reports whether Cluster API creates this cluster's machines. It gives each new machine the CAs that
// it keeps in its management cluster.
func (v view) underClusterAPI() bool {
	return slices.ContainsFunc(v.members, func(m member) bool { return m.underClusterAPI })
}

// allAt reports whether every control-plane node has completed the rotation's current stage. After a restore, a node at
// another stage can count too. Otherwise the workers would never be told what the next move waits for.
func (v view) allAt(r *rotation) bool {
	a, forward := v.announced, r.From < r.Stage
	// A node that is one stage ahead counts if the cluster has lost the announcement of this stage. Below the stage
	// "trust", going back announces that the new key is given up, so that must wait for every node.
	lost := (a == nil || !a.UnderWay() || a.Stage < r.Stage) && (forward || r.Stage >= api.StageTrust) || forward && a.Since.IsZero()
	// A node at an earlier stage counts if the workers have yet to return to the old CA, with which it signs too.
	returning := !forward && r.Stage == api.StageTrust && a != nil && a.Stage > r.Stage
	return !slices.ContainsFunc(v.controlPlanes(), func(m member) bool {
		switch position := m.in(r); {
		case position.Stage == r.Stage:
			return !position.Done
		case position.Stage < r.Stage:
			return !returning || position != m.position() && m.position().UnderWay() // it is in a different rotation
		default:
			return !lost || position.Stage != r.Stage+1
		}
	})
}

// outOfStep describes each control-plane node that prevents this node from entering a stage. No two control-plane nodes
// may move more than one stage apart.
func (v view) outOfStep(self string, r *rotation, to api.Stage) (behind []string) {
	for _, peer := range v.controlPlanes() {
		switch position := peer.in(r); {
		case peer.name == self:
		case peer.lacksNode:
			behind = append(behind, peer.name+" "+withoutNode)
		case peer.position().UnderWay() && position.Rotation == "":
			behind = append(behind, fmt.Sprintf("%s has started a different rotation", peer.name))
		// This node moves toward the peer, or the peer has completed this node's stage.
		case cmp.Compare(position.Stage, r.Stage) == cmp.Compare(to, r.Stage) || position.Stage == r.Stage && position.Done:
		// No node can have gone beyond a stage that this node has never completed.
		case position.Stage == r.Stage && r.undoes(to):
		case position.Rotation == "":
			behind = append(behind, fmt.Sprintf("%s has not started the rotation", peer.name))
		case !position.Done:
			behind = append(behind, fmt.Sprintf("%s has not finished the stage %q", peer.name, position.Stage))
		default:
			behind = append(behind, fmt.Sprintf("%s is at the stage %q", peer.name, position.Stage))
		}
	}
	return behind
}

// withoutNode describes a machine whose stage is unknown, because it has no Node to report on.
const withoutNode = "is listed as an etcd member or API server, but has no control-plane Node (register and label its Node; remove its etcd member only if the machine no longer exists)"

// namespacesLacking lists the namespaces in which a new pod would not get all of the CAs.
func namespacesLacking(ctx context.Context, cluster kubernetes.Interface, cas pki.Bundle) (lacking []string, err error) {
	list := kube.Named(cluster.CoreV1().ConfigMaps(metav1.NamespaceAll).List, kube.RootCAConfigMap)
	err = kube.Each(ctx, list, kube.All, func(found *corev1.ConfigMap) {
		if found.Name == kube.RootCAConfigMap && !holdsAll(found.Data["ca.crt"], cas) {
			lacking = append(lacking, found.Namespace)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("the ConfigMaps %s cannot be listed: %w", kube.RootCAConfigMap, err)
	}
	return lacking, nil
}

// holdsAll reports whether the PEM text contains each CA, or a certificate for the same CA that expires later.
func holdsAll(text string, cas pki.Bundle) bool {
	held, _ := certutil.ParseCertsPEM([]byte(text)) // damaged text counts as no certificates
	report := &api.TrustReport{CAs: api.Held(held)}
	return !slices.ContainsFunc(cas, func(ca *x509.Certificate) bool { return !report.Holds(ca) })
}
