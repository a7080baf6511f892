package api

import (
	"strings"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// APIVersion is in every JSON object that a command prints.
const APIVersion = "kubeadm-finalize/v1"

// Header says what a JSON object is.
type Header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

// NewHeader returns the header of an object of the given kind.
func NewHeader(kind string) Header { return Header{APIVersion, kind} }

// Failure is an error in JSON.
type Failure struct {
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitempty"`
}

// NewFailure converts err for JSON output. It returns nil if err is nil.
func NewFailure(err error) *Failure {
	if err == nil {
		return nil
	}
	return &Failure{Line(err.Error()), HideSecrets(remedy.Of(err))}
}

// NodeStatus is the output of "status".
type NodeStatus struct {
	Header
	NodeName   string             `json:"nodeName"`
	Healthy    bool               `json:"healthy"`
	Verdict    Verdict            `json:"verdict"`
	Rotation   Rotation           `json:"rotation"`
	Kubeconfig *Kubeconfig        `json:"kubeconfig,omitempty"`
	Server     *Server            `json:"server,omitempty"`
	InUse      *Certificate       `json:"inUse,omitempty"`     // absent if no kubelet runs, or it cannot be determined
	NextStart  *Certificate       `json:"nextStart,omitempty"` // absent if the kubelet would exit or bootstrap
	Others     []OtherCertificate `json:"otherCertificates,omitempty"`
	Protection *Protection        `json:"protection,omitempty"`
	// RecoveryToken is absent unless the node holds a token that was issued for it.
	RecoveryToken *RecoveryToken `json:"recoveryToken,omitempty"`
	Findings      []Finding      `json:"findings"`
}

// Protection says whether a node renews its certificates by itself. It does not affect the verdict.
type Protection struct {
	Protected bool     `json:"protected"`
	Lacking   []string `json:"lacking"`
	// Remedy is the next step for a node that is not protected.
	Remedy string `json:"remedy,omitempty"`
}

func (p Protection) String() string {
	if p.Protected {
		return "yes, by the timer and the pre-start hook"
	}
	return "no: " + strings.Join(p.Lacking, "; ")
}

// OtherCertificate is any certificate on the node except the kubelet's client certificate.
type OtherCertificate struct {
	Name      string    `json:"name"`
	Path      string    `json:"path"`
	Subject   string    `json:"subject,omitempty"`
	Issuer    string    `json:"issuer,omitempty"`
	NotBefore time.Time `json:"notBefore,omitzero"`
	NotAfter  time.Time `json:"notAfter,omitzero"`
	Flaw      string    `json:"flaw,omitempty"` // the values of pki.Flaw
}

// Rotation says whether the kubelet rotates its client certificate, and what decided that.
type Rotation struct {
	Enabled bool   `json:"enabled"`
	Source  string `json:"source"`
}

// Kubeconfig is the kubelet's kubeconfig.
type Kubeconfig struct {
	Path string `json:"path"`
	Form string `json:"form"` // the values of ondisk.Form
}

// Server is the API server as this node sees it.
type Server struct {
	Address          string `json:"address"`
	State            string `json:"state"`            // the values of kube.State
	ClockSkewSeconds int64  `json:"clockSkewSeconds"` // positive if the server is ahead
}

// Certificate is one of the kubelet's credentials.
type Certificate struct {
	Path      string    `json:"path"`
	Subject   string    `json:"subject"`
	Standing  string    `json:"standing"` // the values of diagnosis.Usability
	NotBefore time.Time `json:"notBefore"`
	NotAfter  time.Time `json:"notAfter"`
	RenewFrom time.Time `json:"renewFrom"`
	RenewBy   time.Time `json:"renewBy"`
}

// RunResult is the output of every command that may change the kubelet's files.
type RunResult struct {
	Header
	NodeName string `json:"nodeName"`
	DryRun   bool   `json:"dryRun"`
	// Changed says that files were changed or a service was restarted; in a dry run, that they would be.
	Changed   bool `json:"changed"`
	Restarted bool `json:"restarted"`
	// Verified says that the API server accepts the credential, and that the running kubelet reports with it.
	Verified bool      `json:"verified"`
	Changes  []Change  `json:"changes"`
	Backup   string    `json:"backup,omitempty"`
	Findings []Finding `json:"findings"` // what remains afterwards
	Error    *Failure  `json:"error,omitempty"`
}

// Change is one edit of a file.
type Change struct {
	Action string `json:"action"`
	Path   string `json:"path"`
}

// InstallResult is the output of "install" and "uninstall".
type InstallResult struct {
	Header
	DryRun bool `json:"dryRun"`
	// Changed says that a file was changed, or the timer started or stopped; in a dry run, that a file would be changed.
	Changed bool     `json:"changed"`
	Changes []Change `json:"changes"`
	// Protection is the state after an "install". It is absent after a dry run or an "uninstall".
	Protection *Protection `json:"protection,omitempty"`
	Error      *Failure    `json:"error,omitempty"`
}

// BackupList is the output of "rollback --list". It leaves out the files' content, which includes keys.
type BackupList struct {
	Header
	Backups []Backup `json:"backups"`
}

// Backup is one row of the list.
type Backup struct {
	Number     int       `json:"number"` // the argument of "rollback"
	Path       string    `json:"path"`
	Time       time.Time `json:"time"`
	RolledBack bool      `json:"rolledBack"`
	Changes    []Change  `json:"changes"`
}

// Version is the output of "version".
type Version struct {
	Header
	Version   string `json:"version"`
	Commit    string `json:"commit"`
	GoVersion string `json:"goVersion"`
	Platform  string `json:"platform"`
}

// ClientCertificate is the output of "certs ensure-client".
type ClientCertificate struct {
	Header
	Path      string    `json:"path"`
	Changed   bool      `json:"changed"`
	NotBefore time.Time `json:"notBefore"`
	NotAfter  time.Time `json:"notAfter"`
}
