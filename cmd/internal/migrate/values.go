package migrate

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"strconv"
	"time"

	"github.com/weirmq/weir/core"
)

const (
	// keysAtOnce is how many values share a round trip.
	keysAtOnce = 1000
	// firstPage is the elements to ask for until their size is known.
	firstPage = 32
	// expiryTolerance allows for the two servers' clocks, and for the time between reading one and the other.
	expiryTolerance = time.Second
	noKey           = "none"
)

// valueKinds has the types of values that Weir stores, by what TYPE calls them, with the commands for each.
var valueKinds = map[string]struct {
	typ                 core.KeyType
	length, read, write string
}{
	"string": {core.StringKey, "STRLEN", "GET", "SET"},
	"hash":   {core.HashKey, "HLEN", "HSCAN", "HSET"},
	"zset":   {core.SortedSetKey, "ZCARD", "ZSCAN", "ZADD"},
}

func isValue(kind string) bool { return valueKinds[kind].typ.IsValue() }

// summary describes a key on one server. It has no contents, so a value of any size takes the same memory.
type summary struct {
	name, kind string
	length     int64   // a string's bytes, or the number of elements
	expires    instant // 0: never

	// These come from reading it.
	sum          [2]uint64 // of the elements' hashes, so their order does not matter
	cost         int64     // towards max_value_memory
	largest      int64     // the bytes of its longest string, name or member
	fieldsExpire bool

	cursor string // of the next page, or "" after the last
	count  int    // the elements to ask for
}

func (v *summary) exists() bool { return isValue(v.kind) }

func (v *summary) sameContents(other *summary) bool {
	return v.kind == other.kind && v.sum == other.sum
}

func (v *summary) equal(other *summary) bool {
	return !v.exists() && !other.exists() || v.sameContents(other) && v.expires.equal(other.expires)
}

// expiring reports whether a value's time is up, or so nearly that another server may have removed it already.
func (v *summary) expiring() bool {
	return v.exists() && v.expires.at != 0 && v.expires.at <= time.Now().Add(expiryTolerance).UnixMilli()
}

// add counts a string, a field with its value, or a member with its score.
func (v *summary) add(name, text string) {
	size, encoded := len(name), append(binary.AppendUvarint(nil, uint64(len(name))), name...)
	if v.largest = max(v.largest, int64(size)); v.kind == "zset" {
		score, _ := strconv.ParseFloat(text, 64) // versions of Redis write a score in different ways
		if score != 0 {                          // and do not all keep the sign of zero
			encoded = binary.BigEndian.AppendUint64(encoded, math.Float64bits(score))
		}
	} else {
		size, encoded, v.largest = size+len(text), append(encoded, text...), max(v.largest, int64(len(text)))
	}
	hash := sha256.Sum256(encoded)
	v.sum[0] += binary.BigEndian.Uint64(hash[:])
	v.sum[1] += binary.BigEndian.Uint64(hash[8:])
	v.cost += core.ContentCost(valueKinds[v.kind].typ, size)
}

// pipeline sends commands together, and passes on each reply as it arrives. A command for a key that has changed its
// type meanwhile gets the zero value.
func (s *server) pipeline(commands [][]any, visit func(i int, reply value) error) error {
	err := s.drainAndCheck()
	if err != nil {
		return err
	}
	for _, args := range commands {
		s.write(args...)
	}
	for i := range commands {
		reply, failure := s.receive()
		if !s.isGone(failure) {
			err = cmp.Or(err, failure)
		}
		if err == nil {
			err = visit(i, reply)
		}
	}
	return err
}

// kinds returns the type of each key.
func (s *server) kinds(names []string) ([]string, error) {
	kinds, commands := make([]string, len(names)), make([][]any, len(names))
	for i, name := range names {
		commands[i] = []any{"TYPE", name}
	}
	return kinds, s.pipeline(commands, func(i int, reply value) error {
		kinds[i] = reply.text
		return nil
	})
}

// describe returns each key's type, and a value's length and expiry.
func (s *server) describe(names []string) ([]*summary, error) {
	kinds, err := s.kinds(names)
	if err != nil {
		return nil, err
	}
	all, absolute := make([]*summary, len(names)), s.atLeast(7, 0)
	var values []*summary
	var commands [][]any
	for i, name := range names {
		all[i] = &summary{name: name, kind: kinds[i]}
		if !all[i].exists() {
			continue
		}
		values, commands = append(values, all[i]), append(commands, []any{valueKinds[kinds[i]].length, name})
		if absolute {
			commands = append(commands, []any{"PEXPIRETIME", name})
		} else {
			commands = append(commands, []any{"PTTL", name})
		}
	}
	var now value
	if !absolute {
		if now, err = s.do("TIME"); err != nil {
			return nil, err
		}
	}
	return all, s.pipeline(commands, func(i int, reply value) error {
		switch v, n := values[i/2], reply.numberOr(0); {
		case i%2 == 0:
			v.length = n
		case n == -2:
			v.kind = noKey
		case n >= 0 && absolute:
			v.expires.at = n
		case n >= 0:
			v.expires = instant{millis(now) + n, clockTolerance}
		}
		return nil
	})
}

