package unitfile

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

const (
	vendor = "/usr/lib/systemd/system/"
	local  = "/etc/systemd/system/"
)

// commandLine loads k.service from files, in which "-> target" makes a link.
func commandLine(t *testing.T, files map[string]string) ([]string, error) {
	t.Helper()
	dir := t.TempDir()
	for path, content := range files {
		path = filepath.Join(dir, path)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			err = errors.Join(err, os.Symlink(target, path))
		} else {
			err = errors.Join(err, os.WriteFile(path, []byte(content), 0o644))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	root, err := hostfs.New(dir)
	if err != nil {
		t.Fatal(err)
	}
	reader := Reader{Root: root}
	service, err := reader.Load(Specifiers{Unit: "k.service", Hostname: "a.example"})
	if err != nil {
		return nil, err
	}
	words, err := reader.Arguments(service, service.Commands[0], nil)
	var texts []string
	for _, word := range words {
		texts = append(texts, word.Text)
	}
	return texts, err
}

func TestWhichFilesCount(t *testing.T) {
	set := func(value string) string { return "[Service]\nEnvironment=A=" + value + "\n" }
	const run = "ExecStart=/k $A\n"
	for name, files := range map[string]map[string]string{
		"local unit":           {local + "k.service": set("right") + run},
		"order of names":       {local + "k.service.d/10.conf": set("wrong"), vendor + "k.service.d/9.conf": set("right")},
		"same name":            {local + "k.service.d/a.conf": set("right"), "/run/systemd/system/k.service.d/a.conf": set("wrong")},
		"every service":        {local + "service.d/a.conf": set("right")},
		"own before all":       {vendor + "k.service.d/a.conf": set("right"), local + "service.d/a.conf": set("wrong")},
		"masked drop-in":       {vendor + "k.service.d/a.conf": set("right"), vendor + "k.service.d/b.conf": set("wrong"), local + "k.service.d/b.conf": "-> /dev/null"},
		"hidden and backup":    {local + "k.service.d/!.conf": set("right"), local + "k.service.d/.a.conf": set("wrong"), local + "k.service.d/a.conf~": set("wrong")},
		"stops at a bad line":  {local + "k.service.d/a.conf": set("right") + "[oops\n" + set("wrong")},
		"alias":                {local + "k.service": "-> " + vendor + "other.service", vendor + "other.service": set("wrong") + run, local + "other.service.d/a.conf": set("right")},
		"wildcard":             {local + "k.service.d/a.conf": "[Service]\nEnvironmentFile=/e/*/v?\n", "/e/a/v1": "A=wrong", "/e/b/v1": "A=right", "/e/b/w1": "A=wrong"},
		"reset of files":       {local + "k.service.d/a.conf": set("right") + "EnvironmentFile=/gone\nEnvironmentFile=\n"},
		"old systemd comments": {local + "k.service.d/a.conf": set("right") + "EnvironmentFile=/e\n", "/e": "#\\\nA=wrong", "/usr/lib64/systemd/libsystemd-shared-252-1.so": ""},
		"new systemd comments": {local + "k.service.d/a.conf": "[Service]\nEnvironmentFile=/e\n", "/e": "#\\\nA=right", "/usr/lib64/systemd/libsystemd-shared-255.so": ""},
	} {
		files[vendor+"k.service"] = set("wrong") + run
		if got, err := commandLine(t, files); err != nil || !slices.Equal(got, []string{"right"}) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	for want, files := range map[error]map[string]string{
		ErrNotFound: {local + "k.service.d/a.conf": set("x") + run},
		ErrMasked:   {local + "k.service": "", vendor + "k.service": set("x") + run},
	} {
		if _, err := commandLine(t, files); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestCommandSyntax(t *testing.T) {
	for written, want := range map[string][]string{
		`/k $A`:                          {"x", "y z"},
		`/k "$A"`:                        {"x", "y z"},
		`/k ${A} -${B}-`:                 {`x "y z"`, "-b-"},
		`/k -$B $$B $UNSET ${UNSET}`:     {"-$B", "$B", ""},
		`/k ${B:-d} ${B`:                 {"${B:-d}", "${B"},
		`:/k $B`:                         {"$B"},
		`-@/k name a`:                    {"a"},
		`/k a"b c"'d' \x41\s\q \; ";"`:   {"ab cd", `A \q`, ";", ";"},
		`/k %n %N %H %l %t 5%% 5%- 5%`:   {"k.service", "k", "a.example", "a", "/run", "5%", "5%-", "5%"},
		"/k a\\\r\n# comment\r\n\tb # c": {"a", "b", "#", "c"},
		"/k a\\\\\nb":                    {`a\`},
		"/k $B\nUnsetEnvironment=B=b":    nil,
		"/k $B\nEnvironment=":            nil,
	} {
		unit := "\ufeff[Service]\nEnvironment='A=x \"y z\"' B=b\nExecStart = " + written
		if got, err := commandLine(t, map[string]string{local + "k.service": unit}); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q (%v), want %q", written, got, err, want)
		}
	}
}
