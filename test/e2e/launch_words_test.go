//go:build soak

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/config/unitfile"
	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// TestCommandLinesMatchSystemd has systemd run units made of random syntax, most of it wrong, with a
// program that prints its arguments.
func TestCommandLinesMatchSystemd(t *testing.T) {
	const count = 500
	node := lab.Shared(t).EmptyNode(t, "words")
	node.StopKubelet()
	root := nodeDisk(node)

	var archive launchFiles
	for i := range count {
		archive = append(archive, randomUnit(i)...)
	}
	archive.write(node)
	// The node's /usr is a mount that we do not see. A library there tells systemd's version.
	library := node.Must("sh", "-c", "ls /usr/lib/systemd/libsystemd-shared-* /usr/lib/*/systemd/libsystemd-shared-* 2>/dev/null | head -n 1")
	if err := os.MkdirAll(filepath.Join(root.Dir(), library), 0o755); err != nil {
		t.Fatal(err)
	}
	node.Shell(fmt.Sprintf(`systemctl daemon-reload
		for i in $(seq 0 %d); do systemctl start --wait words$i || true; done
		cd /srv/words; for i in $(seq 0 %[1]d); do touch $i.out; done`, count-1)).WantExit(0)

	started := 0
	for i := range count {
		printed, err := root.ReadFile(fmt.Sprintf("/srv/words/%d.out", i))
		if err != nil {
			t.Fatal(err)
		}
		want := strings.Split(string(printed), "\x00")
		want = want[:len(want)-1]
		if len(want) > 0 {
			started++
		}
		if got := printedArguments(root, fmt.Sprintf("words%d.service", i)); !slices.Equal(got, want) {
			t.Errorf("systemd gave %q, we give %q, for:\n%v", want, got, randomUnit(i))
		}
	}
	if t.Logf("systemd started %d of %d units", started, count); started < count/2 {
		t.Error("too few units started to prove anything")
	}
}

// printedArguments is nil if the unit would not start.
func printedArguments(root hostfs.Root, name string) []string {
	reader := unitfile.Reader{Root: root}
	unit, err := reader.Load(unitfile.Specifiers{Unit: name, Hostname: "words"})
	if err != nil || len(unit.Commands) != 1 || unit.Commands[0].Program != "/usr/bin/printf" {
		return nil
	}
	words, err := reader.Arguments(unit, unit.Commands[0], nil)
	if err != nil {
		return nil
	}
	var texts []string
	for _, word := range words[1:] {
		texts = append(texts, word.Text)
	}
	return texts
}

func randomUnit(i int) launchFiles {
	random := rand.New(rand.NewPCG(1, uint64(i)))
	jumble := func(most int, more ...string) string {
		pieces := slices.Concat(more, []string{"x", "y", "--z=1", " ", " ", "\t", `"`, `'`, `" x"`, `'y '`, `\`, `\\`, `\"`, `\ `, `\s`, `\x41`, `\101`, `\q`, `\u00e9`,
			"é", "=", "#", ";", "$", "$$", " $A ", "$B", "${A}", "${B:-x}", "${", "}", "%%", "%n", "%H", "%-", "\\\n", "\\\n# x\n", "\\\r\n"})
		var text strings.Builder
		for range random.IntN(most) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		return text.String()
	}
	command := func() string {
		return `ExecStart=` + oneOf(random, "", "", "", "+", ":") + `/usr/bin/printf %%s\\0 first $A ${B} $C ${C} ` + jumble(5, ` \; `) + "\n\n"
	}
	environment := func() string {
		quote := oneOf(random, "", `"`, "'")
		return "Environment=" + quote + "A=" + jumble(5, "%z") + quote + " B=" + jumble(3) + "\n\n"
	}
	name := fmt.Sprintf("/etc/systemd/system/words%d.service", i)
	variables := fmt.Sprintf("/srv/words/%d.env", i)
	main := fmt.Sprintf("[Service]\nStandardOutput=file:/srv/words/%d.out\nStandardError=null\nEnvironmentFile=%s\n", i, oneOf(random, "-", "")+variables)
	return launchFiles{
		{name, oneOf(random, "", "\ufeff") + main + environment() + command()},
		{name + ".d/a.conf", oneOf(random, "", "", "\ufeff", "\ufeff# x\n", "[Unit]\n", "[x\n") + "[Service]\n" +
			oneOf(random, "", environment(), "Environment=\n", "UnsetEnvironment=B\n", "ExecStart=\n"+command()+environment())},
		{variables, oneOf(random, "", "", "\ufeff", "export ", " ", "#") + oneOf(random, "C=", "C = ", `C="`, "C='") +
			jumble(16, "\n", "\r\n", "\r", "\nC=", "\nA=", "\nB=\"", "\"\n", "\n#", "`", `\$`)},
	}
}
