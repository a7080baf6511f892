{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "kubeadm-finalize.metadata" . | nindent 2 }}
  labels: {{ toJson .Values.podMonitor.labels }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: kubeadm-finalize}
  podMetricsEndpoints:
    - port: metrics
{{- end }}
