package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane/connection"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// Faults returns what is wrong with the control plane's connections, if they were examined.
func (f *Facts) Faults() []connection.Fault {
	if f.ControlPlane.Connections == nil {
		return nil
	}
	return f.ControlPlane.Connections.Faults
}

// Lacks returns what a certificate needs so that its connections work, as far as that follows from the manifests,
// kubeadm-config and the API server's answers. pressing means that the control plane itself needs some of it.
func (f *Facts) Lacks(leaf controlplane.Certificate) (additions controlplane.Additions, pressing bool) {
	for _, fault := range f.Faults() {
		if fault.File != leaf.Path {
			continue
		}
		more := f.additionFor(fault, leaf)
		additions.Names, additions.Groups, additions.Usages = append(additions.Names, more.Names...), append(additions.Groups, more.Groups...), append(additions.Usages, more.Usages...)
		pressing = pressing || !more.IsEmpty() && (fault.Kind != connection.NameMissing || fault.Name.Source == connection.Manifest)
	}
	return additions, pressing
}

func (f *Facts) additionFor(fault connection.Fault, leaf controlplane.Certificate) (addition controlplane.Additions) {
	switch {
	case leaf.Cert() == nil:
	case fault.Kind == connection.NameMissing && fault.Name.Source <= connection.Configured:
		addition.Names = []string{fault.Name.Host}
	case fault.Kind == connection.UsageMissing:
		addition.Usages = append(addition.Usages, fault.Usage)
	case fault.Kind == connection.Forbidden:
		addition.Groups = slices.DeleteFunc(f.Blueprint().Usual(leaf.Name).Organization, func(group string) bool {
			return slices.Contains(leaf.Cert().Subject.Organization, group)
		})
	}
	return addition
}

// CanSign reports whether this node can replace a certificate without changing its issuer. A certificate that works
// with another CA than kubeadm's is somebody's choice.
func (f *Facts) CanSign(leaf controlplane.Certificate) bool {
	return leaf.Path != "" && !leaf.CAKeyMissing && (leaf.TrustFile == "" || leaf.Issuer != nil || f.Broken(leaf))
}

// canAddServerName reports whether the kubelet distrusts the API server only because of a name that the phase
// "control-plane" would add to this node's certificate.
func (f *Facts) canAddServerName() bool {
	leaf := f.ControlPlane.Leaf(constants.APIServerCertAndKeyBaseName)
	additions, _ := f.Lacks(leaf)
	return f.Server.OnlyNameMissing && f.CanSign(leaf) &&
		slices.Contains(additions.Names, connection.NormalName(cmp.Or(f.Node.Endpoint.ServerName, f.Node.Endpoint.Host())))
}

// Blueprint returns what a lost certificate is created from.
func (f *Facts) Blueprint() controlplane.Blueprint {
	found := &f.ControlPlane
	blueprint := controlplane.Blueprint{NodeName: f.Name, Period: found.Period}
	if pod := f.Pod(constants.KubeAPIServer); pod != nil {
		blueprint.Version, blueprint.OwnURL = pod.Version, pod.Command.AdvertisedURL()
		if names := pod.Command.URLs("requestheader-allowed-names"); len(names) > 0 && !slices.Contains(names, constants.FrontProxyClientCertCommonName) {
			blueprint.ProxyName = names[0]
		}
		blueprint.ClusterURL = pod.Command.EndpointURL(found.Endpoint)
	}
	if other := found.Leaf(constants.SuperAdminKubeConfigFileName).Kubeconfig; other != nil {
		blueprint.ClusterURL = cmp.Or(blueprint.ClusterURL, other.Endpoint.Server)
	}
	if f.Node != nil {
		blueprint.ClusterURL = cmp.Or(blueprint.ClusterURL, f.Node.Endpoint.Server)
	}
	return blueprint
}

// NamesFor returns the names for a lost certificate: those that its clients use, and those that are still served.
func (f *Facts) NamesFor(leaf controlplane.Certificate) (names []string) {
	if list := f.ControlPlane.Connections; list != nil {
		names = list.NamesOf(leaf.Path)
	}
	if served := f.ControlPlane.Served; served != nil && leaf.Name == constants.APIServerCertAndKeyBaseName {
		names = append(names, pki.NamesIn(served)...)
	}
	return names
}

