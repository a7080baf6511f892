package ondisk

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	tokenutil "k8s.io/cluster-bootstrap/token/util"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
)

const recoveryName = "kubeadm-finalize-recovery.json"

// RecoveryToken is what a worker stores in order to come back after its certificate has expired.
// Fields may be added, but never renamed.
type RecoveryToken struct {
	Node string `json:"node"`
	// Token is "" while the node is waiting for a replacement for a token that it has lost.
	Token   string    `json:"token,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
	// Servers are addresses of API servers that have accepted this node, for when the one in
	// kubelet.conf is a proxy that needs the kubelet.
	Servers []string `json:"servers,omitempty"`
}

// ID is the token's public part, or "".
func (t RecoveryToken) ID() string {
	id, _, _ := strings.Cut(t.Token, ".")
	return id
}

// Identity is the token acting as its node.
func (t RecoveryToken) Identity() kube.Identity {
	return kube.Identity{Token: t.Token, Recovering: t.Node}
}

// Entry is the file's content.
func (t RecoveryToken) Entry() (hostfs.Entry, error) {
	data, err := json.MarshalIndent(t, "", "  ")
	return hostfs.Entry{Kind: hostfs.File, Data: append(data, '\n'), Mode: 0o600}, err
}

// Recovery is the file of the recovery token, which most nodes do not have.
type Recovery struct {
	File   File
	Stored RecoveryToken
	// Err is why a file that is there gives no token.
	Err error
	// Unread says that the file could not be read, and so may still hold a good token.
	Unread bool
	// Misplaced names the token file, if release e97c7d6 wrote one in a certificate directory that a reset does not
	// empty.
	Misplaced []ledger.Move
}

// readRecovery looks in the kubelet's certificate directory if "kubeadm reset" empties that, and otherwise in our own.
func readRecovery(root hostfs.Root, certDir string) Recovery {
	beside, apart := filepath.Join(certDir, recoveryName), filepath.Join(ledger.NodeKeyDir, recoveryName)
	switch {
	case ledger.EmptiedByReset(root, certDir):
		return readRecoveryFile(root, beside)
	case !root.Exists(beside):
		return readRecoveryFile(root, apart)
	}
	left, err := ledger.Ledger{Root: root}.LeftByReset(beside)
	if err != nil {
		return Recovery{File: File{Path: beside}, Err: err, Unread: true}
	}
	path := beside
	if left {
		path = apart
	}
	found := readRecoveryFile(root, path)
	found.Misplaced = []ledger.Move{{From: beside, To: apart}}
	return found
}

func readRecoveryFile(root hostfs.Root, path string) (found Recovery) {
	if found.File, found.Err = readFile(root, path); found.Err != nil || !found.File.Exists() {
		found.File.Path, found.Unread = path, found.Err != nil
		return found
	}
	// The decoder's error could quote the token.
	err := json.Unmarshal(hostfs.Text(found.File.Data), &found.Stored)
	if err != nil || found.Stored.Token != "" && !tokenutil.IsValidBootstrapToken(found.Stored.Token) {
		return Recovery{File: found.File, Err: fmt.Errorf("%s is damaged", path)}
	}
	return found
}
