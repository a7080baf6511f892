# shellcheck shell=bash disable=SC2154  # "lab" sources this file and sets its variables
# Kubernetes and etcd from source, for the versions that conda-forge does not have.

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
	for program in "${programs[@]}"; do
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

# build_binaries DIRECTORY: LAB_BIN appears only when it is whole.
build_binaries() (
	command -v go >/dev/null || die "Kubernetes $LAB_K8S is built from source, which needs Go"
	echo "lab: building Kubernetes $LAB_K8S, which takes about ten minutes on two cores" >&2
	export CGO_ENABLED=0 GOGC=400 GOFLAGS="-mod=mod -trimpath -buildvcs=false" GOWORK=off
	mkdir -p "$1/module" && cd "$1/module" && write_module &&
		go build -o new/ -gcflags=all=-dwarf=false -ldflags "-s -w $(version_flags | xargs)" tool &&
		mv new/server new/etcd && mv new "$LAB_BIN"
)
