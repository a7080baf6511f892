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
      - {series: 'kubeadm_finalize_last_check_timestamp_seconds{node="stuck"}', values: 0+60x700}
      - {series: 'kubeadm_finalize_last_check_timestamp_seconds{node="rotates"}', values: 0+60x700}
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
              summary: A certificate on embedded, or its way to the API server, needs action.
              description: The metric kubeadm_finalize_finding names it. For the remedy, run "kubeadm-finalize status" on the node.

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

  - name: control-plane certificates warn for three weeks, and are critical in the last one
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
              summary: The control-plane certificate apiserver on cp is about to expire, or has.
              description: &renew Run "kubeadm-finalize run --renew-control-plane" on the node. It renews it, or says why the timer has not.
          - exp_labels: {node: cp, certificate: scheduler.conf, severity: warning}
            exp_annotations: &scheduler
              summary: The control-plane certificate scheduler.conf on cp is about to expire, or has.
              description: *renew
          - exp_labels: {node: cp, certificate: scheduler.conf, severity: critical}
            exp_annotations: *scheduler

  - name: a CA, unless its bundle holds a later one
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
              summary: The certificate authority etcd-ca on cp is about to expire, or has.
              description: Every certificate that it has signed stops working with it, and no renewal can help. Run kubeadm-finalize ca status on a control-plane node.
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
              summary: The node misconfigured does not renew its certificates by itself.
              description: The timer fails, or its settings prevent a renewal. For the cause, run "kubeadm-finalize status" on the node.

  - name: only the workers export metrics, until a control plane begins to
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
              summary: No control-plane node exports the dates of its certificates, so the alerts for those cannot fire.
              description: Run "kubeadm-finalize install" on each control-plane node, and let node_exporter collect its metrics file.
      - {alertname: ControlPlaneCertificatesNotMonitored, eval_time: 210m, exp_alerts: []}
