# For Cluster API, with the kubeadm-finalize binary in the machine image. The same list goes in a
# KubeadmControlPlane, under spec.kubeadmConfigSpec. Before Cluster API 1.11 the version is v1beta1.
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: workers
spec:
  template:
    spec:
      postKubeadmCommands:
        - kubeadm-finalize install
        # Cluster API never sees this exit code: the machine counts as bootstrapped as soon as kubeadm has succeeded.
        # Because this is the last command, its exit code decides what "cloud-init status" reports.
        - kubeadm-finalize init phase kubelet-finalize all
