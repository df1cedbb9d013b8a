package console

import (
	"fmt"
)

// addLetters makes n more dead letters in a stream's own dead-letter stream.
func addLetters(w *weir, stream string, n int) {
	w.conn.Do("XGROUP", "CREATE", stream, "workers", "0", "MKSTREAM") // it may exist
	w.do("WEIR.POLICY", "SET", stream, "workers", "dead_letter", stream+"-dead")
	w.repeat(n, func(i string) []string { return []string{"XADD", stream, "*", "job", `{"n":` + i + `}`} })
	w.giveUp(stream, "workers", n, trace)
}

func testLetterList(w *weir, b *tab, user string) {
	addLetters(w, user, 2)
	b.visit("dead-letters/" + user + "-dead")
	b.sees("2 dead letters")
	b.until(`(document.querySelector("tbody button").focus(), true)`)
	addLetters(w, user, 28)
	b.until(pageText + `.includes("30 dead letters") && document.querySelectorAll("tbody tr").length === 25`)
	if user != "ops" {
		b.lacks("Redrive")
		return
	}
	b.looksRight("dead-letters")

	// Letters that arrive while an older page or the question is shown stay.
	b.press("Older")
	b.counts("tbody tr", 5)
	addLetters(w, user, 3)
	b.sees("33 dead letters Show new letters")
	b.press("Redrive all")
	b.sees("Redrive 30 dead letters?")
	addLetters(w, user, 1)
	b.looksRight("redrive")
	b.confirms("Redrive", "Done: 30 redriven, 0 skipped.")
	b.press("Show new letters")
	b.sees("4 dead letters")
	b.counts("tbody tr", 4)
}

// testLostAnswers loses one answer, after which Chromium repeats the request by itself, and then all of them.
func testLostAnswers(w *weir, b *tab, network *relay) {
	loses := func(answers int32, label, report string) {
		b.t.Helper()
		network.lose.Store(answers)
		b.confirms(label, report)
		if network.lose.Swap(0) == answers {
			b.t.Fatal("no answer was lost")
		}
	}
	for _, c := range []struct {
		lost   int32
		report string
	}{{1, "Done: 3 redriven"}, {100, "The outcome is unknown"}} {
		stream := fmt.Sprint("lost", c.lost)
		addLetters(w, stream, 3)
		b.visit("dead-letters/" + stream + "-dead")
		b.press("Redrive all")
		b.sees("Redrive 3 dead letters?")
		loses(c.lost, "Redrive", c.report)
		w.conn.Expect("XLEN "+stream+"-dead", ":0")
	}
	b.visit("streams/lost1")
	b.press("Purge")
	b.sees("Purge 3 entries")
	loses(1, "Purge", "Removed 3 entries.")
}

// accountsFor waits until a live tail has shown or marked n entries.
func (b *tab) accountsFor(n int) {
	b.t.Helper()
	b.until(fmt.Sprintf(`%s.match(/(\d+) seen(?:, (\d+) not shown)?/).slice(1).reduce((sum, n = 0) => sum + Number(n), 0) === %d`, pageText, n))
}

func testTailMarkers(w *weir, b *tab, stream string) {
	b.visit("streams/" + stream + "/tail")
	b.sees("Live 0 seen")
	w.do("XADD", stream, "9-0", "n", "old")
	b.sees("n old")

	b.press("Pause")
	w.do("DEL", stream)
	w.do("XADD", stream, "1-0", "n", "lower")
	w.do("XADD", stream, "2-0", "n", "deleted")
	w.do("XDEL", stream, "2-0")
	b.press("Resume")
	b.sees("1-0 n lower Gap 1 entry left the stream before the tail could show it. Gap The stream was deleted and created again. 9-0 n old")
	b.looksRight("tail")
}

func testTailOverRestart(w *weir, b *tab, yaml string) {
	b.visit("streams/restart/tail")
	b.sees("Live 0 seen")
	w.do("XADD", "restart", "0-1", "n", "before")
	b.sees("n before")
	w.Stop()
	b.sees("Disconnected from Weir.")
	b.press("Pause") // so that it reconnects after all 500
	w.start(yaml)
	w.do("AUTH", "ops", "ops-secret")
	w.repeat(500, func(i string) []string { return []string{"XADD", "restart", i + "-0", "n", i} })
	b.press("Resume")
	b.sees("Live 201 seen, 300 not shown", "301-0 n 301 Gap 300 entries after 0-1 came faster")
	b.lacks("Disconnected")
	b.press("List them")
	b.spans("301", "277")
}

// testSevenTabs opens more tails than the browser has connections, and then as many searches.
func testSevenTabs(w *weir, b *tab) {
	b.until(`window.tabs = Array.from({length: 7}, () => open("#/streams/log/tail", "", "width=400,height=300"))`)
	everyTab := func(route, text string) {
		b.t.Helper()
		b.until(fmt.Sprintf(`tabs.every((tab) => !%[1]q || (tab.location.hash = %[1]q))`, route))
		b.until(fmt.Sprintf(`tabs.every((tab) => tab.document.body.innerText.includes(%q) && tab.document.getElementById("offline").hidden)`, text))
	}
	everyTab("", "Waiting for new entries")
	w.do("XADD", "log", "*", "n", "for every tab")
	everyTab("", "for every tab")
	b.visit("streams/log/find?q=every")
	b.sees("1 match in 121 entries")
	everyTab("#/streams/log/find?q=every", "1 match in 121 entries")
}
