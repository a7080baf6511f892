package main

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
)

func TestAMisplacedSecretIsNotPrinted(t *testing.T) {
	node := expiredNode(t)
	key := string(node.CA.KeyPEM())
	lines := strings.Split(strings.TrimSpace(key), "\n")
	encoded, certificateKey := base64.StdEncoding.EncodeToString([]byte(key)), strings.Repeat("0f1e2d3c", 8)
	// Each secret comes with a part that the output must not have, in either case.
	for secret, part := range map[string]string{
		testnode.Token:                          "0123456789abcdef",
		key:                                     lines[1][20:32],
		strings.Join(lines[1:len(lines)-1], ""): lines[1][20:32],
		encoded:                                 encoded[60:72],
		certificateKey:                          certificateKey[:16],
		"eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJ3MSJ9.c2lnbmF0dXJl": "c2lnbmF0dXJl",
	} {
		for _, line := range []string{
			"X", "help X", "certs X", "run X", "run phase X", "run --X", "run -X", "run -zX", "run -oX", "run --bogus=X", "run --dry-run=X",
			"run --offline --api-server X", "run --offline --set-server=X", "run --offline --api-server https://X:6443",
			"run --offline --node-name X", "run --offline --token-file X", "run --offline --certificate X", "run --offline --set-ca X",
			"run --offline --config X", "run --offline --skip-phases X", "run --timeout X", "status --offline --kubelet-kubeconfig X",
			"status --offline --kubelet-cert-dir /var/X", "status --offline --kubelet_config=X", "status --offline --node-name X",
			"status --rootfs X", "certs sign --node-name w1 X", "certs request --node-name X", "cluster status --kubeconfig X",
		} {
			if secret == certificateKey && strings.Contains(line, "/X") {
				continue // there it cannot be distinguished from a container's ID
			}
			formats := []string{formatText, formatJSON}
			if strings.HasPrefix(line, "status") {
				formats = append(formats, statusFormats...)
			}
			for _, format := range formats {
				args := slices.Concat([]string{"kubeadm-finalize", "--rootfs", node.Dir}, strings.Fields(line), []string{"-o", format})
				for i := 3; i < len(args); i++ {
					args[i] = strings.Replace(args[i], "X", secret, 1)
				}
				result := invoke(t.Context(), t, args...)
				printed := strings.ToLower(result.stdout + result.stderr)
				if result.exit == 0 || strings.Contains(printed, strings.ToLower(part)) || !strings.Contains(printed, "looks like a key") {
					t.Errorf("%s -o %s exits %d with\n%s", line, format, result.exit, printed)
				}
			}
		}
	}
}

func TestAKubeconfigInPlaceOfItsNameIsNotPrinted(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	key := base64.StdEncoding.EncodeToString(expiredNode(t).CA.KeyPEM())
	t.Setenv("KUBECONFIG", "users:\n- user:\n    client-key-data: "+key+"\n")
	if result := invoke(t.Context(), t, "kubeadm-finalize", "cluster", "status").want(1, "[hidden]"); strings.Contains(result.stderr, key[60:72]) {
		t.Error(result.stderr)
	}
}

func TestNamesThatResembleSecretsStillWork(t *testing.T) {
	for _, args := range [][]string{
		{"--node-name", "node01.datacenterberlin"},
		{"--api-server", "master.datacenterberlin:6443"},
		{"--as=CiQwOGE4Njg0Yi1kYjg4LTRiNzMtOTBhOS0zY2QxNjYxZjU0NjYSBWxvY2Fs"},
		{"--token", testnode.Token},
	} {
		if err := refuseMisplacedSecret(newRootCommand(process{args: []string{"kubeadm-finalize"}}), args); err != nil {
			t.Errorf("%q: %v", args, err)
		}
	}
}
