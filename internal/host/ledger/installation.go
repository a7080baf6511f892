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

// Installation tells one "kubeadm init" or "kubeadm join" on one machine from any other.
// What is not known is empty.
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

// isForeignTo needs evidence. State that names no installation, as the first release wrote it, is
// foreign to none. One CA in common is enough, so that a CA's rotation is no new installation.
func (i Installation) isForeignTo(present Installation) bool {
	sharesCA := slices.ContainsFunc(i.CAKeys, func(key string) bool { return slices.Contains(present.CAKeys, key) })
	return i.wasResetBefore(present) ||
		i.Machine != "" && present.Machine != "" && i.Machine != present.Machine ||
		len(i.CAKeys) > 0 && len(present.CAKeys) > 0 && !sharesCA
}

func (i Installation) wasResetBefore(present Installation) bool {
	return i.Marker != "" && i.Marker != present.Marker
}

// updatedTo keeps what cannot be determined now, as when kubelet.conf is lost.
func (i Installation) updatedTo(present Installation) Installation {
	present.Machine = cmp.Or(present.Machine, i.Machine)
	if len(present.CAKeys) == 0 {
		present.CAKeys = i.CAKeys
	}
	return present
}

// Mark ties the state to this installation, so that a reset cuts it off. It writes outside Dir, and
// so is only for a run that has changed the node anyway.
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
