package shard

import (
	"cmp"
	"iter"
	"slices"

	"github.com/weirmq/weir/broker/internal/access"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/core/settings"
	"github.com/weirmq/weir/internal/transfer"
)

// These are the engine's operations whose rights depend on their arguments, that have no error result, or that the
// shard has more to do with. [core.Tx] says what each does.

// Append needs what User.MayAppend and User.MayGiveID do, and Manage if it trims or has a Lifetime.
func (tx *Tx) Append(stream string, fields [][]byte, opts core.AppendOptions) (core.ID, error) {
	if user := tx.User(); !user.IsAdmin() {
		err := cmp.Or(user.MayAppend(stream, fields), user.MayGiveID(stream, opts.ID))
		if err == nil && (opts.Trim.By != core.NoTrim || opts.Lifetime != core.Lifetime{}) {
			err = user.May(access.Manage, stream)
		}
		if err != nil {
			return core.ID{}, err
		}
	}
	return tx.Tx.Append(stream, fields, opts)
}

// AppendAll needs what User.MayAppend does for each entry.
func (tx *Tx) AppendAll(stream string, entries [][][]byte) ([]core.ID, error) {
	return checked(tx.mayAppendAll(stream, entries), func() ([]core.ID, error) { return tx.Tx.AppendAll(stream, entries) })
}

// CheckAppends needs what AppendAll does.
func (tx *Tx) CheckAppends(stream string, entries [][][]byte) error {
	return checkedErr(tx.mayAppendAll(stream, entries), func() error { return tx.Tx.CheckAppends(stream, entries) })
}

// CheckPlan needs what AppendAll does for the plan's entries.
func (tx *Tx) CheckPlan(stream string, plan []core.Planned) error {
	var entries [][][]byte
	for i := range plan {
		if plan[i].Fields != nil {
			entries = append(entries, plan[i].Fields)
		}
	}
	return checkedErr(tx.mayAppendAll(stream, entries), func() error { return tx.Tx.CheckPlan(stream, plan) })
}

func (tx *Tx) mayAppendAll(stream string, entries [][][]byte) error {
	err := tx.May(access.Write, stream)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = tx.User().MayAppend(stream, entries[i])
	}
	return err
}

// AppendLarge needs what User.MayAppend does.
func (tx *Tx) AppendLarge(stream string, fields [][]byte) (core.ID, error) {
	return checked(tx.User().MayAppend(stream, fields), func() (core.ID, error) { return tx.Tx.AppendLarge(stream, fields) })
}

// Delay needs what User.MayAppend does. Like an append, it waits while checkpoints are behind.
func (tx *Tx) Delay(stream string, fields [][]byte, opts core.DelayOptions) (core.ID, error) {
	ticket, err := checked(tx.User().MayAppend(stream, fields), func() (core.ID, error) { return tx.Tx.Delay(stream, fields, opts) })
	tx.s.appended = tx.s.appended || err == nil
	return ticket, err
}

// Remembers needs Write.
func (tx *Tx) Remembers(stream string, producer, key []byte) bool {
	return tx.allowed(access.Write, stream) && tx.Tx.Remembers(stream, producer, key)
}

// Range needs Read.
func (tx *Tx) Range(stream string, opts core.RangeOptions) (entries core.Entries, err error) {
	if err = tx.May(access.Read, stream); err == nil {
		tx.tryRead(func() { entries, err = tx.Tx.Range(stream, opts) })
	}
	return entries, err
}

// At needs Read.
func (tx *Tx) At(stream string, ordinal uint64) (_ core.Entry, found bool, _ error) {
	if err := tx.May(access.Read, stream); err != nil {
		return core.Entry{}, false, err
	}
	return tx.Tx.At(stream, ordinal)
}

// ReadView needs Read.
func (tx *Tx) ReadView(v *core.View, opts core.ReadOptions, accept func(core.Candidate) bool) (searching bool, err error) {
	if err = tx.May(access.Read, v.Stream()); err == nil && !tx.tryRead(func() { searching, err = tx.Tx.ReadView(v, opts, accept) }) {
		return true, nil
	}
	return searching, err
}

// ViewLag needs Describe.
func (tx *Tx) ViewLag(v *core.View, quick bool) (int64, error) {
	return checked(tx.May(access.Describe, v.Stream()), func() (int64, error) { return tx.Tx.ViewLag(v, quick) })
}

// Read needs Consume.
func (tx *Tx) Read(stream, group, consumer string, opts core.ReadOptions) (d core.Delivery, err error) {
	if err = tx.May(access.Consume, stream); err == nil {
		tx.tryRead(func() { d, err = tx.Tx.Read(stream, group, consumer, opts) })
	}
	return d, err
}

