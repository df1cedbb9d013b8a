package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/weirmq/weir/core"
)

const (
	// stagedBytes is about the most memory of the temporary copies that Weir holds at once, unless one value is larger.
	stagedBytes = 4 << 20

	replaceRemedy = "; to follow Redis, DEL it in Weir or pass --replace-values"
	capRemedy     = "; raise limits.max_value_memory, choose keys with --match, or pass --no-values in place of --values"
)

var (
	errOwnValue  = errors.New("Weir has a value of that name that was not imported, or has changed since" + replaceRemedy) //nolint:staticcheck // a name
	errValueLost = errors.New("it is gone or differs in Redis, which has restarted, changed its primary or had data replaced or evicted " +
		"since the last import, so Weir may have the only copy" + replaceRemedy)
	errValuesInUse = errors.New("clients are writing to the values in Weir; stop them, and run the import again")
)

// valueImporter makes Weir's values equal to those in Redis. Each is copied to a temporary key, and then takes its
// place in one transaction with its record. So an interruption leaves no value half copied.
type valueImporter struct {
	*importer
	ledger  ledger
	reading reading
	staged  []string

	used, limit     int64     // Weir's memory for values, when they were last listed
	inventory       inventory // of Redis
	names           []string  // of the values in Redis or in the ledger
	plan            valuePlan // the latest
	copied, removed int
	err             error // why not all could be copied
	leftOut         bool  // Redis has other keys than the run's streams, and no option says what to do with values
}

// valuePlan is the outcome of comparing the values on both sides.
type valuePlan struct {
	changes               []valueChange
	equal, expiring       int
	refused, fieldsExpire examples
}

// valueChange is a value to copy or remove.
type valueChange struct {
	name        string
	fingerprint string // of what Weir has
	cost, freed int64  // the memory of the new value with any new record, and of the old one
	removal     bool
	expiring    bool // the only side that has it is about to let it expire
}

func (im *importer) newValueImporter() (*valueImporter, error) {
	vi := &valueImporter{importer: im, ledger: newLedger(im.pair, im.Source, im.epoch)}
	if im.NoValues {
		return vi, nil
	} else if !im.Values {
		return vi, im.retry(vi.checkLeftOut)
	}
	vi.staged = stagedNames(im.Source, im.Match)
	return vi, im.retry(func() error {
		if !im.DryRun { // the copies of an interrupted run would count as memory in use
			if _, err := im.weir.do("UNLINK", argsOf(vi.staged)); err != nil {
				return err
			}
		}
		longest, err := im.weir.maxEntrySize()
		served, servesErr := im.redis.serves("HPTTL")
		vi.reading = reading{longest: longest, fieldExpiry: served}
		return cmp.Or(err, servesErr, vi.list())
	})
}

// checkLeftOut is for an import that was told nothing about values. It refuses to let those of an earlier import go
// stale unnoticed. It does not visit Redis's keys, of which a cache has millions.
func (vi *valueImporter) checkLeftOut() error {
	recorded, err := vi.ledger.names(vi.Match)
	if err == nil && len(recorded) > 0 {
		return errors.New("an earlier import has copied values; pass --values to catch up on them, or --no-values to leave them as they are")
	}
	databases, redisErr := vi.redis.section("keyspace")
	keys, _, _ := strings.Cut(strings.TrimPrefix(databases[fmt.Sprint("db", vi.Redis.Database)], "keys="), ",")
	vi.leftOut = value{text: keys}.numberOr(0) > int64(len(vi.importer.names))
	return cmp.Or(err, redisErr)
}

func (vi *valueImporter) printLeftOut() {
	if vi.leftOut {
		vi.printLine("Redis has other keys too. To copy strings, hashes and sorted sets, pass --values.")
	}
}

func (vi *valueImporter) any() bool { return len(vi.names) > 0 || vi.inventory.unlisted }

