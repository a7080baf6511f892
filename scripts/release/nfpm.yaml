# scripts/release/package sets the variables, and runs nfpm in the directory where it has laid out the files.
name: kubeadm-finalize
arch: ${ARCH}
version: ${PACKAGE_VERSION}
section: admin
maintainer: The kubeadm-finalize Authors
homepage: https://github.com/kubeadm-finalize/kubeadm-finalize
license: Apache-2.0
description: |-
  Repair kubelet client certificates on kubeadm nodes
  Installing it changes no credential and enables no unit.
contents:
  - {src: usr, dst: /usr, type: tree}
  - {src: usr/share/doc/kubeadm-finalize/NOTICE, dst: /usr/share/doc/kubeadm-finalize/copyright, packager: deb}
scripts:
  postinstall: postinstall
  preremove: preremove
rpm:
  buildhost: localhost
