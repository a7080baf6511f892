# With these values the chart is the same as manifests/base, and with repair.enabled as manifests/repair.

# No image is published: see "The image" in docs/fleet.md.
image:
  repository: localhost/kubeadm-finalize
  tag: dev
  # This applies once you name a registry. An image whose name starts with "localhost/" is never pulled.
  pullPolicy: IfNotPresent
imagePullSecrets: []

repair:
  # Lets the agent write the kubelet's credential and restart the kubelet, which is as good as root on the node.
  # Only then does the agent also run on control-plane nodes, where it can read the CA keys.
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

# More directories of the node, if the kubelet or its files are not in kubeadm's places, such as /opt/bin.
# With repairs the agent may write to them.
extraHostPaths: []
# Directories that are covered with an empty one. Each must exist on every node, or the pod cannot start:
# if the kubelet has another --root-dir, take out the first four. With repairs, device-plugins stays in view.
hiddenPaths:
  - /var/lib/kubelet/pods
  - /var/lib/kubelet/plugins
  - /var/lib/kubelet/plugins_registry
  - /var/lib/kubelet/pod-resources
  - /var/lib/kubelet/device-plugins
  - /proc/sys/fs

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
