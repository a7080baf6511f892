package diagnosis

import (
	"errors"
	"io/fs"
	"slices"
	"testing"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/ledger"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/proc"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/systemd"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/kube"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/kubelet/ondisk"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/testing/testpki"
)

const day, year = testpki.Day, testpki.Year

var (
	testCA  = testpki.NewCA(testpki.Spec{})
	testNow = time.Now().Truncate(time.Second)
	missing = ondisk.Credential{Err: fs.ErrNotExist}
)

func minted(path string, start, lifetime time.Duration) ondisk.Credential {
	content := testCA.Issue(testpki.Node("w1", testNow.Add(start), testNow.Add(start+lifetime))).PEM()
	pair, err := pki.Parse(content, content)
	return ondisk.Credential{Path: path, Pair: pair, Err: err}
}

// healthy describes a stock worker whose kubelet has run for an hour, after the changes.
func healthy(changes ...func(*Facts)) *Facts {
	f := &Facts{Now: testNow, Machine: Machine{Name: "w1"}, KubeletState: KubeletState{Unit: &systemd.Status{State: systemd.Running}}, Node: &ondisk.Snapshot{}}
	f.Kubelet.Rotation, f.Kubelet.BootstrapKubeconfig = true, "bootstrap"
	f.Kubelet.Process = &proc.Process{StartedAt: testNow.Add(-time.Hour)}
	f.Server.State, f.Server.Heartbeat = kube.Reachable, &kube.Heartbeat{At: testNow.Add(-time.Second), GoodFor: 40 * time.Second}
	f.Node.Roots = append(f.Node.Roots, testCA.Cert)
	f.Node.Bootstrap.Err = errors.New("bootstrap is missing")
	f.Node.Kubeconfig.Path, f.Node.Kubeconfig.Form = "conf", ondisk.Pointer
	f.Node.Store = ondisk.Store{Updated: missing, Legacy: missing}
	f.Node.Store.CurrentFile.Kind, f.Node.Store.UpdatedFile.Kind = hostfs.Link, hostfs.Absent
	stored(-day, year)(f)
	for _, change := range changes {
		change(f)
	}
	return f
}

func stored(start, lifetime time.Duration) func(*Facts) {
	return func(f *Facts) {
		f.Node.Store.Current = minted("store", start, lifetime)
		if f.Node.Kubeconfig.Form == ondisk.Pointer {
			f.Node.Kubeconfig.Credential = f.Node.Store.Current
		}
	}
}

func embedded(start time.Duration) func(*Facts) {
	return func(f *Facts) {
		f.Node.Kubeconfig.Form, f.Node.Kubeconfig.Credential = ondisk.Embedded, minted("embedded", start, year)
	}
}

func rotationOff(f *Facts)     { f.Kubelet.Rotation = false }
func noBootstrapFlag(f *Facts) { f.Kubelet.BootstrapKubeconfig = "" }
func bootstrapFile(f *Facts)   { f.Node.Bootstrap.Err, f.Node.Bootstrap.Token = nil, "token" }

