package api

import (
	"slices"
)

// Scope says which commands can report a finding.
type Scope int

// The scopes.
const (
	OfNode    Scope = iota // "status", "run" and the agent
	OfCluster              // only "cluster status"
)

// Kind is one row of the catalog.
type Kind struct {
	Scope    Scope
	Code     Code
	Severity Severity
	Cause    string
	Remedy   string
}

// Catalog lists every kind of finding, with the most urgent node findings first. docs/findings.md is generated from it.
var Catalog []Kind

func define(scope Scope, code Code, severity Severity, cause, remedy string) Kind {
	kind := Kind{scope, code, severity, cause, remedy}
	Catalog = append(Catalog, kind)
	return kind
}

// Lookup returns the kind that has the code in that scope, if there is one.
func Lookup(scope Scope, code Code) (Kind, bool) {
	if i := slices.IndexFunc(Catalog, func(kind Kind) bool { return kind.Scope == scope && kind.Code == code }); i >= 0 {
		return Catalog[i], true
	}
	return Kind{}, false
}

// These next steps are also used outside their findings.
const (
	AskTheNode        = "on the node:  kubeadm-finalize status"
	ExtendCA          = "on one control-plane node:  kubeadm-finalize ca extend --out FILE\non each of the other control-plane nodes:  kubeadm-finalize ca extend --from FILE"
	KeepRotationOff   = "to keep rotation off, add --rotate-certificates=false to KUBELET_EXTRA_ARGS in /etc/default/kubelet or /etc/sysconfig/kubelet; upgrades do not change those files"
	RenewControlPlane = "on each control-plane node:  kubeadm-finalize run --renew-control-plane"
)

const (
	runIt       = "kubeadm-finalize run"
	useAToken   = "on a control-plane node:  kubeadm token create --ttl 10m\nthen on this node:        kubeadm-finalize run --token-file -"
	askTheAgent = "to find the node's agent:  kubectl get pods -A -o wide -l app.kubernetes.io/name=kubeadm-finalize"
)

