package api

import (
	"slices"
)

// Scope says who can make a finding.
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

// Catalog lists every kind of finding, a node's most urgent first. docs/findings.md is written from it.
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

// Remedies that are also given apart from their findings.
const (
	AskTheNode        = "on the node:  kubeadm-finalize status"
	ExtendCA          = "on one control-plane node:  kubeadm-finalize ca extend --out FILE\non each of the others:      kubeadm-finalize ca extend --from FILE"
	KeepRotationOff   = "to keep rotation off, add --rotate-certificates=false to KUBELET_EXTRA_ARGS in /etc/default/kubelet or /etc/sysconfig/kubelet, which upgrades keep"
	RenewControlPlane = "on each control-plane node:  kubeadm-finalize run --renew-control-plane"
)

const (
	outside     = "the cause is outside kubeadm-finalize: "
	runIt       = "kubeadm-finalize run"
	useAToken   = "on a control-plane node:  kubeadm token create --ttl 10m\nthen on this node:        kubeadm-finalize run --token-file -"
	askTheAgent = "look at the node's agent:  kubectl get pods -A -o wide -l app.kubernetes.io/name=kubeadm-finalize"
)

// The findings about one node.
var (
	NodeUnreadable = define(OfNode, "NodeUnreadable", Error,
		"The kubelet's settings or files cannot be read, or cannot be determined.",
		"follow the message; it names the file or the flag that settles it")
	KubeconfigFlagMissing = define(OfNode, "KubeconfigFlagMissing", Error,
		"The node has joined a cluster, but its kubelet is started without --kubeconfig, so it never contacts the API server. Usually kubeadm's drop-in is lost, damaged or overridden.",
		"see which files start the kubelet:  systemctl cat kubelet\n"+
			"restore kubeadm's drop-in 10-kubeadm.conf from the kubeadm package or from another node; a wrapper or a later ExecStart= must pass its flags on\n"+
			"then:  systemctl daemon-reload; systemctl restart kubelet")
	ClockWrong = define(OfNode, "ClockWrong", Error,
		"The node's clock is so far off that the kubelet takes good certificates for bad ones. Nothing is repaired until it is set.",
		outside+"set this node's clock, then run this again")
	ServerUntrusted = define(OfNode, "ServerUntrusted", Error,
		"The API server's certificate does not match the CA or the address in the kubeconfig.",
		"if the cluster has a new address:  kubeadm-finalize run --set-server https://HOST:6443\n"+
			"if it has a new CA:                kubeadm-finalize run --set-ca FILE")
	ServerEndsTLS = define(OfNode, "ServerEndsTLS", Error,
		"A load balancer or proxy terminates TLS in front of the API server, so client certificates never arrive. No new certificate can help.",
		"make the load balancer pass TCP through; or name the API server itself:  kubeadm-finalize run --set-server https://HOST:6443")
	CAExpired = define(OfNode, "CAExpired", Error,
		"One of the cluster's CAs has expired, so no certificate that it signs can work. One that is merely left in a bundle is info.",
		ExtendCA)
	CANotYetValid = define(OfNode, "CANotYetValid", Error,
		"A CA starts in the future, so no certificate that it signs can work yet.",
		outside+"check the clocks, and make the CA anew if it was made under a wrong one")
	ControlPlaneExpired = define(OfNode, "ControlPlaneExpired", Error,
		"Certificates of the control plane on this node, or of etcd on an external etcd host, have expired.", RenewControlPlane)
	ControlPlaneUnusable = define(OfNode, "ControlPlaneUnusable", Error,
		"A certificate of the control plane on this node is missing or unreadable, starts in the future, does not match its key, or is not from the CA that its peer trusts.",
		runIt+" --renew-control-plane")
	ServerCertificateExpired = define(OfNode, "ServerCertificateExpired", Error,
		"The API server's own certificate is out of date.", RenewControlPlane)
	CACopyStale = define(OfNode, "CACopyStale", Error,
		"A kubeconfig embeds a copy of a CA that has since been extended or replaced. It is a warning for as long as that copy works.", runIt)
	CertificateExpired = define(OfNode, "CertificateExpired", Error,
		"A certificate that the kubelet uses has expired.", runIt)
	CertificateNotYetValid = define(OfNode, "CertificateNotYetValid", Error,
		"A certificate starts in the future, because a clock was ahead when it was signed or is behind now. One that starts within an hour is waited for.",
		"check the clocks, then:  "+runIt)
	CertificateUnreadable = define(OfNode, "CertificateUnreadable", Error,
		"A link dangles or loops, or a pair is empty, cut off or mismatched.", runIt)
	CertificateRejected = define(OfNode, "CertificateRejected", Error,
		"The API server does not accept a certificate that is in date, such as one from an old CA.", runIt)
	WrongIdentity = define(OfNode, "WrongIdentity", Error,
		"A certificate is another node's, or an administrator's.", runIt)
	KubeconfigUnusable = define(OfNode, "KubeconfigUnusable", Error,
		"The kubelet's kubeconfig is missing, corrupt or contradicts itself, or holds a token that the API server refuses.", runIt)
	NextStartFails = define(OfNode, "NextStartFails", Error,
		"The kubelet would exit if it were restarted, even though the node may be Ready now.",
		"do not restart the kubelet; first:  "+runIt)
	NoCertificateSource = define(OfNode, "NoCertificateSource", Error,
		"The node needs a new certificate, and has no valid identity, CA key, recovery token or bootstrap kubeconfig to get one with.",
		useAToken)
	KubeletExits = define(OfNode, "KubeletExits", Error,
		"The kubelet keeps exiting, and its credential is not the cause. The message quotes the reason from its log. No run restarts it, since systemd does that already.",
		outside+"correct what the kubelet complains about; for its whole log:  journalctl -u kubelet")
	EtcdNotServing = define(OfNode, "EtcdNotServing", Error,
		"On an external etcd host, etcd does not run or does not answer on its ports. A member that has just started answers only once most members are up.",
		outside+"check that most etcd members are up, then find this member's container and read its log:  crictl ps -a --name etcd")
	NodeDeleted = define(OfNode, "NodeDeleted", Error,
		"The credential works, but the Node has been deleted. Unattended runs do not bring it back.",
		"to retire this machine:  kubeadm reset\nto bring it back:        "+runIt)
	KubeletSilent = define(OfNode, "KubeletSilent", Error,
		"The credential on disk works, but the kubelet is not renewing its Lease. It is a warning if there was no time to wait for its next try.",
		runIt+"\nif that does not help:  journalctl -u kubelet")

	NodeNameTaken = define(OfNode, "NodeNameTaken", Warning,
		"Another machine's kubelet reports under this Node's name, as after a disk was cloned. Both would run its pods. No run starts this kubelet or gives it that name's certificate.",
		"give one of the two another host name, and there:  kubeadm-finalize status")
	RecoveryTokenUnusable = define(OfNode, "RecoveryTokenUnusable", Warning,
		"The node's recovery token has expired, is revoked or damaged, or is another node's. It is only info while the node has a certificate that works.",
		useAToken)
	ServerRefuses = define(OfNode, "ServerRefuses", Warning,
		"The API server accepts the node's certificate, but does not let it read its own Lease or Node. Each API server does that for a moment after it starts.",
		"if it lasts, check that the API server's --authorization-mode includes Node, and that etcd is healthy")
	ControlPlaneOutdated = define(OfNode, "ControlPlaneOutdated", Warning,
		"A static pod still holds a certificate that has been renewed on disk. It is an error once the controller manager or the scheduler has no leader.",
		runIt+" --renew-control-plane")
	ServingCertificateUnusable = define(OfNode, "ServingCertificateUnusable", Warning,
		"The certificate that the kubelet serves with has expired, is about to, or was never issued. If it is self-signed this is only info, since nothing can be verifying it.",
		"have the kubelet make a new pair:  kubeadm-finalize certs renew kubelet-serving")
	ClientCAWrong = define(OfNode, "ClientCAWrong", Warning,
		"A worker's ca.crt is not the cluster's CA. The node stays Ready, but kubectl logs and exec are refused.",
		"with a copy of a control-plane node's ca.crt:  kubeadm-finalize run --set-ca FILE")
	ServerUnreachable = define(OfNode, "ServerUnreachable", Warning,
		"The API server did not answer, so certificates were checked against the CA alone. It is only info where no kubelet runs.",
		"check the network and the control plane\nif the cluster has a new address:  kubeadm-finalize run --set-server https://HOST:6443")
	RotationOverdue = define(OfNode, "RotationOverdue", Warning,
		"Rotation is on, but the certificate is past 90% of its life, by when the kubelet should have replaced it.", runIt)
	RenewalDue = define(OfNode, "RenewalDue", Warning,
		"Rotation is off, and the certificate is past 70% of its life or within --renew-before of its expiry.", runIt)
	RenewalHeld = define(OfNode, "RenewalHeld", Warning,
		"The certificate is due, but it was only just issued, or a new one would last no longer.",
		"raise the controller manager's --cluster-signing-duration, or extend the CA if it is about to expire")
	RenewBeforeTooLong = define(OfNode, "RenewBeforeTooLong", Warning,
		"--renew-before is longer than the certificate's whole life. It renews once; after that the default of 70% applies.",
		"lower --renew-before")
	CannotRenew = define(OfNode, "CannotRenew", Warning,
		"The node lacks the right that gets its CSRs approved, so they stay Pending unless another approver acts.",
		"with an admin kubeconfig:  kubeadm-finalize cluster repair")
	NoSigner = define(OfNode, "NoSigner", Warning,
		"Nothing signs approved CSRs, because the cluster has an external CA or its controller manager is down.",
		"with an external CA, renew by file exchange:  kubeadm-finalize certs request --help\notherwise check kube-controller-manager")
	ControlPlaneExpiring = define(OfNode, "ControlPlaneExpiring", Warning,
		"Certificates of the control plane on this node expire within 30 days, or the one that the API server has made for itself in memory does.", RenewControlPlane)
	CAExpiring = define(OfNode, "CAExpiring", Warning,
		"One of the cluster's CAs expires within 90 days, or no later than the kubelet's certificate.",
		ExtendCA)
	CAChangePending = define(OfNode, "CAChangePending", Warning,
		"The cluster's CA has been extended or is being rotated, and this worker is yet to follow. It is an error once the worker cannot verify the API server.", runIt)
	CANotEndorsed = define(OfNode, "CANotEndorsed", Warning,
		"cluster-info offers a CA that no key which this worker trusts has endorsed. It is ignored.",
		"find out who has edited kube-public/cluster-info\nif the CA is the cluster's, with a copy of its ca.crt:  kubeadm-finalize run --set-ca FILE")
	KubeconfigNotRotating = define(OfNode, "KubeconfigNotRotating", Warning,
		"Rotation is on, but the kubeconfig holds a fixed certificate. Once that expires, the kubelet can neither renew nor restart.", runIt)
	StoreNotSymlink = define(OfNode, "StoreNotSymlink", Warning,
		"A regular file is in the place of the link kubelet-client-current.pem or kubelet-client-updated.pem, which makes every rotation fail.", runIt)
	StoreNotWritable = define(OfNode, "StoreNotWritable", Warning,
		"Rotation is on, but the kubelet could not store its next certificate: its certificate directory is read-only, immutable or full.",
		"make that directory writable again, or free space on its disk")
	StoreLeftover = define(OfNode, "StoreLeftover", Warning,
		"Rotation is off, and kubelet-client-current.pem holds an unusable certificate that would take over if it were turned on.", runIt)
	UnknownIssuer = define(OfNode, "UnknownIssuer", Warning,
		"The cluster's CA did not sign the certificate, and the API server could not be asked. It may come from a separate client signer, so it is kept.",
		"run this again when the API server is reachable")
	KubeletOutdated = define(OfNode, "KubeletOutdated", Warning,
		"A certificate on disk was replaced after the running kubelet read it.", runIt)
	KubeletStopped = define(OfNode, "KubeletStopped", Warning,
		"The kubelet is stopped. It is started only after a repair, and never by an unattended run.",
		"systemctl start kubelet")
	ProofOwed = define(OfNode, "ProofOwed", Warning,
		"An earlier run changed files and did not get to see the kubelet or a static pod work, or to tell the cluster.", runIt)
	ChangeReverted = define(OfNode, "ChangeReverted", Warning,
		"Another tool or a rollback has undone the last change to the kubeconfig. Unattended runs leave it alone until a tenth of the certificate's life is left.",
		"stop the other tool from writing the file, then by hand: "+runIt)
	Joining = define(OfNode, "Joining", Warning,
		"The kubelet has just started and is waiting for its first certificate.",
		"wait; if it lasts, look for a Pending request:  kubectl get csr")
	ClockSkew = define(OfNode, "ClockSkew", Warning,
		"The node's clock and the API server's differ by more than a minute.",
		"synchronise the clocks of this node and the control plane")
	RotationChanged = define(OfNode, "RotationChanged", Warning,
		"A kubeadm upgrade has regenerated config.yaml and turned rotation on, which it does whatever the cluster's ConfigMap says. Only the upgrade command reports this.",
		KeepRotationOff+"\nthen:  systemctl restart kubelet; "+runIt)
	SettingIgnored = define(OfNode, "SettingIgnored", Warning,
		"A setting is spelt or placed so that the kubelet ignores it.", "correct it, or remove it")

	CARotationUnderWay = define(OfNode, "CARotationUnderWay", Info,
		"This control-plane node is in the middle of a CA's rotation. Do not run kubeadm upgrade or kubeadm certs renew until it is finished.",
		"kubeadm-finalize ca status")
	NodeNotReady = define(OfNode, "NodeNotReady", Info,
		"The kubelet works with its certificate, but reports its Node as NotReady, as a new node does until it has a network plugin.",
		outside+"follow the kubelet's reason, which the message quotes")
	KeyExposed = define(OfNode, "KeyExposed", Info,
		"Every user of the node may read a private key. A renewal keeps the file's mode, because a pod that does not run as root may depend on it.",
		"make sure that the program which reads the file runs as its owner or group, then:  chmod o-rwx FILE")
	AdminCopyStale = define(OfNode, "AdminCopyStale", Info,
		"A .kube/config in a home directory on this node was copied before admin.conf was renewed. It works until its own date.",
		"copy the file again, or only its user if the copy holds other clusters too; do the same on other machines")
	ReloadPending = define(OfNode, "ReloadPending", Info,
		"The kubelet's unit files have changed since systemd loaded them. The loaded ones count.", "systemctl daemon-reload")
	SettingsChanged = define(OfNode, "SettingsChanged", Info,
		"The running kubelet or a static pod was started with other settings than it would get now. Unattended runs restart it only if a certificate is about to expire.", "restart the kubelet when this node has no errors")
	LayoutAssumed = define(OfNode, "LayoutAssumed", Info,
		"No kubelet unit or process was found, so kubeadm's paths are assumed.", "pass --kubelet-config if they do not apply")
	NotChecked = define(OfNode, "NotChecked", Info,
		"Something could not be checked, as under --offline, so the node is not known to be healthy.", "run this again as root, without --offline")
	ManagedElsewhere = define(OfNode, "ManagedElsewhere", Info,
		"The kubelet is standalone and has joined no cluster, uses an exec plugin or a token that may work, belongs to k3s, RKE2, microk8s or the like, or has a kind of key that this release cannot read. Nothing is checked.", "use that system's own tools")
)

