package migrate

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
)

// A value has no mark, as a stream has. So an import keeps a ledger in Weir: a hash with a record for each value that
// it has copied. It replaces or removes a value only while that is as its record says. A record is:
//
//	8 bytes  a hash of the value's type, contents and expiry
//	4 bytes  a hash of Redis's epoch when it was copied, without the count of evicted keys
//	4 bytes  a hash of the whole epoch

const (
	// importPrefix starts the names of ledgers and of temporary copies.
	importPrefix = "weir:import:"
	// ledgerTTL is how many seconds a ledger outlasts the latest import, as a stream's mark does.
	ledgerTTL = 7 * 24 * 60 * 60

	fingerprintSize = 8
	recordSize      = 16
)

func shortHash(text string, size int) string {
	hash := sha256.Sum256([]byte(text))
	return string(hash[:size])
}

func (v *summary) fingerprint() string {
	return shortHash(fmt.Sprint(v.kind, v.sum, v.expires.at), fingerprintSize)
}

// ledger is the records of the imports from one source.
type ledger struct {
	weir *server
	key  string
	// stamp ends the records of the present epoch.
	stamp string
	// volatile says that Redis evicts only keys that have an expiry.
	volatile bool
}

func newLedger(p pair, source, epoch string) ledger {
	withoutEvictions, _, _ := strings.Cut(epoch, "/")
	return ledger{
		weir: p.weir, key: importPrefix + "ledger:" + source, stamp: shortHash(withoutEvictions, 4) + shortHash(epoch, 4),
		volatile: strings.HasPrefix(p.redis.info["maxmemory_policy"], "volatile-"),
	}
}

func (l ledger) recordOf(v *summary) string { return v.fingerprint() + l.stamp }

// isCurrent reports whether Redis cannot have lost a value since its record was made.
func (l ledger) isCurrent(record string, v *summary) bool {
	if l.volatile && v.expires.at == 0 {
		return strings.HasPrefix(record, v.fingerprint()+l.stamp[:4])
	}
	return record == l.recordOf(v)
}

// names returns the names in the ledger that match a pattern.
func (l ledger) names(pattern string) (names []string, _ error) {
	for cursor := "0"; ; {
		reply, err := l.weir.do("HSCAN", l.key, cursor, "MATCH", cmp.Or(pattern, "*"), "COUNT", keysAtOnce)
		for i, items := 0, reply.at(1).items; i < len(items); i += 2 {
			names = append(names, items[i].text)
		}
		if cursor = reply.at(0).text; err != nil || cursor == "0" {
			return names, err
		}
	}
}

// update returns the commands that store records, which are given after their names, and remove others.
func (l ledger) update(records encodedArgs, forgotten []string) (commands [][]any) {
	if len(forgotten) > 0 {
		commands = append(commands, []any{"HDEL", l.key, argsOf(forgotten)})
	}
	if records.count > 0 {
		commands = append(commands, []any{"HSET", l.key, records})
	}
	return append(commands, []any{"EXPIRE", l.key, ledgerTTL})
}
