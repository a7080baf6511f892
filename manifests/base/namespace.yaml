apiVersion: v1
kind: Namespace
metadata:
  name: kubeadm-finalize
  labels:
    # Only this level of the Pod Security Standards allows hostPath volumes and the host's network.
    pod-security.kubernetes.io/enforce: privileged
