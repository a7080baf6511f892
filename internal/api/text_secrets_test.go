package api

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

func TestLineHidesSecretsInEveryForm(t *testing.T) {
	key := string(testpki.NewCA(testpki.Spec{}).KeyPEM())
	lines := strings.Split(strings.TrimSpace(key), "\n")
	body := lines[1 : len(lines)-1]
	const token, webToken = "abcdef.0123456789abcdef", "eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJ3MSJ9.c2lnbmF0dXJl"
	for secret, want := range map[string]string{
		strings.TrimSpace(key):                         hidden,
		strings.Join(lines, " "):                       hidden,
		strings.ToLower(strings.Join(lines, "\r\n")):   hidden,
		strings.Join(body, "\n"):                       hidden,
		strings.Join(body, ""):                         hidden,
		base64.StdEncoding.EncodeToString([]byte(key)): hidden,
		webToken:                        hidden,
		"--token" + token + "--dry-run": "--tokenabcdef.****************--dry-run",
		"--" + token:                    "--abcdef.****************",
		"\n" + token + ".":              `\nabcdef.****************.`,
		token + " " + token:             "abcdef.**************** abcdef.****************",
	} {
		if !HoldsSecret(secret) {
			t.Errorf("%q is not seen as a secret", secret)
		}
		if got := Line("read " + secret + ": no such file"); got != "read "+want+": no such file" {
			t.Errorf("%q became %q", secret, got)
		}
		if got := Line(fmt.Sprintf("%q is bad", secret)); got != `"`+want+`" is bad` {
			t.Errorf("%q, quoted, became %q", secret, got)
		}
	}
	if got := Line("read " + key[:70]); got != "read "+hidden {
		t.Errorf("a truncated key became %q", got)
	}
}

func TestAFindingHidesSecretsInJSON(t *testing.T) {
	encoded, err := json.Marshal(Finding{Message: "a:pw@lb:6443 is down", Remedy: "run --set-server https://a:p@w@lb"})
	if want := `"message":"a:xxxxx@lb:6443 is down","remedy":"run --set-server https://xxxxx@lb"`; err != nil || !strings.Contains(string(encoded), want) {
		t.Errorf("got %s, %v", encoded, err)
	}
}

func TestLongNamesAreNoSecrets(t *testing.T) {
	for _, name := range []string{
		"/var/lib/kubelet/pods/volumes/kubernetes/projected/token",
		"/Users/JohnDoe/K8S/PROD/ClusterA/Configs/Admin/EU",
		"sha256:" + strings.Repeat("0123456789abcdef", 4),
		"https://master.0123456789abcdef.example:6443",
		`User "oidc:jane@example.com" cannot list nodes`,
		"system:node:w1@kubernetes",
		"registry.k8s.io/pause:3.10@sha256:00",
		"https://10.0.0.1:6443 refuses kubernetes-admin@kubernetes",
		"worker-node01.k8sclusterlocal1",
	} {
		if HoldsSecret(name) || Line(name) != name {
			t.Errorf("%q became %q", name, Line(name))
		}
	}
}
