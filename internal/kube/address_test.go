package kube

import (
	"fmt"
	"strings"
	"testing"
)

func TestNoPartOfAPasswordIsShown(t *testing.T) {
	for password, valid := range map[string]bool{
		"1234qz": true, "1234@qz": true, "1234%2Fqz": true, "1234/qz": false, "1234?qz": false, "1234#qz": false, "1234 qz": false, "1234%qz": false,
	} {
		for _, scheme := range []string{"", "https://"} {
			address := scheme + "admin:" + password + "@lb.invalid:6443"
			if err := CheckAddress(address); (err == nil) != valid {
				t.Errorf("%s: %v", address, err)
			}
			const server = "https://api.invalid"
			for _, endpoint := range []Endpoint{{Server: address}, {Server: server, ProxyURL: address}, {Server: server, Variables: ProxyVariables{HTTPS: address}}} {
				_, err := endpoint.Proxy()
				if shown := fmt.Sprint(endpoint.Route(), err); strings.Contains(shown, "1234") || strings.Contains(shown, "qz") {
					t.Errorf("%+v is shown as %s", endpoint, shown)
				}
			}
		}
	}
}
