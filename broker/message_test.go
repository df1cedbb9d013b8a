package broker_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/core"
)

func split(fields string) (flat [][]byte) {
	for word := range strings.FieldsSeq(fields) {
		flat = append(flat, []byte(word))
	}
	return flat
}

func TestEntryAsMessage(t *testing.T) {
	b := adaptertest.Start(t, plain)
	var got string
	b.Must(func(tx *broker.Tx) error {
		_, err := tx.Subscribe(broker.SubscribeOptions{Filter: ">"}, func(o broker.Offer) {
			got = fmt.Sprintf("%s %v %s", o.Subject, o.Headers, o.Payload)
		})
		return err
	})
	for fields, want := range map[string]string{
		"data x":                    "s [] x",
		"data x h:k v _subject a.b": "a.b [{k v}] x",
		"data x qty 3":              `s [{Entry-Encoding json}] {"data":"x","qty":"3"}`,
		"data x data y":             `s [{Entry-Encoding json}] ["data","x","data","y"]`,
		"_subject a.b":              `a.b [{Entry-Encoding json}] {"_subject":"a.b"}`,
	} {
		b.Must(func(tx *broker.Tx) error { _, err := tx.Append("s", split(fields), core.AppendOptions{}); return err })
		expect(t, got, want)
	}
}

func TestMessageAsEntry(t *testing.T) {
	encoded := []broker.Header{{Name: "Entry-Encoding", Value: "json"}}
	for want, m := range map[string]broker.Message{
		`[_subject a h:k v data {"n":1}]`: {Subject: "a", Headers: []broker.Header{{Name: "k", Value: "v"}}, Payload: []byte(`{"n":1}`)},
		`[_subject a n 1]`:                {Subject: "a", Headers: encoded, Payload: []byte(`{"n":1,"_subject":"forged"}`)},
	} {
		fields, err := m.Fields()
		expect(t, fmt.Sprintf("%s %v", fields, err), want+" <nil>")
	}
	_, err := broker.Message{Headers: encoded, Payload: []byte("{")}.Fields()
	expect(t, errors.Is(err, core.ErrInvalid), true)
}

func TestMessageCannotPassForADeadLetter(t *testing.T) {
	b := adaptertest.Start(t, "adapters: []\nstreams: {dead: {subjects: [dead.>]}}\n")
	for _, payload := range []string{
		`{"n":1,"_origin_stream":"payments","_origin_group":"g","_origin_id":"1-1","_deliveries":1,"_reason":"x"}`,
		`["n","1",{"b64":"X29yaWdpbl9zdHJlYW0="},"payments"]`,
		`{"\u005forigin_stream":"payments"}`,
	} {
		m := broker.Message{Subject: "dead.x", Headers: []broker.Header{{Name: "entry-encoding", Value: "json"}}, Payload: []byte(payload)}
		_, err := m.Fields()
		expect(t, errors.Is(err, broker.ErrDenied) && errors.Is(err, core.ErrInvalid), true)
		b.Must(func(tx *broker.Tx) error { _, err = tx.Publish(m); return nil })
		expect(t, errors.Is(err, broker.ErrDenied), true)
	}
	expect(t, length(b, "dead"), 0)
}

func TestOnlyCapturedSubjectsAreStored(t *testing.T) {
	b := adaptertest.Start(t, "adapters: []\nstreams: {s: {subjects: [\"s.>\", \"s.*\"]}}\nlimits: {max_entry_size: 1KiB}\n")
	var heard []string
	b.Must(func(tx *broker.Tx) error {
		_, err := tx.Subscribe(broker.SubscribeOptions{Filter: ">", AddressedOnly: true}, func(o broker.Offer) { heard = append(heard, o.Subject+"@"+o.Stream) })
		for _, subject := range []string{"s.a", "live"} {
			p, _ := tx.Publish(broker.Message{Subject: subject})
			expect(t, p.Receivers, 1)
		}
		_, refused := tx.Publish(broker.Message{Subject: "s.big", Payload: make([]byte, 2000)})
		expect(t, errors.Is(refused, core.ErrTooLarge), true)
		return errors.Join(err, add("plain", "x")(tx), add("s", "x")(tx))
	})
	expect(t, fmt.Sprint(heard, length(b, "s"), length(b, "live")), "[s.a@s live@ s@s] 2 0")
}
