package ca

// This file has the checks about what else runs in the cluster, and holds or verifies one of its CAs.

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	apiServicesPath = "/apis/apiregistration.k8s.io/v1/apiservices"

	// updateClusterAPI is the step that must follow an extension under Cluster API.
	updateClusterAPI = "Cluster API gives new machines the CAs from its management cluster. There, replace tls.crt in the Secrets " +
		"CLUSTER-ca, CLUSTER-proxy and CLUSTER-etcd with this node's ca.crt, front-proxy-ca.crt and etcd/ca.crt"
)

func (g *stageChecks) refuse(cause error, next string) {
	g.unsafe = cmp.Or(g.unsafe, remedy.With(cause, next))
}

func (g *stageChecks) checkClusterAPI() {
	if g.seen.underClusterAPI() {
		g.refuse(errors.New("Cluster API manages this cluster, and would give the old CAs to every new machine; after a rotation, no machine could be added or replaced"),
			"if the CAs expire, extend them instead:  kubeadm-finalize ca extend --out FILE\nif a key has leaked, create a new cluster with Cluster API, and move the workloads there")
	}
}

// checkKubeVIP finds a static pod through its mirror pod, so it covers every node.
func (g *stageChecks) checkKubeVIP(ctx context.Context) {
	var found []string
	err := kube.Each(ctx, g.cluster.API().CoreV1().Pods(metav1.NamespaceAll).List, kube.All, func(pod *corev1.Pod) {
		for _, container := range pod.Spec.Containers {
			variables := map[string]string{}
			for _, variable := range container.Env {
				variables[variable.Name] = variable.Value
			}
			if controlplane.RejectsChains(slices.Concat(container.Command, container.Args), variables) {
				found = append(found, pod.Namespace+"/"+pod.Name)
			}
		}
	})
	if g.note(err); found != nil {
		g.refuse(fmt.Errorf("kube-vip runs with cp_detect in %s; it would exit once the API server also sends the cross-signed CA certificate, and the virtual address would be lost", api.SomeOf(found, "pod")),
			"remove cp_detect (or --autodetectcp) from kube-vip's manifest on one node at a time, then run this again\nif kube-vip cannot find the API server without it, set kubernetes_addr in the manifest")
	}
}

// checkPodsOfLastRotation skips pods on nodes that are off, because their containers start again when the node boots.
func (g *stageChecks) checkPodsOfLastRotation(ctx context.Context, present *x509.Certificate) {
	announced := cmp.Or(g.seen.announced, g.facts.CAHistory.Kept)
	if announced == nil || len(announced.Endorsements.EndorsementsOf(present, g.now())) == 0 {
		return
	}
	old, err := kube.PodsBefore(ctx, g.cluster.API(), announced.Since)
	old = slices.DeleteFunc(old, func(pod kube.OldPod) bool {
		return slices.ContainsFunc(g.seen.members, func(m member) bool { return m.name == pod.Node && !m.ready })
	})
	if g.note(err); len(old) > 0 {
		g.refuse(fmt.Errorf("these pods may trust only the CA from before the last rotation, and another rotation would cut them off from the API server: %s", api.SomeOf(kube.NamesOf(old), "pod")),
			"restart those pods, for example with \"kubectl rollout restart\", then run this again\nto list all of them:  kubeadm-finalize ca status")
	}
}

// bundlePaths says where the objects with a caBundle are, and where that field is in each. An object that has a list
// of webhooks has the field in each webhook.
var bundlePaths = map[string][]string{
	"/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations":   {"clientConfig", "caBundle"},
	"/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations": {"clientConfig", "caBundle"},
	"/apis/apiextensions.k8s.io/v1/customresourcedefinitions":               {"spec", "conversion", "webhook", "clientConfig", "caBundle"},
	apiServicesPath: {"spec", "caBundle"},
}

// oldBundles lists the objects whose caBundle holds an earlier CA certificate of the cluster, and lacks a current one.
func oldBundles(ctx context.Context, cluster Cluster, a *api.Announcement) (old []string, err error) {
	for resource, field := range bundlePaths {
		err = errors.Join(err, eachObject(ctx, cluster, resource, func(object *unstructured.Unstructured) {
			// The API server has validated these types, so a lookup fails only if the field is missing.
			webhooks, _, _ := unstructured.NestedSlice(object.Object, "webhooks")
			for _, holder := range append(webhooks, object.Object) {
				fields, _ := holder.(map[string]any)
				encoded, _, _ := unstructured.NestedString(fields, field...)
				if bundle, err := base64.StdEncoding.DecodeString(encoded); err == nil && isOutdated(bundle, a) {
					old = append(old, path.Base(resource)+"/"+object.GetName())
				}
			}
		}))
	}
	slices.Sort(old)
	return slices.Compact(old), err
}
