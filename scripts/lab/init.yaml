apiVersion: kubeadm.k8s.io/@VERSION@
kind: InitConfiguration
bootstrapTokens: [{token: labtok.0123456789abcdef}]
localAPIEndpoint: {advertiseAddress: @API@}
nodeRegistration: {criSocket: "unix:///run/containerd/containerd.sock", taints: []}
patches: {directory: /root/patches}
---
apiVersion: kubeadm.k8s.io/@VERSION@
kind: ClusterConfiguration
kubernetesVersion: v@K8S@
controlPlaneEndpoint: "@ENDPOINT@:6443"
etcd: {local: {imageTag: 3.4.16-0}}
certificatesDir: @PKI@
apiServer:
  certSANs: [@NAMES@]
  extraArgs: # only with a shutdown delay
  - {name: shutdown-delay-duration, value: @DELAY@}
controllerManager:
  extraArgs:
  - {name: cluster-signing-duration, value: @SIGNING@}
  - {name: flex-volume-plugin-dir, value: /var/lib/flexvolume}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
cgroupsPerQOS: false
failCgroupV1: false
failSwapOn: false
nodeLeaseDurationSeconds: @LEASE@
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: 0%, imagefs.available: 0%}
