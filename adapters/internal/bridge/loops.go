package bridge

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/weirmq/weir/config"
)

// hop is a path from one stream to another through a remote: an out route publishes there, and an in route receives
// the message.
type hop struct {
	sender, receiver *Plan
	out, in          int // indexes of their routes
}

func (h hop) from() string { return h.sender.Out[h.out].Stream }
func (h hop) to() string   { return h.receiver.In[h.in].Stream }

func (h hop) String() string {
	return fmt.Sprintf("the out route of bridge %q sends stream %q to %s, and the in route of bridge %q stores %s in stream %q",
		h.sender.Name, h.from(), h.sender.Out[h.out].describe(), h.receiver.Name, h.receiver.In[h.in].describe(), h.to())
}

func (l PlannedRoute) describe() string { return cmp.Or(l.Note, strconv.Quote(l.Topic)) }

// checkLoops refuses a bridge that has a route on a cycle of hops.
func checkLoops(item config.Adapter, own *Plan, hops []hop) error {
	leaving := map[string][]hop{}
	for _, h := range hops {
		leaving[h.from()] = append(leaving[h.from()], h)
	}
	for _, h := range hops {
		key := fmt.Sprintf("out.%d", h.out)
		if h.sender != own && h.receiver != own {
			continue
		} else if h.sender != own {
			key = fmt.Sprintf("in.%d", h.in)
		}
		if loop := pathTo(h.from(), h, leaving, map[string]bool{}); loop != nil {
			return item.Errorf(key, "messages would loop for ever: %s", strings.Join(loop, "; then "))
		}
	}
	return nil
}

func findHops(bridges []*Plan, match func(filter, topic string) bool) (hops []hop) {
	for _, sender := range bridges {
		for _, receiver := range bridges {
			if !SameRemote(sender.Address, receiver.Address) {
				continue
			}
			for i, out := range sender.Out {
				for j, in := range receiver.In {
					if out.Topic == "" || match(in.Topic, out.Topic) {
						hops = append(hops, hop{sender, receiver, i, j})
					}
				}
			}
		}
	}
	return hops
}

// pathTo describes a series of hops that starts with first and ends in stream. It returns nil if there is none.
func pathTo(stream string, first hop, leaving map[string][]hop, visited map[string]bool) []string {
	if first.to() == stream {
		return []string{first.String()}
	}
	if visited[first.to()] {
		return nil
	}
	visited[first.to()] = true
	for _, next := range leaving[first.to()] {
		if rest := pathTo(stream, next, leaving, visited); rest != nil {
			return append([]string{first.String()}, rest...)
		}
	}
	return nil
}
