{{- /* The name does not depend on the release: the agent has a port on each node, so a cluster has room for one. */ -}}
{{- define "kubeadm-finalize.metadata" -}}
name: kubeadm-finalize-agent
namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- /* The node's directories that the agent sees, each at the same path below /host. */ -}}
{{- define "kubeadm-finalize.directories" -}}
- {name: etc, path: /etc}
- {name: usr, path: /usr}
- {name: lib, path: /lib}
- {name: proc, path: /proc}
- {name: runtime-units, path: /run/systemd/system}
- {name: state, path: /var/lib/kubeadm-finalize, type: DirectoryOrCreate, repairWrites: true}
- {name: kubelet, path: /var/lib/kubelet, propagation: HostToContainer, repairWrites: true}
{{- if .Values.repair.enabled }}
- {name: kubernetes, path: /etc/kubernetes, repairWrites: true}
- {name: systemd, path: /run/systemd}
{{- end }}
{{- range $i, $path := .Values.extraHostPaths }}
- {name: extra-{{ $i }}, path: {{ $path | quote }}, repairWrites: true}
{{- end }}
{{- end }}
