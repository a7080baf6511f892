{{- if .Values.repair.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "kubeadm-finalize.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "kubeadm-finalize.metadata" . | nindent 2 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, create]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [update]
    resourceNames:
      {{- range until (max 10 .Values.repair.maxConcurrent | int) }}
      - kubeadm-finalize-repair-{{ . }}
      {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "kubeadm-finalize.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubeadm-finalize-agent}
subjects:
  - kind: ServiceAccount
    {{- include "kubeadm-finalize.metadata" . | nindent 4 }}
{{- end }}
