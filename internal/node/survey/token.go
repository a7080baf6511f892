package survey

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/diagnosis"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/poll"
)

const tokenPatience = 10 * time.Second

// refusedToken returns an error if the kubeconfig's only credential is a token, and the API server has said that the
// token does not work. In every other case it returns nil, because a credential that may work must not be replaced.
func (s Surveyor) refusedToken(ctx context.Context, facts *diagnosis.Facts, files *ondisk.Snapshot) error {
	kubeconfig := &files.Kubeconfig
	if s.Offline || s.Unreachable != nil || files.Endpoint.Server == "" || !kubeconfig.HasOnlyToken() {
		return nil
	}
	client, err := kube.New(files.Endpoint, kubeconfig.Identity(), s.Now)
	if err != nil {
		return nil //nolint:nilerr // the node is then reported as not checked
	}
	defer client.Close()
	ctx, cancel := poll.Within(ctx, tokenPatience, 0.25)
	defer cancel()

	answer, _ := client.Accepts(ctx, "") // after an error the answer is Unknown
	if answer == kube.No {
		facts.TokenDead = kubeconfig.HasOnlyBootstrapToken()
		return fmt.Errorf("%s holds a token and no certificate, and the API server rejects that token", kubeconfig.Path)
	}
	// Without --bootstrap-kubeconfig, a kubelet that rotates gets its certificate with that token, and works.
	bootstrapsWithIt := facts.Kubelet.Rotation && facts.Kubelet.BootstrapKubeconfig == ""
	if answer == kube.Yes && kubeconfig.HasOnlyBootstrapToken() && !bootstrapsWithIt {
		if _, err := client.Heartbeat(ctx, facts.Name, 0); apierrors.IsForbidden(err) {
			return fmt.Errorf("%s holds a bootstrap token and no certificate, and that token does not have a node's permissions", kubeconfig.Path)
		}
	}
	return nil
}