// list finds the values, unless there are so many that their names alone would not fit in Weir.
func (vi *valueImporter) list() error {
	memory, err := vi.weir.section("storage")
	if err != nil {
		return err
	}
	vi.used, vi.limit = value{text: memory["value_memory_bytes"]}.numberOr(0), value{text: memory["max_value_memory"]}.numberOr(0)
	vi.limit = cmp.Or(vi.limit, math.MaxInt64)
	vi.inventory, err = vi.redis.takeInventory(vi.Match, vi.limit/core.KeyCost(core.StringKey, 0)+1)
	recorded, ledgerErr := vi.ledger.names(vi.Match)
	if vi.names = nil; !vi.inventory.unlisted {
		vi.names = slices.Compact(slices.Sorted(slices.Values(append(recorded, vi.inventory.values...))))
	}
	return cmp.Or(err, ledgerErr)
}

// compare sets the plan.
func (vi *valueImporter) compare(phase string) error {
	vi.plan = valuePlan{}
	return inBatches(vi.run, phase, vi.names, func(names []string) error {
		wants, err := vi.redis.survey(names, vi.reading)
		haves, weirErr := vi.weir.survey(names, reading{})
		records, ledgerErr := vi.weir.do("HMGET", vi.ledger.key, argsOf(names))
		if err = cmp.Or(err, weirErr, ledgerErr); err != nil {
			return err
		} else if err := vi.refreshRecords(wants, haves, records); err != nil {
			return err
		}
		for i, want := range wants {
			vi.planValue(want, haves[i], records.at(i).text)
		}
		return nil
	})
}

// refreshRecords moves the records of values that are still equal to the present epoch, and removes those of values
// that neither side has.
func (vi *valueImporter) refreshRecords(wants, haves []*summary, records value) error {
	if vi.DryRun {
		return nil
	}
	var renewed encodedArgs
	var forgotten []string
	for i, have := range haves {
		switch record := records.at(i).text; {
		case record == "" || !have.equal(wants[i]):
		case !have.exists():
			forgotten = append(forgotten, have.name)
		case record != vi.ledger.recordOf(have) && strings.HasPrefix(record, have.fingerprint()):
			renewed.add(have.name, vi.ledger.recordOf(have))
		}
	}
	_, err := vi.weir.transact(vi.ledger.update(renewed, forgotten)...)
	return err
}

func (vi *valueImporter) planValue(want, have *summary, record string) {
	plan := &vi.plan
	if want.fieldsExpire {
		plan.fieldsExpire.addName(want.name)
	}
	if want.equal(have) {
		if want.exists() {
			plan.equal++
		}
		return
	} else if err := vi.valueRefusal(want, have, record); err != nil {
		plan.refused.add("%.200q: %v", want.name, err)
		return
	}
	change := valueChange{
		name: want.name, fingerprint: have.fingerprint(), cost: want.cost, freed: have.cost, removal: !want.exists(),
		expiring: want.expiring() && !have.exists() || have.expiring() && !want.exists(),
	}
	if record == "" {
		change.cost += core.ContentCost(core.HashKey, len(want.name)+recordSize)
	}
	if change.expiring {
		plan.expiring++
	}
	plan.changes = append(plan.changes, change)
}

// valueRefusal returns why a value that differs must stay as it is in Weir, or nil.
func (vi *valueImporter) valueRefusal(want, have *summary, record string) error {
	switch longest := vi.reading.longest; {
	case longest > 0 && want.largest > longest:
		return fmt.Errorf("it has a string, field or member of %d bytes, and max_entry_size is %d", want.largest, longest)
	case len(want.name) > core.MaxNameSize:
		return fmt.Errorf("its name has %d bytes, and Weir allows %d", len(want.name), core.MaxNameSize)
	case have.kind == "stream":
		return errors.New("Weir has a stream of that name") //nolint:staticcheck // a name
	case !have.exists() || vi.ReplaceValues || have.expiring() && !want.exists():
		return nil
	case !strings.HasPrefix(record, have.fingerprint()):
		return errOwnValue
	case !vi.ledger.isCurrent(record, have):
		return errValueLost
	}
	return nil
}

