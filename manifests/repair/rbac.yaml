apiVersion: v1
kind: ServiceAccount
metadata:
  name: kubeadm-finalize-agent
---
# The agents use Leases to take turns. For all other requests, each agent uses its kubelet's certificate.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubeadm-finalize-agent
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, create] # RBAC cannot limit these to a set of names
  # kubeadm-finalize-halt is not listed, because only an administrator may resume repairs after a failure.
  # To allow more than ten repairs at a time, add names.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [update]
    resourceNames:
      - kubeadm-finalize-repair-0
      - kubeadm-finalize-repair-1
      - kubeadm-finalize-repair-2
      - kubeadm-finalize-repair-3
      - kubeadm-finalize-repair-4
      - kubeadm-finalize-repair-5
      - kubeadm-finalize-repair-6
      - kubeadm-finalize-repair-7
      - kubeadm-finalize-repair-8
      - kubeadm-finalize-repair-9
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubeadm-finalize-agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kubeadm-finalize-agent
subjects:
  - kind: ServiceAccount
    name: kubeadm-finalize-agent
