package connection

import (
	"context"
	"crypto"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/keyutil"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

// probeAudience makes the token of a check useless: no server accepts a token for this audience.
const probeAudience = "kubeadm-finalize:probe"

// addTokens adds the users of service account tokens. The API server signs the tokens of pods, and the controller
// manager signs those in Secrets.
func (b *builder) addTokens() {
	var verifiers, signers []string
	for _, path := range b.apiServer.Command.Flags("service-account-key-file") {
		verifiers = append(verifiers, b.apiServer.OnNode(path))
	}
	manager := b.pod(constants.KubeControllerManager)
	signers = []string{b.apiServer.OnNode(b.apiServer.Command.Flag("service-account-signing-key-file")), manager.OnNode(manager.Command.Flag("service-account-private-key-file"))}
	for i, signer := range slices.Compact(signers) {
		if signer == "" || verifiers == nil {
			continue
		}
		c := Connection{Client: Side{Name: "a pod with a service account token"}, Server: Side{Name: APIServer}, needsAPI: true}
		c.check = func() []Fault { return b.checkTokenKeys(c, signer, verifiers) }
		if i == 0 && b.Admin != nil {
			c.try = func(ctx context.Context, c Connection) error { return tryToken(ctx, c, b.Admin, signer) }
		}
		b.add(c)
	}
}

func (b *builder) checkTokenKeys(c Connection, signer string, verifiers []string) []Fault {
	// The parsers' errors are not shown, because they may quote a key.
	bad := func(path string, readErr error, kind string) []Fault {
		switch {
		case readErr == nil:
			return []Fault{c.fault(BadFile, path, "%s contains no %s", path, kind)}
		case errors.Is(readErr, fs.ErrPermission) || b.Root.OutOfView(path):
			return []Fault{c.fault(Unanswered, path, "%v", readErr)}
		}
		return []Fault{c.fault(BadFile, path, "%v", readErr)}
	}
	data, err := b.Root.ReadFile(signer)
	key, _ := keyutil.ParsePrivateKeyPEM(data)
	private, isKey := key.(crypto.Signer)
	if !isKey {
		return bad(signer, err, "private key")
	}
	verified := false
	for _, path := range verifiers {
		data, err := b.Root.ReadFile(path)
		keys, parseErr := keyutil.ParsePublicKeysPEM(data)
		if parseErr != nil {
			return bad(path, err, "public key")
		}
		for _, key := range keys {
			public, comparable := key.(interface{ Equal(crypto.PublicKey) bool })
			verified = verified || comparable && public.Equal(private.Public())
		}
	}
	if verified {
		return nil
	}
	fault := c.fault(TokensFail, verifiers[0], "tokens are signed with %s, but %s does not contain its public key, so the API server refuses every new token", signer, strings.Join(verifiers, " or "))
	fault.Other = signer
	return []Fault{fault}
}

// tryToken has the API server sign a token and verify it, because it reads both keys only when it starts. The cluster
// stores neither request.
func tryToken(ctx context.Context, c Connection, admin kubernetes.Interface, signer string) error {
	token, err := kube.IssueToken(ctx, admin, probeAudience)
	if err != nil {
		return err
	}
	review, err := kube.ReviewToken(ctx, admin, token, probeAudience)
	if err != nil || review.Authenticated {
		return err
	}
	return failure{c.fault(Rejected, signer, "the running API server refuses a token that it has just signed, although %s matches its public key on disk: %s", signer, api.Clip(review.Error))}
}
