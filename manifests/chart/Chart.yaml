apiVersion: v2
name: kubeadm-finalize
description: An agent that reports on the certificates of each kubeadm node, and can repair the kubelet's client certificate
home: https://github.com/kubeadm-finalize/kubeadm-finalize
version: 0.1.0
kubeVersion: ">= 1.19.0-0"
