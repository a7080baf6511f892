{{- /* The comments in manifests/base and manifests/repair explain these settings. TestTheChartEqualsTheManifests checks that the chart matches them. */ -}}
{{- $repair := .Values.repair.enabled -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "kubeadm-finalize.metadata" . | nindent 2 }}
  labels: {app.kubernetes.io/name: kubeadm-finalize}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: kubeadm-finalize}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 100%}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kubeadm-finalize}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: {{ .Values.metrics.port | quote }}
    spec:
      automountServiceAccountToken: {{ $repair | default false }}
      {{- if $repair }}
      serviceAccountName: kubeadm-finalize-agent
      {{- end }}
      enableServiceLinks: false
      hostNetwork: true
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- if not $repair }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}
                  - {key: node-role.kubernetes.io/master, operator: DoesNotExist}
      {{- end }}
      containers:
        - name: agent
          image: {{ printf "%s:%s" .Values.image.repository .Values.image.tag | quote }}
          imagePullPolicy: {{ hasPrefix "localhost/" .Values.image.repository | ternary "Never" .Values.image.pullPolicy }}
          args:
            - agent
            - --rootfs=/host
            - --metrics-address=[$(NODE_IP)]:{{ .Values.metrics.port }}
            {{- if $repair }}
            - --repair
            - --max-concurrent-repairs={{ .Values.repair.maxConcurrent }}
            {{- end }}
          env:
            - {name: NODE_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
          ports:
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
          resources: {{ toJson .Values.resources }}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
          {{- $directories := include "kubeadm-finalize.directories" . | fromYamlArray }}
          volumeMounts:
            {{- range $directories }}
            - name: {{ .name }}
              mountPath: {{ print "/host" .path | quote }}
              readOnly: {{ not (and $repair .repairWrites) }}
              {{- with .propagation }}
              mountPropagation: {{ . }}
              {{- end }}
            {{- end }}
            {{- range .Values.hiddenPaths }}
            {{- if not (and $repair (eq . "/var/lib/kubelet/device-plugins")) }}
            - {name: hidden, mountPath: {{ print "/host" . | quote }}, readOnly: true}
            {{- end }}
            {{- end }}
      volumes:
        - {name: hidden, emptyDir: {}}
        {{- range $directories }}
        - name: {{ .name }}
          hostPath: {path: {{ .path | quote }}, type: {{ .type | default "Directory" }}}
        {{- end }}
