package journal

import "time"

const journalPath = Dir + "/journal.json"

// Journal is what earlier runs did and left undone.
type Journal struct {
	Owed     Owed     `json:"owed,omitzero"`
	Issued   Issued   `json:"issued,omitzero"`
	Replaced Replaced `json:"replaced,omitzero"`
}

// Owed records that the kubelet must still be restarted, or proven to work. It is written before
// the first edit, so that the next run finishes the job of one that was killed.
type Owed struct {
	Since     time.Time `json:"since"` // by the node's clock
	Restarted bool      `json:"restarted,omitempty"`
}

// IsZero reports whether nothing is owed.
func (o Owed) IsZero() bool { return o.Since.IsZero() }

// Issued is the latest certificate that a run obtained, whether or not it was worth installing.
type Issued struct {
	Fingerprint string    `json:"fingerprint"`
	At          time.Time `json:"at"` // by the API server's clock, if it was known
	NotAfter    time.Time `json:"notAfter"`
}

// Span is how long the certificate had to run when it was issued.
func (i Issued) Span() time.Duration { return i.NotAfter.Sub(i.At) }

// Replaced describes our latest edit of the kubeconfig, by which a reversal is recognised.
type Replaced struct {
	Fingerprint string `json:"fingerprint,omitempty"` // of the certificate that it held before, if it now has another
	Pointed     bool   `json:"pointed,omitempty"`     // we pointed it at the store
}

// Journal reads the journal. A node without one has an empty one.
func (f Folder) Journal() (Journal, error) { return loadOrEmpty[Journal](f.Root, journalPath) }

// SaveJournal replaces the journal.
func (f Folder) SaveJournal(journal Journal) error { return save(f.Root, journalPath, journal) }
