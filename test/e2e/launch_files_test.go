//go:build soak

package e2e

import (
	"archive/tar"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/test/lab"
)

// launchFiles are generated files of a node. Content that begins with linkTo makes a link.
type launchFiles []struct{ path, content string }

const linkTo = "-> "

func (files launchFiles) String() string {
	var text strings.Builder
	for _, file := range files {
		fmt.Fprintf(&text, "  %s: %q\n", file.path, file.content)
	}
	return text.String()
}

// write sends all files in one command, since each command costs more than a file.
func (files launchFiles) write(node *lab.Node) {
	node.T().Helper()
	var packed strings.Builder
	archive := tar.NewWriter(&packed)
	for _, file := range files {
		header, content := &tar.Header{Name: file.path[1:], Mode: 0o644, Size: int64(len(file.content))}, file.content
		if target, isLink := strings.CutPrefix(content, linkTo); isLink {
			header.Typeflag, header.Linkname, header.Size, content = tar.TypeSymlink, target, 0, ""
		}
		err := archive.WriteHeader(header)
		if err == nil {
			_, err = archive.Write([]byte(content))
		}
		if err != nil {
			node.T().Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		node.T().Fatal(err)
	}
	node.ExecWithInput(packed.String(), "tar", "-C", "/", "-xm").WantExit(0)
}

// nodeDisk is the node's own disk, without anything that it mounts.
func nodeDisk(node *lab.Node) hostfs.Root {
	node.T().Helper()
	root, err := hostfs.New(filepath.Join(node.Cluster.Lab("dir"), "nodes", node.Name))
	if err != nil {
		node.T().Fatal(err)
	}
	return root
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
