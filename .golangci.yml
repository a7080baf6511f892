version: "2"

run:
  build-tags: [e2e, soak, bench]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    # Imports run down the layers of docs/architecture.md. Tests may reach up, to run the phases or read the output.
    depguard:
      rules:
        base:
          files: ["${config-path}/internal/api/**", "${config-path}/internal/pki/**", "${config-path}/internal/poll/**", "${config-path}/internal/remedy/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/kubeadm-finalize/kubeadm-finalize, desc: "see the layers in docs/architecture.md"}]
          allow:
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/api
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/pki
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/poll
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy
        host-and-kube:
          files: ["${config-path}/internal/host/**", "${config-path}/internal/kube/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/kubeadm-finalize/kubeadm-finalize, desc: "see the layers in docs/architecture.md"}]
          allow:
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/api
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/pki
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/poll
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/host/
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/kube
        node:
          files: ["${config-path}/internal/node/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/kubeadm-finalize/kubeadm-finalize, desc: "see the layers in docs/architecture.md"}]
          allow:
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/api
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/pki
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/poll
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/host/
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/kube
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/node/
            - github.com/kubeadm-finalize/kubeadm-finalize/manifests/systemd
        cluster:
          files: ["${config-path}/internal/cluster/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/kubeadm-finalize/kubeadm-finalize, desc: "see the layers in docs/architecture.md"}]
          allow:
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/api
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/pki
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/poll
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/host/
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/kube
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster
        public:
          files: ["${config-path}/phases/**", "${config-path}/workflow/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/kubeadm-finalize/kubeadm-finalize, desc: "see the layers in docs/architecture.md"}]
          allow:
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/api
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/pki
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/poll
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/host/
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/kube
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/node/
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster
            - github.com/kubeadm-finalize/kubeadm-finalize/internal/output/
            - github.com/kubeadm-finalize/kubeadm-finalize/phases
        product:
          files: ["${config-path}/cmd/**", "${config-path}/internal/{agent,certs,output}/**", "!$test"]
          deny: [{pkg: github.com/kubeadm-finalize/kubeadm-finalize/internal/testing, desc: it is for tests}]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
