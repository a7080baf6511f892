# With these values the chart is the same as manifests/base, and with repair.enabled as manifests/repair.

# No image is published: see "The image" in docs/fleet.md.
image:
  repository: localhost/kubeadm-finalize
  tag: dev
  pullPolicy: IfNotPresent
imagePullSecrets: []

repair:
  # Lets the agent write the kubelet's credential and restart the kubelet, which is as good as root on the node.
  enabled: false
  # How many nodes may repair at the same time.
  maxConcurrent: 1

metrics:
  # On the node's own address.
  port: 9847

# These two need the Prometheus Operator. Its selectors decide which labels they must have.
podMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# More directories of the node, if the kubelet's files are not in kubeadm's places. With repairs the agent may write to them.
extraHostPaths: []

priorityClassName: system-node-critical
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
resources:
  requests:
    cpu: 5m
    memory: 32Mi
  limits:
    memory: 128Mi
