package migrate

import (
	"cmp"
	"errors"
	"slices"

	"github.com/weirmq/weir/core"
)

// mirror is one pass that makes a stream in Weir equal to the stream in Redis. If a pass is interrupted, the next
// one continues where it stopped. A thorough pass that changes nothing has verified the stream.
type mirror struct {
	pair
	stream, token string
	thorough      bool // it compares the entries that Weir has already
	count         func()

	want    head    // the source's, when the pass began
	have    head    // Weir's, likewise
	missing core.ID // the latest of Weir's entries that the source was found to lack
	digest  digest  // of the source
	changes int
	last    core.ID // Weir's, once all that was sent is done
}

// errMadeAnew means that Redis has entries which cannot follow from Weir's.
var errMadeAnew = errors.New("the stream was made anew")

func (m *mirror) step(args ...any) error {
	m.changes++
	return m.weir.send(append([]any{"WEIR.IMPORT", m.stream, m.token}, args...)...)
}

// remove is step for one that takes entries or a group away.
func (m *mirror) remove(args ...any) error {
	if err := m.confirmSource(); err != nil {
		return err
	}
	return m.step(args...)
}

// list gathers the values of steps that start alike.
type list struct {
	step   func(args ...any) error
	start  func() []any
	first  []any
	values raw
	items  int
}

func listOf(step func(...any) error, start ...any) *list {
	return &list{step: step, start: func() []any { return start }}
}

func (l *list) add(values ...any) error {
	if l.items++; l.items == 1 {
		l.first = l.start()
	}
	if l.values.add(values...); l.items < pageItems && len(l.values.bytes) < pageBytes {
		return nil
	}
	return l.flush()
}

func (l *list) flush() (err error) {
	if l.items > 0 {
		err = l.step(append(slices.Clone(l.first), l.values)...)
	}
	l.items, l.values = 0, raw{bytes: l.values.bytes[:0]}
	return err
}

// run returns the head that it went by.
func (m *mirror) run() (head, error) {
	want, err := m.redis.head(m.stream)
	if err != nil {
		return want, err
	}
	have, err := m.weir.head(m.stream)
	if err != nil {
		return want, err
	}
	m.want, m.have, m.digest = want, have, digestOf(want)
	if err = m.checkSameLife(m.stream, want, have); err != nil {
		return want, err
	}
	if err = m.entries(want, have); errors.Is(err, errMadeAnew) {
		err = m.startAnew(want)
		have.counts = counts{}
	}
	// The last ID must not pass an entry that was refused.
	if err = cmp.Or(err, m.weir.drain()); err != nil {
		return want, err
	}
	if want.seconds == 0 {
		have.seconds, have.keys = 0, 0
	}
	if m.changes > 0 || have.counts != want.counts || !have.expires.is(want.expires) {
		err = m.step("HEAD", want.last, want.maxDeleted, want.added, want.expires.at, want.seconds, want.keys)
	}
	if err == nil {
		err = m.groups(want, have)
	}
	return want, cmp.Or(err, m.weir.drain())
}

// startAnew copies the whole stream again.
func (m *mirror) startAnew(want head) error {
	m.missing = core.ID{}
	if err := m.remove("TRIM", core.MaxID()); err != nil {
		return err
	} else if err := m.step("HEAD", "0-0", "0-0", 0, 0, 0, 0); err != nil {
		return err
	}
	return m.entries(want, head{})
}

func (m *mirror) entries(want, have head) error {
	if m.last = have.last; want.last.Less(have.last) {
		return errMadeAnew
	}
	gone := have.last
	if want.length > 0 {
		gone, _ = want.first.Previous()
	}
	if have.length > 0 && !gone.Less(have.first) {
		if err := m.remove("TRIM", gone); err != nil {
			return err
		}
	}
	after := have.last
	if m.thorough {
		after = core.ID{}
	}
	adds, deletes := &list{step: m.step, start: func() []any { return []any{"ADD", m.last} }}, listOf(m.remove, "DELETE")
	err := merge(m.redis.entries(m.stream, after, want.last), m.weir.entries(m.stream, after, have.last), func(theirs, ours *entry) error {
		switch m.count(); {
		case theirs == nil:
			m.missing = ours.id
			return deletes.add(ours.id)
		case have.last.Less(theirs.id):
			err := adds.add(theirs.id, theirs.fields.count, theirs.fields)
			m.last = theirs.id
			return err
		case ours == nil || !ours.is(theirs):
			return errMadeAnew
		}
		return nil
	})
	if err != nil {
		return err
	}
	return cmp.Or(deletes.flush(), adds.flush())
}

// groups leaves alone those that Weir has of its own.
func (m *mirror) groups(want, have head) error {
	facts, err := m.weir.inspect(m.stream)
	if err != nil {
		return err
	}
	imported, ours := map[string]bool{}, map[string]group{}
	for _, name := range facts.groups {
		imported[name] = true
	}
	for _, g := range have.groups {
		ours[g.name] = g
	}
	for _, g := range want.groups {
		if our := ours[g.name]; !imported[g.name] || our.cursor != g.cursor || our.read != g.read {
			err = m.step("GROUP", g.name, g.cursor, g.read)
		}
		if delete(imported, g.name); err == nil {
			err = m.group(g, ours[g.name])
		}
		if err != nil {
			return err
		}
	}
	for name := range imported {
		err = cmp.Or(err, m.remove("DROPGROUP", name))
	}
	return err
}

func (m *mirror) group(want, have group) error {
	pends, settles := listOf(m.step, "PEND", want.name), listOf(m.step, "SETTLE", want.name)
	err := merge(m.redis.pendingOf(m.stream, want), m.weir.pendingOf(m.stream, have), func(theirs, ours *pending) error {
		if theirs == nil {
			return settles.add(ours.id)
		} else if m.digest.add(theirs); ours == nil || !ours.is(theirs) {
			return pends.add(theirs.id, theirs.consumer, theirs.time.at, theirs.count)
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = cmp.Or(settles.flush(), pends.flush())
	ours := map[string]consumer{}
	for _, c := range have.consumers {
		ours[c.name] = c
	}
	for _, c := range want.consumers {
		if our, ok := ours[c.name]; !ok || our != c {
			err = cmp.Or(err, m.step("CONSUMER", want.name, c.name, c.seen, c.active))
		}
		delete(ours, c.name)
	}
	for name := range ours {
		err = cmp.Or(err, m.step("DROPCONSUMER", want.name, name))
	}
	return err
}
