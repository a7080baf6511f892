# Prometheus rules for the metrics of the agent and of "status --metrics-file".
# They compare absolute times with time(), so they fire even if nothing has checked the node since.
groups:
  - name: kubeadm-finalize
    rules:
      - alert: KubeletCertificateRotationOverdue
        # The kubelet rotates between 70% and 90% of a certificate's life. The timer may take two hours
        # to show that it has, so the time that counts is the last check's, or else two hours ago.
        expr: |
          (
            (kubeadm_finalize_last_check_timestamp_seconds > time() - 2 * 3600)
              - ignoring (credential) group_right kubeadm_finalize_certificate_not_before_timestamp_seconds{credential="in_use"}
            or
            time() - 2 * 3600 - kubeadm_finalize_certificate_not_before_timestamp_seconds{credential="in_use"}
          )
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
          summary: A certificate on {{ $labels.node }}, or its way to the API server, needs action.
          description: The metric kubeadm_finalize_finding names it. For the remedy, run "kubeadm-finalize status" on the node.

      - alert: KubeletRenewalNotProtected
        # Two runs of the timer can be 105 minutes apart, so one failed run does not fire this.
        expr: kubeadm_finalize_protected == 0
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: The node {{ $labels.node }} does not renew its certificates by itself.
          description: The timer fails, or its settings prevent a renewal. For the cause, run "kubeadm-finalize status" on the node.

      - alert: KubeletCertificateNotChecked
        expr: time() - kubeadm_finalize_last_check_timestamp_seconds > 2 * 86400
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Nothing has checked the kubelet's client certificate on {{ $labels.node }} for two days.
          description: The other alerts are working from old data. Look at the timer or the agent on the node.

      - alert: ControlPlaneCertificatesNotMonitored
        # The agent that only reports does not run on control-plane nodes, so their metrics must come from the timer.
        expr: |
          absent(kubeadm_finalize_other_certificate_expiration_timestamp_seconds{certificate="apiserver"})
          and on () count(kubeadm_finalize_last_check_timestamp_seconds) > 0
        for: 3h
        labels:
          severity: warning
        annotations:
          summary: No control-plane node exports the dates of its certificates, so the alerts for those cannot fire.
          description: Run "kubeadm-finalize install" on each control-plane node, and let node_exporter collect its metrics file.

      - alert: ControlPlaneCertificateExpiring
        # It is renewed with 30% of its life left, so the share keeps short certificates from firing this.
        expr: |
          kubeadm_finalize_other_certificate_expiration_timestamp_seconds{
            certificate=~"apiserver.*|etcd-(server|peer|healthcheck-client)|front-proxy-client|(admin|super-admin|controller-manager|scheduler)[.]conf"
          } - time()
            < clamp_max(0.2 * (kubeadm_finalize_other_certificate_expiration_timestamp_seconds
              - kubeadm_finalize_other_certificate_not_before_timestamp_seconds), 21 * 86400)
        for: 15m
        labels:
          severity: warning
        annotations: &control-plane
          summary: The control-plane certificate {{ $labels.certificate }} on {{ $labels.node }} is about to expire, or has.
          description: Run "kubeadm-finalize run --renew-control-plane" on the node. It renews it, or says why the timer has not.

      - alert: ControlPlaneCertificateExpiring
        expr: |
          kubeadm_finalize_other_certificate_expiration_timestamp_seconds{
            certificate=~"apiserver.*|etcd-(server|peer|healthcheck-client)|front-proxy-client|(admin|super-admin|controller-manager|scheduler)[.]conf"
          } - time()
            < clamp_max(0.1 * (kubeadm_finalize_other_certificate_expiration_timestamp_seconds
              - kubeadm_finalize_other_certificate_not_before_timestamp_seconds), 7 * 86400)
        for: 15m
        labels:
          severity: critical
        annotations: *control-plane

      - alert: ClusterCAExpiring
        # Of a bundle, the CA that lasts longest counts.
        expr: |
          max without (certificate) (label_replace(
            kubeadm_finalize_other_certificate_expiration_timestamp_seconds{certificate=~"(ca|etcd-ca|front-proxy-ca)(/[0-9]+)?"},
            "ca", "$1", "certificate", "([^/]+).*"
          )) - time() < 90 * 86400
        for: 15m
        labels:
          severity: warning
        annotations: &ca
          summary: The certificate authority {{ $labels.ca }} on {{ $labels.node }} is about to expire, or has.
          description: Every certificate that it has signed stops working with it, and no renewal can help. Run kubeadm-finalize ca status on a control-plane node.

      - alert: ClusterCAExpiring
        expr: |
          max without (certificate) (label_replace(
            kubeadm_finalize_other_certificate_expiration_timestamp_seconds{certificate=~"(ca|etcd-ca|front-proxy-ca)(/[0-9]+)?"},
            "ca", "$1", "certificate", "([^/]+).*"
          )) - time() < 7 * 86400
        for: 15m
        labels:
          severity: critical
        annotations: *ca
