package ca

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	certutil "k8s.io/client-go/util/cert"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane/staticpod"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/issue"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Cluster is the cluster, as its administrator reaches it from a control-plane node.
type Cluster interface {
	API() kubernetes.Interface
	// ControlPlanes returns the machines of the control plane, whether or not their Nodes say so.
	ControlPlanes(context.Context) ([]staticpod.Member, error)
	// Probe asks one API server, verified by roots alone, whether it accepts a client's certificate.
	Probe(ctx context.Context, url string, roots pki.Bundle, client *pki.Pair) (kube.Answer, error)
	// TestCSR has the signer certify the kubelet's own key again. One label makes one request.
	TestCSR(ctx context.Context, label string) (pki.Bundle, error)
	// APIServices returns their list as JSON. client-go has no type for it.
	APIServices(context.Context) ([]byte, error)
	Close()
}

// Connect is the Connector of a real cluster.
func Connect(ctx context.Context, surveyor *survey.Surveyor, facts *diagnosis.Facts) (Cluster, error) {
	admin, _, err := staticpod.Connect(ctx, surveyor, facts)
	if err != nil {
		return nil, err
	}
	return realCluster{admin, facts, surveyor}, nil
}

type realCluster struct {
	*survey.Admin
	facts    *diagnosis.Facts
	surveyor *survey.Surveyor
}

func (c realCluster) ControlPlanes(ctx context.Context) ([]staticpod.Member, error) {
	etcd, err := staticpod.StackedEtcd(ctx, c.surveyor, c.facts)
	if err != nil {
		return nil, remedy.With(fmt.Errorf("the control-plane nodes cannot be determined: %w", err), "see why:  kubeadm-finalize status")
	}
	return staticpod.Members(ctx, c.API(), c.facts.Name, etcd)
}

func (c realCluster) Probe(ctx context.Context, url string, roots pki.Bundle, pair *pki.Pair) (kube.Answer, error) {
	return kube.Ask(kube.Endpoint{Server: url, CA: pki.EncodeChain(roots)}, kube.Identity{Pair: pair}, c.surveyor.Now, func(client *kube.Client) (kube.Answer, error) {
		return client.Accepts(ctx, pair.Leaf().Subject.CommonName)
	})
}

func (c realCluster) TestCSR(ctx context.Context, label string) (pki.Bundle, error) {
	best := c.facts.Best()
	if best == nil {
		return nil, errors.New("this node's kubelet has no certificate to ask with")
	}
	signer := issue.CSR{Endpoint: c.facts.Node.Endpoint, Identity: kube.Identity{Pair: best.Pair}, Now: c.surveyor.Now, Requester: label, Say: func(string) {}}
	issued, err := signer.Issue(ctx, pki.Request{Subject: pki.NodeSubject(c.facts.Name), Key: best.Pair.Key()})
	if err != nil {
		return nil, err
	}
	return certutil.ParseCertsPEM(issued)
}

func (c realCluster) APIServices(ctx context.Context) ([]byte, error) {
	return c.API().Discovery().RESTClient().Get().AbsPath("/apis/apiregistration.k8s.io/v1/apiservices").DoRaw(ctx)
}

// member is a Node, or a machine of the control plane that has none. A Node has written its report itself, which thus can hold a rotation up but grants nothing.
type member struct {
	name                string
	controlPlane, ready bool
	lacksNode           bool
	joined              time.Time
	report              *api.TrustReport // nil if it has none
	returnsUntil        time.Time
}

func (m member) position() api.Position {
	if m.report == nil {
		return api.Position{}
	}
	return m.report.Position
}

// in returns its position in one rotation, which it may not have begun.
func (m member) in(r *rotation) api.Position {
	if position := m.position(); position.Rotation == r.Rotation {
		return position
	}
	return api.Position{Done: true}
}

// expiryOf returns when its certificate of that CA expires, or zero.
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

