package server

// There is no rollback, so the writes of a stopped script stay. It may have removed or acknowledged a message that it
// had yet to store elsewhere. All that it knew is in its arguments and in the replies to its commands, so those are
// stored in the same step, much as a dead letter would be. Each user has a stream for them, so that none can use up
// another's room.

import (
	"cmp"
	"fmt"
	"log/slog"
	"strconv"

	"github.com/weirmq/weir/adapters/internal/resp/protocol"
	"github.com/weirmq/weir/adapters/resp/internal/script"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

const (
	// maxTranscripts is the bytes from which a user's stream takes no further transcript.
	maxTranscripts = 64 << 20
	// transcriptPart is the most of a transcript that one entry holds.
	transcriptPart = 1 << 20
	// scriptLogRate is how many lines of each sort scripts may log in a second.
	scriptLogRate = 20
)

// limitError is the reply to a script that has met one of Weir's limits. It matches core.ErrTooLarge.
type limitError struct{ error }

func (e limitError) Unwrap() []error { return []error{e.error, core.ErrTooLarge} }

// scriptError is an error that a script has raised. The script chose its code, so INFO counts it under ERR, unless it
// has been counted as the error of one of the script's commands.
type scriptError struct {
	error
	counted bool
}

func (e scriptError) Unwrap() error { return e.error }

// reportStop logs that a limit has ended a script, and stores its transcript if it may have lost something. It returns
// the error for the client.
func (c *client) reportStop(s *script.Script, args [][]byte, result script.Result) error {
	reply := scriptError{result.Err, result.FromCommand}
	if result.Effect != script.Removed {
		if result.Stopped {
			c.logScript(&c.server.scriptStops, slog.LevelWarn, "a script was stopped", s, "reason", result.Err)
		}
		return reply
	}
	id, err := c.storeTranscript(s, args, result)
	if err != nil {
		c.logScript(&c.server.scriptStops, slog.LevelError, "a script was stopped after it had written, and its transcript cannot be stored", s,
			"reason", fmt.Sprintf("%.256v", result.Err), "error", err)
		reply.error = failf("%v Its writes stay, and its transcript cannot be stored: %v", result.Err, err)
	} else {
		c.logScript(&c.server.scriptStops, slog.LevelWarn, "a script was stopped after it had written", s,
			"reason", fmt.Sprintf("%.256v", result.Err), "stream", c.transcripts(), "id", id)
		reply.error = failf("%v Its writes stay, and its transcript is entry %v of %s.", result.Err, id, c.transcripts())
	}
	return reply
}

// transcripts returns the name of the stream for the user's transcripts.
func (c *client) transcripts() string { return broker.TranscriptPrefix + c.userName() }

// transcriptRoom returns the reason why no transcript can be stored now, or nil.
func (c *client) transcriptRoom() error {
	stream, tx := c.transcripts(), c.tx.Unchecked()
	if c.typeOf(stream) == core.NoKey {
		return tx.DiskRoom()
	} else if info, _ := tx.Stream(stream); info.Bytes >= maxTranscripts { // CheckAppends reports a wrong type
		return fmt.Errorf("%s has reached its limit of %d MiB, and an admin must trim it", stream, maxTranscripts>>20)
	}
	return tx.CheckAppends(stream, [][][]byte{{[]byte("part"), nil}})
}

// storeTranscript appends the script's own command, and then each of its commands with the reply, all in RESP. It
// returns the ID of the first entry.
func (c *client) storeTranscript(s *script.Script, args [][]byte, result script.Result) (first core.ID, err error) {
	if err := c.transcriptRoom(); err != nil {
		return first, err
	}
	stream, reason := c.transcripts(), []byte(result.Err.Error())
	reason = reason[:min(len(reason), 256)]
	size, parts := min(transcriptPart, c.server.b.Config().Limits.MaxEntrySize/2), 0
	var w protocol.Writer
	store := func(least int) {
		rest := w.Buf
		for ; len(rest) >= least && err == nil; rest = rest[min(len(rest), size):] {
			parts++
			var id core.ID
			id, err = c.tx.Unchecked().Append(stream, [][]byte{
				[]byte("script"), []byte(s.Digest.String()),
				[]byte("error"), reason,
				[]byte("part"), strconv.AppendInt(nil, int64(parts), 10),
				[]byte("transcript"), rest[:min(len(rest), size)],
			}, core.AppendOptions{})
			first = cmp.Or(first, id)
		}
		w.Buf = w.Buf[:copy(w.Buf, rest)]
	}
	add := func(call script.Call) {
		w.Array(len(call.Args))
		for _, arg := range call.Args {
			w.Bytes(arg)
		}
		w.Buf = append(w.Buf, call.Reply...)
	}
	total := commandSize(args)
	for _, call := range result.Calls {
		total += commandSize(call.Args) + len(call.Reply)
	}
	c.tx.Reserve(total + total/64)
	add(script.Call{Args: args})
	for i := 0; i < len(result.Calls) && err == nil; i++ {
		if add(result.Calls[i]); result.Calls[i].Reply == "" {
			w.Error("ERR the reply was too large for the script")
		}
		if len(w.Buf) >= size {
			store(size)
		}
	}
	store(1)
	return first, err
}

// commandSize returns about the bytes of a command in RESP.
func commandSize(args [][]byte) (size int) {
	for _, arg := range args {
		size += len(arg) + 8
	}
	return size
}

// logQuota counts the lines of the present second. It is guarded by the shard's lock.
type logQuota struct {
	second         int64
	lines, skipped int
}

func (c *client) logScript(quota *logQuota, level slog.Level, message string, s *script.Script, attrs ...any) {
	logger := c.server.b.Logger()
	if !logger.Enabled(c.ctx, level) {
		return
	} else if second := c.tx.Now() / 1000; second != quota.second {
		quota.second, quota.lines = second, 0
	}
	if quota.lines++; quota.lines > scriptLogRate {
		quota.skipped++
		return
	} else if quota.skipped > 0 {
		attrs, quota.skipped = append(attrs, "lines_skipped", quota.skipped), 0
	}
	logger.Log(c.ctx, level, message, append([]any{"script", s.Digest.String(), "user", c.userName()}, attrs...)...)
}
