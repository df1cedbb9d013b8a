package migrate

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/weirmq/weir/internal/transfer"
)

// maxVerifyPasses bounds the passes that compare every entry of an unchanging stream. The first may find
// deletions, and the second must find nothing.
const maxVerifyPasses = 2

type importer struct {
	*run
	epoch, token string        // token identifies this run to Weir, and starts with Redis's epoch
	gone         map[*job]bool // the streams that Redis does not have
	names        []string      // of the streams in Redis
	values       *valueImporter
}

// Import makes Weir's streams and values equal to those in Redis. If it refuses one, it imports the rest and then
// returns an error.
func Import(ctx context.Context, opts Options) error {
	r, err := start(ctx, &opts)
	if err != nil {
		return err
	}
	defer r.close()
	opts.Source = cmp.Or(opts.Source, opts.Redis.String())
	im := &importer{run: r, gone: map[*job]bool{}}
	if err = r.retry(func() (err error) { im.epoch, err = r.redis.epoch(); return err }); err != nil {
		return err
	}
	im.token = im.epoch + rand.Text()
	if err = im.listStreams(ctx); err == nil {
		err = r.each("", im.plan)
	}
	if err == nil {
		im.values, err = im.newValueImporter()
	}
	if err != nil {
		return err
	}
	// Ignore streams that exist only in Weir and did not come from this source.
	r.jobs = slices.DeleteFunc(r.jobs, func(j *job) bool { return im.gone[j] && !im.isOurImport(j.inspection) })
	if err := r.checkMatched(opts.Values, im.values.any()); err != nil {
		return err
	} else if opts.Finish && len(r.jobs) == 0 && !im.values.any() {
		return fmt.Errorf("%s has no %s to finish; check its address and its database", opts.Redis, copiedKinds(opts.Values))
	} else if opts.DryRun {
		return im.dryRun()
	}
	if err = r.each("copying", im.copy); err == nil {
		err = r.each("verifying", im.verify)
	}
	if err == nil {
		err = im.values.copyAll()
	}
	if err == nil {
		err = r.each("", im.confirm)
	}
	if err != nil {
		return fmt.Errorf("%w; run the import again, and it goes on from here", cmp.Or(context.Cause(ctx), err))
	}
	return im.report()
}

func (im *importer) listStreams(ctx context.Context) (err error) {
	if im.names, err = im.streams(im.redis); err != nil {
		return err
	}
	here, err := im.streams(im.weir)
	if err == nil {
		err = im.addJobs(ctx, slices.Compact(slices.Sorted(slices.Values(slices.Concat(im.names, here)))))
	}
	for _, j := range im.jobs {
		if _, there := slices.BinarySearch(im.names, j.name); !there {
			im.gone[j] = true
		}
	}
	return err
}

func (im *importer) isOurImport(f inspection) bool {
	return transfer.State(f.state) == transfer.Importing && f.source == im.Source
}

// refusal returns why a stream cannot be imported, or nil.
func (im *importer) refusal(f inspection) error {
	const remedy = "; leave it out with --match, or DEL it in Weir to import it afresh"
	switch state := transfer.State(f.state); {
	case state == transfer.Free || im.isOurImport(f):
		return nil
	case state == transfer.Importing:
		return fmt.Errorf("it is being imported from %q; if that is this server, pass that as --source-name", f.source)
	case state == transfer.InUse:
		return errors.New("it has come into use in Weir since it was imported: written to, read by a group, finished, or left for 7 days" + remedy)
	case state == transfer.Attached:
		return errors.New("a consumer or bridge is connected to it in Weir, and would take entries before they are all there; stop that first")
	}
	return errors.New("Weir has a stream of that name, with data that was not imported" + remedy) //nolint:staticcheck // a name
}

func (im *importer) plan(p pair, j *job) (err error) {
	if kind, err := p.weir.do("TYPE", j.name); err != nil {
		return err
	} else if isValue(kind.text) {
		return errors.New("Weir has a string, hash or sorted set of that name; if that came from an import, run this again with --values, and otherwise DEL it") //nolint:staticcheck // a name
	}
	if j.inspection, err = p.weir.inspect(j.name); err != nil {
		return err
	}
	if !im.gone[j] {
		if j.metadata, err = p.redis.metadata(j.name); err == nil || p.redis.isGone(err) {
			err = im.refusal(j.inspection)
		}
	}
	if err != nil || !im.isOurImport(j.inspection) {
		return err
	}
	return im.checkSource(p, j)
}

func (im *importer) runPass(p pair, j *job, compareAll bool) (changes int, err error) {
	current := pass{pair: p, stream: j.name, token: im.token, compareAll: compareAll, count: im.counter()}
	if j.metadata, err = current.run(); err != nil {
		return 0, im.ignoreGone(p, j, err)
	}
	j.changing = j.changing || compareAll && j.digest != current.digest.String()
	j.digest = current.digest.String()
	return current.changes, nil
}

func (im *importer) ignoreGone(p pair, j *job, err error) error {
	if p.redis.isGone(err) {
		j.changing = true
		return nil
	}
	return err
}

