package migrate

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/cmd/internal/terminal"
)

const (
	// stagedTTL is the expiry, in seconds, of an export's temporary copies, so that a killed export leaves none
	// behind.
	stagedTTL = 24 * 60 * 60
	// cleanUpTimeout is how long a failed export may take to remove its temporary copies.
	cleanUpTimeout = 30 * time.Second
	// defaultIdempotency is the default of both of a stream's idempotency settings.
	defaultIdempotency = 100
)

var errChanging = errors.New("it changed in Weir meanwhile; stop its clients, and clear a retention or policy that is at work on it")

type exporter struct {
	*run
	suffix               string // ends the names of the temporary copies
	hasXNACK, hasXCFGSET bool   // which of these commands Redis serves
	committing           bool   // the transaction that renames the copies may have run
	began                int64  // when the export began, by Redis's clock
	values               exportedValues
	missed               examples // the values that the transaction could not rename
}

// Export copies Weir's streams and values to new keys in Redis. It copies either all of them or none.
func Export(ctx context.Context, opts Options) error {
	r, err := start(ctx, &opts)
	if err != nil {
		return err
	}
	defer r.close()
	ex := &exporter{run: r, suffix: ":weir-export-" + rand.Text()[:10]}
	if err := ex.prepare(ctx); err != nil {
		return err
	}
	if err := errors.Join(ex.eachOrFail("", ex.check), ex.checkValues()); err != nil {
		return fmt.Errorf("%w; nothing was exported", err)
	}
	if opts.DryRun {
		ex.report("would export", fmt.Sprintf("Values to export: %d. Nothing was changed.", len(ex.values.names)))
		return nil
	}
	if err = ex.eachOrFail("copying", ex.stage); err == nil {
		err = ex.eachOrFail("verifying", ex.verify)
	}
	if err == nil {
		err = ex.stageValues()
	}
	if err == nil {
		err = ex.confirmValues()
	}
	if err == nil {
		err = ex.eachOrFail("", ex.confirm)
	}
	if err != nil {
		err = fmt.Errorf("%w; nothing was exported", cmp.Or(context.Cause(ctx), err))
	} else if err = ex.commit(); err == nil && ex.missed.count > 0 {
		err = fmt.Errorf("everything was exported but the values whose names or copies were written to in Redis at the last moment: %v", ex.missed)
	} else if err == nil {
		ex.report("exported", fmt.Sprintf("Streams exported and verified equal: %d. Values: %d.", len(ex.jobs), len(ex.values.staged)))
		return nil
	}
	return errors.Join(err, ex.cleanUp(ctx))
}

func (ex *exporter) prepare(ctx context.Context) error {
	switch redis := ex.redis; {
	case redis.info["role"] == "slave":
		return fmt.Errorf("%s is a read-only replica; name the primary", redis.name)
	case !redis.atLeast(6, 2):
		return fmt.Errorf("%s is Redis %s, and an export needs 6.2 or later", redis.name, terminal.Line(redis.info["redis_version"]))
	}
	err := ex.retry(func() error {
		var errs [3]error
		var now value
		ex.hasXNACK, errs[0] = ex.redis.serves("XNACK")
		ex.hasXCFGSET, errs[1] = ex.redis.serves("XCFGSET")
		now, errs[2] = ex.redis.do("TIME")
		ex.began = millis(now)
		return cmp.Or(errs[:]...)
	})
	names, listErr := ex.streams(ex.weir)
	all, valuesErr := ex.listValues()
	if err = cmp.Or(err, listErr, valuesErr); err != nil {
		return err
	}
	ex.values.names = all.values
	return cmp.Or(ex.addJobs(ctx, names), ex.checkMatched(!ex.NoValues, len(all.values) > 0))
}

// eachOrFail is like each, but the whole export fails if one stream does.
func (ex *exporter) eachOrFail(name string, work func(pair, *job) error) error {
	if err := ex.each(name, work); err != nil {
		return err
	} else if refused := ex.printRefusals(); refused > 0 {
		return fmt.Errorf("streams refused: %d", refused)
	}
	return nil
}

// check returns an error that lists every reason not to export a stream.
func (ex *exporter) check(p pair, j *job) (err error) {
	if j.inspection, err = p.weir.inspect(j.name); err == nil {
		j.metadata, err = p.weir.metadata(j.name)
	}
	exists, existsErr := p.redis.do("EXISTS", j.name)
	if err = cmp.Or(err, existsErr); err != nil {
		return err
	}
	for _, g := range j.metadata.groups {
		if g.released > 0 && !ex.hasXNACK {
			j.inspection.data = append(j.inspection.data, fmt.Sprintf("entries of group %.200q without an owner: %d", g.name, g.released))
		}
	}
	if !ex.hasXCFGSET && (j.metadata.seconds != defaultIdempotency || j.metadata.keys != defaultIdempotency) {
		j.inspection.settings = append(j.inspection.settings, "idempotency settings")
	}
	var reasons []string
	if exists.text != "0" {
		reasons = append(reasons, "Redis has a key of that name")
	}
	if len(j.inspection.data) > 0 {
		reasons = append(reasons, "Redis cannot hold its "+strings.Join(j.inspection.data, ", "))
	}
	if len(j.inspection.settings) > 0 && !ex.DropSettings {
		reasons = append(reasons, "without --drop-settings it cannot leave behind "+strings.Join(j.inspection.settings, ", "))
	}
	if len(reasons) > 0 {
		return errors.New(strings.Join(reasons, "; "))
	}
	return nil
}

