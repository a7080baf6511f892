# The agent, also repairing: it may write the kubelet's credential and restart the kubelet.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kubeadm-finalize
resources:
  - ../base
  - rbac.yaml
patches:
  - path: daemonset.yaml
