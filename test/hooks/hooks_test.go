// Package hooks tests the order and exit codes of scripts/hooks, with stand-ins for the programs that they call.
package hooks

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// standIn logs its call, and exits with $CODE if the call starts with $FAIL; a last "$" stands for its end.
// When it fails it prints $ERROR. Asked for JSON, it prints $DRY_RUN as the field dryRun, $CHANGES as a changed path,
// and a warning. It logs the content of a --config that is a file descriptor.
const standIn = `#!/bin/sh
call=${0##*/}
for arg; do
	case $arg in --config=/dev/fd/*) arg="--config=<$(cat "${arg#*=}")>" ;; esac
	call="$call $(printf %s "$arg" | tr ' ' _)"
done
echo "$call" >>"$CALLS"
case $call in *"-o json") printf '{\n  "dryRun": %s,\n  "path": "%s"\n}\n' "${DRY_RUN:-false}" "${CHANGES:-}" ;; esac
case $call in *"phase preflight"*) echo "[preflight] WARNING: rotation" >&2 ;; esac
case $call\$ in "${FAIL:-none}"*) echo "${ERROR:-}" >&2 && exit "$CODE" ;; esac
`

func TestHooks(t *testing.T) {
	const (
		phase  = "kubeadm-finalize init phase kubelet-finalize all"
		repair = "kubeadm-finalize run"
		inert  = " --offline --renew-control-plane=false --token-file= --certificate= -o json"
	)
	restart := []string{"systemctl daemon-reload", "systemctl restart kubelet"}
	check := "kubeadm-finalize upgrade node phase preflight" + inert
	node := slices.Concat([]string{check, repair, "kubeadm upgrade node", "apt-get install a_b"}, restart, []string{"kubeadm-finalize upgrade node"})
	upgradeNode := []string{"upgrade", "node", "--", "apt-get", "install", "a b"}
	configured := []string{"upgrade", "node", "--config=c", "--", "apt-get"}
	ask := "kubeadm-finalize upgrade node phase preflight --config=c" + inert
	const kubeletConf = "/etc/kubernetes/kubelet.conf"
	rehearse := []string{"upgrade", "node", "--dry-run", "--kubeconfig=" + kubeletConf}
	rehearsal := []string{check, repair + " --dry-run -o json", "kubeadm " + strings.Join(rehearse, " "), "kubeadm-finalize upgrade node --dry-run"}
	kubeadmFails := func(message, repaired string) []string {
		return []string{"FAIL=kubeadm upgrade", "CODE=1", "ERROR=" + message, "CHANGES=" + repaired}
	}
	piped := slices.Concat([]string{"kubeadm-finalize upgrade node phase preflight --config=<piped>" + inert, repair, "kubeadm upgrade node --config=<piped>"},
		restart, []string{"kubeadm-finalize upgrade node --config=<piped>"})

	for name, test := range map[string]struct {
		args, env, calls []string
		exit             int
	}{
		"init":          {args: []string{"post-init", "--config", "a b"}, calls: []string{phase + " --config a_b"}},
		"init fails":    {args: []string{"post-init"}, env: []string{"FAIL=kubeadm", "CODE=1"}, calls: []string{phase}, exit: 1},
		"not proven":    {args: []string{"post-init"}, env: []string{"FAIL=kubeadm", "CODE=3"}, calls: []string{phase}, exit: 3},
		"node":          {args: upgradeNode, calls: node},
		"repair fails":  {args: upgradeNode, env: []string{"FAIL=" + repair, "CODE=3"}, calls: node[:2], exit: 3},
		"kubeadm fails": {args: upgradeNode, env: []string{"FAIL=kubeadm upgrade", "CODE=1"}, calls: node[:3], exit: 1},
		"install fails": {args: upgradeNode, env: []string{"FAIL=apt-get", "CODE=100"}, calls: node[:4], exit: 100},
		"renewal fails": {args: upgradeNode, env: []string{"FAIL=kubeadm-finalize upgrade node$", "CODE=1"}, calls: node, exit: 1},
		"mid-rotation":  {args: upgradeNode, env: []string{"FAIL=" + check, "CODE=1"}, calls: node[:1], exit: 1},
		"no command":    {args: []string{"upgrade"}, exit: 1},
		"plan":          {args: []string{"upgrade", "plan"}, exit: 1},
		"help":          {args: []string{"upgrade", "node", "--help"}},
		"another root":  {args: []string{"upgrade", "node", "--rootfs=/mnt"}, exit: 1},
		"dry run": {
			args:  []string{"upgrade", "node", "--dry-run", "--", "apt-get"},
			calls: []string{check, repair + " --dry-run -o json", "kubeadm upgrade node --dry-run", "kubeadm-finalize upgrade node --dry-run"},
		},
		"dry run by configuration": {
			args: configured, env: []string{"DRY_RUN=true"},
			calls: []string{ask, repair + " --dry-run -o json", "kubeadm upgrade node --config=c --dry-run", "kubeadm-finalize upgrade node --config=c --dry-run"},
		},
		"the flag wins over the configuration": {
			args: []string{"upgrade", "node", "--config=c", "--dry-run=false"}, env: []string{"DRY_RUN=true"},
			calls: slices.Concat([]string{ask, repair, "kubeadm upgrade node --dry-run=false --config=c"},
				restart, []string{"kubeadm-finalize upgrade node --config=c --dry-run=false"}),
		},
		"dry run before the repair of kubelet.conf": {args: rehearse, env: kubeadmFails("Unauthorized", kubeletConf), calls: rehearsal},
		"dry run before the repair of the store":    {args: rehearse, env: kubeadmFails("Unauthorized", "/pki/kubelet-client-current.pem"), calls: rehearsal},
		"dry run with another failure":              {args: rehearse, env: kubeadmFails("unknown flag", kubeletConf), calls: rehearsal[:3], exit: 1},
		"dry run without the API server": {
			args: rehearse, env: kubeadmFails("no client from "+kubeletConf+": connection refused", kubeletConf), calls: rehearsal[:3], exit: 1,
		},
		"dry run with an expired API server": {
			args: rehearse, env: kubeadmFails("tls: failed to verify certificate: x509: certificate has expired", kubeletConf), calls: rehearsal[:3], exit: 1,
		},
		"dry run with another repair":     {args: rehearse, env: kubeadmFails("Unauthorized", "/etc/kubernetes/pki/ca.crt"), calls: rehearsal[:3], exit: 1},
		"dry run of a repair that fails":  {args: rehearse, env: []string{"FAIL=" + repair, "CODE=1"}, calls: rehearsal[:2], exit: 1},
		"configuration on standard input": {args: []string{"upgrade", "node", "--config", "/dev/stdin"}, calls: piped},
		"configuration from a pipe":       {args: []string{"upgrade", "node", "--config=/dev/fd/3"}, calls: piped},
		"no configuration":                {args: []string{"upgrade", "node", "--config"}, exit: 1},
		"unreadable configuration":        {args: configured, env: []string{"FAIL=" + ask, "CODE=1"}, calls: []string{ask}, exit: 1},
		"no answer":                       {args: configured, env: []string{"DRY_RUN=null"}, calls: []string{ask}, exit: 1},
		"flags": {
			args: []string{"upgrade", "apply", "v1.34.3", "-y", "--config", "a b", "--certificate-renewal=false"},
			env:  []string{"KUBEADM_FINALIZE_ARGS=--timeout 5m"},
			calls: slices.Concat([]string{
				"kubeadm-finalize upgrade apply phase preflight --timeout 5m --certificate-renewal=false --config=a_b" + inert,
				repair + " --timeout 5m", "kubeadm upgrade apply v1.34.3 -y --certificate-renewal=false --config=a_b",
			}, restart, []string{"kubeadm-finalize upgrade apply --timeout 5m --certificate-renewal=false --config=a_b"}),
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for _, program := range []string{"kubeadm-finalize", "kubeadm", "systemctl", "apt-get"} {
				if err := os.WriteFile(filepath.Join(dir, program), []byte(standIn), 0o755); err != nil {
					t.Fatal(err)
				}
			}
			log := filepath.Join(dir, "calls")
			cmd := exec.CommandContext(t.Context(), "../../scripts/hooks/"+test.args[0], test.args[1:]...)
			cmd.Env = append([]string{"PATH=" + dir + ":/usr/bin:/bin", "CALLS=" + log}, test.env...)
			cmd.Stdin, cmd.ExtraFiles = strings.NewReader("piped"), []*os.File{pipeWith(t, "piped")}
			output, err := cmd.CombinedOutput()
			calls, _ := os.ReadFile(log)
			if got := strings.TrimSpace(string(calls)); got != strings.Join(test.calls, "\n") || cmd.ProcessState.ExitCode() != test.exit {
				t.Errorf("want exit %d after %q\ngot %v after\n%s\noutput:\n%s", test.exit, test.calls, err, got, output)
			}
			if strings.Contains(string(calls), "phase preflight") && !strings.Contains(string(output), "[preflight] WARNING") {
				t.Errorf("the preflight phase's warning is not shown in:\n%s", output)
			}
		})
	}
}

// pipeWith returns the reading end of a pipe that holds text.
func pipeWith(t *testing.T, text string) *os.File {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { reader.Close() })
	defer writer.Close()
	if _, err := writer.WriteString(text); err != nil {
		t.Fatal(err)
	}
	return reader
}
