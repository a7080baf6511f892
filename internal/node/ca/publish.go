package ca

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/retry"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	// readerName is that of the Role and binding with which nodes read cluster-info. kubeadm lets only anonymous users.
	readerName = "kubeadm-finalize:cluster-info-reader"
	// authenticationConfigMap tells aggregated API servers whom to trust. The API servers only ever add to it.
	authenticationConfigMap = "extension-apiserver-authentication"

	// settleTime is for what the control plane does by itself: it reloads a CA file within a minute.
	settleTime = 90 * time.Second
)

// authenticationKeys has the key of authenticationConfigMap for each CA that is in there.
var authenticationKeys = map[string]string{pki.ClusterCA: "client-ca-file", pki.FrontProxyCA: "requestheader-client-ca-file"}

// publish reports the stage on this Node. Once every control-plane node has done the stage, it also brings the
// cluster's objects there. Any node may repeat that.
func (n *node) publish(ctx context.Context, cluster Cluster, r *rotation) error {
	if err := n.report(ctx, cluster, r.Position); err != nil {
		return err
	}
	seen, err := observe(ctx, cluster)
	if err != nil {
		return err
	}
	all, clusterCA := seen.allAt(r), r.of(pki.ClusterCA)
	switch {
	case n.rehearsing && seen.member(n.facts.Name).position() != r.Position:
		return errLags
	case clusterCA == nil:
	case r.stage().ends: // this node's ca.key is about to lose its certificate, and no other node has a bundle now
		err = n.storeSigningFile(ctx, cluster.API(), "")
	case all:
		err = n.storeSigningFile(ctx, cluster.API(), n.keyFile(pki.ClusterCA))
	}
	if err != nil || !all {
		return err
	}
	err = n.editConfigMap(ctx, cluster.API(), metav1.NamespaceSystem, authenticationConfigMap, r.prune)
	if err != nil || clusterCA == nil {
		return err
	}
	abandonment, err := r.abandonment()
	if err != nil {
		return err
	}
	return n.announce(ctx, cluster, func(a *api.Announcement) {
		// A kubelet may have renewed while one node signed with the new CA, so each is asked to report anew.
		if r.announced(a, abandonment); r.From > r.Stage && !n.storedAsDone() {
			a.Serial++
		}
	})
}

// errLags ends a publication that is only rehearsed, at its first write.
var errLags = errors.New("the cluster has not been told")

// clusterLags reports whether publishing a stage that is done would change anything. If not, no turn is taken for it.
func (n node) clusterLags(ctx context.Context, cluster Cluster, r *rotation) (bool, error) {
	n.rehearsing = true
	err := n.publish(ctx, cluster, r)
	if errors.Is(err, errLags) {
		return true, nil
	}
	return false, err
}

// leftUnfinished reports whether a run was killed after it had marked its stage as done, and so still has the turn.
func (n *node) leftUnfinished() bool {
	state, err := ledger.Ledger{Root: n.root}.State(n.facts.Installation)
	return err != nil || state.Turn || state.Unpublished[publicationName] != ""
}

func (n *node) storedAsDone() bool {
	stored, err := n.rotation()
	return err == nil && stored != nil && stored.Done
}

// prune takes the CAs that are no longer trusted out of the data of authenticationConfigMap.
func (r *rotation) prune(data map[string]string) error {
	for name, key := range authenticationKeys {
		ca := r.of(name)
		if ca == nil || ca.dropped(r.Stage) == nil {
			continue
		}
		if held, _ := certutil.ParseCertsPEM([]byte(data[key])); pki.Bundle(held).HasKeyOf(ca.dropped(r.Stage)) {
			data[key] = string(pki.EncodeChain(pki.Bundle(held).Without(pki.KeyHash(ca.dropped(r.Stage)))))
		}
	}
	return nil
}

// announce has edit change what cluster-info tells the workers, and gives those that join the same CAs.
func (n *node) announce(ctx context.Context, cluster Cluster, edit func(*api.Announcement)) error {
	if err := n.letNodesRead(ctx, cluster.API()); err != nil {
		return fmt.Errorf("the nodes cannot be given the right to read cluster-info: %w", err)
	}
	announced, changed, err := n.editAnnouncement(ctx, cluster.API(), func(a *api.Announcement) {
		known, since := a.CAs, a.Since
		edit(a)
		isNew := func(ca *x509.Certificate) bool { return !slices.ContainsFunc(known, ca.Equal) }
		if a.Since.Equal(since) && slices.ContainsFunc(a.CAs, isNew) {
			a.Since = time.Time{}
		}
	})
	if err != nil {
		return err
	}
	if changed {
		n.say("Told the workers, in kube-public/cluster-info")
	}
	switch {
	case !announced.Since.IsZero():
		return nil
	case n.rehearsing:
		return errLags
	}
	return n.dateAnnouncement(ctx, cluster, announced.CAs)
}

