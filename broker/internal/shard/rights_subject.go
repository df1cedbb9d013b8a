package shard

import (
	"github.com/weirmq/weir/broker/internal/access"
	"github.com/weirmq/weir/broker/internal/pubsub"
	"github.com/weirmq/weir/core"
)

// These are the engine's operations on a stream's index by subject. [core.Tx] says what each does.

// IndexSubjects needs Describe.
func (tx *Tx) IndexSubjects(stream string) error {
	return checkedErr(tx.May(access.Describe, stream), func() error { return tx.Tx.IndexSubjects(stream) })
}

// LastOrdinal needs Describe.
func (tx *Tx) LastOrdinal(stream string, filters []string) (uint64, error) {
	return checked(tx.May(access.Describe, stream), func() (uint64, error) { return tx.Tx.LastOrdinal(stream, filters) })
}

// SubjectCounts needs Describe.
func (tx *Tx) SubjectCounts(stream, filter string, offset, limit int) (_ []core.SubjectCount, total int, _ error) {
	if err := tx.May(access.Describe, stream); err != nil {
		return nil, 0, err
	}
	return tx.Tx.SubjectCounts(stream, filter, offset, limit)
}

// LastOfEach needs Describe.
func (tx *Tx) LastOfEach(stream string, filters []string, through uint64) (*core.Latest, error) {
	return checked(tx.May(access.Describe, stream), func() (*core.Latest, error) { return tx.Tx.LastOfEach(stream, filters, through) })
}

// Snapshot needs Read.
func (tx *Tx) Snapshot(stream string, opts core.SnapshotOptions) (core.Snapshot, error) {
	return checked(tx.May(access.Read, stream), func() (core.Snapshot, error) { return tx.Tx.Snapshot(stream, opts) })
}

// NewLastView needs Read.
func (tx *Tx) NewLastView(l *core.Latest) (*core.View, error) {
	return checked(tx.May(access.Read, l.Stream()), func() (*core.View, error) { return tx.Tx.NewLastView(l) })
}

// StartAtLastOfEach needs Manage.
func (tx *Tx) StartAtLastOfEach(stream, group string, l *core.Latest) error {
	return tx.audited(tx.May(access.Manage, stream), func() error { return tx.Tx.StartAtLastOfEach(stream, group, l) },
		stream, group, "moved the group to the last entry of each subject")
}

// PurgeSubject needs Manage.
func (tx *Tx) PurgeSubject(stream, filter string, below uint64, keep int64) (int64, error) {
	purged, err := checked(tx.May(access.Manage, stream), func() (int64, error) { return tx.Tx.PurgeSubject(stream, filter, below, keep) })
	if purged > 0 {
		tx.audit(stream, "", "purged subjects", "filter", filter, "removed", purged)
	}
	return purged, err
}

// SetExpiryMarker needs Manage. A marker is a message with these headers and no payload.
func (tx *Tx) SetExpiryMarker(stream string, headers []pubsub.Header, ttl int64) error {
	defer tx.encoder.Reset()
	fields, err := checked(tx.May(access.Manage, stream), func() ([][]byte, error) { return tx.encoder.Fields(pubsub.Message{Headers: headers}) })
	if err != nil {
		return err
	}
	before := tx.Tx.ExpiryMarkerTTL(stream)
	if err = tx.Tx.SetExpiryMarker(stream, fields, ttl); err == nil && ttl != before {
		tx.audit(stream, "", "set the stream's expiry marker", "ttl_ms", ttl)
	}
	return err
}

// ExpiryMarkerTTL needs Describe.
func (tx *Tx) ExpiryMarkerTTL(stream string) int64 {
	if !tx.allowed(access.Describe, stream) {
		return 0
	}
	return tx.Tx.ExpiryMarkerTTL(stream)
}
