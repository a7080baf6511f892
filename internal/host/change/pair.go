package change

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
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
			key.Data = slices.Concat(cert.Data, []byte("\n"), key.Data)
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
