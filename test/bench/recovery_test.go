//go:build bench

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func BenchmarkExpiredBootBesideAHealthyOne(b *testing.B) { compareBoots(b, 1) }

func BenchmarkTwentyExpiredBootsBesideHealthyOnes(b *testing.B) { compareBoots(b, 20) }

// compareBoots times workers that are switched on together, until the last has renewed its Lease. All have the hook and a token.
func compareBoots(b *testing.B, count int) {
	const admin = "--kubeconfig=/etc/kubernetes/admin.conf"
	c := lab.Private(b, lab.Options{})
	cp, workers := c.Node("cp"), c.Workers(b, count)
	cp.Must(lab.Binary, "cluster", "recovery", "enable", admin)
	for _, n := range workers {
		n.Must(lab.Binary, "install")
		n.Must(lab.Binary, "run")
	}
	cp.Must(lab.Binary, "cluster", "recovery", "sync", admin)
	// A watch sees the first renewal, which a poll would miss.
	cp.Must("systemd-run", "-p", "StandardOutput=append:/root/leases", "-p", "Restart=always", "/opt/k8s/kubectl", admin,
		"-n", "kube-node-lease", "get", "leases", "--watch", "-o", `jsonpath={.metadata.name} {.spec.renewTime}{"\n"}`)

	boot := func(age time.Duration) func() sample {
		return func() sample {
			for _, n := range workers {
				n.PowerOff()
				n.Store(n.Mint(-age, lab.Year))
			}
			cp.Must("truncate", "-s", "0", "/root/leases")
			time.Sleep(time.Second)
			on := time.Now()
			lab.PowerOn(workers)
			var last time.Time
			lab.Eventually(b, 5*time.Minute, func() (err error) {
				last, err = lastToReturn(string(cp.Read("/root/leases")), workers, on)
				return err
			})
			return sample{milliseconds: float64(last.Sub(on).Milliseconds())}
		}
	}
	compare(b, boot(lab.Year+lab.Day), boot(lab.Day))
}

func lastToReturn(renewals string, workers []*lab.Node, since time.Time) (last time.Time, err error) {
	away := slices.Clone(workers)
	for line := range strings.Lines(renewals) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		renewed, _ := time.Parse(time.RFC3339, text)
		if i := slices.IndexFunc(away, func(n *lab.Node) bool { return n.Name == name }); i >= 0 && renewed.After(since) {
			away, last = slices.Delete(away, i, i+1), renewed
		}
	}
	if len(away) > 0 {
		return last, fmt.Errorf("%d workers are not back", len(away))
	}
	return last, nil
}
