apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kubeadm-finalize-agent
spec:
  template:
    spec:
      serviceAccountName: kubeadm-finalize-agent
      automountServiceAccountToken: true
      # An agent that repairs has the power of root on its node anyway, so it also runs on control-plane nodes.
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
            # Do not hide this directory. The kubelet's socket in it shows that the kubelet has finished starting.
            - {mountPath: /host/var/lib/kubelet/device-plugins, $patch: delete}
            # The agent does not repair a node that has the file "disabled" in this directory.
            - {name: settings, mountPath: /host/etc/kubeadm-finalize, readOnly: true}
            # The agent restarts the kubelet through systemd's socket. The whole directory is mounted, because
            # systemd may create the socket again.
            - {name: systemd, mountPath: /host/run/systemd, readOnly: true}
      volumes:
        - {name: settings, hostPath: {path: /etc/kubeadm-finalize, type: DirectoryOrCreate}}
        - {name: systemd, hostPath: {path: /run/systemd, type: Directory}}
