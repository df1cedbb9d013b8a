package integration

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	. "github.com/weirmq/weir/internal/testkit/accesstest"
	"github.com/weirmq/weir/internal/testkit/resptest"
)

// respRights has every command, by who may run it. The tables of MQTT, NATS and the admin
// API are in those adapters' tests.
var respRights = map[string][]string{
	Anybody: {"AUTH admin wrong", "HELLO 2 AUTH admin wrong", "QUIT", "RESET"},
	AllUsers: {
		"HELLO 3", "PING", "ECHO x", "SELECT 0", "TIME", "WAIT 0 0", "WAITAOF 0 0 0", "MULTI", "EXEC", "DISCARD", "UNWATCH", "INFO", "ROLE", "CONFIG GET save", "CONFIG SET a b",
		"CLUSTER INFO", "FUNCTION FLUSH", "CLIENT ID", "CLIENT SETNAME x", "CLIENT GETNAME", "CLIENT SETINFO LIB-NAME x", "CLIENT INFO",
		"CLIENT REPLY ON", "CLIENT TRACKING OFF", "CLIENT CACHING YES", "COMMAND", "COMMAND COUNT", "COMMAND LIST", "COMMAND INFO ping",
		"COMMAND DOCS ping", "COMMAND GETKEYS XLEN s", "UNSUBSCRIBE x", "PUNSUBSCRIBE x", "PUBSUB NUMPAT", "PUBSUB CHANNELS", "KEYS *", "SCAN 0", "DBSIZE",
		"SUNSUBSCRIBE x", "PUBSUB SHARDCHANNELS", "SLOWLOG GET", "SLOWLOG LEN", "SLOWLOG RESET", "LATENCY LATEST", "LATENCY HISTORY x",
		"LATENCY HISTOGRAM", "LATENCY RESET",
		"EVAL return 0", "EVAL_RO return 0", "EVALSHA x 0", "EVALSHA_RO x 0", "SCRIPT LOAD return", "SCRIPT EXISTS x", "SCRIPT KILL",
	},
	Describers: {
		"EXISTS s", "TYPE s", "TTL s", "PTTL s", "EXPIRETIME s", "PEXPIRETIME s", "WATCH s", "MEMORY USAGE s", "XLEN s", "XPENDING s g",
		"XINFO GROUPS s", "XINFO CONSUMERS s g", "WEIR.INFO s", "WEIR.POLICY GET s g", "WEIR.RETENTION GET s",
	},
	Readers: {
		"XRANGE s - +", "XREVRANGE s + -", "XINFO STREAM s", "XREAD STREAMS s 0", "XREAD BLOCK 1 STREAMS s $",
		"GET sv", "MGET sv", "STRLEN sv", "DIGEST sv", "GETRANGE sv 0 1", "SUBSTR sv 0 1",
		"HGET sh f", "HMGET sh f", "HGETALL sh", "HKEYS sh", "HVALS sh", "HLEN sh", "HEXISTS sh f", "HSTRLEN sh f", "HRANDFIELD sh", "HSCAN sh 0",
		"ZCARD sz", "ZCOUNT sz 0 1", "ZLEXCOUNT sz - +", "ZSCORE sz m", "ZMSCORE sz m", "ZRANK sz m", "ZREVRANK sz m", "ZRANDMEMBER sz", "ZSCAN sz 0",
		"ZRANGE sz 0 1", "ZREVRANGE sz 0 1", "ZRANGEBYSCORE sz 0 1", "ZREVRANGEBYSCORE sz 1 0", "ZRANGEBYLEX sz - +", "ZREVRANGEBYLEX sz + -",
	},
	Consumers: {
		"XREADGROUP GROUP g c STREAMS s >", "XREADGROUP GROUP g c STREAMS s 0", "XREADGROUP GROUP STREAMS other STREAMS s >", "XACK s g 1-0",
		"XNACK s g FAIL IDS 1 1-0", "XCLAIM s g c 0 1-0", "XAUTOCLAIM s g c 0 0", "XGROUP CREATE s new 0", "XGROUP CREATECONSUMER s g c",
		"WEIR.NACK s g c 1-0", "WEIR.EXTEND s g c 1-0", "WEIR.TERM s g c 1-0",
	},
	Writers: {
		"XADD s * f v", "WEIR.DELAY s 1h f v", "WEIR.CANCEL s 1-1",
		"SET sv 1", "SETNX sv 1", "SETEX sv 900 1", "PSETEX sv 900000 1", "MSET sv 1", "MSETNX sv 1", "MSETEX 1 sv 1", "APPEND sv 1", "SETRANGE sv 0 1", "DELEX sv",
		"HSET sh f 1", "HMSET sh f 1", "HSETNX sh f 1", "HDEL sh f",
		"ZADD sz 1 m", "ZREM sz m", "ZREMRANGEBYRANK sz 0 1", "ZREMRANGEBYSCORE sz 0 1", "ZREMRANGEBYLEX sz - +",
	},
	Managers: {
		"XADD s MAXLEN 5 * f v", "XTRIM s MAXLEN 9", "XDEL s 1-0", "XDELEX s IDS 1 1-0", "XACKDEL s g IDS 1 1-0", "XSETID s 1-0", "XCFGSET s IDMP-MAXSIZE 5",
		"XCLAIM s g c 0 1-0 LASTID 1-0", "XGROUP SETID s g 0", "XGROUP DESTROY s g", "XGROUP DELCONSUMER s g c", "WEIR.REDRIVE s", "WEIR.POLICY SET s g dead_letter s-dead",
		"WEIR.POLICY CLEAR s g", "WEIR.RETENTION SET s max_entries 9", "WEIR.RETENTION CLEAR s", "DEL s", "UNLINK s", "RENAME s s2", "RENAMENX s s3",
		"EXPIRE s 900", "PEXPIRE s 900000", "EXPIREAT s 9000000000", "PEXPIREAT s 9000000000000", "PERSIST s", "SET s 1",
		// These need read and write, which only this role has together.
		"GETSET sv 1", "GETDEL sv", "GETEX sv", "INCR sv", "DECR sv", "INCRBY sv 1", "DECRBY sv 1", "INCRBYFLOAT sv 1", "INCREX sv",
		"HINCRBY sh f 1", "HINCRBYFLOAT sh f 1", "HGETDEL sh FIELDS 1 f",
		"ZINCRBY sz 1 m", "ZPOPMIN sz", "ZPOPMAX sz", "ZMPOP 1 sz MIN", "BZPOPMIN sz 0.001", "BZPOPMAX sz 0.001", "BZMPOP 0.001 1 sz MIN",
	},
	Publishers:  {"PUBLISH s.a x", "SPUBLISH s.a x"},
	Subscribers: {"SUBSCRIBE s.a", "PUBSUB NUMSUB s.a", "SSUBSCRIBE s.a", "PUBSUB SHARDNUMSUB s.a"},
	// Each of these needs two rights that no other role has together.
	Admins: {
		"XADD s * f v _subject s.a", "WEIR.DELAY s 1h _subject other.a", "XREAD STREAMS s other 0 0", "EXISTS s other", "DEL other s", "RENAME s other",
		"RENAME other s", "WEIR.POLICY SET s g dead_letter other", "MSET sv 1 other-value 1", "MGET sv other", "ZMPOP 2 sz other MIN",
		"FLUSHALL", "FLUSHDB", "CLIENT LIST", "CLIENT KILL ID 999999", "CLIENT UNBLOCK 999999", "CONFIG RESETSTAT", "SCRIPT FLUSH",
		"WEIR.IMPORT s token FINISH", "WEIR.INSPECT STREAM s", "WEIR.INSPECT PENDING s g - 1",
	},
	"outsider subscriber": {"PSUBSCRIBE *"},
}

