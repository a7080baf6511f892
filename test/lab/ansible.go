package lab

import (
	"os"
	"path/filepath"
)

// sshStandIn takes the last two of ssh's arguments, which are the host and the command.
const sshStandIn = `#!/usr/bin/env bash
exec "$LAB" exec "${*: -2:1}" sh -c "${*: -1}"
`

// Ansible runs a playbook of this repository from this machine. The inventory's hosts are the lab's nodes, and no other can be reached.
func (c *Cluster) Ansible(playbook, inventory string, flags ...string) Result {
	c.t.Helper()
	dir := c.t.TempDir()
	ssh, hosts := filepath.Join(dir, "ssh"), filepath.Join(dir, "inventory")
	check(c.t, os.WriteFile(ssh, []byte(sshStandIn), 0o755))
	check(c.t, os.WriteFile(hosts, []byte(inventory), 0o644))
	env := []string{
		"LAB=" + Repository(scriptPath), "LC_ALL=C.UTF-8", "ANSIBLE_HOME=" + dir, "ANSIBLE_SSH_EXECUTABLE=" + ssh, "ANSIBLE_PIPELINING=1",
		"ANSIBLE_REMOTE_USER=root", "ANSIBLE_PYTHON_INTERPRETER=/usr/bin/python3",
	}
	return command(c.t, env, "", "ansible-playbook", append(flags, "-i", hosts, Repository(playbook))...)
}
