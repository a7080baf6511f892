package launch

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// FuzzFlags holds our parser to pflag, set up as in the kubelet, on every command line that has only these flags.
func FuzzFlags(f *testing.F) {
	for _, seed := range []string{
		"--config=a --config b", "--rotate_certificates --cert-dir --config=x", "--rotate-certificates false", "-v 2 -v3 -v=4 --rotate-certificates=F",
		"--config", "-- --config=x", "--config=x --", "--fail-swap-on --rotate-certificates=", "---config=x", "--=x", "-", "--config  --v 1",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		reference := pflag.NewFlagSet("kubelet", pflag.ContinueOnError)
		reference.SetOutput(io.Discard)
		reference.SetNormalizeFunc(cliflag.WordSepNormalizeFunc)
		reference.String("config", "", "")
		reference.String("cert-dir", "", "")
		reference.StringP("v", "v", "", "")
		reference.Bool(rotateFlag, false, "")
		reference.Bool("fail-swap-on", false, "")

		args := strings.Split(line, " ")
		got, err := parseFlags(words(args, "a test"))
		wantErr := reference.Parse(args)
		if wantErr != nil && (strings.HasPrefix(wantErr.Error(), "unknown") || errors.Is(wantErr, pflag.ErrHelp)) || strings.Contains(line, "test.") {
			return // a later kubelet may know the flag, and pflag skips those of "go test"
		}
		if refused := wantErr != nil || reference.NArg() > 0; refused != (err != nil) {
			t.Fatalf("pflag says %v and leaves %q; we say %v", wantErr, reference.Args(), err)
		}
		for _, name := range []string{"config", "cert-dir", rotateFlag} {
			want := reference.Lookup(name)
			if value, set := got.values[name]; err == nil && (set != want.Changed || set && value.Text != want.Value.String()) {
				t.Errorf("--%s is %q, want %q", name, value.Text, want.Value)
			}
		}
	})
}

// FuzzRead requires a usable answer or a remedy, whatever the files hold.
func FuzzRead(f *testing.F) {
	f.Add("[Service]\nEnvironment=A=b\n", extraArgs("--config-dir=/conf.d"), rotationOn, rotationOff, "9 (kubelet) S")
	f.Add("[Service]\nExecStart=\nExecStart=/bin/sh -c x\n", "", `{"kind": "KubeletConfiguration"}`, "a: &a [*a]", statLine(5))
	paths := []string{override, defaultsFile, kubeadmConfig, "/conf.d/a.conf", "/proc/9/stat"}
	root := layout(f, "deb", files{override: "", "/conf.d/a.conf": "", "/proc/9/cmdline": "kubelet" + stockFlags})
	f.Fuzz(func(t *testing.T, unit, variables, config, dropIn, stat string) {
		for i, content := range []string{unit, variables, config, dropIn, stat} {
			must(t, os.WriteFile(filepath.Join(root.Dir(), paths[i]), []byte(content), 0o644))
		}
		got, err := Read(t.Context(), root, nil, Overrides{})
		if err != nil && remedy.Of(err) == "" || err == nil && (!filepath.IsAbs(got.CertDir) || got.RotationSource == "") {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}