const guarded = bothListeners + "streams: {s: {subjects: [s.>], groups: {g: {}}}}" + Users

func (w *weir) dialAs(role string) *resptest.Conn {
	w.t.Helper()
	c := w.dial()
	if role != Stranger {
		c.Expect("AUTH "+role+" "+Password, "+OK")
	}
	return c
}

func TestRESPRights(t *testing.T) {
	t.Parallel()
	w := startWeir(t, guarded)
	admin := w.dialAs("admin")
	var all, names []string
	for _, name := range admin.Do("COMMAND", "LIST").Items {
		if parent, ok := strings.CutSuffix(name.Text, "|help"); ok {
			all = append(all, parent+" help")
		}
		names = append(names, name.Text)
	}
	try := func(command, allowed string) {
		Try(t, command, allowed, func(role string) bool {
			admin.Do("WEIR.POLICY", "CLEAR", "s", "g")
			reply := w.dialAs(role).Do(strings.Fields(command)...)
			return reply.Kind == '-' && strings.Contains(reply.Text, map[bool]string{true: "NOAUTH", false: "NOPERM"}[role == Stranger])
		})
	}
	for _, help := range all {
		try(help, AllUsers)
	}
	for allowed, commands := range respRights {
		for _, command := range commands {
			try(command, allowed)
		}
		all = append(all, commands...)
	}
	Complete(t, names, func(name string) bool {
		return slices.ContainsFunc(all, func(command string) bool {
			return strings.HasPrefix(strings.ToLower(command)+" ", strings.ReplaceAll(name, "|", " ")+" ")
		})
	})
}

