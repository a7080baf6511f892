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
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	// readerName names the Role and RoleBinding that let nodes read cluster-info. kubeadm grants that only to anonymous
	// users.
	readerName = "kubeadm-finalize:cluster-info-reader"

	// settleTime is how long to wait for the control plane to catch up. It reloads a CA file within a minute.
	settleTime = 90 * time.Second
	// timePerNamespace is twice what the controller manager needs to update one kube-root-ca.crt, at its rate limit.
	timePerNamespace = 100 * time.Millisecond
)

// authenticationKeys maps a CA's name to its key in kube.AuthenticationConfigMap.
var authenticationKeys = map[string]string{pki.ClusterCA: "client-ca-file", pki.FrontProxyCA: "requestheader-client-ca-file"}

// publish reports this node's stage on its Node. Once every control-plane node has done the stage, it also updates
// the cluster's objects, in this order: the signing flag in kubeadm-config, the CAs for aggregated API servers, and the
// announcement for the workers. At a stage that ends the rotation, it removes the signing flag without waiting for the
// other nodes. announceEarly does not wait for them either.
//
// The last node to complete the stage normally updates the cluster's objects. Any node may repeat that. Every write
// is idempotent, except that a node which has gone back raises Announcement.Serial until it stores its stage as done.
func (n *node) publish(ctx context.Context, cluster Cluster, r *rotation) error {
	seen, err := observe(ctx, cluster)
	if err != nil {
		return err
	}
	if stage, overtaken := seen.hasOvertaken(r, n.now()); overtaken {
		return remedy.Final(errors.New(overtakenText), "on this node:  "+moveCommand(r.Stage, stage))
	}
	if err := n.report(ctx, cluster, seen, r); err != nil {
		return err
	}
	// Look again, because another node may have reported meanwhile. In an outage, nodes work without the turn.
	if seen, err = observe(ctx, cluster); err != nil {
		return err
	}
	all, clusterCA := seen.allAt(r), r.of(pki.ClusterCA)
	switch {
	case clusterCA == nil:
	case r.stage().ends:
		// Do not wait for the other nodes. The flag names ca.key, and clearAway is about to remove the certificate from
		// that file. kubeadm's default works again, because ca.crt contains only one certificate on every node.
		err = n.storeSigningFile(ctx, cluster.API(), "")
	case all:
		err = n.storeSigningFile(ctx, cluster.API(), n.keyFile(pki.ClusterCA))
	}
	if err != nil {
		return err
	}
	if !all {
		return n.announceEarly(ctx, cluster, seen, r)
	}
	err = n.editConfigMap(ctx, cluster.API(), metav1.NamespaceSystem, kube.AuthenticationConfigMap, r.prune)
	if err != nil || !r.concernsWorkers() {
		return err
	}
	// Until this moment, whoever had the leaked keys could create a token.
	if r.AfterLeak && r.stage().trusts == nextCA && (seen.announced == nil || seen.announced.Stage < api.StageRetire) {
		if err := n.deleteBootstrapTokens(ctx, cluster); err != nil {
			return err
		}
	}
	update, err := n.announcer(r)
	if err != nil {
		return err
	}
	return n.announce(ctx, cluster, func(a *api.Announcement) {
		wentBack := r.From > r.Stage && !n.storedAsDone()
		if wentBack && r.of(pki.TokenKey) != nil && r.Stage == api.StageTrust {
			a.Tokens = nil // this node has signed with the new key until now, so the change needs a new date
		}
		update(a)
		// After going back, a higher Announcement.Serial makes every worker report again. A kubelet may have renewed
		// its certificate while a node was signing with the new CA. Serial is raised only until this node has stored
		// the stage as done. Otherwise every later publication would raise it again.
		if wentBack {
			a.Serial++
		}
	})
}

// announceEarly tells the workers to trust both CAs as soon as one control-plane node does, so that they follow while the
// other nodes take their turns. That is safe, because every control-plane node has the new key, and none signs with it.
func (n *node) announceEarly(ctx context.Context, cluster Cluster, seen view, r *rotation) error {
	isFirst := r.From == api.StagePrepare && r.Stage == api.StageTrust && seen.announced != nil && seen.announced.Stage == api.StagePrepare
	if !isFirst || r.of(pki.ClusterCA) == nil {
		return nil
	}
	update, err := n.announcer(r)
	if err != nil {
		return err
	}
	return n.announce(ctx, cluster, update)
}

const overtakenText = "the cluster has left this stage for good, so this node's files must be from a backup"

// errLags stops a rehearsed publication at its first write.
var errLags = errors.New("the cluster's objects are out of date")

// clusterLags reports whether a ConfigMap or this node's report is out of date. r is the completed stage, or nil outside a
// rotation. It does not check the Role and RoleBinding. It publishes without writing, so that the caller does not need
// to acquire the Lease if nothing is out of date.
func (n node) clusterLags(ctx context.Context, cluster Cluster, r *rotation) (_ bool, err error) {
	if n.rehearsing = true; r == nil {
		err = n.publishAtRest(ctx, cluster)
	} else {
		err = n.publish(ctx, cluster, r)
	}
	if errors.Is(err, errLags) {
		return true, nil
	}
	return false, err
}

