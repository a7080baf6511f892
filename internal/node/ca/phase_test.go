package ca_test

import (
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/ca"
	"github.com/kubeadm-finalize/kubeadm-finalize/phases"
)

func init() { ca.RealPhase = phases.CA }
