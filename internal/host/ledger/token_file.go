package ledger

import (
	"errors"
	"io/fs"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/kubernetes/cmd/kubeadm/app/constants"
)

// TokenFile is where an administrator may leave a bootstrap token. It reaches both the hook and the
// timer, which share no setting for flags that only "run" takes.
const TokenFile = "/etc/kubeadm-finalize/token"

// The token is not moved, because pods mount every directory that a reset empties. Instead, two notes about it are
// stored: one in Dir, which survives a reset, and one in NodeKeyDir, which does not. If only the note in Dir is left,
// the node has been reset since the token was written.
const (
	tokenNote      = Dir + "/token-file.json"
	tokenNoteTwice = NodeKeyDir + "/token-file.json"
)

type noteOfToken struct {
	Written time.Time `json:"written"`
}

// tokenFileState says to which installation TokenFile belongs.
type tokenFileState int

const (
	tokenAbsent tokenFileState = iota
	tokenNotNoted
	tokenOfThisInstallation
	tokenLeftByReset
)

func (f Ledger) tokenFile() (tokenFileState, noteOfToken, error) {
	info, err := f.Root.Stat(TokenFile)
	if errors.Is(err, fs.ErrNotExist) {
		return tokenAbsent, noteOfToken{}, nil
	}
	if err != nil {
		return tokenAbsent, noteOfToken{}, err
	}
	present := noteOfToken{Written: info.ModTime().UTC()}
	noted, err := loadOrEmpty[noteOfToken](f.Root, tokenNote)
	if err != nil {
		return tokenNotNoted, present, err
	}
	if !noted.Written.Equal(present.Written) {
		left, err := f.tokenIsOlderThanResetLedger()
		if left {
			return tokenLeftByReset, present, nil
		}
		return tokenNotNoted, present, err
	}
	if _, err = f.Root.Stat(tokenNoteTwice); errors.Is(err, fs.ErrNotExist) {
		return tokenLeftByReset, present, nil
	}
	return tokenOfThisInstallation, present, err
}

// tokenIsOlderThanResetLedger recognizes a token that has no note but was left by a reset: the ledger belongs to an
// installation that has been reset, and the token is no newer than the ledger. The token's age alone proves nothing,
// because a token may be put on a machine before the machine joins.
func (f Ledger) tokenIsOlderThanResetLedger() (bool, error) {
	reset, _, err := f.wasReset()
	if !reset {
		return false, err
	}
	ledgerFile, err := f.Root.Stat(ledgerPath)
	if err != nil {
		return false, err
	}
	created, written, err := f.Root.Created(TokenFile)
	if errors.Is(err, errors.ErrUnsupported) {
		return false, nil
	}
	return err == nil && !created.After(ledgerFile.ModTime()) && !written.After(ledgerFile.ModTime()), err
}

// keepTokenVerdict records that the token was left by a reset. Call it before replacing the ledger, which is the
// evidence for that.
func (f Ledger) keepTokenVerdict() error {
	state, note, _ := f.tokenFile() // a faulty token file must not stop a repair, and SecureKeys reports the error
	if state != tokenLeftByReset {
		return nil
	}
	if err := remove(f.Root, tokenNoteTwice); err != nil {
		return err
	}
	return save(f.Root, tokenNote, note)
}

// TokenFileLeftByReset reports whether TokenFile was written for an installation that has since been reset.
func (f Ledger) TokenFileLeftByReset() (bool, error) {
	state, _, err := f.tokenFile()
	return state == tokenLeftByReset, err
}

// tokenFileTasks ties the token to this installation, or removes the token of an earlier one.
func (f Ledger) tokenFileTasks() ([]task, error) {
	state, note, err := f.tokenFile()
	joined := f.Root.Exists(filepath.Join(constants.KubeletRunDirectory, constants.KubeletConfigurationFileName))
	switch {
	case err != nil:
		return nil, err
	case state == tokenLeftByReset && !f.isReadOnly(filepath.Dir(TokenFile)):
		return []task{f.discarding(TokenFile)}, nil
	case state == tokenNotNoted && joined:
		return []task{{do: func() error {
			if err := save(f.Root, tokenNoteTwice, note); err != nil {
				return err
			}
			return save(f.Root, tokenNote, note)
		}}}, nil
	}
	return nil, nil
}

// isReadOnly reports whether dir is on a read-only mount, as the settings directory is in the agent's pod.
func (f Ledger) isReadOnly(dir string) bool {
	host, err := f.Root.HostPath(dir)
	return err == nil && errors.Is(unix.Access(host, unix.W_OK), unix.EROFS)
}
