package relay

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/socket"
	"github.com/zoneproxy/zoneproxy/internal/wire"
)

// Conn is one client connection and the broker connection behind it.
type Conn[N any] struct {
	group    *Group
	handler  Handler[N]
	accepted net.Conn
	// brokerReset is set if a write to the broker met a reset, which a read then no longer can.
	brokerReset atomic.Bool

	// The request pump's own.
	request     Request
	requests    uint32
	requestPace pace
	// The response pump's own.
	answering    Pending[N]
	responsePace pace

	// mu guards what follows, and is never held across I/O. The request pump sets client
	// and broker while no other runs, so both pumps may read them freely.
	mu             sync.Mutex
	changed        sync.Cond
	client, broker socket.Peer
	queue          queue[N]
	drain          drain
	stalls         stalls
	pumps          int8
	detaching      bool
	requestsEnded  bool
	// turnTaken is set while the handler answers a request from another source.
	turnTaken bool
	// clientGone is set once responses can no longer reach the client.
	clientGone bool
}

// Init readies c, which must not be copied afterwards, for a connection that was just accepted.
func (c *Conn[N]) Init(group *Group, accepted net.Conn, handler Handler[N]) {
	c.group, c.handler, c.accepted, c.pumps = group, handler, accepted, 1
	c.changed.L = &c.mu
	c.requestPace.resume, c.responsePace.resume = c.pumpRequests, c.pumpResponses
}

// Serve becomes the request pump, once handshake has done all that comes before the first
// frame. It may return early, when the pump parks; the end is Handler.Closed.
func (c *Conn[N]) Serve(handshake func() (socket.Conn, error)) {
	client, err := handshake()
	if err != nil {
		c.Abort(err)
		c.exitPump()
		return
	}
	c.mu.Lock()
	c.client = socket.Peer{Conn: client, Stream: wire.NewStream(client, c.group.options.Pool, &c.group.held)}
	c.mu.Unlock()
	c.pumpRequests()
}

// FromClient is the stream that Handler.Request reads.
func (c *Conn[N]) FromClient() *wire.Stream { return c.client.Stream }

// FromBroker is the stream that Handler.Response reads.
func (c *Conn[N]) FromBroker() *wire.Stream { return c.broker.Stream }

// Attach starts relaying to a broker, and owns its connection from then on.
func (c *Conn[N]) Attach(broker socket.Peer) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.clientGone {
		broker.Dispose()
		return net.ErrClosed
	}
	c.broker = broker
	c.client.Stream.To(broker.Conn, c.group.pipes.Splicer(c.client.Conn, broker.Conn))
	c.Join(broker)
	c.pumps++
	go c.pumpResponses()
	return nil
}

// Detach ends the broker connection, on which nothing is in flight, and keeps the client's.
func (c *Conn[N]) Detach() error {
	c.mu.Lock()
	c.detaching = true
	c.mu.Unlock()
	_ = c.broker.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.pumps > 1 && !c.clientGone {
		c.changed.Wait()
	}
	if c.clientGone {
		return net.ErrClosed
	}
	c.broker, c.detaching = socket.Peer{}, false
	return nil
}

// Abort closes both sockets now. err may be nil.
func (c *Conn[N]) Abort(err error) {
	c.giveUpOnClient(err)
	c.mu.Lock()
	client, broker := c.client.Conn, c.broker.Conn
	c.mu.Unlock()
	if client != nil {
		_ = client.Close()
	} else {
		_ = c.accepted.Close()
	}
	if broker != nil {
		_ = broker.Close()
	}
}

// giveUpOnClient ends the responses, and tells the handler the first reason for doing so.
func (c *Conn[N]) giveUpOnClient(err error) {
	_, chosen := errors.AsType[ending.Reason](err)
	c.mu.Lock()
	// A drain has been told under its own reason.
	told := c.clientGone || chosen && c.drain.halfClosed
	c.clientGone = true
	c.changed.Broadcast()
	c.mu.Unlock()
	if !told && err != nil && (!errors.Is(err, io.EOF) || ending.IsFailure(err)) {
		c.handler.Ending(err)
	}
}

func (c *Conn[N]) exitPump() {
	c.mu.Lock()
	c.pumps--
	last := c.pumps == 0
	c.changed.Broadcast()
	c.mu.Unlock()
	if last {
		c.handler.Closed()
	}
}

// ResetOnClose makes the client's connection end in a reset.
func (c *Conn[N]) ResetOnClose() { socket.ResetOnClose(c.accepted) }
