package launch

import (
	"strings"
	"sync"
)

// flagKind says whether a flag without "=" takes the next argument, even one that looks like a flag.
type flagKind int

const (
	unknownFlag flagKind = iota // of a later or a vendor's kubelet: it takes an argument that is not a flag
	booleanFlag
	valueFlag
)

// The flags of kubelets 1.9, 1.17, 1.24, 1.34 and 1.37, removed ones included. None has changed its kind.
const (
	booleanFlags = `
	add-dir-header allow-privileged allow-verification-with-non-compliant-keys alsologtostderr anonymous-auth
	authentication-token-webhook cgroups-per-qos containerized contention-profiling cpu-cfs-quota disable-root-cgroup-stats
	docker-disable-shared-pid docker-only docker-tls enable-cadvisor-json-endpoints enable-controller-attach-detach
	enable-custom-metrics enable-debugging-handlers enable-load-reader enable-server exit-on-lock-contention
	experimental-allocatable-ignore-eviction experimental-check-node-capabilities-before-mount experimental-dockershim
	experimental-dockershim-disable-shared-pid experimental-fail-swap-on experimental-kernel-memcg-notification
	experimental-logging-sanitization fail-cgroupv1 fail-swap-on help ir-namespace-only keep-terminated-pod-volumes
	kernel-memcg-notification local-storage-capacity-isolation log-cadvisor-usage log-json-split-stream
	log-text-split-stream logtostderr make-iptables-util-chains one-output protect-kernel-defaults really-crash-for-testing
	redirect-container-streaming register-node register-schedulable require-kubeconfig rotate-certificates
	rotate-server-certificates runonce seccomp-default serialize-image-pulls skip-headers skip-log-headers
	storage-driver-secure`

	valueFlags = `
	address allowed-unsafe-sysctls application-metrics-count-limit authentication-token-webhook-cache-ttl authorization-mode
	authorization-webhook-cache-authorized-ttl authorization-webhook-cache-unauthorized-ttl azure-container-registry-config
	boot-id-file bootstrap-checkpoint-path bootstrap-kubeconfig cadvisor-port cert-dir cgroup-driver cgroup-root
	chaos-chance client-ca-file cloud-config cloud-provider cloud-provider-gce-lb-src-cidrs cluster-dns cluster-domain
	cni-bin-dir cni-cache-dir cni-conf-dir config config-dir container-hints container-log-max-files container-log-max-size
	container-runtime container-runtime-endpoint containerd containerd-namespace cpu-cfs-quota-period cpu-manager-policy
	cpu-manager-policy-options cpu-manager-reconcile-period default-not-ready-toleration-seconds
	default-unreachable-toleration-seconds docker docker-endpoint docker-env-metadata-whitelist docker-root docker-tls-ca
	docker-tls-cert docker-tls-key dynamic-config-dir enforce-node-allocatable event-burst event-qps event-storage-age-limit
	event-storage-event-limit eviction-hard eviction-max-pod-grace-period eviction-minimum-reclaim
	eviction-pressure-transition-period eviction-soft eviction-soft-grace-period experimental-allowed-unsafe-sysctls
	experimental-bootstrap-kubeconfig experimental-mounter-path experimental-qos-reserved feature-gates file-check-frequency
	global-housekeeping-interval google-json-key hairpin-mode healthz-bind-address healthz-port host-ipc-sources
	host-network-sources host-pid-sources hostname-override housekeeping-interval http-check-frequency
	image-credential-provider-bin-dir image-credential-provider-config image-gc-high-threshold image-gc-low-threshold
	image-pull-progress-deadline image-service-endpoint init-config-dir iptables-drop-bit iptables-masquerade-bit
	ir-data-source ir-dbname ir-hawkular ir-influxdb-host ir-password ir-percentile ir-user kube-api-burst
	kube-api-content-type kube-api-qps kube-reserved kube-reserved-cgroup kubeconfig kubelet-cgroups lock-file
	log-backtrace-at log-dir log-file log-file-max-size log-flush-frequency log-json-info-buffer-size
	log-text-info-buffer-size logging-format loglevel machine-id-file manifest-url manifest-url-header
	master-service-namespace max-open-files max-pods maximum-dead-containers maximum-dead-containers-per-container
	memory-manager-policy minimum-container-ttl-duration minimum-image-ttl-duration network-plugin network-plugin-mtu
	node-ip node-labels node-status-max-images node-status-update-frequency non-masquerade-cidr oom-score-adj pod-cidr
	pod-infra-container-image pod-manifest-path pod-max-pids pods-per-core port provider-id qos-reserved read-only-port
	register-with-taints registry-burst registry-qps reserved-cpus reserved-memory resolv-conf rkt-api-endpoint rkt-path
	root-dir runtime-cgroups runtime-request-timeout seccomp-profile-root stderrthreshold storage-driver-buffer-duration
	storage-driver-db storage-driver-host storage-driver-password storage-driver-table storage-driver-user
	streaming-connection-idle-timeout sync-frequency system-cgroups system-reserved system-reserved-cgroup tls-cert-file
	tls-cipher-suites tls-min-version tls-private-key-file topology-manager-policy topology-manager-policy-options
	topology-manager-scope v vmodule volume-plugin-dir volume-stats-agg-period`
)

var flagKinds = sync.OnceValue(func() map[string]flagKind {
	kinds := map[string]flagKind{}
	for name := range strings.FieldsSeq(booleanFlags) {
		kinds[name] = booleanFlag
	}
	for name := range strings.FieldsSeq(valueFlags) {
		kinds[name] = valueFlag
	}
	return kinds
})

func kindOf(name string) flagKind { return flagKinds()[name] }
