package main

import (
	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

// The prefixes of the lines that -v adds.
const (
	readTopic    = "read"
	requestTopic = "request"
)

// klog's logger is global, and is not safe to set while anything logs.
func init() { klog.SetLogger(logr.Discard()) }

// addVerbosityFlags accepts kubeadm's logging flags. They are not passed to klog, because at high levels client-go logs
// complete requests, including keys and tokens.
func (a *app) addVerbosityFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.IntVarP(&a.verbosity, "v", "v", 0, "At level 1 or higher, list on stderr each file that is read and each request to the API server")
	flags.String("vmodule", "", "Accepted for compatibility with kubeadm")
	flags.Lookup("vmodule").Hidden = true
}

// traceRequests applies -v to the requests that cmd makes.
func (a *app) traceRequests(cmd *cobra.Command) {
	if a.verbosity > 0 {
		cmd.SetContext(kube.WithTrace(cmd.Context(), func(text string) { a.trace(requestTopic, text) }))
	}
}

// trace prints one line of -v. It may be called from several goroutines.
func (a *app) trace(topic, text string) {
	a.tracing.Lock()
	defer a.tracing.Unlock()
	api.Progress{Out: a.stderr}.Say(topic, text)
}
