package relay

import (
	"cmp"
	"errors"
	"io"
	"net"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/socket"
	"github.com/zoneproxy/zoneproxy/internal/wire"
)

const (
	// Under a client.id longer than longIDBytes, of which each note may keep a copy, only longIDInFlight may be unanswered.
	longIDBytes, longIDInFlight = 256, 16
)

// Request is the client's frame that is being relayed.
type Request struct {
	// Request is zero until ReadHeader.
	wire.Request
	// Size counts the length field too.
	Size int
	// Number counts the connection's frames, from 1.
	Number uint32

	longID bool
}

func (c *Conn[N]) pumpRequests() {
	from := c.client.Stream
	for {
		if err := cmp.Or(c.relayRequest(from), from.Err()); err != nil {
			c.endRequests(ending.Classify(err, ending.BadRequest))
			return
		}
		if c.requestPace.park(c.group, c.client) {
			return
		}
	}
}

func (c *Conn[N]) relayRequest(from *wire.Stream) error {
	size := from.Frame()
	if from.Err() != nil {
		return from.Err()
	}
	if c.requests++; c.requests == 1 {
		if err := ending.ForeignProtocol(size, "client"); err != nil {
			return err
		}
	}
	if limit := c.group.options.FrameBytes; size < 0 || size > limit {
		return ending.Failf(ending.FrameLimit, "a request declares %d bytes, and max-frame-bytes allows 0 to %d", size, limit)
	}
	c.request, c.requestPace.midExchange = Request{Size: 4 + size, Number: c.requests}, false
	return c.handler.Request(&c.request)
}

// ReadHeader completes the Request, unless it is a RawToken. The client.id is good until the next field is read.
func (c *Conn[N]) ReadHeader() (clientID []byte, err error) {
	c.request.Request, clientID = wire.RequestHeader(c.client.Stream)
	c.request.longID = len(clientID) > longIDBytes
	return clientID, c.client.Stream.Err()
}

// Forward begins to pass the client's frame on, with edits in frame order, and queues p for its response. The
// handler must pass the rest. It reports false if the frame was dropped instead, as in a drain.
func (c *Conn[N]) Forward(p Pending[N], edits ...wire.Edit) bool {
	from := c.client.Stream
	if from.Err() != nil || !c.enqueue(p) {
		c.dropRequest()
		return false
	}
	wire.ApplyEdits(from, edits...)
	return true
}

// Inject sends a frame of the handler's own ahead of the client's, or reports false as Forward does.
func (c *Conn[N]) Inject(p Pending[N], frame []byte) bool {
	queued := c.enqueue(p)
	if queued {
		c.client.Stream.Emit(frame)
	}
	return queued
}

// enqueue comes before any of a request is passed.
func (c *Conn[N]) enqueue(p Pending[N]) bool {
	limit := c.group.options.InFlight
	c.requestPace.midExchange = p.Step
	if c.request.longID {
		limit = min(limit, longIDInFlight)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.queue.count >= limit && !c.clientGone {
		c.group.options.OnInFlightWait()
		c.awaitAtMost(limit / 2)
	}
	if c.drain.refuses(p.Spared) && !p.Awaited {
		return false
	}
	if !c.clientGone {
		c.queue.push(p)
	}
	return true
}

// awaitAtMost waits, with c.mu held on entry and exit, until at most n responses are due.
func (c *Conn[N]) awaitAtMost(n int) {
	c.mu.Unlock()
	c.client.Stream.Flush()
	c.mu.Lock()
	c.stalls.clientHeldUp = true
	for c.queue.count > n && !c.clientGone {
		c.changed.Wait()
	}
	c.stalls.clientHeldUp = false
}

// AwaitResponses returns once Handler.Response has had every response that is due.
func (c *Conn[N]) AwaitResponses() error {
	// A request that was cut off will never be answered.
	if err := c.client.Stream.Err(); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.awaitAtMost(0); c.clientGone {
		return net.ErrClosed
	}
	return nil
}

// endRequests lets the broker have all that the client sent, whatever went wrong
// after it. The broker then closes its side, which ends the responses.
func (c *Conn[N]) endRequests(err error) {
	from := c.client.Stream
	c.brokerReset.Store(from.SinkFailed() && socket.IsReset(err))
	c.mu.Lock()
	c.requestsEnded = true
	c.mu.Unlock()
	if c.broker.Conn == nil {
		c.Abort(err)
	} else {
		from.Flush()
		// The cause is told first, or the broker's close could be taken for it.
		if !errors.Is(err, io.EOF) && !from.SinkFailed() {
			c.giveUpOnClient(err)
			_ = c.client.Close()
		}
		_ = c.broker.CloseWrite()
	}
	from.Close()
	c.client.Release()

	c.mu.Lock()
	abandoned := make([]Pending[N], c.queue.count)
	for i := range abandoned {
		abandoned[i] = *c.queue.at(i)
	}
	c.mu.Unlock()
	for _, p := range abandoned {
		c.handler.Abandoned(p)
	}
	c.exitPump()
}
