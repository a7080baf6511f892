# promtool test rules manifests/monitoring/alerts_test.yaml
# time() starts at 0 in each test.
rule_files: [alerts.yaml]
tests:
  - name: overdue after 90% of the lifetime, and only for the certificate in use
    interval: 1m
    input_series:
      - {series: 'kubeadm_finalize_certificate_not_before_timestamp_seconds{node="stuck",credential="in_use"}', values: 0x700}
      - {series: 'kubeadm_finalize_certificate_expiration_timestamp_seconds{node="stuck",credential="in_use"}', values: 36000x700}
      - {series: 'kubeadm_finalize_certificate_not_before_timestamp_seconds{node="rotates",credential="in_use"}', values: 0x530 31800x170}
      - {series: 'kubeadm_finalize_certificate_expiration_timestamp_seconds{node="rotates",credential="in_use"}', values: 36000x530 67800x170}
      - {series: 'kubeadm_finalize_certificate_not_before_timestamp_seconds{node="rotates",credential="next_start"}', values: 0x700}
      - {series: 'kubeadm_finalize_certificate_expiration_timestamp_seconds{node="rotates",credential="next_start"}', values: 36000x700}
      - {series: 'kubeadm_finalize_last_check_timestamp_seconds{node="stuck"}', values: 0+60x700}
      - {series: 'kubeadm_finalize_last_check_timestamp_seconds{node="rotates"}', values: 0+60x700}
    alert_rule_test:
      - {alertname: KubeletCertificateRotationOverdue, eval_time: 550m, exp_alerts: []}
      - alertname: KubeletCertificateRotationOverdue
        eval_time: 560m
        exp_alerts: &overdue
          - exp_labels: {node: stuck, credential: in_use, severity: warning}
            exp_annotations:
              summary: The kubelet's client certificate on stuck is past 90% of its lifetime, and has not been rotated.
              description: The node will become NotReady when the certificate expires. To find the cause, run "kubeadm-finalize cluster status".
              runbook_url: https://github.com/kubeadm-finalize/kubeadm-finalize/blob/main/docs/fleet.md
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
              summary: The kubelet on embedded will not reconnect to the cluster if it is restarted.
              description: Do not reboot or upgrade the node yet. First run "kubeadm-finalize run" on the node.
              runbook_url: https://github.com/kubeadm-finalize/kubeadm-finalize/blob/main/docs/repair-kubelet.md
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
              summary: The kubelet on corrupt will not reconnect to the cluster if it is restarted.
              description: Do not reboot or upgrade the node yet. First run "kubeadm-finalize run" on the node.
              runbook_url: https://github.com/kubeadm-finalize/kubeadm-finalize/blob/main/docs/repair-kubelet.md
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
              description: The other alerts for this node are using old data. Check that kubeadm-finalize.timer or the agent is running on the node.
              runbook_url: https://github.com/kubeadm-finalize/kubeadm-finalize/blob/main/docs/monitoring.md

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
              summary: A certificate on embedded, or the node's connection to the API server, needs action.
              description: To see the problem and its fix, run "kubeadm-finalize status" on the node. The metric kubeadm_finalize_finding has the code of the problem.
              runbook_url: https://github.com/kubeadm-finalize/kubeadm-finalize/blob/main/docs/repair-kubelet.md

  - name: a one-day certificate that is rotated at 89%, which the timer sees 105 minutes later
    interval: 1m
    input_series:
      - {series: 'kubeadm_finalize_last_check_timestamp_seconds{node="rotates"}', values: 76800x1385 83100x75}
      - {series: 'kubeadm_finalize_certificate_not_before_timestamp_seconds{node="rotates",credential="in_use"}', values: 0x1385 76900x75}
      - {series: 'kubeadm_finalize_certificate_expiration_timestamp_seconds{node="rotates",credential="in_use"}', values: 86400x1385 163300x75}
      - {series: 'kubeadm_finalize_certificate_expiration_timestamp_seconds{node="rotates",credential="next_start"}', values: 86400x1385 163300x75}
      - {series: 'kubeadm_finalize_last_check_timestamp_seconds{node="stuck"}', values: 0x1460}
      - {series: 'kubeadm_finalize_certificate_not_before_timestamp_seconds{node="stuck",credential="in_use"}', values: 0x1460}
      - {series: 'kubeadm_finalize_certificate_expiration_timestamp_seconds{node="stuck",credential="in_use"}', values: 86400x1460}
    alert_rule_test:
      - {alertname: KubeletCertificateRotationOverdue, eval_time: 1384m, exp_alerts: []}
      - {alertname: KubeletNextRestartWillFail, eval_time: 1460m, exp_alerts: []}
      # With no check at all, it still fires before the certificate expires.
      - {alertname: KubeletCertificateRotationOverdue, eval_time: 1435m, exp_alerts: *overdue}

  - name: control-plane certificates warn for three weeks, and are critical in the last week
    interval: 1m
    input_series:
      - {series: 'kubeadm_finalize_other_certificate_not_before_timestamp_seconds{node="cp",certificate="apiserver"}', values: -29808000x30}
      - {series: 'kubeadm_finalize_other_certificate_expiration_timestamp_seconds{node="cp",certificate="apiserver"}', values: 1728000x30}
      - {series: 'kubeadm_finalize_other_certificate_not_before_timestamp_seconds{node="cp",certificate="scheduler.conf"}', values: -77760000x30}
      - {series: 'kubeadm_finalize_other_certificate_expiration_timestamp_seconds{node="cp",certificate="scheduler.conf"}', values: 518400x30}
      - {series: 'kubeadm_finalize_other_certificate_not_before_timestamp_seconds{node="cp",certificate="etcd-peer"}', values: -29635200x30}
      - {series: 'kubeadm_finalize_other_certificate_expiration_timestamp_seconds{node="cp",certificate="etcd-peer"}', values: 1900800x30}
      - {series: 'kubeadm_finalize_other_certificate_not_before_timestamp_seconds{node="cp",certificate="kubelet-serving"}', values: -31449600x30}
      - {series: 'kubeadm_finalize_other_certificate_expiration_timestamp_seconds{node="cp",certificate="kubelet-serving"}', values: 86400x30}
      - {series: 'kubeadm_finalize_other_certificate_not_before_timestamp_seconds{node="cp",certificate="admin.conf/ca"}', values: -31449600x30}
      - {series: 'kubeadm_finalize_other_certificate_expiration_timestamp_seconds{node="cp",certificate="admin.conf/ca"}', values: 86400x30}
      - {series: 'kubeadm_finalize_other_certificate_not_before_timestamp_seconds{node="short",certificate="apiserver"}', values: -64800x30}
      - {series: 'kubeadm_finalize_other_certificate_expiration_timestamp_seconds{node="short",certificate="apiserver"}', values: 21600x30}
    alert_rule_test:
      - alertname: ControlPlaneCertificateExpiring
        eval_time: 20m
        exp_alerts:
          - exp_labels: {node: cp, certificate: apiserver, severity: warning}
            exp_annotations:
              summary: The control-plane certificate apiserver on cp expires soon or has expired.
              description: &renew Run "kubeadm-finalize run --renew-control-plane" on the node. The command renews the certificate, or says why it cannot.
              runbook_url: https://github.com/kubeadm-finalize/kubeadm-finalize/blob/main/docs/renew-control-plane.md
          - exp_labels: {node: cp, certificate: scheduler.conf, severity: warning}
            exp_annotations: &scheduler
              summary: The control-plane certificate scheduler.conf on cp expires soon or has expired.
              description: *renew
              runbook_url: https://github.com/kubeadm-finalize/kubeadm-finalize/blob/main/docs/renew-control-plane.md
          - exp_labels: {node: cp, certificate: scheduler.conf, severity: critical}
            exp_annotations: *scheduler

  - name: a CA expires soon, unless its file also holds a CA that expires later
    interval: 1m
    input_series:
      - {series: 'kubeadm_finalize_other_certificate_expiration_timestamp_seconds{node="cp",certificate="ca"}', values: 86400x30}
      - {series: 'kubeadm_finalize_other_certificate_expiration_timestamp_seconds{node="cp",certificate="ca/2"}', values: 259200000x30}
      - {series: 'kubeadm_finalize_other_certificate_expiration_timestamp_seconds{node="cp",certificate="etcd-ca"}', values: 518400x30}
      - {series: 'kubeadm_finalize_other_certificate_expiration_timestamp_seconds{node="cp",certificate="front-proxy-ca"}', values: 7862400x30}
    alert_rule_test:
      - alertname: ClusterCAExpiring
        eval_time: 20m
        exp_alerts:
          - exp_labels: {node: cp, ca: etcd-ca, severity: warning}
            exp_annotations: &etcd
              summary: The certificate authority etcd-ca on cp expires soon or has expired.
              description: When a CA expires, every certificate that it has signed stops working, and renewing those certificates does not help. Run "kubeadm-finalize ca status" on a control-plane node.
              runbook_url: https://github.com/kubeadm-finalize/kubeadm-finalize/blob/main/docs/ca-extend.md
          - exp_labels: {node: cp, ca: etcd-ca, severity: critical}
            exp_annotations: *etcd

  - name: a node that is not protected, but not after one failed run of the timer
    interval: 1m
    input_series:
      - {series: 'kubeadm_finalize_protected{node="misconfigured"}', values: 0x200}
      - {series: 'kubeadm_finalize_protected{node="failed-once"}', values: 0x105 1x95}
    alert_rule_test:
      - {alertname: KubeletRenewalNotProtected, eval_time: 104m, exp_alerts: []}
      - alertname: KubeletRenewalNotProtected
        eval_time: 125m
        exp_alerts:
          - exp_labels: {node: misconfigured, severity: warning}
            exp_annotations:
              summary: The node misconfigured is not protected by automatic certificate renewal.
              description: The timer or the pre-start hook is missing, fails, or has settings that prevent a renewal. To find the cause, run "kubeadm-finalize status" on the node.
              runbook_url: https://github.com/kubeadm-finalize/kubeadm-finalize/blob/main/docs/self-healing.md

  - name: only the workers export metrics, until a control-plane node exports them too
    interval: 1m
    input_series:
      - {series: 'kubeadm_finalize_last_check_timestamp_seconds{node="w1"}', values: 0+60x220}
      - {series: 'kubeadm_finalize_other_certificate_expiration_timestamp_seconds{node="cp",certificate="apiserver"}', values: _x200 31536000x20}
    alert_rule_test:
      - alertname: ControlPlaneCertificatesNotMonitored
        eval_time: 190m
        exp_alerts:
          - exp_labels: {certificate: apiserver, severity: warning}
            exp_annotations:
              summary: No control-plane node exports the expiry dates of its certificates, so you will get no alert before they expire.
              description: Run "kubeadm-finalize install" on each control-plane node, and configure node_exporter to collect the metrics file that the timer writes.
              runbook_url: https://github.com/kubeadm-finalize/kubeadm-finalize/blob/main/docs/monitoring.md
      - {alertname: ControlPlaneCertificatesNotMonitored, eval_time: 210m, exp_alerts: []}

  - name: the date until which the cluster is safe is near, far or not known
    interval: 1m
    input_series:
      - {series: 'kubeadm_finalize_cluster_safe_until_timestamp_seconds{cluster="31-days"}', values: 2678400x300}
      - {series: 'kubeadm_finalize_cluster_safe_until_timestamp_seconds{cluster="20-days"}', values: 1728000x300}
      - {series: 'kubeadm_finalize_cluster_safe_until_timestamp_seconds{cluster="3-days"}', values: 259200x300}
      - {series: 'kubeadm_finalize_cluster_safe_until_known{cluster="no-report"}', values: 0x300}
      - {series: 'kubeadm_finalize_cluster_safe_until_known{cluster="new-node"}', values: 0x120 1x180}
    alert_rule_test:
      - alertname: ClusterSafeUntilSoon
        eval_time: 20m
        exp_alerts:
          - exp_labels: {cluster: 20-days, severity: warning}
            exp_annotations: &safe-until
              summary: A certificate in the cluster that nothing will renew expires soon or has expired.
              description: Run "kubeadm-finalize cluster status". Its last lines name the node and the file, and say what to do.
              runbook_url: https://github.com/kubeadm-finalize/kubeadm-finalize/blob/main/docs/safe-until.md
          - {exp_labels: {cluster: 3-days, severity: warning}, exp_annotations: *safe-until}
          - {exp_labels: {cluster: 3-days, severity: critical}, exp_annotations: *safe-until}
      - alertname: ClusterSafeUntilUnknown
        eval_time: 250m
        exp_alerts:
          - exp_labels: {cluster: no-report, severity: warning}
            exp_annotations:
              summary: It is not known until when the cluster is safe, because a node has no recent and complete report.
              description: Run "kubeadm-finalize cluster status". Its last line names the nodes. Run "kubeadm-finalize status" on each of them.
              runbook_url: https://github.com/kubeadm-finalize/kubeadm-finalize/blob/main/docs/safe-until.md
