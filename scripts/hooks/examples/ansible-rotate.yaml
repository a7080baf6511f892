# Rotates the CAs of a whole cluster. The inventory needs the groups control_plane and workers.
# Read docs/ca-rotate.md first, because this play confirms for you what that page lists:
#   ansible-playbook -i INVENTORY ansible-rotate.yaml [-e after_leak=true] [-e leave_behind=NODE,NODE]
# You can run it again after an interruption. With --check it only shows what the first stage would do.
- name: Rotate the CAs
  hosts: control_plane:workers
  become: true
  gather_facts: false
  any_errors_fatal: true
  vars:
    tool: "{{ kubeadm_finalize_path | default('kubeadm-finalize') }}"
    first: "{{ groups['control_plane'] | first }}"
    on_control_plane: "{{ inventory_hostname in groups['control_plane'] }}"
    keys_file: /root/ca-rotation.pem
    shared_flags: "{{ ['--confirm'] + (['--leave-behind', leave_behind] if leave_behind | default('') else []) }}"
    # The most that the stages may take together, in seconds.
    time_limit: 14400
  tasks:
    # A worker that is off does not hold the rotation up.
    - name: Check that the workers will follow by themselves
      ansible.builtin.command:
        argv: [systemctl, is-active, kubeadm-finalize.timer]
      when: not on_control_plane | bool
      register: timer
      check_mode: false
      changed_when: false
      ignore_unreachable: true

    - name: Create the new keys on the first control-plane node
      ansible.builtin.command:
        argv: >-
          {{ [tool, 'ca', 'rotate', 'start', '--out', keys_file, '--until', 'prepare'] + shared_flags
             + (['--after-leak'] if after_leak | default(false) | bool else []) + (['--dry-run'] if ansible_check_mode else []) }}
      when: inventory_hostname == first
      register: started
      check_mode: false

    - name: Show what the rotation will do
      ansible.builtin.debug:
        var: started.stdout_lines
      when: inventory_hostname == first

    - name: Stop here in check mode
      ansible.builtin.meta: end_play
      when: ansible_check_mode

    # The file is gone if the first node has finished in an earlier play.
    - name: Read the new keys
      ansible.builtin.slurp:
        src: "{{ keys_file }}"
      when: inventory_hostname == first
      register: new_keys
      failed_when: false
      no_log: true

    # The keys are passed on standard input, so they are in no other file and in no process list.
    - name: Give the new keys to the other control-plane nodes
      ansible.builtin.command:
        argv: "{{ [tool, 'ca', 'rotate', 'start', '--from', '-', '--until', 'prepare'] + shared_flags }}"
        stdin: "{{ hostvars[first].new_keys.content | b64decode }}"
      when: on_control_plane | bool and inventory_hostname != first and hostvars[first].new_keys.content is defined
      register: given
      failed_when: false
      no_log: true

    - name: Report a control-plane node that has not taken the keys
      ansible.builtin.fail:
        msg: "{{ given.stderr }}"
      when: given.rc | default(0) != 0

    # A worker that has seen the rotation looks again every minute.
    - name: Let the workers see the rotation
      ansible.builtin.command:
        argv: ["{{ tool }}", run, --unattended]
      when: not on_control_plane | bool and timer is reachable

    # The commands wait for each other, so all of them must run at the same time.
    - name: Go through the stages
      ansible.builtin.command:
        argv: "{{ [tool, 'ca', 'rotate', 'next', '--until', 'finish'] + shared_flags }}"
      when: on_control_plane | bool
      async: "{{ time_limit }}"
      poll: 0
      register: stages

    - name: Wait for the last stage
      ansible.builtin.async_status:
        jid: "{{ stages.ansible_job_id }}"
      when: on_control_plane | bool
      register: result
      until: result.finished
      retries: "{{ time_limit | int // 5 }}"
      delay: 5

    - name: Let the workers drop the old CA
      ansible.builtin.command:
        argv: ["{{ tool }}", run, --unattended]
      when: not on_control_plane | bool and timer is reachable

    - name: Show the closing report
      ansible.builtin.debug:
        msg: "{{ (result.stdout.split('has done the stage \"finish\"') | last).strip().splitlines() }}"
      when: inventory_hostname == first
