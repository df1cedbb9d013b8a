package clusteradmin

import "testing"

func TestAPauseOutlivesTheLeader(t *testing.T) {
	t.Parallel()
	const group = "/api/v1/streams/s/groups/g"
	c := prepare(t, "", "admin")
	c.StartAll()
	leader := c.Leader()
	follower := at(t, c.Others(leader)[0], "")
	follower.await("PUT "+group, `"created"`)
	follower.expect(`POST /api/v1/streams/s/entries {"id":"1-0","fields":{"n":1}}`, "200")
	follower.expect("POST "+group+"/pause", `"changed":true`)

	leader.Kill()
	follower.await("GET "+group, `"paused":true`)
	follower.expect("POST "+group+"/fetch", `"entries":[]`)
	follower.expect("POST "+group+"/resume", `"changed":true`)
	follower.expect("POST "+group+"/fetch", `"1-0"`)
}
