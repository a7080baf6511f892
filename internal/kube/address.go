package kube

import (
	"errors"
	"net/url"
	"regexp"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

var scheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)

// CheckAddress refuses the address of a server or proxy if its password would not be parsed as a password. Parts of
// such a password would become the port or the path, and would appear in errors where they cannot be recognized and
// hidden.
func CheckAddress(address string) error {
	if !strings.Contains(address, "@") {
		return nil
	}
	address = scheme.ReplaceAllString(address, "")
	credentials := address[:strings.LastIndex(address, "@")]
	if _, err := url.Parse("//" + credentials + "@host"); err != nil || strings.Contains(credentials, ":") && strings.ContainsAny(credentials, "/?#") {
		return remedy.With(errors.New("the address has a password that is not valid in a URL, so the address is neither used nor shown"),
			"percent-encode the special characters of the password, for example / as %2F and a space as %20")
	}
	return nil
}
