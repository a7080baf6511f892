package ca

import kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/cmd/phases/workflow"

// RealPhase is phases.CA. That package imports this one, so only an external test can supply it.
var RealPhase func(*Change) kubeadm.Phase
