package ledger

import (
	"path/filepath"
	"time"
)

// Slot names a place for one pending key.
type Slot string

// The slots are separate so that a timer's run cannot discard the key of a request that an operator has taken away to
// be signed.
const (
	Renewal  Slot = NodeKeyDir + "/pending.json" // a run's own attempt
	Exchange Slot = NodeKeyDir + "/request.json" // "certs request"
	Serving  Slot = NodeKeyDir + "/serving.json" // a serving certificate, which may wait for approval over many runs
)

// PendingKey is a key, and later its certificate, that is not installed yet. Every retry reuses it.
type PendingKey struct {
	NodeName string `json:"nodeName"`
	Key      []byte `json:"key"`
	// Signer is the key hash of the CA that signed for the cluster when the key was generated. It may be empty.
	Signer      string    `json:"signer,omitempty"`
	Certificate []byte    `json:"certificate,omitempty"`
	Source      string    `json:"source,omitempty"`
	IssuedAt    time.Time `json:"issuedAt,omitzero"`
}

// move returns the move from the file in which releases up to e97c7d6 kept the slot. While that old file exists, it
// takes precedence.
func (s Slot) move() Move {
	return Move{From: filepath.Join(Dir, filepath.Base(string(s))), To: string(s)}
}

// PendingKey reads a slot. An unused one is empty.
func (f Ledger) PendingKey(slot Slot) (PendingKey, error) {
	path := string(slot)
	if old := slot.move().From; f.isRegular(old) {
		left, err := f.LeftByReset(old)
		if err != nil {
			return PendingKey{}, err
		}
		if !left {
			path = old
		}
	}
	return loadOrEmpty[PendingKey](f.Root, path)
}

// SavePendingKey fills a slot.
func (f Ledger) SavePendingKey(slot Slot, pending PendingKey) error {
	if err := save(f.Root, string(slot), pending); err != nil {
		return err
	}
	return f.clearOldSlot(slot)
}

// ClearPendingKey empties a slot.
func (f Ledger) ClearPendingKey(slot Slot) error {
	if err := remove(f.Root, string(slot)); err != nil {
		return err
	}
	return f.clearOldSlot(slot)
}

func (f Ledger) clearOldSlot(slot Slot) error {
	if old := slot.move().From; old != string(slot) && f.isRegular(old) {
		return remove(f.Root, old)
	}
	return nil
}
