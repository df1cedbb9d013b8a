package migrate

import (
	"cmp"
	"errors"
	"slices"

	"github.com/weirmq/weir/core"
)

// pass makes one stream in Weir equal to the stream in Redis. If a pass is interrupted, the next one continues
// where it stopped. A pass with compareAll that changes nothing has verified the stream.
type pass struct {
	pair
	stream, token string
	compareAll    bool // also compare the entries that Weir already has
	count         func()

	want    metadata // the source's, when the pass began
	have    metadata // Weir's, when the pass began
	missing core.ID  // the latest of Weir's entries that the source was found to lack
	digest  digest   // of the source
	changes int
	last    core.ID // Weir's last ID, once every step sent has run
}

// errRecreated means that Redis has entries which cannot follow from Weir's.
var errRecreated = errors.New("the stream was made anew")

// step sends one WEIR.IMPORT command, and counts it as a change.
func (p *pass) step(args ...any) error {
	p.changes++
	return p.weir.send(append([]any{"WEIR.IMPORT", p.stream, p.token}, args...)...)
}

// remove sends a step that removes entries or a group, after checking that Redis has not rolled back.
func (p *pass) remove(args ...any) error {
	if err := p.confirmSource(); err != nil {
		return err
	}
	return p.step(args...)
}

// batch joins steps that have the same first arguments into one command.
type batch struct {
	step   func(args ...any) error
	start  func() []any
	first  []any
	values encodedArgs
	items  int
}

func newBatch(step func(...any) error, start ...any) *batch {
	return &batch{step: step, start: func() []any { return start }}
}

func (b *batch) add(values ...any) error {
	b.items++
	if b.items == 1 {
		b.first = b.start()
	}
	b.values.add(values...)
	if b.items < pageItems && len(b.values.bytes) < pageBytes {
		return nil
	}
	return b.flush()
}

func (b *batch) flush() (err error) {
	if b.items > 0 {
		err = b.step(append(slices.Clone(b.first), b.values)...)
	}
	b.items, b.values = 0, encodedArgs{bytes: b.values.bytes[:0]}
	return err
}

// run returns the metadata that Redis had when the pass began.
func (p *pass) run() (metadata, error) {
	want, err := p.redis.metadata(p.stream)
	if err != nil {
		return want, err
	}
	have, err := p.weir.metadata(p.stream)
	if err != nil {
		return want, err
	}
	p.want, p.have, p.digest = want, have, digestOf(want)
	if err = p.checkSameEpoch(p.stream, want, have); err != nil {
		return want, err
	}
	if err = p.entries(want, have); errors.Is(err, errRecreated) {
		err = p.copyAgain(want)
		have.counts = counts{}
	}
	// The last ID must not pass an entry that was refused.
	if err = cmp.Or(err, p.weir.drain()); err != nil {
		return want, err
	}
	if want.seconds == 0 {
		have.seconds, have.keys = 0, 0
	}
	if p.changes > 0 || have.counts != want.counts || !have.expires.equal(want.expires) {
		err = p.step("HEAD", want.last, want.maxDeleted, want.added, want.expires.at, want.seconds, want.keys)
	}
	if err == nil {
		err = p.groups(want, have)
	}
	return want, cmp.Or(err, p.weir.drain())
}

// copyAgain empties the stream in Weir, and copies it from the start.
func (p *pass) copyAgain(want metadata) error {
	p.missing = core.ID{}
	if err := p.remove("TRIM", core.MaxID()); err != nil {
		return err
	} else if err := p.step("HEAD", "0-0", "0-0", 0, 0, 0, 0); err != nil {
		return err
	}
	return p.entries(want, metadata{})
}

func (p *pass) entries(want, have metadata) error {
	p.last = have.last
	if want.last.Less(have.last) {
		return errRecreated
	}
	gone := have.last
	if want.length > 0 {
		gone, _ = want.first.Previous()
	}
	if have.length > 0 && !gone.Less(have.first) {
		if err := p.remove("TRIM", gone); err != nil {
			return err
		}
	}
	after := have.last
	if p.compareAll {
		after = core.ID{}
	}
	adds, deletes := &batch{step: p.step, start: func() []any { return []any{"ADD", p.last} }}, newBatch(p.remove, "DELETE")
	err := merge(p.redis.entries(p.stream, after, want.last), p.weir.entries(p.stream, after, have.last), func(inRedis, inWeir *entry) error {
		p.count()
		switch {
		case inRedis == nil:
			p.missing = inWeir.id
			return deletes.add(inWeir.id)
		case have.last.Less(inRedis.id):
			err := adds.add(inRedis.id, inRedis.fields.count, inRedis.fields)
			p.last = inRedis.id
			return err
		case inWeir == nil || !inWeir.equal(inRedis):
			return errRecreated
		}
		return nil
	})
	if err != nil {
		return err
	}
	return cmp.Or(deletes.flush(), adds.flush())
}

// groups copies Redis's groups. It leaves alone groups that exist only in Weir and were not imported.
func (p *pass) groups(want, have metadata) error {
	inspection, err := p.weir.inspect(p.stream)
	if err != nil {
		return err
	}
	imported, inWeir := map[string]bool{}, map[string]group{}
	for _, name := range inspection.groups {
		imported[name] = true
	}
	for _, g := range have.groups {
		inWeir[g.name] = g
	}
	for _, g := range want.groups {
		if present := inWeir[g.name]; !imported[g.name] || present.cursor != g.cursor || present.read != g.read {
			err = p.step("GROUP", g.name, g.cursor, g.read)
		}
		delete(imported, g.name)
		if err == nil {
			err = p.group(g, inWeir[g.name])
		}
		if err != nil {
			return err
		}
	}
	for name := range imported {
		err = cmp.Or(err, p.remove("DROPGROUP", name))
	}
	return err
}

func (p *pass) group(want, have group) error {
	pends, settles := newBatch(p.step, "PEND", want.name), newBatch(p.step, "SETTLE", want.name)
	err := merge(p.redis.pendingOf(p.stream, want), p.weir.pendingOf(p.stream, have), func(inRedis, inWeir *pending) error {
		if inRedis == nil {
			return settles.add(inWeir.id)
		}
		p.digest.add(inRedis)
		if inWeir == nil || !inWeir.equal(inRedis) {
			return pends.add(inRedis.id, inRedis.consumer, inRedis.time.at, inRedis.count)
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = cmp.Or(settles.flush(), pends.flush())
	inWeir := map[string]consumer{}
	for _, c := range have.consumers {
		inWeir[c.name] = c
	}
	for _, c := range want.consumers {
		if present, ok := inWeir[c.name]; !ok || present != c {
			err = cmp.Or(err, p.step("CONSUMER", want.name, c.name, c.seen, c.active))
		}
		delete(inWeir, c.name)
	}
	for name := range inWeir {
		err = cmp.Or(err, p.step("DROPCONSUMER", want.name, name))
	}
	return err
}
