package checker

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

// Each case makes a history and a state that disagree, on a real broker whose
// stream has the entries 1-0 to 4-0, of which g0 has 1-0 and 2-0 pending with c0.
var violations = map[string]struct {
	want  Rule
	cause func(r *rig)
}{
	"a verified entry is gone": {Lost, func(r *rig) { r.behind("XDEL $s 3-0") }},
	"an acknowledged entry is gone": {Lost, func(r *rig) {
		r.behind("XDEL $s " + r.send(add("x"))[0].told[0].id.String())
	}},
	"an entry that was only read is gone": {Lost, func(r *rig) {
		r.record(Unknown, add("x"))
		r.behind("XADD $s 5-0 value x")
		r.send(command{kind: Range, ids: ids(5), count: 1})
		r.behind("XDEL $s 5-0")
	}},
	"an entry that only Verify read is gone": {Lost, func(r *rig) {
		r.record(Unknown, add("x"))
		r.behind("XADD $s 5-0 value x")
		r.verify()
		r.behind("XDEL $s 5-0")
	}},
	"a trim went too far": {Lost, func(r *rig) {
		r.record(Unknown, command{kind: Trim, ids: ids(2)})
		r.behind("XTRIM $s MINID 3-0")
	}},
	"a refused delete took effect": {Lost, func(r *rig) {
		r.record(Refused, command{kind: Delete, ids: ids(3)})
		r.behind("XDEL $s 3-0")
	}},
	"an entry has another value": {Changed, func(r *rig) {
		r.record(Acknowledged, added("x", 5))
		r.behind("XADD $s 5-0 value y")
	}},
	"an entry was never sent": {Phantom, func(r *rig) { r.behind("XADD $s * value x") }},
	"a refused entry is there": {Phantom, func(r *rig) {
		r.record(Refused, add("x"))
		r.behind("XADD $s * value x")
	}},
	"an entry appears after a Verify without it": {Phantom, func(r *rig) {
		r.record(Unknown, add("x"))
		r.verify()
		r.behind("XADD $s * value x")
	}},
	"an entry is there twice": {Duplicate, func(r *rig) {
		r.record(Unknown, add("x"))
		r.behind("XADD $s * value x", "XADD $s * value x")
	}},
	"a delete is undone": {Revived, func(r *rig) { r.record(Acknowledged, command{kind: Delete, ids: ids(3)}) }},
	"a trim is undone":   {Revived, func(r *rig) { r.record(Acknowledged, command{kind: Trim, ids: ids(2)}) }},
	"a delete that a read saw is undone": {Revived, func(r *rig) {
		r.record(Unknown, command{kind: Delete, ids: ids(4)})
		r.record(Acknowledged, command{kind: Range, ids: ids(3), count: 2, told: entries(3)})
	}},
	"a producer's entries are swapped": {Disorder, func(r *rig) {
		r.record(Unknown, add("x"), add("y"))
		r.behind("XADD $s * value y", "XADD $s * value x")
	}},
	"an entry precedes one that was acknowledged before it was sent": {Disorder, func(r *rig) {
		r.record(Acknowledged, added("x", 6))
		r.record(Acknowledged, added("y", 5))
		r.behind("XADD $s 5-0 value y", "XADD $s 6-0 value x")
	}},
	"a read is out of order": {Disorder, func(r *rig) {
		r.record(Acknowledged, command{kind: Range, ids: ids(3), count: 2, told: entries(4, 3)})
	}},
	"the last ID has moved":           {Miscount, func(r *rig) { r.behind("XSETID $s 9-0") }},
	"the count of appends has moved":  {Miscount, func(r *rig) { r.behind("XSETID $s 4-0 ENTRIESADDED 5") }},
	"a transaction lacks an append":   {Torn, half("XADD $s * value x", add("x"), add("y"))},
	"a transaction lacks its ack":     {Torn, half("XADD $s * value x", ack(1), add("x"))},
	"a transaction has only its ack":  {Torn, half("XACK $s g0 1-0", ack(1), add("x"))},
	"a delete is half done":           {Torn, half("XDEL $s 3-0", command{kind: Delete, ids: ids(3, 4)})},
	"a trim is half done":             {Torn, half("XDEL $s 1-0", command{kind: Trim, ids: ids(3)})},
	"a group is gone":                 {CursorBehind, func(r *rig) { r.behind("XGROUP DESTROY $s g1") }},
	"a verified cursor has gone back": {CursorBehind, func(r *rig) { r.behind("XGROUP SETID $s g0 1-0") }},
	"a cursor is behind a delivery": {CursorBehind, func(r *rig) {
		r.send(deliver("c1", 1))
		r.behind("XGROUP SETID $s g0 2-0")
	}},
	"a cursor is behind a read that found nothing": {CursorBehind, func(r *rig) { r.record(Acknowledged, deliver("c1", 1)) }},
	"an entry is delivered twice": {CursorBehind, func(r *rig) {
		r.send(deliver("c1", 1))
		r.behind("XGROUP SETID $s g0 2-0")
		r.send(deliver("c1", 1))
	}},
	"a cursor has skipped an entry":      {CursorAhead, half("XGROUP SETID $s g0 3-0", deliver("c1", 1))},
	"an unknown read was given too much": {CursorAhead, half("XREADGROUP GROUP g0 c1 STREAMS $s >", deliver("c1", 1))},
	"a delivery went to another":         {CursorAhead, half("XREADGROUP GROUP g0 c2 STREAMS $s >", deliver("c1", 2))},
	"a pending entry is gone":            {PendingLost, func(r *rig) { r.behind("XACK $s g0 1-0") }},
	"an ack is undone":                   {PendingExtra, func(r *rig) { r.record(Acknowledged, ack(1)) }},
	"an undelivered entry is pending":    {PendingExtra, func(r *rig) { r.behind("XCLAIM $s g0 c0 0 4-0 FORCE") }},
	"an entry that a claim missed is pending": {PendingExtra, func(r *rig) {
		r.record(Acknowledged, claim("c1", 1))
	}},
	"an owner has changed": {WrongOwner, func(r *rig) { r.behind("XCLAIM $s g0 c1 0 1-0 JUSTID") }},
	"an earlier claim has won": {WrongOwner, func(r *rig) {
		r.send(claim("c1", 1))
		r.send(claim("c2", 1))
		r.behind("XCLAIM $s g0 c1 0 1-0 JUSTID")
	}},
	"an unknown claim is counted and not granted": {WrongOwner, half("XCLAIM $s g0 c0 0 1-0", claim("c1", 1))},
	"a delivery count has risen":                  {WrongDeliveries, func(r *rig) { r.behind("XCLAIM $s g0 c0 0 1-0") }},
	"a claim is not counted": {WrongDeliveries, func(r *rig) {
		r.send(claim("c1", 1))
		r.behind("XCLAIM $s g0 c1 0 1-0 RETRYCOUNT 1")
	}},
	"an error is not among the refusals": {BadReply, func(r *rig) {
		r.send(command{kind: Deliver, group: "missing", consumer: "c0", count: 1})
	}},
	"an entry has another field": {BadReply, func(r *rig) { r.behind("XADD $s * value x more y") }},
}

