apiVersion: v1
kind: ServiceAccount
metadata:
  name: kubeadm-finalize-agent
---
# The agents take turns through Leases. All else they do as their own node.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubeadm-finalize-agent
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, create, update]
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
