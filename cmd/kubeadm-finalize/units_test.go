package main

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/godbus/dbus/v5"
	"golang.org/x/text/encoding/unicode"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/install"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testbus"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testnode"
)

const (
	bothArgs, runArgs, metricsPath = "KUBEADM_FINALIZE_ARGS=", "KUBEADM_FINALIZE_RUN_ARGS=", "KUBEADM_FINALIZE_METRICS_FILE="

	defaultMetrics = "/var/lib/node_exporter/textfile_collector/kubeadm-finalize.prom"
	serviceDropIn  = "/etc/systemd/system/kubeadm-finalize.service.d/local.conf"
	hookDropIn     = "/etc/systemd/system/kubelet.service.d/20-kubeadm-finalize.conf"
	timerStatus    = "status --timeout 1m --metrics-file " + defaultMetrics
)

// protectedNode is an expired worker that has the units, and a token to come back with.
type protectedNode struct {
	*testnode.Node
	t *testing.T
}

func newProtectedNode(t *testing.T) protectedNode {
	n := protectedNode{expiredNode(t), t}
	for name, path := range map[string]string{
		"kubeadm-finalize.service": "/etc/systemd/system/kubeadm-finalize.service",
		"kubeadm-finalize.timer":   "/etc/systemd/system/timers.target.wants/kubeadm-finalize.timer",
		"20-kubeadm-finalize.conf": hookDropIn,
	} {
		n.Write(path, []byte(readText(t, repositoryRoot+"/manifests/systemd/"+name)))
	}
	n.Write("/opt/bin/kubeadm-finalize", nil)
	orFail(t, os.Chmod(n.Path("/opt/bin/kubeadm-finalize"), 0o755))
	n.Write(standingTokenFile, []byte(testnode.Token))
	n.Write(defaultMetrics, nil)
	return n
}

func (n protectedNode) finalize(line string) invocation {
	return invoke(n.t.Context(), n.t, append([]string{"kubeadm-finalize", "--rootfs", n.Dir}, strings.Fields(line)...)...)
}

// wantUnprotected requires that "status" gives this reason, and that the metrics agree.
func (n protectedNode) wantUnprotected(reason string) {
	n.t.Helper()
	n.finalize("status").want(exitNeedsAction, "no: ", reason, "to fix it")
	n.finalize("status -o prometheus").want(exitNeedsAction, `kubeadm_finalize_protected{node="w1"} 0`)
}

func TestSettingsThatPreventRenewalAreNoProtection(t *testing.T) {
	for setting, reason := range map[string]string{
		bothArgs + "--renew-before=60days":                            `the timer's "run" does not work with the settings in /etc/default/kubeadm-finalize, line 2: invalid argument "60days"`,
		bothArgs + "--renew-before 60 days":                           "invalid argument",
		bothArgs + "--renew-control-plane":                            "to write the metrics does not work",
		bothArgs + "--offline":                                        "with --offline",
		bothArgs + "--timeout=0":                                      "more than zero",
		bothArgs + "--timeout=2ms":                                    "too short",
		bothArgs + "--config /missing.yaml":                           "/missing.yaml",
		bothArgs + "--config /dry.yaml":                               "sets dryRun",
		bothArgs + "--rootfs /tmp":                                    "with --rootfs",
		bothArgs + "--help":                                           "with --help",
		bothArgs + "--before-start=false":                             "the pre-start hook does not work",
		runArgs + "--dry_run":                                         "with --dry-run",
		runArgs + "dry-run":                                           "takes no arguments",
		runArgs + "--before-start":                                    "never restarted",
		runArgs + "--skip-phases=preflight,kubelet-finalize":          "leaves out kubelet-finalize",
		runArgs + "--skip-phases kubelet-finalize/embed-client-cert":  "leaves out kubelet-finalize/",
		runArgs + "--skip-phases=rebootstrap":                         "not a phase",
		runArgs + "--token-file -":                                    "standard input must contain",
		runArgs + "--token-file /dry.yaml":                            "/dry.yaml must contain exactly one bootstrap token",
		runArgs + "--set-ca /missing.crt":                             "/missing.crt",
		runArgs + `"--node-name 'w1 --offline' '--timeout=1m' --dry"`: "unknown flag: --dry",
	} {
		t.Run("", func(t *testing.T) {
			t.Log(setting)
			n := newProtectedNode(t)
			n.Write("/dry.yaml", []byte("apiVersion: kubeadm.k8s.io/v1beta4\nkind: JoinConfiguration\ndryRun: true\n"))
			n.Write(install.SettingsFile, []byte("# local\n"+setting+"\n"))
			n.wantUnprotected(reason)
		})
	}
}

