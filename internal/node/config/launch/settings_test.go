package launch

import (
	"maps"
	"testing"
)

// withDropIns turns --config-dir on, for files below /conf.d.
func withDropIns(more files) files {
	all := files{defaultsFile: extraArgs("--config-dir=/conf.d")}
	maps.Copy(all, more)
	return all
}

func TestRotation(t *testing.T) {
	const flagOff = "--rotate-certificates=false"
	for name, tc := range map[string]struct {
		files    files
		on       bool
		source   string
		nearMiss string
	}{
		"key absent":     {files{kubeadmConfig: header}, false, "default", ""},
		"key false":      {files{kubeadmConfig: rotationOff}, false, kubeadmConfig, ""},
		"YAML 1.1":       {files{kubeadmConfig: header + "rotateCertificates: yes\n"}, true, kubeadmConfig, ""},
		"repeated key":   {files{kubeadmConfig: rotationOff + "rotateCertificates: true\n"}, true, kubeadmConfig, ""},
		"unknown key":    {files{kubeadmConfig: rotationOn + "future: 1\n"}, true, kubeadmConfig, ""},
		"two documents":  {files{kubeadmConfig: header + "---\n" + rotationOn}, false, "default", ""},
		"BOM and CRLF":   {files{kubeadmConfig: "\ufeff" + header + "rotateCertificates: true\r\n"}, true, kubeadmConfig, ""},
		"wrong case":     {files{kubeadmConfig: header + "RotateCertificates: true\n"}, false, "default", `"RotateCertificates" in ` + kubeadmConfig},
		"singular":       {files{kubeadmConfig: header + "rotateCertificate: true\n"}, false, "default", `"rotateCertificate"`},
		"indented":       {files{kubeadmConfig: header + "logging:\n  rotateCertificates: true\n"}, false, "default", "indented"},
		"gate in a file": {files{kubeadmConfig: rotationOn + "featureGates: {" + rotationGate + ": false}\n"}, false, kubeadmConfig, ""},

		"flag beats file": {files{defaultsFile: extraArgs(flagOff)}, false, flagOff + " in " + defaultsFile, ""},
		"last flag wins":  {files{defaultsFile: extraArgs(flagOff + " --rotate_certificates")}, true, "--rotate-certificates=true in " + defaultsFile, ""},
		"flag as a value": {files{defaultsFile: extraArgs("--provider-id " + flagOff)}, true, kubeadmConfig, ""},
		"gate in a flag": {files{defaultsFile: extraArgs("--feature-gates=" + rotationGate + "=false --feature-gates=A=true")},
			false, "--feature-gates=" + rotationGate + "=false in " + defaultsFile, ""},
		"flag in a unit": {files{defaultsFile: removed, override: "[Service]\nEnvironment=" + extraArgs(flagOff)}, false, flagOff + " in " + override, ""},
		"flag for every unit": {files{defaultsFile: removed, "/etc/systemd/system.conf": "[Manager]\nDefaultEnvironment=" + extraArgs(flagOff)},
			false, flagOff + " in /etc/systemd/system.conf", ""},
		"file beats unit":  {files{override: "[Service]\nEnvironment=" + extraArgs(flagOff)}, true, kubeadmConfig, "set again in " + defaultsFile},
		"unquoted in unit": {files{override: "[Service]\nEnvironment=" + extraArgs("--v=2 "+flagOff)}, true, kubeadmConfig, "needs quotes"},
		"no section":       {files{override: "Environment=" + extraArgs(flagOff)}, true, kubeadmConfig, "[Service]"},
		"export":           {files{defaultsFile: "export " + extraArgs(flagOff)}, true, kubeadmConfig, "export"},
		"BOM in variables": {files{defaultsFile: "\ufeff" + extraArgs(flagOff)}, true, kubeadmConfig, "byte order mark"},
		"misspelt name":    {files{defaultsFile: "KUBELET_EXTRA_ARG=" + flagOff}, true, kubeadmConfig, "does not expand $KUBELET_EXTRA_ARG"},
		"not text":         {files{defaultsFile: extraArgs(flagOff) + "\x00"}, true, kubeadmConfig, "skips the whole file"},
		"in one word": {files{defaultsFile: extraArgs("'\"--provider-id=x " + flagOff + "\"'")},
			true, kubeadmConfig, "inside another flag's value"},

		"drop-in false":    {withDropIns(files{"/conf.d/a.conf": rotationOff}), false, "/conf.d/a.conf", ""},
		"drop-in silent":   {withDropIns(files{"/conf.d/a.conf": header + "maxPods: 9\n"}), true, kubeadmConfig, ""},
		"drop-in null":     {withDropIns(files{"/conf.d/a.conf": header + "rotateCertificates: null\n"}), false, "/conf.d/a.conf", ""},
		"drop-in order":    {withDropIns(files{"/conf.d/10.conf": rotationOn, "/conf.d/9.conf": rotationOff}), false, "/conf.d/9.conf", ""},
		"depth first":      {withDropIns(files{"/conf.d/a/z.conf": rotationOn, "/conf.d/a-b.conf": rotationOff}), false, "/conf.d/a-b.conf", ""},
		"wrong ending":     {withDropIns(files{"/conf.d/a.yaml": rotationOff}), true, kubeadmConfig, "/conf.d/a.yaml"},
		"linked directory": {withDropIns(files{"/conf.d": "-> real", "/real/a.conf": rotationOff}), true, kubeadmConfig, "a link"},
		"linked directory with a slash": {files{defaultsFile: extraArgs("--config-dir=/conf.d/"), "/conf.d": "-> real", "/real/a.conf": rotationOff},
			false, "/conf.d/a.conf", ""},
		"drop-in in any case": {withDropIns(files{kubeadmConfig: rotationOff, "/conf.d/a.conf": header + "RotateCertificates: true\n"}),
			true, "/conf.d/a.conf", ""},
		"spellings compete": {withDropIns(files{"/conf.d/a.conf": header + "RotateCertificates: false\n"}), true, kubeadmConfig, "is overridden by"},
		"flag beats drop-in": {files{defaultsFile: extraArgs("--config-dir /conf.d " + flagOff), "/conf.d/a.conf": rotationOn},
			false, flagOff + " in " + defaultsFile, ""},
	} {
		t.Run(name, func(t *testing.T) {
			got := mustRead(t, layout(t, "deb", tc.files))
			if got.Rotation != tc.on || got.RotationSource != tc.source {
				t.Errorf("rotation is %v by %q, want %v by %q", got.Rotation, got.RotationSource, tc.on, tc.source)
			}
			wantWarning(t, got, NearMiss, tc.nearMiss)
		})
	}
}

