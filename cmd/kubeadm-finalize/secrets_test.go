package main

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/install"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

// secretMaker makes secrets in the forms that people mistype them in. No part of a secret may be printed.
type secretMaker struct {
	*rand.Rand
	parts []string
}

func (m *secretMaker) oneOf(choices ...string) string { return choices[m.IntN(len(choices))] }

func (m *secretMaker) part(alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[m.IntN(len(alphabet))]
	}
	m.parts = append(m.parts, string(text))
	return string(text)
}

func (m *secretMaker) token() string {
	const letters = "ghijkmnopqrstuvwxyz"
	return "abcdef." + m.part(letters, 8) + "7" + m.part(letters, 7)
}

// address has a password with any character in it that means something in a URL. Digits pass for a port.
func (m *secretMaker) address(host string) string {
	password := m.part(m.oneOf("123456789", "ghijkmnpqXYZ"), 8) + m.oneOf("", "", "@", ":", "/", "?", "#", "%", "%2F", "://", " ", `"`) + m.part("ghijkmnpqXYZ", 8)
	return m.oneOf("", "", "https://", "http://", "HTTPS://", "//", "https:/") + m.oneOf("admin", "a@b", "") + ":" + password + "@" + host
}

// A secret is put in one place after another, and each command runs in each of its output formats. The seeds are fixed.
func TestNoSecretIsPrintedBack(t *testing.T) {
	t.Parallel()
	ca := testpki.NewCA(testpki.Spec{})
	server := testnode.NewServer(ca, ca.Server())
	defer server.Close()
	nodeCommands := []string{"status", "status -o json", "status -o prometheus", "status -o nagios", "run --dry-run", "run --unattended --dry-run -o json"}
	clusterCommands := []string{"cluster status", "cluster repair --dry-run -o json"}
	allCommands := slices.Concat(nodeCommands, clusterCommands)

	for seed := range uint64(6) {
		m := &secretMaker{Rand: rand.New(rand.NewPCG(seed, 0))}
		n := newProtectedNode(t)
		host := strings.TrimPrefix(server.URL, "https://")
		address := m.address(m.oneOf(host, "127.0.0.1:1", "127.0.0.1:port"))
		if seed == 0 { // the commonest mistake, which chance might leave out
			address = "admin:" + m.part("ghijkmnpqXYZ", 8) + "@127.0.0.1:1"
		}
		oneWord := strings.ReplaceAll(address, " ", "")
		glued := m.oneOf("--token", "-token", "--token-", "--token:", "--TOKEN", "--token-file", "--tokn", "--discovery-token", "token") + m.token() + m.oneOf("", "--dry-run", "=x")
		gluedPassword := m.oneOf("--password", "-password=", "--password ", "--token") + m.part("ghijkmnpqXYZ", 10)

		try := func(place string, commands []string, args ...string) {
			for _, command := range commands {
				where := []string{"--rootfs", n.Dir}
				if strings.HasPrefix(command, "cluster") {
					where = []string{"--kubeconfig", n.Path(testnode.KubeletConf)}
				}
				result := invoke(t.Context(), t, slices.Concat([]string{"kubeadm-finalize"}, strings.Fields(command), where, []string{"--timeout=5s"}, args)...)
				printed := strings.ToLower(result.stdout + result.stderr)
				if slices.ContainsFunc(m.parts, func(part string) bool { return strings.Contains(printed, strings.ToLower(part)) }) {
					t.Errorf("seed %d: with %s %q, %s prints\n%s", seed, place, args, command, printed)
				}
			}
		}
		inFile := func(commands []string, path, content string) {
			n.Write(path, []byte(content))
			try(path+" holding "+content[max(0, len(content)-80):], commands)
			n.Remove(path)
		}

		n.Embed(n.Mint(-testpki.Day, testpki.Year))
		for _, arg := range []string{glued, gluedPassword, oneWord, "--timeout=" + oneWord, "-o" + oneWord} {
			try("the argument", allCommands, arg)
			inFile(nodeCommands, install.SettingsFile, m.oneOf(bothArgs, runArgs, "export "+runArgs, "HTTPS_PROXY=", "")+strings.ReplaceAll(arg, "--password ", "--password"))
		}
		try("the flag", nodeCommands, "--api-server", address)
		try("the flag", nodeCommands[4:], "--set-server", address)
		try("the flag", clusterCommands, m.oneOf("--server", "--proxy-url"), address)
		inFile(nodeCommands, standingTokenFile, glued)
		n.Write("/etc/systemd/system/kubelet.service", []byte("[Service]\nEnvironmentFile=/etc/proxy\n"+
			"ExecStart=/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig="+testnode.KubeletConf+"\n"))
		inFile(nodeCommands, "/etc/proxy", "HTTPS_PROXY='"+address+"'")
		n.Remove("/etc/systemd/system/kubelet.service")

		before, after, _ := strings.Cut(string(n.Read(testnode.KubeletConf)), "server: ")
		own, after, _ := strings.Cut(after, "\n")
		for _, lines := range []string{"'" + address + "'", own + "\n    proxy-url: '" + address + "'"} {
			n.Write(testnode.KubeletConf, []byte(before+"server: "+lines+"\n"+after))
			try("a kubeconfig whose server is "+lines, allCommands)
		}
	}
}