func TestWorkingSettingsAreProtection(t *testing.T) {
	n := newProtectedNode(t)
	for _, settings := range []string{
		"",
		"#" + runArgs + "--dry-run",
		bothArgs + `"--renew-before 60d"` + "\n" + runArgs + "--token-file /missing --dry-run=false --skip-phases=preflight",
		bothArgs + "\n" + bothArgs + "--timeout \\\n 3m\n" + metricsPath,
	} {
		n.Write(install.SettingsFile, []byte(settings))
		n.finalize("status").want(exitNeedsAction, "yes, by the timer")
		n.finalize("status -o prometheus").want(exitNeedsAction, `kubeadm_finalize_protected{node="w1"} 1`)
	}
}

func TestProtectionFollowsOtherFiles(t *testing.T) {
	for reason, files := range map[string]map[string]string{
		"local.conf: with --dry-run": {serviceDropIn: "[Service]\nEnvironment=" + runArgs + "--dry-run\n"},
		"/etc/more: with --offline":  {serviceDropIn: "[Service]\nEnvironmentFile=/etc/more\n", "/etc/more": bothArgs + "--offline"},
		"/etc/gone":                  {serviceDropIn: "[Service]\nEnvironmentFile=/etc/gone\n"},
		"cannot find an ExecStart=":  {serviceDropIn: "[Service]\nExecStart=\nExecStart=/bin/true\n"},
		"does not work: with --dry":  {serviceDropIn: "[Service]\nExecStart=\nExecStart=/opt/bin/kubeadm-finalize run --unattended --dry-run\n"},
		`not "run"`:                  {serviceDropIn: "[Service]\nExecStart=\nExecStart=/opt/bin/kubeadm-finalize run phase preflight\n"},
		"has no pre-start hook":      {filepath.Dir(hookDropIn) + "/99.conf": "[Service]\nExecStartPre=\n"},
		"token must contain exactly": {standingTokenFile: "TOKEN=" + testnode.Token},
	} {
		t.Run("", func(t *testing.T) {
			t.Log(reason)
			n := newProtectedNode(t)
			for path, content := range files {
				n.Write(path, []byte(content))
			}
			n.wantUnprotected(reason)
		})
	}
}

func TestTheControlPlanesRenewalFollowsTheSettings(t *testing.T) {
	n := newProtectedNode(t)
	n.LayOutControlPlane()
	n.Write(install.RenewalFile, nil)
	for flags, off := range map[string]bool{
		"": false, "--renew-control-plane=false": true, "--renew_control_plane=F --renew-control-plane": false, "--skip-phases control-plane": true,
	} {
		n.Write(install.SettingsFile, []byte(runArgs+flags))
		if printed := n.finalize("status --offline").stdout; strings.Contains(printed, "certificates is off") != off {
			t.Errorf("with %q:\n%s", flags, printed)
		}
	}
}

func TestALineThatWouldBeLostStopsTheRun(t *testing.T) {
	const line = runArgs + "--dry-run"
	withoutMark, err := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(line)
	orFail(t, err)
	for settings, fault := range map[string]string{
		"\n# now\r\nexport " + line:                       `line 3: systemd ignores a line that begins with "export"`,
		"KUBEADM_FINALISE_RUN_ARGS=--dry-run":             "line 1: the variable is not one of",
		strings.ToLower(line):                             "line 1: the variable is not one of",
		"\n\ufeff" + line:                                 "line 2: the variable is not one of",
		bothArgs + "'--timeout\n3m'\n--dry-run":           "line 3: the line is neither",
		"KUBEADM_FINALIZE_RUN_ARGS: --dry-run":            "line 1: the line is neither",
		testnode.Token:                                    "line 1: the line is neither",
		line + "\n" + runArgs:                             "line 2: KUBEADM_FINALIZE_RUN_ARGS is set a second time, which discards line 1",
		metricsPath + "\"/k.prom\n" + line:                "line 1: the value contains another assignment",
		metricsPath + "/k.prom \\\n" + line:               "line 1: the value contains another assignment",
		metricsPath + "/k.prom # new\n":                   "line 1: systemd treats a comment",
		metricsPath + "“/k.prom”":                         "line 1: KUBEADM_FINALIZE_METRICS_FILE must be an absolute path",
		runArgs + "--token-file=$HOME/token":              `line 1: systemd does not expand "$"`,
		line + "\n" + metricsPath + "/srv/j\xfcrgen.prom": "line 2: the line is not UTF-8 text",
		withoutMark: "line 1: the line is not UTF-8 text",
		line + "\n# cut off by a crash\x00\x00\x00\x00\n ": "line 2: the line is not UTF-8 text",
	} {
		t.Run("", func(t *testing.T) {
			t.Log(fault)
			n := newProtectedNode(t)
			n.Write(install.SettingsFile, []byte(settings))
			for _, run := range []string{"run --unattended", "run --before-start"} {
				n.finalize(run).want(exitFailed, install.SettingsFile+", "+fault)
			}
			n.wantUnprotected(install.SettingsFile + ", " + fault)
			n.finalize("run").want(exitOK, "Wrote")
		})
	}
	n := newProtectedNode(t)
	n.Symlink("/mnt/gone", install.SettingsFile)
	n.finalize("run --unattended").want(exitFailed, "a link to a file that does not exist")
}

