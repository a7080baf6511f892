package ledger

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

const kubeletConfig = "/var/lib/kubelet/config.yaml"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, folder Ledger, path string, data []byte) {
	t.Helper()
	check(t, change.Write(folder.Root, path, hostfs.Entry{Kind: hostfs.File, Data: data, Mode: 0o600}))
}

func secure(t *testing.T, folder Ledger) {
	t.Helper()
	check(t, folder.SecureKeys(t.Context(), func(line string) { t.Log(line) }))
}

// reset empties the directories that "kubeadm reset" empties.
func reset(t *testing.T, folder Ledger) {
	t.Helper()
	for _, dir := range []string{"/var/lib/kubelet", "/etc/kubernetes/manifests", "/etc/kubernetes/pki"} {
		check(t, errors.Join(os.RemoveAll(folder.Root.Dir()+dir), os.MkdirAll(folder.Root.Dir()+dir, 0o755)))
	}
	time.Sleep(20 * time.Millisecond) // the times of files are only as fine as the kernel's tick
}

// filesWithKeys lists the backups and pending keys on the whole disk.
func filesWithKeys(t *testing.T, folder Ledger) (paths []string) {
	t.Helper()
	disk := os.DirFS(folder.Root.Dir())
	check(t, fs.WalkDir(disk, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := fs.ReadFile(disk, path)
		if strings.Contains(string(data), `"edits"`) || strings.Contains(string(data), `"key"`) {
			paths = append(paths, "/"+path)
		}
		return err
	}))
	return paths
}

func TestABackupIsKeptWhereNoFurtherPodCanReadIt(t *testing.T) {
	ca := testpki.NewCA(testpki.Spec{})
	node, admin := ca.Issue(testpki.Node("w1", time.Time{}, time.Time{})), ca.Issue(testpki.Spec{Organization: []string{"kubeadm:cluster-admins"}})
	kubeconfig := func(user clientcmdapi.AuthInfo) []byte {
		data, err := clientcmd.Write(clientcmdapi.Config{AuthInfos: map[string]*clientcmdapi.AuthInfo{"user": &user}})
		check(t, err)
		return data
	}
	ofNode := kubeconfig(clientcmdapi.AuthInfo{ClientCertificateData: node.CertPEM(), ClientKeyData: node.KeyPEM()})
	ofAdmin := kubeconfig(clientcmdapi.AuthInfo{ClientCertificateData: admin.CertPEM(), ClientKeyData: admin.KeyPEM()})
	const kubeletConf, adminConf = "/etc/kubernetes/kubelet.conf", "/etc/kubernetes/admin.conf"

	for name, tc := range map[string]struct {
		path          string
		before, after []byte
		nodeHas, want string
	}{
		"the kubelet's store":                       {path: "/var/lib/kubelet/pki/kubelet.key", before: node.KeyPEM(), want: NodeKeyDir},
		"a store elsewhere":                         {path: "/srv/pki/kubelet-client.pem", after: node.PEM(), want: NodeKeyDir},
		"the kubelet's own kubeconfig":              {path: kubeletConf, before: ofNode, want: NodeKeyDir},
		"a certificate":                             {path: "/etc/kubernetes/pki/ca.crt", before: ca.CertPEM(), want: NodeKeyDir},
		"admin.conf":                                {path: adminConf, before: ofAdmin, want: otherKeyDir},
		"a new admin.conf":                          {path: adminConf, after: ofAdmin, want: otherKeyDir},
		"an administrator's key in kubelet.conf":    {path: kubeletConf, before: ofAdmin, after: ofNode, want: otherKeyDir},
		"a key in a comment":                        {path: kubeletConf, before: append([]byte("# client-key-data: AAAA\n"), ofNode...), want: otherKeyDir},
		"a token":                                   {path: kubeletConf, before: kubeconfig(clientcmdapi.AuthInfo{Token: "secret"}), want: otherKeyDir},
		"a key of the control plane":                {path: "/etc/kubernetes/pki/apiserver.key", before: admin.KeyPEM(), want: otherKeyDir},
		"admin.conf, with the manifests moved away": {path: adminConf, before: ofAdmin, nodeHas: pkiDir + "/apiserver.crt", want: spareKeyDir},
	} {
		t.Run(name, func(t *testing.T) {
			folder := newFolder(t)
			if tc.nodeHas != "" {
				put(t, folder, tc.nodeHas, nil)
			}
			backup, err := open(t, folder, Installation{}).NewBackup(Backup{Edits: []change.Edit{
				{Path: tc.path, Before: hostfs.Entry{Kind: hostfs.File, Data: tc.before}, After: hostfs.Entry{Kind: hostfs.File, Data: tc.after}},
			}})
			check(t, err)
			if got := filesWithKeys(t, folder); len(got) != 1 || filepath.Dir(got[0]) != tc.want {
				t.Errorf("the backup is in %q, want %s", got, tc.want)
			}
			if _, err := os.ReadFile(folder.Root.Dir() + backup.Path()); err != nil {
				t.Errorf("the path in the manual does not lead to it: %v", err)
			}
			reset(t, folder)
			if ids, err := folder.BackupIDs(); len(ids) > 0 || err != nil || filesWithKeys(t, folder) != nil {
				t.Errorf("a reset left %v and %q: %v", ids, filesWithKeys(t, folder), err)
			}
		})
	}
}

