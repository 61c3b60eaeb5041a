package session

import (
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/internal/upstream"
	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/proxy/internal/side"
	"github.com/zoneproxy/zoneproxy/routing/consumer"
)

// A routed Fetch is served on the request pump, so that later requests wait their turn as they do at a broker.
// It stays held until its answer begins, and so can still be forwarded if every follower fails it.

// routed is a connection's routed reads. The request pump owns all but the ledger.
type routed struct {
	s      *Session
	router *consumer.Router
	sides  *side.Set
	// ledger counts the bytes of followers, whose zone is not that of the connection's broker.
	ledger stats.Ledger

	// timer is nil until a poll outlasts its request.
	timer    *time.Timer
	sessions []sideSession
	splitter wire.FetchSplitter
	merger   wire.FetchMerger
	// The request in hand. rack aliases it.
	request *request
	rack    []byte
	dialled bool
}

// routeFetch reports whether the request has been answered. If not, it is to be forwarded.
func routeFetch(s *Session, r *request, fetch *wire.FetchRequest) (answered bool, err error) {
	from, now := s.conn.FromClient(), s.shared.Now()
	s.mu.Lock()
	router := s.reads.consumer.Router()
	course := router.Course(now)
	keepAlive := course == consumer.Split && router.ClaimKeepAlive(now)
	if course == consumer.Split && s.reads.routed == nil {
		s.reads.routed = &routed{s: s, router: router, sides: s.shared.Sides.NewSet(s.shared.ctx, consumer.MaxPolls, s.conn.Join)}
	}
	s.mu.Unlock()
	switch course {
	case consumer.Forward:
		return false, nil
	case consumer.BreakSession:
		wire.SpoilSession(from, *fetch)
		return false, nil
	case consumer.Split:
		askOfProbes(s)
		if keepAlive {
			askNothing(s)
		}
		if answered, err = s.reads.routed.serve(r, fetch); answered || err != nil {
			return answered, err
		}
	}
	wire.RefuseSession(from, *fetch)
	return false, nil
}

func (rt *routed) serve(r *request, fetch *wire.FetchRequest) (answered bool, err error) {
	s, from := rt.s, rt.s.conn.FromClient()
	if taken, err := s.conn.TakeTurn(); !taken {
		return false, err
	}
	rt.splitter.Load(from, fetch)
	began := s.shared.Now()
	rt.request, rt.rack, rt.dialled = r, fetch.Rack, false
	for now := began; rt.openPolls(now); now = s.shared.Now() {
		if answered, err = rt.readNext(); answered {
			break
		}
	}
	rt.splitter.Unload()
	rt.request, rt.rack = nil, nil
	s.conn.EndTurn(answered)
	ended := s.shared.Now()
	s.mu.Lock()
	if rt.dialled {
		rt.router.WaitedForDial(ended)
	}
	waitLeft := s.reads.consumer.WaitLeft(ended)
	s.mu.Unlock()
	if !answered {
		wire.SetMaxWait(from, *fetch, waitLeft)
		return false, nil
	}
	if from.DropRest(); r.Number%latencySample == 0 {
		s.shared.Counters.Time(stats.Fetch, ended.Sub(began))
	}
	return true, err
}

// openPolls asks for the partitions that no open poll has. It reports false if none is routed any more.
func (rt *routed) openPolls(now time.Time) bool {
	s, who := rt.s, rt.request.who
	s.mu.Lock()
	opened, alone, stillRouted := rt.router.Split(now)
	s.mu.Unlock()
	for _, poll := range opened {
		part := wire.FetchPart{
			Version: max(rt.request.Version, wire.FetchHintsVersion), CorrelationID: ownCorrelationID,
			ClientID: who.idFor(rt.request.Key), Rack: who.Zone, MaxWait: poll.MaxWait, Reads: poll.Reads, Session: rt.sessionFor(poll),
		}
		if poll.Home {
			part.Version, part.Rack = rt.request.Version, string(rt.rack)
		}
		conn := rt.sides.Conn(poll.Slot)
		conn.Request = rt.splitter.AppendRequest(conn.Request[:0], &part)
		rt.ledgerOf(poll).Sent(stats.Fetch, len(conn.Request))
		dials := conn.Send(side.Target{Host: poll.Broker.Host, Port: poll.Broker.Port, Caller: upstream.Caller{
			ClientID: part.ClientID, Login: s.login.replay, FetchVersion: part.Version,
		}}, part.MaxWait, alone)
		rt.dialled = rt.dialled || dials
	}
	return stillRouted
}

func (rt *routed) ledgerOf(poll *consumer.Poll) *stats.Ledger {
	if poll.Home {
		return &rt.s.ledger
	}
	return &rt.ledger
}

// fail ends a poll that got no usable answer.
func (rt *routed) fail(poll *consumer.Poll, err error) {
	s, trouble := rt.s, consumer.Unusable
	switch {
	case errors.Is(err, side.ErrDropped), errors.Is(err, errSessionLost):
		trouble = consumer.Dropped
	case errors.Is(err, side.ErrNoRoom):
		trouble = consumer.NoRoom
	case s.login.replay != nil && upstream.IsRefusal(err):
		trouble, s.login.unique = consumer.LoginRefused, true
	case errors.Is(err, side.ErrSilent), errors.Is(err, upstream.ErrNoConnection):
		trouble = consumer.Unreachable
	}
	rt.restartSession(poll)
	s.mu.Lock()
	rt.router.Failed(poll, trouble, s.shared.Now())
	s.mu.Unlock()
	if trouble != consumer.Dropped && s.shared.ctx.Err() == nil {
		s.shared.Counters.Count(stats.SideFailure)
		s.shared.Log.Warn("a side connection is of no use, so its partitions are read from their leader", zap.Stringer("client", s.origin.Source),
			zap.String("client_id", clip(s.who.Load().id)), zap.String("broker", poll.Broker.Address()), zap.String("error", ending.RefusedByTLS(err).Error()))
	}
}
