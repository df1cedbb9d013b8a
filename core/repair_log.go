package core

// Effects after a gap in the log cannot be applied as they are, because they refer to
// ordinals, groups and consumers that the lost batches created. A repair keeps the effects
// that make sense by themselves: entries (delayed and redriven ones too), stream names, new
// groups, pauses, subjects, filters, TTLs, values and adapters' state. It drops the rest. That can
// bring back deleted entries and repeat deliveries and delayed entries, but it loses no entry.

import (
	"fmt"
	"iter"
	"maps"

	"github.com/weirmq/weir/core/internal/wire"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// logRepair is the state of a replay of the batches after a gap.
type logRepair struct {
	*Tx
	streams   map[uint64]*stream   // by their numbers in the log
	groups    map[[2]uint64]*group // by their streams' numbers and their own in the log
	losses    map[*stream][]checkpoint.Loss
	lossOpen  map[*stream]bool   // its last loss has no end yet, because no entry has followed it
	renamed   map[*stream]string // the original name of a stream that was given a generated one
	rewritten map[*value]bool    // the strings that have been set whole since the latest gap
}

// ReplayAfterGap replays what it can of the batches after a gap. A nil batch stands for a gap.
func (e checkpointSource) ReplayAfterGap(batches iter.Seq[[]byte]) (losses []checkpoint.Loss, renames []checkpoint.Rename) {
	r := logRepair{e.beginRepair(), maps.Clone(e.byNumber), map[[2]uint64]*group{}, map[*stream][]checkpoint.Loss{}, map[*stream]bool{}, map[*stream]string{}, map[*value]bool{}}
	for _, s := range e.byNumber {
		for _, g := range s.groups {
			r.groups[[2]uint64{s.number, g.number}] = g
		}
	}
	for batch := range batches {
		if batch == nil {
			clear(r.rewritten)
			for _, s := range e.byNumber {
				if r.openLoss(s); s.hidden {
					continue
				}
				r.in(s).do(setExpiry, 0)          // a lost batch may have postponed the expiry
				r.in(s).doNamed(setRetention, "") // or relaxed the retention
			}
		}
		r.replay(batch)
		e.Seal(e.batch)
	}
	for _, s := range e.streamsByName() {
		for _, loss := range r.losses[s] {
			loss.Stream = s.name
			losses = append(losses, loss)
		}
		if from, ok := r.renamed[s]; ok {
			renames = append(renames, checkpoint.Rename{From: from, To: s.name})
		}
	}
	return losses, renames
}

// openLoss records that s may have lost entries after its current last ID.
func (r *logRepair) openLoss(s *stream) {
	if !r.lossOpen[s] {
		r.lossOpen[s], r.losses[s] = true, append(r.losses[s], checkpoint.Loss{From: s.last.String()})
	}
}

// replay applies those effects of a batch that make sense without the lost batches.
func (r *logRepair) replay(batch []byte) {
	var s *stream
	var made *group // the group that the previous effect created
	var used [2]uint64
	var appended bool // the latest entry was kept
	var dated bool    // the next entry's arrival is recorded
	for in := (wire.Reader{Rest: batch}); len(in.Rest) > 0 && effects[in.Rest[0]].apply != nil; {
		k := kind(in.Rest[0])
		in.Rest = in.Rest[1:]
		values, g := in, made
		made = nil
		in.Skip(effects[k].shape)
		switch encoded := values.Rest[:len(values.Rest)-len(in.Rest)]; {
		case in.Bad:
		case k == makeStream:
			number, name := values.Number(), string(values.Bytes())
			r.freeName(name)
			r.DeleteValue(name) // a lost batch must have removed it
			s = r.newStream(name)
			r.streams[number], used = s, [2]uint64{number}
		case k == makeHidden:
			number, name := values.Number(), string(values.Bytes())
			r.Hidden(name).Drop() // a lost batch must have dropped it
			s = r.newHidden(name)
			r.streams[number] = s
		case k == setState || k == dropState:
			r.emit(append(r.start(k), encoded...))
		case k >= setString && k <= dropValues:
			r.replayOnValue(k, encoded)
		case k == useStream:
			used = [2]uint64{values.Number()}
			s = r.use(used[0])
		case s == nil || r.e.byNumber[s.number] != s:
		case k == dropStream:
			r.in(s).do(dropStream)
		case k == renameStream:
			r.rename(s, string(values.Bytes()))
		case k == setExpiry:
			r.in(s).do(setExpiry, values.Number())
		case k == makeGroup:
			used[1] = values.Number()
			if name := string(values.Bytes()); s.groups.get(name) == nil {
				made = r.newGroup(s, name)
				r.groups[used] = made
			}
		case k == useGroup:
			used[1] = values.Number()
		case k == redrive:
			if g, id := r.groups[used], values.ID(); g != nil && g.pending.Get(id) == nil {
				r.emit(wire.AppendBytes(r.inGroup(g).start(redrive, id.Ms, id.Seq), values.Bytes()))
			}
		case (k == setFilter || k == noteGroup || k == setPaused) && r.groups[used] != nil:
			if k == setFilter {
				r.skipToCursor(r.groups[used])
			}
			r.emit(append(r.inGroup(r.groups[used]).start(k), encoded...))
		case k == noteStream:
			r.emit(append(r.in(s).start(k), encoded...))
		case k == setMarker && !s.hidden:
			r.startIndex(s)
			r.emit(append(r.in(s).start(k), encoded...))
		case k == setLifetime && s.completeIndex() != nil && s.entries.Has(s.entries.Next()-1) && appended:
			r.emit(append(r.in(s).start(k), encoded...))
		case k == makeIndex && !s.hidden:
			r.startIndex(s)
		case k == setSubjects:
			for _, name := range r.Capturers(readFilters(&wire.Reader{Rest: values.Bytes()})...) {
				r.in(r.e.streams[name]).doNamed(setSubjects, "") // a lost batch must have removed them
			}
			r.emit(append(r.in(s).start(k), encoded...))
		case k == trimEntries && s.hidden:
			ordinal := values.Number()
			values.Skip("nnn")
			r.removeSlot(s, Slot{ordinal, values.Int()})
		case k == setCursor && g != nil:
			r.skipTo(setCursor, g, ID(values.ID()), 0, unknownRead)
		case k == setSkipped:
			made = g // it comes between making a group and placing its cursor
		case k == arrive:
			if dated = values.Number() == 0; dated {
				r.in(s).do(arrive, 0, values.Number())
			}
		case k == delayEntry:
			r.emit(wire.AppendBytes(r.in(s).start(delayEntry, values.Number()), values.Bytes()))
		case k == appendEntry:
			id := ID(values.ID())
			if !dated && s.arrivals.list != nil && id.Ms < latestClock {
				r.in(s).do(arrive, 0, id.Ms) // the original stream had been emptied, and took times from IDs again
			}
			dated = false
			appended = s.last.Less(id)
			r.append(s, id, values.Bytes())
		}
	}
}

// use returns the stream that has that number in the log. If the stream is unknown, it was
// created in a gap, and use creates it under a generated name.
func (r *logRepair) use(number uint64) *stream {
	s := r.streams[number]
	if s == nil {
		s = r.newStream(r.spareName(number))
		r.streams[number], r.renamed[s] = s, ""
		r.openLoss(s)
	}
	return s
}

func (r *logRepair) rename(s *stream, name string) {
	if delete(r.renamed, s); s.name != name {
		r.freeName(name)
		r.DeleteValue(name)
		r.in(s).doNamed(renameStream, name)
	}
}

// freeName gives a generated name to the stream that has this name, if any. A lost batch must
// have renamed or removed that stream.
func (r *logRepair) freeName(name string) {
	if s := r.e.streams[name]; s != nil {
		if _, ok := r.renamed[s]; !ok {
			r.renamed[s] = name
		}
		r.in(s).doNamed(renameStream, r.spareName(s.number))
	}
}

func (r *logRepair) spareName(number uint64) string {
	for ; ; number++ {
		if name := fmt.Sprint("recovered-", number); r.e.streams[name] == nil && r.e.values.get(name) == nil {
			return name
		}
	}
}

func (r *logRepair) append(s *stream, id ID, fields []byte) {
	if !s.last.Less(id) {
		// XSETID had lowered the last ID, past entries that are now back.
		r.lossOpen[s], r.losses[s] = false, append(r.losses[s], checkpoint.Loss{Entries: 1, From: id.String(), To: id.String()})
		return
	}
	if losses := r.losses[s]; r.lossOpen[s] {
		losses[len(losses)-1].To, r.lossOpen[s] = id.String(), false
		if next, _ := s.last.Next(); next == id {
			r.losses[s] = losses[:len(losses)-1]
		}
	}
	if s.hidden { // keep its ordinals, which equal its IDs, because adapters' state refers to them
		s.entries.RestoreTotals(id.Seq-1, s.entries.Bytes())
	}
	r.emit(wire.AppendBytes(r.in(s).start(appendEntry, id.Ms, id.Seq), fields))
}
