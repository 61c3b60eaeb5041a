package proxy

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// fate is what becomes of a response.
type fate uint8

const (
	relayed fate = iota
	// steered: a consumer's Fetch.
	steered
	// maybeLate: a consumer's Fetch at a broker that may be behind the one that it came from.
	maybeLate
	// forProducer: Metadata in which a keyless topic's leaders may be hidden.
	forProducer
	// forLeaver: Metadata in bypass, whose leaders may be wrong for a client that dials them.
	forLeaver
	// aboutStray: the proxy's own Metadata, on whether the client has a local leader to go to.
	aboutStray
	// aboutReplicas: the proxy's own Metadata, with the replicas for the client's that follows.
	aboutReplicas
	// forConsumers: a JoinGroup whose members' subscriptions may hold zones.
	forConsumers
	// learned: what the proxy asked for, which the client never sees.
	learned
	// captured: handed to the request goroutine, which is waiting for it.
	captured
	// withheld: the last reply of a login, captured unless it is a refusal.
	withheld
)

// rawToken stands for the API key of a SASL token that has no header.
const rawToken = -1

// longIDInFlight is the in-flight limit under a long client.id, of which each
// pending request may keep a copy.
const longIDInFlight = 16

// pending is a request whose response is due. Responses come in order and name
// neither key nor version, so this is the only way to read them.
type pending struct {
	who           *identity
	correlationID int32
	key, version  int16
	fate          fate
	// sent is the uptime at which a request sampled for latency was read.
	sent time.Duration
}

// inFlight is a ring of pending requests. A response leaves it only once it has
// been written, unless another is already arriving: so while the ring is
// empty, the response goroutine does not touch the client.
type inFlight struct {
	ring        []pending
	head, count int
	// answered counts the responses so far.
	answered uint32
	captured []byte
}

func (q *inFlight) push(p pending) {
	if q.count == len(q.ring) {
		grown := make([]pending, max(1, 2*q.count))
		copy(grown[copy(grown, q.ring[q.head:]):], q.ring[:q.head])
		q.ring, q.head = grown, 0
	}
	q.ring[(q.head+q.count)&(len(q.ring)-1)] = p
	q.count++
}

func (q *inFlight) pop() {
	q.ring[q.head] = pending{}
	q.head = (q.head + 1) & (len(q.ring) - 1)
	q.count--
	q.answered++
}

// expect queues a request of size bytes before any of it is passed. It reports
// false if the request must be dropped instead.
func (c *conn) expect(p pending, size int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	limit := c.server.cfg.Limits.InFlight
	if len(p.who.id) > maxTextBytes {
		limit = min(limit, longIDInFlight)
	}
	if c.inFlight.count >= limit && !c.deaf {
		c.server.totals.events[EventInFlightWait].Add(1)
		c.awaitInFlight(limit / 2)
	}
	if c.drain.refusing && p.fate != captured {
		return false
	}
	if !c.deaf {
		c.inFlight.push(p)
	}
	c.ledger.toBroker[kindOf(p.key)] += uint64(size)
	return true
}

// awaitInFlight waits, with c.mu held on entry and exit, until at most n
// responses are due.
func (c *conn) awaitInFlight(n int) {
	c.mu.Unlock()
	c.fromClient.Flush()
	c.mu.Lock()
	c.watch.heldUp = true
	for c.inFlight.count > n && !c.deaf {
		c.changed.Wait()
	}
	c.watch.heldUp = false
}

// settle waits for every response that is due, and gives the one captured, if any.
func (c *conn) settle() ([]byte, error) {
	// A request that was cut off will never be answered.
	if err := c.fromClient.Err(); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.awaitInFlight(0); c.deaf {
		return nil, net.ErrClosed
	}
	frame := c.inFlight.captured
	c.inFlight.captured = nil
	return frame, nil
}

// answer sends the client a frame that no broker made, in its turn.
func (c *conn) answer(frame []byte) error {
	if _, err := c.settle(); err != nil {
		return err
	}
	_ = c.client.SetWriteDeadline(time.Now().Add(c.server.cfg.Limits.StallTimeout))
	defer func() { _ = c.client.SetWriteDeadline(time.Time{}) }()
	return c.client.WritePieces([][]byte{frame})
}

// reply drops the client's request and answers it with resp.
func (c *conn) reply(r *request, resp kmsg.Response) error {
	c.fromClient.DropRest()
	c.mu.Lock()
	refusing := c.drain.refusing
	c.mu.Unlock()
	if refusing {
		// An earlier request may have been dropped, and answers must come in order.
		return nil
	}
	return c.answer(encodeResponse(r.CorrelationID, resp))
}

// inject sends a request of the proxy's own ahead of the client's held one.
func (c *conn) inject(req kmsg.Request, f fate) {
	c.injectAs(c.who.Load().idFor(req.Key()), req, f)
}

func (c *conn) injectAs(clientID string, req kmsg.Request, f fate) {
	// Any number would do; this one is recognisable in a broker's request log.
	const correlationID = 0x7a6f6e65
	who := c.who.Load()
	frame := encodeRequest(req, correlationID, clientID)
	if c.expect(pending{who: who, correlationID: correlationID, key: req.Key(), version: req.GetVersion(), fate: f}, len(frame)) {
		c.fromClient.Emit(frame)
	}
}

// Request makes conn a kmsg.Requestor for the request goroutine: it injects req,
// at the version that it has, and waits for the response.
func (c *conn) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	defer context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			c.abort(failf(CauseHandshakeTimeout, "the broker did not answer the proxy's %s in time", kmsg.NameForKey(req.Key())))
		}
	})()
	c.inject(req, captured)
	frame, err := c.settle()
	if err != nil {
		return nil, err
	}
	resp, _, err := decodeResponse(frame, req.Key(), req.GetVersion())
	return resp, err
}

// inTurn is a kmsg.Requestor like conn, for a connection that is in use. Its timeout
// starts once the requests ahead have been answered, which may rightly take minutes.
type inTurn struct{ *conn }

func (t inTurn) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	if _, err := t.settle(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, t.server.cfg.Limits.HandshakeTimeout)
	defer cancel()
	return t.conn.Request(ctx, req)
}