// dateAnnouncement records from when on a new pod gets the CAs. Until every controller manager has
// them, the next one to lead could take them away again.
func (n *node) dateAnnouncement(ctx context.Context, cluster Cluster, cas pki.Bundle) error {
	seen, err := observe(ctx, cluster)
	if err != nil || slices.ContainsFunc(seen.controlPlanes(), func(m member) bool { return m.lacks(cas) != nil }) {
		return err
	}
	var lacking []string
	waiting, cancel := poll.Within(ctx, settleTime, 0.5)
	defer cancel()
	err = poll.Until(waiting, func() (done bool, err error) {
		lacking, err = namespacesLacking(ctx, cluster.API(), cas)
		return lacking == nil, err
	})
	if lacking != nil {
		return remedy.With(errors.New(lackInNamespaces(lacking)), "check that kube-controller-manager runs, then run this again")
	}
	if err == nil {
		_, _, err = n.editAnnouncement(ctx, cluster.API(), func(a *api.Announcement) { a.Since = n.now().UTC().Truncate(time.Second) })
	}
	return err
}

func lackInNamespaces(namespaces []string) string {
	return fmt.Sprintf("%s lacks a CA in %s", rootCAConfigMap, api.SomeOf(namespaces, "namespace"))
}

// lacks returns the first of the CAs that the node has not reported, or nil.
func (m member) lacks(cas pki.Bundle) *x509.Certificate {
	if at := slices.IndexFunc(cas, func(ca *x509.Certificate) bool { return !m.report.Holds(ca) }); at >= 0 {
		return cas[at]
	}
	return nil
}

func (n *node) editAnnouncement(ctx context.Context, cluster kubernetes.Interface, edit func(*api.Announcement)) (announced *api.Announcement, changed bool, err error) {
	err = n.editConfigMap(ctx, cluster, metav1.NamespacePublic, bootstrapapi.ConfigMapClusterInfo, func(data map[string]string) (err error) {
		if announced, err = api.AnnouncementIn(data); err != nil {
			return err
		}
		announced = cmp.Or(announced, &api.Announcement{})
		ours := slices.Clone(announced.CAs)
		edit(announced)
		text, err := json.Marshal(announced)
		if err != nil {
			return err
		}
		changed, data[api.AnnouncementKey] = data[api.AnnouncementKey] != string(text), string(text)

		config, err := clientcmd.Load([]byte(data[bootstrapapi.KubeConfigKey]))
		if err != nil {
			return err
		}
		for _, server := range config.Clusters {
			held, _ := certutil.ParseCertsPEM(server.CertificateAuthorityData) // damage is replaced
			others := slices.DeleteFunc(held, slices.Concat(ours, announced.CAs).HasKeyOf)
			server.CertificateAuthorityData = pki.EncodeChain(slices.Concat(announced.CAs, others))
		}
		text, err = clientcmd.Write(*config)
		data[bootstrapapi.KubeConfigKey] = string(text)
		return err
	})
	return announced, changed, err
}

// editConfigMap writes only if edit has changed the data.
func (n *node) editConfigMap(ctx context.Context, cluster kubernetes.Interface, namespace, name string, edit func(map[string]string) error) error {
	configMaps := cluster.CoreV1().ConfigMaps(namespace)
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		stored, err := configMaps.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		data := map[string]string{}
		maps.Copy(data, stored.Data)
		if err := edit(data); err != nil || maps.Equal(data, stored.Data) {
			return err
		}
		if n.rehearsing {
			return errLags
		}
		stored.Data = data
		_, err = configMaps.Update(ctx, stored, metav1.UpdateOptions{})
		return err
	})
	if err != nil {
		return fmt.Errorf("the ConfigMap %s/%s cannot be updated: %w", namespace, name, err)
	}
	return nil
}

func (n *node) letNodesRead(ctx context.Context, cluster kubernetes.Interface) error {
	if n.rehearsing {
		return nil
	}
	named := metav1.ObjectMeta{Name: readerName, Namespace: metav1.NamespacePublic}
	_, err := cluster.RbacV1().Roles(named.Namespace).Create(ctx, &rbacv1.Role{ObjectMeta: named, Rules: []rbacv1.PolicyRule{{
		Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: []string{bootstrapapi.ConfigMapClusterInfo},
	}}}, metav1.CreateOptions{})
	if err == nil || apierrors.IsAlreadyExists(err) {
		_, err = cluster.RbacV1().RoleBindings(named.Namespace).Create(ctx, &rbacv1.RoleBinding{
			ObjectMeta: named,
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: readerName},
			Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: constants.NodesGroup}},
		}, metav1.CreateOptions{})
	}
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
