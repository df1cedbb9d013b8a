package config

import (
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/config/internal/document"
	"github.com/weirmq/weir/config/internal/overlap"
	"github.com/weirmq/weir/internal/subject"
)

const (
	smallestEntryLimit = 1 << 10
	largestEntryLimit  = 256 << 20
	smallestMemory     = 1 << 10
	// A size below leastWithoutUnit that has no unit more likely means MiB than bytes.
	leastWithoutUnit = 1 << 16
)

// Validate checks that every setting is in range, that names are neither empty nor repeated, that subject filters are
// well formed, that no subject is captured by two streams, and that dead letters go round in no loop.
// Its error names settings by their keys in a file.
// [Parse] has done this already; a Config built in Go should start from [Default], since zero limits are refused.
func (c *Config) Validate() error {
	report := new(document.Report)
	validator{report: report}.check(c)
	return report.Err()
}

type validator struct {
	root   *document.Node // what the Config was decoded from; nil if it was built in Go
	report *document.Report
}

// describe shows a value as the file has it at n, or else as text.
func describe(n *document.Node, text string) string {
	if n.Kind == document.Null {
		return document.Quote(text)
	}
	return n.Describe()
}

func (v validator) expect(ok bool, expected, got string, keys ...string) {
	if !ok {
		n := v.root.At(keys...)
		v.report.Add(n, "expected %s, got %s", expected, describe(n, got))
	}
}

func (v validator) check(c *Config) {
	size, connections := c.Limits.MaxEntrySize, c.Limits.MaxConnections
	v.checkDataDir(c.DataDir)
	v.expect(c.SyncInterval == 0 || c.SyncInterval >= time.Millisecond, "always or a duration of at least 1ms",
		c.SyncInterval.String(), "sync")
	v.expect(smallestEntryLimit <= size && size <= largestEntryLimit, "a size from 1KiB to 256MiB",
		strconv.Itoa(size), "limits", "max_entry_size")
	v.expect(connections >= 1, "at least 1", strconv.Itoa(connections), "limits", "max_connections")
	v.expectSize(c.Limits.MaxClientMemory, 1<<20, "a size of at least 1MiB, such as 256MiB", "limits", "max_client_memory")
	v.expectSize(c.Limits.MaxValueMemory, 1<<20, "a size of at least 1MiB, such as 256MiB", "limits", "max_value_memory")
	v.expectSize(c.Limits.MaxIndexMemory, 1<<20, "a size of at least 1MiB, such as 1GiB", "limits", "max_index_memory")
	v.expectSize(c.Memory, smallestMemory, "a size of at least 1KiB, such as 128MiB", "memory")
	v.expectSize(c.Limits.MinFreeDisk, 0, "a size such as 256MiB", "limits", "min_free_disk")
	declared := v.root.At("streams").Children // in the order of c.Streams, if there is a file
	for i, stream := range c.Streams {
		node := nth(declared, i, v.root, "streams", stream.Name)
		validator{node, v.report}.checkRetention(stream.Retention)
		groups := node.At("groups").Children
		for j, group := range stream.Groups {
			validator{nth(groups, j, node, "groups", group.Name), v.report}.checkPolicy(group.Policy)
		}
	}
	v.checkDeadLetters(c.Streams)
	v.checkAdapters(c.Adapters)
	v.checkNames(c.Streams)
	v.checkSubjects(c.Streams)
	v.checkUsers(c.Users)
	v.checkCluster(c)
}

func (v validator) checkDataDir(dir string) {
	v.expect(strings.TrimSpace(dir) != "", "a folder such as ./data", dir, "data_dir")
}

// nth returns nodes[i] if the file has it, which saves a search. Otherwise it returns the node that keys lead to.
func nth(nodes []*document.Node, i int, parent *document.Node, keys ...string) *document.Node {
	if i < len(nodes) {
		return nodes[i]
	}
	return parent.At(keys...)
}

// expectSize checks a size, and refuses a small number with no unit, since the writer probably meant MiB.
func (v validator) expectSize(size, least int64, expected string, keys ...string) {
	got := strconv.FormatInt(size, 10)
	if size > 0 && size < leastWithoutUnit && strings.TrimSpace(v.root.At(keys...).Text) == got {
		v.expect(false, "a size with its unit, such as "+got+"MiB or "+got+"B", got, keys...)
	} else {
		v.expect(size >= least, expected, got, keys...)
	}
}

