package proxy

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/routing"
)

func kindOf(key int16) RequestKind {
	switch kmsg.Key(key) {
	case kmsg.Produce:
		return KindProduce
	case kmsg.Fetch:
		return KindFetch
	}
	return KindOther
}

// ledger holds a connection's bytes until they are wanted, so that relaying
// writes to no shared memory.
type ledger struct {
	toBroker, toClient [NumRequestKinds]uint64
	// records holds the record bytes of steered responses. They are counted before
	// their frame is, so some may be carried over.
	records *Savings
	// framing is the reason of the last partition, and stands for all fetched bytes that are not records.
	framing routing.Reason
	counted bool
}

func (l *ledger) fetched(reason routing.Reason, saved bool, recordBytes int) {
	if l.records == nil {
		l.records = &Savings{}
	}
	l.framing = reason
	l.records.Remaining[reason] += uint64(recordBytes)
	if saved {
		l.records.Avoided += uint64(recordBytes)
	}
}

// settleLedger moves the ledger into the totals, under the identity that earned it.
func (c *conn) settleLedger() {
	who, l := c.who.Load(), &c.ledger
	var toBroker, toClient uint64
	for kind := range NumRequestKinds {
		toBroker, toClient = toBroker+l.toBroker[kind], toClient+l.toClient[kind]
	}
	if who == nil || toBroker+toClient == 0 {
		return
	}
	if !l.counted && (l.toBroker[KindOther] < toBroker || c.running == 0) {
		// By its first Produce or Fetch a connection has shown all that it will.
		l.counted = true
		c.server.totals.connections[who.Source].Add(1)
	}
	serving := who.brokerByID(who.serving, &c.server.cfg.Backend)
	flow := zones{who.Zone, who.proxyZone(), serving.Rack}
	savings := tally{Savings: l.explain(who, c.remoteWriteReason(who))}
	if c.showsLocalLeaders(who) {
		savings.leaderGain = l.leaderGain(who, savings.Avoided)
	}
	savings.Remaining[routing.WrongZoneProxy] = flow.extraCrossings() * (toBroker + toClient)
	l.toBroker, l.toClient = [NumRequestKinds]uint64{}, [NumRequestKinds]uint64{}
	c.server.totals.add(flow, toBroker, toClient, savings)
	who.client.mu.Lock()
	defer who.client.mu.Unlock()
	who.client.savings.add(savings)
}

// explain gives each byte its reason.
func (l *ledger) explain(who *identity, remoteWrite routing.Reason) (s Savings) {
	fetched, unwalked := l.both(KindFetch), routing.IgnoresHints
	if l.records != nil {
		for reason, waiting := range l.records.Remaining {
			s.Remaining[reason] = min(waiting, fetched)
			l.records.Remaining[reason] -= s.Remaining[reason]
			fetched -= s.Remaining[reason]
		}
		s.Avoided, l.records.Avoided, unwalked = l.records.Avoided, 0, l.framing
	}
	if who.Mode != routing.Steer && l.records == nil {
		unwalked = routing.SteeringOff
	}
	s.Remaining[who.Crossing(unwalked)] += fetched
	s.Remaining[who.Crossing(remoteWrite)] += l.both(KindProduce)
	s.Remaining[who.Crossing(routing.LeaderOnly)] += l.both(KindOther)
	s.Remaining[routing.Local] = 0
	return s
}

func (l *ledger) both(kind RequestKind) uint64 { return l.toBroker[kind] + l.toClient[kind] }

// leaderGain estimates what showing local leaders has saved, beyond what followers did.
// The leaders that the client would have had are never seen: evenly spread, one in n is
// local. Bytes that cross count against it, so topics that keep their leaders add up to nothing.
func (l *ledger) leaderGain(who *identity, byFollowers uint64) int64 {
	moved, n := int64(l.both(KindProduce)), int64(len(who.Brokers.LiveRacks()))
	if who.MadeUpRacks {
		n = max(n, int64(len(who.settings.Policy.Rules.Zones())))
	}
	// With the right rack, a client may be reading from followers on its own account.
	if l.records == nil || who.Rack != who.Zone {
		moved += int64(l.both(KindFetch))
	}
	switch crossing := who.Crossing(routing.LeaderWrite); {
	case n > 0 && crossing == routing.Local:
		return moved*(n-1)/n - int64(byFollowers)
	case crossing == routing.LeaderWrite:
		return -moved / n
	}
	return 0
}

func (c *conn) remoteWriteReason(who *identity) routing.Reason {
	cfg := &c.server.cfg
	if who.Mode != routing.Steer && (cfg.Backend.NoFollowers || cfg.Backend.Leaderless && cfg.LeaderlessTopics.Empty()) {
		return routing.SteeringOff
	}
	return routing.LeaderWrite
}

// showsLocalLeaders reports whether it is the proxy's doing that this client's leaders are local.
func (c *conn) showsLocalLeaders(who *identity) bool {
	if who.ShowsLocalRack() && !who.client.does(consumes) {
		return true
	}
	if who.client.keyless.Hiding() || c.picksLeaders(who) && c.server.leaderless.AnyProven() {
		return true
	}
	return who.tags != nil && !who.tags.Redundant
}

// zones is the path of some bytes.
type zones struct{ client, proxy, broker string }

// extraCrossings counts the boundaries that only the proxy's place adds.
func (z zones) extraCrossings() uint64 {
	switch {
	case z.proxy == "" || z.client == "" || z.proxy == z.client || z.proxy == z.broker:
		return 0
	case z.client == z.broker:
		return 2
	}
	return 1
}

// tally is Savings that are counted, and an estimate on top that can also fall.
type tally struct {
	Savings
	leaderGain, bestGain int64
}

func (t *tally) add(more tally) {
	t.Avoided, t.leaderGain = t.Avoided+more.Avoided, t.leaderGain+more.leaderGain
	for reason, n := range more.Remaining {
		t.Remaining[reason] += n
	}
}

// report never gives less than it did before, as a counter must not.
func (t *tally) report() Savings {
	t.bestGain = max(t.bestGain, t.leaderGain)
	return Savings{Avoided: t.Avoided + uint64(t.bestGain), Remaining: t.Remaining}
}

func (s *Savings) crossing() (sum uint64) {
	for _, n := range s.Remaining {
		sum += n
	}
	return sum
}
