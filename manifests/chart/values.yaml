# With the default values, the chart is the same as manifests/base. With repair.enabled, it is the same as manifests/repair.

# No image is published. To build one, see "The image" in docs/fleet.md.
image:
  repository: localhost/kubeadm-finalize
  tag: dev
  # This applies only to an image in your own registry. An image whose name starts with "localhost/" is never pulled.
  pullPolicy: IfNotPresent
imagePullSecrets: []

repair:
  # Lets the agent replace the kubelet's client certificate and kubelet.conf, and restart the kubelet. This gives the
  # agent the power of root on its node. The agent then also runs on control-plane nodes, where it can read the CA keys.
  enabled: false
  # How many nodes may be repaired at the same time.
  maxConcurrent: 1

metrics:
  # The agent serves /metrics on this port of the node's IP address.
  port: 9847

# The PodMonitor and the PrometheusRule need the Prometheus Operator. Give them the labels that your Prometheus selects.
podMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# More directories to mount from the node, such as /opt/bin. Use this if the kubelet or its files are not in the usual
# places. With repair.enabled, the agent may write to these directories.
extraHostPaths: []
# Directories that are hidden from the agent. Each must exist on every node, or the pod cannot start. If the kubelet has
# another --root-dir, remove the first four. With repair.enabled, device-plugins is not hidden.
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
