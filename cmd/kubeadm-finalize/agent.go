package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/agent"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster/turns"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

type agentFlags struct {
	nodeFlags
	interval       time.Duration
	metricsAddress string
	repair         bool
	maxRepairs     int
}

func newAgentCommand(a *app) *cobra.Command {
	var f agentFlags
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Check this node at intervals and report to the cluster; the DaemonSet runs this",
		Long: `Check this node at intervals, and publish the result as a Node condition, Events and Prometheus
metrics. The agent reports with the node's own identity.

With --repair, the agent also repairs the kubelet's client certificate, as "run --unattended" would.
It does not renew a control plane or a serving certificate, and takes no recovery token.
The agents of a cluster take turns to repair their nodes.`,
		Example: `  # On every worker
  kubectl apply -k manifests/base

  # On this node alone
  kubeadm-finalize agent --metrics-address 127.0.0.1:9847`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case f.interval < time.Second:
				return usageError(cmd, errors.New("--interval must be at least one second"))
			case f.maxRepairs < 1 || f.maxRepairs > 1000:
				return usageError(cmd, errors.New("--max-concurrent-repairs must be from 1 to 1000"))
			}
			return f.run(cmd.Context(), a)
		},
	}
	flags, shared := cmd.Flags(), pflag.NewFlagSet("", pflag.ContinueOnError)
	f.add(shared)
	shared.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "offline" {
			flags.AddFlag(flag)
		}
	})
	flags.Lookup("timeout").Usage = "The maximum time for one repair"
	flags.DurationVar(&f.interval, "interval", 5*time.Minute, "The time between checks")
	flags.StringVar(&f.metricsAddress, "metrics-address", "", "Serve /metrics and /healthz on this HOST:PORT")
	flags.BoolVar(&f.repair, "repair", false, "Repair this node when needed; works only in a pod that has permission to use Leases")
	flags.IntVar(&f.maxRepairs, "max-concurrent-repairs", 1, "How many nodes of the cluster may be repaired at the same time")
	return cmd
}

func (f *agentFlags) run(ctx context.Context, a *app) error {
	surveyor, err := f.surveyor(a)
	if err != nil {
		return err
	}
	surveyor.Launch.SharesHostname = true // a pod on the host's network has the node's host name
	surveyor.SkipCSRs = true              // "cluster status" lists them once for all nodes
	watcher := &agent.Agent{
		Host:     &agent.LocalHost{Surveyor: surveyor, Timeout: f.timeout, Log: api.Progress{Out: a.stdout}, Repairs: f.repair},
		Version:  readVersion().Version,
		Interval: f.interval,
		Log:      api.Progress{Out: a.stdout},
	}
	if f.repair {
		if watcher.Turns, err = f.podTurns(); err != nil {
			return remedy.With(fmt.Errorf("--repair needs a pod's service account, to take turns with the other agents: %w", err),
				"deploy the agent as a DaemonSet:  kubectl apply -k manifests/repair\nor repair only this node:  kubeadm-finalize run")
		}
	}

	group, ctx := errgroup.WithContext(ctx)
	// An agent that repairs has root's power on its node anyway, so only a reporting agent is confined.
	if inPod := os.Getenv("KUBERNETES_SERVICE_HOST") != ""; inPod && !f.repair {
		confinement := agent.Confinement{Root: surveyor.Root, PKIDir: surveyor.Node.PKIDir}
		if err := confinement.Check(); err != nil {
			return err
		}
		group.Go(func() error { return confinement.Watch(ctx) })
	}
	if f.metricsAddress != "" {
		listener, err := net.Listen("tcp", f.metricsAddress)
		if err != nil {
			return remedy.With(fmt.Errorf("cannot serve metrics: %w", err), "give --metrics-address a free HOST:PORT of this node")
		}
		watcher.Log.Say("metrics", fmt.Sprintf("Serving http://%s/metrics", listener.Addr()))
		group.Go(func() error { return watcher.Serve(ctx, listener) })
	}
	watcher.Run(ctx)
	return group.Wait()
}

func (f *agentFlags) podTurns() (*turns.Turns, error) {
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, err
	}
	namespace, err := os.ReadFile(podNamespaceFile)
	if err != nil {
		return nil, err
	}
	client, err := turns.NewLeaseClient(config)
	if err != nil {
		return nil, err
	}
	return turns.New(client, string(namespace), f.maxRepairs, f.timeout), nil
}
