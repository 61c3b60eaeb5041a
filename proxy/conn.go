package proxy

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/socket"
	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing"
)

// conn is one client connection and the broker connection behind it.
type conn struct {
	server   *Server
	accepted net.Conn
	opened   time.Duration
	endpoint endpoint
	// source and dialled are the client's view, through a trusted balancer too.
	source     netip.Addr
	dialled    netip.AddrPort
	forwarded  bool
	serverName string
	who        atomic.Pointer[identity]
	// metadataVersion is the broker's newest, once ApiVersions has passed.
	metadataVersion atomic.Int32
	// handshakeAccepted is the broker's answer to the latest SaslHandshake.
	handshakeAccepted atomic.Bool
	// lacksListOffsets is set if the broker does not offer listOffsetsVersion.
	lacksListOffsets atomic.Bool
	// brokerReset is set if a write to the broker met a reset, which a read then no longer can.
	brokerReset atomic.Bool
	// renewAt is the uptime at which the proxy must log in again, or zero.
	renewAt atomic.Int64
	// writesBlind is set by the first Produce with acks=0.
	writesBlind atomic.Bool
	// traits is the library.Traits of the client's ApiVersions.
	traits atomic.Uint32

	// The request goroutine's own.
	sasl        saslState
	noted       habit
	rackField   stringField
	requests    uint32
	requestPace pace
	// The response goroutine's own.
	responsePace pace
	// directTopics is the answer to askDirectReplicas, until the client's own comes.
	directTopics []kmsg.MetadataResponseTopic
	// writeSampled is the sweep during which a Produce response was last read whole.
	writeSampled uint32

	// mu guards what follows, and is never held across I/O. The streams, client and
	// broker are set by the request goroutine, which may read them freely, while no other runs.
	mu         sync.Mutex
	changed    sync.Cond
	client     socket.Conn
	fromClient *wire.Stream
	broker     *BrokerConn
	// believed is the node that the client asked for; broker may be its stand-in.
	believed   int32
	standIn    bool
	detaching  bool
	inFlight   inFlight
	consumer   *routing.Consumer
	lag        *routing.Lag
	ledger     ledger
	watch      watch
	running    int8
	drain      drain
	leaving    leaving
	stray      stray
	heartbeats uint32
	// deaf is set once responses can no longer reach the client.
	deaf     bool
	reported bool
}

func newConn(s *Server, accepted net.Conn, e endpoint) *conn {
	c := &conn{
		server: s, accepted: accepted, opened: s.uptime(), endpoint: e,
		source: addrPort(accepted.RemoteAddr()).Addr(), dialled: addrPort(accepted.LocalAddr()),
		believed: routing.NoBrokerID, running: 1,
	}
	c.changed.L = &c.mu
	c.requestPace.resume, c.responsePace.resume = c.relayRequests, c.relayResponses
	return c
}

func (c *conn) serve() {
	client, err := c.handshake()
	if err != nil {
		c.abort(err)
		c.leave()
		return
	}
	c.mu.Lock()
	c.client = client
	c.fromClient = wire.NewStream(client, c.server.dialer.pool, &c.server.heldRequests)
	c.mu.Unlock()
	c.relayRequests()
}

// attach starts relaying to a broker that is, or stands in for, node believed.
func (c *conn) attach(broker *BrokerConn, believed int32) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.deaf {
		_ = broker.Close()
		return net.ErrClosed
	}
	c.broker, c.believed = broker, believed
	c.fromClient.To(broker.socket, c.server.pipes.Splicer(c.client, broker.socket))
	broker.stream.To(c.client, c.server.pipes.Splicer(broker.socket, c.client))
	c.running++
	go c.relayResponses()
	return nil
}

// detach ends the broker connection, on which nothing is in flight, and keeps the
// client's. Its next request dials again.
func (c *conn) detach() error {
	c.mu.Lock()
	c.detaching = true
	c.mu.Unlock()
	_ = c.broker.socket.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.running > 1 && !c.deaf {
		c.changed.Wait()
	}
	if c.deaf {
		return net.ErrClosed
	}
	c.broker, c.believed, c.detaching = nil, routing.NoBrokerID, false
	return nil
}

// endRequests lets the broker have all that the client sent, whatever went wrong
// after it. The broker then closes its side, which ends the responses.
func (c *conn) endRequests(err error) {
	c.brokerReset.Store(c.fromClient.SinkFailed() && socket.IsReset(err))
	c.mu.Lock()
	c.watch.requestsEnded = true
	c.mu.Unlock()
	if c.broker == nil {
		c.abort(err)
	} else {
		c.fromClient.Flush()
		// The cause is reported first, or the broker's close could be taken for it.
		if !errors.Is(err, io.EOF) && !c.fromClient.SinkFailed() {
			c.hangUp(err)
			_ = c.client.Close()
		}
		_ = c.broker.socket.CloseWrite()
	}
	c.fromClient.Close()
	c.client.Release()
	c.mu.Lock()
	c.noteUnansweredWrites()
	c.mu.Unlock()
	c.leave()
}

func (c *conn) endResponses(err error) {
	c.mu.Lock()
	detaching := c.detaching
	c.mu.Unlock()
	from := c.broker.stream
	if detaching {
		_ = c.broker.Close()
		c.leave()
		return
	}
	if from.Flush(); from.SinkFailed() || errors.Is(err, errClientGone) {
		// The client has gone, but writes that need no answer may still be on their way.
		c.hangUp(err)
		from.Discard()
	} else if socket.IsReset(err) || c.brokerReset.Load() {
		// Some clients read a reset as a refusal of their last request, and fall back.
		socket.ResetOnClose(c.accepted)
	}
	c.abort(err)
	_ = c.broker.Close()
	c.leave()
}

// hangUp gives up on responses, and reports the first reason for doing so.
func (c *conn) hangUp(err error) {
	c.mu.Lock()
	first := !c.reported
	c.deaf, c.reported = true, true
	c.changed.Broadcast()
	// A drain has been counted under its own reason.
	quiet := !first || err == nil || c.drain.saidGoodbye && errors.As(err, &closure{}) ||
		errors.Is(err, io.EOF) && !errors.As(err, &failure{}) || c.server.ctx.Err() != nil
	if quiet {
		c.mu.Unlock()
		return
	}
	fields := c.logFields()
	c.mu.Unlock()
	c.server.report(err, fields...)
}

// abort closes both sockets now. Any goroutine may call it.
func (c *conn) abort(err error) {
	c.hangUp(err)
	c.mu.Lock()
	client, broker := c.client, c.broker
	c.mu.Unlock()
	if client != nil {
		_ = client.Close()
	} else {
		_ = c.accepted.Close()
	}
	if broker != nil {
		_ = broker.socket.Close()
	}
}

// leave is the last call of each goroutine.
func (c *conn) leave() {
	c.mu.Lock()
	c.running--
	c.changed.Broadcast()
	last := c.running == 0
	if last {
		c.settleLedger()
		if c.consumer != nil {
			c.consumer.Close()
		}
	}
	c.mu.Unlock()
	if !last {
		return
	}
	if who := c.who.Load(); who != nil {
		// The client is likely to reconnect, and must be remembered when it does.
		c.server.clients.keep(who.client)
	}
	c.server.dismiss(c)
}
