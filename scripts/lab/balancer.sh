# shellcheck shell=bash disable=SC2154  # "lab" sources this file and sets its variables
# The load balancer of a lab with several control-plane nodes. It runs on the switch.

endpoint() {
	if [ -e "$LAB_DIR/nodes/haproxy.cfg" ]; then
		echo "$subnet.1"
	elif has_addons; then
		echo "$virtual_address"
	else
		echo "$subnet.10"
	fi
}

# balance NODE: add the node's API server. There is no health check and no retry, either of which would hide a restart,
# unless LAB_BALANCER_CHECKS is set: then it is as in kubeadm's guide to high availability.
balance() {
	local config=$LAB_DIR/nodes/haproxy.cfg pidfile=$LAB_DIR/nodes/haproxy.pid previous=() policy='retries 0'
	[ -z "${LAB_BALANCER_CHECKS:-}" ] ||
		policy=$'retries 3\noption redispatch 1\noption httpchk GET /readyz\ndefault-server check check-ssl verify none inter 2s'
	[ -e "$config" ] || cat >"$config" <<-EOF
		global
		  maxconn 1000
		listen api
		  bind $subnet.1:6443
		  balance roundrobin
		  $policy
		  timeout connect 2s
		  timeout client 1h
		  timeout server 1h
	EOF
	echo "  server $1 $(address_of "$1"):6443" >>"$config"
	[ ! -e "$pidfile" ] || previous=(-st "$(cat "$pidfile")")
	ip netns exec "$LAB_NAME" haproxy -D -f "$config" -p "$pidfile" "${previous[@]}" </dev/null >>"$LAB_DIR/nodes/haproxy.log" 2>&1
}

stop_balancer() {
	local pid
	pid=$(cat "$LAB_DIR/nodes/haproxy.pid" 2>/dev/null) || return 0
	# After a reboot of this machine the number may be another program's.
	[ "$(ip netns identify "$pid" 2>/dev/null)" != "$LAB_NAME" ] || kill "$pid"
}
