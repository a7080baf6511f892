package survey

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

func TestRotationChangedByUpgrade(t *testing.T) {
	const (
		unset = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
		on    = unset + "rotateCertificates: true\n"
		off   = unset + "rotateCertificates: false\n"
		day   = 24 * time.Hour
	)
	type backup struct {
		suffix, content string
		age             time.Duration
	}
	for name, test := range map[string]struct {
		current, flags string
		backups        []backup
		want           string
	}{
		"no backup":               {current: on},
		"turned on":               {current: on, backups: []backup{{"-2026", off, 0}}, want: "was off"},
		"off by default":          {current: on, backups: []backup{{"1", unset, time.Second}}, want: "was off"},
		"turned on by hand":       {current: on, backups: []backup{{"1", off, 9 * day}}},
		"off, and held by a flag": {current: off, flags: "--rotate-certificates=false"},
		"off, and not held":       {current: unset, want: "will turn it on"},
		"turned off by hand":      {current: off, backups: []backup{{"1", on, 0}}, want: "will turn it on"},
		"other changes":           {current: on, backups: []backup{{"1", on + "maxPods: 5\n", 0}}},
		"held by a flag":          {current: on, flags: "--rotate-certificates=false", backups: []backup{{"1", off, 0}}},
		"file not in use":         {current: on, flags: "--config=/etc/other.yaml", backups: []backup{{"1", off, 0}}},
		"upgrade repeated":        {current: on, backups: []backup{{"1", off, time.Hour}, {"2", on, 0}}, want: "config1/config.yaml"},
		"an earlier upgrade":      {current: on, backups: []backup{{"1", off, 90 * day}, {"2", on, 0}}},
		"names are not dates":     {current: on, backups: []backup{{"9", on + "#\n", time.Hour}, {"1", off, 0}}, want: "config1/config.yaml"},
		"backup is unreadable":    {current: on, backups: []backup{{"1", "{", 0}}},
	} {
		t.Run(name, func(t *testing.T) {
			dir, now := t.TempDir(), time.Now()
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			write := func(path, content string, age time.Duration) {
				path = filepath.Join(dir, path)
				check(os.MkdirAll(filepath.Dir(path), 0o755))
				check(os.WriteFile(path, []byte(content), 0o644))
				check(os.Chtimes(path, now, now.Add(-age)))
			}
			write("/var/lib/kubelet/config.yaml", test.current, 0)
			write("/etc/other.yaml", on, 0)
			write("/etc/default/kubelet", "KUBELET_EXTRA_ARGS="+test.flags, 0)
			for _, b := range test.backups {
				write("/etc/kubernetes/tmp/kubeadm-kubelet-config"+b.suffix+"/config.yaml", b.content, b.age)
			}
			root, err := hostfs.New(dir)
			check(err)

			for _, afterUpgrade := range []bool{true, false} {
				facts, err := Surveyor{Root: root, Now: time.Now, Offline: true, NodeName: "w1", AfterUpgrade: afterUpgrade}.Take(t.Context())
				check(err)
				got := facts.RotationChange() + facts.ComingRotationChange()
				if wanted := afterUpgrade && test.want != ""; wanted != (got != "") || wanted && !strings.Contains(got, test.want) {
					t.Errorf("with AfterUpgrade %t, got %q; the change is %q", afterUpgrade, got, test.want)
				}
			}
		})
	}
}