// view is the cluster at one moment.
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
		seen.members = append(seen.members, member{
			name: node.Name, controlPlane: controlPlane, joined: node.CreationTimestamp.Time,
			// A kubelet that reports can follow, even if it says that the node is not ready.
			ready:  ready != nil && ready.Status != corev1.ConditionUnknown,
			report: api.TrustReportIn(node.Annotations), returnsUntil: api.EnrolmentIn(node.Annotations).ReturnsUntil(),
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
		return seen, remedy.With(fmt.Errorf("kube-public/cluster-info cannot be read: %w", err), "if it is missing:  kubeadm init phase bootstrap-token")
	}
	seen.announced, err = api.AnnouncementIn(info.Data)
	return seen, remedy.With(err, "restore that key, or remove it:  kubectl -n kube-public edit configmap cluster-info")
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

// allAt reports whether every control-plane node has done the rotation's stage.
func (v view) allAt(r *rotation) bool {
	return !slices.ContainsFunc(v.controlPlanes(), func(m member) bool { return m.in(r).Stage != r.Stage || !m.in(r).Done })
}

// awaitsFinish reports whether every control-plane node has finished, and the workers have not been told.
func (v view) awaitsFinish() bool {
	return v.announced != nil && v.announced.Stage == api.StageRetire &&
		!slices.ContainsFunc(v.controlPlanes(), func(m member) bool { return m.position().UnderWay() })
}

// outOfStep says which control-plane nodes keep this one from a stage. No two may be more than one stage apart.
func (v view) outOfStep(self string, r *rotation, to api.Stage) (behind []string) {
	for _, peer := range v.controlPlanes() {
		switch position := peer.in(r); {
		case peer.name == self:
		case peer.lacksNode:
			behind = append(behind, peer.name+" "+withoutNode)
		case peer.position().UnderWay() && position.Rotation == "":
			behind = append(behind, fmt.Sprintf("%s has begun another rotation", peer.name))
		case position.Stage == to || position.Stage == r.Stage && position.Done:
		case position.Rotation == "":
			behind = append(behind, fmt.Sprintf("%s has not started", peer.name))
		case !position.Done:
			behind = append(behind, fmt.Sprintf("%s has not finished the stage %q", peer.name, position.Stage))
		default:
			behind = append(behind, fmt.Sprintf("%s is at the stage %q", peer.name, position.Stage))
		}
	}
	return behind
}

// withoutNode describes a machine whose stage cannot be known.
const withoutNode = "runs etcd or an API server, but has no control-plane Node (register and label its Node, or remove its etcd member)"

const rootCAConfigMap = "kube-root-ca.crt"

// namespacesLacking lists those in which a new pod would not get all of the CAs.
func namespacesLacking(ctx context.Context, cluster kubernetes.Interface, cas pki.Bundle) (lacking []string, err error) {
	list := kube.Named(cluster.CoreV1().ConfigMaps(metav1.NamespaceAll).List, rootCAConfigMap)
	err = kube.Each(ctx, list, kube.All, func(found *corev1.ConfigMap) {
		if found.Name == rootCAConfigMap && !holdsAll(found.Data["ca.crt"], cas) {
			lacking = append(lacking, found.Namespace)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("the ConfigMaps %s cannot be listed: %w", rootCAConfigMap, err)
	}
	return lacking, nil
}

// holdsAll reports whether PEM text has each CA, or a later certificate of it.
func holdsAll(text string, cas pki.Bundle) bool {
	held, _ := certutil.ParseCertsPEM([]byte(text)) // damaged text holds none
	report := &api.TrustReport{CAs: api.Held(held)}
	return !slices.ContainsFunc(cas, func(ca *x509.Certificate) bool { return !report.Holds(ca) })
}

// podsBefore lists the pods that are given the cluster's CA, and have a container that has run since
// before a time, or at all if that is zero. Most clients read the CA only once.
func podsBefore(ctx context.Context, cluster kubernetes.Interface, since time.Time) (old []string, err error) {
	givesCA := func(volume corev1.Volume) bool {
		return volume.ConfigMap != nil && volume.ConfigMap.Name == rootCAConfigMap ||
			volume.Secret != nil && strings.Contains(volume.Secret.SecretName, "-token-") || // before 1.21
			volume.Projected != nil && slices.ContainsFunc(volume.Projected.Sources, func(source corev1.VolumeProjection) bool {
				return source.ConfigMap != nil && source.ConfigMap.Name == rootCAConfigMap
			})
	}
	runsSinceBefore := func(status corev1.ContainerStatus) bool {
		return status.State.Running != nil && (since.IsZero() || status.State.Running.StartedAt.Time.Before(since))
	}
	err = kube.Each(ctx, cluster.CoreV1().Pods(metav1.NamespaceAll).List, kube.All, func(pod *corev1.Pod) {
		if slices.ContainsFunc(pod.Spec.Volumes, givesCA) && slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), runsSinceBefore) {
			old = append(old, pod.Namespace+"/"+pod.Name)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("the pods cannot be listed: %w", err)
	}
	return old, nil
}
