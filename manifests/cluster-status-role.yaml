# The permissions that "kubeadm-finalize cluster status" needs. Bind this role to the user who runs the command.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubeadm-finalize:cluster-status
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # The ClusterRole named below stores the label selector that says which workers get a recovery token.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: ["kubeadm-finalize:recovering"]
    verbs: [get]
  # These show whether nodes that join, kube-proxy and pods can reach the API servers. They hold no secret.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-info, kube-proxy, kube-root-ca.crt, kubeadm-config]
    verbs: [get]
  - apiGroups: [""]
    resources: [endpoints]
    resourceNames: [kubernetes]
    verbs: [get]
  - nonResourceURLs: [/openid/v1/jwks]
    verbs: [get]
  # These show whether the admission policy that limits the recovery tokens is in place.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [kubeadm-finalize-recovering]
    verbs: [get]
