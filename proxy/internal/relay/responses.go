package relay

import (
	"cmp"
	"errors"
	"io"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/socket"
	"github.com/zoneproxy/zoneproxy/internal/wire"
)

var errClientGone = errors.New("the client has gone")

func (c *Conn[N]) pumpResponses() {
	from := c.broker.Stream
	for {
		if err := cmp.Or(c.relayResponse(from), from.Err()); err != nil {
			c.endResponses(responseFailure(err, from))
			return
		}
		if c.responsePace.park(c.group, c.broker) {
			return
		}
	}
}

func (c *Conn[N]) relayResponse(from *wire.Stream) error {
	size := from.Frame()
	if from.Err() != nil {
		return from.Err()
	}
	if err := c.match(from, size); err != nil {
		return err
	}
	if err := cmp.Or(c.handler.Response(&c.answering, 4+size), from.Err()); err != nil {
		return err
	}
	if !from.Buffered() {
		from.Flush()
	}
	c.responsePace.midExchange, c.answering = c.answering.Step, Pending[N]{}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue.pop()
	c.changed.Signal()
	c.halfCloseIfDone()
	return nil
}

// match reads a response's header, and puts its request in c.answering.
func (c *Conn[N]) match(from *wire.Stream, size int) error {
	c.mu.Lock()
	due, first, clientGone := c.queue.count > 0, c.queue.answered == 0, c.clientGone
	if due {
		c.answering = *c.queue.at(0)
	}
	c.mu.Unlock()
	if first {
		if err := ending.ForeignProtocol(size, "broker"); err != nil {
			return err
		}
	}
	switch {
	case clientGone:
		return errClientGone
	case !due:
		return ending.Failf(ending.BadResponse, "the broker sent a response that no request asked for")
	case size < 0:
		return ending.Failf(ending.BadResponse, "the broker declared a response of %d bytes", size)
	case c.answering.Key == RawToken:
		return nil
	}
	if got, want := wire.ResponseHeader(from), c.answering.CorrelationID; from.Err() == nil && got != want {
		return ending.Failf(ending.BadResponse, "the broker answered out of order: correlation id %d came when %d was due", got, want)
	}
	return from.Err()
}

func responseFailure(err error, from *wire.Stream) error {
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return ending.Failf(ending.BadResponse, "the broker closed the connection half-way through a response")
	case from.SinkFailed():
		return err
	}
	return ending.Classify(ending.RefusedByTLS(err), ending.BadResponse)
}

func (c *Conn[N]) endResponses(err error) {
	defer c.exitPump()
	defer c.broker.Dispose()
	c.mu.Lock()
	detaching := c.detaching
	c.mu.Unlock()
	if detaching {
		return
	}
	from := c.broker.Stream
	from.Flush()
	if from.SinkFailed() || errors.Is(err, errClientGone) {
		// The client has gone, but writes that need no answer may still be on their way.
		c.giveUpOnClient(err)
		from.Discard()
	} else if socket.IsReset(err) || c.brokerReset.Load() {
		// Some clients read a reset as a refusal of their last request, and fall back.
		c.ResetOnClose()
	}
	c.Abort(err)
}
