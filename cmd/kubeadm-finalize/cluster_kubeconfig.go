package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/yamllimit"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// maxKubeconfigSize has room for several hundred clusters with embedded certificates.
const maxKubeconfigSize = 4 << 20

const (
	chooseKubeconfig = "name a kubeconfig with --kubeconfig or $KUBECONFIG; on a control-plane node:  --kubeconfig /etc/kubernetes/admin.conf"
	shrinkKubeconfig = "if the file is correct but too large, pass only the context that you need:  --kubeconfig <(kubectl config view --minify --flatten)"
)

// loadedKubeconfig hands client-go a configuration that has been read already.
type loadedKubeconfig struct {
	*clientcmd.ClientConfigLoadingRules
	config *clientcmdapi.Config
}

func (l loadedKubeconfig) Load() (*clientcmdapi.Config, error) { return l.config, nil }

// loadKubeconfig finds and merges kubeconfig files as rules.Load does, but limits their size. rules.Load reads a file
// of any size, and the size of a pipe cannot be checked in advance, so the files are read here.
func loadKubeconfig(ctx context.Context, rules *clientcmd.ClientConfigLoadingRules) (loadedKubeconfig, error) {
	merged := clientcmdapi.NewConfig()
	// The first file that sets a name or a value wins, so that file is copied last.
	for _, path := range slices.Backward(rules.GetLoadingPrecedence()) {
		config, err := readKubeconfig(ctx, path)
		switch missing := errors.Is(err, fs.ErrNotExist); {
		case missing && rules.ExplicitPath == "":
			continue
		case missing:
			return loadedKubeconfig{}, remedy.With(fmt.Errorf("the kubeconfig %s does not exist", path), chooseKubeconfig)
		case err != nil:
			return loadedKubeconfig{}, fmt.Errorf("%s cannot be read as a kubeconfig: %w", path, err)
		}
		maps.Copy(merged.Clusters, config.Clusters)
		maps.Copy(merged.AuthInfos, config.AuthInfos)
		maps.Copy(merged.Contexts, config.Contexts)
		merged.CurrentContext = cmp.Or(config.CurrentContext, merged.CurrentContext)
	}
	return loadedKubeconfig{rules, merged}, nil
}

func readKubeconfig(ctx context.Context, path string) (*clientcmdapi.Config, error) {
	data, err := awaitRead(ctx, path, func() ([]byte, error) { return readPipeOrFile(path, maxKubeconfigSize) })
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, hostfs.ErrTooLarge):
		return nil, remedy.With(errors.Unwrap(err), shrinkKubeconfig)
	case err != nil:
		return nil, remedy.With(errors.Unwrap(err), chooseKubeconfig) // the caller names the file
	}
	if err := yamllimit.Check(data); err != nil {
		return nil, remedy.With(err, shrinkKubeconfig)
	}
	config, err := clientcmd.Load(data)
	if err != nil { // the decoder's message may quote a key
		return nil, remedy.With(yamllimit.Redact(err), "to see why:  kubectl config view")
	}
	// A relative path is relative to the file that holds it.
	for _, cluster := range config.Clusters {
		cluster.LocationOfOrigin = path
	}
	for _, user := range config.AuthInfos {
		user.LocationOfOrigin = path
	}
	return config, clientcmd.ResolveLocalPaths(config)
}
