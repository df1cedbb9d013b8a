package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/weirmq/weir/core"
)

// stage copies a stream to a key of this export's own. Redis makes only an entry that
// it has pending, so each deleted one that is pending has a stand-in until that is done.
func (ex *exporter) stage(p pair, j *job) error {
	h, key := j.head, j.name+ex.suffix
	_, err := p.redis.atomically([]any{"UNLINK", key}, // an earlier attempt's
		[]any{"XGROUP", "CREATE", key, "g", "0", "MKSTREAM"}, []any{"XGROUP", "DESTROY", key, "g"}, []any{"EXPIRE", key, stagedFor})
	if err != nil {
		return err
	}
	standIns, err := ex.stageEntries(p, j, key)
	d := digestOf(h)
	for i := 0; i < len(h.groups) && err == nil; i++ {
		err = stageGroup(p, j.name, key, h.groups[i], d)
	}
	if j.digest = d.String(); p.weir.vanished(err) {
		return errChanging
	} else if err != nil {
		return err
	}
	send := func(args ...any) { err = cmp.Or(err, p.redis.send(args...)) }
	// Trimming, unlike XDEL, leaves the greatest deleted ID alone.
	if h.length == 0 {
		send("XTRIM", key, "MAXLEN", 0)
	} else {
		send("XTRIM", key, "MINID", h.first)
	}
	for _, id := range standIns {
		send("XDEL", key, id)
	}
	if ex.redis.since(7, 0) {
		send("XSETID", key, h.last, "ENTRIESADDED", h.added, "MAXDELETEDID", h.maxDeleted)
		for _, g := range h.groups {
			send("XGROUP", "SETID", key, g.name, g.cursor, "ENTRIESREAD", g.read)
		}
	} else {
		send("XSETID", key, h.last)
	}
	if ex.idempotent {
		send("XCFGSET", key, "IDMP-DURATION", h.seconds, "IDMP-MAXSIZE", h.keys)
	}
	return err
}

func (ex *exporter) stageEntries(p pair, j *job, key string) (standIns []core.ID, _ error) {
	var ids []core.ID
	for _, g := range j.head.groups {
		if err := p.weir.pendingOf(j.name, g).each(func(p *pending) error { ids = append(ids, p.id); return nil }); err != nil {
			return nil, err
		}
		slices.SortFunc(ids, core.ID.Compare)
		ids = slices.Compact(ids)
	}
	wanted := &pages[entry]{fetch: func(core.ID) (page []entry, more bool, _ error) {
		for ; len(ids) > 0 && len(page) < pageItems; ids = ids[1:] {
			page = append(page, entry{id: ids[0]})
		}
		return page, len(ids) > 0, nil
	}}
	count := ex.counter()
	err := merge(p.weir.entries(j.name, core.ID{}, j.head.last).feeding(p.redis.conn), wanted, func(e, wanted *entry) error {
		if e == nil {
			standIns = append(standIns, wanted.id)
			return p.redis.send("XADD", key, "NOMKSTREAM", wanted.id, "", "")
		}
		count()
		return p.redis.send("XADD", key, "NOMKSTREAM", e.id, e.fields)
	})
	return standIns, err
}

func stageGroup(p pair, stream, key string, g group, d digest) error {
	err := p.redis.send("XGROUP", "CREATE", key, g.name, g.cursor)
	for _, c := range g.consumers {
		err = cmp.Or(err, p.redis.send("XGROUP", "CREATECONSUMER", key, g.name, c.name))
	}
	if err != nil {
		return err
	}
	return p.weir.pendingOf(stream, g).feeding(p.redis.conn).each(func(e *pending) error {
		if d.add(e); e.released() {
			return p.redis.send("XNACK", key, g.name, "FAIL", "IDS", 1, e.id, "RETRYCOUNT", e.count, "FORCE")
		}
		return p.redis.send("XCLAIM", key, g.name, e.consumer, 0, e.id, "TIME", e.time.at, "RETRYCOUNT", e.count, "FORCE", "JUSTID")
	})
}

// verify reads a copy back.
func (ex *exporter) verify(p pair, j *job) error {
	err := ex.compare(p, j, j.name+ex.suffix)
	if err != nil && errors.Is(ex.confirm(p, j), errChanging) {
		return errChanging
	}
	return err
}

func differs(format string, args ...any) error {
	return fmt.Errorf("the copy in Redis differs in "+format, args...)
}

func (ex *exporter) compare(p pair, j *job, key string) error {
	want := j.head
	have, err := p.redis.head(key)
	if err != nil {
		return err
	}
	counted := p.redis.since(7, 0)
	if !counted {
		have.added, have.maxDeleted = want.added, want.maxDeleted
	}
	if !ex.idempotent {
		have.seconds, have.keys = want.seconds, want.keys
	}
	if have.counts != want.counts || len(have.groups) != len(want.groups) {
		return differs("its length, IDs, counters or number of groups")
	}
	count := ex.counter()
	err = merge(p.weir.entries(j.name, core.ID{}, want.last), p.redis.entries(key, core.ID{}, want.last), func(ours, theirs *entry) error {
		if count(); ours == nil || theirs == nil || !ours.is(theirs) {
			return differs("entry %v", cmp.Or(ours, theirs).id)
		}
		return nil
	})
	for i := 0; i < len(want.groups) && err == nil; i++ {
		g, their := want.groups[i], have.groups[i]
		// Redis lets no group have read more than was added.
		read := !counted || their.read == g.read || their.read == min(g.read, want.added)
		if their.name != g.name || their.cursor != g.cursor || !read ||
			!slices.EqualFunc(g.consumers, their.consumers, func(a, b consumer) bool { return a.name == b.name }) {
			return differs("group %q", g.name)
		}
		err = merge(p.weir.pendingOf(j.name, g), p.redis.pendingOf(key, their), func(ours, theirs *pending) error {
			if ours != nil && theirs != nil && ex.began <= theirs.time.at && theirs.time.at < ours.time.at {
				theirs.time = ours.time // Redis takes a time that is ahead of its clock for the present
			}
			if ours == nil || theirs == nil || !ours.is(theirs) {
				return differs("pending entry %v of group %q", cmp.Or(ours, theirs).id, g.name)
			}
			return nil
		})
	}
	return err
}
