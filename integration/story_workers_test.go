package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strconv"
	"sync/atomic"

	"github.com/gorilla/websocket"
)

// worker is a member of the story's group. Its run methods return when Weir goes away.
type worker struct {
	ledger *ledger
	name   string
	// keepFirst makes it leave its first entry, kept, unacknowledged.
	keepFirst bool
	kept      string
	finished  atomic.Int64
}

type jobEntry struct {
	ID     string
	Fields map[string]string
}

// process records entries, and returns the IDs to acknowledge.
func (w *worker) process(entries []jobEntry) (ids []string) {
	for _, e := range entries {
		if w.ledger.show(e); w.keepFirst && w.kept == "" {
			w.kept = e.ID
		} else {
			ids = append(ids, e.ID)
		}
	}
	return ids
}

func (w *worker) finish(ids []string, count int) {
	w.ledger.confirm(ids, count)
	w.finished.Add(int64(count))
}

// runRedisCLI works as a shell script would, with a redis-cli for each command.
// Like any pull worker, it starts with the entries that it had pending.
func (w *worker) runRedisCLI(ctx context.Context, cli, addr string) error {
	do := func(reply any, args ...string) error {
		output, err := exec.CommandContext(ctx, cli, append(redisFlags(addr, "--json"), args...)...).CombinedOutput()
		if err == nil {
			err = json.Unmarshal(output, reply)
		}
		if err != nil {
			return fmt.Errorf("%s: %w: %.200s", args[0], err, output)
		}
		return nil
	}
	for from := "0"; ; {
		var reply map[string][][2]any
		if err := do(&reply, "XREADGROUP", "GROUP", storyGroup, w.name, "COUNT", "100", "BLOCK", "0", "STREAMS", storyStream, from); err != nil {
			return err
		}
		if len(reply[storyStream]) == 0 {
			from = ">"
		}
		if ids := w.process(jobEntries(reply[storyStream])); len(ids) > 0 {
			var count int
			if err := do(&count, append([]string{"XACK", storyStream, storyGroup}, ids...)...); err != nil {
				return err
			}
			w.finish(ids, count)
		}
	}
}

// jobEntries converts pairs of an ID and a flat list of fields.
func jobEntries(pairs [][2]any) (entries []jobEntry) {
	for _, pair := range pairs {
		e := jobEntry{fmt.Sprint(pair[0]), map[string]string{}}
		for list, _ := pair[1].([]any); len(list) >= 2; list = list[2:] {
			e.Fields[fmt.Sprint(list[0])] = fmt.Sprint(list[1])
		}
		entries = append(entries, e)
	}
	return entries
}

func (w *worker) runWebSocket(ctx context.Context, url string) error {
	socket, _, err := websocket.DefaultDialer.DialContext(ctx, url, nil)
	if err != nil {
		return err
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()

	refs, acks := 0, map[string][]string{} // the IDs of each request, by its ref
	send := func(request map[string]any, ids []string) {
		refs++
		ref := strconv.Itoa(refs)
		request["ref"], request["stream"], request["group"], acks[ref] = ref, storyStream, storyGroup, ids
		_ = socket.WriteJSON(request) // reading fails too, after the frames that are on their way
	}
	send(map[string]any{"op": "subscribe", "consumer": w.name}, nil)
	for {
		var frame struct {
			Op, Ref, Message string
			Count            int
			Entries          []jobEntry
		}
		if err := socket.ReadJSON(&frame); err != nil {
			return err
		}
		switch frame.Op {
		case "entries":
			if ids := w.process(frame.Entries); len(ids) > 0 {
				send(map[string]any{"op": "ack", "ids": ids}, ids)
			}
		case "ok":
			w.finish(acks[frame.Ref], frame.Count)
		default:
			w.ledger.t.Errorf("the WebSocket worker got %+v", frame)
		}
	}
}
