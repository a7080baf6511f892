# shellcheck shell=bash disable=SC2154  # "lab" sources this file and sets its variables
# Nodes named vm*: virtual machines, each with its own kernel, clock and disk. QEMU emulates the processor, so they need no KVM.

vm_cache=/var/tmp/kubeadm-lab/vm.cache

is_vm() { [[ $1 == vm* ]]; }

vm_deps() {
	[ "$(uname -m)" = x86_64 ] || die "a virtual machine borrows this machine's programs, which must be amd64"
	recommends=false install_packages qemu-system-x86 dropbear-bin openssh-client e2fsprogs kmod
	mkdir -p "$vm_cache"
	{
		flock 8 # labs share the cache
		[ -d "$vm_cache/kernel" ] || fetch_kernel
	} 8<"$vm_cache"
}

# The kernel is unpacked and not installed, which would change how this machine boots.
fetch_kernel() {
	local work=$vm_cache/partial image package
	echo "lab: fetching Debian's kernel" >&2
	rm -rf "$work"
	mkdir "$work"
	apt_get update
	image=$(apt-cache depends linux-image-amd64 | awk '$1 == "Depends:" && !seen++ {print $2}')
	(cd "$work" && apt_get -o APT::Sandbox::User=root download "$image" busybox-static) ||
		die "apt-get could not download Debian's linux-image-amd64 and busybox-static"
	mkdir -p "$work"/files/usr/{bin,lib}
	ln -s usr/bin usr/lib "$work/files/"
	for package in "$work"/*.deb; do dpkg --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$work/files"; done
	depmod -b "$work/files" "$(ls "$work/files/lib/modules")"
	mv "$work/files" "$vm_cache/kernel"
	rm -r "$work"
}

# make_initramfs DIR: vm/init, with the modules that it needs to reach the disk, the network and this machine's files.
make_initramfs() {
	local work=$1/initramfs kernel=$vm_cache/kernel module
	mkdir -p "$work/bin"
	cp "$kernel/bin/busybox" "$work/bin/"
	install "$here/vm/init" "$work/init"
	modprobe -d "$kernel" -S "$(ls "$kernel/lib/modules")" --show-depends -a \
		virtio_pci virtio_blk virtio_net virtio_rng 9pnet_virtio 9p crc32c_generic ext4 overlay |
		awk '$1 == "insmod" && !seen[$2]++ {print $2}' | while read -r module; do
		cp "$module" "$work/"
		basename "$module"
	done >"$work/modules.order"
	(cd "$work" && find . | bin/busybox cpio -o -H newc 2>/dev/null) >"$1/initrd"
	rm -r "$work"
}

make_tap() {
	ip netns exec "$LAB_NAME" ip tuntap add "v$1" mode tap
	ip -n "$LAB_NAME" link set "v$1" master br0 up
}

# make_disk NODE HOST: turn what make_root wrote into a disk. Only /root stays outside, where the lab puts kubeadm's configuration.
make_disk() {
	local dir=$LAB_DIR/nodes/$1 root=$LAB_DIR/nodes/$1/staging unit
	mkdir "$root"
	find "$dir" -mindepth 1 -maxdepth 1 ! -name root ! -name staging -exec mv -t "$root" {} +
	cp -r "$here/vm/rootfs/." "$root/"
	mkdir -p "$root"/{dev,proc,sys,run,tmp,root,share,var/tmp,etc/dropbear,etc/kubernetes/manifests}
	chmod 1777 "$root"/{tmp,var/tmp}
	sed -i 's|^root:.*|root:x:0:0:root:/root:/bin/sh|' "$root/etc/passwd"
	# No udev, which takes long under emulation, and so no login on a device that it would announce.
	for unit in systemd-udevd.service systemd-udev-trigger.service serial-getty@.service getty.target; do
		ln -s /dev/null "$root/etc/systemd/system/$unit"
	done

	ssh-keygen -q -t ed25519 -N '' -C lab -f "$dir/key"
	install -D -m 600 "$dir/key.pub" "$dir/root/.ssh/authorized_keys"
	dropbearkey -t ed25519 -f "$root/etc/dropbear/dropbear_ed25519_host_key" 2>/dev/null |
		awk '$1 == "ssh-ed25519" {print "*", $1, $2}' >"$dir/known_hosts"

	mke2fs -q -t ext4 -E lazy_itable_init=0 -d "$root" "$dir/disk" 8G >/dev/null
	rm -r "$root"
	echo "$2" >"$dir/host"
	make_initramfs "$dir"
}

# After a reboot of this machine the number may be another program's.
vm_pid() {
	local pid
	pid=$(cat "$LAB_DIR/nodes/$1.pid") && grep -qzxF "$LAB_NAME-$1" "/proc/$pid/cmdline" && echo "$pid"
}

vm_start() {
	local node=$1 dir=$LAB_DIR/nodes/$1 host clock share=local,security_model=none,multidevs=remap
	host=$(cat "$dir/host")
	clock=$(date -u -d "${LAB_CLOCK:-now}" +%FT%T) || die "LAB_CLOCK=$LAB_CLOCK is not a time such as '+15 minutes' or 1970-01-01"
	# With cache=unsafe the disk's flushes cost nothing. What has reached the disk still outlives QEMU.
	# With norandmaps a program has the same addresses at each start, so QEMU translates its code only once.
	ip netns exec "$LAB_NAME" qemu-system-x86_64 -name "$LAB_NAME-$node" -daemonize -pidfile "$dir.pid" \
		-nodefaults -no-user-config -no-reboot -display none -serial "file:$dir.log" \
		-accel tcg -cpu Westmere -smp 1 -m 3G -rtc "base=$clock" -device virtio-rng-pci \
		-kernel "$vm_cache"/kernel/boot/vmlinuz-* -initrd "$dir/initrd" \
		-append "console=ttyS0 quiet panic=-1 mitigations=off norandmaps cryptomgr.notests no_timer_check tsc=reliable systemd.unit=lab.target address=$subnet.$host" \
		-drive "file=$dir/disk,format=raw,if=virtio,cache=unsafe" \
		-nic "tap,ifname=v$host,script=no,downscript=no,model=virtio-net-pci,mac=52:54:00:00:00:$(printf %02x "$host")" \
		-virtfs "$share,mount_tag=usr,readonly=on,path=/usr" \
		-virtfs "$share,mount_tag=modules,readonly=on,path=$vm_cache/kernel/lib/modules" \
		-virtfs "$share,mount_tag=k8s,readonly=on,path=$(readlink -f "$dir.bin")" \
		-virtfs "$share,mount_tag=share,path=$LAB_DIR/share" \
		-virtfs "$share,mount_tag=root,path=$dir/root" </dev/null >>"$dir.qemu.log" 2>&1 ||
		die "QEMU did not start $node: $(tail -n 3 "$dir.qemu.log")"
	prefer "$(cat "$dir.pid")"
	retry 600 vm_booted "$node"
	vm_pid "$node" >/dev/null 2>&1 || die "node $node stopped while it booted: see $dir.log"
}

# The tool gives a kubelet 30 seconds to start, which an emulated one misses if it has to share its core.
# Where the kernel schedules by session, it is the session's priority that counts.
prefer() {
	{
		renice -n -10 -g "$(ps -o pgid= -p "$1" | xargs)" && echo -10 >"/proc/$1/autogroup"
	} >/dev/null 2>&1 || true
}

vm_booted() { ! vm_pid "$1" || vm_exec "$1" test -S /run/containerd/containerd.sock; }

# All commands share one connection, since each handshake takes the emulated processor a second.
vm_ssh() {
	local dir=$LAB_DIR/nodes/$1
	(cd "$dir" && ip netns exec "$LAB_NAME" ssh -F none -T -i key -o IdentitiesOnly=yes -o IdentityAgent=none -o BatchMode=yes \
		-o UserKnownHostsFile=known_hosts -o StrictHostKeyChecking=yes -o UpdateHostKeys=no -o KexAlgorithms=curve25519-sha256 \
		-o LogLevel=ERROR -o ConnectTimeout=20 -o ControlMaster=auto -o ControlPath=ssh.sock -o ControlPersist=yes \
		"root@$subnet.$(cat host)" "${@:2}")
}

vm_exec() {
	local node=$1 word line=
	for word in "${@:2}"; do line+=" '${word//\'/\'\\\'\'}'"; done
	# With "exit" the shell stays, and turns a signal into an exit code.
	vm_ssh "$node" "$line; exit"
}

vm_stop() {
	local pid
	if pid=$(vm_pid "$1" 2>/dev/null); then
		kill -KILL "$pid"
		retry 120 test ! -e "/proc/$pid/fd/0"
	fi
	vm_ssh "$1" -O exit 2>/dev/null || true
	rm -f "$LAB_DIR/nodes/$1.pid"
}

remove_tap() {
	local host
	host=$(cat "$LAB_DIR/nodes/$1/host") && ip -n "$LAB_NAME" link del "v$host"
}
