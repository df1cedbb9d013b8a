package admin

import (
	"net/http"
	"testing"
)

func TestStreamActions(t *testing.T) {
	t.Parallel()
	c := start(t, plain+`streams: {fixed: {subjects: [fixed.>], retention: {max_entries: 9}, groups: {g: {ack_wait: 1s}}}}`)
	c.refused("PUT "+jobs+` {"subjects":["fixed.a"]}`, http.StatusConflict, codeOverlap)
	c.refused("PUT "+jobs+` {"subjects":["jobs.>"],"when_full":"refuse"}`, http.StatusBadRequest, codeBadRequest)
	c.refused("GET "+jobs, http.StatusNotFound, codeNoStream)
	c.expect("PUT "+jobs+` {"subjects":["jobs.>"],"max_entries":100}`, `{"created":true}`)
	c.expect("PUT "+jobs+` {"max_entries":1}`, `{"created":false}`)
	c.expect("PUT "+workers, `{"created":true}`)
	c.add("1-0", "2-0", "3-0", "4-0", "5-0", "6-0")
	c.expect("POST "+workers+`/fetch {"count":3}`, `{}`)
	c.expect("POST "+workers+`/ack {"ids":["1-0"]}`, `{"count":1}`)

	c.expect("PATCH "+jobs+` {"max_entries":2,"subjects":null,"dry_run":true}`, `{"removed":4,"unacked":3,"subjects":[],"configured":false}`)
	c.refused("PATCH "+jobs+` {"max_entries":2,"subjects":["a..b"]}`, http.StatusBadRequest, codeBadRequest)
	c.expect("GET "+jobs, `{"length":6,"subjects":["jobs.>"],"retention":{"max_entries":100}}`)
	c.expect("PATCH "+jobs+` {"max_entries":null,"subjects":["work.>"]}`, `{"removed":0,"subjects":["work.>"],"retention":{"max_entries":0}}`)

	for _, body := range []string{`{}`, `{"max_len":1,"before":"2-0"}`, `{"max_len":-1}`, `{"before":"soon"}`} {
		c.refused("POST "+jobs+"/trim "+body, http.StatusBadRequest, codeBadRequest)
	}
	c.expect("POST "+jobs+`/trim {"before":"beginning"}`, `{"removed":0,"through":null}`)
	c.expect("POST "+jobs+`/trim {"max_len":4,"dry_run":true}`, `{"removed":2,"unacked":1,"through":"2-0"}`)
	c.expect("POST "+jobs+`/trim {"before":"3-0"}`, `{"removed":2,"unacked":1,"through":"2-0"}`)

	c.expect("POST "+jobs+`/entries {"fields":{"n":"later"},"delay":"1h"}`, `{}`)
	c.expect("DELETE "+jobs+` {"dry_run":true}`, `{"removed":4,"unacked":4,"groups":1,"delayed":1,"configured":false}`)
	const purged = `{"removed":4,"unacked":4,"pending":2,"delayed":1,"through":"6-0","delayed_through":1}`
	c.expect("POST "+jobs+`/purge {"dry_run":true}`, purged)
	c.add("7-0")
	c.expect("POST "+jobs+`/purge {"through":"6-0","delayed_through":1}`, purged)
	c.expect("GET "+workers, `{"lag":1,"pending":0,"trimmed_unread":0}`)

	const fixed = "/api/v1/streams/fixed"
	c.refused("PATCH "+fixed+` {"subjects":[]}`, http.StatusBadRequest, codeBadRequest)
	c.expect("PATCH "+fixed+` {"max_entries":5}`, `{"configured":true}`)
	c.expect("PATCH "+fixed+`/groups/g/policy {"ack_wait":"2s"}`, `{"configured":true}`)
	c.expect("DELETE "+fixed+"/groups/g", `{"configured":true}`)
	c.expect("DELETE "+fixed, `{"configured":true}`)
}

