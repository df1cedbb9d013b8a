package core

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func (r *rig) set(key, data string) error {
	return r.tx().SetString(key, []byte(data), StringOptions{})
}

func showElements(elements Elements) string {
	var text strings.Builder
	for e := range elements.All() {
		fmt.Fprintf(&text, "%s=%s%v ", e.Name, e.Value, e.Score)
	}
	return text.String()
}

// showValue prints a value's contents.
func (r *rig) showValue(name string) string {
	tx := r.tx()
	if data, found, _ := tx.GetString(name); found {
		return string(data)
	}
	all, _ := tx.Collection(name, tx.Key(name).Type)
	return showElements(all.All())
}

// dumpValues prints all that can be seen of the values, and checks the sums.
func (r *rig) dumpValues() string {
	var text strings.Builder
	var memory int64
	keys, _ := r.tx().Keys(0, 0)
	for _, key := range keys {
		memory += key.Memory
		fmt.Fprintln(&text, key.Name, key.Type, key.Number, key.ExpiresAt, r.showValue(key.Name))
	}
	totals := r.tx().ValueTotals()
	expect(r.t, totals.Memory, memory)
	fmt.Fprintln(&text, totals.Strings, totals.Hashes, totals.SortedSets, totals.Expiring, r.e.deadLetters)
	return text.String()
}

func randomValueOperation(random *rand.Rand, r *rig) {
	name := func() string { return fmt.Sprint("k", random.IntN(12)) }
	word := func() string { return strings.Repeat("w", random.IntN(6)) }
	tx, key, at := r.tx(), name(), r.now+random.Int64N(3000)
	var err error
	switch random.IntN(40) / 3 {
	case 0:
		err = tx.SetString(key, []byte(word()), StringOptions{ExpiresAt: at * random.Int64N(2), KeepExpiry: random.IntN(4) == 0})
	case 1:
		_, err = tx.WriteString(key, random.Int64N(20)-5, []byte(word()))
	case 2, 3, 4:
		_, err = tx.SetFields(key, fields(word(), word(), word(), word()))
	case 5, 6, 7:
		err = tx.SetScores(key, []Element{{Name: []byte(word()), Score: random.NormFloat64()}, {Name: []byte(word())}})
	case 8, 9:
		_, err = tx.RemoveElements(key, HashKey+KeyType(random.IntN(2)), fields(word(), word()))
	case 10:
		_ = random.IntN(2) == 0 && tx.ExpireValue(key, at) || tx.PersistValue(key)
	case 11:
		_, err = tx.RenameValue(key, name())
	case 12:
		_ = tx.DeleteValue(key) || tx.DeleteStream(key)
	default:
		if err = tx.CreateGroup(key, "g", GroupOptions{MakeStream: true}); err == nil {
			err = tx.SetPolicy(key, "g", Policy{DeadLetter: name()})
		} else if random.IntN(4) == 0 {
			tx.DeleteAllValues()
		}
	}
	if err != nil && !errors.Is(err, ErrInvalid) && !errors.Is(err, ErrGroupExists) {
		r.t.Fatal(err)
	}
	r.tick(random.Int64N(30))
}

func TestValuesSurviveRestartsAndChangesDuringAPlan(t *testing.T) {
	random, r, pauses := rand.New(rand.NewPCG(1, 9)), newRig(t), 0
	for range 400 {
		for range 15 {
			randomValueOperation(random, r)
		}
		if random.IntN(2) == 0 {
			r.e.Checkpoints().PlanAhead(nil, r.merge, 1, func() {
				pauses++
				randomValueOperation(random, r)
			})
			r.seal()
			r.evict()
			expect(t, r.e.Checkpoints().Usage().Unwritten, 0)
		}
		if want := r.dumpValues(); random.IntN(2) == 0 {
			r.restart()
			expect(t, r.dumpValues(), want)
		}
	}
	expect(t, pauses > 100, true)
	r.tx().DeleteAllValues()
	r.tx().DeleteAllStreams()
	r.seal()
	r.evict()
	expect(t, fmt.Sprint(slices.Sorted(maps.Keys(r.sections)), r.e.deadLetters), "[e v] map[]")
}

