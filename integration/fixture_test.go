package integration

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weirmq/weir/adapters/resp"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// A folder in testdata/formats is a data directory that some version left, and
// the replies that it gave. Once released, a folder never changes.
const formatsDir = "testdata/formats"

var newFormat = flag.String("format.write", "", "add a `folder` of this name to "+formatsDir)

// fixtureScript makes every kind of effect and of section that a client can.
// Each @ becomes a prefix, so that one run lies in the checkpoint and one in the log.
const fixtureScript = `
XADD @s 1-1 f one
XADD @s 2-1 f two g 2
XADD @s 3-1 f three
XADD @s 4-1 f four
XADD @s 5-1 f five
XADD @s 6-1 f six
XADD @s 7-1 f seven
XADD @s 8-1 f eight
XGROUP CREATE @s g 0
XGROUP CREATE @s late $ ENTRIESREAD 8
XGROUP CREATE @s gone 0
XGROUP DESTROY @s gone
XREADGROUP GROUP g ann COUNT 6 STREAMS @s >
XREADGROUP GROUP late idle STREAMS @s >
XACK @s g 2-1
XCLAIM @s g bob 0 3-1
XNACK @s g FAIL IDS 1 4-1
XGROUP CREATECONSUMER @s g cy
XGROUP DELCONSUMER @s g cy
XDEL @s 5-1
XTRIM @s MINID 2 DELREF
XSETID @s 9-9 ENTRIESADDED 20
XGROUP SETID @s late 3-1
XADD @old 1-1 f v
RENAME @old @renamed
PEXPIREAT @renamed 9000000000000
XADD @dropped 1-1 f v
DEL @dropped
XADD @once 9000000000000-0 f v
XCFGSET @once IDMP-DURATION 86400 IDMP-MAXSIZE 5
XADD @once IDMP producer key * f first
XADD @once IDMP producer key * f again
XGROUP CREATE @ruled g 0 MKSTREAM
WEIR.POLICY SET @ruled g backoff 3650d,1s max_deliveries 5 dead_letter @dead order_by k max_pending 9
WEIR.RETENTION SET @ruled max_entries 100 keep_unacked yes
XADD @dead 9000000000000-0 f first
WEIR.RETENTION SET @dead max_entries 2 when_full refuse
XADD @ruled 1-1 k a
XADD @ruled 2-1 k a
XADD @ruled 3-1 k a
XADD @ruled 4-1 k b
XADD @ruled 5-1 k c
XREADGROUP GROUP g ann STREAMS @ruled >
WEIR.TERM @ruled g ann 1-1
XREADGROUP GROUP g ann STREAMS @ruled >
WEIR.REDRIVE @dead
XDEL @ruled 1-1
WEIR.NACK @ruled g ann 4-1
XADD @dead * f second
WEIR.TERM @ruled g ann 5-1 REASON why
WEIR.DELAY @dead IDMP producer key 0 f waits-for-room
WEIR.DELAY @dead AT 2000000000000 f never
WEIR.CANCEL @dead 2000000000000-2
XGROUP CREATE @queue g 0 MKSTREAM
WEIR.POLICY SET @queue g max_pending 9
XADD @queue 1-1 f removed-while-pending
XREADGROUP GROUP g ann STREAMS @queue >
XADD @queue 2-1 f trimmed-unread
XADD @queue MAXLEN 1 3-1 f skipped
XGROUP SETID @queue g $
WEIR.RETENTION SET @queue drop_acked yes
XADD @queue 4-1 f abandoned
XADD @queue 5-1 f acknowledged-late
XREADGROUP GROUP g ann STREAMS @queue >
WEIR.TERM @queue g ann 4-1 5-1
XACK @queue g 5-1
SET @text old PXAT 9000000000000
APPEND @text -appended
SETRANGE @text 0 new
HSET @fields z 1 gone 2 a 3
HDEL @fields gone
RENAME @fields @hash
ZADD @set 0.1 a -inf b 7 gone
ZPOPMAX @set
PEXPIREAT @set 9000000000001
SET @removed v
DEL @removed
XADD @keyed 1-1 _subject a f indexed-later
WEIR.RETENTION SET @keyed max_per_subject 1
XADD @keyed 2-1 _subject b f kept
XADD @keyed 3-1 _subject a f replaces
XGROUP CREATE @keyed g 0
XADD @purged 1-1 f v
XGROUP CREATE @purged g 0
XREADGROUP GROUP g ann STREAMS @purged >
XADD @rewound 1-1 f pending
XADD @rewound 2-1 f held
XADD @rewound 3-1 f held-beyond-the-target
XADD @rewound 4-1 f skipped
XGROUP CREATE @rewound g 0
XGROUP CREATE @rewound paused 0
XREADGROUP GROUP g ann COUNT 1 STREAMS @rewound >`

