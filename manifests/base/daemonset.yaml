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
      # The pods of lost nodes count as unavailable, and must not hold up the rest.
      # What paces repairs is the Leases, not this.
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
      # The agent must reach the server that kubelet.conf names as the kubelet does: it may be on loopback.
      hostNetwork: true
      # A full node needs its agent as much as any other.
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      # A control plane has the CA keys and admin.conf in /etc/kubernetes. On any other node that has such
      # a key, the agent exits at once, so that no container with this mount keeps running there.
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
          # A pull would go to whatever listens on the node. "The image" in docs/fleet.md shows how to use a registry.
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
            # The kubelet's files are root's, with mode 0600. Being their owner takes no capability.
            runAsUser: 0
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
          # Only what a check reads. A read-only mount does not keep root from using the sockets in it,
          # or from writing to the mounts below it.
          volumeMounts:
            - {name: kubernetes, mountPath: /host/etc/kubernetes, readOnly: true}
            - {name: machine-id, mountPath: /host/etc/machine-id, readOnly: true}
            - {name: state, mountPath: /host/var/lib/kubeadm-finalize, readOnly: true}
            # Without propagation this mount would keep the volumes of other pods busy.
            - {name: kubelet, mountPath: /host/var/lib/kubelet, readOnly: true, mountPropagation: HostToContainer}
            # The kubelet's unit, and the files with its flags.
            - {name: etc-systemd, mountPath: /host/etc/systemd, readOnly: true}
            - {name: usr-systemd, mountPath: /host/usr/lib/systemd, readOnly: true}
            - {name: lib-systemd, mountPath: /host/lib/systemd, readOnly: true}
            - {name: runtime-units, mountPath: /host/run/systemd/system, readOnly: true}
            - {name: default, mountPath: /host/etc/default, readOnly: true}
            - {name: sysconfig, mountPath: /host/etc/sysconfig, readOnly: true}
            # The kubelet's binary, to see that it has those flags, and its process.
            - {name: usr-bin, mountPath: /host/usr/bin, readOnly: true}
            - {name: usr-local, mountPath: /host/usr/local, readOnly: true}
            - {name: proc, mountPath: /host/proc, readOnly: true}
            # An empty directory covers the volumes of other pods, the sockets of CSI drivers, device plugins
            # and the kubelet, and binfmt_misc, which is a mount of its own.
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
        # A distribution may have only one of these two, and a volume cannot be optional.
        - {name: default, hostPath: {path: /etc/default, type: DirectoryOrCreate}}
        - {name: sysconfig, hostPath: {path: /etc/sysconfig, type: DirectoryOrCreate}}
        - {name: usr-bin, hostPath: {path: /usr/bin, type: Directory}}
        - {name: usr-local, hostPath: {path: /usr/local, type: Directory}}
        - {name: proc, hostPath: {path: /proc, type: Directory}}
        - {name: hidden, emptyDir: {}}
