package relay

import (
	"time"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/wire"
)

const (
	// lullWithin is how long a connection may take to have nothing in flight by itself.
	lullWithin = 5 * time.Second
	// noticeWithin is how long a client has to notice that it was drained.
	noticeWithin = 5 * time.Second
)

// drain is the way to a close between requests.
type drain struct {
	reason  ending.Reason
	started bool
	// refusing stops new requests, and halfClosed follows the last response.
	refusing, halfClosed bool
	// dropped is set once the client has a request that will get no answer, and so can get none to a later one.
	dropped     bool
	awaitsLull  bool
	endsInReset bool
	// patience is how much longer the client may take over an exchange of several requests.
	patience     time.Duration
	lull, notice Stopwatch
}

// Drain ends the connection between requests, from the next response or tick. A request that
// needs an answer is either answered or never forwarded, so the client's retry cannot repeat one.
func (c *Conn[N]) Drain(reason ending.Reason) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if d := &c.drain; !d.started {
		d.started, d.reason, d.refusing = true, reason, d.patience == 0 && !d.awaitsLull
	}
}

// HurryDrain does not wait for a tick to end a draining connection that is idle.
func (c *Conn[N]) HurryDrain() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.halfCloseIfDone()
}

// HoldDrain makes a drain, now or later, wait this long for the next request of an exchange. Zero ends the exchange.
func (c *Conn[N]) HoldDrain(within time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drain.patience = within
	c.halfCloseIfDone()
}

// DrainInLull makes a later drain refuse no request, if it can help it, but wait for a moment with none in flight.
func (c *Conn[N]) DrainInLull() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drain.awaitsLull = true
}

// ResetIfUnnoticed is for a client that may never read. After a clean close, its next write would seem to succeed.
func (c *Conn[N]) ResetIfUnnoticed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drain.endsInReset = true
}

// Refusing reports whether a drain has begun to drop requests.
func (c *Conn[N]) Refusing() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.drain.refusing
}

// refuses reports whether a request is not to be forwarded.
func (d *drain) refuses(spared bool) bool {
	return d.refusing && (!spared || d.dropped || d.halfClosed)
}

// dropRequest leaves the client's frame unanswered. The close does not wait for a tick, since what the client sends meanwhile is lost too.
func (c *Conn[N]) dropRequest() {
	c.client.Stream.DropRest()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drain.dropped = true
	c.halfCloseIfDone()
}

// tickDrain runs with c.mu held.
func (c *Conn[N]) tickDrain() {
	d := &c.drain
	exchanging := c.queue.count > 0 && c.queue.at(0).Step
	if !exchanging {
		d.patience = max(d.patience-TickEvery, 0)
	}
	if d.lull.Tick(d.started && d.patience == 0 && !exchanging, 0) > lullWithin {
		d.refusing = true
	}
	c.halfCloseIfDone()
	// While the broker is slow, writes from before the half-close may still be unread.
	wait, _ := c.client.Stream.Waiting()
	if d.notice.Tick(d.halfClosed && !c.requestsEnded && wait != wire.WaitSink, 0) > noticeWithin {
		if d.endsInReset {
			c.ResetOnClose()
		}
		// Unlike Abort, this lets all that was read be delivered.
		go c.client.Close()
	}
}

// halfCloseIfDone runs with c.mu held. Reading goes on, because a write with acks=0 may be crossing the close.
func (c *Conn[N]) halfCloseIfDone() {
	d := &c.drain
	if !d.started || d.halfClosed || c.queue.count > 0 || c.turnTaken || d.patience > 0 && !d.refusing || c.client.Conn == nil || c.clientGone {
		return
	}
	d.refusing, d.halfClosed = true, true
	go func() {
		c.handler.Ending(d.reason)
		_ = c.client.CloseWrite()
	}()
}
