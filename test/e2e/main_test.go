//go:build e2e || soak

// Package e2e tests the built binary on real kubeadm nodes. Files tagged e2e are quick and run in CI; those tagged soak are slow.
package e2e

import (
	"os"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.Main(m)) }
