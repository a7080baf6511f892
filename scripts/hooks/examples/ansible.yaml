# Run this after "kubeadm init" or "kubeadm join", on nodes that have kubeadm-finalize:
#   ansible-playbook -i INVENTORY ansible.yaml [--check]
- name: Finalize the kubelet's client certificate
  hosts: all
  become: true
  gather_facts: false
  # A repair may restart the kubelet, so the nodes go in batches. A failure stops the later batches.
  serial: [1, 25%]
  max_fail_percentage: 0
  tasks:
    - name: Run the kubelet-finalize phase
      ansible.builtin.command:
        argv:
          - "{{ kubeadm_finalize_path | default('kubeadm-finalize') }}"
          - init
          - phase
          - kubelet-finalize
          - all
          - --output=json
          - --dry-run={{ ansible_check_mode | lower }}
      # In check mode, run the command with --dry-run instead of skipping it.
      check_mode: false
      register: finalize
      changed_when: finalize.stdout != '' and (finalize.stdout | from_json).changed

    # A dry run of the repair succeeds even on a broken node. This task fails on such a node, and changes nothing.
    - name: Check that the node works
      ansible.builtin.command:
        argv: ["{{ kubeadm_finalize_path | default('kubeadm-finalize') }}", run, phase, preflight, --dry-run]
      when: ansible_check_mode
      check_mode: false
      changed_when: false