func TestNextStart(t *testing.T) {
	good, expired := -day, -400*day
	corruptStore := func(f *Facts) { f.Node.Store.Current = ondisk.Credential{Err: errors.New("empty")} }
	noStore := func(f *Facts) { f.Node.Store.Current = missing }
	for name, tc := range map[string]struct {
		facts *Facts
		want  string
	}{
		"the store overrides embedded data":     {healthy(embedded(good)), "store"},
		"even one from the future":              {healthy(embedded(good), stored(year, year)), "store"},
		"but not with rotation off":             {healthy(embedded(good), rotationOff), "embedded"},
		"embedded data seeds an expired store":  {healthy(embedded(good), stored(expired, year)), "embedded"},
		"a corrupt store is fatal":              {healthy(embedded(good), corruptStore, bootstrapFile), "exit"},
		"expired data, even with a good store":  {healthy(embedded(expired)), "exit"},
		"unless no bootstrap file is asked for": {healthy(embedded(expired), noBootstrapFlag), "store"},
		"or it is there":                        {healthy(embedded(expired), bootstrapFile), "store"},
		"an expired store bootstraps":           {healthy(stored(expired, year), bootstrapFile), "bootstrap"},
		"rotation off ignores a good store":     {healthy(embedded(expired), rotationOff, bootstrapFile), "bootstrap"},
		"and runs on, expired":                  {healthy(embedded(expired), rotationOff, noBootstrapFlag), "embedded"},
		"the updated link is promoted":          {healthy(embedded(good), noStore, func(f *Facts) { f.Node.Store.Updated = minted("updated", good, year) }), "updated"},
		"the legacy pair is a store":            {healthy(embedded(good), noStore, func(f *Facts) { f.Node.Store.Legacy = minted("legacy", good, year) }), "legacy"},
	} {
		got, start := "bootstrap", tc.facts.NextStart()
		if start.Exit != nil {
			got = "exit"
		} else if start.Credential != nil {
			got = start.Credential.Path
		}
		if got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestFindings(t *testing.T) {
	pending := func(since time.Duration, restarted bool) func(*Facts) {
		return func(f *Facts) { f.Ledger.Pending = ledger.Pending{Since: testNow.Add(since), Restarted: restarted} }
	}
	confWritten := func(at time.Duration) func(*Facts) {
		return func(f *Facts) { f.Node.Kubeconfig.File.ModTime = testNow.Add(at) }
	}
	reportedByAnotherBoot := func(at time.Duration) func(*Facts) {
		return func(f *Facts) {
			f.Boot = proc.Boot{ID: "ours", At: testNow.Add(-time.Hour)}
			f.Server.Node = kube.NodeRecord{Exists: kube.Yes, BootID: "another", ReportedAt: testNow.Add(at)}
		}
	}
	silent := func(f *Facts) { f.Server.Heartbeat.At = testNow.Add(-time.Minute) }
	for name, tc := range map[string]struct {
		facts *Facts
		want  []api.Code
	}{
		"healthy":                       {healthy(), nil},
		"the kubelet's turn to rotate":  {healthy(stored(-328*day, year)), nil},
		"two minutes, just past 90%":    {healthy(stored(-385*time.Second, 7*time.Minute)), nil},
		"two minutes, stuck":            {healthy(stored(-405*time.Second, 7*time.Minute)), []api.Code{"RotationOverdue"}},
		"overdue, and why":              {healthy(stored(-330*day, year), func(f *Facts) { f.Server.CanRenew = kube.No }), []api.Code{"RotationOverdue", "CannotRenew"}},
		"off, not due":                  {healthy(rotationOff, embedded(-255*day)), nil},
		"off, due":                      {healthy(rotationOff, embedded(-256*day)), []api.Code{"RenewalDue"}},
		"off, dead link":                {healthy(rotationOff, embedded(-day), stored(-400*day, year)), []api.Code{"StoreLeftover"}},
		"Ready, until its next restart": {healthy(embedded(-400 * day)), []api.Code{"CertificateExpired", "NextStartFails", "KubeconfigNotRotating"}},
		"expired, with a way back":      {healthy(stored(-400*day, year), bootstrapFile), []api.Code{"CertificateExpired"}},
		"early is not expired":          {healthy(stored(time.Minute, year)), []api.Code{"CertificateNotYetValid"}},
		"a file for the link":           {healthy(func(f *Facts) { f.Node.Store.CurrentFile.Kind = hostfs.File }), []api.Code{"StoreNotSymlink"}},
		"replaced under the kubelet":    {healthy(rotationOff, embedded(-day), confWritten(-time.Minute)), []api.Code{"KubeletOutdated"}},
		"written by a clock ahead":      {healthy(rotationOff, embedded(-day), confWritten(day)), nil},
		"silent":                        {healthy(silent), []api.Code{"KubeletSilent"}},
		"not restarted yet":             {healthy(pending(-time.Minute, false)), []api.Code{"ProofOwed"}},
		"restarted by someone else":     {healthy(pending(-day, false)), nil},
		"restarted, and silent":         {healthy(pending(-2*time.Hour, true), silent), []api.Code{"KubeletSilent", "ProofOwed"}},
		"silent, long after a change":   {healthy(pending(-2*day, true), silent), []api.Code{"KubeletSilent"}},
		"its Node deleted":              {healthy(silent, func(f *Facts) { f.Server.Node.Exists = kube.No }), []api.Code{"NodeDeleted"}},
		"stopped":                       {healthy(func(f *Facts) { f.Unit.State, f.Kubelet.Process = systemd.Stopped, nil }), []api.Code{"KubeletStopped"}},
		"serving an older certificate":  {healthy(func(f *Facts) { f.Served.Outdated = true }), []api.Code{"KubeletOutdated"}},
		"its port does not answer":      {healthy(func(f *Facts) { f.Served.Err = errors.New("refused") }), []api.Code{"NotChecked"}},
		"a twin has posted the status":  {healthy(reportedByAnotherBoot(-time.Minute)), []api.Code{"NodeNameTaken"}},
		"its own status, before a boot": {healthy(reportedByAnotherBoot(-2 * time.Hour)), nil},
		"before its clock was set back": {healthy(reportedByAnotherBoot(time.Hour)), nil},
		"approved, never signed":        {healthy(func(f *Facts) { f.Server.Unsigned = []kube.CSR{{State: kube.CSRApproved}} }), []api.Code{"NoSigner"}},
	} {
		var got []api.Code
		for _, finding := range tc.facts.Findings() {
			got = append(got, finding.Code)
		}
		if !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}
