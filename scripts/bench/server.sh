# shellcheck shell=bash disable=SC2034  # the benchmarks source this file and use its variables
# Their arguments, a real API server on loopback, and timing.

repository=$(dirname "$(readlink -f "$0")")/../..
binary=$(readlink -f "${1:-$repository/bin/kubeadm-finalize}")
sizes=("${@:2}")
((${#sizes[@]})) || sizes=(500 5000)
: "${RUNS:=3}"
: "${LAB_K8S:=1.34.3}"
: "${LAB_BIN:=/var/tmp/kubeadm-lab/k8s/$LAB_K8S/bin}"
: "${PORT:=26443}" # and the next two, for etcd

die() { echo "bench: $*" >&2; exit 1; }

[ -x "$binary" ] || die "no binary: run 'make build' first"
[ -x /usr/bin/time ] || die "GNU time is missing: install the package 'time'"
for program in etcd kube-apiserver kubectl; do
	[ -x "$LAB_BIN/$program" ] || die "no $program in $LAB_BIN: run 'scripts/lab/lab deps', or set LAB_BIN"
done

work=$(mktemp -d)
servers=()
stop() {
	((${#servers[@]} == 0)) || kill -KILL "${servers[@]}" || true
	wait
	rm -rf "$work"
} 2>/dev/null
trap stop EXIT

export KUBECONFIG=$work/kubeconfig
etcd=http://127.0.0.1:$((PORT + 1))
kubectl=("$LAB_BIN/kubectl" --cache-dir "$work/cache")

start() {
	local token deadline=$((SECONDS + 120))
	token=$(openssl rand -hex 16)
	printf '%s\n' "$token,admin,admin,system:masters" "user-$token,user,user" >"$work/tokens"
	openssl genrsa -out "$work/sa.key" 2048 2>/dev/null
	"$LAB_BIN/etcd" --data-dir "$work/etcd" --listen-client-urls "$etcd" --advertise-client-urls "$etcd" \
		--listen-peer-urls "http://127.0.0.1:$((PORT + 2))" >"$work/etcd.log" 2>&1 &
	servers+=($!)
	"$LAB_BIN/kube-apiserver" --etcd-servers "$etcd" --bind-address 127.0.0.1 --advertise-address 127.0.0.1 \
		--endpoint-reconciler-type none --secure-port "$PORT" --cert-dir "$work" --token-auth-file "$work/tokens" \
		--authorization-mode RBAC --service-cluster-ip-range 10.96.0.0/24 --service-account-issuer bench \
		--service-account-key-file "$work/sa.key" --service-account-signing-key-file "$work/sa.key" >"$work/apiserver.log" 2>&1 &
	servers+=($!)
	cat >"$KUBECONFIG" <<-EOF
		current-context: bench
		contexts: [{name: bench, context: {cluster: bench, user: bench}}]
		clusters: [{name: bench, cluster: {server: "https://127.0.0.1:$PORT", certificate-authority: apiserver.crt}}]
		users: [{name: bench, user: {token: "$token"}}]
	EOF
	sed "s/$token/user-&/" "$KUBECONFIG" >"$work/user.kubeconfig"
	until "${kubectl[@]}" get --raw /readyz >/dev/null 2>&1; do
		if ! kill -0 "${servers[@]}" || ((SECONDS > deadline)); then
			die "the API server did not start: $(tail -qn 3 "$work"/*.log)"
		fi
		sleep 1
	done
}

# measure NAME STATUS COMMAND...: append wall seconds, CPU seconds and peak MiB to the file NAME.
measure() {
	local status=0
	/usr/bin/time --quiet -o "$work/time" -f '%e %U %S %M' "${@:3}" >"$work/$1.json" || status=$?
	((status == $2)) || die "${*:3} exited with $status"
	awk '{print $1, $2 + $3, $4 / 1024}' "$work/time" >>"$work/$1"
}

median() { cut -d' ' -f"$2" "$work/$1" | sort -g | sed -n "$(((RUNS + 1) / 2))p"; }
ratio() { awk "BEGIN {print $(median ours "$1") / $(median kubectl "$1")}"; }
