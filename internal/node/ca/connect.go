package ca

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	certutil "k8s.io/client-go/util/cert"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane/staticpod"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/issue"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/survey"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// tokenAudience makes the tokens of a test useless: no server accepts a token for this audience.
const tokenAudience = probeUser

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
		return nil, remedy.With(fmt.Errorf("the control-plane nodes cannot be determined: %w", err), "to see why:  kubeadm-finalize status")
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
		return nil, errors.New("this node's kubelet has no client certificate with which to submit a CSR")
	}
	signer := issue.CSR{Endpoint: c.facts.Node.Endpoint, Identity: kube.Identity{Pair: best.Pair}, Now: c.surveyor.Now, Requester: label, Say: func(string) {}}
	issued, err := signer.Issue(ctx, pki.Request{Subject: pki.NodeSubject(c.facts.Name), Key: best.Pair.Key()})
	if err != nil {
		return nil, err
	}
	return certutil.ParseCertsPEM(issued)
}

func (c realCluster) List(ctx context.Context, path string, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	page := &unstructured.UnstructuredList{}
	result := c.API().Discovery().RESTClient().Get().AbsPath(path).Param("limit", fmt.Sprint(options.Limit)).Param("continue", options.Continue).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	reply, _ := result.Raw() // the error is the one above
	return page, page.UnmarshalJSON(reply)
}

// asAdminAt asks one API server, which it verifies with this node's ca.crt.
func asAdminAt[T any](c realCluster, url string, question func(kubernetes.Interface) (T, error)) (T, error) {
	endpoint := kube.Endpoint{Server: url, CA: pki.EncodeChain(c.facts.ControlPlane.CA(pki.ClusterCA).Chain)}
	return kube.Ask(endpoint, c.Identity, c.surveyor.Now, func(client *kube.Client) (T, error) { return question(client.API()) })
}

func (c realCluster) ProbeToken(ctx context.Context, url string, key *pki.Pair) (signer string, _ kube.Answer, _ error) {
	answer, err := asAdminAt(c, url, func(cluster kubernetes.Interface) (kube.Answer, error) {
		issued, err := kube.IssueToken(ctx, cluster, tokenAudience)
		if err != nil {
			return kube.Unknown, err
		}
		signer = strings.Join(pki.SignersIn([]byte(issued)), "")
		token, err := pki.Resign(issued, key)
		if err != nil {
			return kube.Unknown, err
		}
		review, err := kube.ReviewToken(ctx, cluster, token, tokenAudience)
		if err != nil {
			return kube.Unknown, err
		}
		return answerOf(review.Authenticated), nil
	})
	return signer, answer, err
}

func (c realCluster) StaleTokenRequests(ctx context.Context, url string) (int, error) {
	return asAdminAt(c, url, func(cluster kubernetes.Interface) (int, error) {
		count, _, err := kube.Metric(ctx, cluster, "serviceaccount_stale_tokens_total")
		return int(count), err
	})
}

func (c realCluster) EtcdURLs(ctx context.Context) (map[string]string, error) {
	return staticpod.EtcdURLs(ctx, c.surveyor, c.facts)
}

func (c realCluster) Accepts(ctx context.Context, server server, client *pki.Pair) (kube.Answer, error) {
	roots := func(name string) []byte { return pki.EncodeChain(c.facts.ControlPlane.CA(name).Chain) }
	var err error
	switch server.kind {
	case apiServer:
		return c.Probe(ctx, server.url, c.facts.ControlPlane.CA(pki.ClusterCA).Chain, client)
	case frontProxy:
		err = kube.Use(kube.Endpoint{Server: server.url, CA: roots(pki.ClusterCA)}, kube.Identity{Pair: client}, c.surveyor.Now, func(proxy *kube.Client) error {
			return proxy.API().Discovery().RESTClient().Get().AbsPath("/version").SetHeader("X-Remote-User", probeUser).Do(ctx).Error()
		})
		if err == nil || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
			return answerOf(!apierrors.IsUnauthorized(err)), nil
		}
	case etcdMember:
		// etcd refuses by ending the connection, so a member that is down gives the same answer. The caller tells them apart.
		_, err = (&controlplane.EtcdClient{CA: roots(pki.EtcdCA), Pair: client, Now: c.surveyor.Now}).Members(ctx, server.url)
		if err == nil || status.Code(err) == codes.Unavailable {
			return answerOf(err == nil), nil
		}
	case kubeletServer:
		own := &tls.Certificate{Certificate: [][]byte{client.Leaf().Raw}, PrivateKey: client.Key()}
		var code int
		code, _, err = kube.Get(ctx, server.url+"/healthz", &tls.Config{
			InsecureSkipVerify:   true, // most kubelets sign their own certificate, and the request contains no secret
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own, nil },
		})
		if err == nil {
			return answerOf(code != http.StatusUnauthorized), nil
		}
	}
	return kube.Unknown, err
}

func answerOf(yes bool) kube.Answer {
	if yes {
		return kube.Yes
	}
	return kube.No
}
