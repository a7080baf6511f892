package ondisk

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func TestARebuildLosesNoConnectionSetting(t *testing.T) {
	n := newNode(t)
	whole := string(n.Read(testnode.KubeletConf))
	second := testpki.NewCA(testpki.Spec{}).CertPEM()
	oneCA := base64.StdEncoding.EncodeToString(n.CA.CertPEM())
	twoCAs := base64.StdEncoding.EncodeToString(slices.Concat(n.CA.CertPEM(), second))

	edit := func(text, old, replacement string) string {
		if !strings.Contains(text, old) {
			t.Fatalf("the kubeconfig does not hold %q", old)
		}
		return strings.Replace(text, old, replacement, 1)
	}
	with := func(line string) string { return edit(whole, "    server:", "    "+line+"\n    server:") }
	tab := func(text string) string { return edit(text, "  user:", "\tuser:") }
	upTo := func(text, end string) string { return strings.SplitN(text, end, 2)[0] }
	proxied, bundled := with("proxy-url: http://me:secret@127.0.0.1:2"), edit(whole, oneCA, twoCAs)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(tab(proxied))
	if err != nil {
		t.Fatal(err)
	}

	for name, test := range map[string]struct{ content, apiServer, lost string }{
		"nothing special":      {content: tab(whole)},
		"a comment":            {content: tab(with("# proxy-url: http://127.0.0.1:2"))},
		"a default":            {content: tab(with("insecure-skip-tls-verify: false"))},
		"the cluster's ca.crt": {content: tab(edit(whole, "-data: "+oneCA, ": pki/ca.crt"))},
		"a whole cluster":      {content: upTo(proxied, "contexts:")},
		"a new server":         {content: tab(whole), apiServer: "https://127.0.0.1:3"},

		"a proxy":              {content: tab(proxied), lost: "proxy-url"},
		"and a new server":     {content: tab(proxied), apiServer: "https://127.0.0.1:3", lost: "proxy-url"},
		"a tab for the colon":  {content: with("proxy-url\thttp://127.0.0.1:2"), lost: "proxy-url"},
		"on the next line":     {content: tab(with("proxy-url:\n      http://127.0.0.1:2")), lost: "proxy-url"},
		"a misspelt parent":    {content: edit(proxied, "- cluster:", "- clutser:"), lost: "proxy-url, server"},
		"cut off after it":     {content: upTo(proxied, "    server:"), lost: "proxy-url"},
		"zeros after it":       {content: upTo(proxied, "contexts:") + "\x00\x00", lost: "proxy-url"},
		"UTF-16":               {content: wide, lost: "proxy-url, server"},
		"JSON":                 {content: `{"clusters":[{"cluster":{"tls-server-name":"a","proxy-url":"b"`, lost: "proxy-url, tls-server-name"},
		"no verification":      {content: tab(with("insecure-skip-tls-verify: true")), lost: "insecure-skip-tls-verify"},
		"a second CA":          {content: tab(bundled), lost: "certificate-authority-data"},
		"a tab within the CAs": {content: edit(bundled, twoCAs, twoCAs[:40]+"\t"+twoCAs[40:]), lost: "certificate-authority-data"},
		"a CA file":            {content: tab(edit(whole, "-data: "+oneCA, ": /second.crt")), lost: "certificate-authority"},
		"a missing CA file":    {content: tab(edit(whole, "-data: "+oneCA, ": /missing.crt")), lost: "certificate-authority"},
		"a server with a path": {content: tab(edit(whole, n.Server, n.Server+"/k8s")), lost: "server"},
		"a credential plugin":  {content: tab(edit(whole, "    client-key:", "    exec:\n    client-key:")), lost: "exec"},
	} {
		t.Run(name, func(t *testing.T) {
			n := testnode.New(t.TempDir(), n.CA, n.Server)
			n.Write("/second.crt", second)
			n.Write(testnode.KubeletConf, []byte(test.content))
			refusal := ""
			if test.lost != "" {
				refusal = "would lose its " + test.lost
			}
			wantRewrite(t, n, Options{APIServer: test.apiServer}, refusal)
		})
	}
}

func TestAPlainKubeconfigIsRebuiltWhereverItIsCutOff(t *testing.T) {
	n := newNode(t)
	whole := n.Read(testnode.KubeletConf)
	// A step of seven reaches every line, and every offset within a group of base64.
	for size := 0; size < len(whole); size += 7 {
		for _, zeros := range []int{0, len(whole) - size} {
			n.Write(testnode.KubeletConf, slices.Concat(whole[:size], make([]byte, zeros)))
			if wantRewrite(t, n, Options{APIServer: n.Server}, ""); t.Failed() {
				t.Fatalf("with %d zeros after:\n%s", zeros, whole[:size])
			}
		}
	}
}
