apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
certificatesDir: /etc/kubernetes/ssl
---
apiVersion: kubeadm.k8s.io/v1beta3
kind: JoinConfiguration
discovery:
  bootstrapToken:
    token: abcdef.0123456789abcdef
nodeRegistration:
  name: node-1
  kubeletExtraArgs:
    cert-dir: /srv/kubelet/pki
    max-pods: "50"
