// Package connection describes a control plane as a list of connections between clients and servers.
//
// The list is filled in from the static pods' flags, so it shows what the processes really use. Each connection is
// judged from the files, which works while the cluster is down, and can then be tried against the running servers.
package connection

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/api"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/node/controlplane"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
)

// Connection is how one client reaches one server.
type Connection struct {
	Client, Server Side
	// Name is what the client expects in the server's certificate. Its Host is "" if that is not known.
	Name Name
	// Remote means that another machine may answer, so a failed attempt need not be this node's fault.
	Remote bool

	// check replaces the rules of TLS, for a connection that does not use certificates.
	check func() []Fault
	// try makes the connection as the client would. It is nil if that is not possible from this node.
	try func(context.Context, Connection) error
	// needsAPI means that try says nothing unless the API server is working.
	needsAPI bool
}

func (c Connection) String() string {
	return fmt.Sprintf("from %s to %s", c.Client.Name, c.Server.Name)
}

// Side is one end of a connection. A file's Path is "" if that side uses no such file, or if it is on another machine.
type Side struct {
	Name string
	// Presents is its own certificate. Trusts holds the CAs with which it verifies the other side.
	Presents, Trusts pki.Examined
	// TrustSetting is the flag or field that names Trusts, for messages.
	TrustSetting string
	// Accepts limits the common names of the other side. If it is empty, any name is accepted.
	Accepts []string

	keyPath string
}

// Name is a DNS name or an IP address that a server's certificate must list.
type Name struct {
	Host string
	// Origin says where the name was found, for messages.
	Origin string
	Source Source
}

// Source is the kind of place in which a name was found.
type Source int

// The sources. A run adds a name to a certificate only if it is from a Manifest or is Configured.
const (
	// Manifest names are needed by the control plane itself, so adding one does not wait for the other nodes' health.
	Manifest Source = iota
	// Configured names are in kubeadm-config, or were given to "certs add-san".
	Configured
	// Observed names are used by a client, which may be the one that is wrong.
	Observed
	// Elsewhere names may lead to another machine, so only trying the connection can judge them.
	Elsewhere
)

// Kind says what is wrong with a connection.
type Kind int

// The kinds. The files show the first five, and only trying a connection shows the others.
const (
	BadFile      Kind = iota // a file is missing, unreadable, out of date, or does not match its key
	Untrusted                // the other side's CAs do not verify the certificate
	UsageMissing             // the certificate is not for this side of a connection
	NameMissing              // the server's certificate does not list the name that the client uses
	NameRefused              // the server does not accept the common name of the client's certificate
	TokensFail               // the API server cannot verify the tokens that are signed on this node
	WrongServed              // the running server presents a certificate that the client cannot verify
	Rejected                 // the running server does not accept the client's certificate
	Forbidden                // the client is not allowed to do its job
	Unanswered               // the connection could not be tried, so nothing is known
)

// Fault is one reason why a connection does not work.
type Fault struct {
	Connection
	Kind Kind
	// File is the file at fault. Other is the file that it does not fit, or "".
	File, Other string
	// Problem is a sentence that names File.
	Problem string
	// Usage is set for UsageMissing.
	Usage x509.ExtKeyUsage
}

func (f Fault) String() string {
	return fmt.Sprintf("the connection %s does not work: %s", f.Connection, f.Problem)
}

// List holds the connections of one node, and what is known to be wrong with them.
type List struct {
	Connections []Connection
	// Faults names each problem once, even if it breaks several connections.
	Faults []Fault

	now func() time.Time
	// broken says for each connection whether its files have a fault.
	broken []bool
}

func (l *List) add(faults ...Fault) {
	for _, fault := range faults {
		same := func(known Fault) bool {
			return known.Kind == fault.Kind && known.File == fault.File && known.Other == fault.Other && known.Usage == fault.Usage &&
				(fault.Kind != NameMissing || known.Name.Host == fault.Name.Host) && (fault.Kind < WrongServed || known.Problem == fault.Problem)
		}
		if !slices.ContainsFunc(l.Faults, same) {
			l.Faults = append(l.Faults, fault)
		}
	}
}

// NamesOf returns every name at which a client reaches the server that presents this file.
func (l *List) NamesOf(path string) (names []string) {
	for _, c := range l.Connections {
		if c.Server.Presents.Path == path && c.Name.Host != "" && !slices.Contains(names, c.Name.Host) {
			names = append(names, c.Name.Host)
		}
	}
	return names
}

