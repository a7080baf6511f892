# Stands in for kube-vip, which mounts an administrator's kubeconfig as a single file. The program is test/lab/vip.
apiVersion: v1
kind: Pod
metadata: {name: kube-vip, namespace: kube-system}
spec:
  hostNetwork: true
  containers:
  - name: kube-vip
    image: lab.invalid/vip:1
    env: [{name: address, value: @ADDRESS@}]
    securityContext: {capabilities: {add: [NET_ADMIN, NET_RAW]}}
    volumeMounts: [{name: kubeconfig, mountPath: /etc/kubernetes/admin.conf}]
  volumes: [{name: kubeconfig, hostPath: {path: /etc/kubernetes/@KUBECONFIG@}}]
