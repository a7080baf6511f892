package recovery

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	tokenapi "k8s.io/cluster-bootstrap/token/api"
	tokenutil "k8s.io/cluster-bootstrap/token/util"
	"k8s.io/cluster-bootstrap/util/secrets"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// take reads an offered token and tries it, since it is about to replace one that works.
func (c *Change) take(ctx context.Context, node *kube.Client, id string) (token ondisk.RecoveryToken, err error) {
	if !tokenutil.IsValidBootstrapTokenID(id) {
		return token, errors.New("the Node's annotation does not name a token")
	}
	secret, err := node.API().CoreV1().Secrets(metav1.NamespaceSystem).Get(ctx, tokenutil.BootstrapTokenSecretName(id), metav1.GetOptions{})
	if err != nil {
		return token, err
	}
	token.Node, token.Token = c.plan.Facts.Name, tokenutil.TokenFromIDAndSecret(id, secrets.GetData(secret, tokenapi.BootstrapTokenSecretKey))
	token.Expires, err = time.Parse(time.RFC3339, secrets.GetData(secret, tokenapi.BootstrapTokenExpirationKey))
	if err != nil || !tokenutil.IsValidBootstrapToken(token.Token) {
		return token, fmt.Errorf("the Secret %s holds no token with an expiry", secret.Name)
	}
	return token, c.try(ctx, token)
}

// try does all that a recovery would, but for storing the CSR.
func (c *Change) try(ctx context.Context, token ondisk.RecoveryToken) error {
	client, err := kube.New(c.plan.Facts.Node.Endpoint, token.Identity(), c.plan.Surveyor.Now)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.CheckRecovery(ctx); err != nil {
		return err
	}
	key, err := pki.NewKey()
	if err != nil {
		return err
	}
	request, err := pki.NewRequest(pki.NodeSubject(token.Node), key)
	if err != nil {
		return err
	}
	requestPEM, err := request.PEM()
	if err != nil {
		return err
	}
	return client.RehearseCSR(ctx, "kubeadm-finalize-trial-"+token.ID(), requestPEM)
}
