package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/cluster"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// clusterFlags are the flags of every command that works on a whole cluster: kubectl's connection flags, --output and
// --timeout.
type clusterFlags struct {
	rules     *clientcmd.ClientConfigLoadingRules
	overrides clientcmd.ConfigOverrides
	output    format
	timeout   time.Duration
}

// bind adds the flags to cmd, and makes cmd call do within --timeout. The command takes no arguments unless cmd.Args is
// already set.
func (c *clusterFlags) bind(a *app, cmd *cobra.Command, do func(context.Context, *cluster.Client) error, moreFormats ...string) {
	flags := cmd.Flags()
	c.rules = clientcmd.NewDefaultClientConfigLoadingRules()
	c.rules.MigrationRules = nil // migration would write to the home directory
	kubectl := pflag.NewFlagSet("", pflag.ContinueOnError)
	kubectl.StringVar(&c.rules.ExplicitPath, clientcmd.RecommendedConfigPathFlag, "", "Path to the kubeconfig file (default: $KUBECONFIG, then ~/.kube/config)")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	clientcmd.BindOverrideFlags(&c.overrides, kubectl, names)
	addFlagGroup(cmd, "connection", kubectl)
	flags.Lookup(clientcmd.FlagNamespace).Hidden = true // accepted so that shell aliases work; no command is limited to one namespace
	flags.DurationVar(&c.timeout, "timeout", 5*time.Minute, "The maximum time for the whole command")
	c.output.addFlag(flags, moreFormats...)

	if cmd.Args == nil {
		cmd.Args = noArgs
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case a.rootfs != "":
			return usageError(cmd, errors.New("--rootfs applies only to commands that work on one node; choose a cluster with --kubeconfig"))
		case c.timeout <= 0:
			return usageError(cmd, errors.New("--timeout must be more than zero"))
		}
		ctx, cancel := (&nodeFlags{timeout: c.timeout}).bound(cmd.Context())
		defer cancel()
		client, err := c.client(ctx, a)
		if err != nil {
			return err
		}
		return do(ctx, client)
	}
}

// nodeNames checks that each argument is a node name, or "node/NAME" as -o name prints it. The error does not quote a
// bad argument, which may be a misplaced token.
func nodeNames(cmd *cobra.Command, args []string) error {
	for i, name := range withoutKind(args) {
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return usageError(cmd, fmt.Errorf("argument %d is not a valid node name", i+1))
		}
	}
	return nil
}

func withoutKind(args []string) (names []string) {
	for _, arg := range args {
		names = append(names, strings.TrimPrefix(arg, "node/"))
	}
	return names
}

func (c *clusterFlags) client(ctx context.Context, a *app) (*cluster.Client, error) {
	loaded, err := loadKubeconfig(ctx, c.rules)
	if err != nil {
		return nil, err
	}
	files := strings.Join(c.rules.GetLoadingPrecedence(), " or ")
	if err := c.checkAddresses(loaded.config); err != nil {
		return nil, err
	}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(loaded, &c.overrides).ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err):
		return nil, remedy.With(fmt.Errorf("no cluster is configured in %s", files), chooseKubeconfig)
	case err != nil:
		return nil, remedy.With(fmt.Errorf("cannot use %s: %w", files, err), "to see the contexts in the kubeconfig:  kubectl config get-contexts")
	}
	if config.AuthProvider != nil {
		user := c.userName(loaded.config)
		if err := cluster.UseAuthProvider(config, user, loaded.config.AuthInfos[user].LocationOfOrigin); err != nil {
			return nil, err
		}
	}
	client, err := cluster.NewClient(config, a.now)
	if user := loaded.config.AuthInfos[c.userName(loaded.config)]; err == nil && user != nil {
		client.Kubeconfig = user.LocationOfOrigin
	}
	return client, err
}

// checkAddresses must run before client-go's validation, whose error quotes an invalid address together with any
// password in it.
func (c *clusterFlags) checkAddresses(config *clientcmdapi.Config) error {
	name, given := c.overrides.Context.Cluster, c.overrides.ClusterInfo
	if selected := config.Contexts[cmp.Or(c.overrides.CurrentContext, config.CurrentContext)]; selected != nil {
		name = cmp.Or(name, selected.Cluster)
	}
	stored := cmp.Or(config.Clusters[name], clientcmdapi.NewCluster())
	if err := kube.CheckAddress(cmp.Or(given.Server, stored.Server)); err != nil {
		return fmt.Errorf("cannot use the server of the cluster %q: %w", name, err)
	}
	if err := kube.CheckAddress(cmp.Or(given.ProxyURL, stored.ProxyURL)); err != nil {
		return fmt.Errorf("cannot use the proxy of the cluster %q: %w", name, err)
	}
	return nil
}

// userName returns the kubeconfig's user that the flags select.
func (c *clusterFlags) userName(config *clientcmdapi.Config) string {
	name := c.overrides.Context.AuthInfo
	if selected := config.Contexts[cmp.Or(c.overrides.CurrentContext, config.CurrentContext)]; selected != nil {
		name = cmp.Or(name, selected.AuthInfo)
	}
	return name
}
