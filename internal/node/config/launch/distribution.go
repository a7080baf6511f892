package launch

import (
	"path"
	"slices"
	"strings"
)

// distribution is a Kubernetes distribution that runs the kubelet in its own way, and manages the kubelet's credential.
type distribution struct {
	name     string
	programs []string // they hold or supervise the kubelet
	traces   []string // its files on a node; a kubelet whose arguments name one belongs to it
}

var distributions = []distribution{
	{"k3s", []string{"k3s", "k3s-server", "k3s-agent"}, []string{"/var/lib/rancher/k3s/agent"}},
	{"RKE2", []string{"rke2"}, []string{"/var/lib/rancher/rke2/agent"}},
	{"RKE", nil, []string{"/etc/kubernetes/ssl/kubecfg-kube-node.yaml"}},
	{"microk8s", []string{"kubelite"}, []string{"/var/snap/microk8s"}},
	{"Canonical Kubernetes", nil, []string{"/var/snap/k8s/common/args/kubelet"}},
	{"k0s", []string{"k0s"}, []string{"/var/lib/k0s"}},
	{"Talos", nil, []string{"/etc/kubernetes/kubeconfig-kubelet", "/system/secrets/kubernetes"}},
	{"MicroShift", []string{"microshift"}, []string{"/var/lib/microshift"}},
}

// distributionRunning returns the distribution that a process belongs to, or "".
func distributionRunning(argv []string, isKubelet bool) string {
	words := strings.Fields(strings.Join(argv, " ")) // k3s rewrites its command line as one string
	if len(words) == 0 {
		return ""
	}
	// The same programs are also clients, as in "k3s kubectl".
	serves := len(words) == 1 || strings.HasPrefix(words[1], "-") || slices.Contains([]string{"server", "agent", "worker", "controller", "run"}, words[1])
	for _, known := range distributions {
		told := func(trace string) bool {
			return slices.ContainsFunc(words, func(word string) bool {
				return strings.HasPrefix(strings.TrimPrefix(word, "--kubeconfig="), trace)
			})
		}
		if serves && slices.Contains(known.programs, path.Base(words[0])) || isKubelet && slices.ContainsFunc(known.traces, told) {
			return known.name
		}
	}
	return ""
}

// owner returns the distribution that manages a node with no kubelet unit, or "". A running process is stronger
// evidence than files, and kubeadm's files are stronger evidence than files that a distribution left behind.
func (r *reading) owner(seen runningPrograms) string {
	if seen.distribution != "" {
		return seen.distribution
	}
	if seen.kubelet != nil || r.overrides.KubeletConfig != "" || r.root.Exists(kubeadmConfig) {
		return ""
	}
	for _, known := range distributions {
		if slices.ContainsFunc(known.traces, r.root.Exists) {
			return known.name
		}
	}
	return ""
}

// RenewalUnder returns how a distribution has its certificates renewed, or "" for any other owner.
func RenewalUnder(owner string) string {
	return map[string]string{
		"k3s":                  "to check the certificates:  k3s certificate check\nrestarting k3s renews the certificates that are about to expire",
		"RKE2":                 "to check the certificates:  rke2 certificate check\nrestarting RKE2 renews the certificates that are about to expire",
		"RKE":                  "rke cert rotate",
		"microk8s":             "microk8s refresh-certs --check",
		"Canonical Kubernetes": "k8s refresh-certs --help",
		"k0s":                  "on a controller, restart k0s to renew its certificates; a worker whose certificate has expired must join again with a new token:  k0s token create",
		"Talos":                "to check the certificates, which Talos renews itself:  talosctl get KubernetesDynamicCerts",
		"MicroShift":           "restart MicroShift, which renews its certificates when it starts:  systemctl restart microshift",
	}[owner]
}
