apiVersion: v1
kind: Namespace
metadata:
  name: kubeadm-finalize
  labels:
    # No other level of the Pod Security Standards admits hostPath volumes or the host's network.
    pod-security.kubernetes.io/enforce: privileged