// ReadEach needs Consume.
func (tx *Tx) ReadEach(stream, group, consumer string, opts core.ReadOptions, accept func(core.Candidate) bool) (searching bool, err error) {
	read := func() { searching, err = tx.Tx.ReadEach(stream, group, consumer, opts, accept) }
	if err = tx.May(access.Consume, stream); err == nil && !tx.tryRead(read) {
		return true, nil
	}
	return searching, err
}

// Claim needs Consume, or Manage if it moves the group's cursor.
func (tx *Tx) Claim(stream, group, consumer string, ids []core.ID, opts core.ClaimOptions) (core.Redeliveries, error) {
	right := access.Consume
	if opts.Cursor != (core.ID{}) {
		right = access.Manage
	}
	return checked(tx.May(right, stream), func() (core.Redeliveries, error) { return tx.Tx.Claim(stream, group, consumer, ids, opts) })
}

// Leave needs Consume.
func (tx *Tx) Leave(stream, group, consumer string, blame core.Blame) {
	if tx.allowed(access.Consume, stream) {
		tx.Tx.Leave(stream, group, consumer, blame)
	}
}

// Touch needs Consume.
func (tx *Tx) Touch(stream, group string) {
	if tx.allowed(access.Consume, stream) {
		tx.Tx.Touch(stream, group)
	}
}

// SetPolicy needs what User.MaySetPolicy does.
func (tx *Tx) SetPolicy(stream, group string, p core.Policy) error {
	present, _ := tx.Tx.Policy(stream, group) // SetPolicy reports a missing group
	return tx.audited(tx.User().MaySetPolicy(stream, present, p), func() error { return tx.Tx.SetPolicy(stream, group, p) },
		stream, group, "set the group's policy", "policy", shown(settings.Policy, p))
}

// Redrive needs Manage on the dead-letter stream. Like an append, it waits while checkpoints are behind.
//
// Anybody who may write to the dead-letter stream can forge an origin. So for a user, Redrive skips a dead letter
// unless the user may write to its origin, and its group's dead letters go to this stream.
func (tx *Tx) Redrive(deadLetters string, opts core.RedriveOptions) (core.Redriven, error) {
	if user, only := tx.User(), opts.Only; user.Name() != "" {
		opts.OnlyOwn = true
		opts.Only = func(o core.Origin) bool { return user.Has(access.Write, o.Stream) && (only == nil || only(o)) }
	}
	result, err := checked(tx.May(access.Manage, deadLetters), func() (core.Redriven, error) { return tx.Tx.Redrive(deadLetters, opts) })
	if result.Count > 0 {
		tx.s.appended = true
		tx.audit(deadLetters, "", "redrove dead letters", "entries", result.Count)
	}
	return result, err
}

// CheckSubjects needs what SetSubjects does.
func (tx *Tx) CheckSubjects(stream string, filters []string) error {
	return checkedErr(tx.mayCapture(stream, filters), func() error { return tx.Tx.CheckSubjects(stream, filters) })
}

// SetSubjects needs Manage, and what User.MayCapture does for each filter that the stream does not have yet.
func (tx *Tx) SetSubjects(stream string, filters []string) error {
	return tx.audited(tx.mayCapture(stream, filters), func() error { return tx.Tx.SetSubjects(stream, filters) },
		stream, "", "set the stream's subjects", "subjects", filters)
}

func (tx *Tx) mayCapture(stream string, filters []string) error {
	present, err := tx.Tx.Subjects(stream), tx.May(access.Manage, stream)
	for _, filter := range filters {
		if err == nil && !slices.Contains(present, filter) {
			err = tx.User().MayCapture(filter)
		}
	}
	return err
}

// Subjects needs Describe.
func (tx *Tx) Subjects(stream string) []string {
	if !tx.allowed(access.Describe, stream) {
		return nil
	}
	return tx.Tx.Subjects(stream)
}

// StreamNote needs Describe.
func (tx *Tx) StreamNote(stream, key string) string {
	if !tx.allowed(access.Describe, stream) {
		return ""
	}
	return tx.Tx.StreamNote(stream, key)
}

// Rename needs Manage on both names.
func (tx *Tx) Rename(stream, to string) error {
	return tx.audited(cmp.Or(tx.May(access.Manage, stream), tx.May(access.Manage, to)), func() error { return tx.rename(stream, to) },
		stream, "", "renamed the stream", "to", to)
}

