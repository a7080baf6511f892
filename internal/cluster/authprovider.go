package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	_ "k8s.io/client-go/plugin/pkg/client/auth" // kubectl's providers: oidc, and what replaces gcp and azure
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const refreshTokenKey = "refresh-token"

// UseAuthProvider makes config sign in with its auth-provider. user is the kubeconfig's entry that has
// the provider, and file is where that entry was read. Refreshed tokens are saved there, as kubectl does.
//
// Without this wrapper, client-go would use a refresh token even when it cannot save the next one. It would also print
// the issuer's reply, and would ignore timeouts and signals while it waits for the issuer.
func UseAuthProvider(config *rest.Config, user, file string) error {
	settings := *config.AuthProvider
	signIn := providerTransport{
		who:  fmt.Sprintf("the %s auth-provider of user %q in %s", settings.Name, user, file),
		next: "log in to your identity provider again, and check that kubectl works:  kubectl get nodes",
	}
	// Many issuers accept a refresh token only once, so using it and losing the next would lock the user out.
	if settings.Config[refreshTokenKey] != "" {
		if err := checkSavable(file); err != nil {
			settings.Config = maps.Clone(settings.Config)
			delete(settings.Config, refreshTokenKey)
			signIn.who += fmt.Sprintf(", whose refresh token is not used because the next token could not be saved in the kubeconfig (%v)", err)
			signIn.next = "set --kubeconfig to a regular file that you can write to, or let kubectl refresh the token first:  kubectl get nodes"
		}
	}
	persister := clientcmd.PersisterForUser(&clientcmd.ClientConfigLoadingRules{ExplicitPath: file, DoNotResolvePaths: true}, user)
	var err error
	if signIn.provider, err = rest.GetAuthProvider(config.Host, &settings, persister); err != nil {
		return remedy.With(fmt.Errorf("cannot use %s: %s", signIn.who, strings.Join(strings.Fields(err.Error()), " ")), checkAccess)
	}
	config.AuthProvider, config.AuthConfigPersister = nil, nil
	config.Wrap(func(inner http.RoundTripper) http.RoundTripper {
		return kube.Around{Next: inner, Do: func(request *http.Request) (*http.Response, error) { return signIn.send(request, inner) }}
	})
	return nil
}

// checkSavable tries what client-go's writer needs: to write to the file, and to create a lock file beside it.
func checkSavable(path string) error {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	if _, err := os.Lstat(path + ".lock"); err == nil {
		return fmt.Errorf("%s.lock exists", path)
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	probe, err := os.CreateTemp(filepath.Dir(path), ".kubeadm-finalize-")
	if err != nil {
		return err
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// providerTransport lets the auth-provider add its token to a request, and then sends the request itself. This
// separates the provider's errors from the API server's errors.
type providerTransport struct {
	provider  rest.AuthProvider
	who, next string // for errors
}

func (t providerTransport) send(request *http.Request, inner http.RoundTripper) (*http.Response, error) {
	var signed requestCatcher
	done := make(chan error, 1)
	go func() {
		_, err := t.provider.WrapTransport(&signed).RoundTrip(request) //nolint:bodyclose // the catcher's reply has no body
		done <- err
	}()
	select {
	case <-request.Context().Done():
		return nil, fmt.Errorf("still waiting for a token from %s: %w", t.who, context.Cause(request.Context()))
	case err := <-done:
		if err != nil {
			return nil, remedy.Final(fmt.Errorf("cannot get a token from %s: %s", t.who, withoutIssuersText(err)), t.next)
		}
		return inner.RoundTrip(signed.request)
	}
}

// requestCatcher keeps a request instead of sending it.
type requestCatcher struct{ request *http.Request }

func (c *requestCatcher) RoundTrip(request *http.Request) (*http.Response, error) {
	c.request = request
	return &http.Response{Body: http.NoBody}, nil
}

// withoutIssuersText keeps the status or the error code of a refusal, and drops the body or description after it,
// in which issuers repeat the token. It works on text because the provider does not wrap oauth2's error.
func withoutIssuersText(err error) string {
	text, _, _ := strings.Cut(err.Error(), "\n")
	if code, _, described := strings.Cut(text, `" "`); described {
		return code + `"`
	}
	return text
}
