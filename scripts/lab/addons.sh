# shellcheck shell=bash disable=SC2154  # "lab" sources this file and sets its variables
# The add-ons of a lab that was started with LAB_ADDONS=1. Their manifests are in addons/.

addons_bin=/var/tmp/kubeadm-lab/addons
virtual_address=$subnet.5

has_addons() { [ -e "$LAB_DIR/nodes/addons.marker" ]; }

addon_deps() {
	install_packages busybox nftables
	[ -x "$LAB_BIN/kube-proxy" ] || die "the add-ons need kube-proxy, which is not in $LAB_BIN"
	# kube-proxy's pod mounts this directory, and a node cannot create anything in the /usr that it borrows.
	mkdir -p /usr/lib/modules
	build_addons
}

# route_pods NODE HOST: pods reach each other through the switch, with their own addresses.
route_pods() {
	ip netns exec "$LAB_NAME" sysctl -qw net.ipv4.ip_forward=1
	ip -n "$LAB_NAME" route replace "10.78.$2.0/24" via "$subnet.$2"
}

# clear_network NODE: a machine that loses power also loses kube-proxy's rules and the virtual address. A node's
# network namespace would keep them.
clear_network() {
	[ -e "/run/netns/$LAB_NAME-$1" ] || return 0
	ip netns exec "$LAB_NAME-$1" nft flush ruleset
	ip -n "$LAB_NAME-$1" addr flush dev eth0 to "$virtual_address/32"
}

# add_network_plugin NODE: no pod gets a network unless lab-cni can read that pod from the API server.
add_network_plugin() {
	local root=$LAB_DIR/nodes/$1 network
	mkdir -p "$root/opt/cni/bin"
	ln -s /usr/lib/cni/{host-local,loopback,ptp} "$root/opt/cni/bin/"
	install "$here/addons/lab-cni" "$root/opt/cni/bin/"
	sed -i 's|/usr/lib/cni|/opt/cni/bin|' "$root/etc/containerd/config.toml"
	network=$(jq '.plugins += [{type: "lab-cni"}]' "$root/etc/cni/net.d/10-lab.conflist")
	echo "$network" >"$root/etc/cni/net.d/10-lab.conflist"
	# CoreDNS forwards to the node's name server, and exits if that is its own loopback address. Nothing answers at this one.
	echo "nameserver $subnet.1" >"$root/etc/resolv.conf"
}

load_addon_images() {
	cmd_image "$1" "$(kubeadm_images | grep /kube-proxy:)" "" "$LAB_BIN/kube-proxy" /usr/sbin/nft
	cmd_image "$1" lab.invalid/busybox:1 "busybox sh -ec" /usr/bin/busybox
	cmd_image "$1" "$(kubeadm_images | grep /coredns:)" coredns "$addons_bin/coredns"
	cmd_image "$1" lab.invalid/metrics-server:1 metrics-server "$addons_bin/metrics-server"
	[[ $1 == cp* ]] || return 0
	[ -x "$LAB_DIR/share/vip" ] ||
		CGO_ENABLED=0 go build -C "$here/../.." -trimpath -buildvcs=false -ldflags '-s -w' -o "$LAB_DIR/share/vip" ./test/lab/vip
	cmd_image "$1" lab.invalid/vip:1 vip "$LAB_DIR/share/vip" /usr/bin/busybox
}

# write_vip_manifest NODE KUBECONFIG
write_vip_manifest() {
	mkdir -p "$LAB_DIR/nodes/$1/etc/kubernetes/manifests"
	sed "s/@ADDRESS@/$virtual_address/; s/@KUBECONFIG@/$2/" "$here/addons/vip.yaml" >"$LAB_DIR/nodes/$1/etc/kubernetes/manifests/kube-vip.yaml"
}

# configure_addons runs before "kubeadm init", which installs kube-proxy and CoreDNS and already needs the virtual address.
configure_addons() {
	((minor >= 33)) || die "the add-ons need Kubernetes 1.33 or later, for kube-proxy's nftables mode"
	# admin.conf has no permissions until kubeadm has granted them, through the virtual address.
	write_vip_manifest cp super-admin.conf
	cat "$here/addons/kube-proxy.yaml" >>"$LAB_DIR/nodes/cp/root/kubeadm.yaml"
}

start_addons() {
	cat "$here"/addons/{cni,metrics-server,web}.yaml | cmd_kubectl apply -f - >/dev/null
	cmd_kubectl wait --all-namespaces --all --for=condition=Available --timeout=5m deployments >/dev/null ||
		die "the add-ons have not started: see 'lab kubectl get pods -A'"
}
