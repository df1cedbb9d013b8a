package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirmq/weir/cmd/internal/terminal"
	"github.com/weirmq/weir/core"
)

// examples is how many keys of each type are named.
const examples = 20

// rehearse reports what an import would do, and what it would leave behind.
func (im *importer) rehearse() error {
	if err := im.each("checking", im.checkSizes); err != nil {
		return err
	}
	var records int64
	for _, j := range im.jobs {
		switch records += j.head.records; {
		case j.err != nil:
			continue
		case im.gone[j]:
			im.say("would remove %q, which is gone from Redis", j.name)
			continue
		case im.ours(j.facts):
			im.say("would catch up %q (%v)", j.name, j.head)
		default:
			im.say("would copy %q (%v)", j.name, j.head)
		}
		if len(j.facts.settings) > 0 {
			im.say("  in Weir it has %s", strings.Join(j.facts.settings, ", "))
		}
	}
	refused := im.sayRefusals()
	im.sayLimits(records)
	if err := cmp.Or(im.retry(im.surveyKeys), im.retry(im.surveyDatabases), im.retry(im.surveyCommands)); err != nil {
		return err
	}
	if im.say("Nothing was changed."); refused > 0 {
		return fmt.Errorf("streams that would be refused: %d", refused)
	}
	return nil
}

// checkSizes reads a stream for an entry that Weir would refuse.
func (im *importer) checkSizes(p pair, j *job) error {
	reply, err := p.weir.do("CONFIG", "GET", "proto-max-bulk-len")
	if err != nil {
		return err
	}
	limit, count := reply.at(1).numberOr(0), im.counter()
	return p.redis.entries(j.name, core.ID{}, j.head.last).each(func(e *entry) error {
		if count(); limit > 0 && e.size > limit {
			return fmt.Errorf("entry %v has %d bytes, and max_entry_size is %d", e.id, e.size, limit)
		}
		return nil
	})
}

func (im *importer) surveyKeys() error {
	counts, names := map[string]int{}, map[string][]string{}
	err := im.redis.scan(func(keys []string) error {
		commands := make([][]any, len(keys))
		for i, key := range keys {
			commands[i] = []any{"TYPE", key}
		}
		kinds, err := im.redis.doAll(commands...)
		for i, kind := range kinds {
			if kind.text == "stream" || kind.text == "none" {
				continue
			} else if counts[kind.text]++; counts[kind.text] <= examples {
				names[kind.text] = append(names[kind.text], fmt.Sprintf("%.200q", keys[i]))
			}
		}
		return err
	})
	var lines []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		if slices.Sort(names[kind]); counts[kind] > examples {
			names[kind] = append(names[kind], "…")
		}
		lines = append(lines, fmt.Sprintf("%s: %d (%s)", terminal.Line(kind), counts[kind], strings.Join(names[kind], ", ")))
	}
	return im.sayList("Keys that are not streams, which Weir does not store", lines, err)
}

func (im *importer) surveyDatabases() error {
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
		im.say("Weir has only database 0, so clients must stop selecting database %d.", im.Redis.Database)
	}
	return im.sayList("Other databases, which Weir does not have", lines, err)
}

func (im *importer) surveyCommands() error {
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
	return im.sayList("Commands used since Redis's statistics were reset, which Weir does not serve", lines, cmp.Or(err, listErr))
}

func (r *run) sayList(title string, lines []string, err error) error {
	if err != nil {
		return err
	} else if len(lines) == 0 {
		r.say("%s: none.", title)
	} else {
		r.say("%s:\n  %s", title, strings.Join(lines, "\n  "))
	}
	return nil
}
