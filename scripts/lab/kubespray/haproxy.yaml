apiVersion: v1
kind: Pod
metadata: {name: haproxy, namespace: kube-system}
spec:
  hostNetwork: true
  containers:
  - name: haproxy
    image: lab.invalid/haproxy:1
    args: [-W, -f, /etc/haproxy/haproxy.cfg]
    volumeMounts: [{name: config, mountPath: /etc/haproxy, readOnly: true}]
  volumes: [{name: config, hostPath: {path: /etc/haproxy}}]
