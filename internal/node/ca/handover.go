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

// newCA has only a name and a certificate in an extension.
type newCA struct {
	Name        string     `json:"name"`
	Certificate pki.Bundle `json:"certificate"`
	Key         string     `json:"key,omitempty"`
	// Signature is by the old key, and shows which cluster the file is for: see pki.HandsOver.
	Signature []byte `json:"signature,omitempty"`
	// Endorsement is stored from the stage "trust" on. In the hand-over files of e97c7d6 it stands in for the signature.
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
		if at <= last || len(ca.Certificate) != 1 || !pki.SelfSigned(ca.cert()) || k == rotating && !ca.hasKey() {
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

// follows reports whether the new CA is this one's extension, or the successor that it has signed for.
func (c newCA) follows(present *x509.Certificate, k kind) bool {
	if k == extension {
		return pki.SameCA(c.cert(), present)
	}
	if len(c.Endorsement) > 0 {
		return pki.Endorses(c.Endorsement[0], present, c.cert())
	}
	return pki.HandsOver(c.cert()).SignedBy(present, c.Signature)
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
		case next.expiresSoon(n.now()):
			return h, nil, remedy.Final(fmt.Errorf("holds a CA that lasts only until %s, which is less than %d days", pki.Moment(next.cert().NotAfter), minRemaining/day),
				"go back to the first control-plane node, and make a new file there with a longer --lifetime")
		}
		present = append(present, authority{next.Name, ca})
	}
	return h, present, nil
}

// obtained is a handover, and the CAs that it is for.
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

// makeAll has issue make a new CA for each named one, or else for all that are ours.
func (n *node) makeAll(named []string, issue func(authority) (newCA, error)) (o obtained, err error) {
	if o.present, err = n.choose(named); err != nil {
		return o, err
	}
	for _, ca := range o.present {
		next, err := issue(ca)
		if err != nil {
			return o, err
		}
		o.CAs = append(o.CAs, next)
	}
	return o, nil
}

func (h handover) isFor(named []string) bool {
	isOther := func(ca newCA) bool { return !slices.Contains(named, ca.Name) }
	return len(named) == 0 || len(h.CAs) == sets.New(named...).Len() && !slices.ContainsFunc(h.CAs, isOther)
}
