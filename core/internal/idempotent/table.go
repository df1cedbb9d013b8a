// Package idempotent remembers which entry each of a producer's recent keys created, so that
// an append sent twice is stored once. Of Weir's packages it may import sorted and wire.
package idempotent

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"

	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

// Digest is a fixed-size hash of a key.
type Digest [16]byte

// OfKey returns the digest of a key that the producer chose.
func OfKey(key []byte) Digest {
	sum := sha256.Sum256(key)
	return Digest(sum[:16])
}

// OfFields returns the digest of a flat list of names and values. The order of
// the pairs does not matter.
func OfFields(flat [][]byte) (d Digest) {
	var lo, hi uint64
	for i := 0; i+1 < len(flat); i += 2 {
		name, value := OfKey(flat[i]), OfKey(flat[i+1])
		var both [32]byte
		copy(both[:], name[:])
		copy(both[16:], value[:])
		pair := OfKey(both[:])
		lo += binary.LittleEndian.Uint64(pair[:])
		hi += binary.LittleEndian.Uint64(pair[8:])
	}
	binary.LittleEndian.PutUint64(d[:], lo)
	binary.LittleEndian.PutUint64(d[8:], hi)
	return d
}

type producer struct {
	ids   map[Digest]record
	order []Digest // oldest first
	name  string
}

// record is an ID, and the time from which its age counts.
type record struct {
	id sorted.Key
	ms uint64
}

func (p *producer) oldest() uint64 { return p.ids[p.order[0]].ms }

// Table is one stream's records. Each costs about 90 bytes.
type Table struct {
	// Seconds is how long a record lasts, and PerProducer
	// how many a producer keeps.
	Seconds, PerProducer int64
	// Added and Duplicates count appends for the life of the stream.
	Added, Duplicates int64

	producers map[string]*producer
	records   int
	changed   map[string]struct{} // producers, since the last Save
}

// Producers returns the number of producers that have a record.
func (t *Table) Producers() int { return len(t.producers) }

// Records returns the number of records.
func (t *Table) Records() int { return t.records }

// Full reports whether the producer's next record would displace one of its own.
func (t *Table) Full(name []byte) bool {
	p := t.producers[string(name)]
	return p != nil && int64(len(p.order)) >= t.PerProducer
}

// Find returns the ID that the producer's key made.
func (t *Table) Find(name []byte, key Digest) (id sorted.Key, ok bool) {
	if p := t.producers[string(name)]; p != nil {
		r, ok := p.ids[key]
		return r.id, ok
	}
	return id, false
}

// Remember adds a record as of a time, in place of the producer's oldest if it has no room.
func (t *Table) Remember(name []byte, key Digest, id sorted.Key, ms uint64) {
	p := t.producers[string(name)]
	if p == nil {
		if t.producers == nil {
			t.producers, t.changed = map[string]*producer{}, map[string]struct{}{}
		}
		p = &producer{ids: map[Digest]record{}, name: string(name)}
		t.producers[p.name] = p
	} else if t.Full(name) {
		t.dropOldest(p)
	}
	p.ids[key] = record{id, ms}
	p.order = append(p.order, key)
	t.changed[p.name] = struct{}{}
	t.records++
}

func (t *Table) dropOldest(p *producer) {
	delete(p.ids, p.order[0])
	p.order = p.order[1:]
	t.changed[p.name] = struct{}{}
	t.records--
}

// Forget drops each producer's oldest records while their time is at most
// the one given.
func (t *Table) Forget(throughMs uint64) {
	for name, p := range t.producers {
		for len(p.order) > 0 && p.oldest() <= throughMs {
			t.dropOldest(p)
		}
		if len(p.order) == 0 {
			delete(t.producers, name)
		}
	}
}

// OldestMs returns the least argument for which Forget would drop something.
func (t *Table) OldestMs() (ms uint64, ok bool) {
	for _, p := range t.producers {
		if oldest := p.oldest(); !ok || oldest < ms {
			ms, ok = oldest, true
		}
	}
	return ms, ok
}

// Save calls save for each producer whose records have changed since the last
// call. They are empty if it has none, and otherwise, oldest first:
//
//	| 0 and its time, unless that is the id's ms | digest: bytes | id | ...
func (t *Table) Save(save func(producer string, records []byte)) {
	var records []byte
	for name := range t.changed {
		if records = records[:0]; t.producers[name] != nil {
			for _, key := range t.producers[name].order {
				r := t.producers[name].ids[key]
				if r.ms != r.id.Ms {
					records = wire.AppendNumbers(records, 0, r.ms)
				}
				records = wire.AppendNumbers(wire.AppendBytes(records, key[:]), r.id.Ms, r.id.Seq)
			}
		}
		save(name, records)
	}
	clear(t.changed)
}

// Restore reads what Save gave for a producer.
func (t *Table) Restore(producer []byte, r *wire.Reader) {
	for len(r.Rest) > 0 {
		var ms uint64
		key := r.Bytes()
		if len(key) == 0 {
			ms, key = r.Number(), r.Bytes()
		}
		if id := r.ID(); len(key) == len(Digest{}) {
			t.Remember(producer, Digest(key), id, cmp.Or(ms, id.Ms))
		} else {
			r.Fail()
		}
	}
	clear(t.changed)
}
