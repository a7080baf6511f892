# shellcheck shell=bash disable=SC2154  # "lab" sources this file and sets its variables
# Container images and programs, made from this machine's files: a lab reaches no registry.

# cmd_image NODE TAGS ENTRYPOINT FILE...: load an image holding FILEs and the libraries they need.
cmd_image() {
	local node=$1 tags=$2 entrypoint=$3 work
	shift 3
	work=$(mktemp -d "$LAB_DIR/share/image.XXXX")
	mkdir -p "$work/fs/usr/local/bin"
	cp -L "$@" "$work/fs/usr/local/bin/"
	# /usr/bin/true stands in for the loader, which ldd omits for a program that needs no library.
	{ ldd /usr/bin/true "$@" 2>/dev/null || true; } | grep -oP '\s\K(/usr)?/lib\S+' | sort -u | xargs cp -L --parents -t "$work/fs"
	tar -C "$work/fs" -cf "$work/layer.tar" .
	jq -n --arg arch "$(dpkg --print-architecture)" --arg entrypoint "$entrypoint" \
		--arg layer "sha256:$(sha256sum <"$work/layer.tar" | cut -d' ' -f1)" \
		'{os: "linux", architecture: $arch, rootfs: {type: "layers", diff_ids: [$layer]},
		  config: {Env: ["PATH=/usr/local/bin"], Entrypoint: ($entrypoint | split(" "))}}' >"$work/config.json"
	jq -n --arg tags "$tags" '[{Config: "config.json", Layers: ["layer.tar"], RepoTags: ($tags | split(" "))}]' >"$work/manifest.json"
	tar -C "$work" -c manifest.json config.json layer.tar | cmd_exec "$node" ctr -n k8s.io images import - >/dev/null
	rm -r "$work"
}

# Stand-ins for the images this kubeadm would pull. Nodes named cp* are control-plane nodes.
load_images() {
	cmd_image "$1" "$(kubeadm_images | grep /pause: | xargs) lab.invalid/pause:1" "sh /usr/local/bin/lab-pause" \
		/usr/bin/{sh,sleep} "$here/rootfs/opt/bin/lab-pause"
	! has_addons || load_addon_images "$1"
	[[ $1 == cp* ]] || return 0
	local tags
	tags=$(kubeadm_images | grep -E '/(kube-(api|con|sch)|etcd)')
	! has_old_etcd || tags=$(sed -E 's/etcd:.+/etcd:3.4.16-0/' <<<"$tags")
	cmd_image "$1" "$(xargs <<<"$tags")" "" "$LAB_BIN"/{etcd,kube-apiserver,kube-controller-manager,kube-scheduler}
}

# conda-forge has only etcd 3.4, so kubeadm must be told not to use the flags and probes of a later one.
has_old_etcd() { [[ $("$LAB_BIN/etcd" --version) == "etcd Version: 3.4."* ]]; }

# cmd_install NODE PROGRAM...: replace PROGRAMs with those of $LAB_K8S, as a package upgrade would. Restarts nothing.
cmd_install() {
	local node=$1 program
	cmd_exec "$node" true
	cmd_deps
	for program in "${@:2}"; do
		install "$LAB_BIN/$program" "$LAB_DIR/nodes/$node/opt/bin/"
		[ "$program" != kubeadm ] || load_images "$node"
	done
}

kubeadm_images() { "$LAB_BIN/kubeadm" config images list --kubernetes-version "v$LAB_K8S" 2>/dev/null; }
