// Package systemd holds the units that "kubeadm-finalize install" writes.
package systemd

import "embed"

// Files are the service, its timer, and the drop-in for the kubelet.
//
//go:embed *.service *.timer *.conf
var Files embed.FS
