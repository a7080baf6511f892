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
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: localhost/kubeadm-finalize:dev
          imagePullPolicy: IfNotPresent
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
          # Not the host's "/": a read-only mount does not keep root from using the sockets in /run.
          volumeMounts:
            - {name: etc, mountPath: /host/etc, readOnly: true}
            - {name: usr, mountPath: /host/usr, readOnly: true}
            - {name: lib, mountPath: /host/lib, readOnly: true}
            - {name: proc, mountPath: /host/proc, readOnly: true}
            - {name: runtime-units, mountPath: /host/run/systemd/system, readOnly: true}
            - {name: state, mountPath: /host/var/lib/kubeadm-finalize, readOnly: true}
            # Without propagation this mount would keep the volumes of other pods busy.
            - {name: kubelet, mountPath: /host/var/lib/kubelet, readOnly: true, mountPropagation: HostToContainer}
      volumes:
        - {name: etc, hostPath: {path: /etc, type: Directory}}
        - {name: usr, hostPath: {path: /usr, type: Directory}}
        - {name: lib, hostPath: {path: /lib, type: Directory}}
        - {name: proc, hostPath: {path: /proc, type: Directory}}
        - {name: runtime-units, hostPath: {path: /run/systemd/system, type: Directory}}
        - {name: state, hostPath: {path: /var/lib/kubeadm-finalize, type: DirectoryOrCreate}}
        - {name: kubelet, hostPath: {path: /var/lib/kubelet, type: Directory}}
