package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

const secret = "abcdef.0123456789abcdef"

func many(count int, pattern, content string) files {
	all := files{}
	for i := range count {
		all[fmt.Sprintf(pattern, i)] = content
	}
	return all
}

func aliasBomb() string {
	text := header + "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 9 {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	return text
}

func TestRefusals(t *testing.T) {
	const reset = "[Service]\nExecStart=\nExecStart="
	huge := strings.Repeat("#", 1<<20+1)
	for name, tc := range map[string]struct {
		files files
		want  []string
	}{
		"boolean after a space": {files{defaultsFile: extraArgs("--rotate-certificates false")}, []string{defaultsFile, "--rotate-certificates=false"}},
		"not a boolean":         {files{defaultsFile: extraArgs("--rotate-certificates=" + secret)}, []string{defaultsFile, "neither true nor false"}},
		"misspelt flag":         {files{defaultsFile: extraArgs("--rotateCertificates")}, []string{defaultsFile, "should probably be --rotate-certificates"}},
		"one dash":              {files{defaultsFile: extraArgs("-rotate-certificates")}, []string{defaultsFile, "two dashes"}},
		"no value":              {files{defaultsFile: extraArgs("--cert-dir")}, []string{defaultsFile, "has no value"}},
		"stray argument":        {files{defaultsFile: extraArgs("--v=2 " + secret)}, []string{defaultsFile, "after --v"}},
		"comment after a value": {files{defaultsFile: extraArgs(`"--rotate-certificates=false" # why`)}, []string{defaultsFile, "begins a comment only"}},
		"blank name":            {files{defaultsFile: extraArgs(`--hostname-override=" "`)}, []string{defaultsFile, "blank"}},
		"empty braces":          {files{override: reset + "/usr/bin/kubelet ${UNSET}\n"}, []string{override, "empty argument"}},

		"no reset":          {files{override: "[Service]\nExecStart=/usr/bin/kubelet\n"}, []string{override, "second command"}},
		"no command":        {files{override: reset + "\n"}, []string{"no ExecStart="}},
		"open quote":        {files{unitFile: "[Service]\nExecStart=/usr/bin/kubelet \"\n"}, []string{unitFile + ", line 2", "quote"}},
		"masked":            {files{"/etc/systemd/system/kubelet.service": "-> /dev/null"}, []string{"systemctl unmask"}},
		"own root":          {files{override: "[Service]\nRootDirectory=/jail\n"}, []string{"root directory", "--kubelet-config"}},
		"required file":     {files{override: "[Service]\nEnvironmentFile=/gone\n"}, []string{"/gone"}},
		"running specifier": {files{override: reset + "/usr/bin/kubelet --cert-dir=/%b\n"}, []string{"--cert-dir", "specifier"}},

		"empty config":         {files{kubeadmConfig: ""}, []string{kubeadmConfig, "empty"}},
		"kubeconfig":           {files{kubeadmConfig: "apiVersion: v1\nkind: Config\ntoken: " + secret}, []string{kubeadmConfig, "KubeletConfiguration"}},
		"no kind":              {files{kubeadmConfig: "token: " + secret}, []string{kubeadmConfig, "KubeletConfiguration"}},
		"wrong type":           {files{kubeadmConfig: header + "rotateCertificates: " + secret}, []string{kubeadmConfig, "rotateCertificates"}},
		"bad duration":         {files{kubeadmConfig: header + "syncFrequency: " + secret}, []string{kubeadmConfig}},
		"bad YAML":             {files{kubeadmConfig: header + "\ta: " + secret}, []string{kubeadmConfig, "line"}},
		"bad JSON":             {files{kubeadmConfig: "{\n\"a\": " + secret}, []string{kubeadmConfig, "line 2 is not valid JSON"}},
		"JSON's number":        {files{kubeadmConfig: `{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "maxPods": 1.0}`}, []string{"maxPods", "int32"}},
		"looping config":       {files{kubeadmConfig: "-> config.yaml"}, []string{kubeadmConfig}},
		"no drop-in directory": {withDropIns(nil), []string{"/conf.d", "missing"}},
		"empty drop-in":        {withDropIns(files{"/conf.d/a.conf": ""}), []string{"/conf.d/a.conf", "empty"}},
		"dangling drop-in":     {withDropIns(files{"/conf.d/a.conf": "-> gone"}), []string{"/conf.d/a.conf"}},
		"drop-in has no kind":  {withDropIns(files{"/conf.d/a.conf": "rotateCertificates: true"}), []string{"/conf.d/a.conf", "kind"}},
		"drop-in repeats":      {withDropIns(files{"/conf.d/a.conf": rotationOn + "rotateCertificates: true"}), []string{"/conf.d/a.conf", "repeated"}},
		"drop-in's type":       {withDropIns(files{"/conf.d/a.conf": header + "maxPods: x", "/conf.d/b.conf": header}), []string{"/conf.d/a.conf", "maxPods"}},

		"FIFO config":    {files{kubeadmConfig: fifo}, []string{kubeadmConfig, "not a regular file"}},
		"FIFO variables": {files{defaultsFile: fifo}, []string{defaultsFile, "not a regular file"}},
		"FIFO unit":      {files{override: fifo}, []string{override, "not a regular file"}},
		"FIFO drop-in":   {withDropIns(files{"/conf.d/a.conf": fifo}), []string{"/conf.d/a.conf", "not a regular file"}},
		"FIFO directory": {withDropIns(files{"/conf.d": fifo}), []string{"/conf.d"}},

		"large config":       {files{kubeadmConfig: huge}, []string{kubeadmConfig, "1 MiB"}},
		"large variables":    {files{defaultsFile: huge}, []string{defaultsFile, "1 MiB"}},
		"large unit":         {files{override: huge}, []string{override, "1 MiB"}},
		"large units":        {many(3, override+"%d.conf", huge[1:]), []string{"2 MiB"}},
		"many unit drop-ins": {many(257, override+"%d.conf", "#"), []string{"limit of 256"}},
		"many file names":    {files{override: "[Service]\n" + strings.Repeat("EnvironmentFile=-/x\n", 257)}, []string{"limit of 256"}},
		"many drop-ins":      {withDropIns(many(257, "/conf.d/%d.conf", header)), []string{"limit of 256"}},
		"large drop-ins":     {withDropIns(many(2, "/conf.d/%d.conf", huge[:200<<10])), []string{"256 KiB"}},
		"deep directories":   {withDropIns(files{"/conf.d" + strings.Repeat("/a", 18): ""}), []string{"16 levels"}},
		"deep YAML":          {files{kubeadmConfig: header + "a: " + strings.Repeat("[", 100) + strings.Repeat("]", 100)}, []string{kubeadmConfig, "64 levels"}},
		"aliases":            {files{kubeadmConfig: aliasBomb()}, []string{kubeadmConfig, "aliases"}},
		"many arguments":     {files{defaultsFile: extraArgs(strings.Repeat("x ", 500_000))}, []string{"10000 arguments"}},
		"repeated variable": {files{defaultsFile: "A=" + huge[100:], override: reset + "/usr/bin/kubelet " + strings.Repeat("${A}", 100_000)},
			[]string{override, "2 MiB"}},
	} {
		t.Run(name, func(t *testing.T) {
			root := layout(t, "deb", tc.files)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := Read(t.Context(), root, nil, Overrides{})
			runtime.ReadMemStats(&after)

			wantRefusal(t, err, tc.want...)
			if strings.Contains(err.Error(), secret) || strings.Contains(err.Error(), root.Dir()) {
				t.Errorf("the error quotes the file, or a path outside the node: %v", err)
			}
			if errors.Is(err, fs.ErrNotExist) {
				t.Errorf("the node passes for one that has not joined: %v", err)
			}
			// All that was allocated is an upper bound on what was held at once.
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 100e6 {
				t.Errorf("refusing took %d MiB", allocated>>20)
			}
		})
	}
}

func TestNotJoined(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "config.yaml")
	must(t, os.WriteFile(outside, []byte(rotationOn), 0o644))
	for name, tc := range map[string]struct {
		layout string
		files  files
	}{
		"packages alone":       {"deb", files{kubeadmConfig: removed}},
		"an empty directory":   {"", nil},
		"leftovers of k3s":     {"deb", files{kubeadmConfig: removed, "/var/lib/rancher/k3s/agent/x": ""}},
		"link out of the root": {"deb", files{kubeadmConfig: "-> " + strings.Repeat("../", 20) + outside}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Read(t.Context(), layout(t, tc.layout, tc.files), nil, Overrides{})
			if wantRefusal(t, err, kubeadmConfig, "kubeadm join"); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("want fs.ErrNotExist, got %v", err)
			}
		})
	}
}

func TestWarningsStayOnOneLine(t *testing.T) {
	got := mustRead(t, layout(t, "deb", withDropIns(files{"/conf.d/a\n\x1b[2J.yaml": rotationOff})))
	wantWarning(t, got, NearMiss, `/conf.d/a\n\x1b[2J.yaml`)
}
