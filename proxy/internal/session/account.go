package session

import (
	"github.com/zoneproxy/zoneproxy/internal/codec"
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
	who, from, now := s.who.Load(), s.flushed, s.shared.Now()
	if s.flushed = now; who == nil {
		return
	}
	if !s.ledger.Empty() || s.ledger.HasTopics() {
		terms := s.shared.terms(who)
		terms.From, terms.To = from, now
		enter(s, who, &s.ledger, &terms)
	}
	if rt := s.reads.routed; rt != nil {
		enter(s, who, &rt.ledger, &stats.Terms{
			Zones:    stats.Zones{Client: who.Zone, Proxy: who.settings.Policy.OwnRack(), Broker: who.Zone},
			Crossing: func(routing.Reason) routing.Reason { return routing.Local }, From: from, To: now, Routed: true,
		})
	}
}

// enter empties a ledger into the server's counters and the client's bill.
func enter(s *Session, who *identity, ledger *stats.Ledger, terms *stats.Terms) {
	var names stats.Names
	believed := s.isBelieved()
	if believed {
		names[stats.User] = codec.Text(who.user)
	}
	if believed && s.shared.CountBy[stats.Group] && s.hasShown(consumes) {
		names[stats.Group] = who.client.bill.groupAt(terms.To)
	}
	add := func(entry stats.Entry) {
		if entry.Records {
			// By its first Produce or Fetch a connection has shown all that it will.
			s.countConnection(who)
		}
		s.shared.Counters.Add(&entry, names)
		who.client.bill.add(&entry, names[stats.User])
	}
	if !ledger.Empty() {
		add(ledger.Take(terms))
	}
	ledger.TakeTopics(terms, func(key stats.TopicKey, entry stats.Entry) {
		if believed {
			names[stats.Topic] = s.shared.topicName(key)
		}
		add(entry)
	})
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
		if sh.Backend.NoFollowers {
			t.RemoteRead = who.Unsteered()
		}
		if sh.Backend.NoFollowers || sh.Backend.Leaderless && sh.LeaderlessTopics.Empty() {
			t.RemoteWrite = who.Unsteered()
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
	sh.Counters.AddOwn(stats.Zones{Proxy: sh.ownRack(), Broker: asked.Rack}, bytes, sh.Now())
}
