package lab

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// trafficPod asks for the workload by name. Each request has a new connection and one try.
const trafficPod = `
apiVersion: v1
kind: Pod
metadata: {name: traffic}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: client
    image: lab.invalid/busybox:1
    args:
    - |
      while busybox sleep 0.2; do
        busybox timeout 10 busybox wget -qO- http://web.default.svc.cluster.local. 2>&1 || echo failed
      done
`

// Traffic is a stream of requests to the workload's Service.
type Traffic struct {
	cluster    *Cluster
	began      time.Time
	containers []string
}

// StartTraffic spreads the workload and CoreDNS over the nodes that have joined, and starts the requests.
func (c *Cluster) StartTraffic() *Traffic {
	c.t.Helper()
	for _, verb := range []string{"restart", "status"} {
		c.Kubectl("rollout", verb, "deployment/web")
		c.Kubectl("rollout", verb, "deployment/coredns", "-n", "kube-system")
	}
	c.Apply(trafficPod)
	c.Kubectl("wait", "--for=condition=Ready", "pod/traffic", "--timeout=3m")
	return &Traffic{c, time.Now(), c.containers()}
}

// containers names the container that runs now for each pod that is not a static pod.
func (c *Cluster) containers() (found []string) {
	var list corev1.PodList
	c.TryKubectl("get", "pods", "--all-namespaces", "-o", "json").WantExit(0).Decode(&list)
	for _, pod := range list.Items {
		if _, static := pod.Annotations[corev1.MirrorPodAnnotationKey]; static || pod.DeletionTimestamp != nil {
			continue
		}
		for _, status := range pod.Status.ContainerStatuses {
			found = append(found, pod.Name+" "+status.ContainerID)
		}
	}
	return found
}

// WantNoLoss stops the requests. It fails the test if one of them has failed, or if a workload or an add-on has restarted.
func (s *Traffic) WantNoLoss(what string) {
	c := s.cluster
	c.t.Helper()
	now, elapsed := c.containers(), time.Since(s.began)
	if gone := slices.DeleteFunc(s.containers, func(container string) bool { return slices.Contains(now, container) }); len(gone) > 0 {
		c.t.Errorf("during %s, these containers have ended: %q", what, gone)
	}
	var log Result
	Eventually(c.t, time.Minute, func() error {
		log = c.TryKubectl("logs", "traffic", "--timestamps", "--since-time", s.began.UTC().Format(time.RFC3339))
		return log.Err()
	})
	c.Kubectl("delete", "pod", "traffic")
	lines := strings.Split(strings.TrimSpace(log.Stdout), "\n")
	failures := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return strings.HasSuffix(line, " web") })
	answered := len(lines) - len(failures)
	summary := fmt.Sprintf("during %s, the Service answered %d requests in %s", what, answered, elapsed.Round(time.Second))
	c.t.Log("FIGURE", summary)
	if len(failures) > 0 || float64(answered) < elapsed.Seconds() {
		c.t.Errorf("%s; want at least one a second, and none of these:\n%s", summary, strings.Join(failures[:min(len(failures), 20)], "\n"))
	}
}

// Restarts restarts a DaemonSet's pods on purpose, so that WantNoLoss does not count them.
func (s *Traffic) Restarts(namespace, daemonSet string) {
	s.cluster.t.Helper()
	for _, verb := range []string{"restart", "status"} {
		s.cluster.Kubectl("-n", namespace, "rollout", verb, daemonSet)
	}
	s.containers = slices.DeleteFunc(s.containers, func(container string) bool { return strings.HasPrefix(container, path.Base(daemonSet)+"-") })
}
