# The agent, reporting only, on workers. It does not write to its node, and has no service account token.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kubeadm-finalize
resources:
  - namespace.yaml
  - daemonset.yaml
