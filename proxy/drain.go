package proxy

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/zoneproxy/zoneproxy/routing/library"
)

const (
	// nextStepWithin is how long a drain waits for the next request of a login or a rebalance.
	nextStepWithin = 5 * time.Second
	// handshakeWithin is the same after ApiVersions, which need not be followed by anything.
	handshakeWithin = time.Second
	// heartbeatWithin is several of any library's default intervals.
	heartbeatWithin = 12 * time.Second
	// lullWithin is how long a group member's connection may take to have nothing in flight by itself.
	lullWithin = 5 * time.Second
)

// closure is an error with which the proxy ends a connection that has not failed.
type closure struct{ reason CloseReason }

func (c closure) Error() string { return "closing a connection: " + c.reason.String() }

// drain is the way to a close between requests. conn.mu guards it.
type drain struct {
	started bool
	reason  CloseReason
	// refusing stops new requests, and saidGoodbye follows the last response.
	refusing, saidGoodbye bool
	// patience is how much longer the client may take over an exchange of several requests.
	// Some libraries give up for good at a close in a login, and one in a rebalance starts another.
	patience time.Duration
	// owesNotice is set until the client has been told that its coordinator is going.
	owesNotice bool
	// coordinates is set once the connection has carried a group member's or a transaction's request.
	coordinates bool
}

// startDrain ends the connection between requests. A request that needs an answer is
// either answered or never forwarded, so the client's retry cannot repeat one.
func (c *conn) startDrain(reason CloseReason) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drainLocked(reason)
	c.sayGoodbye()
}

// drainLocked leaves the goodbye to the next response or sweep.
func (c *conn) drainLocked(reason CloseReason) {
	d := &c.drain
	if d.started {
		return
	}
	d.started, d.reason = true, reason
	if d.owesNotice = c.heartbeats > 0 && c.library().Has(library.NeedsNotice); d.owesNotice {
		d.patience = heartbeatWithin
	}
	d.refusing = d.patience == 0 && !d.coordinates
}

// awaitStep holds a drain up for the next request of an exchange. Zero ends the exchange.
func (c *conn) awaitStep(within time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.drain.owesNotice {
		c.drain.patience = within
	}
	c.sayGoodbye()
}

// advanceDrain is a sweep's share.
func (c *conn) advanceDrain() {
	d, q := &c.drain, &c.inFlight
	exchanging := q.count > 0 && isStep(kmsg.Key(q.ring[q.head].key))
	if !exchanging {
		d.patience = max(d.patience-sweepEvery, 0)
	}
	if c.watch.lull.sample(d.started && d.patience == 0 && !exchanging, 0) > lullWithin {
		d.refusing = true
	}
	c.sayGoodbye()
}

func isRebalance(key kmsg.Key) bool { return key == kmsg.JoinGroup || key == kmsg.SyncGroup }

// isStep reports whether a request may be one of several in an exchange.
func isStep(key kmsg.Key) bool { return isRebalance(key) || precedesLogin(key) || key == rawToken }

// sayGoodbye half-closes a draining connection that has nothing left to answer.
// Reading goes on, because a write with acks=0 may be crossing the close.
func (c *conn) sayGoodbye() {
	d := &c.drain
	if !d.started || d.saidGoodbye || c.inFlight.count > 0 || d.patience > 0 && !d.refusing || c.client == nil || c.deaf {
		return
	}
	d.refusing, d.saidGoodbye = true, true
	why, fields := closure{d.reason}, c.logFields()
	go func() {
		c.server.report(why, fields...)
		_ = c.client.CloseWrite()
	}()
}

// logFields names the connection, with c.mu held.
func (c *conn) logFields() []zap.Field {
	fields := []zap.Field{zap.Stringer("client", c.source), zap.Stringer("listener", c.accepted.LocalAddr())}
	if who := c.who.Load(); who != nil {
		fields = append(fields, zap.String("client_id", clip(who.id)))
	}
	if c.broker != nil {
		fields = append(fields, zap.String("broker", c.broker.address))
	}
	return fields
}