// reading says how to read values.
type reading struct {
	// longest is the most bytes of a string that is read, unless it is 0.
	longest int64
	// fieldExpiry asks whether the fields of hashes expire.
	fieldExpiry bool
	// visit, unless it is nil, gets each page of the value with that index. A string is one element without a name.
	visit func(i int, v *summary, elements []value) error
}

// survey reads keys in full, a page of each value in each round trip.
func (s *server) survey(names []string, how reading) ([]*summary, error) {
	all, err := s.describe(names)
	for _, v := range all {
		if v.kind == "string" && how.longest > 0 && v.length > how.longest {
			v.largest = v.length
		} else if v.exists() {
			v.cursor, v.count = "0", firstPage
		}
	}
	for more := true; more && err == nil; {
		more, err = s.readPages(all, how)
	}
	return all, err
}

// readPages reads the next page of each value that has one, and reports whether there was any.
func (s *server) readPages(all []*summary, how reading) (found bool, _ error) {
	var indexes []int
	var commands, questions [][]any
	var asked []*summary
	for i, v := range all {
		if v.cursor == "" {
			continue
		}
		command := []any{valueKinds[v.kind].read, v.name}
		if v.kind != "string" {
			command = append(command, v.cursor, "COUNT", v.count)
		}
		indexes, commands = append(indexes, i), append(commands, command)
	}
	err := s.pipeline(commands, func(i int, reply value) error {
		v := all[indexes[i]]
		elements := v.takePage(reply)
		if len(elements) > 0 && how.fieldExpiry && v.kind == "hash" && !v.fieldsExpire {
			var fields encodedArgs
			for n := 0; n < len(elements); n += 2 {
				fields.add(elements[n].text)
			}
			asked, questions = append(asked, v), append(questions, []any{"HPTTL", v.name, "FIELDS", fields.count, fields})
		}
		if len(elements) == 0 || how.visit == nil {
			return nil
		}
		return how.visit(indexes[i], v, elements)
	})
	if err == nil {
		err = s.pipeline(questions, func(i int, reply value) error {
			for _, ttl := range reply.items {
				asked[i].fieldsExpire = asked[i].fieldsExpire || ttl.numberOr(-1) >= 0
			}
			return nil
		})
	}
	return len(commands) > 0, err
}

// takePage adds a reply to the summary, and returns its elements. A value that turns out to be gone becomes noKey.
func (v *summary) takePage(reply value) (elements []value) {
	if v.cursor = reply.at(0).text; v.kind != "string" {
		elements = reply.at(1).items
		elements = elements[:len(elements)&^1]
	} else if reply.text != "" || v.length == 0 {
		elements = []value{{}, reply}
	}
	if v.cost == 0 && len(elements) > 0 {
		v.cost = core.KeyCost(valueKinds[v.kind].typ, len(v.name))
	}
	bytes := 1
	for i := 0; i < len(elements); i += 2 {
		v.add(elements[i].text, elements[i+1].text)
		bytes += len(elements[i].text) + len(elements[i+1].text)
	}
	v.count = max(min(4*v.count, pageItems, pageBytes*len(elements)/2/bytes), 1)
	if v.cursor == "0" {
		v.cursor = ""
	}
	if v.cursor == "" && v.cost == 0 {
		v.kind = noKey
	}
	return elements
}

// stageValues copies values to the temporary keys in staged, which expire after stagedTTL. It returns what it has
// read of each.
func stageValues(from, to *server, names, staged []string) ([]*summary, error) {
	if err := to.send("UNLINK", argsOf(staged)); err != nil { // an earlier attempt may have left them
		return nil, err
	}
	sources, err := from.survey(names, reading{visit: func(i int, v *summary, elements []value) (err error) {
		if v.kind == "string" {
			return to.send("SET", staged[i], elements[1].text, "EX", stagedTTL)
		}
		writes := newBatch(to.send, valueKinds[v.kind].write, staged[i])
		for n := 0; n < len(elements) && err == nil; n += 2 {
			if v.kind == "zset" {
				err = writes.add(elements[n+1].text, elements[n].text)
			} else {
				err = writes.add(elements[n].text, elements[n+1].text)
			}
		}
		return cmp.Or(err, writes.flush(), to.send("EXPIRE", staged[i], stagedTTL))
	}})
	return sources, cmp.Or(err, to.drain())
}

// expiryCommand returns the command that gives a key the expiry of v.
func (v *summary) expiryCommand(key string) []any {
	if v.expires.at == 0 {
		return []any{"PERSIST", key}
	}
	return []any{"PEXPIREAT", key, v.expires.at}
}

func argsOf(texts []string) (args encodedArgs) {
	for _, text := range texts {
		args.add(text)
	}
	return args
}