// fixtureQuestions have replies that do not depend on the time. STATE is no
// command: it asks for an adapter's state.
const fixtureQuestions = `
XINFO STREAM @s FULL
XINFO STREAM @renamed FULL
PEXPIRETIME @renamed
EXISTS @old @dropped
XADD @once IDMP producer key * f later
XINFO STREAM @once FULL
XRANGE @pushed - +
XPENDING @pushed g
WEIR.POLICY GET @ruled g
WEIR.RETENTION GET @ruled
XPENDING @ruled g
XACK @ruled g 2-1
XREADGROUP GROUP g bob COUNT 1 STREAMS @ruled >
XACK @ruled g 1-1 4-1
XREADGROUP GROUP g bob STREAMS @ruled >
WEIR.INFO @ruled
WEIR.INFO @dead
WEIR.INFO @queue
XRANGE @queue - +
XPENDING @purged g
XPENDING @rewound g
XREADGROUP GROUP g bob STREAMS @rewound >
XREADGROUP GROUP paused bob STREAMS @rewound >
GET @text
PEXPIRETIME @text
HGETALL @hash
ZRANGE @set 0 -1 WITHSCORES
PEXPIRETIME @set
EXISTS @fields @removed flushed
XADD @keyed 9000000000000-9 _subject b f replaces
XRANGE @keyed - +
XREADGROUP GROUP g bob STREAMS @keyed >
STATE @kept
STATE @dropped`

func TestReleasedFormatsOpen(t *testing.T) {
	if *newFormat != "" {
		writeFixture(t, filepath.Join(formatsDir, *newFormat))
	}
	folders, err := os.ReadDir(formatsDir)
	if err != nil || len(folders) == 0 {
		t.Fatalf("%s has nothing: %v", formatsDir, err)
	}
	for _, folder := range folders {
		t.Run(folder.Name(), func(t *testing.T) {
			fixture := filepath.Join(formatsDir, folder.Name())
			want, err := os.ReadFile(filepath.Join(fixture, "replies.txt"))
			must(t, err)
			data := t.TempDir()
			must(t, os.CopyFS(data, os.DirFS(filepath.Join(fixture, "data"))))
			program{}.succeed(t, testserver.Weir(t), "verify", data)
			b := adaptertest.Start(t, fmt.Sprintf("%sdata_dir: %q", respOnly, data), resp.Type)
			if got := askBroker(t, b, regexp.MustCompile(`(?m)^\S.*`).FindAllString(string(want), -1)); withoutNewKeys(got) != withoutNewKeys(string(want)) {
				t.Fatalf("got:\n%s\nwant:\n%s", got, want)
			}
		})
	}
}

// withoutNewKeys leaves out of replies the settings that older versions did not have, while they are off.
func withoutNewKeys(replies string) string {
	return strings.ReplaceAll(replies, ` "max_per_subject" :0 "refuse_per_subject" :0`, "")
}

// askBroker returns each question, and its reply indented below it.
func askBroker(t *testing.T, b *adaptertest.Broker, questions []string) string {
	c := resptest.Dial(t, b.Addr())
	var text strings.Builder
	for _, question := range questions {
		var reply any
		if key, ok := strings.CutPrefix(question, "STATE "); ok {
			b.Must(func(tx *broker.Tx) error {
				value, found := tx.State(key)
				reply = fmt.Sprintf("%q %v", value, found)
				return nil
			})
		} else {
			reply = c.Do(strings.Fields(question)...)
		}
		fmt.Fprintf(&text, "%s\n  %s\n", question, reply)
	}
	return text.String()
}

func fixtureLines(script, prefix string) []string {
	return strings.Split(strings.ReplaceAll(strings.TrimSpace(script), "@", prefix), "\n")
}

