package ledger

// oldJournalPath is where releases up to e97c7d6 kept the kubelet's part of the state.
const oldJournalPath = Dir + "/journal.json"

type oldJournal struct {
	Pending  Pending  `json:"owed"`
	Issued   Issued   `json:"issued"`
	Replaced Replaced `json:"replaced"`
}

// stored reads the state, and reports whether part of it is still in journal.json. That file is removed before
// ledger.json changes, so its values are never older than those in ledger.json.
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

// mergeOldJournal saves the unchanged state in ledger.json, and removes journal.json. If it is killed at any point, the
// same state is read afterwards.
func (f Ledger) mergeOldJournal(state State) error {
	if err := save(f.Root, ledgerPath, state); err != nil {
		return err
	}
	return remove(f.Root, oldJournalPath)
}