// DeleteStream needs Manage.
func (tx *Tx) DeleteStream(stream string) bool {
	info, _ := tx.Tx.Stream(stream) // DeleteStream reports a missing one
	deleted := tx.allowed(access.Manage, stream) && tx.Tx.DeleteStream(stream)
	if deleted {
		tx.audit(stream, "", "deleted the stream", "entries", info.Len)
	}
	return deleted
}

// Persist needs Manage.
func (tx *Tx) Persist(stream string) bool {
	changed := tx.allowed(access.Manage, stream) && tx.Tx.Persist(stream)
	if changed {
		tx.audit(stream, "", "removed the stream's expiry")
	}
	return changed
}

// Retain needs Manage.
func (tx *Tx) Retain(stream string, r core.Retention) {
	if tx.allowed(access.Manage, stream) {
		tx.Tx.Retain(stream, r)
	}
}

// Scan leaves out the streams that the user has no right to.
func (tx *Tx) Scan(cursor uint64, count int64) (names []string, next uint64) {
	names, next = tx.Tx.Scan(cursor, count)
	return tx.listed(names), next
}

// Capturers leaves out the streams that the user has no right to.
func (tx *Tx) Capturers(filters ...string) []string { return tx.listed(tx.Tx.Capturers(filters...)) }

func (tx *Tx) listed(streams []string) []string {
	user := tx.User()
	return slices.DeleteFunc(streams, func(stream string) bool { return !user.Has(access.List, stream) })
}

// NotedGroups leaves out the streams that the user may not describe.
func (tx *Tx) NotedGroups(key string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for stream, group := range tx.Tx.NotedGroups(key) {
			if tx.User().Has(access.Describe, stream) && !yield(stream, group) {
				return
			}
		}
	}
}

// DeleteAllStreams is for admins.
func (tx *Tx) DeleteAllStreams() {
	if tx.noteDenial(tx.User().MayAdminister()) {
		tx.Tx.DeleteAllStreams()
		tx.audit("", "", "deleted all streams")
	}
}

// Streams is for admins.
func (tx *Tx) Streams() (all, expiring int) {
	if !tx.noteDenial(tx.User().MayAdminister()) {
		return 0, 0
	}
	return tx.Tx.Streams()
}

// EntriesAdded is for admins.
func (tx *Tx) EntriesAdded() int64 {
	if !tx.noteDenial(tx.User().MayAdminister()) {
		return 0
	}
	return tx.Tx.EntriesAdded()
}

// BacklogAge needs Describe.
func (tx *Tx) BacklogAge(stream, group string) (ms int64, known bool, _ error) {
	if err := tx.May(access.Describe, stream); err != nil {
		return 0, false, err
	}
	return tx.Tx.BacklogAge(stream, group)
}

// PendingAge needs Describe.
func (tx *Tx) PendingAge(stream, group string) (ms int64, known bool, _ error) {
	if err := tx.May(access.Describe, stream); err != nil {
		return 0, false, err
	}
	return tx.Tx.PendingAge(stream, group)
}

// IDsAt needs Describe.
func (tx *Tx) IDsAt(stream string, time int64) (lowest, highest core.ID, _ error) {
	if err := tx.May(access.Describe, stream); err != nil {
		return lowest, highest, err
	}
	return tx.Tx.IDsAt(stream, time)
}

// Inspect is for admins.
func (tx *Tx) Inspect(stream string) (facts transfer.Facts) {
	if tx.noteDenial(tx.User().MayAdminister()) {
		facts = tx.Tx.Inspect(stream)
	}
	return facts
}

// Import is for admins. Like an append, it waits while checkpoints are behind.
func (tx *Tx) Import(stream, token string, step transfer.Step) error {
	err := checkedErr(tx.User().MayAdminister(), func() error { return tx.Tx.Import(stream, token, step) })
	if err != nil {
		return err
	}
	switch step.(type) {
	case transfer.Add:
		tx.s.appended = true
	case transfer.Begin:
		tx.audit(stream, "", "began to import the stream")
	case transfer.Drop:
		tx.audit(stream, "", "deleted the imported stream")
	case transfer.Finish:
		tx.audit(stream, "", "finished importing the stream")
	}
	return nil
}

// Configure is for admins.
func (tx *Tx) Configure(streams []core.ConfiguredStream, opts core.ConfigureOptions) (core.Configured, error) {
	return checked(tx.User().MayAdminister(), func() (core.Configured, error) { return tx.Tx.Configure(streams, opts) })
}

// CheckConfiguration is for admins.
func (tx *Tx) CheckConfiguration(streams []core.ConfiguredStream) error {
	return checkedErr(tx.User().MayAdminister(), func() error { return tx.Tx.CheckConfiguration(streams) })
}