// The findings that only the view of the whole cluster can make.
var (
	RotationNotAuthorized = define(OfCluster, "RotationNotAuthorized", Error,
		"A SubjectAccessReview says that nodes' renewals are not approved. Found before the first CSR waits.",
		"kubeadm-finalize cluster repair")
	BootstrapNotAuthorized = define(OfCluster, "BootstrapNotAuthorized", Warning,
		"A SubjectAccessReview says that the requests of bootstrap tokens are not approved. Only info until a token's CSR waits, since some clusters want this.",
		"unless you approve new nodes by hand on purpose:  kubeadm-finalize cluster repair")
	ControllerManagerDown = define(OfCluster, "ControllerManagerDown", Error,
		"The controller manager's leader Lease stands still, so nothing approves or signs.",
		"read its log on a control-plane node; "+
			"if its certificate has expired, there:  kubeadm-finalize run --renew-control-plane\n"+
			"if it runs with --leader-elect=false, delete its old Lease in kube-system")
	CSRNotApproved = define(OfCluster, "CSRNotApproved", Error,
		"A client CSR has been Pending for a minute, and neither a missing binding nor a stopped controller manager explains it.",
		"make the approver look again:  kubeadm-finalize cluster repair\n"+
			"if they stay, check that kube-controller-manager runs, and that its --controllers includes csrapproving")
	CSRNotSigned = define(OfCluster, "CSRNotSigned", Error,
		"A CSR is approved but has had no certificate for a minute, as under an external CA, or signing failed.",
		outside+"check kube-controller-manager's --cluster-signing-* flags and its log\n"+
			"with an external CA it has no key; then, on each node:  kubeadm-finalize certs request")
	CSRDenied = define(OfCluster, "CSRDenied", Error,
		"A kubelet's latest CSR was denied.",
		outside+"find out who denies them, and why:  kubectl describe csr NAME")
	ServingCSRNotApproved = define(OfCluster, "ServingCSRNotApproved", Warning,
		"A serving CSR has been Pending for a minute. Kubernetes has no approver for these.",
		"Kubernetes has no approver for these: "+
			"install one, such as postfinance's kubelet-csr-approver, turn serverTLSBootstrap off, or check each and then:  kubectl certificate approve NAME")
	RepairHalted = define(OfCluster, "RepairHalted", Error,
		"An agent's repair failed, and all have stopped.",
		"look at that node, then delete the Lease "+HaltLease)
	ControlPlaneHalted = define(OfCluster, "ControlPlaneHalted", Error,
		"A control-plane node has failed in its renewal or not finished it, so the others wait until their last seven days.",
		"on that node:  kubeadm-finalize run --renew-control-plane\n"+
			"if it is gone for good:  kubectl -n kube-system delete lease kubeadm-finalize-control-plane")
	PermissionMissing = define(OfCluster, "PermissionMissing", Warning,
		"The report is incomplete, because your kubeconfig may not read everything.",
		"ask for the ClusterRole in manifests/cluster-status-role.yaml")
	LastCertificateExpired = define(OfCluster, "LastCertificateExpired", Error,
		"The last certificate that the node is known to have had has expired.",
		AskTheNode)
	SwitchOnSoon = define(OfCluster, "SwitchOnSoon", Error,
		"The kubelet does not report, and within seven days the node will no longer be able to come back by itself.",
		outside+"switch the node on; if it is on, there:  kubeadm-finalize status")
	RecoverySuspended = define(OfCluster, "RecoverySuspended", Warning,
		"Workers hold recovery tokens, but their binding is gone, or every bootstrap token may get any node's certificate, for which they are turned off.",
		"kubeadm-finalize cluster recovery enable")
	RecoveryTokenMissing = define(OfCluster, "RecoveryTokenMissing", Warning,
		"A worker that is selected for recovery holds no token, so it cannot come back by itself after its certificate has expired. It is only info for the first four hours, unless a sync has failed.",
		"create the token, or see why that fails:  kubeadm-finalize cluster recovery sync")
	NodeSilent = define(OfCluster, "NodeSilent", Warning,
		"The kubelet does not report, so it cannot rotate either. It is only info for a node whose recovery token lasts over 30 days.",
		"a kubelet that is off cannot rotate; "+AskTheNode)
	ReportStale = define(OfCluster, "ReportStale", Info,
		"The agent has stopped reporting.",
		askTheAgent)
	ReportUnreadable = define(OfCluster, "ReportUnreadable", Info,
		"Something else has edited the agent's annotation.",
		askTheAgent)
)
