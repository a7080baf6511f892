#cloud-config
# For an image that has kubeadm, the kubeadm-finalize package and a JoinConfiguration in /root/kubeadm.yaml.
# On the first control-plane node, use "kubeadm init --skip-phases=kubelet-finalize" in place of "kubeadm join".
runcmd:
  - set -e
  - kubeadm join --config /root/kubeadm.yaml
  - /usr/share/kubeadm-finalize/hooks/post-init --config /root/kubeadm.yaml
  - kubeadm-finalize install