func TestWhatWasReadDoesNotChange(t *testing.T) {
	r := newRig(t)
	const members = 40_000 // enough for a snapshot
	all := make([]Element, members)
	for i := range all {
		all[i] = Element{Name: fmt.Append(nil, i), Score: float64(i)}
	}
	r.must(r.tx().SetScores("z", all))
	set, _ := r.tx().Collection("z", SortedSetKey)
	long, short := set.Range(1, members, false), set.Range(0, 2, true)
	r.must(r.tx().SetScores("z", []Element{{Name: []byte("1"), Score: 1e9}}))
	_, err := r.tx().RemoveElements("z", SortedSetKey, fields("0", "20000"))
	r.must(err)
	expect(t, showElements(long), showElements(ElementsOf(all[1:])))
	expect(t, showElements(short), "1=1 0=0 ")

	var reads [][]byte
	for _, offset := range []int64{AtEnd, AtEnd, 1, 5} {
		_, err := r.tx().WriteString("a", offset, []byte("xy"))
		r.must(err)
		data, _, _ := r.tx().GetString("a")
		reads = append(reads, data)
	}
	expect(t, fmt.Sprintf("%q", reads), `["xy" "xyxy" "xxyy" "xxyy\x00xy"]`)
}

func TestScansShowWhatStaysOnce(t *testing.T) {
	r := newRig(t)
	for i := range 700 {
		r.must(r.set(fmt.Sprint("stays", i), ""))
		r.must(r.tx().CreateStream(fmt.Sprint("stays-stream", i/7)))
		_, err := r.tx().SetFields("h", fields(fmt.Sprint("stays", i), ""))
		r.must(err)
	}
	keys, elements := map[string]int{}, map[string]int{}
	for cursor, first := uint64(0), true; first || cursor != 0; first = false {
		var found []Key
		found, cursor = r.tx().Keys(cursor, 1+int64(len(keys)%9))
		for _, key := range found {
			keys[key.Name]++
		}
		r.tx().DeleteValue(fmt.Sprint("passes", len(keys)-9))
		r.must(r.set(fmt.Sprint("passes", len(keys)), ""))
	}
	for cursor, first := uint64(0), true; first || cursor != 0; first = false {
		hash, _ := r.tx().Collection("h", HashKey)
		var found Elements
		found, cursor = hash.Scan(cursor, 5)
		expect(t, found.Len() <= 6, true)
		for e := range found.All() {
			elements[string(e.Name)]++
		}
		_, err := r.tx().SetFields("h", fields(fmt.Sprint("passes", len(elements)), ""))
		r.must(err)
	}
	for want, seen := range map[int]map[string]int{800: keys, 700: elements} {
		maps.DeleteFunc(seen, func(name string, times int) bool { return !strings.HasPrefix(name, "stays") || times != 1 })
		expect(t, len(seen), want)
	}
}

