package broker

import "github.com/weirmq/weir/core"

// newEngine returns an empty engine that reports its events to the broker.
func (b *Broker) newEngine() *core.Engine {
	return core.New(core.Options{
		MaxEntrySize: b.cfg.Limits.MaxEntrySize, Changed: b.waits.changed, Blocked: b.waits.blocked,
		Dropped: b.notices.drop, TrimmedUnread: b.notices.trimUnread, Abandoned: b.notices.abandon, Stalled: b.notices.stall,
		HiddenAppended: func() { b.appended = true },
		Appended: func(stream string, entry core.Entry) {
			b.appended = true
			b.subjects.appended(b.engine, stream, entry)
		},
	})
}
