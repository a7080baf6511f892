# Deploys the agent with repairs turned on. It may replace the kubelet's client certificate and kubelet.conf, and
# restart the kubelet. See docs/agent.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kubeadm-finalize
resources:
  - ../base
  - rbac.yaml
patches:
  - path: daemonset.yaml
