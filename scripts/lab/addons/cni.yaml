---
# Stands in for the installer of a network plugin. It copies its token and the CA to the node once, when it starts.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: lab-cni, namespace: kube-system}
spec:
  selector: {matchLabels: {app: lab-cni}}
  template:
    metadata: {labels: {app: lab-cni}}
    spec:
      serviceAccountName: lab-cni
      hostNetwork: true
      terminationGracePeriodSeconds: 0
      tolerations: [{operator: Exists}]
      containers:
      - name: install
        image: lab.invalid/busybox:1
        args:
        - |
          cd /var/run/secrets/kubernetes.io/serviceaccount
          busybox cp -L ca.crt /host/
          echo "Authorization: Bearer $(busybox cat token)" >/host/header
          exec busybox sleep 2147483647
        volumeMounts: [{name: host, mountPath: /host}]
      volumes: [{name: host, hostPath: {path: /etc/cni/lab, type: DirectoryOrCreate}}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: lab-cni, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: lab-cni}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, name: lab-cni, namespace: kube-system}]