func TestReleasedKeysAreMovedWhole(t *testing.T) {
	for name, killed := range map[string]bool{"in one run": false, "after a kill within each copy": true} {
		t.Run(name, func(t *testing.T) {
			folder := newFolder(t)
			put(t, folder, markerPath, []byte("DD"))
			copySample(t, folder, "e97c7d6")
			if killed {
				put(t, folder, filepath.Join(otherKeyDir, backupName(3)), []byte(`{"edits"`))
				put(t, folder, string(Renewal), []byte(`{"key"`))
				put(t, folder, "/etc/kubernetes/.admin.conf.kubeadm-finalize-tmp", []byte(`"key"`))
				wantSample(t, folder, releasedSample())
			}
			secure(t, folder)
			wantSample(t, folder, releasedSample())
			if got := filesWithKeys(t, folder); len(got) != 3 {
				t.Errorf("want one copy of each file, got %q", got)
			}
			reset(t, folder)
			if got := filesWithKeys(t, folder); got != nil {
				t.Errorf("a reset left %q", got)
			}
		})
	}
}

func TestKeysThatSurvivedAResetAreNotCarriedOver(t *testing.T) {
	for _, name := range []string{"e97c7d6", "v1"} { // the second does not say whose it is
		for then, joined := range map[string]bool{"retired": false, "joined again": true} {
			t.Run(name+" "+then, func(t *testing.T) {
				folder := newFolder(t)
				put(t, folder, markerPath, []byte("DD"))
				copySample(t, folder, name)
				if _, _, err := folder.Root.Created(markerPath); name == "v1" && errors.Is(err, errors.ErrUnsupported) {
					t.Skip("this file system does not record when a file was made")
				}
				reset(t, folder)
				if joined {
					put(t, folder, kubeletConfig, nil)
				}
				for _, slot := range []Slot{Renewal, Exchange} {
					if pending, err := folder.PendingKey(slot); pending.Key != nil || err != nil {
						t.Errorf("%s has the old key: %v", slot, err)
					}
				}
				secure(t, folder)
				if got := filesWithKeys(t, folder); got != nil {
					t.Errorf("%q are left", got)
				}
			})
		}
	}
}

func TestABackupOutlastsTheAbsenceOfItsDirectoryButNotOfItsLink(t *testing.T) {
	folder := newFolder(t)
	backup, err := open(t, folder, Installation{}).NewBackup(Backup{Edits: []change.Edit{{Path: "/file", Before: hostfs.Entry{Data: []byte("token: x")}}}})
	check(t, err)
	manifests := folder.Root.Dir() + manifestDir
	check(t, os.Rename(manifests, manifests+".off"))
	secure(t, folder)
	check(t, os.Rename(manifests+".off", manifests))
	secure(t, folder)
	if ids, err := folder.BackupIDs(); !slices.Equal(ids, []int{backup.ID}) {
		t.Fatalf("the backups are %v: %v", ids, err)
	}

	check(t, os.RemoveAll(folder.Root.Dir()+Dir))
	secure(t, folder)
	if got := filesWithKeys(t, folder); got != nil {
		t.Errorf("%q are left", got)
	}
}

func TestTheTokenFileServesOneInstallation(t *testing.T) {
	folder := newFolder(t)
	want := func(when string, left, kept bool) {
		t.Helper()
		got, err := folder.TokenFileLeftByReset()
		secure(t, folder)
		if exists := folder.Root.Exists(TokenFile); got != left || exists != kept || err != nil {
			t.Fatalf("%s: left by a reset is %t, and kept is %t: %v", when, got, exists, err)
		}
	}
	put(t, folder, TokenFile, []byte("token"))
	want("before the join", false, true)
	put(t, folder, kubeletConfig, nil)
	want("after the join", false, true)
	want("at the next run", false, true)

	reset(t, folder)
	put(t, folder, TokenFile, []byte("token"))
	put(t, folder, kubeletConfig, nil)
	want("written again after a reset", false, true)

	reset(t, folder)
	want("after a reset", true, false)
}

func TestATokenFileFromBeforeAnyNoteIsNotCarriedOver(t *testing.T) {
	folder := newFolder(t)
	put(t, folder, TokenFile, []byte("token"))
	if _, _, err := folder.Root.Created(TokenFile); errors.Is(err, errors.ErrUnsupported) {
		t.Skip("this file system does not record when a file was made")
	}
	copySample(t, folder, "e97c7d6")
	reset(t, folder)
	put(t, folder, kubeletConfig, nil)
	open(t, folder, Installation{})
	if left, err := folder.TokenFileLeftByReset(); !left {
		t.Errorf("the new installation would use the token: %v", err)
	}
}
