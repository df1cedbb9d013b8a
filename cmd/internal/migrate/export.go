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
	// stagedFor is the expiry, in seconds, of an export's temporary copies, so that a killed export leaves none
	// behind.
	stagedFor = 24 * 60 * 60
	// cleanUpTime is how long a failed export may take to remove its temporary copies.
	cleanUpTime = 30 * time.Second
	// usualIdempotency is the default of both of a stream's idempotency settings.
	usualIdempotency = 100
)

var errChanging = errors.New("it changed in Weir meanwhile; stop its clients, and clear a retention or policy that is at work on it")

type exporter struct {
	*run
	suffix            string // of the keys that copies are made under
	nacks, idempotent bool   // Redis has XNACK; XCFGSET
	committing        bool   // the transaction that names the copies may have run
	began             int64  // by Redis's clock
}

// Export copies Weir's streams to keys that Redis does not have: all of them, or none.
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
	if err := ex.phase("", ex.check); err != nil {
		return fmt.Errorf("%w; nothing was exported", err)
	}
	if opts.DryRun {
		ex.report("would export", "Nothing was changed.")
		return nil
	}
	if err = ex.phase("copying", ex.stage); err == nil {
		err = ex.phase("verifying", ex.verify)
	}
	if err == nil {
		err = ex.phase("", ex.confirm)
	}
	if err != nil {
		err = fmt.Errorf("%w; nothing was exported", cmp.Or(context.Cause(ctx), err))
	} else if err = ex.commit(); err == nil {
		ex.report("exported", fmt.Sprintf("Streams exported and verified equal: %d.", len(ex.jobs)))
		return nil
	}
	return errors.Join(err, ex.cleanUp(ctx))
}

func (ex *exporter) prepare(ctx context.Context) error {
	switch redis := ex.redis; {
	case redis.info["role"] == "slave":
		return fmt.Errorf("%s is a read-only replica; name the primary", redis.name)
	case !redis.since(6, 2):
		return fmt.Errorf("%s is Redis %s, and an export needs 6.2 or later", redis.name, terminal.Line(redis.info["redis_version"]))
	}
	err := ex.retry(func() error {
		var errs [3]error
		var now value
		ex.nacks, errs[0] = ex.redis.serves("XNACK")
		ex.idempotent, errs[1] = ex.redis.serves("XCFGSET")
		now, errs[2] = ex.redis.do("TIME")
		ex.began = millis(now)
		return cmp.Or(errs[:]...)
	})
	names, listErr := ex.streams(ex.weir)
	if err = cmp.Or(err, listErr); err != nil {
		return err
	}
	return cmp.Or(ex.enlist(ctx, names), ex.matched())
}

// phase is like each, but the whole export fails if one stream does.
func (ex *exporter) phase(name string, work func(pair, *job) error) error {
	if err := ex.each(name, work); err != nil {
		return err
	} else if refused := ex.sayRefusals(); refused > 0 {
		return fmt.Errorf("streams refused: %d", refused)
	}
	return nil
}

// check gives every reason not to export a stream.
func (ex *exporter) check(p pair, j *job) (err error) {
	if j.facts, err = p.weir.inspect(j.name); err == nil {
		j.head, err = p.weir.head(j.name)
	}
	exists, existsErr := p.redis.do("EXISTS", j.name)
	if err = cmp.Or(err, existsErr); err != nil {
		return err
	}
	for _, g := range j.head.groups {
		if g.released > 0 && !ex.nacks {
			j.facts.data = append(j.facts.data, fmt.Sprintf("entries of group %.200q without an owner: %d", g.name, g.released))
		}
	}
	if !ex.idempotent && (j.head.seconds != usualIdempotency || j.head.keys != usualIdempotency) {
		j.facts.settings = append(j.facts.settings, "idempotency settings")
	}
	var reasons []string
	if exists.text != "0" {
		reasons = append(reasons, "Redis has a key of that name")
	}
	if len(j.facts.data) > 0 {
		reasons = append(reasons, "Redis cannot hold its "+strings.Join(j.facts.data, ", "))
	}
	if len(j.facts.settings) > 0 && !ex.DropSettings {
		reasons = append(reasons, "without --drop-settings it cannot leave behind "+strings.Join(j.facts.settings, ", "))
	}
	if len(reasons) > 0 {
		return errors.New(strings.Join(reasons, "; "))
	}
	return nil
}

