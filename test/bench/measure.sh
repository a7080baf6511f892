#!/usr/bin/env bash
# Times one piece of work on a lab node, and prints "MICROSECONDS KILOBYTES". See docs/performance.md.
set -euo pipefail
conf=/etc/kubernetes/kubelet.conf
current=/var/lib/kubelet/pki/kubelet-client-current.pem

# The watch is open before the clock starts, so that seeing the Lease costs the baselines nothing.
watch_lease() {
	local server
	server=$(sed -n 's/^ *server: //p' $conf)
	exec 3< <(exec curl -sN --cacert /etc/kubernetes/pki/ca.crt --cert /root/watcher.pem \
		"$server/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases?watch=1&fieldSelector=metadata.name=$HOSTNAME")
	# shellcheck disable=SC2064  # this process, not a later one
	trap "kill $!" EXIT
	read -r -t 10 -u 3 _
}

# await_lease SINCE: wait for a renewal after that time, in microseconds, and set renewed to its own.
await_lease() {
	local event since
	TZ=UTC printf -v since '%(%FT%T)T.%s' "${1::-6}" "${1: -6}"
	while read -r -t 30 -u 3 event; do
		if [[ $event =~ \"renewTime\":\"([^\"]+) && ${BASH_REMATCH[1]} > $since ]]; then
			renewed=${BASH_REMATCH[1]}
			return
		fi
	done
	return 1
}

# To the point at which the tool calls a kubelet proven: it has renewed its Lease, and made its socket anew.
restart_until_up() {
	: >/run/restarted
	systemctl restart kubelet
	await_lease "${EPOCHREALTIME/./}"
	until [ /var/lib/kubelet/device-plugins/kubelet.sock -nt /run/restarted ]; do
		((SECONDS < 30))
		read -r -t 0.005 -u 4 _ || true
	done
}

# The steps of "Kubelet client certificate rotation fails" in Kubernetes' troubleshooting guide that
# happen on the node. /root/fresh.conf is from "kubeadm kubeconfig user", which is timed apart.
recover_by_hand() {
	cp -a $conf /var/lib/kubelet/pki /root/backup/
	rm $conf /var/lib/kubelet/pki/kubelet-client*
	cp /root/fresh.conf $conf
	systemctl restart kubelet
	until [ -e $current ]; do sleep 0.01; done
	sed -i "s|client-certificate-data:.*|client-certificate: $current|; s|client-key-data:.*|client-key: $current|" $conf
	restart_until_up
}

echo 0 >/run/memory
case $1 in
restart_until_up | recover_by_hand)
	mkdir -p /root/backup
	watch_lease
	exec 4<> <(:) # never ready, so that reading it is a pause that starts no process
	start=${EPOCHREALTIME/./}
	"$1"
	;;
until_lease) # how long after the command's start the kubelet is back in service, whenever the command ends
	watch_lease
	start=${EPOCHREALTIME/./}
	"${@:2}" >&2
	await_lease "$start"
	echo "$(($(date -d "$renewed" +%s%6N) - start)) 0"
	exit
	;;
*)
	start=${EPOCHREALTIME/./}
	/usr/bin/time -q -f %M -o /run/memory "$@" >&2 || [[ $? == 3 && $* == *"status --offline" ]] # which is "not checked"
	;;
esac
echo "$((${EPOCHREALTIME/./} - start)) $(</run/memory)"
