//go:build linux

package benchmark

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// payloads returns the next entry's value. The values are the same in every run.
type payloads func() []byte

// randomBytes gives values that no codec can shrink.
func randomBytes(size int) payloads {
	source := rand.NewChaCha8([32]byte{})
	return func() []byte {
		value := make([]byte, size)
		_, _ = source.Read(value) // it never fails
		return value
	}
}

// jsonEvents gives the events of a web shop, of 300 to 450 bytes. Each has a random UUID.
func jsonEvents() payloads {
	r, at := rand.New(rand.NewPCG(1, 2)), time.Date(2026, 3, 14, 9, 0, 0, 0, time.UTC)
	pick := func(words ...string) string { return words[r.IntN(len(words))] }
	return func() []byte {
		at = at.Add(time.Duration(r.IntN(20_000)) * time.Microsecond)
		event := fmt.Appendf(nil, `{"event_id":"%08x-%04x-4%03x-a%03x-%012x","type":%q,"occurred_at":%q,`,
			r.Uint32(), r.IntN(1<<16), r.IntN(1<<12), r.IntN(1<<12), r.Int64N(1<<48),
			pick("order.created", "order.paid", "order.shipped", "order.cancelled", "cart.updated"), at.Format("2006-01-02T15:04:05.000Z"))
		event = fmt.Appendf(event, `"order_id":%d,"customer":{"id":%d,"email":"%s.%s@example.com","country":%q},"channel":%q,"items":[`,
			4_000_000+r.IntN(100_000), r.IntN(1_000_000), pick("ana", "bo", "chen", "dara", "emil", "femi", "gita", "hugo"),
			pick("silva", "kim", "novak", "okafor", "larsen", "haddad"), pick("DE", "US", "BR", "IN", "JP", "NG"), pick("web", "ios", "android"))
		for range 1 + r.IntN(3) {
			event = fmt.Appendf(event, `{"sku":"SKU-%05d","quantity":%d,"unit_price":%d.%s},`, r.IntN(20_000), 1+r.IntN(4), r.IntN(200), pick("00", "49", "95", "99"))
		}
		return fmt.Appendf(event[:len(event)-1], `],"currency":%q,"schema_version":3}`, pick("EUR", "USD", "JPY"))
	}
}