// confirm makes sure that a stream is still as it was copied.
func (ex *exporter) confirm(p pair, j *job) error {
	digest, err := p.weir.digest(j.name)
	if p.weir.isGone(err) || err == nil && digest != j.digest {
		return errChanging
	} else if err != nil {
		return err
	}
	return ex.check(p, j)
}

// commit runs publish. Its error says which state Redis is left in.
func (ex *exporter) commit() error {
	err := ex.retry(ex.publish)
	if err != nil && ex.committing {
		return fmt.Errorf("%w; look in Redis, which has either all the keys or none", err)
	} else if err != nil {
		return fmt.Errorf("%w; nothing was exported", err)
	}
	return nil
}

// published reports whether every temporary copy has been renamed.
func (ex *exporter) published() (bool, error) {
	for _, j := range ex.jobs {
		replies, err := ex.redis.doAll([]any{"EXISTS", j.name}, []any{"EXISTS", j.name + ex.suffix})
		if err != nil || replies[0].text != "1" || replies[1].text != "0" {
			return false, err
		}
	}
	_, staged, err := ex.countValues()
	return staged == 0 && err == nil, err
}

// publish renames all the temporary copies in one transaction.
func (ex *exporter) publish() error {
	if ex.committing {
		if done, err := ex.published(); done || err != nil {
			return err
		}
	}
	names, err := ex.weir.streams(ex.Match)
	if err == nil && !slices.EqualFunc(names, ex.jobs, func(name string, j *job) bool { return name == j.name }) {
		err = errors.New("a stream was made or deleted in Weir meanwhile")
	}
	ex.redis.checkIdle()
	ex.redis.inTransaction = true
	for i := 0; i < len(ex.jobs) && err == nil; i++ {
		var replies []value
		j := ex.jobs[i]
		replies, err = ex.redis.doAll([]any{"WATCH", j.name, j.name + ex.suffix}, []any{"EXISTS", j.name}, []any{"EXISTS", j.name + ex.suffix})
		if err == nil && (replies[1].text != "0" || replies[2].text != "1") {
			err = fmt.Errorf("in Redis, %q was made or its copy was removed meanwhile", j.name)
		}
	}
	if err == nil {
		err = ex.watchValues()
	}
	if err == nil {
		_, err = ex.redis.do("MULTI")
	}
	for _, j := range ex.jobs {
		if err == nil {
			err = cmp.Or(ex.redis.send("PERSIST", j.name+ex.suffix), ex.redis.send("RENAMENX", j.name+ex.suffix, j.name))
		}
		if err == nil && j.metadata.expires.at != 0 {
			err = ex.redis.send("PEXPIREAT", j.name, j.metadata.expires.at)
		}
	}
	if err == nil {
		err = ex.queueValues()
	}
	if err = cmp.Or(err, ex.redis.drain()); err != nil {
		return err
	}
	again := ex.committing
	ex.committing = true
	reply, err := ex.redis.do("EXEC")
	if ex.redis.isGone(err) { // a value has expired
		err = nil
	}
	if err == nil && len(reply.items) < 2*(len(ex.jobs)+len(ex.values.staged)) {
		ex.committing, err = again, errors.New("one of the keys was written to in Redis meanwhile")
	} else if err == nil {
		ex.missed = ex.missedValues(reply.items)
	}
	return err
}

// cleanUp removes the temporary copies over a new connection, even if ctx has ended.
func (ex *exporter) cleanUp(ctx context.Context) error {
	ex.close()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	c, err := open(ctx, ex.Redis)
	if err == nil {
		defer c.close()
		err = c.selectDatabase(ex.Redis)
		for _, j := range ex.jobs {
			err = cmp.Or(err, c.send("UNLINK", j.name+ex.suffix))
		}
		for names := range slices.Chunk(ex.values.names, keysAtOnce) {
			err = cmp.Or(err, c.send("UNLINK", argsOf(ex.stagedNames(names))))
		}
		err = cmp.Or(err, c.drain())
	}
	if err != nil {
		return fmt.Errorf("keys that end in %s may be left in Redis, and expire in a day: %w", ex.suffix, err)
	}
	return nil
}

func (ex *exporter) report(verb, end string) {
	for _, j := range ex.jobs {
		ex.printLine("%s %q (%v)", verb, j.name, j.metadata)
		if len(j.inspection.settings) > 0 {
			ex.printLine("  without %s", strings.Join(j.inspection.settings, ", "))
		}
	}
	if !ex.redis.atLeast(7, 0) {
		ex.printLine("Redis before 7.0 keeps no entries-added, entries-read or max-deleted-entry-id.")
	}
	if policy := ex.redis.info["maxmemory_policy"]; policy != "" && policy != "noeviction" && ex.redis.info["maxmemory"] != "0" {
		ex.printLine("At its maxmemory Redis evicts keys (%s), which can be these keys, or others to make room for them.", terminal.Line(policy))
	}
	if ex.redis.info["aof_enabled"] == "0" {
		ex.printLine("Redis has no append-only file, so keep Weir's data until its next snapshot.")
	}
	ex.printLine("%s", end)
}
