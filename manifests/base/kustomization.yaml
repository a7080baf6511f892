# Deploys the agent on the workers. It only reports: it writes no file on its node, and has no service account token.
# See docs/fleet.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kubeadm-finalize
resources:
  - namespace.yaml
  - daemonset.yaml