// The findings about one node.
var (
	NodeUnreadable = define(OfNode, "NodeUnreadable", Error,
		"The kubelet's settings or files cannot be read, or cannot be determined.",
		"correct the file, or give the flag, that the message names")
	KubeconfigFlagMissing = define(OfNode, "KubeconfigFlagMissing", Error,
		"The node has joined a cluster, but its kubelet is started without --kubeconfig, so the kubelet never contacts the API server. Usually kubeadm's systemd drop-in is lost, damaged or overridden.",
		"to see which files start the kubelet:  systemctl cat kubelet\n"+
			"to fix it, restore kubeadm's drop-in 10-kubeadm.conf from the kubeadm package or from another node; a wrapper or a later ExecStart= must pass on the drop-in's flags\n"+
			"then:  systemctl daemon-reload; systemctl restart kubelet")
	ClockWrong = define(OfNode, "ClockWrong", Error,
		"The node's clock is so wrong that the kubelet treats valid certificates as invalid. Nothing is repaired until the clock is set.",
		"set this node's clock, then run this again")
	ServerUntrusted = define(OfNode, "ServerUntrusted", Error,
		"The API server's certificate does not match the CA or the address in the kubeconfig.",
		"if the cluster has a new address:  kubeadm-finalize run --set-server https://HOST:6443\n"+
			"if the cluster has a new CA:       kubeadm-finalize run --set-ca FILE")
	ServerEndsTLS = define(OfNode, "ServerEndsTLS", Error,
		"A load balancer or proxy terminates TLS in front of the API server, so client certificates never reach the API server. A new certificate does not help.",
		"configure the load balancer for TCP passthrough, or use the API server's own address:  kubeadm-finalize run --set-server https://HOST:6443")
	CAExpired = define(OfNode, "CAExpired", Error,
		"One of the cluster's CAs has expired, so no certificate that it has signed can work. The severity is info if the expired CA is only left over in a bundle.",
		ExtendCA)
	CANotYetValid = define(OfNode, "CANotYetValid", Error,
		"A CA is not valid yet, so no certificate that it has signed can work yet.",
		"check the clocks; if they are right, the CA was created while a clock was wrong, so wait until the CA's start date; do not delete the CA's key")
	ControlPlaneExpired = define(OfNode, "ControlPlaneExpired", Error,
		"Certificates of the control plane on this node, or of etcd on an external etcd host, have expired.", RenewControlPlane)
	ControlPlaneUnusable = define(OfNode, "ControlPlaneUnusable", Error,
		"A control-plane certificate on this node is missing, unreadable or not valid yet, does not match its key, or is not signed by the CA that its peer trusts.",
		runIt+" --renew-control-plane")
	AddressMissing = define(OfNode, "AddressMissing", Error,
		"A control-plane manifest names an IP address that this machine does not have, for example because DHCP has given it another one. The pod cannot listen on that address.",
		"give this machine that address again, and make the address permanent\nthis tool cannot change a control-plane node's address; if other control-plane nodes work, you can instead reset this node and join it again")
	ConnectionBroken = define(OfNode, "ConnectionBroken", Error,
		"One of the control plane's connections does not work: a certificate lacks a name or a usage, one side does not trust the other, a client is not allowed to do its job, or sa.pub does not match sa.key. The severity is warning if the cause may be on another machine.",
		"to see the file at fault and its next step, "+AskTheNode)
	ServerCertificateExpired = define(OfNode, "ServerCertificateExpired", Error,
		"The API server's own certificate is outside its validity period.", RenewControlPlane)
	CACopyStale = define(OfNode, "CACopyStale", Error,
		"A kubeconfig embeds an old copy of a CA that has since been extended or replaced. This is only a warning while the old copy still works.", runIt)
	CertificateExpired = define(OfNode, "CertificateExpired", Error,
		"A certificate that the kubelet uses has expired.", runIt)
	CertificateNotYetValid = define(OfNode, "CertificateNotYetValid", Error,
		"A certificate is not valid yet, because a clock was ahead when it was signed, or is behind now. If the certificate becomes valid within an hour, no new one is requested.",
		"check the clocks, then:  "+runIt)
	CertificateUnreadable = define(OfNode, "CertificateUnreadable", Error,
		"A symbolic link to a certificate is broken or loops, or a certificate or key is empty or truncated, or the key does not match the certificate.", runIt)
	CertificateRejected = define(OfNode, "CertificateRejected", Error,
		"The API server rejects a certificate that is within its validity period, for example because an old CA signed it.", runIt)
	WrongIdentity = define(OfNode, "WrongIdentity", Error,
		"The kubelet's certificate belongs to another node, or to an administrator.", runIt)
	KubeconfigUnusable = define(OfNode, "KubeconfigUnusable", Error,
		"The kubelet's kubeconfig is missing, is corrupt, contradicts itself, or holds a token that the API server rejects.", runIt)
	NextStartFails = define(OfNode, "NextStartFails", Error,
		"The kubelet would exit if it were restarted, even though the node may be Ready now.",
		"do not restart the kubelet before you have run:  "+runIt)
	NoCertificateSource = define(OfNode, "NoCertificateSource", Error,
		"The node needs a new certificate, but has no way to get one: it has no valid certificate, CA key, recovery token or bootstrap kubeconfig.",
		useAToken)
	KubeletExits = define(OfNode, "KubeletExits", Error,
		"The kubelet keeps exiting, and its credential is not the cause. The message quotes the reason from the kubelet's log. kubeadm-finalize does not restart the kubelet, because systemd already does.",
		"correct the error that the kubelet reports; to read its log:  journalctl -u kubelet")
	EtcdNotServing = define(OfNode, "EtcdNotServing", Error,
		"On an external etcd host, etcd is not running or does not answer on its ports. A member that has just started answers only after a majority of the members is running.",
		"check that a majority of the etcd members is running, then find this member's container and read its log:  crictl ps -a --name etcd")
	NodeDeleted = define(OfNode, "NodeDeleted", Error,
		"The kubelet's credential works, but the Node object has been deleted. Unattended runs do not register the Node again.",
		"to retire this machine:  kubeadm reset\nto bring it back:        "+runIt)
	KubeletSilent = define(OfNode, "KubeletSilent", Error,
		"The credential on disk works, but the kubelet is not renewing its Lease. This is only a warning if the command had to end before the kubelet's next attempt.",
		runIt+"\nif that does not help, read the kubelet's log:  journalctl -u kubelet")

	ManifestDuplicated = define(OfNode, "ManifestDuplicated", Warning,
		"Several files in the kubelet's static pod directory define the same pod, for example a manifest and its backup copy. The kubelet reads files of any extension, and runs only one of them.",
		"move the copy out of that directory, then:  systemctl restart kubelet")
	StaticPodFailing = define(OfNode, "StaticPodFailing", Warning,
		"A static pod is not running or fails its own health check, and no other finding explains why. The message quotes the last error in the pod's log.",
		"correct the error that the pod reports; to find its container, whose log crictl logs then shows:  crictl ps -a")
	NodeNameTaken = define(OfNode, "NodeNameTaken", Warning,
		"Another machine's kubelet reports under this node's name, for example after a disk was cloned. Both machines would run the Node's pods. kubeadm-finalize does not start this kubelet, or give it a certificate for that name.",
		"decide which machine keeps this name, and give the other machine a different host name\nthen, to see how the renamed machine can join, on that machine:  kubeadm-finalize status")
	RecoveryTokenUnusable = define(OfNode, "RecoveryTokenUnusable", Warning,
		"The node's recovery token has expired, is revoked or damaged, or belongs to another node. The severity is info while the node has a certificate that works.",
		useAToken)
	ServerRefuses = define(OfNode, "ServerRefuses", Warning,
		"The API server accepts the node's certificate, but does not let the node read its own Lease or Node. Every API server does this for a moment after it starts.",
		"if this continues, check that the API server's --authorization-mode includes Node, and that etcd is healthy")
	ControlPlaneOutdated = define(OfNode, "ControlPlaneOutdated", Warning,
		"A static pod still uses the old version of a certificate that has been renewed on disk. The severity is error if the controller manager or the scheduler has no leader.",
		runIt+" --renew-control-plane")
	CrossSignedCAMissing = define(OfNode, "CrossSignedCAMissing", Warning,
		"After a CA rotation, a kubeadm command has written one of the API server's certificates without the cross-signed CA certificate. Pods and other clients that trust only the previous CA cannot make new connections.", runIt)
	OldPodsExpiring = define(OfNode, "OldPodsExpiring", Warning,
		"A CA certificate that has been replaced expires within 90 days, and pods from before the change are still running. They may trust only that certificate.",
		"restart those pods; to list all of them:  kubeadm-finalize ca status")
	MountOutdated = define(OfNode, "MountOutdated", Warning,
		"A pod mounts a control-plane certificate or kubeconfig as a single file, and that file has been replaced. The pod keeps seeing the previous content.",
		"restart that pod, and mount the file's directory if the pod can read the file again while it runs; to find the pod:  crictl pods --label io.kubernetes.pod.uid=UID")
	ServingCertificateUnusable = define(OfNode, "ServingCertificateUnusable", Warning,
		"The kubelet's serving certificate has expired, expires soon, was never issued, or is from a CA that a rotation replaces. The severity is info if the certificate is self-signed, because clients then do not normally verify it.",
		"make the kubelet create a new certificate and key:  kubeadm-finalize certs renew kubelet-serving")
	ClientCAWrong = define(OfNode, "ClientCAWrong", Warning,
		"A worker's ca.crt is not the cluster's CA. The node stays Ready, but kubectl logs and exec are refused.",
		"with a copy of a control-plane node's ca.crt:  kubeadm-finalize run --set-ca FILE")
	ServerUnreachable = define(OfNode, "ServerUnreachable", Warning,
		"The API server did not answer, so the certificates were checked only against the CA. The severity is info if no kubelet is running.",
		"check the network and the control plane\nif the cluster has a new address:  kubeadm-finalize run --set-server https://HOST:6443")
	RotationOverdue = define(OfNode, "RotationOverdue", Warning,
		"Certificate rotation is on, but the certificate is past 90% of its lifetime. The kubelet should have replaced it by then.", runIt)
	RenewalDue = define(OfNode, "RenewalDue", Warning,
		"Certificate rotation is off, and the certificate is past 70% of its lifetime. With --renew-before, that time applies instead of the 70%.", runIt)
	RenewalHeld = define(OfNode, "RenewalHeld", Warning,
		"The certificate expires soon, but renewing it again would not help. Either the cluster issues very short certificates, or the CA is about to expire.",
		"raise the controller manager's --cluster-signing-duration, or extend the CA if it is about to expire")
	RenewBeforeTooLong = define(OfNode, "RenewBeforeTooLong", Warning,
		"--renew-before is longer than the certificate's lifetime. The next run renews the certificate. Later renewals happen at 70% of the lifetime.",
		"set --renew-before to a shorter time")
	CannotRenew = define(OfNode, "CannotRenew", Warning,
		"The node lacks the permission that gets its CSRs approved automatically, so they stay Pending unless something else approves them.",
		"with an admin kubeconfig:  kubeadm-finalize cluster repair")
	NoSigner = define(OfNode, "NoSigner", Warning,
		"Nothing signs approved CSRs, because the cluster has an external CA or its controller manager is down.",
		"with an external CA, have that CA sign a request file:  kubeadm-finalize certs request --help\notherwise, check kube-controller-manager")
	ControlPlaneExpiring = define(OfNode, "ControlPlaneExpiring", Warning,
		"A control-plane certificate on this node expires within 30 days. This includes the certificate that the API server creates for itself and keeps in memory.", RenewControlPlane)
	CAExpiring = define(OfNode, "CAExpiring", Warning,
		"One of the cluster's CAs expires within 90 days, or it limits the lifetime of the kubelet's certificate.",
		ExtendCA)
	CAChangePending = define(OfNode, "CAChangePending", Warning,
		"The cluster's CA has been extended or is being rotated, and this node has not applied the change yet, or cluster-info has lost its list of CAs. The severity is error if a worker can no longer verify the API server.", runIt)
	CANotEndorsed = define(OfNode, "CANotEndorsed", Warning,
		"cluster-info lists a CA that is not cross-signed by any CA that this worker trusts. The worker ignores that CA.",
		"find out who has edited kube-public/cluster-info\nif the CA really is the cluster's, with a copy of a control-plane node's ca.crt:  kubeadm-finalize run --set-ca FILE")
	KubeconfigNotRotating = define(OfNode, "KubeconfigNotRotating", Warning,
		"Certificate rotation is on, but the kubeconfig holds a fixed certificate. After that certificate expires, the kubelet cannot renew and cannot restart.", runIt)
	StoreNotSymlink = define(OfNode, "StoreNotSymlink", Warning,
		"kubelet-client-current.pem or kubelet-client-updated.pem is a regular file instead of a symbolic link, which makes every rotation fail.", runIt)
	StoreNotWritable = define(OfNode, "StoreNotWritable", Warning,
		"Certificate rotation is on, but the kubelet could not save its next certificate, because its certificate directory is read-only, immutable or full.",
		"make the kubelet's certificate directory writable again, or free space on its disk")
	StoreLeftover = define(OfNode, "StoreLeftover", Warning,
		"Certificate rotation is off, and kubelet-client-current.pem holds an unusable certificate. The kubelet would use that certificate if rotation were turned on.", runIt)
	UnknownIssuer = define(OfNode, "UnknownIssuer", Warning,
		"The cluster's CA did not sign the certificate, and the API server could not be asked whether it accepts the certificate. The certificate is kept, because it may come from a separate client CA.",
		"run this again when the API server is reachable")
	KubeletOutdated = define(OfNode, "KubeletOutdated", Warning,
		"A certificate on disk was replaced after the running kubelet read it.", runIt)
	KubeletStopped = define(OfNode, "KubeletStopped", Warning,
		"The kubelet is stopped. A manual run starts it only if that run has repaired something, and an unattended run never starts it.",
		"systemctl start kubelet")
	ProofOwed = define(OfNode, "ProofOwed", Warning,
		"An earlier run changed files, but ended before it saw the kubelet or a static pod work, or before it reported the change to the cluster.", runIt)
	ChangeReverted = define(OfNode, "ChangeReverted", Warning,
		"Another tool or a rollback has reverted the last change to the kubeconfig. Unattended runs do not change the file again until the certificate is in the last 10% of its lifetime.",
		"stop the other tool from writing the file, then run this yourself:  "+runIt)
	Joining = define(OfNode, "Joining", Warning,
		"The kubelet has just started and is waiting for its first certificate.",
		"wait; if this continues, look for a Pending request:  kubectl get csr")
	ClockSkew = define(OfNode, "ClockSkew", Warning,
		"The node's clock and the API server's clock differ by more than a minute.",
		"synchronize the clocks of this node and the control plane")
	RotationChanged = define(OfNode, "RotationChanged", Warning,
		"A kubeadm upgrade has regenerated config.yaml and turned certificate rotation on. kubeadm does this regardless of the cluster's ConfigMap. Only \"kubeadm-finalize upgrade\" reports this finding.",
		KeepRotationOff+"\nthen:  systemctl restart kubelet; "+runIt)
	SettingIgnored = define(OfNode, "SettingIgnored", Warning,
		"The kubelet ignores a setting, because it is misspelled or in the wrong place.", "correct or remove the setting")

	CARotationUnderWay = define(OfNode, "CARotationUnderWay", Info,
		"A CA rotation is in progress on this control-plane node. Do not run kubeadm upgrade or kubeadm certs renew until the rotation is finished.",
		"to see the next step:  kubeadm-finalize ca status")
	NodeNotReady = define(OfNode, "NodeNotReady", Info,
		"The kubelet's certificate works, but the kubelet reports its Node as NotReady. A new node does this until it has a network plugin.",
		"correct the problem that the kubelet reports, which the message quotes")
	KeyExposed = define(OfNode, "KeyExposed", Info,
		"Every user on the node can read a private key. A renewal keeps the file's mode, because a pod that does not run as root may depend on that mode.",
		"make sure that the program that reads the file runs as the file's owner or group, then:  chmod o-rwx FILE")
	AdminCopyStale = define(OfNode, "AdminCopyStale", Info,
		"A .kube/config in a home directory on this node was copied before admin.conf was renewed. The copy works until its own certificate expires. The severity is warning from 30 days before that.",
		"copy admin.conf again, or only its user entry if the copy also holds other clusters; do the same on other machines")
	ReloadPending = define(OfNode, "ReloadPending", Info,
		"The kubelet's unit files have changed since systemd loaded them. The loaded versions still apply.", "systemctl daemon-reload")
	SettingsChanged = define(OfNode, "SettingsChanged", Info,
		"The kubelet or a static pod is still running with its old settings, and a restart would apply the new settings. Unattended runs restart that component only if a certificate is about to expire.", `review the change; when "status" shows no error, restart the component that the message names`)
	LayoutAssumed = define(OfNode, "LayoutAssumed", Info,
		"No kubelet unit or process was found, so kubeadm's default paths are assumed.", "if this node does not use kubeadm's default paths, pass --kubelet-config")
	NotChecked = define(OfNode, "NotChecked", Info,
		"Something could not be checked, for example because of --offline, so the node is not known to be healthy.", "run this again as root, without --offline")
	ManagedElsewhere = define(OfNode, "ManagedElsewhere", Info,
		"Nothing is checked, because kubeadm-finalize does not manage this kubelet's credential. There are four possible reasons. The kubelet is standalone. It uses an exec plugin, or a token that the API server has not rejected. It belongs to a system such as k3s, RKE2 or microk8s. Its type of key is unknown to this release.", "use the tools of the system that manages this kubelet")
)

