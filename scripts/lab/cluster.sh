# shellcheck shell=bash disable=SC2154  # "lab" sources this file and sets its variables
# The cluster: kubeadm init and join, and waiting for Nodes.

# render TEMPLATE NODE: write the node's kubeadm configuration, in an API version that this kubeadm reads.
render() {
	local root=$LAB_DIR/nodes/$2 version=v1beta4 pki=/etc/kubernetes/pki names='' edits=
	if ((minor < 35)); then
		# Before v1beta4, extraArgs is a map.
		version=v1beta3 edits='/^failCgroupV1:/d; s/^  - {name: \(.*\), value: \(.*\)}$/    \1: \2/'
	fi
	((minor >= 22)) || version=v1beta2 edits+='; /^patches:/d'
	((minor >= 19)) || edits+='; s/cluster-signing-duration/experimental-&/'
	[[ $2 == cp* ]] || edits+='; /^controlPlane:/d'
	[ -n "${LAB_SHUTDOWN_DELAY:-}" ] || edits+='; /only with a shutdown delay/,+1d'
	! has_addons || names=$virtual_address,
	! is_kubespray || pki=/etc/kubernetes/ssl names+=localhost,127.0.0.1
	if ! has_old_etcd; then
		edits+='; /^etcd:/d'
		rm -f "$root/root/patches/etcd+json.yaml"
	fi
	sed -e "s/@VERSION@/$version/; s/@K8S@/$LAB_K8S/; s/@SIGNING@/$LAB_SIGNING/; s/@LEASE@/$LAB_LEASE/" \
		-e "s/@API@/$subnet.10/; s/@ENDPOINT@/$(endpoint)/; s/@DELAY@/${LAB_SHUTDOWN_DELAY:-}/; $edits" \
		-e "s|@PKI@|$pki|; s/@NAMES@/$names/" "$here/$1" >"$root/root/kubeadm.yaml"
}

kubeadm_failed() {
	tail -n 20 "$LAB_DIR/nodes/$1.kubeadm.log" >&2
	die "kubeadm failed on $1: see $LAB_DIR/nodes/$1.kubeadm.log"
}

# cmd_init [KUBEADM FLAGS]: the first control-plane node, "cp".
cmd_init() {
	[ -e "$LAB_DIR/nodes/cp" ] || cmd_node cp
	find_kubernetes
	[ -z "${LAB_BALANCER:-}" ] || balance cp
	render init.yaml cp
	local skip=preflight,addon
	if has_addons; then
		skip=preflight
		configure_addons
	fi
	cmd_exec cp kubeadm init --config /root/kubeadm.yaml --ignore-preflight-errors=all "$@" \
		--skip-phases="$skip${LAB_SKIP:+,$LAB_SKIP}" >"$LAB_DIR/nodes/cp.kubeadm.log" 2>&1 ||
		kubeadm_failed cp
	cmd_ready cp
	! is_kubespray || finish_as_kubespray cp
	! has_addons || start_addons
}

cmd_join() {
	local node=$1
	[ -e "$LAB_DIR/nodes/cp" ] || die "there is no cluster to join: run 'lab init' first"
	[ -e "$LAB_DIR/nodes/$node" ] || cmd_node "$node"
	find_kubernetes
	render join.yaml "$node"
	if [[ $node == cp* ]]; then
		cmd_exec "$node" mkdir -p /etc/kubernetes/pki
		cmd_exec cp sh -c 'cd /etc/kubernetes/pki && tar -c ca.* front-proxy-ca.* etcd/ca.* sa.*' |
			cmd_exec "$node" tar -x -C /etc/kubernetes/pki
	fi
	cmd_exec "$node" kubeadm join --config /root/kubeadm.yaml --ignore-preflight-errors=all \
		>"$LAB_DIR/nodes/$node.kubeadm.log" 2>&1 || kubeadm_failed "$node"
	[[ $node != cp* || ! -e $LAB_DIR/nodes/haproxy.cfg ]] || balance "$node"
	if [[ $node == cp* ]] && has_addons; then write_vip_manifest "$node" admin.conf; fi
	! is_kubespray || finish_as_kubespray "$node"
	cmd_ready "$node"
}

# This goes around the load balancer, which may lead to a node that is off.
cmd_kubectl() { cmd_exec cp kubectl --kubeconfig /etc/kubernetes/admin.conf --server "https://$subnet.10:6443" "$@"; }

# A Node stays Ready for a while after its plug is pulled, so the status must come from this boot.
is_ready() {
	cmd_kubectl get node "$1" --request-timeout=5s -o json | jq -e --arg boot "$2" \
		'.status | .nodeInfo.bootID == $boot and any(.conditions[]; .type == "Ready" and .status == "True")'
}

cmd_ready() {
	local boot
	boot=$(cmd_exec "$1" cat /proc/sys/kernel/random/boot_id)
	retry 240 is_ready "$1" "$boot"
}

cmd_up() {
	if [ -e "$LAB_DIR/nodes/cp/etc/kubernetes/admin.conf" ]; then cmd_start cp; else cmd_init "$@"; fi
	if [ -e "$LAB_DIR/nodes/w1/etc/kubernetes/kubelet.conf" ]; then cmd_start w1; else cmd_join w1; fi
	cmd_ready cp
	cmd_ready w1
	cmd_kubectl get nodes
}