// checkRetention refuses a limit of 0 in a file, which could mean all or nothing. v's root is the stream.
func (v validator) checkRetention(r Retention) {
	at := func(key string) []string { return []string{"retention", key} }
	unset := func(zero bool, key string) bool { return zero && v.root.At(at(key)...).Kind == document.Null }
	const orNone = "; leave the key out for no limit"
	v.expect(r.MaxAge >= time.Millisecond || unset(r.MaxAge == 0, "max_age"), "at least 1ms"+orNone, r.MaxAge.String(), at("max_age")...)
	v.expect(r.MaxEntries > 0 || unset(r.MaxEntries == 0, "max_entries"), "at least 1"+orNone, strconv.FormatInt(r.MaxEntries, 10), at("max_entries")...)
	if !unset(r.MaxBytes == 0, "max_bytes") {
		v.expectSize(r.MaxBytes, 1, "a size above 0"+orNone, at("max_bytes")...)
	}
	v.expect(!r.RefuseWhenFull || r.MaxBytes != 0 || r.MaxEntries != 0, "max_bytes or max_entries beside it, to say when the stream is full",
		"refuse", at("when_full")...)
	v.expect(r.MaxPerSubject > 0 || unset(r.MaxPerSubject == 0, "max_per_subject"), "at least 1"+orNone, strconv.FormatInt(r.MaxPerSubject, 10),
		at("max_per_subject")...)
	v.expect(!r.RefusePerSubject || r.MaxPerSubject != 0, "max_per_subject beside it, to say when a subject is full", "true", at("refuse_per_subject")...)
}

func (v validator) checkAdapters(adapters []Adapter) {
	for i, adapter := range adapters {
		if adapter.Type != "" || v.report.Full() {
			continue
		}
		n := v.root.At("adapters", strconv.Itoa(i))
		if typ := n.Child(typeKey); typ != nil {
			v.report.Add(typ, "expected the name of an adapter, such as resp, got %s", typ.Describe())
		} else {
			v.report.Add(n, `an adapter needs the key "type", as in type: resp`)
		}
	}
}

func (v validator) checkNames(streams []Stream) {
	streamNames := make(map[string]bool, len(streams))
	for _, stream := range streams {
		v.checkName(stream.Name, streamNames, "streams", stream.Name)
		groupNames := make(map[string]bool)
		for _, group := range stream.Groups {
			v.checkName(group.Name, groupNames, "streams", stream.Name, "groups", group.Name)
		}
	}
}

func (v validator) checkName(name string, seen map[string]bool, keys ...string) {
	switch {
	case v.report.Full():
	case name == "":
		v.report.Add(v.root.At(keys...), "the name is empty")
	case seen[name]:
		v.report.Add(v.root.At(keys...), "the name is declared twice")
	}
	seen[name] = true
}

func (v validator) checkSubjects(streams []Stream) {
	locate := func(stream, position int) (n *document.Node, shown string) {
		n = v.root.At("streams", streams[stream].Name, "subjects", strconv.Itoa(position))
		return n, describe(n, streams[stream].Subjects[position])
	}

	var filters []overlap.Filter
	var positions []int // of each filter among its stream's subjects
	for i, stream := range streams {
		for position, filter := range stream.Subjects {
			if v.report.Full() {
				return
			}
			if err := subject.CheckFilter(filter); err != nil {
				n, shown := locate(i, position)
				v.report.Add(n, "expected a subject filter such as orders.>, got %s: %v", shown, err)
				continue
			}
			filters = append(filters, overlap.Filter{Text: filter, Owner: i})
			positions = append(positions, position)
		}
	}

	for _, pair := range overlap.Find(filters, document.MaxErrors+1) {
		other := filters[pair.Earlier].Owner
		_, earlier := locate(other, positions[pair.Earlier])
		n, later := locate(filters[pair.Later].Owner, positions[pair.Later])
		v.report.Add(n, "%s overlaps %s of stream %s; a subject can be captured by only one stream",
			later, earlier, document.Quote(streams[other].Name))
	}
}
