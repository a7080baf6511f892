# shellcheck shell=bash disable=SC2154  # "lab" sources this file and sets its variables
# What a lab needs from this machine, and where its Kubernetes comes from.

check_machine() {
	[ "$(uname -s)" = Linux ] || die "the lab needs Linux"
	[[ -w ${hierarchies[0]}/cgroup.procs && -w ${hierarchies[-1]}/cgroup.procs ]] ||
		die "the lab needs to write to cgroup v2 in /sys/fs/cgroup, or to the hybrid layout's /sys/fs/cgroup/systemd and" \
			"/sys/fs/cgroup/unified: run it on a machine or a virtual machine, not in a container"
	command -v apt-get >/dev/null || die "the lab needs Debian: its nodes borrow this machine's /usr"
}

# apt-get fails when another one runs, and labs start at the same time. With -o, a package's daemon cannot keep the lock.
apt_get() { flock -o /var/lib/apt apt-get -qq "$@"; }

install_packages() {
	local package missing=()
	for package; do
		[ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
	done
	((${#missing[@]})) || return 0
	echo "lab: installing ${missing[*]}" >&2
	apt_get update
	DEBIAN_FRONTEND=noninteractive apt_get install -y -o "APT::Install-Recommends=${recommends:-true}" "${missing[@]}" >/dev/null
}

# find_kubernetes settles LAB_BIN, LAB_K8S and minor. A directory that the user gives decides the version.
find_kubernetes() {
	[ -z "${minor:-}" ] || return 0
	if [ -n "${LAB_BIN:-}" ]; then check_binaries; else fetch_binaries; fi
	minor=$(cut -d. -f2 <<<"$LAB_K8S")
}

check_binaries() {
	local program version
	for program in "${programs[@]}"; do
		[ -x "$LAB_BIN/$program" ] || die "LAB_BIN=$LAB_BIN has no $program; it must hold: ${programs[*]}"
	done
	version=$("$LAB_BIN/kubeadm" version -o short)
	[[ -z ${LAB_K8S:-} || v$LAB_K8S == "$version" ]] || die "Kubernetes $LAB_K8S was asked for, but LAB_BIN=$LAB_BIN holds $version"
	LAB_K8S=${version#v}
}

fetch_binaries() {
	: "${LAB_K8S:=1.34.3}"
	[[ $LAB_K8S =~ ^1\.([0-9]+)\.[0-9]+$ ]] || die "LAB_K8S=$LAB_K8S is not a version such as 1.34.3"
	local cache=/var/tmp/kubeadm-lab/k8s packages=("kubernetes-server=$LAB_K8S" "kubernetes-client=$LAB_K8S" etcd)
	local wanted=${BASH_REMATCH[1]}
	((wanted >= 17)) || packages=("kubernetes=$LAB_K8S") # no kubeadm in these: only for "lab install NODE kubelet"
	LAB_BIN=$cache/$LAB_K8S/bin
	mkdir -p "$cache"
	{
		flock 8 # labs share the cache
		[ ! -x "$LAB_BIN/kubelet" ] || return 0
		if ((wanted >= 35)); then
			build_binaries "$cache/$LAB_K8S" >&2 || die "Kubernetes $LAB_K8S could not be built"
			return
		fi
		command -v micromamba >/dev/null ||
			die "Kubernetes $LAB_K8S is not on this machine. Install micromamba (https://mamba.readthedocs.io)" \
				"to fetch it from conda-forge, or set LAB_BIN to a directory that holds: ${programs[*]}"
		echo "lab: fetching Kubernetes $LAB_K8S" >&2
		micromamba create -y -q -p "$cache/$LAB_K8S" -c conda-forge "${packages[@]}" >&2 ||
			die "micromamba could not install ${packages[*]}"
	} 8>"$cache/.$LAB_K8S.lock"
}

cmd_deps() {
	check_machine
	install_packages systemd-container dbus containerd runc containernetworking-plugins conntrack haproxy iproute2 iptables jq procps \
		ansible-core curl openssl time # nodes borrow this machine's /usr, so scenarios and benchmarks find these there
	find_kubernetes
	[ -z "${LAB_ADDONS:-}" ] || addon_deps
}
