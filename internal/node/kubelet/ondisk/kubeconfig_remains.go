package ondisk

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// setting is a connection setting that the text of a damaged kubeconfig still shows.
type setting struct {
	key, value string
	cutOff     bool // the text ends within the value
}

var (
	comment = regexp.MustCompile(`(?m)(^|[ \t])#.*`)
	// Keys with a hyphen are unambiguous, so they match anywhere, even without their colon. Keys that are ordinary
	// words match only where YAML or JSON would have a key.
	settingText = regexp.MustCompile(`(?m)(?:` +
		`\b(proxy-url|tls-server-name|certificate-authority(?:-data)?|insecure-skip-tls-verify|disable-compression|auth-provider)["']?[ \t:]|` +
		`(?:^|[{,])[ \t]*["']?(server|exec|token|tokenFile|username|as)["']?[ \t]*:` +
		`)[ \t:]*["']?([^\r\n"',{}]*)`)
)

// scanSettings finds the connection settings in text that may be too damaged to decode.
func scanSettings(data []byte) map[setting]bool {
	found := map[setting]bool{}
	// A run of zeros is a block that was never written, so it cuts off the text before it.
	for text := range strings.FieldsFuncSeq(string(hostfs.Text(data)), func(r rune) bool { return r == 0 }) {
		text = comment.ReplaceAllString(text, "")
		for _, match := range settingText.FindAllStringSubmatch(text, -1) {
			found[setting{cmp.Or(match[1], match[2]), strings.TrimSpace(match[3]), strings.HasSuffix(text, match[0])}] = true
		}
	}
	return found
}

// checkNothingIsLost refuses to rebuild the file from endpoint if it shows a connection setting
// that endpoint lacks. Such a setting is not carried over, since the damage may be in it or may
// hide which cluster it belongs to. The error names keys only: a proxy's URL can hold a password.
func (k *Kubeconfig) checkNothingIsLost(endpoint kube.Endpoint) error {
	next := fmt.Sprintf("correct or restore %s, then run this again\n"+
		"or, if you do not need those settings, move the file away and add:  --api-server https://HOST:6443", api.Line(k.Path))
	settings := scanSettings(k.File.Data)
	lost := map[string]bool{}
	for found := range settings {
		if !lost[found.key] && !k.survives(found, endpoint) {
			lost[found.key] = true
		}
	}
	if len(lost) == 0 {
		return nil
	}
	return remedy.With(fmt.Errorf("%w, and rebuilding it would lose its %s", k.Err, strings.Join(slices.Sorted(maps.Keys(lost)), ", ")), next)
}

// survives reports whether a file that is rebuilt from endpoint keeps the setting, or does not need it.
// A setting whose value cannot be read does not survive.
func (k *Kubeconfig) survives(found setting, endpoint kube.Endpoint) bool {
	switch found.key {
	case "server":
		return k.serverGiven || found.cutOff || found.value == endpoint.Server
	case "proxy-url":
		return found.value != "" && found.value == endpoint.ProxyURL
	case "tls-server-name":
		return found.value != "" && found.value == endpoint.ServerName
	case "insecure-skip-tls-verify", "disable-compression":
		return found.value == "false"
	case "certificate-authority":
		bundle, err := k.field(k.root, nil, found.value)
		if err != nil || found.value == "" {
			return found.cutOff // half a path names nothing
		}
		return holdsAll(endpoint.CA, bundle, false)
	case "certificate-authority-data":
		encoded := found.value
		if found.cutOff {
			const quantum = 4
			encoded = encoded[:len(encoded)/quantum*quantum]
		}
		bundle, err := base64.StdEncoding.DecodeString(encoded)
		return err == nil && holdsAll(endpoint.CA, bundle, found.cutOff)
	default:
		// The other keys are a user's, and users are kept if the file can be decoded.
		return k.config != nil
	}
}

// holdsAll reports whether every certificate of the PEM bundle old is in kept. Only a truncated bundle may end in part
// of a certificate. In any other bundle, the rest of that certificate may still be in the file, so the bundles must be
// identical.
func holdsAll(kept, old []byte, cutOff bool) bool {
	keptBlocks, _ := pki.SplitPEM(kept)
	oldBlocks, rest := pki.SplitPEM(old)
	if !cutOff && (len(oldBlocks) == 0 || len(bytes.TrimSpace(rest)) > 0) {
		return bytes.Equal(kept, old)
	}
	return !slices.ContainsFunc(oldBlocks, func(old *pem.Block) bool {
		return !slices.ContainsFunc(keptBlocks, func(kept *pem.Block) bool { return bytes.Equal(kept.Bytes, old.Bytes) })
	})
}
