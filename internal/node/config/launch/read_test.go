package launch

import (
	"errors"
	"io/fs"
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/systemd"
)

const stockFlags = " --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf --config=" + kubeadmConfig

func TestWrappers(t *testing.T) {
	const reset = "[Service]\nExecStart=\nExecStart="
	for name, wrapper := range map[string]files{
		"shell":         {override: reset + `/bin/sh -c 'exec kubelet $(cat /flags)'`},
		"env":           {override: reset + "/usr/bin/env A=b /usr/bin/kubelet $KUBELET_CONFIG_ARGS"},
		"script":        {override: reset + "/usr/lib/coreos/kubelet-wrapper $KUBELET_CONFIG_ARGS"},
		"named kubelet": {"/usr/bin/kubelet": "#!/bin/sh\n"},
		"on the path":   {override: reset + "kubelet", "/usr/local/bin/kubelet": "#!/bin/sh\n"},
	} {
		t.Run(name, func(t *testing.T) {
			root := layout(t, "deb", wrapper)
			_, err := Read(t.Context(), root, nil, Overrides{})
			wantRefusal(t, err, "cannot tell", "--kubelet-config")

			settled, err := Read(t.Context(), root, nil, Overrides{KubeletConfig: kubeadmConfig})
			must(t, err)
			if diff := cmp.Diff(stock(func(s *Settings) { s.NodeName = "node-1" }).Settings, settled.Settings); diff != "" {
				t.Errorf("(-want +got)\n%s", diff)
			}
			wantWarning(t, settled, Assumed, "kubeadm's layout")

			maps.Copy(wrapper, files{
				"/proc/7/cmdline": "/bin/sh /usr/bin/kubelet",
				"/proc/8/cmdline": "/usr/bin/kubelet.real --rotate-certificates=false --cert-dir pki" + stockFlags,
				"/proc/8/cwd":     "-> /srv",
			})
			running := mustRead(t, layout(t, "deb", wrapper))
			if running.RotationSource != "--rotate-certificates=false in the command line of process 8" || running.CertDir != "/srv/pki" {
				t.Errorf("got %+v", running)
			}
			wantWarning(t, running, 0, "")
		})
	}
}

func TestRunningKubeletIsOnlyTheCrossCheck(t *testing.T) {
	for extra, warning := range map[string]string{"--v=4": "", "--cert-dir /old": "has --cert-dir=/old, but after a restart, kubelet.service will start the kubelet with no --cert-dir"} {
		got := mustRead(t, layout(t, "deb", files{"/proc/8/cmdline": "/usr/bin/kubelet " + extra + stockFlags}))
		if got.CertDir != defaultCertDir || got.Process == nil || got.Process.PID != 8 {
			t.Errorf("got %+v", got)
		}
		wantWarning(t, got, ProcessDiffers, warning)
	}
}

func TestNoUnitMeansKubeadm(t *testing.T) {
	for name, changes := range map[string]files{
		"deb's variables": {defaultsFile: extraArgs("--cert-dir=/pki")},
		"rpm's variables": {"/etc/sysconfig/kubelet": extraArgs("--cert-dir=/pki")},
		"kubeadm's":       {"/var/lib/kubelet/kubeadm-flags.env": `KUBELET_KUBEADM_ARGS="--cert-dir=/pki"`},
		"only a drop-in":  {override: "[Service]\nExecStart=/usr/bin/kubelet --cert-dir=/pki" + stockFlags},
		"k3s's leftovers": {defaultsFile: extraArgs("--cert-dir=/pki"), "/var/lib/rancher/k3s/agent/x": ""},
	} {
		t.Run(name, func(t *testing.T) {
			changes[kubeadmConfig] = rotationOn
			got := mustRead(t, layout(t, "", changes))
			if diff := cmp.Diff(stock(func(s *Settings) { s.CertDir = "/pki" }).Settings, got.Settings); diff != "" {
				t.Errorf("(-want +got)\n%s", diff)
			}
			wantWarning(t, got, Assumed, "kubeadm's layout")
		})
	}
}

