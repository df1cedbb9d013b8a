package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// client is the broker's side of one connection.
type client struct {
	b             *broker.Broker
	out           *broker.Outbox[string]
	stream, group string // set by JOIN
	delivering    sync.WaitGroup
}

func serve(ctx context.Context, b *broker.Broker, conn *broker.Conn) {
	c := &client{b: b, out: broker.NewOutbox[string](b, 64<<10)}
	var writing sync.WaitGroup
	writing.Go(func() {
		defer conn.Close()
		for lines := range c.out.Batches() {
			if _, err := io.WriteString(conn, strings.Join(lines, "\n")+"\n"); err != nil {
				return
			}
		}
	})

	ctx, leave := context.WithCancel(ctx)
	requests := bufio.NewScanner(conn)
	requests.Buffer(nil, 4*b.Config().Limits.MaxEntrySize+1024) // quoting makes up to 4 bytes of 1
	for c.out.WaitRoom(ctx) == nil && requests.Scan() {
		if err := c.handle(ctx, requests.Text()); err != nil {
			c.send(0, "ERR "+err.Error())
		}
	}
	leave()
	c.delivering.Wait()
	c.out.Close()
	writing.Wait()
}

func (c *client) send(after broker.Commit, line string) { c.out.Put(line, len(line), after) }

func (c *client) handle(ctx context.Context, request string) error {
	switch words := strings.SplitN(request, " ", 3); {
	case words[0] == "ADD" && len(words) == 3:
		payload, err := strconv.Unquote(words[2])
		if err != nil {
			return err
		}
		return c.submit(func(tx *broker.Tx) (string, error) {
			id, err := tx.Append(words[1], [][]byte{[]byte("data"), []byte(payload)}, core.AppendOptions{})
			return "OK " + id.String(), err
		})
	case words[0] == "ACK" && len(words) == 2:
		id, err := core.ParseID(words[1])
		if err != nil {
			return err
		}
		return c.submit(func(tx *broker.Tx) (string, error) {
			_, err := tx.Ack(c.stream, c.group, []core.ID{id})
			return "OK", err
		})
	case words[0] == "JOIN" && len(words) == 3 && c.group == "":
		return c.join(ctx, words[1], words[2])
	}
	return errors.New("expected ADD, ACK or one JOIN")
}

// submit queues an operation's reply, to leave once what it rests on is durable.
func (c *client) submit(operation func(*broker.Tx) (reply string, _ error)) error {
	_, err := c.b.Submit(func(tx *broker.Tx) {
		reply, err := operation(tx)
		if err != nil {
			reply = "ERR " + err.Error()
		}
		c.send(tx.Commit(), reply)
	})
	return err
}

func (c *client) join(ctx context.Context, stream, group string) error {
	member, err := c.b.Join(ctx, broker.MemberOptions{Stream: stream, Group: group, Window: 1})
	if err != nil {
		return err
	}
	c.stream, c.group = stream, group
	c.send(0, "OK")
	c.delivering.Go(func() {
		defer member.Close()
		for c.out.WaitRoom(ctx) == nil {
			entries, err := member.Next(ctx)
			if err != nil {
				return
			}
			for _, e := range entries {
				c.send(0, fmt.Sprintf("JOB %s %q", e.ID, broker.MessageOf(stream, e.Entry).Payload))
			}
		}
	})
	return nil
}