// batches cuts the changes into those that are staged together. Removals come first, to make room.
func (plan *valuePlan) batches() (batches [][]valueChange) {
	var removals, copies []valueChange
	for _, c := range plan.changes {
		if c.removal {
			removals = append(removals, c)
		} else {
			copies = append(copies, c)
		}
	}
	batches = slices.Collect(slices.Chunk(removals, keysAtOnce))
	for len(copies) > 0 {
		n, bytes := 1, copies[0].cost
		for ; n < min(len(copies), keysAtOnce) && bytes+copies[n].cost <= stagedBytes; n++ {
			bytes += copies[n].cost
		}
		batches, copies = append(batches, copies[:n]), copies[n:]
	}
	return batches
}

// peak returns the most memory that Weir's values will take while the plan is carried out.
func (vi *valueImporter) peak() (peak int64) {
	used := vi.used + core.KeyCost(core.HashKey, len(vi.ledger.key))
	for _, batch := range vi.plan.batches() {
		var cost, freed int64
		for _, c := range batch {
			cost, freed = cost+c.cost, freed+c.freed
		}
		if cost > 0 {
			peak = max(peak, used+cost+int64(len(batch))*core.ContentCost(core.StringKey, len(vi.staged[0])))
		}
		used += cost - freed
	}
	return peak
}

// check compares the values, and sets vi.err if they will not fit.
func (vi *valueImporter) check() error {
	err := vi.compare("checking values")
	if limit := humanize.IBytes(uint64(vi.limit)); vi.inventory.unlisted {
		vi.err = fmt.Errorf("no value is copied, because Redis has more keys than fit in a max_value_memory of %s%s", limit, capRemedy)
	} else if peak := vi.peak(); peak > vi.limit {
		vi.err = fmt.Errorf("no value is copied, because the import needs %s for values, and max_value_memory is %s%s", humanize.IBytes(uint64(peak)), limit, capRemedy)
	}
	return err
}

// copyAll copies the values, and then compares them again. It returns an error only if a connection breaks.
func (vi *valueImporter) copyAll() error {
	if !vi.Values {
		return nil
	}
	err := vi.check()
	if err != nil || vi.err != nil {
		return vi.keepError(err)
	}
	done, total := int64(0), int64(len(vi.plan.changes))
	for _, batch := range vi.plan.batches() {
		if err := vi.retry(func() error { return vi.copyBatch(batch) }); err != nil {
			return vi.keepError(err)
		}
		done += int64(len(batch))
		vi.Progress("copying values", done, total)
	}
	if err = vi.retry(vi.list); err == nil {
		err = vi.compare("verifying values")
	}
	if vi.inventory.unlisted {
		vi.err = errors.New("Redis has come to have more keys than fit in max_value_memory" + capRemedy) //nolint:staticcheck // a name
	}
	return vi.keepError(err)
}

// keepError returns the error of a broken connection. It keeps any other for the report, which also covers the streams.
func (vi *valueImporter) keepError(err error) error {
	if err == nil || vi.broken() != nil {
		return err
	} else if strings.Contains(err.Error(), "max_value_memory") {
		err = fmt.Errorf("%w%s", err, capRemedy)
	}
	vi.err = fmt.Errorf("not all values are copied: %w", err)
	return nil
}

// stagedNames returns the temporary keys for a batch. They depend only on the source and the pattern. So a run can
// remove what an interrupted one has left, and imports of other keys can run at the same time.
func stagedNames(source, pattern string) []string {
	names, job := make([]string, keysAtOnce), shortHash(strconv.Quote(source)+pattern, 4)
	for i := range names {
		names[i] = fmt.Sprintf("%sstaged:%x:%03d", importPrefix, job, i)
	}
	return names
}

func (vi *valueImporter) copyBatch(batch []valueChange) error {
	var names []string
	for _, c := range batch {
		names = append(names, c.name)
	}
	staged := vi.staged[:len(batch)]
	sources, err := stageValues(vi.redis, vi.weir, names, staged)
	for attempt, done := 0, false; err == nil && !done; attempt++ {
		if done, err = vi.commit(batch, sources); err == nil && !done && attempt == maxAttempts {
			err = errValuesInUse
		}
	}
	_, cleanUpErr := vi.weir.doAll([]any{"UNWATCH"}, []any{"UNLINK", argsOf(staged)})
	vi.weir.inTransaction = false
	return cmp.Or(err, cleanUpErr)
}