// The findings that only "cluster status" can report.
var (
	RotationNotAuthorized = define(OfCluster, "RotationNotAuthorized", Error,
		"A SubjectAccessReview shows that the nodes' renewal requests would not be approved. This is reported even if no CSR is Pending yet.",
		"kubeadm-finalize cluster repair")
	BootstrapNotAuthorized = define(OfCluster, "BootstrapNotAuthorized", Warning,
		"A SubjectAccessReview shows that requests made with bootstrap tokens would not be approved. Some clusters want this, so the severity is info until such a CSR is waiting.",
		"unless you have chosen to approve new nodes manually:  kubeadm-finalize cluster repair")
	ControllerManagerDown = define(OfCluster, "ControllerManagerDown", Error,
		"The controller manager's leader Lease is not being renewed, so no CSR is approved or signed.",
		"read the controller manager's log on a control-plane node; "+
			"if its certificate has expired, on that node:  kubeadm-finalize run --renew-control-plane\n"+
			"if it runs with --leader-elect=false, delete its old Lease in kube-system")
	CSRNotApproved = define(OfCluster, "CSRNotApproved", Error,
		"A client CSR has been Pending for a minute, and the cause is not a missing binding or a stopped controller manager.",
		"make the controller manager look at the CSRs again:  kubeadm-finalize cluster repair\n"+
			"if they stay Pending, check that kube-controller-manager is running, and that its --controllers includes csrapproving")
	CSRNotSigned = define(OfCluster, "CSRNotSigned", Error,
		"A CSR is approved, but signing has failed or no certificate has been issued for a minute. This happens with an external CA, for example.",
		"check kube-controller-manager's --cluster-signing-* flags and its log\n"+
			"with an external CA, the controller manager has no key to sign with; in that case, on each node:  kubeadm-finalize certs request")
	CSRDenied = define(OfCluster, "CSRDenied", Error,
		"A kubelet's latest CSR was denied.",
		"to see who denied the CSR, and why:  kubectl describe csr NAME")
	ServingCSRNotApproved = define(OfCluster, "ServingCSRNotApproved", Warning,
		"A CSR for a kubelet's serving certificate has been Pending for a minute. Kubernetes does not approve these CSRs automatically.",
		"install an approver for serving CSRs (Kubernetes has none), such as postfinance's kubelet-csr-approver; "+
			"or turn serverTLSBootstrap off; or check each CSR yourself, and then:  kubectl certificate approve NAME")
	TokenKeysDiffer = define(OfCluster, "TokenKeysDiffer", Warning,
		"The API servers do not all verify service account tokens with the same keys, so one of them may refuse the tokens that another has signed.",
		"copy sa.key and sa.pub from the control-plane node that has had them longest to the other control-plane nodes\n"+
			"then, on each node that got the copy, one node at a time:  crictl stop $(crictl ps -q --name 'kube-apiserver|kube-controller-manager')")
	ClusterInfoUnusable = define(OfCluster, "ClusterInfoUnusable", Warning,
		"No node can join with a token, because the ConfigMap kube-public/cluster-info is missing, has the wrong CA or address, or is not signed for a token. The severity is info if only anonymous access to it is turned off, because some clusters want that.",
		"kubeadm-finalize cluster repair")
	KubeProxyCannotConnect = define(OfCluster, "KubeProxyCannotConnect", Warning,
		"The kubeconfig in kube-proxy's ConfigMap does not lead to an API server that kube-proxy can verify, so Services are not updated.",
		"correct kubeconfig.conf, or delete the ConfigMap if this cluster does not run kube-proxy:  kubectl -n kube-system edit configmap kube-proxy\n"+
			"then:  kubectl -n kube-system rollout restart daemonset kube-proxy")
	ClusterNotChecked = define(OfCluster, "ClusterNotChecked", Info,
		"The token keys, cluster-info, kube-proxy's ConfigMap or the objects of the recovery tokens could not be checked, usually because of a missing permission, or because this machine is not on the nodes' network.",
		"on a control-plane node:  kubeadm-finalize cluster status --kubeconfig /etc/kubernetes/admin.conf")
	RepairHalted = define(OfCluster, "RepairHalted", Error,
		"An agent's repair has failed, so all agents now make only urgent repairs.",
		"check the node whose repair failed, then delete the Lease "+HaltLease)
	ControlPlaneHalted = define(OfCluster, "ControlPlaneHalted", Error,
		"The renewal of a control-plane node has failed or has not finished. The other control-plane nodes postpone their renewal until their certificates are about to expire.",
		"on that node:  kubeadm-finalize run --renew-control-plane\n"+
			"if that node has been removed permanently:  kubectl -n kube-system delete lease kubeadm-finalize-control-plane")
	PermissionMissing = define(OfCluster, "PermissionMissing", Warning,
		"The report is incomplete, because your kubeconfig does not have permission to read everything.",
		"ask an administrator to grant you the ClusterRole in manifests/cluster-status-role.yaml")
	LastCertificateExpired = define(OfCluster, "LastCertificateExpired", Error,
		"The node's last known certificate has expired.",
		"to see why, "+AskTheNode)
	SwitchOnSoon = define(OfCluster, "SwitchOnSoon", Error,
		"The kubelet is not reporting to the API server, and within seven days the node will no longer be able to rejoin by itself.",
		"switch the node on; if it is already on, run this on the node:  kubeadm-finalize status")
	RecoverySuspended = define(OfCluster, "RecoverySuspended", Warning,
		"The workers' recovery tokens do not work. Either the tokens' ClusterRoleBinding is missing, or kubeadm-finalize has deactivated the tokens for safety. It does that if the cluster's permissions would let one worker's token get any node's certificate, or let every node read all tokens. Enabling recovery again restores the binding, or tells you which permission to remove first.",
		"kubeadm-finalize cluster recovery enable")
	RecoveryTokenMissing = define(OfCluster, "RecoveryTokenMissing", Warning,
		"A worker that is selected for recovery holds no token, or one that has been deleted, so it cannot rejoin by itself after its certificate has expired. The severity is info for the first four hours, unless a sync has failed.",
		"create the token, or see why that fails:  kubeadm-finalize cluster recovery sync")
	NodeSilent = define(OfCluster, "NodeSilent", Warning,
		"The kubelet is not reporting to the API server, so it cannot rotate its certificate either. The severity is info if the node's recovery token is valid for more than 30 days.",
		"switch the node on, because a kubelet that is off cannot rotate its certificate; if it is already on, run this "+AskTheNode)
	RecoveryPolicyMissing = define(OfCluster, "RecoveryPolicyMissing", Warning,
		"The admission policy for recovery tokens, or its binding, is missing. A token can then request other certificates than a kubelet's client certificate.",
		"kubeadm-finalize cluster recovery sync")
	ForeignCSR = define(OfCluster, "ForeignCSR", Warning,
		"A worker's recovery token has requested something other than that worker's client certificate. kubeadm-finalize never does that, so the token has probably been stolen.",
		"do not approve the CSR; deny it:  kubectl certificate deny NAME\nthen revoke the token:  kubeadm-finalize cluster recovery revoke NODE")
	SafeUntilSoon = define(OfCluster, "SafeUntilSoon", Warning,
		"A certificate that nothing will renew expires within 30 days, and no other finding needs action.",
		"follow the step at the end of the output:  kubeadm-finalize cluster status")
	NodeUnprotected = define(OfCluster, "NodeUnprotected", Warning,
		"The timer of a running node has stopped reporting. The severity is info if the node itself has reported that it is not protected, for example after an uninstall.",
		"to see why, "+AskTheNode)
	ReportStale = define(OfCluster, "ReportStale", Info,
		"The node's timer or agent has stopped reporting.",
		askTheAgent)
	ReportUnreadable = define(OfCluster, "ReportUnreadable", Info,
		"The report on the Node cannot be read, because something else has edited it.",
		"wait for the next report; to write one now, on the node:  systemctl start kubeadm-finalize")
)
