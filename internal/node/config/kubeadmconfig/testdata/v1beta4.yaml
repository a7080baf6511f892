apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens:
  - token: abcdef.0123456789abcdef
nodeRegistration:
  name: Node-1
  kubeletExtraArgs:
    - name: max-pods
      value: "50"
    - name: cert-dir
      value: /srv/kubelet/pki
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: stable-1
certificatesDir: /etc/kubernetes/ssl
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
rotateCertificates: true
