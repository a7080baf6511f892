package survey

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/kubeadmconfig"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
)

// askAboutValidity finds kubeadm's certificateValidityPeriod. It asks the cluster only when a certificate seems to
// need renewal. Until then, or without an answer, the period inferred from the files is used.
func (s Surveyor) askAboutValidity(ctx context.Context, facts *diagnosis.Facts) {
	found, period := &facts.ControlPlane, s.ConfiguredValidity
	if found.Leaves == nil {
		return
	}
	own := facts.Node.Kubeconfig.Credential.Pair
	matters := slices.ContainsFunc(found.Leaves, facts.NeedsRenewal) || own != nil && facts.Due(own)
	if period == 0 && matters && facts.Server.Reachable() {
		period, found.PeriodErr = s.readValidity(ctx, facts)
	}
	if period > 0 {
		found.Configure(period)
	}
}

// readValidity returns zero for a cluster whose kubeadm is older than the setting.
func (s Surveyor) readValidity(ctx context.Context, facts *diagnosis.Facts) (time.Duration, error) {
	var stored *corev1.ConfigMap
	admin, err := s.AsAdmin(ctx, facts, func(ctx context.Context, client *kube.Client) (err error) {
		stored, err = client.API().CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, constants.KubeadmConfigConfigMap, metav1.GetOptions{})
		return err
	})
	if err != nil {
		return 0, err
	}
	admin.Close()
	config, err := kubeadmconfig.Parse([]byte(stored.Data[constants.ClusterConfigurationConfigMapKey]))
	return config.Validity, err
}
