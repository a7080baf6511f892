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

// standIn logs its call, and exits with $CODE the first $TIMES times that the call starts with $FAIL; a last "$" stands for its end.
// Asked for JSON, it prints $DRY_RUN as the field dryRun.
const standIn = `#!/bin/sh
call=${0##*/}
for arg; do call="$call $(printf %s "$arg" | tr ' ' _)"; done
echo "$call" >>"$CALLS"
case $call in *"-o json") printf '{\n  "dryRun": %s,\n  "changed": false\n}\n' "${DRY_RUN:-false}" ;; esac
case $call\$ in "${FAIL:-none}"*) [ "$(grep -c "^$FAIL" "$CALLS")" -gt "${TIMES:-9}" ] || exit "$CODE" ;; esac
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

	for name, test := range map[string]struct {
		args, env, calls []string
		exit             int
	}{
		"init":          {args: []string{"post-init", "--config", "a b"}, calls: []string{phase + " --config a_b"}},
		"init fails":    {args: []string{"post-init"}, env: []string{"FAIL=kubeadm", "CODE=1"}, calls: []string{phase}, exit: 1},
		"proven late":   {args: []string{"post-init"}, env: []string{"FAIL=kubeadm", "CODE=3", "TIMES=1"}, calls: []string{phase, "sleep 5", phase}},
		"never proven":  {args: []string{"post-init"}, env: []string{"FAIL=kubeadm", "CODE=3"}, calls: []string{phase, "sleep 5", phase, "sleep 15", phase, "sleep 30", phase}, exit: 3},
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
			calls: []string{check, repair + " --dry-run", "kubeadm upgrade node --dry-run", "kubeadm-finalize upgrade node --dry-run"},
		},
		"dry run by configuration": {
			args: configured, env: []string{"DRY_RUN=true"},
			calls: []string{ask, repair + " --dry-run", "kubeadm upgrade node --config=c --dry-run", "kubeadm-finalize upgrade node --config=c --dry-run"},
		},
		"the flag wins over the configuration": {
			args: []string{"upgrade", "node", "--config=c", "--dry-run=false"}, env: []string{"DRY_RUN=true"},
			calls: slices.Concat([]string{ask, repair, "kubeadm upgrade node --config=c --dry-run=false"},
				restart, []string{"kubeadm-finalize upgrade node --config=c --dry-run=false"}),
		},
		"unreadable configuration": {args: configured, env: []string{"FAIL=" + ask, "CODE=1"}, calls: []string{ask}, exit: 1},
		"no answer":                {args: configured, env: []string{"DRY_RUN=null"}, calls: []string{ask}, exit: 1},
		"flags": {
			args: []string{"upgrade", "apply", "v1.34.3", "-y", "--config", "a b", "--certificate-renewal=false"},
			env:  []string{"KUBEADM_FINALIZE_ARGS=--timeout 5m"},
			calls: slices.Concat([]string{
				"kubeadm-finalize upgrade apply phase preflight --timeout 5m --config=a_b --certificate-renewal=false" + inert,
				repair + " --timeout 5m", "kubeadm upgrade apply v1.34.3 -y --config a_b --certificate-renewal=false",
			}, restart, []string{"kubeadm-finalize upgrade apply --timeout 5m --config=a_b --certificate-renewal=false"}),
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for _, program := range []string{"kubeadm-finalize", "kubeadm", "systemctl", "apt-get", "sleep"} {
				if err := os.WriteFile(filepath.Join(dir, program), []byte(standIn), 0o755); err != nil {
					t.Fatal(err)
				}
			}
			log := filepath.Join(dir, "calls")
			cmd := exec.CommandContext(t.Context(), "../../scripts/hooks/"+test.args[0], test.args[1:]...)
			cmd.Env = append([]string{"PATH=" + dir + ":/usr/bin:/bin", "CALLS=" + log}, test.env...)
			output, err := cmd.CombinedOutput()
			calls, _ := os.ReadFile(log)
			if got := strings.TrimSpace(string(calls)); got != strings.Join(test.calls, "\n") || cmd.ProcessState.ExitCode() != test.exit {
				t.Errorf("want exit %d after %q\ngot %v after\n%s\noutput:\n%s", test.exit, test.calls, err, got, output)
			}
		})
	}
}
