# promtool test rules manifests/monitoring/alerts_test.yaml
# time() starts at 0 in each test.
rule_files: [alerts.yaml]
tests:
  - name: overdue after 90% of the life, and only for the certificate in use
    interval: 1m
    input_series:
      - {series: 'kubeadm_finalize_certificate_not_before_timestamp_seconds{node="stuck",credential="in_use"}', values: 0x700}
      - {series: 'kubeadm_finalize_certificate_expiration_timestamp_seconds{node="stuck",credential="in_use"}', values: 36000x700}
      - {series: 'kubeadm_finalize_certificate_not_before_timestamp_seconds{node="rotates",credential="in_use"}', values: 0x530 31800x170}
      - {series: 'kubeadm_finalize_certificate_expiration_timestamp_seconds{node="rotates",credential="in_use"}', values: 36000x530 67800x170}
      - {series: 'kubeadm_finalize_certificate_not_before_timestamp_seconds{node="rotates",credential="next_start"}', values: 0x700}
      - {series: 'kubeadm_finalize_certificate_expiration_timestamp_seconds{node="rotates",credential="next_start"}', values: 36000x700}
    alert_rule_test:
      - {alertname: KubeletCertificateRotationOverdue, eval_time: 550m, exp_alerts: []}
      - alertname: KubeletCertificateRotationOverdue
        eval_time: 560m
        exp_alerts: &overdue
          - exp_labels: {node: stuck, credential: in_use, severity: warning}
            exp_annotations:
              summary: The kubelet's client certificate on stuck is past 90% of its life.
              description: The node leaves the cluster when it expires. For the cause, run "kubectl finalize cluster status".
      - {alertname: KubeletCertificateRotationOverdue, eval_time: 690m, exp_alerts: *overdue}

  - name: the next restart fails once the certificate expires, with no new check, and stays one alert after a check
    interval: 1m
    input_series:
      - {series: 'kubeadm_finalize_next_start_ok{node="embedded"}', values: 1x80 0x40}
      - {series: 'kubeadm_finalize_certificate_expiration_timestamp_seconds{node="embedded",credential="next_start"}', values: 3600x120}
      - {series: 'kubeadm_finalize_certificate_expiration_timestamp_seconds{node="embedded",credential="in_use"}', values: 99999x120}
      - {series: 'kubeadm_finalize_next_start_ok{node="healthy"}', values: 1x120}
      - {series: 'kubeadm_finalize_certificate_expiration_timestamp_seconds{node="healthy",credential="next_start"}', values: 99999x120}
    alert_rule_test:
      - {alertname: KubeletNextRestartWillFail, eval_time: 60m, exp_alerts: []}
      - alertname: KubeletNextRestartWillFail
        eval_time: 70m
        exp_alerts: &embedded
          - exp_labels: {node: embedded, severity: critical}
            exp_annotations:
              summary: The kubelet on embedded would not come back from a restart.
              description: Do not reboot or upgrade the node. Run "kubeadm-finalize run" on it first.
      - {alertname: KubeletNextRestartWillFail, eval_time: 82m, exp_alerts: *embedded}

  - name: the next restart fails with no certificate at all, until it is repaired
    interval: 1m
    input_series:
      - {series: 'kubeadm_finalize_next_start_ok{node="corrupt"}', values: 0x10 1x10}
    alert_rule_test:
      - alertname: KubeletNextRestartWillFail
        eval_time: 6m
        exp_alerts:
          - exp_labels: {node: corrupt, severity: critical}
            exp_annotations:
              summary: The kubelet on corrupt would not come back from a restart.
              description: Do not reboot or upgrade the node. Run "kubeadm-finalize run" on it first.
      - {alertname: KubeletNextRestartWillFail, eval_time: 12m, exp_alerts: []}

  - name: a textfile that is no longer written
    interval: 1m
    input_series:
      - {series: 'kubeadm_finalize_last_check_timestamp_seconds{node="forgotten"}', values: 0x3000}
      - {series: 'kubeadm_finalize_last_check_timestamp_seconds{node="checked"}', values: 0+60x3000}
    alert_rule_test:
      - {alertname: KubeletCertificateNotChecked, eval_time: 47h, exp_alerts: []}
      - alertname: KubeletCertificateNotChecked
        eval_time: 49h
        exp_alerts:
          - exp_labels: {node: forgotten, severity: warning}
            exp_annotations:
              summary: Nothing has checked the kubelet's client certificate on forgotten for two days.
              description: The other alerts are working from old data. Look at the timer or the agent on the node.

  - name: any finding that lasts an hour
    interval: 1m
    input_series:
      - {series: 'kubeadm_finalize_healthy{node="embedded"}', values: 0x70}
      - {series: 'kubeadm_finalize_healthy{node="repaired"}', values: 0x30 1x40}
    alert_rule_test:
      - {alertname: KubeletCredentialNeedsAction, eval_time: 25m, exp_alerts: []}
      - alertname: KubeletCredentialNeedsAction
        eval_time: 65m
        exp_alerts:
          - exp_labels: {node: embedded, severity: warning}
            exp_annotations:
              summary: The kubelet's credential on embedded needs action.
              description: The metric kubeadm_finalize_finding names it. For the remedy, run "kubeadm-finalize status" on the node.
