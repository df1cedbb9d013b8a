package bridge

import (
	"context"
	"errors"
	"testing"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// fakeRemote hands each message's receipt to the test, to close.
type fakeRemote struct {
	*Conn
	sent chan receipt
}

type receipt chan struct{}

func (r receipt) Done() <-chan struct{} { return r }
func (r receipt) Error() error          { return nil }

func (f *fakeRemote) Restart(int, uint64)  {}
func (f *fakeRemote) EndedByMessage() bool { return true }
func (f *fakeRemote) Send(int, core.Entry, broker.Message) (Receipt, error) {
	r := make(receipt)
	f.sent <- r
	return r, nil
}

// sending is an Outbound that runs the group "g" of the stream "s".
type sending struct {
	*adaptertest.Broker
	remote *fakeRemote
	stop   context.CancelFunc
	log    *Log
	ended  chan error
}

func startSending(t *testing.T) *sending {
	s := &sending{Broker: adaptertest.Start(t, "adapters: []"), remote: &fakeRemote{Conn: new(Conn), sent: make(chan receipt, 2*window)}, ended: make(chan error, 1)}
	log, _ := newTestLog()
	out, err := NewOutbound(s.Broker.Broker, log, []OutRoute{{Stream: "s", Group: "g"}})
	if err != nil {
		t.Fatal(err)
	}
	s.remote.ctx, s.remote.abort = context.WithCancelCause(t.Context())
	ctx, stop := context.WithCancel(t.Context())
	s.stop, s.log = stop, out.log
	go func() { s.ended <- out.Run(ctx, s.remote.Conn, s.remote) }()
	return s
}

// add appends entries with the IDs 1-0 to n-0.
func (s *sending) add(n int) {
	s.Must(func(tx *broker.Tx) (err error) {
		for i := 1; i <= n && err == nil; i++ {
			_, err = tx.Append("s", [][]byte{[]byte("data"), nil}, core.AppendOptions{Choice: core.GivenID, ID: core.ID{Ms: uint64(i)}})
		}
		return err
	})
}

func (s *sending) awaitGroup(pending int, lag int64) {
	s.Until("s", func(tx *broker.Tx) bool {
		info, _ := tx.Group("s", "g")
		return info.Pending == pending && info.Lag == lag
	})
}

func TestWindow(t *testing.T) {
	s := startSending(t)
	s.add(window + 10)
	testserver.Eventually(t, "a full window", func() bool { return len(s.remote.sent) == window })
	s.awaitGroup(window, 10)
	close(<-s.remote.sent)
	s.awaitGroup(window, 9)

	lost := errors.New("lost")
	if s.remote.Abort(lost); !errors.Is(<-s.ended, lost) {
		t.Error("Run did not return the connection's cause")
	}
	s.awaitGroup(window, 9)
}

func TestStoppingAwaitsAnswers(t *testing.T) {
	s := startSending(t)
	s.add(1)
	answer := <-s.remote.sent
	s.stop()
	close(answer)
	<-s.ended
	s.awaitGroup(0, 0)
	if got := s.log.status.state.Routes; len(got) != 1 || got[0] != (RouteState{Stream: "s", Group: "g", Carried: 1}) {
		t.Errorf("the routes' counts are %v", got)
	}
}

func TestLateAnswerDoesNotSettleANewEntryWithTheSameID(t *testing.T) {
	s := startSending(t)
	s.add(1)
	late := <-s.remote.sent
	s.Must(func(tx *broker.Tx) error { tx.DeleteStream("s"); return nil })
	s.add(1)
	close(late)
	<-s.remote.sent
	s.remote.Abort(nil)
	<-s.ended
	s.awaitGroup(1, 0)
}
