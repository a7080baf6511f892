apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kubeadm-finalize-agent
  labels:
    app.kubernetes.io/name: kubeadm-finalize
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: kubeadm-finalize
  updateStrategy:
    rollingUpdate:
      # Pods on unreachable nodes count as unavailable, and must not block the update of the other pods.
      # This does not affect how many nodes are repaired at a time. The repair Leases limit that.
      maxUnavailable: 100%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kubeadm-finalize
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9847"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The agent must reach the server in kubelet.conf in the same way as the kubelet. It may be a loopback address.
      hostNetwork: true
      # The agent must also run on a node that has no room for more pods.
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      # Stay off control-plane nodes, which have the CA keys and admin.conf in /etc/kubernetes. If the agent finds
      # such a key on another node, it exits at once, so that no running container can read the key.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}
                  - {key: node-role.kubernetes.io/master, operator: DoesNotExist}
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: localhost/kubeadm-finalize:dev
          # A pull from "localhost/" would trust any program that listens on the node.
          # To use a registry, see "The image" in docs/fleet.md.
          imagePullPolicy: Never
          args:
            - agent
            - --rootfs=/host
            - --metrics-address=[$(NODE_IP)]:9847
          env:
            - name: NODE_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.hostIP
          ports:
            - name: metrics
              containerPort: 9847
          readinessProbe:
            httpGet:
              path: /healthz
              port: metrics
          resources:
            requests:
              cpu: 5m
              memory: 32Mi
            limits:
              memory: 128Mi
          securityContext:
            # The kubelet's files belong to root and have mode 0600. Their owner needs no capability to read them.
            runAsUser: 0
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
          # Mount only what a check reads. Even in a read-only mount, root can use the sockets,
          # and write to the mounts below it.
          volumeMounts:
            - {name: kubernetes, mountPath: /host/etc/kubernetes, readOnly: true}
            - {name: machine-id, mountPath: /host/etc/machine-id, readOnly: true}
            - {name: state, mountPath: /host/var/lib/kubeadm-finalize, readOnly: true}
            # Without propagation, this mount would keep the volumes of other pods busy after they are unmounted.
            - {name: kubelet, mountPath: /host/var/lib/kubelet, readOnly: true, mountPropagation: HostToContainer}
            # The kubelet's systemd unit, and the files that hold its flags.
            - {name: etc-systemd, mountPath: /host/etc/systemd, readOnly: true}
            - {name: usr-systemd, mountPath: /host/usr/lib/systemd, readOnly: true}
            - {name: lib-systemd, mountPath: /host/lib/systemd, readOnly: true}
            - {name: runtime-units, mountPath: /host/run/systemd/system, readOnly: true}
            - {name: default, mountPath: /host/etc/default, readOnly: true}
            - {name: sysconfig, mountPath: /host/etc/sysconfig, readOnly: true}
            # The kubelet's binary, to see whether it has changed since the kubelet started, and the kubelet's process.
            - {name: usr-bin, mountPath: /host/usr/bin, readOnly: true}
            - {name: usr-local, mountPath: /host/usr/local, readOnly: true}
            - {name: proc, mountPath: /host/proc, readOnly: true}
            # An empty directory hides the volumes of other pods, and the sockets of CSI drivers, device plugins
            # and the kubelet. It also hides binfmt_misc, which is a separate mount and could be writable.
            - {name: hidden, mountPath: /host/var/lib/kubelet/pods, readOnly: true}
            - {name: hidden, mountPath: /host/var/lib/kubelet/plugins, readOnly: true}
            - {name: hidden, mountPath: /host/var/lib/kubelet/plugins_registry, readOnly: true}
            - {name: hidden, mountPath: /host/var/lib/kubelet/pod-resources, readOnly: true}
            - {name: hidden, mountPath: /host/var/lib/kubelet/device-plugins, readOnly: true}
            - {name: hidden, mountPath: /host/proc/sys/fs, readOnly: true}
      volumes:
        - {name: kubernetes, hostPath: {path: /etc/kubernetes, type: Directory}}
        - {name: machine-id, hostPath: {path: /etc/machine-id, type: File}}
        - {name: state, hostPath: {path: /var/lib/kubeadm-finalize, type: DirectoryOrCreate}}
        - {name: kubelet, hostPath: {path: /var/lib/kubelet, type: Directory}}
        - {name: etc-systemd, hostPath: {path: /etc/systemd, type: Directory}}
        - {name: usr-systemd, hostPath: {path: /usr/lib/systemd, type: Directory}}
        - {name: lib-systemd, hostPath: {path: /lib/systemd, type: Directory}}
        - {name: runtime-units, hostPath: {path: /run/systemd/system, type: Directory}}
        # These two are created if missing, because a distribution may have only one, and a volume cannot be optional.
        - {name: default, hostPath: {path: /etc/default, type: DirectoryOrCreate}}
        - {name: sysconfig, hostPath: {path: /etc/sysconfig, type: DirectoryOrCreate}}
        - {name: usr-bin, hostPath: {path: /usr/bin, type: Directory}}
        - {name: usr-local, hostPath: {path: /usr/local, type: Directory}}
        - {name: proc, hostPath: {path: /proc, type: Directory}}
        - {name: hidden, emptyDir: {}}
