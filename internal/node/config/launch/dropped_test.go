package launch

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

const (
	installed = "/usr/bin/kubelet"
	flagsFile = "/var/lib/kubelet/kubeadm-flags.env"
)

// elfWith returns a program whose constants are the given text.
func elfWith(t *testing.T, constants string) string {
	const names = "\x00.shstrtab\x00.rodata\x00"
	head := elf.Header64{Version: uint32(elf.EV_CURRENT), Shoff: 64, Shentsize: 64, Shnum: 3, Shstrndx: 1}
	copy(head.Ident[:], elf.ELFMAG+"\x02\x01\x01") // 64 bits, little-endian, version 1
	sections := []elf.Section64{{},
		{Name: 1, Type: uint32(elf.SHT_STRTAB), Off: 256, Size: uint64(len(names))},
		{Name: 11, Type: uint32(elf.SHT_PROGBITS), Off: uint64(256 + len(names)), Size: uint64(len(constants))},
	}
	var file bytes.Buffer
	must(t, binary.Write(&file, binary.LittleEndian, head))
	must(t, binary.Write(&file, binary.LittleEndian, sections))
	return file.String() + names + constants
}

func withFlags(flags, program string) files {
	return files{flagsFile: `KUBELET_KUBEADM_ARGS="` + flags + "\"\n", installed: program}
}

func TestFlagsThatTheKubeletDoesNotHave(t *testing.T) {
	const notice = "This is a cadvisor flag that was mistakenly registered with the Kubelet"
	for name, c := range map[string]struct{ flags, constants, want string }{
		"kept":             {"--pod-infra-container-image=pause", "pod-infra-container-image", ""},
		"dropped":          {"--node-ip=:: --pod-infra-container-image pause", "node-ip", "the flag --pod-infra-container-image (in " + flagsFile + ")"},
		"two":              {"--network-plugin=cni --node_lables=a", "", "--network-plugin (in " + flagsFile + ") or --node-lables"},
		"underscores":      {"--housekeeping-interval=1s", "housekeeping_interval", ""},
		"cadvisor kept":    {"--containerd=/s", notice, ""},
		"cadvisor dropped": {"--containerd=/s", "containerd", "--containerd "},
		"part of a name":   {"--container-runtime=remote", "container-runtime-endpoint", "--container-runtime "},
		"between chunks":   {"--node-ip=::", strings.Repeat(".", scanChunk-3) + "node-ip", ""},
		"a pasted token":   {"--abcdef.0123456789abcdef", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			kubelet := mustRead(t, layout(t, "deb", withFlags(c.flags, elfWith(t, c.constants+kubeletMark))))
			if c.want != "" {
				wantRefusal(t, kubelet.Refusal, installed, c.want, "do not restart")
			} else if kubelet.Refusal != nil {
				t.Error(kubelet.Refusal)
			}
		})
	}
}

// inPod reads a root as that of a running node, of which only some directories are mounted.
func inPod(root hostfs.Root) *reading {
	return &reading{root: root, live: true}
}

func TestAProgramThatShowsNothingIsNotChecked(t *testing.T) {
	start := invocation{program: installed, args: words([]string{"--node-ip=::"}, flagsFile)}
	for program, want := range map[string]string{
		removed:                 "is not under this root",
		fifo:                    "is not under this root",
		"\x7fELF cut short":     "not a plain kubelet",
		elfWith(t, "a wrapper"): "not a plain kubelet",
	} {
		root := layout(t, "deb", withFlags("--node-ip=::", program))
		pod := inPod(root)
		must(t, pod.refusal(start, nil))
		wantRefusal(t, pod.unchecked, installed, want)
		if copied := mustRead(t, root); copied.Refusal != nil || copied.Unchecked != nil {
			t.Errorf("a copy of a disk need not hold the kubelet: %v, %v", copied.Refusal, copied.Unchecked)
		}
	}
}

func TestAnEnvironmentFileThatIsNotMounted(t *testing.T) {
	root := layout(t, "deb", files{override: "[Service]\nEnvironmentFile=-/etc/site/kubelet\n"})
	pod := inPod(root)
	_, err := pod.fromUnit(nil)
	must(t, err)
	wantRefusal(t, pod.unchecked, "/etc/site/kubelet", "mount that directory")

	must(t, os.Mkdir(filepath.Join(root.Dir(), "etc/site"), 0o755))
	pod = inPod(root)
	_, err = pod.fromUnit(nil)
	must(t, err)
	must(t, pod.unchecked)
}
