apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kubeadm-finalize-agent
spec:
  template:
    spec:
      serviceAccountName: kubeadm-finalize-agent
      automountServiceAccountToken: true
      # This agent is as good as root on its node, and also runs on control planes.
      affinity: null
      containers:
        - name: agent
          args:
            - agent
            - --rootfs=/host
            - --metrics-address=[$(NODE_IP)]:9847
            - --repair
            - --max-concurrent-repairs=1
          volumeMounts:
            - {name: kubernetes, mountPath: /host/etc/kubernetes, readOnly: false}
            - {name: state, mountPath: /host/var/lib/kubeadm-finalize, readOnly: false}
            - {name: kubelet, mountPath: /host/var/lib/kubelet, readOnly: false}
            # The kubelet's socket here shows that it has got through its start-up.
            - {mountPath: /host/var/lib/kubelet/device-plugins, $patch: delete}
            # The file that opts a node out.
            - {name: settings, mountPath: /host/etc/kubeadm-finalize, readOnly: true}
            # systemd's socket, to restart the kubelet. The directory, because systemd may make the socket anew.
            - {name: systemd, mountPath: /host/run/systemd, readOnly: true}
      volumes:
        - {name: settings, hostPath: {path: /etc/kubeadm-finalize, type: DirectoryOrCreate}}
        - {name: systemd, hostPath: {path: /run/systemd, type: Directory}}