// BrokenSince returns a fault of a connection whose files were in order in the earlier list, or nil.
func (l *List) BrokenSince(earlier *List) *Fault {
	for i, c := range l.Connections {
		before := slices.IndexFunc(earlier.Connections, func(other Connection) bool { return other.String() == c.String() && other.Name == c.Name })
		if l.broken[i] && before >= 0 && !earlier.broken[before] {
			return &c.judge(l.now())[0]
		}
	}
	return nil
}

// judge returns what the files show to be wrong with the connection.
func (c Connection) judge(now time.Time) []Fault {
	if c.check != nil {
		return c.check()
	}
	faults := slices.Concat(c.verify(c.Server, c.Client, x509.ExtKeyUsageServerAuth, now), c.verify(c.Client, c.Server, x509.ExtKeyUsageClientAuth, now))
	if served := c.Server.Presents; served.Cert() != nil && c.Name.Host != "" && c.Name.Source != Elsewhere && served.Cert().VerifyHostname(c.Name.Host) != nil {
		faults = append(faults, c.fault(NameMissing, served.Path, "%s does not list %s, which is %s", served.Path, c.Name.Host, c.Name.Origin))
	}
	if own := c.Client.Presents; own.Cert() != nil && len(c.Server.Accepts) > 0 && !slices.Contains(c.Server.Accepts, own.Cert().Subject.CommonName) {
		faults = append(faults, c.fault(NameRefused, own.Path, "%s has the common name %q, but only %q is accepted", own.Path, own.Cert().Subject.CommonName, c.Server.Accepts))
	}
	return faults
}

// verify checks one side's certificate as the other side would.
func (c Connection) verify(owner, verifier Side, usage x509.ExtKeyUsage, now time.Time) (faults []Fault) {
	own, trusts := owner.Presents, verifier.Trusts
	if trusts.Path != "" && trusts.Cert() == nil {
		faults = append(faults, c.badFile(trusts, now))
	}
	if own.Path == "" {
		return faults
	}
	own.TrustFile = "" // the verifier's CAs decide, and not the CA that kubeadm would have used
	if own.Cert() == nil || own.Judge(now) != pki.NoFlaw || own.Unchecked() != nil {
		faults = append(faults, c.badFile(own, now))
	}
	if own.Cert() == nil {
		return faults
	}
	if !allows(own.Cert(), usage) {
		fault := c.fault(UsageMissing, own.Path, "%s does not have the extended key usage %s", own.Path, controlplane.UsageName(usage))
		fault.Usage = usage
		faults = append(faults, fault)
	}
	if trusts.Cert() == nil || own.Judge(now) != pki.NoFlaw {
		return faults
	}
	// Judge has allowed for a clock that is a little behind.
	options := x509.VerifyOptions{Roots: pki.Pool(trusts.Chain), Intermediates: pki.Pool(own.Chain[1:]), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}, CurrentTime: now}
	if start := own.Cert().NotBefore; start.After(now) {
		options.CurrentTime = start
	}
	if _, err := own.Cert().Verify(options); err != nil {
		fault := c.fault(Untrusted, own.Path, "%s verifies %s with %s (%s), and that fails: %s", verifier.Name, own.Path, trusts.Path, verifier.TrustSetting, api.Clip(err.Error()))
		fault.Other = trusts.Path
		faults = append(faults, fault)
	}
	return faults
}

// allows reports whether a certificate may be used in this way. One that lists no usage may be used in any way.
func allows(cert *x509.Certificate, usage x509.ExtKeyUsage) bool {
	return len(cert.ExtKeyUsage)+len(cert.UnknownExtKeyUsage) == 0 || slices.Contains(cert.ExtKeyUsage, usage) || slices.Contains(cert.ExtKeyUsage, x509.ExtKeyUsageAny)
}

func (c Connection) badFile(file pki.Examined, now time.Time) Fault {
	switch flaw := file.Judge(now); {
	case file.Missing():
		return c.fault(BadFile, file.Path, "%s is missing", file.Path)
	case flaw == pki.Expired:
		return c.fault(BadFile, file.Path, "%s expired on %s", file.Path, pki.Moment(file.NotAfter()))
	case flaw != pki.NoFlaw:
		return c.fault(BadFile, file.Path, "%s", file.Explain(flaw))
	}
	return c.fault(Unanswered, file.Path, "%v", file.Unchecked())
}

func (c Connection) fault(kind Kind, file, format string, args ...any) Fault {
	return Fault{Connection: c, Kind: kind, File: file, Problem: fmt.Sprintf(format, args...)}
}
