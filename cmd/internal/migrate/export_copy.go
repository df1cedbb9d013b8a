package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/weirmq/weir/core"
)

// stage copies a stream to a temporary key. Redis can mark an entry as pending only if the entry exists. So each
// entry that is pending but deleted gets a placeholder, which is deleted at the end.
func (ex *exporter) stage(p pair, j *job) error {
	h, key := j.metadata, j.name+ex.suffix
	_, err := p.redis.transact([]any{"UNLINK", key}, // an earlier attempt may have left it
		[]any{"XGROUP", "CREATE", key, "g", "0", "MKSTREAM"}, []any{"XGROUP", "DESTROY", key, "g"}, []any{"EXPIRE", key, stagedTTL})
	if err != nil {
		return err
	}
	placeholders, err := ex.stageEntries(p, j, key)
	d := digestOf(h)
	for i := 0; i < len(h.groups) && err == nil; i++ {
		err = stageGroup(p, j.name, key, h.groups[i], d)
	}
	if j.digest = d.String(); p.weir.isGone(err) {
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
	for _, id := range placeholders {
		send("XDEL", key, id)
	}
	if ex.redis.atLeast(7, 0) {
		send("XSETID", key, h.last, "ENTRIESADDED", h.added, "MAXDELETEDID", h.maxDeleted)
		for _, g := range h.groups {
			send("XGROUP", "SETID", key, g.name, g.cursor, "ENTRIESREAD", g.read)
		}
	} else {
		send("XSETID", key, h.last)
	}
	if ex.hasXCFGSET {
		send("XCFGSET", key, "IDMP-DURATION", h.seconds, "IDMP-MAXSIZE", h.keys)
	}
	return err
}

func (ex *exporter) stageEntries(p pair, j *job, key string) (placeholders []core.ID, _ error) {
	var ids []core.ID
	for _, g := range j.metadata.groups {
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
	err := merge(p.weir.entries(j.name, core.ID{}, j.metadata.last).drainBeforeFetch(p.redis.conn), wanted, func(e, wanted *entry) error {
		if e == nil {
			placeholders = append(placeholders, wanted.id)
			return p.redis.send("XADD", key, "NOMKSTREAM", wanted.id, "", "")
		}
		count()
		return p.redis.send("XADD", key, "NOMKSTREAM", e.id, e.fields)
	})
	return placeholders, err
}

func stageGroup(p pair, stream, key string, g group, d digest) error {
	err := p.redis.send("XGROUP", "CREATE", key, g.name, g.cursor)
	for _, c := range g.consumers {
		err = cmp.Or(err, p.redis.send("XGROUP", "CREATECONSUMER", key, g.name, c.name))
	}
	if err != nil {
		return err
	}
	return p.weir.pendingOf(stream, g).drainBeforeFetch(p.redis.conn).each(func(e *pending) error {
		d.add(e)
		if e.released() {
			return p.redis.send("XNACK", key, g.name, "FAIL", "IDS", 1, e.id, "RETRYCOUNT", e.count, "FORCE")
		}
		return p.redis.send("XCLAIM", key, g.name, e.consumer, 0, e.id, "TIME", e.time.at, "RETRYCOUNT", e.count, "FORCE", "JUSTID")
	})
}

// verify compares a temporary copy with its stream.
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
	want := j.metadata
	have, err := p.redis.metadata(key)
	if err != nil {
		return err
	}
	counted := p.redis.atLeast(7, 0)
	if !counted {
		have.added, have.maxDeleted = want.added, want.maxDeleted
	}
	if !ex.hasXCFGSET {
		have.seconds, have.keys = want.seconds, want.keys
	}
	if have.counts != want.counts || len(have.groups) != len(want.groups) {
		return differs("its length, IDs, counters or number of groups")
	}
	count := ex.counter()
	err = merge(p.weir.entries(j.name, core.ID{}, want.last), p.redis.entries(key, core.ID{}, want.last), func(inWeir, inRedis *entry) error {
		count()
		if inWeir == nil || inRedis == nil || !inWeir.equal(inRedis) {
			return differs("entry %v", cmp.Or(inWeir, inRedis).id)
		}
		return nil
	})
	for i := 0; i < len(want.groups) && err == nil; i++ {
		g, copied := want.groups[i], have.groups[i]
		// Redis caps a group's entries-read at the stream's entries-added.
		read := !counted || copied.read == g.read || copied.read == min(g.read, want.added)
		if copied.name != g.name || copied.cursor != g.cursor || !read ||
			!slices.EqualFunc(g.consumers, copied.consumers, func(a, b consumer) bool { return a.name == b.name }) {
			return differs("group %q", g.name)
		}
		err = merge(p.weir.pendingOf(j.name, g), p.redis.pendingOf(key, copied), func(inWeir, inRedis *pending) error {
			if inWeir != nil && inRedis != nil && ex.began <= inRedis.time.at && inRedis.time.at < inWeir.time.at {
				inRedis.time = inWeir.time // Redis replaces a future time with the present
			}
			if inWeir == nil || inRedis == nil || !inWeir.equal(inRedis) {
				return differs("pending entry %v of group %q", cmp.Or(inWeir, inRedis).id, g.name)
			}
			return nil
		})
	}
	return err
}
