#cloud-config
# For an image that has kubeadm, the kubeadm-finalize binary and a JoinConfiguration in /root/kubeadm.yaml.
# On the first control-plane node, use "kubeadm init --skip-phases=kubelet-finalize" in place of "kubeadm join".
runcmd:
  - set -e
  - kubeadm join --config /root/kubeadm.yaml
  - kubeadm-finalize init phase kubelet-finalize all --config /root/kubeadm.yaml
  - kubeadm-finalize install
