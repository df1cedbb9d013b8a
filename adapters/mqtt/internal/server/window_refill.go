package server

import "github.com/weirmq/weir/broker"

// sharedWhileBehind is how many messages a client takes from its shares between two reads of its own backlog,
// so that neither starves the other.
const sharedWhileBehind = 32

// readAhead is how many messages of a backlog are read beyond those that the window has room for.
const readAhead = 64

// refillIfNeeded starts a refill if no message is ready and some wait on disk.
func (a *attachment) refillIfNeeded(tx *broker.Tx) {
	if !a.refilling && len(a.ready) == 0 && (a.behind || a.hasPendingRetained() || a.room() > 0 && a.sharedWaiting(tx)) {
		a.startRefill()
	}
}

func (a *attachment) hasPendingRetained() bool {
	return len(a.session.pendingRetained) > 0 && !a.waitsForDisk
}

func (a *attachment) startRefill() {
	if !a.refilling {
		a.refilling = true
		a.conn.refills.Go(a.refill)
	}
}

// refill waits for room in the outbox, and then reads and sends the next messages. It runs on a goroutine of its own,
// because it waits for the client and for the disk. A timer that did so would hold up every other timer.
func (a *attachment) refill() {
	pump := a.conn.pump
	if pump.WaitRoom(a.conn.ctx) != nil {
		return
	}
	a.conn.server.longWork <- struct{}{}
	defer func() { <-a.conn.server.longWork }()
	_, _ = pump.Broker.Submit(func(tx *broker.Tx) { // a stopped shard ends the connection
		if !a.ended && len(a.ready) == 0 {
			a.fail(tx, a.readNext(tx))
		}
		a.refilling = false
		a.fillWindow(tx)
	})
}

// readNext adds messages from the disk to the window, and those to be sent again first. It may release the lock.
func (a *attachment) readNext(tx *broker.Tx) error {
	if err := a.readResends(tx); err != nil || a.ended || len(a.resend) > 0 {
		return err
	}
	shared := a.room()
	if a.behind && a.session.size(tx).messages > int64(a.size) {
		shared = max(shared, min(a.size, sharedWhileBehind))
	}
	if err := a.pullShared(tx, shared); err != nil || a.ended {
		return err
	} else if a.behind {
		return a.readBacklog(tx)
	} else if a.hasPendingRetained() {
		return a.sendPendingRetained(tx)
	}
	return nil
}

func (a *attachment) readResends(tx *broker.Tx) error {
	for ; len(a.resend) > 0 && a.readyBytes < maxReadyBytes; a.resend = a.resend[1:] {
		d, err := a.resend[0].reread(tx)
		if err != nil || a.ended {
			return err
		} else if d.lease != nil {
			a.addReady(d)
		} else {
			a.resend[0].end(tx)
		}
	}
	return nil
}

// readBacklog reads enough to fill the window, and readAhead more. It reads at least one message, however much memory
// the shares' messages have taken.
func (a *attachment) readBacklog(tx *broker.Tx) error {
	for more := true; more; more = a.readyBytes < maxReadyBytes && a.room() > -readAhead {
		d, err := a.session.peek(tx)
		if err != nil || a.ended {
			return err
		} else if d.lease == nil {
			a.behind = false
			break
		}
		a.addReady(d)
	}
	return nil
}
