package ledger

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
)

// markerPath is in a directory that "kubeadm reset" empties, which Dir is not.
const markerPath = constants.KubeletRunDirectory + "/kubeadm-finalize-installation"

// Installation identifies one "kubeadm init" or "kubeadm join" on one machine. A field is empty if its value is not
// known.
type Installation struct {
	// Machine changes when a disk is cloned. It is a hash, since the machine ID is confidential.
	Machine string `json:"machine,omitempty"`
	// CAKeys change when the machine joins another cluster. They are hashes of public keys.
	CAKeys []string `json:"caKeys,omitempty"`
	// Marker is the content of a file that a reset removes, even if the machine then joins the same cluster.
	Marker string `json:"marker,omitempty"`
}

// Identify returns the present installation, whose kubelet trusts the given CAs.
func Identify(root hostfs.Root, cas []*x509.Certificate) (Installation, error) {
	read := func(path string) (string, error) {
		content, err := root.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, hostfs.ErrNotRegular) {
			err = nil // it holds no identity
		}
		return strings.TrimSpace(string(content)), err
	}
	machineID, machineErr := read("/etc/machine-id")
	marker, markerErr := read(markerPath)

	present := Installation{Marker: marker}
	if machineID != "" {
		present.Machine = digest([]byte("kubeadm-finalize " + machineID))
	}
	for _, ca := range cas {
		present.CAKeys = append(present.CAKeys, digest(ca.RawSubjectPublicKeyInfo))
	}
	return present, errors.Join(machineErr, markerErr)
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x", sum[:16])
}

// isForeignTo reports whether there is evidence that i and present are different installations. Stored state that names
// no installation is never foreign. One CA in common is enough for a match, so that a CA rotation does not look like a
// new installation.
func (i Installation) isForeignTo(present Installation) bool {
	sharesCA := slices.ContainsFunc(i.CAKeys, func(key string) bool { return slices.Contains(present.CAKeys, key) })
	return i.wasResetBefore(present) ||
		i.Machine != "" && present.Machine != "" && i.Machine != present.Machine ||
		len(i.CAKeys) > 0 && len(present.CAKeys) > 0 && !sharesCA
}

func (i Installation) wasResetBefore(present Installation) bool {
	return i.Marker != "" && i.Marker != present.Marker
}

// updatedTo returns present, but keeps the stored values that cannot be determined now, for example because
// kubelet.conf is lost.
func (i Installation) updatedTo(present Installation) Installation {
	present.Machine = cmp.Or(present.Machine, i.Machine)
	if len(present.CAKeys) == 0 {
		present.CAKeys = i.CAKeys
	}
	return present
}

// Mark ties the state to this installation, so that the state is ignored after "kubeadm reset". It writes outside Dir,
// so only a run that has already changed the node should call it.
func (b *Writer) Mark() error {
	if b.state.Installation.Marker != "" || !b.Root.Exists(constants.KubeletRunDirectory) {
		return nil
	}
	marker := rand.Text()
	if err := change.Write(b.Root, markerPath, hostfs.Entry{Kind: hostfs.File, Data: []byte(marker + "\n"), Mode: 0o644}); err != nil {
		return err
	}
	return b.Update(func(s *State) { s.Installation.Marker = marker })
}
