package proxy

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/library"
)

const (
	// brokersLast is how long addresses are trusted unchecked: another node may take one over.
	brokersLast = 30 * time.Second
	// brokersFresh spares clients a login that could teach nothing new.
	brokersFresh = time.Second
	// unreachableLasts stops hints to a broker after a failed dial.
	unreachableLasts = 10 * time.Second
)

type endpointKind uint8

const (
	anyBroker endpointKind = iota
	byPort
	byID
	byAddress
)

// endpoint is what the address that a client dialled says of the broker it wants.
type endpoint struct {
	kind endpointKind
	// number is a port or a node id.
	number  int32
	address string
}

func (e endpoint) String() string {
	if e.kind == byPort {
		return "port " + strconv.Itoa(int(e.number))
	}
	return cmp.Or(e.address, "node id "+strconv.Itoa(int(e.number)))
}

// wanted finds the broker behind the client's endpoint. It is not Live if it is
// dead or unknown.
func (c *conn) wanted(who *identity) routing.Broker {
	brokers := c.server.topology.Brokers()
	switch c.endpoint.kind {
	case byPort:
		return c.server.brokerOnPort(uint16(c.endpoint.number), who.View)
	case byID:
		b, _ := brokers.ByID(c.endpoint.number)
		return b
	}
	b, known := brokers.ByAddress(c.endpoint.address)
	if !known {
		host, port, _ := splitHostPort(c.endpoint.address)
		b.Host, b.Port, b.Live = host, int32(port), true
	}
	return b
}

// connect gives the client its broker connection. A producer must never get a
// usable one to the wrong broker, where a write with acks=0 would vanish.
func (c *conn) connect(first *request) error {
	s, who := c.server, first.who
	s.noteUsed()
	if c.endpoint.kind == anyBroker {
		return c.connectAny(routing.NoBrokerID, seedsFirst)
	}
	unseen := s.cfg.Backend.AnyBroker && !who.View.Listed()
	if c.endpoint.kind != byAddress && (unseen || time.Since(s.topology.Heard()) > brokersLast) {
		// If this fails, what is known is still worth a try, and the client's login can confirm it.
		c.sasl.tentative = errors.Is(s.scout.refresh(who, routing.NoBrokerID), errNeedsLogin)
	}
	if c.portMoved(who) && who.client.claimTurnAway(time.Now()) {
		return closure{ClosePortMoved}
	}
	if who.client.claimRefusal(time.Now()) {
		return closure{CloseLeadersChanged}
	}
	want := c.wanted(who)
	var err error
	if want.Live {
		if err = c.connectTo(want); err == nil {
			return nil
		}
	}
	var f failure
	if errors.As(err, &f) && f.cause != CauseUnreachable && f.cause != CauseTLS {
		return err
	}

	// The broker may be new, or back, or somewhere else.
	c.sasl.tentative = errors.Is(s.scout.refresh(who, want.ID), errNeedsLogin) && time.Since(s.topology.Heard()) > brokersFresh
	if c.sasl.tentative {
		// A login would most likely be made at the wrong broker. One that has begun is not cut here.
		if kmsg.Key(first.Key) != kmsg.SASLHandshake && !c.library().Has(library.RetriesLogin) && who.client.claimTurnAway(time.Now()) {
			return closure{CloseBrokersUnknown}
		}
		return c.connectAny(want.ID, brokersFirst)
	}
	latest := c.wanted(who)
	if latest.Live && (!want.Live || latest.Address() != want.Address()) {
		if err = c.connectTo(latest); err == nil {
			return nil
		}
	}
	if s.cfg.Backend.AnyBroker {
		return c.connectAny(latest.ID, brokersFirst)
	}
	if c.becomeStandIn(who, latest) {
		return c.connectAny(latest.ID, brokersFirst)
	}
	return cmp.Or(err, failf(CauseUnreachable, "no live broker is known for %s", c.endpoint))
}

// standsForRefusedDial picks out the errors of connect that the client should retry. They end in
// a reset, since franz-go takes a clean close before its first answer for a lack of TLS, and gives up.
func standsForRefusedDial(err error) bool {
	if chosen, ok := errors.AsType[closure](err); ok {
		return chosen.reason == ClosePortMoved || chosen.reason == CloseLeadersChanged
	}
	f, failed := errors.AsType[failure](err)
	return failed && f.cause == CauseUnreachable
}

// portMoved reports whether the client may take its port for another broker's.
func (c *conn) portMoved(who *identity) bool {
	return c.endpoint.kind == byPort && c.server.portPlan().movedSince(who.client.shownPorts(), uint16(c.endpoint.number), time.Now())
}

func (c *conn) connectTo(want routing.Broker) error {
	broker, err := c.server.dialer.dial(c.server.ctx, want.Address())
	if err != nil {
		c.server.topology.Suspect(want.ID, time.Now().Add(unreachableLasts))
		return err
	}
	c.renewLoginIn(broker.renewIn)
	return c.attach(broker, want.ID)
}

func (c *conn) connectAny(avoid int32, prefer preference) error {
	broker, err := c.server.dialer.dialAny(c.server.ctx, c.server.dialer.candidates(avoid, prefer))
	if err != nil {
		return err
	}
	c.renewLoginIn(broker.renewIn)
	return c.attach(broker, c.believed)
}

// becomeStandIn lets another broker answer for one that is dead or out of reach,
// so that a consumer stuck on it can be sent back to the leader.
func (c *conn) becomeStandIn(who *identity, absent routing.Broker) bool {
	if absent.ID == routing.NoBrokerID || c.server.cfg.Backend.NoFollowers || !c.mayMeetStandIn(who) {
		return false
	}
	c.server.totals.events[EventStandIn].Add(1)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.standIn, c.believed = true, absent.ID
	return true
}

// A stand-in refuses writes, and only a blind producer would not notice.
func (c *conn) mayMeetStandIn(who *identity) bool {
	return who.MayHint(c.library()) && who.client.does(consumes) && !who.client.does(producesBlind)
}

// confirmBroker ends a tentative connection's doubt, using the client's login to
// list the brokers.
func (c *conn) confirmBroker() error {
	s, who := c.server, c.who.Load()
	ctx, cancel := context.WithTimeout(s.ctx, s.cfg.Limits.HandshakeTimeout)
	defer cancel()
	s.totals.events[EventRefresh].Add(1)
	resp, err := c.metadataRequest(nil, metadataWithRacks).RequestWith(ctx, c)
	if err != nil {
		return err
	}
	c.noteServed()
	s.learn(who.View, c.broker.address, resp, time.Now())
	want := c.wanted(who)
	right := want.Live && want.Address() == c.broker.address || s.cfg.Backend.AnyBroker
	absent := !want.Live || s.topology.Suspected(want.ID, time.Now())
	if !right && (!absent || !c.becomeStandIn(who, want)) {
		return failf(CauseWrongBroker, "the client logged in at %s so that the brokers could be listed, and must now reconnect to reach %s", c.broker.address, c.endpoint)
	}
	c.sasl.tentative = false
	c.identify(who.id, who.rack)
	return nil
}