func TestGroupActions(t *testing.T) {
	t.Parallel()
	c := start(t, plain)
	c.add("1-0", "2-0", "3-0", "4-0", "5-0", "6-0")
	c.refused("PUT "+workers+` {"dead_letter":"jobs"}`, http.StatusBadRequest, codeBadRequest)
	c.refused("PUT "+workers+` {"filter":["a..b"]}`, http.StatusBadRequest, codeBadRequest)
	c.expect("PUT "+workers+` {"start":"2-0","filter":["jobs"],"backoff":["1h"],"dead_letter":"dead"}`, `{"created":true}`)
	c.expect("PUT "+workers+` {"start":"end"}`, `{"created":false}`)
	c.expect("POST "+workers+`/fetch {"consumer":"ann","count":2}`, `{"entries":[{"id":"2-0"},{"id":"3-0"}]}`)
	c.expect("POST "+workers+`/nack {"consumer":"ann","ids":["2-0"]}`, `{"count":1}`)

	c.expect("POST "+workers+`/give-up {"ids":["1-0","2-0","5-0","9-0"],"reason":"poison"}`, `{"count":2,"not_found":["1-0","9-0"],"dead_letter":"dead"}`)
	c.expect("GET /api/v1/streams/dead/entries", `{"entries":[{"fields":{"n":"2-0","_reason":"poison"}},{"fields":{"n":"5-0","_deliveries":"0"}}]}`)
	c.expect("POST "+workers+`/skip {"ids":["6-0"]}`, `{"count":1,"not_found":[],"dead_letter":null}`)
	c.refused("POST "+workers+`/remove-consumer {"consumer":"bob"}`, http.StatusNotFound, codeNoConsumer)
	c.expect("POST "+workers+`/remove-consumer {"consumer":"ann"}`, `{"released":1}`)
	c.expect("POST "+workers+`/fetch {"consumer":"bob","count":9}`, `{"entries":[{"id":"3-0"},{"id":"4-0"}]}`)

	c.refused("POST "+workers+"/seek", http.StatusBadRequest, codeBadRequest)
	c.expect("POST "+workers+`/seek {"to":"end","dry_run":true}`, `{"cursor":"6-0","skipped":2,"replayed":0}`)
	c.expect("POST "+workers+`/seek {"to":"4-0","dry_run":true}`, `{"cursor":"3-0","skipped":0,"replayed":3}`)
	c.expect("POST "+workers+`/seek {"after":"3-0"}`, `{"cursor":"3-0","skipped":0,"replayed":3}`)
	c.expect("POST "+workers+`/fetch`, `{"entries":[{"id":"4-0","deliveries":1}]}`)
	c.expect("DELETE "+workers+` {"dry_run":true}`, `{"lag":2,"pending":2,"configured":false}`)
	c.refused("POST "+workers+`/seek {"after":"5-0"}`, http.StatusBadRequest, codeBadRequest)
	c.refused("POST "+workers+`/seek {"after":"5-0","max_skipped":2}`, http.StatusBadRequest, codeBadRequest)
	c.expect("POST "+workers+`/seek {"after":"4-0","max_skipped":2}`, `{"cursor":"4-0","skipped":2,"replayed":0}`)
	c.expect("POST "+workers+`/seek {"to":"beginning"}`, `{"cursor":"0-0","skipped":0,"replayed":4}`)
}

func TestSettingsOfNewStreamsAndGroupsNeedManage(t *testing.T) {
	t.Parallel()
	c := start(t, withUsers)
	c.as("writer").refused("PUT "+jobs+` {"max_entries":1}`, http.StatusForbidden, codeNoPerm)
	c.as("manager").refused("PATCH "+jobs+` {"subjects":["theirs.>"]}`, http.StatusForbidden, codeNoPerm)
	c.as("consumer").refused("PUT "+jobs+`/groups/new {"ack_wait":"1s"}`, http.StatusForbidden, codeNoPerm)
	c.as("consumer").refused("PUT "+jobs+`/groups/new {"filter":["a"]}`, http.StatusForbidden, codeNoPerm)
	c.as("manager").refused("PUT "+jobs+`/groups/new {"dead_letter":"secret"}`, http.StatusForbidden, codeNoPerm)
	c.as("manager").expect("PUT "+jobs+`/groups/new {"ack_wait":"1s"}`, `{"created":true}`)
}
