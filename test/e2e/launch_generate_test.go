//go:build soak

package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"unicode/utf16"
)

const (
	launchDir = "/srv/launch"

	// With no kubeconfig to be found, the kubelet exits just after it has acted on its rotation setting.
	launchCommand = "/opt/bin/kubelet --kubeconfig=" + launchDir + "/none --cert-dir=" + launchDir + "/pki"
)

// launchGenerator makes a kubelet's unit, environment files and configuration from a seed.
// It does not know what they mean: that is for the real systemd and kubelet to say.
type launchGenerator struct {
	*rand.Rand
	files launchFiles
}

func generateLaunch(seed int) launchFiles {
	g := &launchGenerator{Rand: rand.New(rand.NewPCG(2, uint64(seed)))}
	g.add("/etc/systemd/system/kubelet.service", "[Service]\nStandardOutput=truncate:/run/kubelet.log\nWorkingDirectory="+launchDir+"\n"+
		g.execStart()+g.environment("A")+"EnvironmentFile=-"+launchDir+"/first.env\n")
	for range g.IntN(4) {
		g.unitDropIn()
	}
	g.environmentFile("first.env")
	g.environmentFile("more/1.env")
	g.environmentFile("more/2.env")
	g.configFile("config.yaml")
	g.configFile("other/config")
	g.add(launchDir+"/conf.d/README", "not a drop-in")
	g.files = append(g.files, launchFiles{{launchDir + "/link.d", linkTo + "conf.d"}}...)
	for range g.IntN(4) {
		g.configFile("conf.d/" + g.pick("10.conf", "9.conf", "10/a.conf", "10-b.conf", "Z.conf", ".hidden.conf", "99.yaml", "99.CONF"))
	}
	return g.files
}

func (g *launchGenerator) pick(choices ...string) string { return oneOf(g.Rand, choices...) }

// seldom picks a choice one time in n, and otherwise gives usual.
func (g *launchGenerator) seldom(n int, usual string, choices ...string) string {
	if g.IntN(n) > 0 {
		return usual
	}
	return g.pick(choices...)
}

// add writes a file as some editor would save it.
func (g *launchGenerator) add(path, content string) {
	switch g.IntN(24) {
	case 0, 1, 2:
		content = strings.ReplaceAll(content, "\n", "\r\n")
	case 3, 4:
		content = "\ufeff" + content
	case 5:
		content = strings.TrimSuffix(content, "\n")
	case 6:
		content = "# a comment\n\n" + content + "\n\n"
	case 7:
		if strings.HasPrefix(path, launchDir) {
			var wide []byte
			for _, unit := range utf16.Encode([]rune("\ufeff" + content)) {
				wide = append(wide, byte(unit), byte(unit>>8))
			}
			content = string(wide)
		}
	}
	g.files = append(g.files, launchFiles{{path, content}}...)
}

func (g *launchGenerator) flag() string {
	equals := g.pick("=", "=", " ")
	switch g.IntN(10) {
	case 0:
		return g.pick("--rotate-certificates", "--rotate_certificates") + g.pick("", "=true", "=false", "=0", "=T", "=False")
	case 1, 2:
		return g.pick("--hostname-override", "--hostname_override") + equals + g.pick("alpha", "Beta.Example", "gamma", "delta")
	case 3:
		return "--cert-dir" + equals + g.pick(launchDir+"/certs", "relative/pki", "./other/../pki2")
	case 4, 5:
		return "--config" + equals + g.pick(launchDir+"/config.yaml", "config.yaml", "other/config")
	case 6, 7:
		return "--config-dir" + equals + g.pick(launchDir+"/conf.d", "conf.d", "conf.d/", "link.d", "link.d/")
	case 8:
		return g.pick("--anonymous-auth", "--fail-swap-on=false", "--provider-id --rotate-certificates", "--provider-id=", "--register-node")
	}
	return g.seldom(5, "--provider-id"+equals+"x", "--rotate-certificates false", "--rotate-certificates=yes", "--rotate-certificate",
		"-rotate-certificates", "--config=missing.yaml", "--config-dir=missing.d", "--config=", "--hostname-override=", "stray")
}

func (g *launchGenerator) flags(separator string) string {
	var flags []string
	for range g.IntN(4) {
		flags = append(flags, g.flag())
	}
	return strings.Join(flags, separator)
}

