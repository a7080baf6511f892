# Upgrades one node after another through the upgrade hook, and stops at the first node that fails. The inventory
# needs the groups control_plane and workers. The nodes need the kubeadm-finalize package and the new kubeadm.
# Add your own tasks to drain and uncordon each node.
#   ansible-playbook -i INVENTORY ansible-upgrade.yaml -e kubernetes_version=1.34.3 [--check]
- name: Upgrade the nodes
  hosts: control_plane:workers
  become: true
  gather_facts: false
  serial: 1
  max_fail_percentage: 0
  vars:
    upgrade_hook: /usr/share/kubeadm-finalize/hooks/upgrade
    kubeadm_flags: []
    install_kubelet: [apt-get, install, -y, --allow-change-held-packages, "kubelet={{ kubernetes_version }}-*"]
    kubeadm_command: "{{ ['apply', 'v' ~ kubernetes_version, '--yes'] if inventory_hostname == groups['control_plane'] | first else ['node'] }}"
  tasks:
    # A dry run of the repair succeeds even on a broken node. This task fails on such a node, and changes nothing.
    - name: Check that the node works
      ansible.builtin.command:
        argv: ["{{ kubeadm_finalize_path | default('kubeadm-finalize') }}", run, phase, preflight, --dry-run]
      when: ansible_check_mode
      check_mode: false
      changed_when: false

    - name: Repair the kubelet's client certificate, upgrade the node, and renew the certificate
      ansible.builtin.command:
        argv: "{{ [upgrade_hook] + kubeadm_command + kubeadm_flags + (['--dry-run'] if ansible_check_mode else []) + ['--'] + install_kubelet }}"
      # In check mode, run the command with --dry-run instead of skipping it.
      check_mode: false
      register: upgrade
      changed_when: true

    - name: Show the warnings
      ansible.builtin.debug:
        msg: "{{ warnings }}"
      vars:
        warnings: "{{ (upgrade.stderr_lines + upgrade.stdout_lines) | select('search', 'WARNING') | unique }}"
      when: warnings | length > 0
