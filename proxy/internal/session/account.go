package session

import (
	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// Count brings the counters up to date with this connection's bytes.
func (s *Session) Count() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flushLedger()
}

// flushLedger counts the bytes so far under the identity that moved them, with s.mu held.
func (s *Session) flushLedger() {
	who := s.who.Load()
	if who == nil {
		return
	}
	if !s.ledger.Empty() {
		enter(s, who, s.ledger.Take(s.shared.terms(who)))
	}
	if rt := s.reads.routed; rt != nil && !rt.ledger.Empty() {
		enter(s, who, rt.ledger.Take(stats.Terms{
			Zones:    stats.Zones{Client: who.Zone, Proxy: who.settings.Policy.OwnRack(), Broker: who.Zone},
			Crossing: func(routing.Reason) routing.Reason { return routing.Local },
		}))
	}
}

func enter(s *Session, who *identity, entry stats.Entry) {
	if entry.Records {
		// By its first Produce or Fetch a connection has shown all that it will.
		s.countConnection(who)
	}
	s.shared.Counters.Add(entry)
	who.client.add(entry)
}

func (s *Session) countConnection(who *identity) {
	if !s.counted {
		s.counted = true
		s.shared.Counters.CountConnection(who.Source)
	}
}

func (sh *Shared) terms(who *identity) stats.Terms {
	policy := &who.settings.Policy
	t := stats.Terms{
		Zones:    stats.Zones{Client: who.Zone, Proxy: policy.OwnRack(), Broker: who.brokerByID(who.serving, &sh.Backend).Rack},
		Crossing: who.Crossing, RemoteRead: routing.IgnoresHints, RemoteWrite: routing.LeaderWrite, RightRack: who.Rack == who.Zone,
	}
	if who.Mode != routing.Steer {
		t.RemoteRead = routing.SteeringOff
		if sh.Backend.NoFollowers || sh.Backend.Leaderless && sh.LeaderlessTopics.Empty() {
			t.RemoteWrite = routing.SteeringOff
		}
	}
	if sh.showsLocalLeaders(who) {
		if t.LeaderZones = len(who.Brokers.LiveRacks()); who.MadeUpRacks {
			t.LeaderZones = max(t.LeaderZones, len(policy.Rules.Zones()))
		}
	}
	return t
}

// showsLocalLeaders reports whether it is the proxy's doing that this client's leaders are local.
func (sh *Shared) showsLocalLeaders(who *identity) bool {
	return who.ShowsLocalRack() && !who.client.does(consumes) || who.client.keyless.Hiding() ||
		sh.picksLeaders(who) && sh.leaderless.AnyProven() || who.tags != nil && !who.tags.Redundant
}

// countQuestion is for one on the proxy's own connection.
func (sh *Shared) countQuestion(asked topology.Broker, bytes int) {
	sh.Counters.Count(stats.Refresh)
	if sh.Backend.AnyBroker {
		asked.Rack = sh.Settings.Load().Policy.BrokerZone(asked.Rack, asked.Host)
	}
	sh.Counters.AddOwn(stats.Zones{Proxy: sh.ownRack(), Broker: asked.Rack}, bytes)
}
