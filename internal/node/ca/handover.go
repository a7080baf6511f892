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

	"github.com/kubeadm-finalize/kubeadm-finalize/internal/pki"
	"github.com/kubeadm-finalize/kubeadm-finalize/internal/remedy"
)

// kind says whether a handover is for an extension or a rotation. It is the type of the file's only PEM block. With
// PEM, a truncated file has no valid block, and secret scanners recognize that the --out file of a rotation contains
// private keys.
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

// handover is the content of the --out file. The first control-plane node creates it, and the administrator copies it
// to the others.
type handover struct {
	CAs       []newCA `json:"cas"`
	AfterLeak bool    `json:"afterLeak,omitempty"`
}

// newCA is one CA in a handover or in the rotation's file. Despite its name, the type also holds the old CA of a
// rotation. For an extension, only Name and Certificate are set.
type newCA struct {
	Name        string     `json:"name"`
	Certificate pki.Bundle `json:"certificate"`
	Key         string     `json:"key,omitempty"`
	// Signature is made with the old CA's key, and shows which cluster the file belongs to. See pki.HandsOver.
	Signature []byte `json:"signature,omitempty"`
	// Endorsement is stored in the rotation's file from the stage "trust" on. An --out file from the older release
	// e97c7d6 contains Endorsement instead of Signature.
	Endorsement pki.Bundle `json:"endorsement,omitempty"`
}

func (c newCA) cert() *x509.Certificate { return c.Certificate[0] }

func (h handover) encode(k kind) ([]byte, error) {
	content, err := json.Marshal(h)
	return pem.EncodeToMemory(&pem.Block{Type: string(k), Bytes: content}), err
}

// decodeHandover parses a handover, and performs every check that needs only the file. Its errors are meant to follow
// the file's name. They never quote the content, which may include keys.
func decodeHandover(content []byte, k kind) (h handover, err error) {
	blocks := pki.Blocks(content)
	if len(blocks) != 1 || blocks[0].Type != string(extension) && blocks[0].Type != string(rotating) {
		return h, fmt.Errorf("is truncated, or was not written by %q", k.command())
	}
	if found := kind(blocks[0].Type); found != k {
		return h, fmt.Errorf("was written by %q, and works only with that command", found.command())
	}
	damaged := errors.New("is damaged")
	if json.Unmarshal(blocks[0].Bytes, &h) != nil || len(h.CAs) == 0 {
		return handover{}, damaged
	}
	last := -1
	for _, ca := range h.CAs {
		at := slices.Index(rotatable, ca.Name)
		if at <= last || k == extension && ca.Name == pki.TokenKey || len(ca.Certificate) != 1 || !pki.SelfSigned(ca.cert()) || k == rotating && !ca.hasKey() {
			return handover{}, damaged
		}
		last = at
	}
	// Unmarshal silently ignores a damaged field name, which could drop a CA. Encoding the result again detects that.
	if again, err := json.Marshal(h); err != nil || !bytes.Equal(again, blocks[0].Bytes) {
		return handover{}, damaged
	}
	return h, nil
}

func (c newCA) pair() (*pki.Pair, error) {
	return pki.Parse(pki.EncodeChain(c.Certificate), []byte(c.Key))
}

func (c newCA) sign(statement pki.Statement) ([]byte, error) {
	pair, err := c.pair()
	if err != nil {
		return nil, err
	}
	return statement.Sign(pair)
}

func (c newCA) hasKey() bool {
	_, err := c.pair()
	return err == nil && len(c.Endorsement) <= 1
}

// follows reports whether c is an extension of the present CA. In a rotation, it reports whether the present CA made
// c's Endorsement or, if there is none, c's Signature.
func (c newCA) follows(present *x509.Certificate, k kind) bool {
	if k == extension {
		return pki.SameCA(c.cert(), present)
	}
	if len(c.Endorsement) > 0 {
		return pki.Endorses(c.Endorsement[0], present, c.cert())
	}
	return pki.HandsOver(c.cert()).SignedBy(present, c.Signature)
}

// read parses a handover and checks that it belongs to this node's CAs. It also returns those CAs.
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
			return h, nil, fmt.Errorf("cannot be used on this node: %w", err)
		case !next.follows(ca.Leaf(), k):
			return h, nil, fmt.Errorf("is from another cluster or from an earlier CA change: it does not match %s", n.file(next.Name).Path)
		case n.now().After(next.cert().NotAfter) || n.now().Before(next.cert().NotBefore):
			return h, nil, fmt.Errorf("contains a CA that is not valid at the current time, %s", pki.Moment(n.now()))
		case next.expiresSoon(n.now()):
			return h, nil, remedy.Final(fmt.Errorf("contains a CA that expires on %s, in less than %d days", pki.Moment(next.cert().NotAfter), minRemaining/day),
				"on the first control-plane node, create a new file with a longer --lifetime")
		}
		present = append(present, authority{next.Name, ca})
	}
	return h, present, nil
}

// obtained is a handover, together with the CAs on this node that it replaces.
type obtained struct {
	handover
	present []authority
}

// readFrom reads the --from file.
func (n *node) readFrom(source Source, k kind) (o obtained, err error) {
	if o.handover, o.present, err = n.read(source.Content, k); err != nil {
		return o, remedy.With(fmt.Errorf("%s %w", cmp.Or(source.From, "standard input"), err),
			fmt.Sprintf(`copy the file that "%s --out" wrote on the first control-plane node, then run this again`, k.command()))
	}
	return o, nil
}

// makeAll calls issue to create a replacement for each CA.
func makeAll(present []authority, issue func(authority) (newCA, error)) (o obtained, _ error) {
	o.present = present
	for _, ca := range o.present {
		next, err := issue(ca)
		if err != nil {
			return o, err
		}
		o.CAs = append(o.CAs, next)
	}
	return o, nil
}

// checkAlone refuses to create CAs without an --out file if another control-plane node would need them.
func (n *node) checkAlone(seen view, source Source, k kind) error {
	if count := len(seen.controlPlanes()); count > 1 && source.creates() && source.Out == "" {
		return remedy.Final(fmt.Errorf("this cluster has %d control-plane nodes, and the others need the same CAs", count),
			fmt.Sprintf("on the first node:  kubeadm-finalize %[1]s --out FILE\non the others, with a copy of that file:  kubeadm-finalize %[1]s --from FILE", k.command()))
	}
	return nil
}

// isFor reports whether the handover contains exactly the named CAs. An empty list matches any handover.
func (h handover) isFor(named []string) bool {
	isOther := func(ca newCA) bool { return !slices.Contains(named, ca.Name) }
	return len(named) == 0 || len(h.CAs) == sets.New(named...).Len() && !slices.ContainsFunc(h.CAs, isOther)
}
