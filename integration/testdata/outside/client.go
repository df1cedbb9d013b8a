package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// client is the broker's side of one connection. It is a [broker.Protocol] whose output is lines.
// It checks no rights, because the pump's transactions act for the client's user.
type client struct {
	conn     *broker.Conn
	pump     *broker.Pump[string]
	requests [][]string // read and not yet run, as words

	// These are set by JOIN.
	stream, group string
	member        *broker.Member
}

func serve(ctx context.Context, b *broker.Broker, conn *broker.Conn) {
	c := &client{conn: conn, pump: broker.NewPump[string](b, conn, broker.PumpOptions{Limit: 64 << 10})}
	_ = c.pump.Run(ctx, c) // the connection ends whatever the cause
	conn.Linger()
}

func (c *client) Read(in *broker.Input) error {
	longest := 4*c.pump.Broker.Config().Limits.MaxEntrySize + 1024 // quoting makes up to 4 bytes of 1
	if len(in.Bytes()) >= longest {
		return errors.New("the line is too long")
	}
	err := in.Fill(longest)
	for {
		line, _, whole := bytes.Cut(in.Bytes(), []byte("\n"))
		if !whole {
			return err
		}
		c.requests = append(c.requests, strings.SplitN(string(line), " ", 3))
		in.Cut(len(line) + 1)
	}
}

// Prepare handles logins, which are too slow for a transaction.
func (c *client) Prepare(ctx context.Context) (ready bool, _ error) {
	for ; len(c.requests) > 0 && isLogin(c.requests[0]); c.requests = c.requests[1:] {
		c.reply(0, "OK", c.conn.Login(ctx, c.requests[0][1], c.requests[0][2]))
	}
	return len(c.requests) > 0, nil
}

func isLogin(words []string) bool { return words[0] == "LOGIN" && len(words) == 3 }

func (c *client) Run(tx *broker.Tx) error {
	for ; len(c.requests) > 0 && !isLogin(c.requests[0]) && !tx.ShouldYield(); c.requests = c.requests[1:] {
		reply, err := c.handle(tx, c.requests[0])
		c.reply(tx.Commit(), reply, err)
		tx.Step()
	}
	return nil
}

func (c *client) End(error) {
	if c.member != nil {
		c.member.Close()
	}
}

func (c *client) Encode(out *broker.Output, line *string) {
	out.Buf = append(append(out.Buf, *line...), '\n')
}

// reply queues a line, which is sent once the commit after has passed.
func (c *client) reply(after broker.Commit, line string, err error) {
	if err != nil {
		line = "ERR " + err.Error()
	}
	c.pump.Put(line, len(line), after)
}

func (c *client) handle(tx *broker.Tx, words []string) (reply string, _ error) {
	switch {
	case words[0] == "ADD" && len(words) == 3:
		payload, err := strconv.Unquote(words[2])
		if err != nil {
			return "", err
		}
		id, err := tx.Append(words[1], [][]byte{[]byte("data"), []byte(payload)}, core.AppendOptions{})
		return "OK " + id.String(), err
	case words[0] == "ACK" && len(words) == 2:
		id, err := core.ParseID(words[1])
		if err == nil {
			_, err = tx.Ack(c.stream, c.group, []core.ID{id})
		}
		return "OK", err
	case words[0] == "JOIN" && len(words) == 3 && c.member == nil:
		return "OK", c.join(tx, words[1], words[2])
	}
	return "", errors.New("expected LOGIN, ADD, ACK or one JOIN")
}

func (c *client) join(tx *broker.Tx, stream, group string) (err error) {
	if c.member, err = tx.AddMember(broker.MemberOptions{Stream: stream, Group: group, Window: 1}); err != nil {
		return err
	}
	c.stream, c.group = stream, group
	tx.StartFeed(broker.FeedOptions{Source: c.member, Output: c.pump, Deliver: func(tx *broker.Tx, batch broker.Batch) {
		for _, e := range batch.Entries {
			c.reply(tx.Commit(), fmt.Sprintf("JOB %s %q", e.ID, broker.MessageOf(stream, e.Entry).Payload), nil)
		}
		if batch.Err != nil {
			c.pump.Close()
		}
	}})
	return nil
}
