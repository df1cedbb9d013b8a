package cli

import "testing"

func TestStreamCommands(t *testing.T) {
	shareBroker(t, map[string]func(incident){
		"create": func(i incident) {
			const line = "stream create made --subjects made.>,also.* --max-age 7d --max-bytes 1MiB --keep-unacked"
			i.refuses(line, "")
			i.sh("stream create made --max-age 7").fails("--max-age", "needs a unit")
			i.sh("stream create made --max-bytes lots").fails("max_bytes", "expected a size")
			i.Expect("EXISTS made", ":0")
			i.sh(line + " --yes --json").prints(`{"created":true}`)
			i.Do("PUBLISH", "also.this", "hello")
			i.Expect("XLEN made", ":1")
			i.sh("stream create made").prints(`Nothing was changed: stream made already exists\.`)
			i.sh("stream create made --max-age 1s").fails("already exists", "weir stream edit")
			i.sh("stream edit made --max-age off --keep-unacked false --drop-acked").prints(`Changed stream made\.\nSubjects: \S+, \S+\nRetention: max-bytes 1\.0MiB, drop-acked`)
			i.sh("stream edit made --subjects off").prints(`.*Subjects: none\nRetention: max-bytes 1\.0MiB, drop-acked`)
			i.Expect("WEIR.RETENTION GET made", `["max_age" :0 "max_bytes" :1048576 "max_entries" :0 "when_full" "drop-oldest" "keep_unacked" :0 "drop_acked" :1 "max_per_subject" :0 "refuse_per_subject" :0]`)
			i.sh("stream edit made").fails("no setting")
		},
		"edit": func(i incident) {
			i.fill("edited", 5)
			i.refuses("stream edit edited --max-entries 2", "removes 3 entries (3 not yet acknowledged")
			i.pipe("y\n", "stream", "edit", "edited", "--max-entries", "2").prints(`Changed stream edited\. That removes 3 entries.*max-entries 2`)
			i.Expect("XLEN edited", ":2")
		},
		"trim": func(i incident) {
			i.fill("trimmed", 6)
			i.refuses("stream trim trimmed --max-len 4", "removes 2 entries")
			i.sh("stream trim trimmed").fails("max-len", "before")
			i.pipe("no\n", "stream", "trim", "trimmed", "--max-len", "0").fails("nothing was changed")
			i.answerAfter("stream trim trimmed --max-len 4", func() { i.Do("XADD", "trimmed", "7", "n", "7") })
			i.Expect("XLEN trimmed", ":5")
			i.sh("stream trim trimmed --before 1h").prints(`Removed 0 entries from stream trimmed\.`)
			i.sh("stream trim trimmed --before 7-0 --yes --json").prints(`{.*"removed":4\b.*}`)
			i.Expect("XRANGE trimmed - +", `[["7-0" ["n" "7"]]]`)
		},
		"purge": func(i incident) {
			i.fill("purged", 3)
			i.take("purged", "ann", 2, "1-0 2-0")
			i.refuses("stream purge purged", "removes 3 entries")
			i.answerAfter("stream purge purged", func() {
				i.Do("XADD", "purged", "4", "n", "4")
				i.Do("WEIR.DELAY", "purged", "1h", "n", "later")
			})
			i.Expect("XPENDING purged g - + 10", "[]")
			i.take("purged", "ann", 10, "4-0")
			i.sh("stream purge purged --yes").prints(`Removed 1 entry .*pending lists: 1\. Delayed entries cancelled: 1\.`)
			i.answerAfter("stream purge purged", func() { i.Do("XADD", "purged", "5", "n", "5") })
			i.take("purged", "ann", 10, "5-0")
		},
		"delete": func(i incident) {
			i.fill("deleted", 3)
			i.refuses("stream delete deleted", "deletes stream deleted, with 3 entries")
			i.sh("stream delete deleted -y").prints(`Deleted stream deleted, with 3 entries .*and 1 group\.`)
			i.Expect("EXISTS deleted", ":0")
			i.sh("stream delete deleted").fails("there is no stream")
			i.sh("stream remove deleted").fails("unknown command")
		},
	})
}
