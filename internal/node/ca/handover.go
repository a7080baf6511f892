package ca

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/change"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/host/hostfs"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// kind is what a handover is for. It is the type of the file's one PEM block, so a file that is cut
// off has none, and tools that look for private keys find a rotation's.
type kind string

const (
	extension kind = "KUBEADM FINALIZE CA EXTENSION"
	rotating  kind = "KUBEADM FINALIZE CA ROTATION PRIVATE KEY"
)

func (k kind) command() string {
	if k == extension {
		return "ca extend"
	}
	return "ca rotate start"
}

// handover is what the first control-plane node makes, and the administrator carries to the others.
type handover struct {
	CAs []newCA `json:"cas"`
}

// newCA has a key and an endorsement only in a rotation.
type newCA struct {
	Name        string     `json:"name"`
	Certificate pki.Bundle `json:"certificate"`
	Key         string     `json:"key,omitempty"`
	Endorsement pki.Bundle `json:"endorsement,omitempty"`
}

func (c newCA) cert() *x509.Certificate { return c.Certificate[0] }

func (h handover) encode(k kind) ([]byte, error) {
	content, err := json.Marshal(h)
	return pem.EncodeToMemory(&pem.Block{Type: string(k), Bytes: content}), err
}

// decodeHandover checks all that the file can show by itself. Its errors never quote it.
func decodeHandover(content []byte, k kind) (h handover, err error) {
	blocks := pki.Blocks(content)
	if len(blocks) != 1 || blocks[0].Type != string(extension) && blocks[0].Type != string(rotating) {
		return h, fmt.Errorf("is cut off, or was not written by %q", k.command())
	}
	if found := kind(blocks[0].Type); found != k {
		return h, fmt.Errorf("is for %q", found.command())
	}
	damaged := errors.New("is damaged")
	if json.Unmarshal(blocks[0].Bytes, &h) != nil || len(h.CAs) == 0 {
		return handover{}, damaged
	}
	last := -1
	for _, ca := range h.CAs {
		at := slices.Index(names, ca.Name)
		if at <= last || len(ca.Certificate) != 1 || !pki.SelfSigned(ca.cert()) || k == rotating && !ca.hasKeyAndEndorsement() {
			return handover{}, damaged
		}
		last = at
	}
	// A changed field name would leave out a whole CA in silence.
	if again, err := json.Marshal(h); err != nil || !bytes.Equal(again, blocks[0].Bytes) {
		return handover{}, damaged
	}
	return h, nil
}

func (c newCA) pair() (*pki.Pair, error) {
	return pki.Parse(pki.EncodeChain(c.Certificate), []byte(c.Key))
}

func (c newCA) hasKeyAndEndorsement() bool {
	_, err := c.pair()
	return err == nil && len(c.Endorsement) == 1
}

// follows reports whether the new CA is this one's extension, or its endorsed successor.
func (c newCA) follows(present *x509.Certificate, k kind) bool {
	if k == extension {
		return pki.SameCA(c.cert(), present)
	}
	return pki.Endorses(c.Endorsement[0], present, c.cert())
}

// read returns a handover that is for this node's CAs, and those CAs.
func (n *node) read(content []byte, k kind) (handover, []authority, error) {
	h, err := decodeHandover(content, k)
	if err != nil {
		return h, nil, err
	}
	var present []authority
	for _, next := range h.CAs {
		ca, err := n.load(next.Name)
		switch {
		case err != nil:
			return h, nil, fmt.Errorf("does not fit this node: %w", err)
		case !next.follows(ca.Leaf(), k):
			return h, nil, fmt.Errorf("is from another cluster, or an earlier change: it does not follow from %s", n.file(next.Name).Path)
		case n.now().After(next.cert().NotAfter) || n.now().Before(next.cert().NotBefore):
			return h, nil, fmt.Errorf("holds a CA that is not valid at %s", pki.Moment(n.now()))
		}
		present = append(present, authority{next.Name, ca})
	}
	return h, present, nil
}

// obtained is a handover, the CAs that it is for, and the edit that writes it if it has just been made.
type obtained struct {
	handover
	present []authority
	edits   []change.Edit
}

// obtain reads the --from file, or the --out file of an earlier try. Otherwise it has issue make each new CA.
func (n *node) obtain(source Source, k kind, issue func(authority) (newCA, error)) (o obtained, err error) {
	if source.Out == "" {
		if o.handover, o.present, err = n.read(source.Content, k); err != nil {
			return o, remedy.With(fmt.Errorf("%s %w", cmp.Or(source.From, "standard input"), err),
				fmt.Sprintf(`copy the file that "%s --out" wrote on the first control-plane node, then run this again`, k.command()))
		}
		return o, nil
	}
	edit, err := replace(n.root, source.Out, nil, 0o600)
	if err != nil {
		return o, err
	}
	if len(edit.Before.Data) > 0 || edit.Before.Kind == hostfs.Special {
		if o.handover, o.present, err = n.read(edit.Before.Data, k); err == nil && !o.isFor(source.Names) {
			err = errors.New("is for other CAs than --ca names")
		}
		if err != nil {
			return o, remedy.With(fmt.Errorf("%s exists, and %w", source.Out, err), "give --out another file, or remove that one")
		}
		n.say("Using %q, which an earlier run has made", source.Out)
		return o, nil
	}
	if o.present, err = n.choose(source.Names); err != nil {
		return o, err
	}
	for _, ca := range o.present {
		next, err := issue(ca)
		if err != nil {
			return o, err
		}
		o.CAs = append(o.CAs, next)
	}
	edit.After.Data, err = o.encode(k)
	edit.After.Mode, edit.NoBackup = 0o600, true
	o.edits = []change.Edit{edit}
	return o, err
}

func (h handover) isFor(named []string) bool {
	return len(named) == 0 || sets.New(named...).Equal(sets.New(h.names()...))
}

func (h handover) names() (list []string) {
	for _, ca := range h.CAs {
		list = append(list, ca.Name)
	}
	return list
}
