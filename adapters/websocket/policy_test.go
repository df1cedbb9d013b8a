package websocket

import (
	"fmt"
	"strings"
	"testing"
	"time"

	gorilla "github.com/gorilla/websocket"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// set changes the policy of "billing".
func (c caller) set(keys string) caller {
	c.t.Helper()
	if r := c.ask(`{"op":"policy","ref":0,"stream":"orders","group":"billing","set":{` + keys + `}}`); r.Op != "ok" {
		c.t.Fatalf("got %+v", r)
	}
	return c
}

func onHeld(op, keys string) string {
	return fmt.Sprintf(`{"op":%q,"ref":2,"stream":"orders","group":"billing",%s}`, op, keys)
}

func TestSettings(t *testing.T) {
	c := start(t).dial()
	policy := func(set string) string {
		return `{"op":"policy","ref":1,"stream":"orders","group":"billing","set":` + set + `}`
	}
	c.call(policy(`{"ack_wait":"30s","backoff":[1000,"1m"],"max_deliveries":3,"dead_letter":"dead","order_by":"k"}`),
		`{"op":"ok","ref":1,"policy":{"ack_wait":30000,"backoff":[1000,60000],"consumer_expiry":0,"dead_letter":"dead","max_deliveries":3,"max_pending":0,"order_by":"k"}}`)
	for set, cause := range map[string]string{
		`{"max_pending":1,"ack_wait":-1}`: "not negative", `{"dead_letter":"orders"}`: "loop", `{"ackwait":1}`: "unknown key", `[]`: "an object",
		`{"ack_wait":[1]}`: "must be a string", `{"backoff":[{}]}`: "a duration", `{"max_pending":1,"max_pending":2}`: "twice", `{"max_pending":1.5}`: "whole number",
	} {
		if r := c.ask(policy(set)); r.Code != codeBadRequest || !strings.Contains(r.Message, cause) {
			t.Errorf("%s: got %+v", set, r)
		}
	}
	c.call(policy(`{"backoff":[],"order_by":null,"dead_letter":""}`),
		`{"op":"ok","ref":1,"policy":{"ack_wait":30000,"backoff":[],"consumer_expiry":0,"dead_letter":"","max_deliveries":3,"max_pending":0,"order_by":""}}`)
	c.call(`{"op":"retention","ref":2,"stream":"orders","set":{"max_age":"7d","max_bytes":"1MiB","when_full":"refuse","keep_unacked":true}}`,
		`{"op":"ok","ref":2,"retention":{"drop_acked":false,"keep_unacked":true,"max_age":604800000,"max_bytes":1048576,"max_entries":0,"max_per_subject":0,"refuse_per_subject":false,"when_full":"refuse"}}`)
	c.call(`{"op":"retention","ref":3,"stream":"none"}`, `{"op":"error","ref":3,"code":"no_stream","message":"there is no stream \"none\""}`)
	c.call(`{"op":"ping","ref":4}`, `{"op":"ok","ref":4}`)
}

func TestNackExtendTermAndRedrive(t *testing.T) {
	s := start(t)
	s.add(1, 2, 3)
	c, other := s.dial().set(`"dead_letter":"dead","backoff":"1h"`).join("ann", 3), s.dial()
	c.expect(entries(1, 1, 1, 2, 3))
	other.call(onHeld("nack", `"ids":["1-0"]`), `{"op":"ok","ref":2,"count":0,"not_held":["1-0"]}`)
	other.call(onHeld("extend", `"ids":["9-0","1-0"],"consumer":"ann"`), `{"op":"ok","ref":2,"count":1,"not_held":["9-0"]}`)
	c.call(onHeld("nack", `"ids":["1-0"]`), `{"op":"ok","ref":2,"count":1,"not_held":[]}`)
	c.call(onHeld("extend", `"ids":["1-0"]`), `{"op":"ok","ref":2,"count":0,"not_held":["1-0"]}`)
	c.call(onHeld("nack", `"ids":["2-0"],"delay":1`), `{"op":"ok","ref":2,"count":1,"not_held":[]}`)
	c.expect(entries(1, 2, 2))
	c.call(onHeld("term", `"ids":["3-0"],"reason":"no such sku"`), `{"op":"ok","ref":2,"count":1,"not_held":[]}`)
	c.call(`{"op":"info","ref":3,"stream":"orders"}`,
		`{"op":"ok","ref":3,"delayed":0,"groups":[{"name":"billing","lag":0,"held":0,"pending":2,"due":0,"waiting":1,"given_up":0}],"length":3}`)

	letter := other.ask(`{"op":"range","ref":4,"stream":"dead"}`).Entries[0]
	if got := string(letter.Fields); got != `{"n":"3","_origin_stream":"orders","_origin_group":"billing","_origin_id":"3-0","_deliveries":"1","_reason":"no such sku"}` {
		t.Fatal(got)
	}
	other.call(`{"op":"redrive","ref":5,"stream":"dead"}`, `{"op":"ok","ref":5,"count":1,"skipped":0}`)
	c.expect(entries(1, 1, 3))
}

func TestEntryThatTimesOutGoesToTheOtherMember(t *testing.T) {
	s := start(t)
	s.add(1)
	slow := s.dial().join("slow", 10)
	slow.expect(entries(1, 1, 1))
	other := s.dial().join("other", 10)
	s.dial().set(`"ack_wait":200,"max_deliveries":2`)
	other.expect(entries(1, 2, 1))
	slow.call(onHeld("extend", `"ids":["1-0"]`), `{"op":"ok","ref":2,"count":0,"not_held":["1-0"]}`)
}

func TestOnlyALostMemberSpendsADelivery(t *testing.T) {
	testserver.SkipIfShort(t)
	s := start(t)
	s.add(1)
	s.dial().set(`"max_deliveries":1,"dead_letter":"dead"`)
	closeWith := func(code int) func(caller) {
		return func(c caller) { must(t, c.WriteMessage(gorilla.CloseMessage, gorilla.FormatCloseMessage(code, ""))) }
	}
	for i, leave := range []func(caller){
		func(c caller) { c.call(`{"op":"unsubscribe","ref":2,"sub":1}`, `{"op":"ok","ref":2}`) },
		closeWith(gorilla.CloseNormalClosure), closeWith(gorilla.CloseGoingAway), closeWith(gorilla.CloseNoStatusReceived),
		func(caller) { s.Restart() },
		func(c caller) { must(t, c.Close()) },
	} {
		c := s.dial().join(fmt.Sprint("member", i), 1)
		c.expect(entries(1, 1, 1))
		leave(c)
	}
	s.Until("dead", func(tx *broker.Tx) bool {
		info, _ := tx.Stream("dead")
		return info.Len == 1
	})
}

func TestIdempotentAndDelayedPublish(t *testing.T) {
	testserver.SkipIfShort(t)
	s := start(t)
	c := s.dial()
	publish := func(keys string) string {
		return `{"op":"publish","ref":1,"stream":"orders","fields":{"n":"1"},` + keys + `}`
	}
	for _, keys := range []string{`"producer":"p","key":"k"`, `"producer":"p"`, `"producer":"p","key":"later","delay":"1h"`} {
		c.send(publish(keys))
		first := c.text()
		s.Restart()
		c = s.dial()
		c.call(publish(keys), first)
	}
	at := time.Now().Add(time.Hour).UnixMilli()
	c.call(publish(fmt.Sprint(`"at":`, at)), fmt.Sprintf(`{"op":"ok","ref":1,"ticket":"%d-2"}`, at))
	c.call(fmt.Sprintf(`{"op":"cancel","ref":2,"stream":"orders","tickets":["%d-2","1-1"]}`, at), `{"op":"ok","ref":2,"count":1}`)
	c.call(`{"op":"info","ref":3,"stream":"orders"}`,
		`{"op":"ok","ref":3,"delayed":1,"groups":[{"name":"billing","lag":2,"held":0,"pending":0,"due":0,"waiting":0,"given_up":0}],"length":2}`)
	c.ask(publish(`"delay":1`))
	s.untilLen(3)
	for keys, cause := range map[string]string{
		`"key":"k"`: `needs "producer"`, `"producer":""`: "empty", `"delay":-1`: "milliseconds", `"delay":"soon"`: "a duration", `"at":"noon"`: "Unix time",
		`"delay":1,"at":1`: "not both", `"delay":1,"id":"5"`: `without "id"`, `"delay":"4000d"`: "3650 days",
	} {
		if r := c.ask(publish(keys)); r.Code != codeBadRequest || !strings.Contains(r.Message, cause) {
			t.Errorf("%s: got %+v", keys, r)
		}
	}
}
