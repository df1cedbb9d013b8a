package nats

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

// command prepares the nats CLI, with no settings but the scene's server. In its
// arguments "@" stands for the scene's name.
func (s *scene) command(line string) *exec.Cmd {
	s.Helper()
	args := []string{"--server", "nats://" + s.addr, "--no-context", "--timeout", patience.String()}
	cmd := exec.CommandContext(s.ctx, testserver.Program(s.T, "nats"), append(args, strings.Fields(strings.ReplaceAll(line, "@", s.name))...)...)
	cmd.Dir = s.TempDir()
	cmd.Env = []string{"HOME=" + cmd.Dir, "XDG_CONFIG_HOME=" + cmd.Dir}
	return cmd
}

// cli runs a command that must succeed, and returns all that it printed.
func (s *scene) cli(line string) string {
	s.Helper()
	output, err := s.command(line).CombinedOutput()
	if err != nil {
		s.Fatalf("nats %s: %v\n%s", line, err, output)
	}
	return string(output)
}

// prints checks a command's output, in which any run of spaces counts as one.
func (s *scene) prints(line string, parts ...string) {
	s.Helper()
	output := strings.Join(strings.Fields(s.cli(line)), " ")
	s.contains("the output of "+line, strings.ReplaceAll(output, s.name, "@"), parts...)
}

func (s *scene) fails(line, text string) {
	s.Helper()
	output, err := s.command(line).CombinedOutput()
	s.contains("the output of "+line, string(output), text)
	equal(s, "the command failed", err != nil, true)
}

