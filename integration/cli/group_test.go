package cli

import "testing"

func TestGroupCommands(t *testing.T) {
	shareBroker(t, map[string]func(incident){
		"create and edit": func(i incident) {
			const line = "group create made g --ack-wait 30s --backoff 1s,90s --max-deliveries 5 --dead-letter made-dead --start 2-0"
			i.Do("XADD", "made", "1", "n", "1")
			i.Do("XADD", "made", "2", "n", "2")
			i.refuses(line, "")
			i.sh(line).prints(`Created group g of stream made\.`)
			i.take("made", "ann", 10, "2-0")
			i.sh(line).fails("already exists", "weir group edit")
			i.sh("group create mistyped g").prints(`Created .*that stream too.*`)
			i.refuses("group edit made g --ack-wait 1m", "")
			i.sh("group edit made g --ack-wait 1m --dead-letter off").prints(`Changed .*\nPolicy: ack-wait 1m, backoff 1s,90s, max-deliveries 5`)
			i.Expect("WEIR.POLICY GET made g", `["ack_wait" :60000 "backoff" "1000,90000" "max_deliveries" :5 "dead_letter" "" "order_by" "" "max_pending" :0 "consumer_expiry" :0]`)
		},
		"delete": func(i incident) {
			i.fill("deleted", 3)
			i.take("deleted", "ann", 1, "1-0")
			i.refuses("group delete deleted g", "with 2 entries undelivered and 1 pending")
			i.sh("group delete deleted g --yes --json").prints(`{.*"lag":2\b.*}`)
			i.Expect("XINFO GROUPS deleted", "[]")
			i.Expect("XLEN deleted", ":3")
		},
		"pause": func(i incident) {
			i.fill("paused", 2)
			i.refuses("group pause paused g", "")
			i.take("paused", "ann", 1, "1-0")
			i.sh("group pause paused g").prints(`Now paused: .*`)
			i.sh("group pause paused g --yes").prints(`.* is already paused\.`)
			i.refuses("group resume paused g", "")
			i.take("paused", "ann", 1, "")
			i.as("viewer").sh("groups paused g").prints(`GROUP .* BACKLOG AGE PAUSED\ng 1-0 1 1 \S+ 0 1 \S+s yes\n.*Run: weir group resume paused g\n.*`)
			i.sh("groups paused g --json").prints(`{[^\n]*"findings":\[[^\n]*"code":"paused"[^\n]*\]}`)
			i.sh("group resume paused g --json").prints(`{.*"paused":false.*}`)
			i.take("paused", "ann", 1, "2-0")
		},
		"seek": func(i incident) {
			i.fill("sought", 4)
			i.refuses("group seek sought g --to 3-0", "skips 2 unacknowledged entries")
			i.sh("group seek sought g --to 3-0 --yes").prints(`Moved group g of stream sought to .*`)
			i.take("sought", "ann", 1, "3-0")
			i.answerAfter("group seek sought g --to end", func() { i.Do("XADD", "sought", "5", "n", "5") })
			i.take("sought", "ann", 10, "5-0")
			i.refuses("group seek sought g --to 1h", "delivers 5 entries again")
			i.sh("group seek sought g --to beginning --yes --json").prints(`{.*"replayed":5\b.*}`)
			i.take("sought", "ann", 2, "1-0 2-0")
			i.sh("group seek sought g --to yesterday").fails("--to", "an age such as 5m")
		},
		"give up and skip": func(i incident) {
			i.fill("settled", 5)
			i.Do("WEIR.POLICY", "SET", "settled", "g", "backoff", "1h", "dead_letter", "settled-dead")
			i.take("settled", "ann", 2, "1-0 2-0")
			i.Expect("WEIR.NACK settled g ann 2-0", ":1")
			i.run("__complete", "group", "skip", "settled", "g", "").prints(`1-0\n2-0\n:4`)
			i.refuses("group give-up settled g 1-0 2-0 3-0", "gives up 3 entries")
			i.sh("group give-up settled g 1-0 2-0 3 9-0 --reason broken --yes").prints(`Gave up 3 entries .* settled-dead\. .*: 9-0\.`)
			i.sh("find settled-dead _reason=broken").prints(`\S+ n=1 .*\n\S+ n=2 .*\n\S+ n=3 .*`)
			i.refuses("group skip settled g 4-0", "skips 1 entry")
			i.sh("group skip settled g 4-0 1-0 --yes --json").prints(`{"count":1,.*"not_found":\["1-0"\].*}`)
			i.take("settled", "bob", 10, "5-0")
			i.Expect("XLEN settled-dead", ":3")
			i.sh("group skip settled g 4-0").fails("no unsettled entry 4-0")
			i.sh("group skip settled g 5m").fails("weir group seek")
		},
		"remove a consumer": func(i incident) {
			i.fill("left", 2)
			i.take("left", "ann", 2, "1-0 2-0")
			i.run("__complete", "group", "remove-consumer", "left", "g", "").prints(`ann\n:4`)
			i.refuses("group remove-consumer left g ann", "go to the others: 2")
			i.sh("group remove-consumer left g ann --yes --json").prints(`{"released":2}`)
			i.take("left", "bob", 10, "1-0 2-0")
			i.sh("group remove-consumer left g ann").fails(`"ann"`)
		},
	})
}
