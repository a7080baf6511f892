package journal

import "time"

// Slot names a place for one pending key.
type Slot string

// The slots are apart so that a timer's run cannot discard the key of a request that a person carries.
const (
	Renewal  Slot = Dir + "/pending.json" // a run's own attempt
	Exchange Slot = Dir + "/request.json" // "certs request"
)

// Pending is a key, and later its certificate, that is not installed yet. Every retry reuses it.
type Pending struct {
	NodeName    string    `json:"nodeName"`
	Key         []byte    `json:"key"`
	Certificate []byte    `json:"certificate,omitempty"`
	Source      string    `json:"source,omitempty"`
	IssuedAt    time.Time `json:"issuedAt,omitzero"`
}

// Pending reads a slot. An unused one is empty.
func (f Folder) Pending(slot Slot) (Pending, error) {
	return loadOrEmpty[Pending](f.Root, string(slot))
}

// SavePending fills a slot.
func (f Folder) SavePending(slot Slot, pending Pending) error {
	return save(f.Root, string(slot), pending)
}

// ClearPending empties a slot.
func (f Folder) ClearPending(slot Slot) error { return remove(f.Root, string(slot)) }