func TestValuesAreRefusedAtTheirLimit(t *testing.T) {
	r := newRig(t)
	r.e.opts.MaxValueMemory = 10_000
	_, err := r.tx().SetFields("h", fields("f", "1", "g", "2"))
	r.must(errors.Join(err, r.tx().SetScores("z", []Element{{Name: []byte("m")}})))
	for i := 0; err == nil; i++ {
		err = r.set(fmt.Sprint("k", i), "v")
	}
	r.e.opts.MaxValueMemory = r.tx().ValueTotals().Memory
	before, long := r.dumpValues(), strings.Repeat("x", 40)
	second := func(_ any, err error) error { return err }
	for i, err := range []error{
		err, r.set("k0", long), r.tx().SetStrings(fields("k0", "w", "new", "v"), StringOptions{}),
		r.tx().SetStrings(fields("h", "v", "h", "v", "new", long+long+long), StringOptions{}), // the hash is freed only once
		second(r.tx().WriteString("k0", 100, []byte("x"))), second(r.tx().SetFields("h", fields("f", "3", "new", ""))),
		r.tx().SetScores("z", []Element{{Name: []byte("new")}}), second(r.tx().RenameValue("k0", long)),
	} {
		if !errors.Is(err, ErrValuesFull) || !errors.Is(err, ErrFull) {
			t.Fatalf("operation %d gave %v", i, err)
		}
	}
	expect(t, r.dumpValues(), before)
	expect(t, r.tx().ValueTotals().Refused, 8)

	r.e.opts.MaxValueMemory /= 2 // as after a restart with a lower limit
	r.must(errors.Join(r.set("k0", "w"), second(r.tx().SetFields("h", fields("f", "3"))), r.tx().SetScores("z", []Element{{Name: []byte("m"), Score: 1}})))
	r.e.Checkpoints().Refuse("the disk is full")
	expect(t, errors.Is(r.set("k0", "x"), ErrFull), true)
	expect(t, show(r.tx().RemoveElements("h", HashKey, fields("f"))), "1 <nil> ")
	expect(t, r.tx().DeleteValue("k0") && r.tx().ExpireValue("k1", r.now+1), true)
	expect(t, errors.Is(second(r.tx().WriteString("k2", 1<<63-1, []byte("x"))), ErrTooLarge), true)
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestValueMemoryIsTheRealHeap(t *testing.T) {
	if testing.Short() {
		t.Skip("it fills the engine several times")
	}
	const n = 10_000
	name := func(i int) string { return fmt.Sprint("done:1767225600120-", i) }
	member := func(i int) []Element { return []Element{{Name: []byte(name(i)), Score: float64(i)}} }
	second := func(_ any, err error) error { return err }
	for shape, add := range map[string]func(tx *Tx, i int) error{
		"markers": func(tx *Tx, i int) error {
			return tx.SetString(name(i), []byte("1"), StringOptions{ExpiresAt: 1<<40 + int64(i)})
		},
		"strings":      func(tx *Tx, i int) error { return tx.SetString(name(i%500), make([]byte, i%2000), StringOptions{}) },
		"appends":      func(tx *Tx, i int) error { return second(tx.WriteString(name(i%20), AtEnd, make([]byte, 100))) },
		"small hashes": func(tx *Tx, i int) error { return second(tx.SetFields(name(i/3), fields(name(i), "value"))) },
		"small sets":   func(tx *Tx, i int) error { return tx.SetScores(name(i), member(i)) },
		"one hash":     func(tx *Tx, i int) error { return second(tx.SetFields("h", fields(name(i), "value"))) },
		"one set":      func(tx *Tx, i int) error { return tx.SetScores("z", member(i)) },
		"a thinned set": func(tx *Tx, i int) error {
			if i < n*6/10 {
				return tx.SetScores("z", member(i))
			}
			return second(tx.RemoveElements("z", SortedSetKey, fields(name((i-n*6/10)*3/2))))
		},
	} {
		r := newRig(t)
		for i := range n {
			r.must(add(r.tx(), i))
		}
		r.e.Seal(nil)
		r.e.Checkpoints().Plan(nil, 0)
		r.e.Checkpoints().Finish()
		r.e.values.key, r.e.values.data = nil, nil
		counted, heap := r.tx().ValueTotals().Memory, liveHeap()
		r.e.values = values{}
		heap -= liveHeap()
		runtime.KeepAlive(r)
		if t.Logf("%s: %d bytes are counted, and %d in use", shape, counted, heap); counted < heap*98/100 || counted > heap*13/10 {
			t.Errorf("%s are counted wrongly", shape)
		}
	}
}

func TestValuesExpireAFewAtATime(t *testing.T) {
	r := newRig(t)
	const n = 5 * maxValuesPerTick / 2
	for i := range n {
		r.must(r.tx().SetString(fmt.Sprint("k", i), nil, StringOptions{ExpiresAt: r.now + 10}))
	}
	r.tick(10)
	var left []int
	r.afterStep = func() { left = append(left, r.e.values.byHash.Len()) }
	r.now++
	r.must(r.tx().CreateStream("k0")) // one that has expired is gone before its turn
	expect(t, r.tx().Key("k1"), Key{})
	r.tick(0)
	expect(t, fmt.Sprint(left, r.tx().ValueTotals().Expired), "[1498 498 0] 2500")
}

func TestNoValueTakesANameThatAStreamNeeds(t *testing.T) {
	r := newRig(t)
	var displaced []string
	r.e.opts.Displaced = func(_, to string) { displaced = append(displaced, to) }
	r.must(errors.Join(r.set("jobs", "1"), r.set("jobs:displaced", "2"), r.set("dead", "3"), r.set("bridged", "4"), r.set("v", "5")))
	streams := []ConfiguredStream{{Name: "jobs", Groups: []ConfiguredGroup{{DeclaredGroup{Name: "g"}, Policy{DeadLetter: "dead"}}}}}
	_, err := r.tx().Configure(streams, ConfigureOptions{KeepRunTime: true})
	expect(t, err.Error(), `"dead" is a string, not a stream; leave it out until that value is deleted or renamed`)
	_, err = r.tx().Configure(streams, ConfigureOptions{AllowConflicts: true})
	r.must(errors.Join(err, r.tx().Declare("bridged")))
	expect(t, fmt.Sprint(displaced, r.showValue("jobs:displaced-2")), "[dead:displaced jobs:displaced-2 bridged:displaced]1")

	expect(t, errors.Is(r.tx().SetPolicy("jobs", "g", Policy{DeadLetter: "v"}), ErrWrongType), true)
	r.must(r.tx().SetPolicy("jobs", "g", Policy{DeadLetter: "other"}))
	for _, name := range []string{"jobs", "bridged", "dead", "other"} {
		_, renaming := r.tx().RenameValue("v", name)
		_, writing := r.tx().WriteString(name, AtEnd, nil)
		for _, err := range []error{renaming, writing, r.set(name, ""), r.tx().SetScores(name, []Element{{}})} {
			if !errors.Is(err, ErrReserved) && !errors.Is(err, ErrWrongType) {
				t.Fatalf("%s: got %v", name, err)
			}
		}
	}
	r.must(r.tx().DestroyGroup("jobs", "g"))
	r.must(r.set("other", ""))
}

func TestAValueDoesNotStopAStart(t *testing.T) {
	r := newRig(t)
	r.must(r.set("jobs", "kept"))
	_, err := r.tx().Configure([]ConfiguredStream{{Name: "jobs"}}, ConfigureOptions{})
	r.must(err)
	expect(t, r.tx().Key("jobs").Type, StreamKey)
	expect(t, r.showValue("jobs:displaced"), "kept")
}

func TestNoStreamIsMadeOverAValue(t *testing.T) {
	r := newRig(t)
	r.must(r.set("v", "kept"))
	second := func(_ any, err error) error { return err }
	for i, err := range []error{
		second(r.tx().Append("v", fields("a", "b"), AppendOptions{})), second(r.tx().AppendAll("v", [][][]byte{fields("a", "b")})),
		second(r.tx().Delay("v", fields("a", "b"), DelayOptions{})), second(r.tx().AddStream("v", StreamSettings{})),
		second(r.tx().AddGroup("v", "g", GroupSettings{})), r.tx().CreateStream("v"),
	} {
		if !errors.Is(err, ErrWrongType) || !errors.Is(err, ErrInvalid) {
			t.Fatalf("operation %d gave %v", i, err)
		}
	}
	_, err := r.tx().Stream("v")
	expect(t, errors.Is(err, ErrWrongType) && errors.Is(err, ErrNoStream), true)
	expect(t, r.showValue("v")+show(r.tx().Scan(0, 0)), "kept[] 0 ")
}

func TestRepairKeepsTheValuesAfterAGap(t *testing.T) {
	r := newRig(t)
	do := func(_ any, err error) { r.must(err) }
	r.must(errors.Join(r.set("text", "old"), r.set("hash", "old"), r.set("stream", "old"), r.tx().CreateStream("string")))
	before := r.seal()
	r.must(errors.Join(r.set("text", "lost"), r.set("lost", "v"), r.tx().Rename("string", "moved")))
	r.tx().DeleteValue("hash")
	r.tx().DeleteValue("stream")
	r.seal()
	do(r.tx().WriteString("text", AtEnd, []byte("+")))
	do(r.tx().WriteString("string", AtEnd, []byte("new")))
	do(r.tx().SetFields("hash", fields("f", "v")))
	do(r.tx().RenameValue("lost", "found"))
	r.must(r.tx().CreateStream("stream"))

	repaired := newRig(t)
	repaired.must(repaired.e.Apply(before))
	_, renames := repaired.e.Checkpoints().ReplayAfterGap(slices.Values([][]byte{nil, r.seal()}))
	expect(t, fmt.Sprint(renames), "[{string recovered-1}]")
	expect(t, show(repaired.showValue("text"), repaired.showValue("string"), repaired.showValue("hash"), repaired.tx().Key("stream").Type), "old new f=v0  stream ")
	expect(t, repaired.tx().ValueTotals().Keys(), 3)
}
