package journal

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

// The token is not moved, because pods mount every directory that a reset empties. Instead a note of
// it is kept twice. If only the note in Dir is left, the node has been reset since the token was written.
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

func (f Folder) tokenFile() (tokenFileState, noteOfToken, error) {
	info, err := f.Root.Stat(TokenFile)
	if errors.Is(err, fs.ErrNotExist) {
		return tokenAbsent, noteOfToken{}, nil
	}
	if err != nil {
		return tokenAbsent, noteOfToken{}, err
	}
	present := noteOfToken{Written: info.ModTime().UTC()}
	noted, err := loadOrEmpty[noteOfToken](f.Root, tokenNote)
	if err != nil || !noted.Written.Equal(present.Written) {
		return tokenNotNoted, present, err
	}
	if _, err = f.Root.Stat(tokenNoteTwice); errors.Is(err, fs.ErrNotExist) {
		return tokenLeftByReset, present, nil
	}
	return tokenOfThisInstallation, present, err
}

// TokenFileLeftByReset reports whether TokenFile was written for an installation that has since been reset.
func (f Folder) TokenFileLeftByReset() (bool, error) {
	state, _, err := f.tokenFile()
	return state == tokenLeftByReset, err
}

// tokenFileTasks ties the token to this installation, or removes the token of an earlier one.
func (f Folder) tokenFileTasks() ([]task, error) {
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

// isReadOnly is true of the settings' directory in the agent's pod.
func (f Folder) isReadOnly(dir string) bool {
	host, err := f.Root.HostPath(dir)
	return err == nil && errors.Is(unix.Access(host, unix.W_OK), unix.EROFS)
}