func TestOverrides(t *testing.T) {
	root := layout(t, "deb", files{"/other": rotationOff, defaultsFile: extraArgs("--cert-dir=/unit")})
	got, err := Read(t.Context(), root, nil, Overrides{KubeletConfig: "other", KubeletCertDir: "/pki/", Kubeconfig: "/kc"})
	if must(t, err); got.Rotation || got.RotationSource != "/other" || got.CertDir != "/pki" || got.Kubeconfig != "/kc" {
		t.Errorf("got %+v", got)
	}
	_, err = Read(t.Context(), root, nil, Overrides{KubeletConfig: "/typo"})
	if wantRefusal(t, err, "--kubelet-config", "/typo"); errors.Is(err, fs.ErrNotExist) {
		t.Error("a mistyped flag passes for a node that has not joined")
	}
}

func TestWhoOwnsTheKubelet(t *testing.T) {
	const k3s = "/usr/local/bin/k3s server"
	loaded := func(state systemd.State) *systemd.Definition {
		return &systemd.Definition{State: state, Commands: []systemd.Command{{Program: "/usr/bin/kubelet"}}}
	}
	for name, tc := range map[string]struct {
		files  files
		loaded *systemd.Definition
		want   string
	}{
		"leftover files":            {files{"/var/lib/rancher/k3s/agent/x": "", "/var/snap/microk8s/x": ""}, nil, ""},
		"leftover files, stopped":   {files{"/var/lib/rancher/k3s/agent/x": ""}, loaded(systemd.Stopped), ""},
		"unit that never joined":    {files{kubeadmConfig: removed, "/proc/5/cmdline": k3s}, nil, "k3s"},
		"stopped unit":              {files{"/proc/5/cmdline": k3s, "/proc/5/comm": "k3s-server\n"}, loaded(systemd.Stopped), "k3s"},
		"crashing unit":             {files{"/proc/5/cmdline": k3s}, loaded(systemd.Restarting), ""},
		"k3s as a client":           {files{"/proc/5/cmdline": "k3s kubectl get pods"}, loaded(systemd.Stopped), ""},
		"k3s in a nested container": {files{"/proc/5/cmdline": k3s, "/proc/5/status": "NSpid:\t5\t1\n"}, loaded(systemd.Stopped), ""},
	} {
		if got, err := read(layout(t, "deb", tc.files), tc.loaded, Overrides{}); err != nil || got.ManagedBy != tc.want {
			t.Errorf("%s: got %q (%v), want %q", name, got.ManagedBy, err, tc.want)
		}
	}
}

func TestLoadedUnitBeatsItsFiles(t *testing.T) {
	const written = "[Service]\nEnvironment=A=--rotate-certificates\nExecStart=/usr/bin/kubelet $A\n"
	root := layout(t, "", files{unitFile: written})
	for name, tc := range map[string]struct {
		value, source, warning string
	}{
		"same":  {"--rotate-certificates", "--rotate-certificates=true in " + unitFile, ""},
		"stale": {"--rotate-certificates=false", "--rotate-certificates=false in an Environment= line of kubelet.service as systemd has loaded it", "daemon-reload"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := read(root, &systemd.Definition{
				Commands:    []systemd.Command{{Program: "/usr/bin/kubelet", Args: []string{"$A"}}},
				Environment: []string{"A=" + tc.value}, NeedDaemonReload: true,
			}, Overrides{})
			if must(t, err); got.RotationSource != tc.source {
				t.Errorf("got %q, want %q", got.RotationSource, tc.source)
			}
			wantWarning(t, got, ReloadPending, tc.warning)
		})
	}
	_, err := read(root, &systemd.Definition{Broken: true}, Overrides{})
	wantRefusal(t, err, "systemd refuses")
}
