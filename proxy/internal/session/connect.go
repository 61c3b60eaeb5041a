package session

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/internal/upstream"
	"github.com/zoneproxy/zoneproxy/routing/library"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

const (
	// brokersLast is how long addresses are trusted unchecked: another node may take one over.
	brokersLast = 30 * time.Second
	// brokersFresh spares clients a login that could teach nothing new.
	brokersFresh = time.Second
	// unreachableLasts stops hints to a broker after a failed dial.
	unreachableLasts = 10 * time.Second
)

// link is the broker behind a session. It never changes.
type link struct {
	// address is as the cluster gives it, and dialled is after mappings.
	address, dialled string
	// believed is the node that the client asked for, if any. With standIn, another answers for it.
	believed int32
	standIn  bool
}

// serving gives the node that really answers, if that is known.
func (l *link) serving(brokers *topology.Brokers) int32 {
	if l.standIn || l.believed == topology.NoBrokerID {
		b, _ := brokers.ByAddress(l.address)
		return b.ID
	}
	return l.believed
}

// prepare gets the broker connection ready for a request.
func prepare(s *Session, r *request) error {
	if r.who.link == nil {
		if err := (connector{s, r}).connect(); err != nil {
			return refuse(s, r, err)
		}
	}
	switch {
	case s.login.tentative && r.api.is&beforeLogin == 0:
		// The end of this login could not be told, so the first request waits instead.
		return connector{s, r}.confirm()
	case !s.login.tentative && s.login.mustRenew(s.shared):
		return renewLogin(s)
	}
	return nil
}

// refuse does what it can in place of the refused dial that the client would meet directly.
func refuse(s *Session, r *request, err error) error {
	switch {
	case errors.Is(err, ending.LeadersChanged) && r.greeting != nil && s.library().Has(library.RedialsQuietly):
		// After a reset it would only dial again, perhaps at a replica that serves it.
		return cmp.Or(s.reply(r, &kmsg.ApiVersionsResponse{Version: r.Version, ErrorCode: kerr.BrokerNotAvailable.Code}), err)
	case errors.Is(err, ending.PortMoved), errors.Is(err, ending.LeadersChanged), ending.IsFailure(err, ending.Unreachable):
		// franz-go takes a clean close before its first answer for a lack of TLS, and gives up.
		s.conn.ResetOnClose()
	}
	return err
}

// connector finds a client's broker. A producer must never get a usable connection
// to the wrong one, where a write with acks=0 would vanish.
type connector struct {
	s *Session
	// first is the request that waits for it.
	first *request
}

// wanted is not Live if the broker is dead or unknown.
func (c connector) wanted() topology.Broker {
	return c.s.shared.Plan().Broker(c.s.origin.Endpoint, c.first.who.View)
}

func (c connector) connect() error {
	s, sh, who := c.s, c.s.shared, c.first.who
	sh.Used.Set(sh.Now())
	if s.atBootstrap() {
		return c.connectAny(topology.NoBrokerID, upstream.SeedsFirst, false)
	}
	unseen := sh.Backend.AnyBroker && !who.View.Listed()
	if !s.origin.Endpoint.Mapped() && (unseen || sh.brokersOlderThan(brokersLast)) {
		// If this fails, what is known is still worth a try, and the client's login can confirm it.
		s.login.tentative = errors.Is(sh.listBrokersFor(who, topology.NoBrokerID), upstream.ErrNeedsLogin)
	}
	if now := sh.Now(); who.client.mayMistake(s.origin.Endpoint, sh.Plan(), now) && who.client.claimTurnAway(now) {
		return ending.PortMoved
	} else if who.client.claimRefusal(now) {
		return ending.LeadersChanged
	}
	want := c.wanted()
	if !want.Live {
		return c.connectAfterAsking(want, nil)
	}
	err := c.connectTo(want)
	if err == nil || ending.IsFailure(err) && !ending.IsFailure(err, ending.Unreachable, ending.TLS) {
		return err
	}
	return c.connectAfterAsking(want, err)
}

