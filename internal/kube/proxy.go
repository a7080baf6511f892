package kube

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"

	"golang.org/x/net/http/httpproxy"
)

// ProxyVariables are the values of HTTPS_PROXY and NO_PROXY in some program's environment.
type ProxyVariables struct{ HTTPS, Except string }

// ReadProxyVariables looks them up as Go does, in upper case and then in lower.
func ReadProxyVariables(lookUp func(name string) string) ProxyVariables {
	return ProxyVariables{cmp.Or(lookUp("HTTPS_PROXY"), lookUp("https_proxy")), cmp.Or(lookUp("NO_PROXY"), lookUp("no_proxy"))}
}

// Proxy returns the proxy through which the server is reached, or nil. This process's environment is ignored, because
// what a shell can reach says nothing about what the kubelet can reach.
func (e Endpoint) Proxy() (*url.URL, error) {
	if e.ProxyURL != "" {
		proxy, err := url.Parse(e.ProxyURL)
		if err != nil || CheckAddress(e.ProxyURL) != nil {
			return nil, errors.New("its proxy-url is malformed")
		}
		return proxy, nil
	}
	server, err := url.Parse(e.Server)
	if err != nil {
		return nil, errors.New("the address is malformed")
	}
	proxy, err := (&httpproxy.Config{HTTPSProxy: e.Variables.HTTPS, NoProxy: e.Variables.Except}).ProxyFunc()(server)
	if proxy != nil {
		if err := CheckAddress(e.Variables.HTTPS); err != nil {
			return nil, fmt.Errorf("HTTPS_PROXY: %w", err)
		}
	}
	return proxy, err
}

// Route is Address, and the proxy if there is one. A proxy's user and password are left out.
func (e Endpoint) Route() string {
	if proxy, err := e.Proxy(); err == nil && proxy != nil {
		return e.Address() + " through the proxy " + (&url.URL{Scheme: proxy.Scheme, Host: proxy.Host}).String()
	}
	return e.Address()
}