// In each case systemd loses the first setting, so the commands are given as it would pass them.
func TestSettingsCountHoweverTheFileWasSaved(t *testing.T) {
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String("# Jürgen\r\n\r\n" + text + "\r\n")
			orFail(t, err)
			return encoded
		}
	}
	for name, save := range map[string]func(string) string{
		"byte order mark":                    func(text string) string { return "\ufeff" + text + "\r\n" },
		"UTF-16LE":                           utf16(unicode.LittleEndian),
		"UTF-16BE":                           utf16(unicode.BigEndian),
		"a comment that ends in a backslash": func(text string) string { return "# J\xfcrgen \\\n" + text },
	} {
		t.Run("", func(t *testing.T) {
			t.Log(name)
			n := newProtectedNode(t)
			n.Write("/usr/lib/systemd/libsystemd-shared-252.so", nil)
			n.Write(install.SettingsFile, []byte(save(runArgs+"--dry-run")))
			n.finalize("run --unattended").want(exitOK, "Would write")
			n.wantUnprotected("with --dry-run")

			n.Write(install.SettingsFile, []byte(save(bothArgs+"--renew-before=60days")))
			n.finalize("run --before-start").want(exitFailed, "the pre-start hook does not work with the settings in "+install.SettingsFile+", line")

			n.Write(install.SettingsFile, []byte(save(metricsPath+"'/srv/my metrics/k.prom'")))
			n.finalize(timerStatus).want(exitNeedsAction, "yes, by the timer")
			if len(n.Read("/srv/my metrics/k.prom")) == 0 {
				t.Error("the metrics are empty")
			}
		})
	}
}

func TestTheMetricsReportASettingThatStatusCannotParse(t *testing.T) {
	n := newProtectedNode(t)
	n.Write(install.SettingsFile, []byte(bothArgs+"--renew-before=60days"))
	n.finalize(timerStatus+" --renew-before=60days").want(exitNeedsAction, "60days")
	if written := string(n.Read(defaultMetrics)); !strings.Contains(written, `protected{node="w1"} 0`) || !strings.Contains(written, "expiration_timestamp") {
		t.Errorf("the file holds:\n%s", written)
	}
	n.finalize(timerStatus+" --renew-before=soon").want(exitFailed, "use a duration")
}

// loadedUnits is a systemd that gives the same answers about every unit.
type loadedUnits struct {
	result      string
	environment []string
}

func (u loadedUnits) Property(_ dbus.ObjectPath, name string) (dbus.Variant, bool) {
	type execStart struct {
		Program                                  string
		Argv                                     []string
		IgnoreFailure                            bool
		Start, StartMonotonic, End, EndMonotonic uint64
		PID                                      uint32
		Code, Status                             int32
	}
	command := func(args string) dbus.Variant {
		return dbus.MakeVariant([]execStart{{Program: "/usr/bin/env", Argv: strings.Fields("env kubeadm-finalize " + args)}})
	}
	value, known := map[string]dbus.Variant{
		"LoadState": dbus.MakeVariant("loaded"), "ActiveState": dbus.MakeVariant("active"), "Result": dbus.MakeVariant(u.result),
		"Environment": dbus.MakeVariant(append([]string{}, u.environment...)),
		"ExecStart":   command("run --unattended $KUBEADM_FINALIZE_RUN_ARGS"), "ExecStartPre": command("run --before-start"),
	}[name]
	return value, known
}

func (loadedUnits) Call(_ string, finish func(string)) { finish("done") }

func TestProtectionFollowsSystemd(t *testing.T) {
	for want, units := range map[string]loadedUnits{
		"local.conf: with --offline": {result: "success"},
		"yes, by the timer":          {result: "success"},
		"last run failed":            {result: "exit-code"},
		"an Environment= line of kubeadm-finalize.service: with --dry-run": {"success", []string{runArgs + "--dry-run"}},
	} {
		t.Run("", func(t *testing.T) {
			n := newProtectedNode(t)
			n.Remove("/opt/bin/kubeadm-finalize")
			n.finalize("install").want(exitOK, "systemd is not running here")
			if strings.HasPrefix(want, "local.conf") { // which systemd has yet to load
				n.Write(serviceDropIn, []byte("[Service]\nEnvironment="+runArgs+"--offline\n"))
			}
			orFail(t, os.MkdirAll(n.Path("/run/systemd"), 0o755))
			t.Chdir(n.Path("/run/systemd")) // the whole path may be too long for a socket's address
			listener, err := net.Listen("unix", "private")
			orFail(t, err)
			defer listener.Close()
			go func() {
				for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
					go testbus.Serve(client, units)
				}
			}()
			exit := exitUnproven
			if strings.HasPrefix(want, "yes") {
				exit = exitOK
			}
			n.finalize("install").want(exit, want)
			n.Remove(hookDropIn)
			n.finalize("status --offline -o json").want(exitFailed, "has no pre-start hook") // this systemd does not start a kubelet
		})
	}
}
