# Recovers many expired workers with one short-lived token. The inventory needs the groups
# control_plane and workers, and the workers need kubeadm-finalize:
#   ansible-playbook -i INVENTORY ansible-recover.yaml [--check]
# With --check it creates no token, and fails on the workers that do not work.
- name: Recover workers whose certificates have expired
  hosts: workers
  become: true
  gather_facts: false
  vars:
    token_host: "{{ groups['control_plane'] | first }}"
    token_ttl: 15m
  tasks:
    - name: Check that the node works
      ansible.builtin.command:
        argv: ["{{ kubeadm_finalize_path | default('kubeadm-finalize') }}", run, phase, preflight, --dry-run]
      when: ansible_check_mode
      check_mode: false
      changed_when: false

    - name: Stop here in check mode
      ansible.builtin.meta: end_play
      when: ansible_check_mode

    - name: Create a bootstrap token
      ansible.builtin.command:
        argv: [kubeadm, token, create, --ttl, "{{ token_ttl }}", --description, recovery of expired workers]
      delegate_to: "{{ token_host }}"
      run_once: true
      register: token
      no_log: true

    # The token is passed on standard input, so it appears in no file or process list. A healthy worker does not use it.
    - name: Repair the kubelet's client certificate
      ansible.builtin.command:
        argv: ["{{ kubeadm_finalize_path | default('kubeadm-finalize') }}", run, --token-file=-, --output=json]
        stdin: "{{ token.stdout }}"
      register: finalize
      changed_when: finalize.stdout | default('') != '' and (finalize.stdout | from_json).changed
      # The token must be deleted even if a worker fails, so the last task reports the failures.
      failed_when: false
      ignore_unreachable: true
      no_log: true

    - name: Delete the token
      ansible.builtin.command:
        argv: [kubeadm, token, delete, "{{ token.stdout.split('.') | first }}"]
      delegate_to: "{{ token_host }}"
      run_once: true

    - name: Report the workers that have not recovered
      ansible.builtin.fail:
        msg: "{{ finalize.stderr | default('', true) or finalize.msg | default('the host is unreachable') }}"
      when: finalize.rc | default(1) != 0
