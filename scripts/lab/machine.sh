# shellcheck shell=bash disable=SC2154  # "lab" sources this file and sets its variables
# Nodes as machines: their network, files and power.

# The cgroup hierarchies that track processes. In the hybrid layout resource limits stay as this shell has them.
hierarchies=(/sys/fs/cgroup/{systemd,unified})
[ ! -e /sys/fs/cgroup/cgroup.controllers ] || hierarchies=(/sys/fs/cgroup)

# The switch is a bridge in a namespace of its own with no uplink, so nothing can leave the lab.
make_switch() {
	[ ! -e "/run/netns/$LAB_NAME" ] || return 0
	ip netns add "$LAB_NAME"
	ip -n "$LAB_NAME" link add br0 type bridge
	ip -n "$LAB_NAME" addr add "$subnet.1/24" dev br0
	ip -n "$LAB_NAME" link set br0 up
}

free_host() {
	local host
	for host in {11..254}; do
		ip -n "$LAB_NAME" link show "v$host" >/dev/null 2>&1 || { echo "$host" && return; }
	done
	die "the lab's network is full: remove a node"
}

make_network() {
	local node=$1 host=$2 ns=$LAB_NAME-$1 chain
	ip netns add "$ns"
	ip -n "$LAB_NAME" link add "v$host" type veth peer name eth0 netns "$ns"
	ip -n "$LAB_NAME" link set "v$host" master br0 up
	ip -n "$ns" addr add "$subnet.$host/24" dev eth0
	ip -n "$ns" link set eth0 up
	ip -n "$ns" link set lo up
	ip -n "$ns" route add default via "$subnet.1"
	ip -n "$ns" route add unreachable 169.254.0.0/16 # old kubelets wait 20 s for a cloud metadata service
	ip netns exec "$ns" sysctl -qw net.ipv4.ip_forward=1
	if has_addons; then
		route_pods "$node" "$host"
		return
	fi
	# In place of kube-proxy: the "kubernetes" Service leads to cp, from the node and from its pods.
	for chain in OUTPUT PREROUTING; do
		ip netns exec "$ns" iptables -t nat -A "$chain" -d 10.96.0.1 -p tcp --dport 443 -j DNAT --to "$subnet.10:6443"
	done
	ip netns exec "$ns" iptables -t nat -A POSTROUTING -s "10.78.$host.0/24" -o eth0 -j MASQUERADE
}

# A node has its own /etc and /var, and borrows this machine's /usr read-only.
make_root() {
	local node=$1 host=$2 root=$LAB_DIR/nodes/$1 dir
	mkdir -p "$root"/{etc,usr,var/lib,var/log/journal,root,opt/k8s,opt/bin}
	for dir in bin sbin lib lib64; do ln -s "usr/$dir" "$root/$dir"; done
	cp -a /etc/alternatives /etc/pam.d /etc/security /etc/nsswitch.conf /etc/login.defs "$root/etc/"
	cp -L /etc/os-release "$root/etc/"
	cp -r "$here/rootfs/." "$root/"
	chmod -R u+w "$root/etc" "$root/opt"
	ln -s "$(readlink -f "$LAB_BIN")" "$root.bin"
	ln -s /opt/k8s/kubelet "$root/opt/bin/kubelet"
	grep -E '^(root|nobody|messagebus):' /etc/passwd >"$root/etc/passwd"
	cp /etc/group "$root/etc/group"
	printf '127.0.0.1 localhost\n%s %s\n' "$subnet.$host" "$node" >"$root/etc/hosts"
	echo "nameserver 127.0.0.1" >"$root/etc/resolv.conf"
	echo "$node" >"$root/etc/hostname"
	tr -d - </proc/sys/kernel/random/uuid >"$root/etc/machine-id"
	sed -i "s/@HOST@/$host/" "$root/etc/cni/net.d/10-lab.conflist"
	! has_addons || add_network_plugin "$node"
	! is_kubespray || lay_out_as_kubespray "$node"
}

address_of() { awk -v node="$1" '$2 == node {print $1}' "$LAB_DIR/nodes/$1/etc/hosts"; }

leader() {
	if is_vm "$1"; then vm_pid "$1"; else pgrep -P "$(cat "$LAB_DIR/nodes/$1.pid")" -x systemd; fi
}

cmd_pid() { leader "$1" 2>/dev/null || die "node $1 is not running"; }