func TestRelativePaths(t *testing.T) {
	got := mustRead(t, layout(t, "deb", files{
		override:                 "[Service]\nWorkingDirectory=/link\n",
		"/link":                  "-> /srv/work",
		defaultsFile:             extraArgs("--config=etc/config --config-dir=d --cert-dir=../pki --kubeconfig=kc --root-dir=/data"),
		"/srv/work/etc/config":   header + "staticPodPath: pods\n",
		"/srv/work/d/serve.conf": header + "tlsCertFile: serve.crt\n",
	}))
	for _, pair := range [][2]string{
		{got.CertDir, "/srv/pki"}, {got.Kubeconfig, "/srv/work/kc"}, {got.StaticPodPath, "/srv/work/etc/pods"}, {got.ServingCertFile, "/srv/work/serve.crt"},
	} {
		if pair[0] != pair[1] {
			t.Errorf("got %s, want %s", pair[0], pair[1])
		}
	}
}

func TestNodeName(t *testing.T) {
	for want, changes := range map[string]files{
		"":           {"/etc/hostname": removed}, // never this machine's
		"a.example":  {"/etc/hostname": "# a comment\r\n\r\n A.Example\r\n"},
		"upper":      {defaultsFile: extraArgs("--hostname_override UPPER")},
		"node-1":     {defaultsFile: extraArgs("--hostname-override=x --hostname-override=")},
		"node-1.lan": {defaultsFile: removed, override: "[Service]\nEnvironment=" + extraArgs("--hostname-override=%H.lan")},
	} {
		if got := mustRead(t, layout(t, "deb", changes)).NodeName; got != want {
			t.Errorf("got %q, want %q, from %q", got, want, changes)
		}
	}
}
