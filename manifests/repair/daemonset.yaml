apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kubeadm-finalize-agent
spec:
  template:
    spec:
      serviceAccountName: kubeadm-finalize-agent
      automountServiceAccountToken: true
      containers:
        - name: agent
          args:
            - agent
            - --rootfs=/host
            - --metrics-address=[$(NODE_IP)]:9847
            - --repair
            - --max-concurrent-repairs=1
          volumeMounts:
            - {name: kubernetes, mountPath: /host/etc/kubernetes}
            - {name: state, mountPath: /host/var/lib/kubeadm-finalize, readOnly: false}
            - {name: kubelet, mountPath: /host/var/lib/kubelet, readOnly: false}
            # systemd's socket, to restart the kubelet. The directory, because systemd may make the socket anew.
            - {name: systemd, mountPath: /host/run/systemd, readOnly: true}
      volumes:
        - {name: kubernetes, hostPath: {path: /etc/kubernetes, type: Directory}}
        - {name: systemd, hostPath: {path: /run/systemd, type: Directory}}
