package ledger

// oldJournalPath is where releases up to e97c7d6 kept the kubelet's part of the state.
const oldJournalPath = Dir + "/journal.json"

type oldJournal struct {
	Pending  Pending  `json:"owed"`
	Issued   Issued   `json:"issued"`
	Replaced Replaced `json:"replaced"`
}

// stored reads the state, and reports whether a part of it is still in the old journal.
// That file is removed before the ledger changes, so its values are never older than the ledger's.
func (f Ledger) stored() (state State, split bool, err error) {
	if state, err = loadOrEmpty[State](f.Root, ledgerPath); err != nil {
		return state, false, err
	}
	old, err := loadOrEmpty[*oldJournal](f.Root, oldJournalPath)
	if old != nil {
		state.Pending, state.Issued, state.Replaced = old.Pending, old.Issued, old.Replaced
	}
	return state, old != nil, err
}

// mergeOldJournal stores the state, unchanged, in the ledger alone. Wherever it is killed, the same state is read afterwards.
func (f Ledger) mergeOldJournal(state State) error {
	if err := save(f.Root, ledgerPath, state); err != nil {
		return err
	}
	return remove(f.Root, oldJournalPath)
}
