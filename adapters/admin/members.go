package admin

import (
	"hash/maphash"
	"sync"

	"github.com/weirmq/weir/broker"
)

// mostFetchers is how many of the latest fetchers are remembered, at least.
const mostFetchers = 10_000

type memberView struct {
	Name      name   `json:"name"`
	Protocol  string `json:"protocol"`
	Connected bool   `json:"connected"`
	Pending   int    `json:"pending"`
	IdleMs    int64  `json:"idle_ms"`
}

func (r *request) members(tx *broker.Tx) ([]memberView, error) {
	consumers, err := tx.Consumers(r.stream, r.group)
	views := make([]memberView, min(len(consumers), maxNested))
	for i := range views {
		c := consumers[i]
		protocol, pushed := tx.MemberProtocol(r.stream, r.group, c.Name)
		switch {
		case pushed:
		case r.fetchers.has(r.stream, r.group, c.Name):
			protocol = "http"
		case c.Name == "nats":
			protocol = "nats"
		default:
			protocol = "resp"
		}
		views[i] = memberView{name(c.Name), protocol, pushed || c.Attached, c.Pending, max(tx.Now()-c.SeenAt, 0)}
	}
	return views, err
}

// fetchers is the consumers that have recently fetched over HTTP. It keeps hashes, since names can be long.
type fetchers struct {
	mu            sync.Mutex
	recent, older map[uint64]bool
}

var fetcherSeed = maphash.MakeSeed()

func (f *fetchers) add(stream, group, consumer string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.recent == nil || len(f.recent) >= mostFetchers {
		f.recent, f.older = map[uint64]bool{}, f.recent
	}
	f.recent[maphash.Comparable(fetcherSeed, [...]string{stream, group, consumer})] = true
}

func (f *fetchers) has(stream, group, consumer string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := maphash.Comparable(fetcherSeed, [...]string{stream, group, consumer})
	return f.recent[key] || f.older[key]
}
