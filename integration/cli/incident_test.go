package cli

import (
	"bufio"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/resptest"
)

const operators = `users:
  - {name: root, password: secret, admin: true}
  - {name: viewer, password: secret, streams: {read: ["*"]}}
  - {name: guest, password: secret, streams: {read: [quiet]}}
  - {name: watcher, password: secret, monitor: true}
`

// incident is a shell and a RESP connection, both logged in as an admin.
type incident struct {
	*weir
	*resptest.Conn
}

// newIncident may be called by several tests for one broker that has the operators.
func newIncident(t *testing.T, shared *weir) incident {
	w := &weir{&shell{T: t, dir: shared.dir, env: shared.env}, shared.server}
	w.shell = w.as("root")
	i := incident{w, w.dial()}
	i.Expect("AUTH root secret", "+OK")
	return i
}

func (s *shell) as(user string) *shell { return s.with("WEIR_USER="+user, "WEIR_PASSWORD=secret") }

// sh runs a command line, split at spaces.
func (s *shell) sh(line string) result { return s.run(strings.Fields(line)...) }

// fill adds the entries 1-0 to n-0, and the group g.
func (i incident) fill(stream string, n int) {
	for id := range n {
		i.Send("XADD", stream, strconv.Itoa(id+1), "n", strconv.Itoa(id+1))
	}
	for range n {
		i.Receive()
	}
	i.Expect("XGROUP CREATE "+stream+" g 0", "+OK")
}

// take expects the IDs that a consumer gets when it asks the group g for count entries.
func (i incident) take(stream, consumer string, count int, want string) {
	i.Helper()
	var ids []string
	if reply := i.Do("XREADGROUP", "GROUP", "g", consumer, "COUNT", strconv.Itoa(count), "STREAMS", stream, ">"); len(reply.Items) > 0 {
		for _, entry := range reply.Items[0].Items[1].Items {
			ids = append(ids, entry.Items[0].Text)
		}
	}
	if got := strings.Join(ids, " "); got != want {
		i.Fatalf("%s got %q, want %q", consumer, got, want)
	}
}

func (i incident) state(stream string) string {
	return fmt.Sprint(i.Do("XRANGE", stream, "-", "+"), i.Do("XINFO", "GROUPS", stream), i.Do("XPENDING", stream, "g"),
		i.Do("WEIR.RETENTION", "GET", stream), i.Do("WEIR.POLICY", "GET", stream, "g"))
}

// refuses expects that a read-only user cannot run a command. If question is not empty, it also expects an admin
// to be asked that, and that no answer is a no.
func (i incident) refuses(line, question string) {
	i.Helper()
	stream := strings.Fields(line)[2]
	before := i.state(stream)
	i.as("viewer").sh(line + " --yes").fails("a user with that right")
	if question != "" {
		i.sh(line).fails(question, "nothing was changed", "--yes")
	}
	if after := i.state(stream); after != before {
		i.Fatalf("%s changed\n%s\nto\n%s", line, before, after)
	}
}

// answerAfter runs meanwhile while a command waits for its answer, and then says yes.
func (i incident) answerAfter(line string, meanwhile func()) {
	i.Helper()
	cmd := i.command(strings.Fields(line)...)
	keyboard, err := cmd.StdinPipe()
	i.ok(err)
	screen, err := cmd.StderrPipe()
	i.ok(err)
	i.ok(cmd.Start())
	_, err = bufio.NewReader(screen).ReadString(']')
	i.ok(err)
	meanwhile()
	fmt.Fprintln(keyboard, "yes")
	i.ok(cmd.Wait())
}

// shareBroker runs the cases in parallel on one broker.
func shareBroker(t *testing.T, cases map[string]func(incident)) {
	t.Parallel()
	w := startWeir(t, listeners+operators)
	for name, run := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(newIncident(t, w))
		})
	}
}
