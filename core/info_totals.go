package core

// Totals counts what operations have done since the Engine was made. It is not
// stored, and Apply adds nothing to it.
type Totals struct {
	// Appended counts entries added to streams, dead letters included.
	Appended int64
	GroupTotals
}

// GroupTotals is the part of Totals that counts the work of groups.
type GroupTotals struct {
	// Delivered counts entries handed to consumers, by a read or a claim.
	// Redelivered counts those of them that were due again or claimed.
	Delivered, Redelivered int64
	// Acked counts pending entries that were acknowledged.
	Acked int64
	// DeadLettered counts entries moved to a dead-letter stream.
	DeadLettered int64
}

// Totals returns the counts of all streams together, deleted ones included.
func (tx *Tx) Totals() Totals { return tx.e.totals }

// EntriesAdded returns the sum of StreamInfo.EntriesAdded over all streams. Unlike Totals, it survives a restart.
func (tx *Tx) EntriesAdded() (sum int64) {
	for _, s := range tx.e.streams {
		sum += s.added
	}
	return sum
}

// GroupTotals returns one group's counts.
func (tx *Tx) GroupTotals(stream, group string) (GroupTotals, error) {
	g, err := tx.findGroup(stream, group)
	if err != nil {
		return GroupTotals{}, err
	}
	return g.totals, nil
}

func (tx *Tx) count(g *group, more GroupTotals) {
	g.totals.add(more)
	tx.e.totals.add(more)
}

func (t *GroupTotals) add(more GroupTotals) {
	t.Delivered += more.Delivered
	t.Redelivered += more.Redelivered
	t.Acked += more.Acked
	t.DeadLettered += more.DeadLettered
}
