# Prometheus rules for the metrics of the agent and of "status --metrics-file".
# The rules compare expiry dates with time(), so they fire even if the node is no longer being checked.
# docs/metrics.md describes the metrics and the alerts.
groups:
  - name: kubeadm-finalize
    rules:
      - alert: KubeletCertificateRotationOverdue
        # The kubelet rotates between 70% and 90% of a certificate's lifetime. The timer's metrics may take two hours
        # to show the rotation. So the rule uses the time of the last check, or two hours ago if that check is older.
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
          summary: The kubelet's client certificate on {{ $labels.node }} is past 90% of its lifetime, and has not been rotated.
          description: The node will become NotReady when the certificate expires. To find the cause, run "kubeadm-finalize cluster status".
          runbook_url: https://github.com/kubeadm-finalize/kubeadm-finalize/blob/main/docs/fleet.md

      - alert: KubeletNextRestartWillFail
        expr: |
          kubeadm_finalize_next_start_ok == 0
            or
          max without (credential) (kubeadm_finalize_certificate_expiration_timestamp_seconds{credential="next_start"}) < time()
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The kubelet on {{ $labels.node }} will not reconnect to the cluster if it is restarted.
          description: Do not reboot or upgrade the node yet. First run "kubeadm-finalize run" on the node.
          runbook_url: https://github.com/kubeadm-finalize/kubeadm-finalize/blob/main/docs/repair-kubelet.md

      - alert: KubeletCredentialNeedsAction
        expr: kubeadm_finalize_healthy == 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: A certificate on {{ $labels.node }}, or the node's connection to the API server, needs action.
          description: To see the problem and its fix, run "kubeadm-finalize status" on the node. The metric kubeadm_finalize_finding has the code of the problem.
          runbook_url: https://github.com/kubeadm-finalize/kubeadm-finalize/blob/main/docs/repair-kubelet.md

      - alert: KubeletRenewalNotProtected
        # Two runs of the timer can be 105 minutes apart, so the alert waits long enough to ignore one failed run.
        expr: kubeadm_finalize_protected == 0
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: The node {{ $labels.node }} is not protected by automatic certificate renewal.
          description: The timer or the pre-start hook is missing, fails, or has settings that prevent a renewal. To find the cause, run "kubeadm-finalize status" on the node.
          runbook_url: https://github.com/kubeadm-finalize/kubeadm-finalize/blob/main/docs/self-healing.md

      - alert: KubeletCertificateNotChecked
        expr: time() - kubeadm_finalize_last_check_timestamp_seconds > 2 * 86400
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Nothing has checked the kubelet's client certificate on {{ $labels.node }} for two days.
          description: The other alerts for this node are using old data. Check that kubeadm-finalize.timer or the agent is running on the node.
          runbook_url: https://github.com/kubeadm-finalize/kubeadm-finalize/blob/main/docs/monitoring.md

      - alert: ControlPlaneCertificatesNotMonitored
        # An agent that only reports does not run on control-plane nodes, so their metrics must come from the timer.
        expr: |
          absent(kubeadm_finalize_other_certificate_expiration_timestamp_seconds{certificate="apiserver"})
          and on () count(kubeadm_finalize_last_check_timestamp_seconds) > 0
        for: 3h
        labels:
          severity: warning
        annotations:
          summary: No control-plane node exports the expiry dates of its certificates, so you will get no alert before they expire.
          description: Run "kubeadm-finalize install" on each control-plane node, and configure node_exporter to collect the metrics file that the timer writes.
          runbook_url: https://github.com/kubeadm-finalize/kubeadm-finalize/blob/main/docs/monitoring.md

      - alert: ControlPlaneCertificateExpiring
        # A certificate is renewed when 30% of its lifetime is left. The limit of 20% keeps a short-lived certificate
        # from firing the alert before its renewal is due.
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
          summary: The control-plane certificate {{ $labels.certificate }} on {{ $labels.node }} expires soon or has expired.
          description: Run "kubeadm-finalize run --renew-control-plane" on the node. The command renews the certificate, or says why it cannot.
          runbook_url: https://github.com/kubeadm-finalize/kubeadm-finalize/blob/main/docs/renew-control-plane.md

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
        # If a file holds several CA certificates, the rule uses the one that expires last.
        expr: |
          max without (certificate) (label_replace(
            kubeadm_finalize_other_certificate_expiration_timestamp_seconds{certificate=~"(ca|etcd-ca|front-proxy-ca)(/[0-9]+)?"},
            "ca", "$1", "certificate", "([^/]+).*"
          )) - time() < 90 * 86400
        for: 15m
        labels:
          severity: warning
        annotations: &ca
          summary: The certificate authority {{ $labels.ca }} on {{ $labels.node }} expires soon or has expired.
          description: When a CA expires, every certificate that it has signed stops working, and renewing those certificates does not help. Run "kubeadm-finalize ca status" on a control-plane node.
          runbook_url: https://github.com/kubeadm-finalize/kubeadm-finalize/blob/main/docs/ca-extend.md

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

      # The remaining rules need the metrics of "kubeadm-finalize cluster status -o prometheus".
      - alert: ClusterSafeUntilSoon
        expr: kubeadm_finalize_cluster_safe_until_timestamp_seconds - time() < 30 * 86400
        for: 15m
        labels:
          severity: warning
        annotations: &safe-until
          summary: A certificate in the cluster that nothing will renew expires soon or has expired.
          description: Run "kubeadm-finalize cluster status". Its last lines name the node and the file, and say what to do.
          runbook_url: https://github.com/kubeadm-finalize/kubeadm-finalize/blob/main/docs/safe-until.md

      - alert: ClusterSafeUntilSoon
        expr: kubeadm_finalize_cluster_safe_until_timestamp_seconds - time() < 7 * 86400
        for: 15m
        labels:
          severity: critical
        annotations: *safe-until

      - alert: ClusterSafeUntilUnknown
        expr: kubeadm_finalize_cluster_safe_until_known == 0
        # This allows for two runs of a timer.
        for: 4h
        labels:
          severity: warning
        annotations:
          summary: It is not known until when the cluster is safe, because a node has no recent and complete report.
          description: Run "kubeadm-finalize cluster status". Its last line names the nodes. Run "kubeadm-finalize status" on each of them.
          runbook_url: https://github.com/kubeadm-finalize/kubeadm-finalize/blob/main/docs/safe-until.md
