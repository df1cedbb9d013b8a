package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirmq/weir/cmd/internal/terminal"
	"github.com/weirmq/weir/core"
)

const otherKeysTitle = "Keys of other types, which are not copied"

// dryRun reports what an import would do, and what it would leave behind.
func (im *importer) dryRun() error {
	if err := im.each("checking", im.checkSizes); err != nil {
		return err
	}
	var records int64
	for _, j := range im.jobs {
		records += j.metadata.records
		switch {
		case j.err != nil:
			continue
		case im.gone[j]:
			im.printLine("would remove %q, which is gone from Redis", j.name)
			continue
		case im.isOurImport(j.inspection):
			im.printLine("would catch up %q (%v)", j.name, j.metadata)
		default:
			im.printLine("would copy %q (%v)", j.name, j.metadata)
		}
		if len(j.inspection.settings) > 0 {
			im.printLine("  in Weir it has %s", strings.Join(j.inspection.settings, ", "))
		}
	}
	refused := im.printRefusals()
	if err := im.values.dryRun(); err != nil {
		return err
	}
	im.printCaveats(records)
	if err := cmp.Or(im.retry(im.reportOtherKeys), im.retry(im.reportOtherDatabases), im.retry(im.reportUnservedCommands)); err != nil {
		return err
	}
	im.values.printLeftOut()
	im.printLine("Nothing was changed.")
	return errors.Join(countError("streams that would be refused", refused),
		countError("values that would be refused", im.values.plan.refused.count), im.values.err)
}

// maxEntrySize returns Weir's limit, or 0 if it has none.
func (s *server) maxEntrySize() (int64, error) {
	reply, err := s.do("CONFIG", "GET", "proto-max-bulk-len")
	return reply.at(1).numberOr(0), err
}

// checkSizes returns an error if a stream has an entry that is too large for Weir.
func (im *importer) checkSizes(p pair, j *job) error {
	limit, err := p.weir.maxEntrySize()
	if err != nil {
		return err
	}
	count := im.counter()
	return p.redis.entries(j.name, core.ID{}, j.metadata.last).each(func(e *entry) error {
		count()
		if limit > 0 && e.size > limit {
			return fmt.Errorf("entry %v has %d bytes, and max_entry_size is %d", e.id, e.size, limit)
		}
		return nil
	})
}

// reportOtherKeys covers all keys, whatever the run's pattern.
func (im *importer) reportOtherKeys() error {
	var most int64
	if im.Values {
		most = 1
	}
	all, err := im.redis.takeInventory("", most)
	return im.printList(otherKeysTitle, all.otherLines(), err)
}

func (im *importer) reportOtherDatabases() error {
	databases, err := im.redis.section("keyspace")
	if err != nil {
		return err
	}
	delete(databases, fmt.Sprint("db", im.Redis.Database))
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(databases)) {
		keys, _, _ := strings.Cut(databases[name], ",")
		lines = append(lines, terminal.Line(name+": "+keys))
	}
	if im.Redis.Database != 0 {
		im.printLine("Weir has only database 0, so clients must stop selecting database %d.", im.Redis.Database)
	}
	return im.printList("Other databases, which Weir does not have", lines, err)
}

func (im *importer) reportUnservedCommands() error {
	stats, err := im.redis.section("commandstats")
	list, listErr := im.weir.do("COMMAND", "LIST")
	// Weir lists these two only to refuse them.
	served := slices.DeleteFunc(list.texts(), func(name string) bool { return name == "config|set" || name == "cluster" })
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(stats)) {
		calls, _, _ := strings.Cut(stats[key], ",")
		if name := strings.TrimPrefix(key, "cmdstat_"); !slices.Contains(served, name) && calls != "calls=0" {
			lines = append(lines, terminal.Line(strings.ReplaceAll(name, "|", " ")+": "+calls))
		}
	}
	return im.printList("Commands used since Redis's statistics were reset, which Weir does not serve", lines, cmp.Or(err, listErr))
}

func (r *run) printList(title string, lines []string, err error) error {
	if err != nil {
		return err
	} else if len(lines) == 0 {
		r.printLine("%s: none.", title)
	} else {
		r.printLine("%s:\n  %s", title, strings.Join(lines, "\n  "))
	}
	return nil
}
