apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509:
    clientCAFile: /etc/kubernetes/ssl/ca.crt
staticPodPath: /etc/kubernetes/manifests
rotateCertificates: true
clusterDomain: cluster.local
clusterDNS: [10.96.0.10]
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
# The settings below are the lab's, as in init.yaml.
volumePluginDir: /var/lib/flexvolume
cgroupDriver: cgroupfs
cgroupsPerQOS: false
failCgroupV1: false
failSwapOn: false
nodeLeaseDurationSeconds: @LEASE@
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: 0%, imagefs.available: 0%}
