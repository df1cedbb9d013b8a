package shard

import (
	"slices"
	"time"

	"github.com/weirmq/weir/broker/internal/access"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/core/settings"
)

// These are the engine's operations that need one right to one stream. The administrative ones are also logged.
// [core.Tx] says what each does.

// CheckGroup needs Describe.
func (tx *Tx) CheckGroup(stream, group string) error {
	return checkedErr(tx.May(access.Describe, stream), func() error { return tx.Tx.CheckGroup(stream, group) })
}

// Consumers needs Describe.
func (tx *Tx) Consumers(stream, group string) ([]core.ConsumerInfo, error) {
	return checked(tx.May(access.Describe, stream), func() ([]core.ConsumerInfo, error) { return tx.Tx.Consumers(stream, group) })
}

// Filter needs Describe.
func (tx *Tx) Filter(stream, group string) ([]string, error) {
	return checked(tx.May(access.Describe, stream), func() ([]string, error) { return tx.Tx.Filter(stream, group) })
}

// Gaps needs Describe.
func (tx *Tx) Gaps(stream string, limit int) ([]uint64, error) {
	return checked(tx.May(access.Describe, stream), func() ([]uint64, error) { return tx.Tx.Gaps(stream, limit) })
}

// Group needs Describe.
func (tx *Tx) Group(stream, group string) (core.GroupInfo, error) {
	return checked(tx.May(access.Describe, stream), func() (core.GroupInfo, error) { return tx.Tx.Group(stream, group) })
}

// GroupNames needs Describe.
func (tx *Tx) GroupNames(stream string) ([]string, error) {
	return checked(tx.May(access.Describe, stream), func() ([]string, error) { return tx.Tx.GroupNames(stream) })
}

// GroupNote needs Describe.
func (tx *Tx) GroupNote(stream, group, key string) (string, error) {
	return checked(tx.May(access.Describe, stream), func() (string, error) { return tx.Tx.GroupNote(stream, group, key) })
}

// GroupTotals needs Describe.
func (tx *Tx) GroupTotals(stream, group string) (core.GroupTotals, error) {
	return checked(tx.May(access.Describe, stream), func() (core.GroupTotals, error) { return tx.Tx.GroupTotals(stream, group) })
}

// Groups needs Describe.
func (tx *Tx) Groups(stream string) ([]core.GroupInfo, error) {
	return checked(tx.May(access.Describe, stream), func() ([]core.GroupInfo, error) { return tx.Tx.Groups(stream) })
}

// LastUsed needs Describe.
func (tx *Tx) LastUsed(stream, group string) (int64, error) {
	return checked(tx.May(access.Describe, stream), func() (int64, error) { return tx.Tx.LastUsed(stream, group) })
}

// OrdinalAfter needs Describe.
func (tx *Tx) OrdinalAfter(stream string, id core.ID) (uint64, error) {
	return checked(tx.May(access.Describe, stream), func() (uint64, error) { return tx.Tx.OrdinalAfter(stream, id) })
}

// Outstanding needs Describe.
func (tx *Tx) Outstanding(stream, group, consumer string) (int, error) {
	return checked(tx.May(access.Describe, stream), func() (int, error) { return tx.Tx.Outstanding(stream, group, consumer) })
}

// Pending needs Describe.
func (tx *Tx) Pending(stream, group string, opts core.PendingOptions) ([]core.PendingEntry, error) {
	return checked(tx.May(access.Describe, stream), func() ([]core.PendingEntry, error) { return tx.Tx.Pending(stream, group, opts) })
}

// Policy needs Describe.
func (tx *Tx) Policy(stream, group string) (core.Policy, error) {
	return checked(tx.May(access.Describe, stream), func() (core.Policy, error) { return tx.Tx.Policy(stream, group) })
}

// Retention needs Describe.
func (tx *Tx) Retention(stream string) (core.Retention, error) {
	return checked(tx.May(access.Describe, stream), func() (core.Retention, error) { return tx.Tx.Retention(stream) })
}

// Stream needs Describe.
func (tx *Tx) Stream(stream string) (core.StreamInfo, error) {
	return checked(tx.May(access.Describe, stream), func() (core.StreamInfo, error) { return tx.Tx.Stream(stream) })
}

// Last needs Read.
func (tx *Tx) Last(stream string, filters []string) (core.Entry, error) {
	return checked(tx.May(access.Read, stream), func() (core.Entry, error) { return tx.Tx.Last(stream, filters) })
}

