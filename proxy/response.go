package proxy

import (
	"errors"
	"io"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/wire"
)

// relayResponses is the goroutine that reads the broker.
func (c *conn) relayResponses() {
	from := c.broker.stream
	for {
		size := from.Frame()
		var err error
		if from.Err() == nil {
			err = c.relayResponse(size)
		}
		if err != nil || from.Err() != nil {
			c.endResponses(responseError(err, from))
			return
		}
		if c.responsePace.doze(c.server, from, c.broker.socket) {
			return
		}
	}
}

func responseError(err error, from *wire.Stream) error {
	if err == nil {
		err = from.Err()
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return failf(CauseBadResponse, "the broker closed the connection half-way through a response")
	}
	if from.SinkFailed() {
		return err
	}
	return classify(refusedByTLS(err), CauseBadResponse)
}

func (c *conn) relayResponse(size int) error {
	from := c.broker.stream
	p, err := c.match(size)
	if err != nil {
		return err
	}
	var capture []byte
	switch key := kmsg.Key(p.key); {
	case p.fate == captured || p.fate == withheld:
		if from.Rest(); p.fate == captured || from.Err() == nil && !c.loginRefused(&p, from.Held()) {
			capture = slices.Clone(from.Drop())
		}
		from.PassRest()
	case key == kmsg.Produce:
		err = c.relayProduceResponse(&p)
	case key == kmsg.Fetch:
		err = c.relayFetchResponse(&p)
	case key == kmsg.ShareFetch:
		from.ShareFetchResponse(p.version)
	default:
		err = c.relayRareResponse(&p)
	}
	if errors.Is(from.Err(), wire.ErrMalformed) {
		return badResponse(p.key, p.version, from.Err())
	}
	if err != nil || from.Err() != nil {
		return err
	}
	if !from.Buffered() {
		from.Flush()
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.inFlight.pop()
	if capture != nil {
		c.inFlight.captured = capture
	}
	c.ledger.toClient[kindOf(p.key)] += uint64(4 + size)
	if p.sent != 0 {
		c.server.totals.latency[kindOf(p.key)].observe(c.server.uptime() - p.sent)
	}
	c.changed.Signal()
	c.sayGoodbye()
	return nil
}

// relayRareResponse relays the responses that are not walked in place.
func (c *conn) relayRareResponse(p *pending) error {
	switch key := kmsg.Key(p.key); {
	case key == kmsg.Metadata:
		return c.relayMetadataResponse(p)
	case key == kmsg.ListOffsets && p.fate == learned:
		return c.absorbEnds(p)
	case p.fate == forConsumers:
		return c.relayJoinResponse(p)
	case key == kmsg.ApiVersions:
		return rewrite(c, p, c.clampVersions)
	case key == kmsg.SASLHandshake:
		return rewrite(c, p, c.noteHandshake)
	}
	return c.relayEndpoints(p)
}

// match reads a response's header and finds its request.
func (c *conn) match(size int) (pending, error) {
	c.mu.Lock()
	due, first, deaf := c.inFlight.count > 0, c.inFlight.answered == 0, c.deaf
	var p pending
	if due {
		p = c.inFlight.ring[c.inFlight.head]
	}
	c.mu.Unlock()
	if first {
		if err := foreignProtocol(size, "broker"); err != nil {
			return p, err
		}
	}
	switch {
	case deaf:
		return p, errClientGone
	case !due:
		return p, failf(CauseBadResponse, "the broker sent a response that no request asked for")
	case size < 0:
		return p, failf(CauseBadResponse, "the broker declared a response of %d bytes", size)
	case p.key == rawToken:
		return p, nil
	}
	from := c.broker.stream
	if got := from.ResponseHeader(); from.Err() == nil && got != p.correlationID {
		return p, failf(CauseBadResponse, "the broker answered out of order: correlation id %d came when %d was due", got, p.correlationID)
	}
	return p, from.Err()
}

var errClientGone = errors.New("the client has gone")