var commands = []scenario{
	{"nats pub", func(s *scene) {
		sub := s.subscribe(s.conn(), s.subject("a"), "")
		s.cli("pub @.a m{{Count}} --count 2 -H k:v")
		for _, want := range []string{"m1", "m2"} {
			m := s.next(sub)
			equal(s, "the message", []string{string(m.Data), m.Header.Get("k")}, []string{want, "v"})
		}
	}},
	{"nats pub -J", func(s *scene) {
		s.fill("a")
		s.prints("pub -J @.a m2 -H Nats-Msg-Id:x", "Stream: @ Sequence: 2")
		s.prints("pub -J @.a m2 -H Nats-Msg-Id:x", "Sequence: 2", "Duplicate: true")
		s.take(s.durable(consumerConfig{}), 1, 2)
	}},
	{"nats sub", func(s *scene) {
		var output bytes.Buffer
		cmd := s.command("sub @.* --count 1")
		cmd.Stdout = &output
		s.ok(cmd.Start())
		m := &nats.Msg{Subject: s.subject("a"), Header: nats.Header{"k": {"v"}}, Data: []byte("hello")}
		// Nothing says when the CLI has subscribed, so send until it has had enough.
		done := make(chan error, 1)
		go func() { done <- cmd.Wait() }()
		becomes(s, "the CLI has ended", func() bool { return s.conn().PublishMsg(m) == nil && len(done) == 1 }, true)
		s.ok(<-done)
		s.contains("the output", output.String(), fmt.Sprintf("[#1] Received on %q", m.Subject), "k: v", "hello")
	}},
	{"nats request", func(s *scene) {
		s.prints("request @.shout hello", "No responders")
		s.shout()
		s.prints("request @.shout hello", "HELLO")
	}},
	{"nats stream add, ls, info and rm", func(s *scene) {
		const add = "stream add @ --subjects @.> --max-msgs 10 --max-age 1h --defaults"
		s.prints(add, "Stream @ was created", "Subjects: @.>", "Maximum Messages: 10")
		s.prints(add, "Stream @ was created")
		s.fails("stream add @ --subjects @.a --defaults", "10058")
		s.stream = must(s.js().Stream(s.ctx, s.name))(s)
		equal(s, "allow_direct", settings(s.stream).AllowDirect, true)
		s.fill("a", "a", "b")
		s.prints("stream ls", "│ @ │")
		equal(s, "the names", s.cli("stream ls --names --subject @.a"), s.name+"\n")
		s.prints("stream info @", "Information for Stream @", "Messages: 3", "First Sequence: 1", "Last Sequence: 3")
		info := decode[jetstream.StreamInfo](s, s.cli("stream info @ --json"))
		equal(s, "the limit and messages", []int{int(info.Config.MaxMsgs), int(info.State.Msgs)}, []int{10, 3})
		s.cli("stream rm @ --force")
		s.refused(errorOf(s.stream.Info(s.ctx)), 10059)
	}},
	{"nats stream get and purge", func(s *scene) {
		s.fill("a", "b", "a", "b")
		s.prints("stream get @ 2", "Item: @#2", "on Subject @.b", "m2")
		s.prints("stream get @ --last-for @.a", "Item: @#3", "m3")
		s.fails("stream get @ 9", "10037")
		s.prints("stream purge @ --force --keep 3", "Messages: 3")
		s.holds(3, 2, 4)
		s.prints("stream purge @ --force", "Messages: 0")
		s.holds(0, 5, 4)
	}},
	{"nats stream view", func(s *scene) {
		s.fill("a", "b", "a")
		s.contains("the page", s.inTerminal(s.command("stream view @")),
			"[1] Subject: "+s.subject("a"), "m1", "[2] Subject: "+s.subject("b"), "m2", "m3", "end of data")
		page := s.inTerminal(s.command("stream view @ --id 2 --subject @.a"))
		s.contains("the page", page, "[3] Subject: ", "m3")
		equal(s, "the messages on the page", strings.Count(page, "] Subject: "), 1)
		equal(s, "the consumers left", s.info().State.Consumers, 0)
	}},
	{"nats consumer add, ls, info, next and rm", func(s *scene) {
		s.fill("a", "b", "a", "a")
		s.prints("consumer add @ c --pull --filter @.a --max-deliver 5 --wait 1h --defaults",
			"Consumer @ > c", "Pull Mode: true", "Filter Subject: @.a", "Maximum Deliveries: 5", "Unprocessed Messages: 3")
		s.prints("consumer ls @", "│ c │")
		equal(s, "the names", s.cli("consumer ls @ --names"), "c\n")
		s.prints("consumer next @ c", "subj: @.a / tries: 1 / cons seq: 1 / str seq: 1 / pending: 2", "m1", "Acknowledged message")
		equal(s, "the payloads", s.cli("consumer next @ c --count 2 --raw --no-ack"), "m3\nm4\n")
		s.prints("consumer info @ c", "Last Delivered Message: Consumer sequence: 3 Stream sequence: 4", "Outstanding Acks: 2", "Unprocessed Messages: 0")
		equal(s, "the unacknowledged", decode[jetstream.ConsumerInfo](s, s.cli("consumer info @ c --json")).NumAckPending, 2)
		s.cli("consumer rm @ c --force")
		s.refused(errorOf(s.stream.Consumer(s.ctx, "c")), 10014)
	}},
	{"nats bench js", func(s *scene) {
		const common = " --stream @ --no-progress --msgs "
		s.prints("bench js pub sync @.a --create --maxbytes 10MB"+common+"50", "msgs/sec")
		s.prints("bench js pub async @.a --batch 50"+common+"250", "msgs/sec")
		s.stream = must(s.js().Stream(s.ctx, s.name))(s)
		s.holds(300, 1, 300)
		for _, mode := range []string{"consume", "fetch"} {
			s.prints("bench js "+mode+" --batch 50"+common+"300", "msgs/sec")
			s.reaches(must(s.stream.Consumer(s.ctx, "nats-bench"))(s), finished(300))
			s.ok(s.stream.DeleteConsumer(s.ctx, "nats-bench"))
			c := s.durable(consumerConfig{Durable: mode})
			s.prints("bench js "+mode+" --batch 50 --doubleack --consumer "+mode+common+"300", "msgs/sec")
			s.reaches(c, finished(300))
		}
	}},
}