// NewView needs Read.
func (tx *Tx) NewView(stream string, from uint64, filters []string) (*core.View, error) {
	return checked(tx.May(access.Read, stream), func() (*core.View, error) { return tx.Tx.NewView(stream, from, filters) })
}

// Ack needs Consume.
func (tx *Tx) Ack(stream, group string, ids []core.ID) (int, error) {
	return checked(tx.May(access.Consume, stream), func() (int, error) { return tx.Tx.Ack(stream, group, ids) })
}

// AutoClaim needs Consume.
func (tx *Tx) AutoClaim(stream, group, consumer string, opts core.AutoClaimOptions) (core.AutoClaimed, error) {
	return checked(tx.May(access.Consume, stream), func() (core.AutoClaimed, error) { return tx.Tx.AutoClaim(stream, group, consumer, opts) })
}

// CreateConsumer needs Consume.
func (tx *Tx) CreateConsumer(stream, group, consumer string) (bool, error) {
	return checked(tx.May(access.Consume, stream), func() (bool, error) { return tx.Tx.CreateConsumer(stream, group, consumer) })
}

// CreateGroup needs Consume.
func (tx *Tx) CreateGroup(stream, group string, opts core.GroupOptions) error {
	return tx.audited(tx.May(access.Consume, stream), func() error { return tx.Tx.CreateGroup(stream, group, opts) },
		stream, group, "created the group")
}

// Extend needs Consume.
func (tx *Tx) Extend(stream, group, consumer string, ids []core.ID) ([]core.ID, error) {
	return checked(tx.May(access.Consume, stream), func() ([]core.ID, error) { return tx.Tx.Extend(stream, group, consumer, ids) })
}

// History needs Consume.
func (tx *Tx) History(stream, group, consumer string, after core.ID, count int64) (core.Redeliveries, error) {
	return checked(tx.May(access.Consume, stream), func() (core.Redeliveries, error) { return tx.Tx.History(stream, group, consumer, after, count) })
}

// Join needs Consume.
func (tx *Tx) Join(stream, group, consumer string, opts core.JoinOptions) error {
	return checkedErr(tx.May(access.Consume, stream), func() error { return tx.Tx.Join(stream, group, consumer, opts) })
}

// Nack needs Consume.
func (tx *Tx) Nack(stream, group, consumer string, ids []core.ID, opts core.NackOptions) ([]core.ID, error) {
	return checked(tx.May(access.Consume, stream), func() ([]core.ID, error) { return tx.Tx.Nack(stream, group, consumer, ids, opts) })
}

// Release needs Consume.
func (tx *Tx) Release(stream, group string, ids []core.ID, opts core.ReleaseOptions) (int, error) {
	return checked(tx.May(access.Consume, stream), func() (int, error) { return tx.Tx.Release(stream, group, ids, opts) })
}

// Renew needs Consume.
func (tx *Tx) Renew(stream, group, consumer string, id core.ID, deliveries int64) (bool, error) {
	return checked(tx.May(access.Consume, stream), func() (bool, error) { return tx.Tx.Renew(stream, group, consumer, id, deliveries) })
}

// Term needs Consume.
func (tx *Tx) Term(stream, group, consumer string, ids []core.ID, reason string) ([]core.ID, error) {
	return checked(tx.May(access.Consume, stream), func() ([]core.ID, error) { return tx.Tx.Term(stream, group, consumer, ids, reason) })
}

// CancelDelayed needs Write.
func (tx *Tx) CancelDelayed(stream string, tickets []core.ID) (int, error) {
	return checked(tx.May(access.Write, stream), func() (int, error) { return tx.Tx.CancelDelayed(stream, tickets) })
}

// CreateStream needs Write.
func (tx *Tx) CreateStream(stream string) error {
	return tx.audited(tx.May(access.Write, stream), func() error { return tx.Tx.CreateStream(stream) },
		stream, "", "created the stream")
}

// AckAndDelete needs Manage.
func (tx *Tx) AckAndDelete(stream, group string, ids []core.ID, refs core.Refs) ([]core.Outcome, error) {
	return checked(tx.May(access.Manage, stream), func() ([]core.Outcome, error) { return tx.Tx.AckAndDelete(stream, group, ids, refs) })
}

// Declare needs Manage.
func (tx *Tx) Declare(stream string, groups ...core.DeclaredGroup) error {
	return checkedErr(tx.May(access.Manage, stream), func() error { return tx.Tx.Declare(stream, groups...) })
}