func (g *launchGenerator) execStart() string {
	words := []string{launchCommand, g.pick("--config=config.yaml", "--config config.yaml --config-dir=conf.d", ""), g.flags(" ")}
	for _, name := range []string{"A", "B", "C"} {
		words = append(words, fmt.Sprintf(g.seldom(20, g.pick("$%s", "$%s", `"$%s"`), "${%s}", "--provider-id=${%s}", "--provider-id=$%s"), name))
	}
	words = append(words, g.seldom(6, "$UNSET", "--hostname-override=%H-%N", "'--hostname-override= Spaced '", "--hostname-override=n${UNSET}"))
	return "ExecStart=" + strings.Join(words, g.pick(" ", " \\\n    ", "\t\\\n# a comment\n")) + "\n"
}

func (g *launchGenerator) environment(name string) string {
	form := g.seldom(8, g.pick(`"%s=%s"`, `'%s=%s'`, `%s="%s"`), "%s=%s", `X=1 "%s=%s`)
	return "Environment=" + fmt.Sprintf(form, name, g.flags(g.pick(" ", " \\\n  ", `\s`))) + "\n"
}

func (g *launchGenerator) unitDropIn() {
	path := g.pick("/etc/systemd/system/kubelet", "/run/systemd/system/kubelet", "/etc/systemd/system.control/kubelet") + ".service.d/"
	name := g.pick("10-a.conf", "10-a.conf", "9-b.conf", "20-c.conf", "override.conf", ".hidden.conf", "30-d.conf.bak")
	body := g.pick(g.environment("A"), g.environment("B"), g.environment("C"), "Environment=\n"+g.environment("B"), "UnsetEnvironment=C\n",
		"EnvironmentFile=\n", "EnvironmentFile=-"+launchDir+"/more/*.env\n", "EnvironmentFile="+launchDir+"/more/1.env\n")
	switch g.IntN(10) {
	case 0:
		g.files = append(g.files, launchFiles{{path + name, linkTo + "/dev/null"}}...)
		return
	case 1, 2:
		path = g.pick("/etc", "/run") + "/systemd/system/service.d/" // for every service, so it holds nothing harmful
		body = g.environment(g.pick("A", "B", "C"))
	case 3, 4, 5:
		body += g.seldom(12, "ExecStart=\n", "") + g.execStart()
	}
	g.add(path+name, g.seldom(15, "[Service]\n", "", "[service]\n", "[Unit]\n")+body)
}

func (g *launchGenerator) environmentFile(name string) {
	var content string
	for range g.IntN(3) {
		form := g.seldom(4, g.pick(`%s="%s"`, "%s=%s", "%s='%s'"), `export %s="%s"`, `  %s = "%s"  `, "#%s=%s", `;%s="%s"`, `%s="%s" # why`)
		content += fmt.Sprintf(form, g.pick("A", "B", "C"), g.flags(g.pick(" ", " ", " \\\n  ", "\n"))) + "\n"
	}
	g.add(launchDir+"/"+name, content)
}

func (g *launchGenerator) configFile(name string) {
	key := func() string {
		return g.seldom(5, "rotateCertificates", "RotateCertificates", "rotatecertificates", "rotate-certificates")
	}
	content := "apiVersion: kubelet.config.k8s.io/" + g.seldom(60, "v1beta1", "v1") + "\nkind: KubeletConfiguration\n"
	if g.IntN(4) == 0 {
		content = `{"apiVersion": "kubelet.config.k8s.io/v1beta1",` + "\n" + `  "kind": "KubeletConfiguration",` + "\n" +
			fmt.Sprintf(`  %q: %s}`, key(), g.seldom(25, g.pick("true", "true", "false", "null"), "yes", `true, "rotateCertificates": false`)) + "\n"
	} else {
		for range oneOf(g.Rand, 0, 1, 1, 1, 1, 1, 1, 2) {
			content += key() + ": " + g.seldom(30, g.pick("true", "true", "false", "yes", "On", "off", "null", "True # why"), `"true"`, "1") + "\n"
		}
		content += g.seldom(5, "", "unknownKey: 1\n", "---\nrotateCertificates: true\n", "logging:\n  rotateCertificates: true\n",
			"<<: {rotateCertificates: true}\n", "maxPods: many\n", "...\n")
	}
	g.add(launchDir+"/"+name, content)
}