func (im *importer) copy(p pair, j *job) error {
	if im.gone[j] {
		kind, err := p.redis.do("TYPE", j.name)
		if j.changing = kind.text == "stream"; err == nil && !j.changing {
			err = im.drop(p, j)
		}
		return err
	}
	_, err := p.weir.do("WEIR.IMPORT", j.name, im.token, "BEGIN", im.Source)
	if err == nil {
		_, err = im.runPass(p, j, false)
	}
	return err
}

// drop removes a stream that is gone from Redis, unless Redis may have lost it since the run began.
func (im *importer) drop(p pair, j *job) error {
	if err := p.redis.confirmEpoch(im.token, j.imported); err != nil {
		return err
	}
	return im.endImport(p, j, j.inspection.token, "DROP")
}

// endImport sends a step that ends a stream's import, unless an interrupted attempt has already done so.
func (im *importer) endImport(p pair, j *job, token, step string) error {
	if j.repeated {
		if f, err := p.weir.inspect(j.name); err != nil || !im.isOurImport(f) {
			return err
		}
	}
	_, err := p.weir.do("WEIR.IMPORT", j.name, token, step)
	return err
}

func (im *importer) verify(p pair, j *job) error {
	if im.gone[j] {
		return nil
	}
	for range maxVerifyPasses {
		if changes, err := im.runPass(p, j, true); err != nil || changes == 0 || j.changing {
			return err
		}
	}
	if err := im.confirm(p, j); err != nil || j.changing {
		return err
	}
	return errors.New("the copy still differs from the source, which does not seem to be changing")
}

// confirm looks for changes on either side since a stream was verified.
func (im *importer) confirm(p pair, j *job) error {
	if im.gone[j] {
		return nil
	}
	f, err := p.weir.inspect(j.name)
	if err = cmp.Or(err, im.refusal(f)); err != nil {
		return err
	} else if f.token != im.token {
		return errors.New("it was deleted in Weir meanwhile, or another import took it over")
	} else if j.changing {
		return nil
	}
	digest, err := p.redis.digest(j.name)
	j.changing = digest != j.digest
	return im.ignoreGone(p, j, err)
}

func (im *importer) report() error {
	names, err := im.streams(im.redis)
	if err != nil {
		return err
	}
	var verified, changing int
	var records int64
	for _, j := range im.jobs {
		records += j.metadata.records
		switch {
		case j.err != nil:
		case j.changing:
			im.printLine("copied %q (%v), but it was changing in Redis meanwhile", j.name, j.metadata)
			changing++
		case im.gone[j]:
			im.printLine("removed %q, which is gone from Redis", j.name)
		default:
			im.printLine("verified %q (%v)", j.name, j.metadata)
			verified++
		}
	}
	for _, name := range names {
		if _, known := slices.BinarySearch(im.names, name); !known {
			im.printLine("not copied %q, which was made in Redis meanwhile", name)
			changing++
		}
	}
	refused := im.printRefusals()
	im.printLine("Streams verified equal: %d, changing: %d, refused: %d.", verified, changing, refused)
	changingValues, refusedValues := im.values.report()
	im.printCaveats(records)
	switch changing += changingValues; {
	case im.Finish && (refused+refusedValues+changing > 0 || im.values.err != nil):
		return errors.Join(im.values.err, errors.New("the import was not finished, since not every stream and value is verified equal"))
	case refused+refusedValues > 0 || im.values.err != nil:
		return errors.Join(countError("streams refused", refused), countError("values refused", refusedValues), im.values.err)
	case changing > 0:
		im.printLine("Redis is still in use, so the copy is behind. Stop its clients, and run this again with --finish.")
	case im.Finish:
		return im.finish()
	case verified > 0:
		im.printLine("Each stream's policies and retention rest until --finish, its first write or group read in Weir, or 7 days.")
	}
	return nil
}

// countError returns nil for a count of 0.
func countError(what string, count int) error {
	if count == 0 {
		return nil
	}
	return fmt.Errorf("%s: %d", what, count)
}

func (im *importer) printCaveats(records int64) {
	if records > 0 {
		im.printLine("Redis cannot list its %d idempotency records, so Weir will not know a repeat of those appends.", records)
	}
	if im.redis.info["role"] == "slave" {
		im.printLine("%s is a replica, and may be behind its primary.", im.redis.name)
	}
}

func (im *importer) finish() error {
	err := im.each("", func(p pair, j *job) (err error) {
		if !im.gone[j] {
			err = im.endImport(p, j, im.token, "FINISH")
		}
		return err
	})
	if refused := im.printRefusals(); err != nil || refused > 0 {
		return fmt.Errorf("%w; every stream was verified equal, and those that are still marked lose the mark with their first use",
			cmp.Or(err, fmt.Errorf("streams not finished: %d", refused)))
	}
	if err := im.values.finish(); err != nil {
		return fmt.Errorf("%w; everything was verified equal, and %q in Weir is no longer needed", err, im.values.ledger.key)
	}
	im.printLine("The import is finished. Policies and retention act from now on.")
	return nil
}