cmd_exec() {
	local pid command=(env -i HOME=/root TERM="${TERM:-dumb}" PATH=/opt/bin:/opt/k8s:/usr/sbin:/usr/bin "${@:2}")
	pid=$(cmd_pid "$1") || exit
	if is_vm "$1"; then
		vm_exec "$1" "${command[@]}"
	else
		nsenter -t "$pid" -m -u -i -n -p -C -r -w setpriv --bounding-set=-sys_time "${command[@]}"
	fi
}

cmd_start() {
	[ -d "$LAB_DIR/nodes/$1" ] || die "no node $1"
	! leader "$1" >/dev/null 2>&1 || return 0
	if is_vm "$1"; then vm_start "$1"; else container_start "$1"; fi
}

container_start() {
	local node=$1 hierarchy
	(
		for hierarchy in "${hierarchies[@]}"; do
			mkdir -p "$hierarchy/$LAB_NAME-$node"
			echo $BASHPID >"$hierarchy/$LAB_NAME-$node/cgroup.procs"
		done
		echo $BASHPID >"$LAB_DIR/nodes/$node.pid"
		# nspawn takes a root whose /usr is still empty for one with a systemd too old for cgroup v2.
		[ "${hierarchies[0]}" != /sys/fs/cgroup ] || export SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1
		SYSTEMD_SECCOMP=0 exec setsid systemd-nspawn --quiet --boot --register=no --keep-unit \
			--directory="$LAB_DIR/nodes/$node" --machine="$LAB_NAME-$node" --hostname="$node" \
			--network-namespace-path="/run/netns/$LAB_NAME-$node" --capability=all --drop-capability=CAP_SYS_TIME \
			--resolv-conf=off --timezone=off --link-journal=no --console=pipe \
			--bind-ro=/usr --bind-ro="$LAB_DIR/nodes/$node.bin:/opt/k8s" --bind="$LAB_DIR/share:/share" \
			-- --unit=lab.target
	) </dev/null >"$LAB_DIR/nodes/$node.log" 2>&1 &
	retry 120 "$0" exec "$node" test -S /run/containerd/containerd.sock
}

# Pull the plug: nothing on the node gets to shut down.
cmd_stop() {
	if is_vm "$1"; then vm_stop "$1"; else container_stop "$1"; fi
}

container_stop() {
	local node=$1 pid
	if pid=$(leader "$node" 2>/dev/null); then
		kill -KILL "$pid"
		retry 120 test ! -e "/proc/$(cat "$LAB_DIR/nodes/$node.pid")/task"
	fi
	rm -f "$LAB_DIR/nodes/$node.pid"
	! has_addons || clear_network "$node"
	find "${hierarchies[@]/%//$LAB_NAME-$node}" -depth -type d -delete 2>/dev/null || true
}

cmd_node() {
	local node=$1 host=10
	[ ! -e "$LAB_DIR/nodes/$node" ] || die "node $node exists"
	cmd_deps
	! is_vm "$node" || vm_deps
	mkdir -p "$LAB_DIR/nodes" "$LAB_DIR/share"
	# The first node's options hold for all later nodes.
	[[ $node != cp || -z ${LAB_ADDONS:-} ]] || touch "$LAB_DIR/nodes/addons.marker"
	[[ $node != cp || ${LAB_LAYOUT:-} != kubespray ]] || touch "$LAB_DIR/nodes/kubespray.marker"
	{
		flock 9 # nodes may be made in parallel
		make_switch
		[ "$node" = cp ] || host=$(free_host)
		if is_vm "$node"; then make_tap "$host"; else make_network "$node" "$host"; fi
		make_root "$node" "$host"
	} 9<"$LAB_DIR"
	! is_vm "$node" || make_disk "$node" "$host"
	cmd_start "$node"
	load_images "$node"
}

cmd_remove() {
	cmd_stop "$1"
	if is_vm "$1"; then remove_tap "$1"; else ip netns del "$LAB_NAME-$1"; fi 2>/dev/null || true
	rm -rf --one-file-system "$LAB_DIR/nodes/$1"{,.bin,.log,.kubeadm.log,.qemu.log}
}

cmd_down() {
	local root
	for root in "$LAB_DIR"/nodes/*/; do
		[[ ! -d $root || $root == *.bin/ ]] || cmd_remove "$(basename "$root")"
	done
	stop_balancer
	ip netns del "$LAB_NAME" 2>/dev/null || true
	rm -rf --one-file-system "$LAB_DIR/nodes" "$LAB_DIR/share"
}