// confirm makes sure that a stream is still as it was copied.
func (ex *exporter) confirm(p pair, j *job) error {
	digest, err := p.weir.digest(j.name)
	if p.weir.vanished(err) || err == nil && digest != j.digest {
		return errChanging
	} else if err != nil {
		return err
	}
	return ex.check(p, j)
}

// commit runs publish, and says what Redis has after a failure.
func (ex *exporter) commit() error {
	err := ex.retry(ex.publish)
	if err != nil && ex.committing {
		return fmt.Errorf("%w; look in Redis, which has either all the streams or none", err)
	} else if err != nil {
		return fmt.Errorf("%w; nothing was exported", err)
	}
	return nil
}

// published reports whether every copy has lost its own name and has its stream's.
func (ex *exporter) published() (bool, error) {
	for _, j := range ex.jobs {
		replies, err := ex.redis.doAll([]any{"EXISTS", j.name}, []any{"EXISTS", j.name + ex.suffix})
		if err != nil || replies[0].text != "1" || replies[1].text != "0" {
			return false, err
		}
	}
	return true, nil
}

// publish gives all the copies their names in one transaction.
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
	ex.redis.wake()
	ex.redis.watching = true
	for i := 0; i < len(ex.jobs) && err == nil; i++ {
		var replies []value
		j := ex.jobs[i]
		replies, err = ex.redis.doAll([]any{"WATCH", j.name, j.name + ex.suffix}, []any{"EXISTS", j.name}, []any{"EXISTS", j.name + ex.suffix})
		if err == nil && (replies[1].text != "0" || replies[2].text != "1") {
			err = fmt.Errorf("in Redis, %q was made or its copy was removed meanwhile", j.name)
		}
	}
	if err == nil {
		_, err = ex.redis.do("MULTI")
	}
	for _, j := range ex.jobs {
		if err == nil {
			err = cmp.Or(ex.redis.send("PERSIST", j.name+ex.suffix), ex.redis.send("RENAMENX", j.name+ex.suffix, j.name))
		}
		if err == nil && j.head.expires.at != 0 {
			err = ex.redis.send("PEXPIREAT", j.name, j.head.expires.at)
		}
	}
	if err = cmp.Or(err, ex.redis.drain()); err != nil {
		return err
	}
	again := ex.committing
	ex.committing = true
	reply, err := ex.redis.do("EXEC")
	if err == nil && len(reply.items) == 0 && len(ex.jobs) > 0 {
		ex.committing, err = again, errors.New("one of the keys was written to in Redis meanwhile")
	}
	return err
}

// cleanUp removes the copies over a new connection, even though ctx has ended.
func (ex *exporter) cleanUp(ctx context.Context) error {
	ex.close()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
	defer cancel()
	c, err := open(ctx, ex.Redis)
	if err == nil {
		defer c.close()
		err = c.selectDatabase(ex.Redis)
		for _, j := range ex.jobs {
			err = cmp.Or(err, c.send("UNLINK", j.name+ex.suffix))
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
		if ex.say("%s %q (%v)", verb, j.name, j.head); len(j.facts.settings) > 0 {
			ex.say("  without %s", strings.Join(j.facts.settings, ", "))
		}
	}
	if !ex.redis.since(7, 0) {
		ex.say("Redis before 7.0 keeps no entries-added, entries-read or max-deleted-entry-id.")
	}
	if policy := ex.redis.info["maxmemory_policy"]; policy != "" && policy != "noeviction" && ex.redis.info["maxmemory"] != "0" {
		ex.say("At its maxmemory Redis evicts keys (%s), which can be these streams, or others to make room for them.", terminal.Line(policy))
	}
	if ex.redis.info["aof_enabled"] == "0" {
		ex.say("Redis has no append-only file, so keep Weir's data until its next snapshot.")
	}
	ex.say("%s", end)
}
