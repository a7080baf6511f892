package kubeadmconfig

import (
	"testing"
)

func TestWithControllerManagerFlag(t *testing.T) {
	const header = "apiVersion: kubeadm.k8s.io/"
	for without, with := range map[string]string{
		"v1beta3\ncontrollerManager: {}\nfuture: 1\n":                                     "v1beta3\ncontrollerManager:\n  extraArgs:\n    cluster-signing-cert-file: /k\nfuture: 1\n",
		"v1beta3\ncontrollerManager:\n  extraArgs:\n    v: \"2\"\n":                       "v1beta3\ncontrollerManager:\n  extraArgs:\n    cluster-signing-cert-file: /k\n    v: \"2\"\n",
		"v1beta4\ncontrollerManager:\n  extraArgs:\n  - name: v\n    value: \"2\"\n":      "v1beta4\ncontrollerManager:\n  extraArgs:\n  - name: v\n    value: \"2\"\n  - name: cluster-signing-cert-file\n    value: /k\n",
		"v1beta4\ncontrollerManager:\n  extraVolumes:\n  - name: a\n    readOnly: true\n": "v1beta4\ncontrollerManager:\n  extraArgs:\n  - name: cluster-signing-cert-file\n    value: /k\n  extraVolumes:\n  - name: a\n    readOnly: true\n",
	} {
		for _, step := range [][3]string{{without, "/k", with}, {with, "/k", with}, {with, "", without}, {without + "# stays\n", "", without + "# stays\n"}} {
			if got, err := WithControllerManagerFlag(header+step[0], "cluster-signing-cert-file", step[1]); err != nil || got != header+step[2] {
				t.Errorf("%q with %q gives %q, %v", step[0], step[1], got, err)
			}
		}
	}
	if _, err := WithControllerManagerFlag("", "v", "2"); err == nil {
		t.Error("an empty configuration is taken")
	}
}

func TestWithAPIServerNames(t *testing.T) {
	for before, after := range map[string]string{
		"future: 1\n": "apiServer:\n  certSANs:\n  - a.test\n  - ::1\nfuture: 1\n",
		"apiServer: {certSANs: [b], future: 1}\n":  "apiServer:\n  certSANs:\n  - b\n  - a.test\n  - ::1\n  future: 1\n",
		"apiServer: {certSANs: [A.test, '::1']}\n": "apiServer: {certSANs: [A.test, '::1']}\n",
	} {
		if got, err := WithAPIServerNames(before, []string{"a.test", "::1"}); err != nil || got != after {
			t.Errorf("%q gives %q, %v", before, got, err)
		}
	}
	if _, err := WithAPIServerNames("apiServer: {certSANs: {a: b}}", []string{"a.test"}); err == nil {
		t.Error("a field that is not a list is overwritten")
	}
}
