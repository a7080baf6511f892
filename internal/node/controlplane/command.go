package controlplane

import (
	"cmp"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
	kubeadmutil "k8s.io/kubernetes/cmd/kubeadm/app/util"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

// Command is the command line of a static pod, with each flag as kubeadm writes it: --name=value.
type Command []string

// Flag returns the last value of a flag, or "".
func (c Command) Flag(name string) string {
	for _, arg := range slices.Backward(c) {
		if value, ok := strings.CutPrefix(arg, "--"+name+"="); ok {
			return value
		}
	}
	return ""
}

// Flags returns every value of a flag that may be repeated.
func (c Command) Flags(name string) (values []string) {
	for _, arg := range c {
		if value, ok := strings.CutPrefix(arg, "--"+name+"="); ok {
			values = append(values, value)
		}
	}
	return values
}

// ListenIPs returns the IP addresses on which etcd or one of Kubernetes' components listens.
func (c Command) ListenIPs() (ips []net.IP) {
	hosts := []string{c.Flag("bind-address")}
	for _, text := range slices.Concat(c.URLs("listen-client-urls"), c.URLs("listen-peer-urls"), c.URLs("listen-metrics-urls")) {
		if listener, err := url.Parse(text); err == nil {
			hosts = append(hosts, listener.Hostname())
		}
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil && !ip.IsUnspecified() {
			ips = append(ips, ip)
		}
	}
	return ips
}

// Names reports whether the value of any flag leads to the file at path.
func (c Command) Names(root hostfs.Root, path string) bool {
	return slices.ContainsFunc(c, func(arg string) bool {
		_, value, _ := strings.Cut(arg, "=")
		return value == path || filepath.IsAbs(value) && root.SameFile(value, path)
	})
}

// URLs returns the comma-separated values of a flag.
func (c Command) URLs(name string) []string {
	return strings.FieldsFunc(c.Flag(name), func(r rune) bool { return r == ',' })
}

// FirstAddress returns the local address of the first URL in a flag that has the given scheme, or "".
func (c Command) FirstAddress(name, scheme string) string {
	for _, text := range c.URLs(name) {
		if listener, err := url.Parse(text); err == nil && listener.Scheme == scheme {
			return localAddress(listener.Hostname(), listener.Port())
		}
	}
	return ""
}

// LocalAddress returns the address at which an API server is reached from its own node.
func (c Command) LocalAddress() string { return localAddress(c.Flag("bind-address"), c.securePort()) }

// AdvertisedURL returns the URL at which other nodes reach an API server, or "" if the command line has none.
func (c Command) AdvertisedURL() string {
	host := c.Flag("advertise-address")
	if net.ParseIP(host) == nil {
		return ""
	}
	return "https://" + net.JoinHostPort(host, c.securePort())
}

// EndpointURL returns the URL for kubeadm's controlPlaneEndpoint, which may leave the port to the API server's flags. It
// returns "" if there is no such endpoint.
func (c Command) EndpointURL(endpoint string) string {
	host, port, err := kubeadmutil.ParseHostPort(endpoint)
	if err != nil {
		return ""
	}
	return "https://" + net.JoinHostPort(host, cmp.Or(port, c.securePort()))
}

func (c Command) securePort() string {
	return cmp.Or(c.Flag("secure-port"), strconv.Itoa(constants.KubeAPIServerPort))
}

func localAddress(host, port string) string {
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, port)
}
