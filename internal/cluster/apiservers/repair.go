package apiservers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	kubeadmutil "k8s.io/kubernetes/cmd/kubeadm/app/util"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// RepairClusterInfo replaces the kubeconfig in cluster-info if no node could join with it, and adds what it does to the
// result. It keeps the other keys, and the server's address if that works.
func RepairClusterInfo(ctx context.Context, c *cluster.Client, result *api.ClusterRepair) error {
	v, err := newView(ctx, c)
	if err != nil {
		return c.Failed("read the cluster's CA and endpoints", err)
	}
	data, isNeeded, err := v.readClusterInfo(ctx)
	if err != nil || !isNeeded {
		return c.Failed("read "+clusterInfo, err)
	}
	present, findings := v.judgeKubeconfig(ctx, data[bootstrapapi.KubeConfigKey])
	if !slices.ContainsFunc(findings, api.Finding.NeedsAction) {
		return nil
	}
	kubeconfig, err := v.workingKubeconfig(ctx, present.Server)
	if err != nil {
		return fmt.Errorf("%s; it was not repaired, because %w", findings[0].Message, err)
	}
	return v.writeClusterInfo(ctx, kubeconfig, result)
}

// workingKubeconfig returns a kubeconfig with the cluster's CA, and the first server that is not seen to fail.
func (v *view) workingKubeconfig(ctx context.Context, present string) (string, error) {
	config, err := v.ReadKubeadmConfig(ctx)
	if err != nil {
		return "", v.Failed("read kubeadm-config", err)
	}
	candidates := []string{present}
	switch {
	case config != nil && config.ControlPlaneEndpoint != "":
		// The endpoint may leave its port to the API servers.
		host, port, _ := kubeadmutil.ParseHostPort(config.ControlPlaneEndpoint) // a malformed endpoint fails below
		if port == "" && len(v.servers) > 0 {
			port = v.servers[0][strings.LastIndex(v.servers[0], ":")+1:]
		}
		candidates = append(candidates, "https://"+net.JoinHostPort(host, port))
	case len(v.servers) == 1:
		candidates = append(candidates, v.servers[0])
	}
	if len(v.rootCA) == 0 {
		return "", remedy.With(errors.New("the cluster does not publish its CA in "+kube.RootCAConfigMap), "on a control-plane node:  kubeadm init phase bootstrap-token")
	}
	for _, server := range slices.DeleteFunc(candidates, func(server string) bool { return server == "" }) {
		text, err := clientcmd.Write(clientcmdapi.Config{Clusters: map[string]*clientcmdapi.Cluster{"": {Server: server, CertificateAuthorityData: v.rootCA}}})
		if err != nil {
			return "", err
		}
		if _, findings := v.judgeKubeconfig(ctx, string(text)); !slices.ContainsFunc(findings, api.Finding.NeedsAction) {
			return string(text), nil
		}
	}
	return "", remedy.With(errors.New("no address of the cluster was found that works with the cluster's CA"),
		"repair the load balancer, or correct controlPlaneEndpoint, then run this again:  kubectl -n kube-system edit configmap kubeadm-config")
}

func (v *view) writeClusterInfo(ctx context.Context, kubeconfig string, result *api.ClusterRepair) error {
	const namespace = metav1.NamespacePublic
	var options metav1.CreateOptions
	if result.DryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	// done records a write. An object that was to be created may exist already.
	done := func(action, kind, name string, err error) error {
		change := api.ObjectChange{Action: action, Kind: kind, Name: namespace + "/" + name}
		switch {
		case err == nil:
			result.Changes, result.Changed, result.Verified = append(result.Changes, change), !result.DryRun, !result.DryRun
		case !apierrors.IsAlreadyExists(err):
			return v.Failed(change.String(), err)
		}
		return nil
	}
	named := metav1.ObjectMeta{Namespace: namespace, Name: bootstrapapi.ConfigMapClusterInfo}
	if _, err := kube.ReadConfigMap(ctx, v.API, namespace, named.Name); !apierrors.IsNotFound(err) {
		if err == nil && !result.DryRun {
			err = kube.EditConfigMap(ctx, v.API, namespace, named.Name, func(data map[string]string) error {
				kube.SetJoinKubeconfig(data, kubeconfig)
				return nil
			})
		}
		return done("update", "ConfigMap", named.Name, err)
	}

	// Anonymous access is restored only together with the ConfigMap, because some clusters remove it on purpose.
	reader := metav1.ObjectMeta{Namespace: namespace, Name: readerName}
	_, err := v.API.RbacV1().Roles(namespace).Create(ctx, &rbacv1.Role{ObjectMeta: reader, Rules: []rbacv1.PolicyRule{{
		Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: []string{named.Name},
	}}}, options)
	// If the Role has survived, a missing binding was removed on purpose.
	if !apierrors.IsAlreadyExists(err) {
		if err := done("create", "Role", readerName, err); err != nil {
			return err
		}
		_, err = v.API.RbacV1().RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{
			ObjectMeta: reader,
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: readerName},
			Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: "system:anonymous"}},
		}, options)
		if err := done("create", "RoleBinding", readerName, err); err != nil {
			return err
		}
	}
	_, err = v.API.CoreV1().ConfigMaps(namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: named, Data: map[string]string{bootstrapapi.KubeConfigKey: kubeconfig}}, options)
	return done("create", "ConfigMap", named.Name, err)
}