// LeafAt returns kubeadm's certificate at that path. The result's Path is "" if there is none.
func (f *Facts) LeafAt(path string) controlplane.Certificate {
	if at := slices.IndexFunc(f.ControlPlane.Leaves, func(leaf controlplane.Certificate) bool { return leaf.Path == path }); at >= 0 {
		return f.ControlPlane.Leaves[at]
	}
	return controlplane.Certificate{}
}

func (f *Facts) checkConnections(list *findings) {
	for _, fault := range f.Faults() {
		if fault.Kind != connection.Unanswered && !f.isReported(fault, list) {
			list.put(f.faultFinding(fault))
		}
	}
}

// checkUntried reports the connections about which nothing is known, unless another finding may be the reason.
func (f *Facts) checkUntried(list *findings) {
	if slices.ContainsFunc(*list, api.Finding.NeedsAction) {
		return
	}
	const again = "if a machine is off or a pod is restarting, run the same command again when it is back"
	for _, fault := range f.Faults() {
		if fault.Kind == connection.Unanswered {
			list.advise(api.NotChecked, fmt.Sprintf("could not check the connection %s: %s", fault.Connection, fault.Problem), again)
		}
	}
	if err := f.ControlPlane.ConnectionsErr; err != nil {
		list.advise(api.NotChecked, "could not check all of the control plane's connections: "+api.Clip(err.Error()), cmp.Or(remedy.Of(err), again))
	}
}

// isReported reports whether a check of the file itself has already found the cause.
func (f *Facts) isReported(fault connection.Fault, list *findings) bool {
	hasFinding := func(path string) bool {
		leaf := f.LeafAt(path)
		return leaf.Path != "" && (f.Broken(leaf) || f.Lost(leaf) || f.StagedCA(leaf) != nil || leaf.BetterCAs != nil)
	}
	switch fault.Kind {
	case connection.BadFile:
		isCA := slices.ContainsFunc(f.ControlPlane.CAs, func(ca controlplane.Certificate) bool { return ca.Path == fault.File && !ca.Missing() })
		isMissing := slices.ContainsFunc(f.ControlPlane.Dependencies, func(file controlplane.Dependency) bool { return file.Path == fault.File && file.Missing })
		return hasFinding(fault.File) || isCA || isMissing || f.Node != nil && (fault.File == f.Node.ClientCA.Path || fault.File == f.Node.Serving.Path)
	case connection.Untrusted:
		return hasFinding(fault.File) || hasFinding(fault.Other) || list.hasError(api.CAExpired, api.CANotYetValid)
	case connection.WrongServed:
		return !fault.Remote && slices.ContainsFunc(*list, func(finding api.Finding) bool { return finding.Code == api.ControlPlaneOutdated.Code })
	}
	return false
}

// faultFinding names the connection, the file at fault and the next step.
func (f *Facts) faultFinding(fault connection.Fault) api.Finding {
	finding := api.ConnectionBroken.Finding(fault.String())
	finding.Remedy = f.faultStep(fault)
	if fault.Kind == connection.WrongServed || fault.Kind == connection.Rejected && fault.Remote {
		finding.Severity = api.Warning
	}
	return finding
}

func (f *Facts) faultStep(fault connection.Fault) string {
	leaf, file, run := f.LeafAt(fault.File), api.Line(fault.File), api.ControlPlaneUnusable.Remedy
	derived := !f.additionFor(fault, leaf).IsEmpty()
	switch kind := fault.Kind; {
	case derived && f.CanSign(leaf):
		return run
	case fault.Server.Name == connection.Kubelet && fault.File == fault.Server.Presents.Path && kind != connection.WrongServed:
		return "give every kubelet a certificate from the cluster's CA: set serverTLSBootstrap: true in its configuration, restart it, and approve its CSR\n" +
			"or remove " + api.Line(fault.Client.TrustSetting)
	case kind == connection.NameMissing && fault.Name.Source == connection.Observed && f.CanSign(leaf):
		next := "add it to etcd.local.peerCertSANs in the ConfigMap kubeadm-config, then:  " + run
		if leaf.Name == constants.APIServerCertAndKeyBaseName {
			next = "add it:  " + addName(fault.Name.Host)
		}
		return "if " + api.Line(fault.Name.Origin) + " is wrong, correct it\nif it is right, " + next
	case derived || kind == connection.NameMissing || kind == connection.UsageMissing:
		return "have the CA that signed " + file + " issue it again, because this node cannot sign with that CA; it needs " + f.Needs(fault) + "\nthen:  " + run
	case kind == connection.Untrusted:
		return fmt.Sprintf("add the CA that signed %s to %s, or correct %s\n%s", file, api.Line(fault.Other), api.Line(verifierOf(fault).TrustSetting), restartReader)
	case kind == connection.TokensFail:
		return fmt.Sprintf("restore %s and %s together, from a backup or another control-plane node\n"+
			"if the new private key is meant to stay, append its public key instead:  openssl pkey -in %s -pubout >>%s\n"+
			"then:  crictl stop $(crictl ps -q --name 'kube-apiserver|kube-controller-manager')", api.Line(fault.Other), file, remedy.Quote(fault.Other), remedy.Quote(fault.File))
	case kind == connection.NameRefused || kind == connection.Forbidden:
		return f.identityStep(fault, leaf)
	case kind == connection.BadFile:
		return "restore " + file + " from a backup, or have its issuer replace it\n" + restartReader
	case fault.Remote:
		return "to see whether the cause is on another machine, on each control-plane node and etcd host:  kubeadm-finalize status"
	}
	return "the server may not have loaded its current files; check that the other control-plane nodes are healthy, then restart " + api.Line(fault.Server.Name)
}