// leftUnfinished reports whether an earlier run may still hold the Lease, or has left its publication pending. That
// happens if the run was killed after it marked its stage as done. An unreadable ledger also counts.
func (n *node) leftUnfinished() bool {
	state, err := ledger.Ledger{Root: n.root}.State(n.facts.Installation)
	return err != nil || state.Turn || state.Unpublished[publicationName] != ""
}

func (n *node) storedAsDone() bool {
	stored, err := n.rotation()
	return err == nil && stored != nil && stored.Done
}

// prune removes the CAs that are no longer trusted from the data of kube.AuthenticationConfigMap.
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

// announce applies edit to the announcement in cluster-info. It also puts the same CAs into the kubeconfig there, which
// joining nodes use.
//
// Announcement.Since is the time from which every new pod gets the announced CAs. So if edit adds a CA certificate and
// does not change Since, announce clears Since. dateAnnouncement sets it again, in this call or in a later one.
func (n *node) announce(ctx context.Context, cluster Cluster, edit func(*api.Announcement)) error {
	if err := n.letNodesRead(ctx, cluster.API()); err != nil {
		return fmt.Errorf("cannot give the nodes permission to read cluster-info: %w", err)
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
		n.say("Updated the list of CAs for the workers in kube-public/cluster-info")
	}
	switch {
	case !announced.Since.IsZero():
		return nil
	case n.rehearsing:
		return errLags
	}
	return n.dateAnnouncement(ctx, cluster, announced.ForServers())
}

// dateAnnouncement records the time from which every new pod gets the CAs. It does nothing until every control-plane
// node has the CAs, because a controller manager without them could become the leader and remove them from
// kube-root-ca.crt.
func (n *node) dateAnnouncement(ctx context.Context, cluster Cluster, cas pki.Bundle) error {
	seen, err := observe(ctx, cluster)
	if err != nil || slices.ContainsFunc(seen.controlPlanes(), func(m member) bool { return m.lacks(cas) != nil }) {
		return err
	}
	lacking, err := namespacesLacking(ctx, cluster.API(), cas)
	if err != nil {
		return err
	}
	waiting, cancel := poll.Within(ctx, settleTime+time.Duration(len(lacking))*timePerNamespace, 0.9)
	defer cancel()
	err = poll.Until(waiting, func() (done bool, err error) {
		lacking, err = namespacesLacking(ctx, cluster.API(), cas)
		return lacking == nil, err
	})
	if lacking != nil {
		return remedy.With(errors.New(lackInNamespaces(lacking)), "check that kube-controller-manager is running, then run this again")
	}
	if err == nil {
		_, _, err = n.editAnnouncement(ctx, cluster.API(), func(a *api.Announcement) { a.Since = n.now().UTC().Truncate(time.Second) })
	}
	return err
}

func lackInNamespaces(namespaces []string) string {
	return fmt.Sprintf("%s is missing a CA in %s", kube.RootCAConfigMap, api.SomeOf(namespaces, "namespace"))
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
		if announced == nil {
			announced = cmp.Or(n.facts.CAHistory.Kept, &api.Announcement{}).Clone()
		}
		ours := slices.Clone(announced.CAs)
		edit(announced)
		if err := editJoinKubeconfig(data, announced, ours); err != nil {
			return err
		}
		text, err := json.Marshal(announced)
		changed, data[api.AnnouncementKey] = data[api.AnnouncementKey] != string(text), string(text)
		return err
	})
	return announced, changed, err
}

// editJoinKubeconfig puts the announced CAs into the kubeconfig in cluster-info, in place of the earlier ones. It
// records in the announcement when the certificates that it replaces expire.
func editJoinKubeconfig(data map[string]string, announced *api.Announcement, earlier pki.Bundle) error {
	config, err := clientcmd.Load([]byte(data[bootstrapapi.KubeConfigKey]))
	if err != nil {
		return err
	}
	isOurs := func(ca *x509.Certificate) bool {
		return slices.Concat(earlier, announced.CAs).HasKeyOf(ca) || slices.Contains(announced.Retired, pki.KeyHash(ca))
	}
	offered := announced.ForServers()
	for _, server := range config.Clusters {
		held, _ := certutil.ParseCertsPEM(server.CertificateAuthorityData) // damaged data is replaced
		for _, ca := range held {
			if end := ca.NotAfter.UTC(); isOurs(ca) && !slices.ContainsFunc(offered, ca.Equal) && !slices.ContainsFunc(announced.Superseded, end.Equal) {
				announced.Superseded = append(announced.Superseded, end)
			}
		}
		server.CertificateAuthorityData = pki.EncodeChain(slices.Concat(offered, slices.DeleteFunc(held, isOurs)))
	}
	text, err := clientcmd.Write(*config)
	if err == nil {
		kube.SetJoinKubeconfig(data, string(text))
	}
	return err
}

// editConfigMap is kube.EditConfigMap, except that a rehearsal stops before the write.
func (n *node) editConfigMap(ctx context.Context, cluster kubernetes.Interface, namespace, name string, edit func(map[string]string) error) error {
	return kube.EditConfigMap(ctx, cluster, namespace, name, func(data map[string]string) error {
		before := maps.Clone(data)
		err := edit(data)
		if err == nil && n.rehearsing && !maps.Equal(data, before) {
			return errLags
		}
		return err
	})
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
