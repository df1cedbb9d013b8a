package migrate

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
)

// maxWorkers is how many streams are copied at once, so that they share Weir's syncs.
const maxWorkers = 8

// Options describes an import or export.
type Options struct {
	Redis, Weir Address
	// Match picks keys as in SCAN. Empty is all.
	Match string
	// DryRun only reports.
	DryRun bool
	// Source is the name under which an import knows Redis. Empty is its address.
	Source string
	// Finish ends the import, if every stream is verified.
	Finish bool
	// Values makes an import copy strings, hashes and sorted sets. It must be asked for, because Redis may also be a cache.
	Values bool
	// NoValues makes an export leave them out. It lets an import leave those of an earlier import as they are.
	NoValues bool
	// ReplaceValues lets an import replace or remove a value of which Weir may have the only copy.
	ReplaceValues bool
	// DropSettings lets an export leave behind the settings that Redis cannot hold.
	DropSettings bool
	// Out gets the report, in which names are quoted.
	Out io.Writer
	// Progress is told how many entries of a phase are done. Calls never overlap. Only the last call for a phase
	// has done == total.
	Progress func(phase string, done, total int64)
}

// job is one stream's part in a run.
type job struct {
	name       string
	metadata   metadata // of the source, as last read
	digest     string   // of the source, as last read
	imported   metadata // of Weir's copy, as an earlier import left it
	inspection inspection
	changing   bool  // clients changed the stream during the run
	repeated   bool  // an earlier attempt at this phase was cut off
	err        error // why it is refused or has failed
}

// run is what an import and an export share.
type run struct {
	*Options
	pair
	workers []pair // the first is pair
	jobs    []*job

	mu          sync.Mutex // guards the rest
	phase       string
	done, total int64
}

func start(ctx context.Context, opts *Options) (*run, error) {
	p, err := connect(ctx, opts)
	return &run{Options: opts, pair: p, workers: []pair{p}}, err
}

// addJobs adds a job for each stream, and opens the workers' connections.
func (r *run) addJobs(ctx context.Context, names []string) error {
	for _, name := range names {
		r.jobs = append(r.jobs, &job{name: name})
	}
	for len(r.workers) < min(maxWorkers, len(r.jobs)) {
		p, err := connect(ctx, r.Options)
		if err != nil {
			return err
		}
		r.workers = append(r.workers, p)
		if p.redis.info["run_id"] != r.redis.info["run_id"] {
			return fmt.Errorf("%s leads to more than one Redis, or has just restarted", r.redis.name)
		}
	}
	return nil
}

// streams returns the names of the streams on one side that match the run's pattern.
func (r *run) streams(side *server) (names []string, err error) {
	err = r.retry(func() error {
		names, err = side.streams(r.Match)
		return err
	})
	return names, err
}

// checkMatched refuses a pattern that matches nothing, since it is probably mistyped.
func (r *run) checkMatched(withValues, anyValue bool) error {
	if r.Match != "" && len(r.jobs) == 0 && !anyValue {
		return fmt.Errorf("no %s matches %q", copiedKinds(withValues), r.Match)
	}
	return nil
}

func copiedKinds(withValues bool) string {
	if withValues {
		return "stream or value"
	}
	return "stream"
}

func (r *run) close() {
	for _, p := range r.workers {
		p.close()
	}
}

// each calls work for every job that has not failed, and stores any error in the job. It returns an error only if
// a connection breaks. It reports progress unless phase is empty.
func (r *run) each(phase string, work func(pair, *job) error) error {
	r.phase, r.done, r.total = phase, 0, 0
	for _, j := range r.jobs {
		if j.err == nil && phase != "" {
			r.total += j.metadata.length
		}
	}
	var next atomic.Int64
	var wait sync.WaitGroup
	for _, p := range r.workers {
		wait.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(r.jobs)); i = next.Add(1) - 1 {
				if j := r.jobs[i]; j.err == nil {
					j.repeated = false
					j.err = p.retry(func() error {
						err := work(p, j)
						j.repeated = true
						return cmp.Or(err, p.redis.drain(), p.weir.drain())
					})
				}
				if p.broken() != nil {
					next.Store(int64(len(r.jobs)))
				}
			}
		})
	}
	wait.Wait()
	if r.total > 0 {
		r.Progress(r.phase, r.total, r.total)
	}
	for _, p := range r.workers {
		if err := p.broken(); err != nil {
			return err
		}
	}
	return nil
}

func (p pair) broken() error { return cmp.Or(p.redis.broken, p.weir.broken) }

// advance counts entries as done.
func (r *run) advance(n int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.done += n
	if r.total > 0 {
		r.Progress(r.phase, min(r.done, r.total-1), r.total)
	}
}

// counter returns a function that counts one entry as done. It takes the lock only once in 64 calls.
func (r *run) counter() func() {
	n := 0
	return func() {
		n++
		if n%64 == 0 {
			r.advance(64)
		}
	}
}

func (r *run) printLine(format string, args ...any) {
	_, _ = fmt.Fprintf(r.Out, format+"\n", args...) // the exit status tells the outcome
}

// printRefusals reports the jobs that have failed, and returns their number.
func (r *run) printRefusals() (n int) {
	for _, j := range r.jobs {
		if j.err != nil {
			r.printLine("refused %q: %v", j.name, j.err)
			n++
		}
	}
	return n
}