// connectAfterAsking is for a broker that may be new, or back, or somewhere else. err is from dialling it, if that was tried.
func (c connector) connectAfterAsking(want topology.Broker, err error) error {
	s, sh := c.s, c.s.shared
	needsLogin := errors.Is(sh.listBrokersFor(c.first.who, want.ID), upstream.ErrNeedsLogin)
	if needsLogin && sh.brokersOlderThan(brokersFresh) {
		sh.loan.awaitOrBegin(sh.ctx)
	}
	s.login.tentative = needsLogin && sh.brokersOlderThan(brokersFresh)
	if s.login.tentative {
		// A login would most likely be made at the wrong broker. One that has begun is not cut here.
		if c.first.Key != kmsg.SASLHandshake.Int16() && !s.library().Has(library.RetriesLogin) && c.first.who.client.claimTurnAway(sh.Now()) {
			sh.loan.end()
			return ending.BrokersUnknown
		}
		return c.connectAny(want.ID, upstream.BrokersFirst, false)
	}
	latest := c.wanted()
	if latest.Live && (!want.Live || latest.Address() != want.Address()) {
		if err = c.connectTo(latest); err == nil {
			return nil
		}
	}
	if standIn := c.mayStandIn(latest); standIn || sh.Backend.AnyBroker {
		return c.connectAny(latest.ID, upstream.BrokersFirst, standIn)
	}
	return cmp.Or(err, ending.Failf(ending.Unreachable, "no live broker is known for %s", s.origin.Endpoint))
}

func (c connector) connectTo(want topology.Broker) error {
	sh := c.s.shared
	broker, err := dialWatched(c.s, want)
	if err != nil {
		sh.topology.Suspect(want.ID, sh.Now().Add(unreachableLasts))
		return err
	}
	return c.attach(broker, link{believed: want.ID})
}

// connectAny reaches any broker but avoid, which with standIn it answers for.
func (c connector) connectAny(avoid int32, prefer upstream.Preference, standIn bool) error {
	sh, l := c.s.shared, link{believed: topology.NoBrokerID}
	if standIn {
		l = c.standingIn(l, avoid)
	}
	broker, err := sh.Discovery.Dialer.DialAny(sh.ctx, sh.Discovery.Dialer.Candidates(avoid, prefer), nil)
	if err != nil {
		return err
	}
	return c.attach(broker, l)
}

func (c connector) attach(broker *upstream.Conn, l link) error {
	l.address, l.dialled = broker.Address(), broker.Dialled
	c.s.link.Store(&l)
	c.s.login.renewIn(c.s.shared, broker.RenewIn)
	return c.s.conn.Attach(broker.Peer)
}

// mayStandIn reports whether another broker may answer for one that is dead or out of reach. The proxy's port refuses
// no dial, so nothing else would send a consumer back to its leader, or some libraries to their new coordinator.
// A stand-in refuses writes, and only a blind producer would not notice.
func (c connector) mayStandIn(absent topology.Broker) bool {
	client, api, traits := c.first.who.client, c.first.api, c.s.library()
	if absent.ID == topology.NoBrokerID || c.s.shared.Backend.AnyBroker || client.does(producesBlind) {
		return false
	}
	mayKeepCoordinator := api.is&beforeLogin != 0 && (traits == 0 || traits.Has(library.KeepsClosedCoordinator)) && client.does(coordinates)
	return mayKeepCoordinator || api.shows&coordinates != 0 || c.s.mayHint(c.first.who) && client.does(consumes)
}

func (c connector) standingIn(l link, absent int32) link {
	c.s.shared.Counters.Count(stats.StandIn)
	l.standIn, l.believed = true, absent
	return l
}

// confirm ends a tentative connection's doubt, using the client's login to list the brokers.
func (c connector) confirm() error {
	s, sh, l := c.s, c.s.shared, c.s.link.Load()
	ctx, cancel := context.WithTimeout(sh.ctx, sh.HandshakeTimeout)
	defer cancel()
	sh.Counters.Count(stats.Refresh)
	resp, err := s.offer.metadataRequest(nil).RequestWith(ctx, asker{s})
	if err != nil {
		return err
	}
	learnMetadata(s, c.first.who, resp)
	want := c.wanted()
	right := want.Live && want.Address() == l.address || sh.Backend.AnyBroker
	absent := !want.Live || sh.topology.Suspected(want.ID, sh.Now())
	switch {
	case right:
	case absent && c.mayStandIn(want):
		s.link.Store(new(c.standingIn(*l, want.ID)))
	default:
		return ending.Failf(ending.WrongBroker, "the client logged in at %s so that the brokers could be listed, and must now reconnect to reach %s", l.address, s.origin.Endpoint)
	}
	s.login.tentative = false
	s.identity()
	return nil
}
