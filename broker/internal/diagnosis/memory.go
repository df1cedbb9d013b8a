package diagnosis

import "github.com/dustin/go-humanize"

// The keys under `limits` in broker.yaml at which Weir refuses writes.
const (
	ValueMemory = "max_value_memory"
	IndexMemory = "max_index_memory"
)

// refusingFor is how long a refusal counts as recent.
const refusingFor = minute

// Memory is the use of one limit on memory, in bytes.
type Memory struct {
	// Key is the limit's, in broker.yaml.
	Key         string
	Used, Limit int64
	// Refusals counts the requests that were refused at the limit since the broker began to serve. RefusedAt is about
	// when the latest was, or 0.
	Refusals, RefusedAt int64
}

var memoryTexts = map[string]struct{ users, next string }{
	ValueMemory: {"Strings, hashes and sorted sets", "Delete values or give them an expiry, or raise limits.max_value_memory and restart."},
	IndexMemory: {"The indexes by subject", "Purge streams or buckets with many subjects, or raise limits.max_index_memory and restart."},
}

// Memory applies the rules for a limit on memory.
func (r *Report) Memory(now int64, m Memory) {
	texts := memoryTexts[m.Key]
	f, used, limit := Finding{Name: m.Key, Count: m.Used, Next: texts.next}, humanize.IBytes(uint64(m.Used)), humanize.IBytes(uint64(m.Limit))
	if m.RefusedAt != 0 && now-m.RefusedAt < refusingFor {
		f.At = m.RefusedAt
		r.add(memoryFull, Critical, f, "%s take %s of their %s, and requests that need more are being refused: %s so far.",
			texts.users, used, limit, humanize.Comma(m.Refusals))
	} else if m.Limit > 0 && m.Used >= m.Limit/10*9 {
		r.add(memoryNearlyFull, Warning, f, "%s take %s of their %s. Requests that need more will be refused.", texts.users, used, limit)
	}
}
