# shellcheck shell=bash disable=SC2154  # "lab" sources this file and sets its variables
# A lab that was started with LAB_LAYOUT=kubespray has its files where kubespray puts them. kubespray itself does not run.

is_kubespray() { [ -e "$LAB_DIR/nodes/kubespray.marker" ]; }

# lay_out_as_kubespray NODE: the kubelet has a unit and a configuration of its own, and ignores the files that kubeadm writes.
lay_out_as_kubespray() {
	local root=$LAB_DIR/nodes/$1
	rm -r "$root/etc/systemd/system/kubelet.service.d"
	cp -r "$here/kubespray/etc" "$root/"
	chmod -R u+w "$root/etc"
	sed -i "s/@NODE@/$1/; s/@LEASE@/$LAB_LEASE/" "$root"/etc/kubernetes/kubelet{.env,-config.yaml}
	mkdir -p "$root"/etc/kubernetes/{ssl,manifests}
	ln -s /etc/kubernetes/ssl "$root/etc/kubernetes/pki"
}

# finish_as_kubespray NODE: after kubeadm has run, each kubelet is told to reach the API servers through its own node.
finish_as_kubespray() {
	local server=127.0.0.1
	if [[ $1 != cp* ]]; then
		server=localhost
		start_local_proxy "$1"
	fi
	cmd_exec "$1" sed -i "s|server: .*|server: https://$server:6443|" /etc/kubernetes/kubelet.conf
	cmd_exec "$1" systemctl restart kubelet
	[ "$1" != cp ] || cmd_kubectl create clusterrolebinding kubespray:system:node --clusterrole=system:node --group=system:nodes >/dev/null
}

# start_local_proxy WORKER: a static pod that leads to the control-plane nodes that exist at this time.
start_local_proxy() {
	local root=$LAB_DIR/nodes/$1 hosts node
	for hosts in "$LAB_DIR"/nodes/cp*/etc/hosts; do
		node=$(basename "${hosts%/etc/hosts}")
		echo "  server $node $(address_of "$node"):6443"
	done >>"$root/etc/haproxy/haproxy.cfg"
	cmd_image "$1" lab.invalid/haproxy:1 haproxy /usr/sbin/haproxy
	cp "$here/kubespray/haproxy.yaml" "$root/etc/kubernetes/manifests/"
	retry 120 cmd_exec "$1" curl -sf -m 5 --cacert /etc/kubernetes/ssl/ca.crt https://localhost:6443/version
}
