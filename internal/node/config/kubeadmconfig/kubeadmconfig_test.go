package kubeadmconfig

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

const (
	secret = "0123456789abcdef"
	group  = "apiVersion: kubeadm.k8s.io/v1beta4\n"
	join   = group + "kind: JoinConfiguration\n"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readText(t *testing.T, text string) (Config, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "kubeadm.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(must(hostfs.New(dir)), "/kubeadm.yaml")
}

func sample(version string) string { return string(must(os.ReadFile("testdata/" + version + ".yaml"))) }

func TestReadAsSaved(t *testing.T) {
	replace := func(old, with string) func(string) string {
		return func(text string) string { return strings.ReplaceAll(text, old, with) }
	}
	asJSON := func(separator string) func(string) string {
		return func(text string) string {
			var documents []string
			for document := range strings.SplitSeq(text, "---\n") {
				documents = append(documents, string(must(yaml.YAMLToJSON([]byte(document)))))
			}
			return strings.Join(documents, separator)
		}
	}
	forms := map[string]func(string) string{
		"clean":             strings.Clone,
		"no final newline":  strings.TrimSpace,
		"CRLF":              replace("\n", "\r\n"),
		"CR":                replace("\n", "\r"),
		"blank lines":       replace("\n", "\n\n"),
		"trailing space":    replace("\n", "  \n"),
		"comments":          replace("\n", " # why\n# kind: Other\n"),
		"end markers":       replace("---\n", "...\n---\n"),
		"unquoted number":   replace(`"50"`, "50"),
		"empty documents":   func(text string) string { return "# head\n---\n---\n" + text + "---\n" },
		"directive":         func(text string) string { return "%YAML 1.1\n---\n" + text },
		"BOM":               func(text string) string { return "\ufeff" + text },
		"JSON":              asJSON("\n---\n"),
		"JSON after dashes": asJSON("\n--- "),
		"UTF-16": func(text string) string {
			return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text))
		},
	}
	want := Config{CertificatesDir: "/etc/kubernetes/ssl", NodeName: "node-1", KubeletCertDir: "/srv/kubelet/pki"}
	for _, version := range []string{"v1beta3", "v1beta4"} {
		for name, save := range forms {
			t.Run(version+"/"+name, func(t *testing.T) {
				if got, err := readText(t, save(sample(version))); err != nil || !reflect.DeepEqual(got, want) {
					t.Errorf("got %+v, %v; want %+v", got, err, want)
				}
			})
		}
	}
}

func TestReadFields(t *testing.T) {
	for name, test := range map[string]struct {
		text string
		want Config
	}{
		"none":         {join, Config{}},
		"reset":        {group + "kind: ResetConfiguration\ndryRun: true", Config{}},
		"dry run":      {join + "dryRun: true", Config{DryRun: true}},
		"numeric name": {join + "nodeRegistration: {name: 1001}", Config{NodeName: "1001"}},
		"override":     {join + "nodeRegistration: {name: a, kubeletExtraArgs: {hostname_override: ' B '}}", Config{NodeName: "b"}},
		"no override":  {join + "nodeRegistration: {name: a, kubeletExtraArgs: {hostname-override: ''}}", Config{NodeName: "a"}},
		"last flag wins": {
			join + "nodeRegistration: {kubeletExtraArgs: [{name: cert-dir, value: /a}, {name: cert-dir, value: /b}]}",
			Config{KubeletCertDir: "/b"},
		},
		"another group's fields": {"apiVersion: example.com/v1\nkind: Other\ndryRun: [All]\nnode: a\n---\n" + join, Config{}},
		"upgrade": {
			group + "kind: UpgradeConfiguration\napply: {certificateRenewal: true, dryRun: true}\nnode: {certificateRenewal: false}",
			Config{UpgradeApply: Upgrade{DryRun: true}, UpgradeNode: Upgrade{SkipRenewal: true}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := readText(t, test.text); err != nil || !reflect.DeepEqual(got, test.want) {
				t.Errorf("got %+v, %v; want %+v", got, err, test.want)
			}
		})
	}
}

func TestReadRefuses(t *testing.T) {
	for name, test := range map[string]struct{ text, cause string }{
		"empty":              {"", "no document in the API group"},
		"kubeconfig":         {"apiVersion: v1\nkind: Config\nusers: [{user: {token: " + secret + "}}]", "no document in the API group"},
		"token file":         {"abcdef." + secret, "cannot be decoded"},
		"unknown version":    {"apiVersion: kubeadm.k8s.io/" + secret + "\nkind: JoinConfiguration", "needs the apiVersion"},
		"misspelt group":     {join + "---\napiVersion: kubeadm.io/v1beta4\nkind: ClusterConfiguration", "document 2 needs the apiVersion"},
		"misspelt kind":      {group + "kind: Clusterconfiguration", "needs one of these kinds"},
		"JSON lines":         {"{}\n{}\n", "line"},
		"no separator":       {join + group + "kind: ClusterConfiguration", "twice"},
		"wrong type":         {join + "dryRun: " + secret, "dryRun"},
		"nested flag":        {join + "nodeRegistration: {kubeletExtraArgs: {cert-dir: [" + secret + "]}}", "cannot be decoded"},
		"tab":                {join + "---\n" + join + "discovery:\n\ttoken: " + secret, "line 7"},
		"relative directory": {group + "kind: ClusterConfiguration\ncertificatesDir: pki", "not an absolute path"},
		"too large":          {join + "#" + strings.Repeat("x", hostfs.MaxFileSize), "limit of 1 MiB"},
		"too deep":           {join + "a: " + strings.Repeat("[", 100) + strings.Repeat("]", 100), "limit of 64 levels"},
		"too many":           {strings.Repeat("---\n", 60_000) + join, "limit of 50000"},
		"aliases":            {join + "a: &a [" + strings.Repeat("x,", 999) + "]\nb: [" + strings.Repeat("*a,", 999) + "]", "aliases expand"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := readText(t, test.text)
			if err == nil || !reflect.DeepEqual(got, Config{}) {
				t.Fatalf("got %+v, %v", got, err)
			}
			text := err.Error()
			if !strings.Contains(text, test.cause) || !strings.Contains(text, "/kubeadm.yaml") || remedy.Of(err) == "" || strings.Contains(text, secret) {
				t.Errorf("want the file, %q, a remedy and no secret; got %q", test.cause, text)
			}
		})
	}
}

func TestReadMissingFile(t *testing.T) {
	_, err := Read(must(hostfs.New(t.TempDir())), "/kubeadm.yaml")
	if err == nil || !strings.Contains(err.Error(), "/kubeadm.yaml") || remedy.Of(err) == "" {
		t.Errorf("want the file and a remedy, got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample("v1beta3"))
	f.Add(sample("v1beta4"))
	f.Add(`{"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "UpgradeConfiguration", "node": {"dryRun": true}}`)
	f.Fuzz(func(t *testing.T, text string) {
		config, err := Parse([]byte(text))
		if err != nil && !reflect.DeepEqual(config, Config{}) {
			t.Errorf("got %+v along with %v", config, err)
		}
		for _, dir := range []string{config.CertificatesDir, config.KubeletCertDir} {
			if dir != "" && !filepath.IsAbs(dir) {
				t.Errorf("got the relative directory %q", dir)
			}
		}
		if again, _ := Parse([]byte(text)); !reflect.DeepEqual(again, config) {
			t.Errorf("got %+v, then %+v", config, again)
		}
	})
}
