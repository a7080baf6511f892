{{- /* The name does not depend on the release. The agent uses a port on each node, so a cluster can have only one release. */ -}}
{{- define "kubeadm-finalize.metadata" -}}
name: kubeadm-finalize-agent
namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- /* The node's directories that the agent can see. Each is mounted at the same path below /host. */ -}}
{{- define "kubeadm-finalize.directories" -}}
- {name: kubernetes, path: /etc/kubernetes, repairWrites: true}
- {name: machine-id, path: /etc/machine-id, type: File}
- {name: state, path: /var/lib/kubeadm-finalize, type: DirectoryOrCreate, repairWrites: true}
- {name: kubelet, path: /var/lib/kubelet, propagation: HostToContainer, repairWrites: true}
- {name: etc-systemd, path: /etc/systemd}
- {name: usr-systemd, path: /usr/lib/systemd}
- {name: lib-systemd, path: /lib/systemd}
- {name: runtime-units, path: /run/systemd/system}
- {name: default, path: /etc/default, type: DirectoryOrCreate}
- {name: sysconfig, path: /etc/sysconfig, type: DirectoryOrCreate}
- {name: usr-bin, path: /usr/bin}
- {name: usr-local, path: /usr/local}
- {name: proc, path: /proc}
{{- if .Values.repair.enabled }}
- {name: settings, path: /etc/kubeadm-finalize, type: DirectoryOrCreate}
- {name: systemd, path: /run/systemd}
{{- end }}
{{- range $i, $path := .Values.extraHostPaths }}
- {name: extra-{{ $i }}, path: {{ $path | quote }}, repairWrites: true}
{{- end }}
{{- end }}
