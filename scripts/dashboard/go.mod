module github.com/kubeadm-finalize/kubeadm-finalize/scripts/dashboard

go 1.26.0

require github.com/grafana/grafana-foundation-sdk/go v0.0.22