// half sends other in the place of an unknown request.
func half(other string, request ...command) func(*rig) {
	return func(r *rig) {
		r.record(Unknown, request...)
		r.behind(other)
	}
}

func TestVerifyCatches(t *testing.T) {
	addr := startBroker(t)
	for name, c := range violations {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, addr, Options{})
			c.cause(r)
			var found Violations
			if err := r.Verify(addr); !errors.As(err, &found) || !slices.ContainsFunc(found, func(v Violation) bool { return v.Rule == c.want }) {
				t.Fatalf("got %v, want %s", err, c.want)
			}
		})
	}
}

func TestUnknownRequestMayTakeEffectOrNot(t *testing.T) {
	addr := startBroker(t)
	for _, request := range [][]command{
		{add("x")}, {add("x"), add("y")}, {ack(1, 2), add("x")}, {deliver("c1", 3)}, {claim("c1", 1, 2)},
		{{kind: Delete, ids: ids(1, 3)}}, {{kind: Trim, ids: ids(3)}},
	} {
		for _, arrives := range []bool{false, true} {
			r := newRig(t, addr, Options{})
			for _, cmd := range r.record(Unknown, request...) {
				if arrives {
					r.behind(strings.Join(cmd.words(), " "))
				}
			}
			r.verify()
		}
	}
}

func TestTrimMayHideHalfOfAnUnknownTransaction(t *testing.T) {
	r := newRig(t, startBroker(t), Options{})
	r.record(Unknown, add("x"), add("y"))
	r.behind("XADD $s 5-0 value x", "XADD $s 6-0 value y")
	r.send(command{kind: Trim, ids: ids(6)})
	r.verify()
}

func TestUnknownTransactionMayHaveHadItsAppendsRefused(t *testing.T) {
	r := newRig(t, startBroker(t), Options{Refusals: []string{"full"}})
	half("XACK $s g0 1-0", ack(1), add("x"))(r)
	r.verify()
}
