package staticpod

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/kubeadmconfig"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/plan"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// The ledger stores both for a later run, so they must never change. The names follow the subject, separated by spaces.
const (
	namesPublication = "api-server-names"
	namesSubject     = "API server's new names "
)

// PublishNames makes the run record names in kubeadm-config, once this node's API server serves them. The other
// control-plane nodes add them from there. It also finishes that for the names of an earlier run.
func PublishNames(p *plan.Plan, names []string) {
	earlier := strings.Fields(strings.TrimPrefix(p.Pending(namesPublication), namesSubject))
	if len(names) == 0 && (len(earlier) == 0 || !p.Facts.Server.Reachable()) {
		return
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(names, earlier))))
	p.Publish(plan.Publication{Name: namesPublication, Subject: namesSubject + strings.Join(all, " "), Publish: func(ctx context.Context) ([]change.Edit, error) {
		served, err := servedNames(ctx, p, all)
		if err != nil {
			return nil, err
		}
		// An earlier run's name is dropped if it is not served, because that change was undone or never made.
		if at := slices.IndexFunc(names, func(name string) bool { return !slices.Contains(served, name) }); at >= 0 {
			return nil, remedy.With(fmt.Errorf("the API server does not serve a certificate for %s", names[at]), "to see why:  kubeadm-finalize status")
		}
		return nil, recordNames(ctx, p, served)
	}})
}

// servedNames returns those of the names for which this node's API server presents a certificate. On a mounted disk
// nothing can be asked, and it returns them all.
func servedNames(ctx context.Context, p *plan.Plan, names []string) (served []string, err error) {
	pod := p.Facts.Pod(constants.KubeAPIServer)
	if pod == nil || !p.Facts.HasKubelet() {
		return names, nil
	}
	for _, name := range names {
		cert, err := kube.Served(ctx, pod.Command.LocalAddress(), name)
		if err != nil {
			return nil, fmt.Errorf("this node's API server does not answer: %w", err)
		}
		if cert.VerifyHostname(name) == nil {
			served = append(served, name)
		}
	}
	if served != nil {
		p.Say("Proven: this node's API server serves a certificate for " + strings.Join(served, ", "))
	}
	return served, nil
}

func recordNames(ctx context.Context, p *plan.Plan, names []string) error {
	admin, _, err := Connect(ctx, p.Surveyor, p.Facts)
	if err != nil {
		return err
	}
	defer admin.Close()
	const key = constants.ClusterConfigurationConfigMapKey
	err = kube.EditConfigMap(ctx, admin.API(), metav1.NamespaceSystem, constants.KubeadmConfigConfigMap, func(data map[string]string) (err error) {
		data[key], err = kubeadmconfig.WithAPIServerNames(data[key], names)
		return err
	})
	switch {
	case apierrors.IsNotFound(err):
		p.Say("WARNING: this cluster has no ConfigMap kubeadm-config, so run the same command on each of the other control-plane nodes")
		return nil
	case err == nil && names != nil:
		p.Say("The names are in apiServer.certSANs of kubeadm-config. Any other control-plane node adds them when its timer runs, or immediately with:  kubeadm-finalize run --renew-control-plane")
	}
	return err
}
