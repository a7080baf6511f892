# Prometheus rules for the metrics of the agent and of "status --metrics-file".
# They compare absolute times with time(), so they fire even if nothing has checked the node since.
groups:
  - name: kubeadm-finalize
    rules:
      - alert: KubeletCertificateRotationOverdue
        # The kubelet rotates between 70% and 90% of a certificate's life.
        expr: |
          (time() - kubeadm_finalize_certificate_not_before_timestamp_seconds{credential="in_use"})
            / (kubeadm_finalize_certificate_expiration_timestamp_seconds{credential="in_use"}
              - kubeadm_finalize_certificate_not_before_timestamp_seconds{credential="in_use"})
            > 0.9
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The kubelet's client certificate on {{ $labels.node }} is past 90% of its life.
          description: The node leaves the cluster when it expires. For the cause, run "kubectl finalize cluster status".

      - alert: KubeletNextRestartWillFail
        expr: |
          kubeadm_finalize_next_start_ok == 0
            or
          max without (credential) (kubeadm_finalize_certificate_expiration_timestamp_seconds{credential="next_start"}) < time()
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The kubelet on {{ $labels.node }} would not come back from a restart.
          description: Do not reboot or upgrade the node. Run "kubeadm-finalize run" on it first.

      - alert: KubeletCredentialNeedsAction
        expr: kubeadm_finalize_healthy == 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: The kubelet's credential on {{ $labels.node }} needs action.
          description: The metric kubeadm_finalize_finding names it. For the remedy, run "kubeadm-finalize status" on the node.

      - alert: KubeletCertificateNotChecked
        expr: time() - kubeadm_finalize_last_check_timestamp_seconds > 2 * 86400
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Nothing has checked the kubelet's client certificate on {{ $labels.node }} for two days.
          description: The other alerts are working from old data. Look at the timer or the agent on the node.
