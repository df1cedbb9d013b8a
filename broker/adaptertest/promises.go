package adaptertest

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/core"
)

// awkward is payloads that a careless adapter would change.
var awkward = []string{"plain", "", "line\r\nbreak", "\x00\xff\xfe", `{"looks":"like JSON"}`, "größe ✓", strings.Repeat("x", maxEntrySize/2)}

func refusesUnknownKey(t *trial) {
	item := strings.Replace(t.driver.Item, "{", "{no_such_key: 1, ", 1)
	cfg, err := config.Parse([]byte(configWith(item)), "broker.yaml")
	t.must(err)
	err = broker.Check(cfg, broker.Options{Adapters: []broker.AdapterType{t.contract.Type}})
	if err == nil || !strings.Contains(err.Error(), "broker.yaml:2") || !strings.Contains(err.Error(), "no_such_key") {
		t.Fatalf("got %v, want an error with the key and its line", err)
	}
}

func storesWhatItAcknowledges(t *trial) {
	p := t.publisher()
	for _, payload := range awkward {
		t.must(p.Publish(t.ctx, []byte(payload)))
	}
	t.expectStored(awkward...)
	t.b.Restart()
	t.expectStored(awkward...)
}

func acknowledgesAfterSync(t *trial) {
	p := t.publisher()
	t.must(p.Publish(t.ctx, []byte("first")))
	t.failsWithSync(func(ctx context.Context) error { return p.Publish(ctx, []byte("second")) }, func() {
		t.b.Until(In, func(tx *broker.Tx) bool {
			info, _ := tx.Stream(In)
			return info.Len == 2
		})
	})
}

func storesNoOversizedEntry(t *trial) {
	err := t.publisher().Publish(t.ctx, bytes.Repeat([]byte("x"), maxEntrySize+1))
	if t.must(t.ctx.Err()); (err == nil) != t.contract.AcksOversized {
		t.Fatalf("publishing an oversized payload returned %v", err)
	}
	t.must(t.publisher().Publish(t.ctx, []byte("small")))
	t.expectStored("small")
}

func deliversInOrder(t *trial) {
	w := t.worker()
	t.add(awkward...)
	for _, want := range awkward {
		t.expectReceived(w, want)
		t.must(w.Ack(t.ctx))
	}
	t.untilPending(0)
}

func deliversAfterSync(t *trial) {
	w := t.worker()
	t.add("first")
	t.expectReceived(w, "first")
	t.must(w.Ack(t.ctx))
	t.untilPending(0)
	t.failsWithSync(func(ctx context.Context) error {
		_, err := w.Receive(ctx)
		return err
	}, func() {
		_, err := t.b.Submit(func(tx *broker.Tx) { _ = appendTo(tx, "second") })
		t.must(err)
		t.untilPending(1)
	})
}

// failsWithSync starts a request with the sync held, fails the sync once the
// broker has executed the request, and expects the client to get no answer.
func (t *trial) failsWithSync(request func(context.Context) error, untilExecuted func()) {
	hold := t.b.HoldSync()
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- request(ctx) }()
	untilExecuted()
	hold.Fail()
	if err := t.b.Close(); !errors.Is(err, errSync) {
		t.Errorf("closing after a failed sync returned %v", err)
	}
	cancel()
	if await(t, result, "the client to give up") == nil {
		t.Fatal("the client was told of something that was never synced")
	}
}

func sharesGroup(t *trial) {
	w := t.worker()
	t.add("0")
	t.expectReceived(w, "0")
	t.must(w.Ack(t.ctx))
	t.untilPending(0)

	var want []string
	t.b.Must(func(tx *broker.Tx) error {
		for i := range 10 {
			want = append(want, strconv.Itoa(i+1))
			if err := appendTo(tx, want[i]); err != nil {
				return err
			}
		}
		_, err := tx.Read(Out, t.contract.Group, "other", core.ReadOptions{Count: 4})
		return err
	})
	for _, payload := range want[4:] {
		t.expectReceived(w, payload)
		t.must(w.Ack(t.ctx))
	}
	t.untilPending(4)
}

func losesNothingWithWorker(t *trial) {
	w := t.worker()
	t.add("job")
	t.expectReceived(w, "job")
	w.Close()
	if t.contract.Push {
		t.b.Until(Out, func(tx *broker.Tx) bool {
			d, _ := tx.Read(Out, t.contract.Group, "next", core.ReadOptions{Retry: true})
			return d.Again.Len() == 1
		})
	}
	t.untilPending(1)
	t.b.Restart()
	t.untilPending(1)
}

func closesWithClients(t *trial) {
	t.start()
	if t.driver.Publisher != nil {
		t.must(t.publisher().Publish(t.ctx, []byte("idle now")))
	}
	if t.driver.Worker != nil {
		w := t.worker()
		t.add("never acknowledged")
		t.expectReceived(w, "never acknowledged")
	}
	closed := make(chan error, 1)
	go func() { closed <- t.b.Close() }()
	t.must(await(t, closed, "the broker to close"))
}

func appendTo(tx *broker.Tx, payload string) error {
	_, err := tx.Append(Out, [][]byte{[]byte("data"), []byte(payload)}, core.AppendOptions{})
	return err
}

func (t *trial) add(payloads ...string) {
	for _, payload := range payloads {
		t.b.Must(func(tx *broker.Tx) error { return appendTo(tx, payload) })
	}
}

func (t *trial) expectReceived(w Worker, want string) {
	t.Helper()
	got, err := w.Receive(t.ctx)
	if t.must(err); string(got) != want {
		t.Fatalf("received %.40q, want %.40q", got, want)
	}
}

func (t *trial) expectStored(want ...string) {
	t.Helper()
	var entries core.Entries
	t.b.Must(func(tx *broker.Tx) (err error) {
		entries, err = tx.Range(In, core.RangeOptions{End: core.MaxID()})
		return err
	})
	var got []string
	for entry, err := range entries.All() {
		t.must(err)
		got = append(got, string(broker.MessageOf(In, entry).Payload))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("stored %.40q, want %.40q", got, want)
	}
}

func (t *trial) untilPending(want int) {
	t.Helper()
	t.b.Until(Out, func(tx *broker.Tx) bool {
		info, _ := tx.Group(Out, t.contract.Group)
		return info.Pending == want && info.Lag == 0
	})
}