// writeFixture takes its replies from the broker that wrote the data, not from
// one that has read it back.
func writeFixture(t *testing.T, fixture string) {
	must(t, os.MkdirAll(formatsDir, 0o750))
	must(t, os.Mkdir(fixture, 0o750))
	data := t.TempDir()
	b := adaptertest.Start(t, fmt.Sprintf("%sdata_dir: %q\nmemory: 64KiB", respOnly, data), resp.Type)
	c := resptest.Dial(t, b.Addr())
	c.Expect("SET flushed v", "+OK")
	c.Expect("FLUSHALL", "+OK") // only here, since it would remove the first run's keys
	playFixture(t, b, c, "saved:")
	c.Do("XADD", "filler", "MAXLEN", "0", "*", "f", strings.Repeat("x", 17<<10))
	testserver.Eventually(t, "a checkpoint", func() bool { return infoNumber(t, c, "checkpoints") > 0 })
	playFixture(t, b, c, "logged:")
	must(t, os.CopyFS(filepath.Join(fixture, "data"), os.DirFS(data))) // as a kill would leave it
	must(t, os.Remove(filepath.Join(fixture, "data", "LOCK")))
	replies := askBroker(t, b, append(fixtureLines(fixtureQuestions, "saved:"), fixtureLines(fixtureQuestions, "logged:")...))
	must(t, os.WriteFile(filepath.Join(fixture, "replies.txt"), []byte(replies), 0o600))
}

func playFixture(t *testing.T, b *adaptertest.Broker, c *resptest.Conn, prefix string) {
	for _, command := range fixtureLines(fixtureScript+"\nXADD @pushed 1-1 f v\nXGROUP CREATE @pushed g 0", prefix) {
		if reply := c.Do(strings.Fields(command)...); reply.Kind == '-' {
			t.Fatalf("%s: %s", command, reply)
		}
	}
	member, err := b.Join(t.Context(), broker.MemberOptions{Stream: prefix + "pushed", Group: "g", Consumer: "member", Window: 1})
	must(t, err)
	_, err = member.Next(t.Context())
	must(t, err)
	t.Cleanup(member.Close)
	b.Must(func(tx *broker.Tx) error {
		_, purging := tx.Purge(prefix+"purged", core.PurgeOptions{Through: core.MaxID()})
		_, skipping := tx.Skip(prefix+"rewound", "g", []core.ID{{Ms: 4, Seq: 1}}, false)
		_, seeking := tx.Seek(prefix+"rewound", "g", core.SeekOptions{After: core.ID{Ms: 2, Seq: 1}})
		_, pausing := tx.SetPaused(prefix+"rewound", "paused", true)
		must(t, errors.Join(purging, skipping, seeking, pausing, tx.SetState(prefix+"dropped", "value")))
		tx.DeleteState(prefix + "dropped")
		playLifetimes(t, tx, prefix+"keyed")
		must(t, tx.SetIdempotencySeconds(prefix+"once", 86399))
		return tx.SetState(prefix+"kept", "value")
	})
}

// playLifetimes makes the effects of an index by subject that no Redis command does.
func playLifetimes(t *testing.T, tx *broker.Tx, stream string) {
	const century = 100 * 365 * 24 * 60 * 60 * 1000
	must(t, tx.SetExpiryMarker(stream, []broker.Header{{Name: "Marker", Value: "1"}}, century))
	for i, ttl := range []int64{century, core.KeepForever} {
		opts := core.AppendOptions{Choice: core.GivenID, ID: core.ID{Ms: 4, Seq: uint64(i)}, Lifetime: core.Lifetime{TTL: ttl}}
		_, err := tx.Append(stream, [][]byte{[]byte(core.SubjectField), fmt.Append(nil, "ttl.", i)}, opts)
		must(t, err)
	}
	latest, err := tx.LastOfEach(stream, []string{"a", "ttl.*"}, 0)
	must(t, err)
	must(t, tx.StartAtLastOfEach(stream, "g", latest))
}

// openReleased serves a copy of a released data directory. With -format.write it first
// makes one that is missing, by calling write before a checkpoint and after it.
func openReleased(t *testing.T, dir, yaml string, write func(w *weir, name string)) *weir {
	if _, err := os.Stat(dir); os.IsNotExist(err) && *newFormat != "" {
		w := startWeir(t, yaml+"memory: 1MiB")
		write(w, "saved")
		redis := w.dial()
		testserver.Eventually(t, "a checkpoint", func() bool {
			redis.Do("XADD", "filler", "MAXLEN", "0", "*", "f", strings.Repeat("x", 4<<10))
			return infoNumber(t, redis, "checkpoints") > 0
		})
		write(w, "logged")
		w.Kill()
		must(t, os.CopyFS(dir, os.DirFS(filepath.Join(w.dir, "data"))))
		must(t, os.Remove(filepath.Join(dir, "LOCK")))
	}
	w := &weir{t: t, dir: folderWith(t, yaml)}
	must(t, os.CopyFS(filepath.Join(w.dir, "data"), os.DirFS(dir)))
	program{}.succeed(t, testserver.Weir(t), "verify", filepath.Join(w.dir, "data"))
	w.start()
	return w
}
