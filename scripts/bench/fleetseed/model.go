package main

import (
	"context"
	"crypto/sha256"
	"crypto/x509/pkix"
	"fmt"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

const (
	csrsPerNode   = 10
	imagesPerNode = 20
)

// model is one node's objects, as the API server returned them.
type model struct {
	node *corev1.Node
	csr  *certificatesv1.CertificateSigningRequest
	ca   *testpki.CA
	now  time.Time
}

func newModel(ctx context.Context, config *rest.Config) (*model, error) {
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	m := &model{ca: testpki.NewCA(testpki.Spec{KeyType: testpki.RSA}), now: time.Now()}
	nodes := clientset.CoreV1().Nodes()
	if _, err := nodes.Create(ctx, m.sampleNode(), metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	report := api.NodeReport{
		Rotation: new(true), NotBefore: m.now.Add(-300 * testpki.Day),
		Expires: m.now.Add(65 * testpki.Day), NextStartExpires: m.now.Add(65 * testpki.Day),
	}
	report.Protected, report.Version = true, "v1.0.0"
	report.Limit = api.Limit{Time: m.now.Add(9 * testpki.Year), Cause: api.LimitCA, Certificate: "ca", File: "/etc/kubernetes/pki/ca.crt"}
	report.Certificates = map[string]time.Time{api.KubeletServing: report.Expires, "kubelet-client-ca": report.Limit.Time, "kubelet.conf/ca": report.Limit.Time}
	patch, err := api.TimerUpdate{NodeReport: report}.Patch(&corev1.Node{}, m.now)
	if err != nil {
		return nil, err
	}
	if m.node, err = nodes.PatchStatus(ctx, "model", patch); err != nil {
		return nil, err
	}
	if err := nodes.Delete(ctx, "model", metav1.DeleteOptions{}); err != nil {
		return nil, err
	}
	m.csr, err = clientset.CertificatesV1().CertificateSigningRequests().Create(ctx, &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "csr-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: requestFor("model"), SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName,
			Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
		},
	}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return m, err
}

func (m *model) sampleNode() *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "model", Labels: map[string]string{
		corev1.LabelHostname: "model", corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
	}}}
	for kind, status := range map[corev1.NodeConditionType]corev1.ConditionStatus{
		corev1.NodeReady: "True", corev1.NodeMemoryPressure: "False", corev1.NodeDiskPressure: "False", corev1.NodePIDPressure: "False",
	} {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{
			Type: kind, Status: status, Reason: "Kubelet" + string(kind), Message: "the kubelet is posting its status",
			LastHeartbeatTime: metav1.NewTime(m.now), LastTransitionTime: metav1.NewTime(m.now),
		})
	}
	for i := range imagesPerNode {
		name := fmt.Sprintf("images.example/team/service-%d", i)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
			Names: []string{fmt.Sprintf("%s@sha256:%x", name, sha256.Sum256([]byte(name))), name + ":v1.2.3"}, SizeBytes: 50 << 20,
		})
	}
	return node
}

// copyFor returns a node's objects by their keys in etcd. Its oldest CSR has a certificate, and the
// rest are Pending. One node in ten asks with a token, so that its name must be parsed from the request.
func (m *model) copyFor(index, csrs int) map[string]runtime.Object {
	name := fmt.Sprintf("node-%05d", index)
	node := m.node.DeepCopy()
	node.Name, node.UID, node.ResourceVersion = name, types.UID("uid-"+name), ""
	objects := map[string]runtime.Object{
		"minions/" + name: node,
		"leases/kube-node-lease/" + name: &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: corev1.NamespaceNodeLease},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: &name, RenewTime: new(metav1.NewMicroTime(m.now))},
		},
	}
	for i := range csrs {
		csr := m.csr.DeepCopy()
		csr.Name = fmt.Sprintf("csr-%d-%05d", i, index)
		csr.CreationTimestamp = metav1.NewTime(m.now.Add(time.Duration(i-csrsPerNode) * 15 * time.Minute))
		csr.Spec.Request, csr.Spec.Username = requestFor(name), "system:node:"+name
		if index%10 == 0 {
			csr.Spec.Username = "system:bootstrap:abcdef"
		}
		if i == 0 {
			csr.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{Type: certificatesv1.CertificateApproved, Status: "True"}}
			csr.Status.Certificate = m.ca.Issue(testpki.Node(name, m.now, m.now.Add(testpki.Year))).CertPEM()
		}
		objects["certificatesigningrequests/"+csr.Name] = csr
	}
	return objects
}

func requestFor(node string) []byte {
	subject := &pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}}
	request, err := cert.MakeCSR(testpki.NewKey(testpki.ECDSA), subject, nil, nil)
	if err != nil {
		panic(err) // only the system's randomness can fail
	}
	return request
}
