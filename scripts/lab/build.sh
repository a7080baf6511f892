# shellcheck shell=bash disable=SC2154  # "lab" sources this file and sets its variables
# Programs from source: the versions of Kubernetes and etcd that conda-forge does not have, and the add-ons.

# write_module makes this directory a Go module whose tools are the lab's programs.
# Kubernetes names its staging modules at v0.0.0, so each is replaced by the release that was cut with it.
write_module() {
	local source program
	rm -f go.mod go.sum
	go mod init lab.invalid/kubernetes 2>/dev/null
	source=$(go mod download -json "k8s.io/kubernetes@v$LAB_K8S" | jq -er .GoMod)
	go mod edit -json "$source" | jq -r --arg version "v0.${LAB_K8S#1.}" \
		'.Replace[].Old.Path | "-replace=\(.)=\(.)@\($version)"' | xargs go mod edit
	go mod edit -require="k8s.io/kubernetes@v$LAB_K8S" -tool=go.etcd.io/etcd/server/v3
	for program in "${programs[@]}" kube-proxy; do
		[ "$program" = etcd ] || go mod edit -tool="k8s.io/kubernetes/cmd/$program"
	done
}

# Without these the programs call themselves v0.0.0, and kubeadm refuses to work with them.
version_flags() {
	local package
	for package in k8s.io/component-base/version k8s.io/client-go/pkg/version; do
		echo "-X $package.gitVersion=v$LAB_K8S -X $package.gitMajor=1 -X $package.gitMinor=$(cut -d. -f2 <<<"$LAB_K8S")"
	done
}

set_up_go() { export CGO_ENABLED=0 GOGC=400 GOFLAGS="-mod=mod -trimpath -buildvcs=false" GOWORK=off; }

# build_binaries DIRECTORY: LAB_BIN appears only when it is whole.
build_binaries() (
	command -v go >/dev/null || die "Kubernetes $LAB_K8S is built from source, which needs Go"
	echo "lab: building Kubernetes $LAB_K8S, which takes about ten minutes on two cores" >&2
	set_up_go
	mkdir -p "$1/module" && cd "$1/module" && write_module &&
		go build -o new/ -gcflags=all=-dwarf=false -ldflags "-s -w $(version_flags | xargs)" tool &&
		mv new/server new/etcd && mv new "$LAB_BIN"
)

# build_addon NAME MODULE@VERSION PACKAGE: build $addons_bin/NAME in a module of its own, unless it is there already.
build_addon() (
	[ ! -x "$addons_bin/$1" ] || return 0
	command -v go >/dev/null || die "$1 is built from source, which needs Go"
	echo "lab: building $1, which takes a few minutes" >&2
	set_up_go
	mkdir -p "$addons_bin/$1.module" && cd "$addons_bin/$1.module" && rm -f go.mod go.sum &&
		go mod init "lab.invalid/$1" 2>/dev/null && go mod edit -require="$2" &&
		{ [ "$1" != coredns ] || write_coredns_main; } &&
		go build -o new -gcflags=all=-dwarf=false -ldflags "-s -w" "$3" && mv new "../$1"
)

# CoreDNS is assembled from plugins. These are the ones in kubeadm's Corefile; the others would triple the time of the build.
write_coredns_main() {
	{
		echo 'package main'
		echo 'import "github.com/coredns/coredns/coremain"'
		printf 'import _ "github.com/coredns/coredns/plugin/%s"\n' cache errors forward health kubernetes loadbalance loop metrics ready reload
		echo 'func main() { coremain.Run() }'
	} >main.go
}

build_addons() {
	mkdir -p "$addons_bin"
	{
		flock 8 # labs share these programs
		build_addon coredns github.com/coredns/coredns@v1.14.7 . >&2 || die "CoreDNS could not be built"
		build_addon metrics-server sigs.k8s.io/metrics-server@v0.8.1 sigs.k8s.io/metrics-server/cmd/metrics-server >&2 ||
			die "metrics-server could not be built"
	} 8>"$addons_bin/.lock"
}
