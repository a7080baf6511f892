# For Cluster API, with the kubeadm-finalize package in the machine image. The same list goes in a
# KubeadmControlPlane, under spec.kubeadmConfigSpec.
apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
kind: KubeadmConfigTemplate
metadata:
  name: workers
spec:
  template:
    spec:
      postKubeadmCommands:
        - install -D -m 644 -t /etc/systemd/system/kubelet.service.d /usr/share/kubeadm-finalize/20-kubeadm-finalize.conf
        - systemctl daemon-reload
        - systemctl enable --now kubeadm-finalize.timer
        # Last, because the script that runs these ends with its last command's exit code.
        - /usr/share/kubeadm-finalize/hooks/post-init
