package change

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// Steps returns the single writes with which Apply makes the edits. They differ from the edits only for a Paired key
// and certificate.
//
// etcd and the API server read those two files at any moment, and do not start if they do not match. Two files cannot
// be renamed at once, so the certificate first moves into the key's file, and its own path becomes a link to that file.
// One rename then replaces both, and the last two steps separate them again. The two paths match after every step.
func Steps(edits []Edit) (steps []Edit) {
	for len(edits) > 0 {
		if key, cert, paired := firstPair(edits); paired {
			steps, edits = append(steps, switchPair(key, cert)...), edits[2:]
		} else {
			steps, edits = append(steps, edits[0]), edits[1:]
		}
	}
	return steps
}

// holdPaired keeps the present file of each Paired certificate open until release is called.
//
// The API server watches both files with inotify, and watches a path anew when its file is deleted. If it did that while
// the two paths lead to one file, it would lose one watch for good, and miss the next renewal. The kernel reports the
// deletion of an open file only when the file is closed.
func holdPaired(root hostfs.Root, edits []Edit) (release func()) {
	var held []*os.File
	for _, edit := range edits {
		if !edit.Paired || edit.Before.Kind != hostfs.File || filepath.Ext(edit.Path) != ".crt" {
			continue
		}
		// A file that cannot be opened is reported by its edit. O_NONBLOCK is for a FIFO that has taken its place.
		if host, err := root.HostPath(edit.Path); err == nil {
			if file, err := os.OpenFile(host, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
				held = append(held, file)
			}
		}
	}
	return func() {
		for _, file := range held {
			_ = file.Close() // nothing was written
		}
	}
}

// firstPair requires both files to be in one directory, because a pod may not see where a longer link leads.
func firstPair(edits []Edit) (key, cert Edit, paired bool) {
	if len(edits) < 2 || !edits[0].Paired || !edits[1].Paired {
		return key, cert, false
	}
	if key, cert = edits[0], edits[1]; filepath.Ext(key.Path) != ".key" {
		key, cert = cert, key
	}
	return key, cert, cert.Path == strings.TrimSuffix(key.Path, ".key")+".crt" && cert.Replaces() &&
		key.Before.Kind == hostfs.File && key.After.Kind == hostfs.File
}

func switchPair(key, cert Edit) (steps []Edit) {
	link := hostfs.Entry{Kind: hostfs.Link, Target: filepath.Base(key.Path)}
	joined := func(key, cert hostfs.Entry) hostfs.Entry {
		if cert.Kind == hostfs.File { // otherwise it is the link, and the key's file holds the certificate already
			// A killed run may have left a certificate there too. If that were kept, each try would add another.
			key.Data = slices.Concat(cert.Data, []byte("\n"), pki.FirstKey(key.Data))
		}
		return key
	}
	before, after := joined(key.Before, cert.Before), joined(key.After, cert.After)
	steps = []Edit{
		{Path: key.Path, Before: key.Before, After: before},
		{Path: cert.Path, Before: cert.Before, After: link},
		{Path: key.Path, Before: before, After: after},
		{Path: cert.Path, Before: link, After: cert.After},
		{Path: key.Path, Before: after, After: key.After},
	}
	return slices.DeleteFunc(steps, func(step Edit) bool { return step.Before.SameContent(step.After) })
}