const restartReader = "then restart the pod that reads the file:  crictl stop CONTAINER"

func addName(host string) string { return "kubeadm-finalize certs add-san " + remedy.Quote(host) }

func verifierOf(fault connection.Fault) connection.Side {
	if fault.File == fault.Client.Presents.Path && fault.Other == fault.Server.Trusts.Path {
		return fault.Server
	}
	return fault.Client
}

// Needs describes the whole certificate that an external CA must issue, so that one request mends every connection.
func (f *Facts) Needs(fault connection.Fault) string {
	file := fault.Server.Presents
	if file.Path != fault.File {
		file = fault.Client.Presents
	}
	wanted, _ := f.Lacks(f.LeafAt(fault.File))
	wanted.Names, wanted.Usages = nil, nil
	for _, other := range f.Faults() {
		switch {
		case other.File != fault.File:
		case other.Kind == connection.NameMissing:
			wanted.Names = append(wanted.Names, other.Name.Host)
		case other.Kind == connection.UsageMissing:
			wanted.Usages = append(wanted.Usages, other.Usage)
		}
	}
	text := wanted.String()
	if present := pki.NamesIn(file.Cert()); len(present) > 0 {
		text += ", and must keep the names " + strings.Join(present, ", ")
	}
	return api.Line(text)
}

// identityStep is for a certificate whose subject is refused, although it lacks no group.
func (f *Facts) identityStep(fault connection.Fault, leaf controlplane.Certificate) string {
	usual, file := f.Blueprint().Usual(leaf.Name), api.Line(fault.File)
	switch subject := fault.Client.Presents.Cert().Subject; {
	case leaf.Path == "":
		return "give the user in " + file + " the permissions that it needs, or use kubeadm's own file"
	case slices.Contains(subject.Organization, constants.ClusterAdminsGroupAndClusterRoleBinding):
		next := "restore the ClusterRoleBinding " + constants.ClusterAdminsGroupAndClusterRoleBinding + ":  kubeadm-finalize cluster repair --kubeconfig " + constants.KubernetesDir + "/" + constants.SuperAdminKubeConfigFileName
		if f.ControlPlane.Leaf(constants.SuperAdminKubeConfigFileName).Missing() {
			next = "create a kubeconfig that needs no binding:  kubeadm-finalize certs renew " + constants.SuperAdminKubeConfigFileName + "\n" + next
		}
		return next
	case subject.CommonName != usual.CommonName && f.CanSign(leaf):
		return fmt.Sprintf("remove the file:  rm %s\nthen create it for the user %q:  %s", remedy.Quote(leaf.Path), usual.CommonName, api.ControlPlaneUnusable.Remedy)
	case subject.CommonName != usual.CommonName:
		return fmt.Sprintf("have the CA that signed %s issue it again, with the common name %q\nthen:  %s", file, usual.CommonName, api.ControlPlaneUnusable.Remedy)
	case fault.Server.Name == connection.Kubelet:
		return fmt.Sprintf("restore kubeadm's binding:  kubectl create clusterrolebinding %s --clusterrole %s --user %s",
			constants.KubeletAPIAdminClusterRoleBindingName, constants.KubeletAPIAdminClusterRoleName, usual.CommonName)
	}
	return "restart one API server, which restores Kubernetes' own roles and bindings, and check that its --authorization-mode includes RBAC"
}
