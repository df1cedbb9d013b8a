package migrate

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"strings"

	"github.com/weirmq/weir/core"
)

// clockTolerance is the possible error, in milliseconds, of a time that is computed from an age. Before 7.2,
// Redis's clock keeps running within a transaction.
const clockTolerance = 250

// instant is a Unix time in milliseconds, and its possible error.
type instant struct{ at, tolerance int64 }

func (i instant) equal(other instant) bool {
	return max(i.at-other.at, other.at-i.at) <= i.tolerance+other.tolerance
}

// metadata is everything in a stream but its entries and pending lists.
type metadata struct {
	counts
	first   core.ID // the ID of the first entry
	expires instant // 0: never
	records int64   // how many idempotent appends the server remembers
	groups  []group
}

type counts struct {
	length, added    int64
	last, maxDeleted core.ID
	seconds, keys    int64 // the idempotency settings, or 0 if the server has none
}

type group struct {
	name              string
	cursor            core.ID
	read              int64 // -1: not known
	pending, released int64
	consumers         []consumer
}

type consumer struct {
	name         string
	seen, active int64
}

// metadata reads a stream's metadata. For fields that older versions of Redis lack, it uses the values that Redis
// assumes when it loads an old file.
func (s *server) metadata(stream string) (h metadata, err error) {
	describe := []any{"XINFO", "STREAM", stream, "FULL", "COUNT", 1}
	var replies []value
	if s.atLeast(7, 0) {
		if replies, err = s.doAll(describe, []any{"PEXPIRETIME", stream}); err == nil {
			h.expires.at = max(replies[1].numberOr(0), 0)
		}
	} else if replies, err = s.transact(describe, []any{"PTTL", stream}, []any{"TIME"}); err == nil && replies[1].numberOr(-1) >= 0 {
		h.expires = instant{millis(replies[2]) + replies[1].numberOr(0), clockTolerance}
	}
	if err != nil {
		return h, err
	}
	v := replies[0]
	h.length, h.last, h.maxDeleted = v.get("length").numberOr(0), v.get("last-generated-id").id(), v.get("max-deleted-entry-id").id()
	h.added, h.first = v.get("entries-added").numberOr(h.length), v.get("entries").at(0).at(0).id()
	h.seconds, h.keys, h.records = v.get("idmp-duration").numberOr(0), v.get("idmp-maxsize").numberOr(0), v.get("iids-tracked").numberOr(0)
	for _, v := range v.get("groups").items {
		g := group{
			name: v.get("name").text, cursor: v.get("last-delivered-id").id(), read: v.get("entries-read").numberOr(-1),
			pending: v.get("pel-count").numberOr(0), released: v.get("nacked-count").numberOr(0),
		}
		for _, v := range v.get("consumers").items {
			seen := v.get("seen-time").numberOr(0)
			g.consumers = append(g.consumers, consumer{v.get("name").text, seen, v.get("active-time").numberOr(seen)})
		}
		h.groups = append(h.groups, g)
	}
	return h, nil
}

// millis reads the reply to TIME.
func millis(v value) int64 { return v.at(0).numberOr(0)*1000 + v.at(1).numberOr(0)/1000 }

func (h metadata) pending() (n int64) {
	for _, g := range h.groups {
		n += g.pending
	}
	return n
}

func (h metadata) String() string {
	return fmt.Sprintf("entries: %d, groups: %d, pending: %d", h.length, len(h.groups), h.pending())
}

// isGone reports whether err came from this server and says that a stream or group no longer exists.
func (s *server) isGone(err error) bool {
	e, ok := errors.AsType[serverError](err)
	return ok && e.from == s.conn && (e.text == "ERR no such key" || strings.HasPrefix(e.text, "NOGROUP") || strings.HasPrefix(e.text, "WRONGTYPE"))
}

// digest is a hash of a stream's metadata and pending lists, so it changes whenever a client uses the stream. It
// leaves out inexact times.
type digest struct{ hash.Hash }

func digestOf(h metadata) digest {
	if h.expires.tolerance > 0 {
		h.expires.at = 0
	}
	d := digest{sha256.New()}
	fmt.Fprintln(d, h.counts, h.first, h.expires, h.groups)
	return d
}

func (d digest) add(p *pending) { fmt.Fprintln(d, p.id, p.consumer, p.count, p.released()) }

func (d digest) String() string { return string(d.Sum(nil)) }

func (s *server) digest(stream string) (string, error) {
	h, err := s.metadata(stream)
	d := digestOf(h)
	for i := 0; i < len(h.groups) && err == nil; i++ {
		err = s.pendingOf(stream, h.groups[i]).each(func(p *pending) error { d.add(p); return nil })
	}
	return d.String(), err
}