// Delete needs Manage.
func (tx *Tx) Delete(stream string, ids []core.ID, refs core.Refs) ([]core.Outcome, error) {
	outcomes, err := checked(tx.May(access.Manage, stream), func() ([]core.Outcome, error) { return tx.Tx.Delete(stream, ids, refs) })
	if first := slices.Index(outcomes, core.Deleted); first >= 0 {
		tx.audit(stream, "", "deleted entries", "first", ids[first], "ids", len(ids))
	}
	return outcomes, err
}

// DeleteConsumer needs Manage.
func (tx *Tx) DeleteConsumer(stream, group, consumer string) (dropped int, err error) {
	err = tx.audited(tx.May(access.Manage, stream), func() (err error) {
		dropped, err = tx.Tx.DeleteConsumer(stream, group, consumer)
		return err
	}, stream, group, "deleted a consumer with its pending entries", "consumer", consumer)
	return dropped, err
}

// DestroyGroup needs Manage.
func (tx *Tx) DestroyGroup(stream, group string) error {
	return tx.audited(tx.May(access.Manage, stream), func() error { return tx.Tx.DestroyGroup(stream, group) },
		stream, group, "deleted the group")
}

// Expire needs Manage.
func (tx *Tx) Expire(stream string, at int64) error {
	return tx.audited(tx.May(access.Manage, stream), func() error { return tx.Tx.Expire(stream, at) },
		stream, "", "set the stream's expiry", "at", time.UnixMilli(at))
}

// SetCursor needs Manage.
func (tx *Tx) SetCursor(stream, group string, to core.Position) error {
	return tx.audited(tx.May(access.Manage, stream), func() error { return tx.Tx.SetCursor(stream, group, to) },
		stream, group, "moved the group's cursor", "after", to.After, "end", to.End)
}

// SealStream needs Manage.
func (tx *Tx) SealStream(stream string) error {
	return tx.audited(tx.May(access.Manage, stream), func() error { return tx.Tx.SealStream(stream) }, stream, "", "sealed the stream")
}

// SetFirstOrdinal needs Manage.
func (tx *Tx) SetFirstOrdinal(stream string, first uint64) error {
	return checkedErr(tx.May(access.Manage, stream), func() error { return tx.Tx.SetFirstOrdinal(stream, first) })
}

// SetFilter needs Manage.
func (tx *Tx) SetFilter(stream, group string, filters []string) error {
	return tx.audited(tx.May(access.Manage, stream), func() error { return tx.Tx.SetFilter(stream, group, filters) },
		stream, group, "set the group's filter", "filter", filters)
}

// SetGroupNote needs Manage.
func (tx *Tx) SetGroupNote(stream, group, key, value string) error {
	return checkedErr(tx.May(access.Manage, stream), func() error { return tx.Tx.SetGroupNote(stream, group, key, value) })
}

// SetIdempotency needs Manage.
func (tx *Tx) SetIdempotency(stream string, to core.Idempotency) error {
	return tx.audited(tx.May(access.Manage, stream), func() error { return tx.Tx.SetIdempotency(stream, to) },
		stream, "", "set the stream's idempotency")
}

// SetIdempotencySeconds needs Manage.
func (tx *Tx) SetIdempotencySeconds(stream string, seconds int64) error {
	return tx.audited(tx.May(access.Manage, stream), func() error { return tx.Tx.SetIdempotencySeconds(stream, seconds) },
		stream, "", "set the stream's idempotency")
}

// SetLastID needs Manage.
func (tx *Tx) SetLastID(stream string, id core.ID, opts core.LastIDOptions) error {
	return tx.audited(tx.May(access.Manage, stream), func() error { return tx.Tx.SetLastID(stream, id, opts) },
		stream, "", "set the stream's last ID", "id", id)
}

// SetRetention needs Manage.
func (tx *Tx) SetRetention(stream string, r core.Retention) error {
	return tx.audited(tx.May(access.Manage, stream), func() error { return tx.Tx.SetRetention(stream, r) },
		stream, "", "set the stream's retention", "retention", shown(settings.Retention, r))
}

// SetStreamNote needs Manage.
func (tx *Tx) SetStreamNote(stream, key, value string) error {
	return tx.audited(tx.May(access.Manage, stream), func() error { return tx.Tx.SetStreamNote(stream, key, value) },
		stream, "", "set the protocol's own settings")
}

// Trim needs Manage.
func (tx *Tx) Trim(stream string, opts core.TrimOptions) (int64, error) {
	removed, err := checked(tx.May(access.Manage, stream), func() (int64, error) { return tx.Tx.Trim(stream, opts) })
	if removed > 0 {
		tx.audit(stream, "", "trimmed the stream", "entries", removed)
	}
	return removed, err
}
