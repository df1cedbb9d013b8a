package sentinel

import (
	"context"
	"math"
	"strings"
	"sync"

	"github.com/weirmq/weir/adapters/internal/resp/protocol"
	"github.com/weirmq/weir/broker"
)

const (
	// maxCommand is the size of the largest command, in bytes.
	maxCommand = 16 << 10
	// flushSize is how many bytes of replies are buffered before they are sent in the middle of a pipeline.
	flushSize = 64 << 10
)

// client is one connection. It does not use a [broker.Pump], because a Pump ends with its shard and this connection
// must not. There is no output queue: a goroutine that has something to send writes it and waits.
type client struct {
	*adapter
	id       int64
	conn     *broker.Conn
	ctx      context.Context
	watching sync.WaitGroup

	mu                 sync.Mutex // guards the fields below, and writing to conn
	out                protocol.Writer
	closing            bool
	label              string
	channels, patterns map[string]bool
	watched            bool
}

func (a *adapter) serve(conn *broker.Conn) {
	ctx, cancel := context.WithCancel(a.life)
	c := &client{adapter: a, id: a.lastID.Add(1), conn: conn, ctx: ctx, channels: map[string]bool{}, patterns: map[string]bool{}}
	defer c.watching.Wait()
	defer cancel()
	parser, in := protocol.Parser{MaxArg: math.MaxInt, MaxCommand: maxCommand}, broker.NewInput(conn)
	for {
		requests, err := parser.Read(in)
		if err != nil {
			return
		} else if !c.answer(requests) {
			conn.Linger()
			return
		}
	}
}

// answer runs requests and sends their replies. It reports whether the connection stays open.
func (c *client) answer(requests []protocol.Request) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := 0; i < len(requests) && !c.closing; i++ {
		if err := c.run(requests[i]); err != nil {
			c.out.Error(err.Error())
		}
		if len(c.out.Buf) >= flushSize {
			c.flush()
		}
	}
	c.flush()
	return !c.closing
}

func (c *client) flush() {
	if len(c.out.Buf) == 0 {
		return
	} else if _, err := c.conn.Write(c.out.Buf); err != nil {
		c.closing = true
	}
	c.out.Buf = nil
}

func (c *client) run(request protocol.Request) error {
	if request.Refusal != "" {
		c.closing = request.Fatal
		return protocol.Error(request.Refusal)
	}
	args := make([]string, len(request.Args))
	for i, arg := range request.Args {
		args[i] = string(arg)
	}
	name := strings.ToLower(args[0])
	if args = args[1:]; hasSubcommands[name] && len(args) > 0 {
		name, args = name+"|"+strings.ToLower(args[0]), args[1:]
	}
	cmd, known := commands[name]
	switch {
	case name == "post" || name == "host:": // a web page can make a browser send HTTP here, with commands as the body
		c.closing = true
		return protocol.Error("ERR this port does not speak HTTP")
	case hasSubcommands[name], known && (len(args) < cmd.least || len(args) > cmd.most):
		return protocol.Errorf("ERR wrong number of arguments for '%s' command", name)
	case !known:
		return protocol.Errorf("ERR unknown command '%.128s': this is Weir's Sentinel port, which only says where the RESP port is", name)
	case cmd.flags&beforeLogin == 0 && c.conn.User().MayEnter() != nil:
		return protocol.Error("NOAUTH Authentication required.")
	case cmd.flags&whileSubscribed == 0 && c.onlyListens():
		return protocol.Errorf("ERR Can't execute '%s': only (P)SUBSCRIBE / (P)UNSUBSCRIBE / PING / QUIT are allowed in this context", name)
	}
	return cmd.run(c, args)
}
