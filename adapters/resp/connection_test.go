package resp_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

const onePassword = "users: [{name: default, password: right-secret, admin: true}]"

func TestHelloLogsInOnlyIfItSucceeds(t *testing.T) {
	redis := testserver.Redis(t)
	resptest.Dial(t, redis).Expect("CONFIG SET requirepass right-secret", "+OK")
	for _, addr := range []string{start(t, onePassword).Addr(), redis} {
		for options, want := range map[string]string{
			"AUTH default right-secret BOGUS":                     "-ERR",
			"AUTH default right-secret SETNAME":                   "-ERR",
			"AUTH default right-secret SETNAME café":              "-ERR Client names",
			"AUTH default wrong-secret SETNAME café":              "-ERR Client names",
			"AUTH default right-secret AUTH default wrong-secret": "-WRONGPASS",
			"AUTH default wrong-secret AUTH default right-secret": `["server" "redis"`,
		} {
			c := resptest.Dial(t, addr)
			got := c.Do(strings.Fields("HELLO 2 " + options)...)
			loggedIn := c.Do("PING").Text == "PONG"
			if !strings.HasPrefix(got.String(), want) || loggedIn != (got.Kind != '-') {
				t.Errorf("%s at %s: got %s, want %s; logged in: %t", options, addr, got, want, loggedIn)
			}
		}
	}
}

func TestConnectionCommandsDoNotWaitForTheShard(t *testing.T) {
	s := start(t, onePassword)
	_, err := s.Submit(func(*broker.Tx) {
		c := s.dial()
		for _, command := range []string{
			"AUTH right-secret", "HELLO 3", "PING", "ECHO x", "SELECT 0", "TIME", "CLIENT SETNAME x", "CLIENT LIST", "CLIENT TRACKING ON",
			"CLIENT KILL ID 99", "COMMAND COUNT", "CONFIG GET port", "PUBSUB NUMPAT", "MULTI", "XLEN s", "QUIT",
		} {
			if got := c.Do(strings.Fields(command)...); got.Kind == '-' {
				t.Errorf("%s: %s", command, got)
			}
		}
		expectClosed(t, c)
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestReplyWithoutATxWaitsForEarlierWrites(t *testing.T) {
	s := start(t)
	c, loud, silent := s.dial(), s.dial(), s.dial()
	awaitRun := func(command string) {
		testserver.Eventually(t, command, func() bool { return strings.Count(c.Do("CLIENT", "LIST").Text, " cmd="+command+" ") == 2 })
	}
	hold := s.HoldSync()
	loud.SendRaw("XADD s * n v\r\n")
	silent.SendRaw("CLIENT REPLY SKIP\r\nXADD s * n v\r\n")
	awaitRun("xadd")
	loud.Send("PING")
	silent.Send("PING")
	awaitRun("ping")
	hold.Fail()
	expectClosed(t, loud)
	expectClosed(t, silent)
}

func TestBlockedReadDoesNotTimeOutEarly(t *testing.T) {
	c := start(t).dial()
	for range 50 {
		began := time.Now()
		c.Expect("XREAD BLOCK 2 STREAMS s $", "*-1")
		if took := time.Since(began); took < 2*time.Millisecond {
			t.Fatalf("it timed out after %v", took)
		}
	}
}

// Messages come from the publisher's goroutine, while the subscriber's own goroutine runs its commands.
func TestMessagesComeOnlyBetweenTheirConfirmations(t *testing.T) {
	const rounds = 300
	s := start(t)
	c, publisher, done := s.dial(), s.dial(), make(chan struct{})
	var publishing sync.WaitGroup
	defer publishing.Wait()
	defer close(done)
	publishing.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
				publisher.Do("PUBLISH", "news", "x")
				publisher.Do("CLIENT", "LIST")
			}
		}
	})
	for i := range rounds {
		version, kind := 2+i%2, "*>"[i%2]
		c.SendRaw(fmt.Sprintf("HELLO %d\r\nSUBSCRIBE news\r\n", version))
		for _, want := range []string{"server", "subscribe", "message"} {
			if got := c.Receive(); got.Items[0].Text != want || want != "server" && got.Kind != kind {
				t.Fatalf("got %s, want %s in RESP%d", got, want, version)
			}
		}
		c.Send("UNSUBSCRIBE")
		for c.Receive().Items[0].Text != "unsubscribe" {
			continue
		}
	}
}