var webSocketRights = map[string][]string{
	Anybody:    {`"auth","user":"admin","password":"wrong"`},
	AllUsers:   {`"ping"`, `"unsubscribe","sub":9`},
	Describers: {`"info",@`, `"policy",@,"group":"g"`, `"retention",@`},
	Readers:    {`"range",@`, `"subscribe",@`},
	Consumers: {
		`"subscribe",@,"group":"g"`, `"subscribe",@,"group":"new","create":"end"`, `"ack",@,"group":"g","ids":["1-0"]`,
		`"nack",@,"group":"g","ids":["1-0"],"consumer":"c"`, `"extend",@,"group":"g","ids":["1-0"],"consumer":"c"`, `"term",@,"group":"g","ids":["1-0"],"consumer":"c"`,
	},
	Writers: {`"publish",@,"fields":{"f":"v"}`, `"publish",@,"fields":{"f":"v"},"delay":"1h"`, `"cancel",@,"tickets":["1-1"]`},
	Managers: {
		`"redrive",@`, `"policy",@,"group":"g","set":{"max_pending":5}`, `"retention",@,"set":{"max_entries":50}`,
		`"policy",@,"group":"missing","set":{"max_pending":5}`, `"retention",@,"set":{"max_entries":"many"}`,
	},
	Admins: {
		`"publish",@,"entries":[{"fields":{"f":"v"}},{"fields":{"_subject":"s.a"}}]`, `"publish",@,"fields":{"_subject":"s.a"},"delay":"1h"`,
		`"policy",@,"group":"g","set":{"dead_letter":"other"}`,
	},
}

func TestWebSocketRights(t *testing.T) {
	t.Parallel()
	w := startWeir(t, guarded)
	ask := func(role, request string) (answer struct{ Op, Code, Message string }) {
		socket, _, err := websocket.DefaultDialer.DialContext(t.Context(), webSocketURL(w), nil)
		must(t, err)
		defer socket.Close()
		requests := []string{fmt.Sprintf(`"auth","user":%q,"password":%q`, role, Password), request}
		if role == Stranger {
			requests = requests[1:]
		}
		for _, request := range requests {
			must(t, socket.WriteMessage(websocket.TextMessage, []byte(`{"ref":0,"op":`+strings.Replace(request, "@", `"stream":"s"`, 1)+"}")))
		}
		for range requests {
			must(t, socket.ReadJSON(&answer))
		}
		return answer
	}
	var all []string
	for allowed, requests := range webSocketRights {
		for _, request := range requests {
			Try(t, request, allowed, func(role string) bool {
				return ask(role, request).Code == map[bool]string{true: "no_auth", false: "no_perm"}[role == Stranger]
			})
		}
		all = append(all, requests...)
	}
	_, ops, _ := strings.Cut(ask("admin", `"unknown"`).Message, "one of ")
	Complete(t, regexp.MustCompile(`\w+`).FindAllString(ops, -1), func(op string) bool {
		return slices.ContainsFunc(all, func(request string) bool { return strings.HasPrefix(request, `"`+op+`"`) })
	})
}

func TestListingsAndPatternsShowOnlyWhatAUserMayKnow(t *testing.T) {
	t.Parallel()
	w := startWeir(t, guarded)
	admin, writer, subscriber := w.dialAs("admin"), w.dialAs("writer"), w.dialAs("subscriber")
	admin.Expect("XADD other 1-0 f v", `"1-0"`)
	w.dialAs("outsider").Do("SUBSCRIBE", "other.a")
	for command, want := range map[string]string{"KEYS *": `["s"]`, "SCAN 0": `["0" ["s"]]`, "DBSIZE": ":1", "PUBSUB CHANNELS": "[]"} {
		writer.Expect(command, want)
	}
	subscriber.Do("PSUBSCRIBE", "*")
	admin.Do("PUBLISH", "other.a", "hidden")
	admin.Do("PUBLISH", "s.a", "shown")
	subscriber.ExpectNext(`["pmessage" "*" "s.a" "shown"]`)

	tracker := w.dialAs("outsider")
	tracker.Do("HELLO", "3")
	tracker.Expect("CLIENT TRACKING ON", "+OK")
	tracker.Do("XREAD", "COUNT", "x", "STREAMS", "s", "0")
	admin.Do("PUBLISH", "s.a", "more")
	tracker.Expect("PING", "+PONG")
	tracker.Do("SUBSCRIBE", "other.a")
	expectContains(t, tracker.Do("AUTH", "writer", Password).Text, "subscriptions")

	writer.Expect("MULTI", "+OK")
	writer.Expect("XADD s * f v", "+QUEUED")
	expectContains(t, writer.Do("DEL", "s").Text, "NOPERM")
	expectContains(t, writer.Do("EXEC").Text, "EXECABORT")
	writer.Expect("RESET", "+RESET")
	expectContains(t, writer.Do("DBSIZE").Text, "NOAUTH")
}

func TestRedriveSkipsAForgedOrigin(t *testing.T) {
	t.Parallel()
	w := startWeir(t, guarded)
	outsider := w.dialAs("outsider")
	admin, forge := w.dialAs("admin"), strings.Fields("XADD other * data forged _origin_stream s _origin_group g _origin_id 1-0 _deliveries 1 _reason term")
	expectContains(t, outsider.Do(forge...).Text, "NOPERM")
	admin.Do(forge...)
	moved := func(by *resptest.Conn) string { return by.Do("WEIR.REDRIVE", "other").Get("count").Text }
	expectEqual(t, "the letters moved to a group that did not send them", moved(admin), "0")
	admin.Expect("WEIR.POLICY SET s g dead_letter other", "+OK")
	expectEqual(t, "the letters moved without the right to their origin", moved(outsider), "0")
	expectEqual(t, "the letters moved", moved(admin), "1")
}
