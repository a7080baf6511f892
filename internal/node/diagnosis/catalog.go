package diagnosis

// Severity says how urgent a finding is.
type Severity string

// The severities. Anything above Info needs action.
const (
	Error   Severity = "error"   // the node is out of the cluster, or will be after a restart
	Warning Severity = "warning" // it will come to that if nothing is done
	Info    Severity = "info"
)

// Code names a kind of finding. Scripts and alerts rely on the values.
type Code string

// Kind is one row of the catalog.
type Kind struct {
	Code     Code
	Severity Severity
	Cause    string
	Remedy   string
}

// Catalog lists every kind of finding, most urgent first. docs/findings.md is written from it.
var Catalog []Kind

func define(code Code, severity Severity, cause, remedy string) Kind {
	kind := Kind{code, severity, cause, remedy}
	Catalog = append(Catalog, kind)
	return kind
}

const (
	runIt             = "kubeadm-finalize run"
	renewControlPlane = "on each control-plane node:  kubeadm-finalize run --renew-control-plane"
)

var (
	nodeUnreadable = define("NodeUnreadable", Error,
		"The kubelet's settings or files cannot be read, or cannot be told.",
		"follow the message; it names the file or the flag that settles it")
	clockWrong = define("ClockWrong", Error,
		"The node's clock is so far off that the kubelet takes good certificates for bad ones. Nothing is repaired until it is set.",
		"set this node's clock, then run this again")
	serverUntrusted = define("ServerUntrusted", Error,
		"The API server's certificate does not match the CA or the address in the kubeconfig.",
		"correct the server or the CA in the kubelet's kubeconfig, or join the node again")
	caExpired = define("CAExpired", Error,
		"The cluster's CA has expired, so no certificate that it signs can work.",
		"replace the CA by hand; kubeadm-finalize never does")
	certificateExpired = define("CertificateExpired", Error,
		"A certificate that the kubelet uses has ended.", runIt)
	certificateNotYetValid = define("CertificateNotYetValid", Error,
		"A certificate starts in the future, because a clock was ahead when it was signed or is behind now. One that starts within an hour is waited for.",
		"check the clocks, then: "+runIt)
	certificateUnreadable = define("CertificateUnreadable", Error,
		"A link dangles or loops, or a pair is empty, cut off or mismatched.", runIt)
	certificateRejected = define("CertificateRejected", Error,
		"The API server does not accept a certificate that is in date, such as one from an old CA.", runIt)
	wrongIdentity = define("WrongIdentity", Error,
		"A certificate is another node's, or an administrator's.", runIt)
	kubeconfigUnusable = define("KubeconfigUnusable", Error,
		"The kubelet's kubeconfig is missing, corrupt or contradicts itself.", runIt)
	nextStartFails = define("NextStartFails", Error,
		"The kubelet would exit if it were restarted, even though the node may be Ready now.",
		"do not restart the kubelet; first: "+runIt)
	noCertificateSource = define("NoCertificateSource", Error,
		"The node needs a new certificate, and has no valid identity, CA key or bootstrap kubeconfig to get one with.",
		"on a control-plane node:  kubeadm token create --ttl 10m\nthen on this node:        kubeadm-finalize run --token-file -")
	controlPlaneExpired = define("ControlPlaneExpired", Error,
		"Certificates of the control plane on this node have ended.", renewControlPlane)
	serverCertificateExpired = define("ServerCertificateExpired", Error,
		"The API server's own certificate is out of date.", renewControlPlane)
	nodeDeleted = define("NodeDeleted", Error,
		"The credential works, but the Node has been deleted. Unattended runs do not bring it back.",
		"to retire this machine:  kubeadm reset\nto bring it back:        "+runIt)
	kubeletSilent = define("KubeletSilent", Error,
		"The credential on disk works, but the kubelet is not renewing its Lease.",
		runIt+"\nif that does not help:  journalctl -u kubelet")

	rotationOverdue = define("RotationOverdue", Warning,
		"Rotation is on, but the certificate is past 90% of its life, by when the kubelet should have replaced it.", runIt)
	renewalDue = define("RenewalDue", Warning,
		"Rotation is off, and the certificate is past 70% of its life or within --renew-before of its end.", runIt)
	renewalHeld = define("RenewalHeld", Warning,
		"The certificate is due, but it was only just issued, or a new one would last no longer.",
		"raise the controller manager's --cluster-signing-duration, or renew the CA if it is about to end")
	renewBeforeTooLong = define("RenewBeforeTooLong", Warning,
		"--renew-before is longer than the certificate's whole life. It renews once; after that the default of 70% applies.",
		"lower --renew-before")
	cannotRenew = define("CannotRenew", Warning,
		"The node lacks the right that gets its CSRs approved, so they stay Pending unless another approver acts.",
		"with an admin kubeconfig:  kubeadm-finalize cluster repair")
	noSigner = define("NoSigner", Warning,
		"Nothing signs approved CSRs, because the cluster has an external CA or its controller manager is down.",
		"with an external CA, renew by file exchange:  kubeadm-finalize certs request --help\notherwise check kube-controller-manager")
	controlPlaneExpiring = define("ControlPlaneExpiring", Warning,
		"Certificates of the control plane on this node end within 30 days.", renewControlPlane)
	caExpiring = define("CAExpiring", Warning,
		"The cluster's CA ends within 90 days, or no later than the kubelet's certificate.",
		"plan the CA's replacement; kubeadm-finalize never replaces one")
	kubeconfigNotRotating = define("KubeconfigNotRotating", Warning,
		"Rotation is on, but the kubeconfig holds a fixed certificate. Once that ends, the kubelet can neither renew nor restart.", runIt)
	storeNotSymlink = define("StoreNotSymlink", Warning,
		"A regular file is in the place of one of the store's links, which makes every rotation fail.", runIt)
	storeLeftover = define("StoreLeftover", Warning,
		"Rotation is off, and the store holds a dead certificate that would take over if it were turned on.", runIt)
	unknownIssuer = define("UnknownIssuer", Warning,
		"The cluster's CA did not sign the certificate, and the API server could not be asked. It may come from a separate client signer, so it is kept.",
		"run this again when the API server is reachable")
	kubeletOutdated = define("KubeletOutdated", Warning,
		"The credential on disk was replaced after the running kubelet read it.", runIt)
	kubeletStopped = define("KubeletStopped", Warning,
		"The kubelet is stopped. It is started only after a repair, and never by an unattended run.",
		"systemctl start kubelet")
	proofOwed = define("ProofOwed", Warning,
		"An earlier run changed files and did not get to see the kubelet or a static pod work.", runIt)
	changeReverted = define("ChangeReverted", Warning,
		"Another tool or a rollback has undone the last change to the kubeconfig. Unattended runs leave it alone until a tenth of the certificate's life is left.",
		"stop the other tool from writing the file, then by hand: "+runIt)
	joining = define("Joining", Warning,
		"The kubelet has just started and is waiting for its first certificate.",
		"wait; if it lasts, look for a Pending request:  kubectl get csr")
	clockSkew = define("ClockSkew", Warning,
		"The node's clock and the API server's differ by more than a minute.",
		"synchronise the clocks of this node and the control plane")
	rotationChanged = define("RotationChanged", Warning,
		"A kubeadm upgrade has regenerated config.yaml with another rotation setting; it turns rotation on whatever the cluster's ConfigMap says. Only the upgrade command reports this.",
		"to go back, set --rotate-certificates in KUBELET_EXTRA_ARGS, which upgrades keep, then: "+runIt)
	settingIgnored = define("SettingIgnored", Warning,
		"A setting is spelt or placed so that the kubelet ignores it.", "correct it, or remove it")

	reloadPending = define("ReloadPending", Info,
		"The kubelet's unit files have changed since systemd loaded them. The loaded ones count.", "systemctl daemon-reload")
	settingsChanged = define("SettingsChanged", Info,
		"The running kubelet was started with other settings than it would get now.", "restart the kubelet when this node has no errors")
	layoutAssumed = define("LayoutAssumed", Info,
		"No kubelet unit or process was found, so kubeadm's paths are assumed.", "pass --kubelet-config if they do not apply")
	serverUnreachable = define("ServerUnreachable", Info,
		"The API server did not answer, so certificates were checked against the CA alone.", "check the network and the control plane")
	managedElsewhere = define("ManagedElsewhere", Info,
		"The kubelet is standalone, uses a token or exec plugin, or belongs to k3s, RKE2, microk8s or the like.", "use that system's own tools")
)
