package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// mostWatched is the most values whose names an export watches. WATCH takes Redis quadratic time.
const mostWatched = 2000

var errValuesChanging = errors.New("values were made, changed or deleted in Weir meanwhile; stop its clients")

// exportedValues is the values of an export. They are staged like streams, and renamed in the same transaction.
type exportedValues struct {
	names  []string
	staged []*summary // what was read of each, without those that had expired
}

func (ex *exporter) listValues() (all inventory, _ error) {
	if ex.NoValues {
		return all, nil
	}
	err := ex.retry(func() (err error) {
		all, err = ex.weir.takeInventory(ex.Match, math.MaxInt64)
		return err
	})
	return all, err
}

func (ex *exporter) stagedNames(names []string) (staged []string) {
	for _, name := range names {
		staged = append(staged, name+ex.suffix)
	}
	return staged
}

// checkValues refuses the values whose names Redis has.
func (ex *exporter) checkValues() error {
	var refused examples
	for names := range slices.Chunk(ex.values.names, keysAtOnce) {
		var kinds []string
		if err := ex.retry(func() (err error) { kinds, err = ex.redis.kinds(names); return err }); err != nil {
			return err
		}
		for i, kind := range kinds {
			if kind != noKey {
				refused.add("%.200q: Redis has a key of that name", names[i])
			}
		}
	}
	if ex.printRefusedValues(refused); refused.count > 0 {
		return fmt.Errorf("values refused: %d", refused.count)
	}
	return nil
}

// stageValues copies the values to temporary keys, and verifies them.
func (ex *exporter) stageValues() error {
	return inBatches(ex.run, "copying values", ex.values.names, func(names []string) error {
		staged := ex.stagedNames(names)
		sources, err := stageValues(ex.weir, ex.redis, names, staged)
		if err != nil {
			return err
		}
		copies, err := ex.redis.survey(staged, reading{})
		if err != nil {
			return err
		}
		for i, source := range sources {
			if source.exists() && !source.sameContents(copies[i]) {
				return fmt.Errorf("the copy of %.200q in Redis differs; stop Weir's clients", source.name)
			}
		}
		ex.values.staged = append(ex.values.staged, slices.DeleteFunc(sources, func(v *summary) bool { return !v.exists() })...)
		return nil
	})
}

// confirmValues makes sure that the values are still as they were copied, except for those that have expired.
func (ex *exporter) confirmValues() error {
	err := inBatches(ex.run, "verifying values", ex.values.staged, func(staged []*summary) error {
		now, err := ex.weir.survey(namesOf(staged), reading{})
		for i := 0; i < len(staged) && err == nil; i++ {
			if !staged[i].equal(now[i]) && (now[i].exists() || !staged[i].expiring()) {
				err = errValuesChanging
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	all, err := ex.listValues()
	for _, name := range all.values {
		if _, found := slices.BinarySearchFunc(ex.values.staged, name, func(v *summary, name string) int { return strings.Compare(v.name, name) }); !found {
			return errValuesChanging
		}
	}
	return err
}

func namesOf(values []*summary) (names []string) {
	for _, v := range values {
		names = append(names, v.name)
	}
	return names
}

// countValues returns how many of the values have their own names in Redis, and how many their temporary ones.
func (ex *exporter) countValues() (named, staged int, _ error) {
	for values := range slices.Chunk(ex.values.staged, keysAtOnce) {
		names := namesOf(values)
		replies, err := ex.redis.doAll([]any{"EXISTS", argsOf(names)}, []any{"EXISTS", argsOf(ex.stagedNames(names))})
		if err != nil {
			return 0, 0, err
		}
		named, staged = named+int(replies[0].numberOr(0)), staged+int(replies[1].numberOr(0))
	}
	return named, staged, nil
}

// watchValues checks that every temporary copy can be renamed.
func (ex *exporter) watchValues() (err error) {
	if names := namesOf(ex.values.staged); 0 < len(names) && len(names) <= mostWatched {
		_, err = ex.redis.do("WATCH", argsOf(names), argsOf(ex.stagedNames(names)))
	}
	named, staged, countErr := ex.countValues()
	if err = cmp.Or(err, countErr); err == nil && (named > 0 || staged < len(ex.values.staged)) {
		err = errors.New("in Redis, a key with a value's name was made or a value's copy was removed meanwhile")
	}
	return err
}

// queueValues sends the transaction's commands for the values. The expiry comes first, so that it cannot reach
// another client's key.
func (ex *exporter) queueValues() (err error) {
	for i := 0; i < len(ex.values.staged) && err == nil; i++ {
		v := ex.values.staged[i]
		err = cmp.Or(ex.redis.send(v.expiryCommand(v.name+ex.suffix)...), ex.redis.send("RENAMENX", v.name+ex.suffix, v.name))
	}
	return err
}

// missedValues returns the values that the transaction has not renamed, except for those that had expired. Its
// replies end with those to the commands of queueValues.
func (ex *exporter) missedValues(replies []value) (missed examples) {
	replies = replies[len(replies)-2*len(ex.values.staged):]
	for i, v := range ex.values.staged {
		// If the copy was there and is gone, its expiry has just removed it.
		if renamed := replies[2*i+1].text; renamed == "0" || renamed != "1" && replies[2*i].text != "1" {
			missed.addName(v.name)
		}
	}
	return missed
}