// commit puts staged copies in their places, and removes the values that Redis lacks. It leaves alone a value that has
// changed in Weir since the plan was made, or whose copy is not what was read: another run of the same import may have
// overwritten it. It reports false if a value or a copy changed at the last moment.
func (vi *valueImporter) commit(batch []valueChange, sources []*summary) (done bool, _ error) {
	names := slices.Concat(namesOf(sources), vi.staged[:len(batch)])
	epoch, err := vi.redis.epoch()
	_, watchErr := vi.weir.do("WATCH", argsOf(names))
	vi.weir.inTransaction = true
	found, weirErr := vi.weir.survey(names, reading{})
	if err = cmp.Or(err, watchErr, weirErr); err != nil {
		return false, err
	}
	haves, copies := found[:len(batch)], found[len(batch):]
	commands := [][]any{{"MULTI"}}
	var records encodedArgs
	var removed []string
	for i, have := range haves {
		source, staged := sources[i], copies[i]
		switch {
		case have.kind != noKey && have.fingerprint() != batch[i].fingerprint:
		case have.exists() && !vi.ReplaceValues && !vi.redis.sameEpoch(vi.token, epoch, metadata{expires: have.expires}):
			return false, errReplacedMeanwhile
		case source.exists() && source.sameContents(staged):
			commands = append(commands, []any{"RENAME", staged.name, have.name}, source.expiryCommand(have.name))
			records.add(have.name, vi.ledger.recordOf(source))
		case !source.exists() && have.exists():
			commands, removed = append(commands, []any{"UNLINK", have.name}), append(removed, have.name)
		}
	}
	replies, err := vi.weir.doAll(slices.Concat(commands, vi.ledger.update(records, removed), [][]any{{"EXEC"}})...)
	if err != nil || len(replies[len(replies)-1].items) == 0 {
		return false, err
	}
	vi.copied, vi.removed = vi.copied+records.count/2, vi.removed+len(removed)
	return true, nil
}

// report prints the outcome, and returns how many values were changing in Redis, and how many are refused.
func (vi *valueImporter) report() (changing, refused int) {
	if vi.printRefusedValues(vi.plan.refused); vi.err == nil && (vi.any() || vi.removed > 0) {
		changing = len(vi.plan.changes) - vi.plan.expiring
		vi.printLine("Values copied: %d, removed: %d; verified equal: %d, changing: %d, refused: %d.",
			vi.copied, vi.removed, vi.plan.equal, changing, vi.plan.refused.count)
	}
	vi.printFieldExpiry()
	vi.printLeftOut()
	if lines := vi.inventory.otherLines(); len(lines) > 0 {
		_ = vi.printList(otherKeysTitle, lines, nil)
	}
	return changing, vi.plan.refused.count
}

func (vi *valueImporter) printFieldExpiry() {
	if hashes := vi.plan.fieldsExpire; hashes.count > 0 {
		vi.printLine("Hashes whose fields expire in Redis, and will not expire in Weir: %v", hashes)
	}
}

// dryRun reports what copyAll would do.
func (vi *valueImporter) dryRun() error {
	err := vi.check()
	if err != nil || !vi.any() {
		return err
	}
	removals := 0
	for _, c := range vi.plan.changes {
		if c.removal {
			removals++
		}
	}
	if vi.printRefusedValues(vi.plan.refused); vi.err == nil {
		vi.printLine("Values to copy: %d, to remove: %d; equal: %d, refused: %d. The import needs %s of a max_value_memory of %s.",
			len(vi.plan.changes)-removals, removals, vi.plan.equal, vi.plan.refused.count,
			humanize.IBytes(uint64(max(vi.peak(), vi.used))), humanize.IBytes(uint64(vi.limit)))
	}
	vi.printFieldExpiry()
	return nil
}

// finish removes the values' records, so that no later import replaces or removes them.
func (vi *valueImporter) finish() error {
	return inBatches(vi.run, "finishing values", vi.names, func(names []string) error {
		_, err := vi.weir.do("HDEL", vi.ledger.key, argsOf(names))
		return err
	})
}
