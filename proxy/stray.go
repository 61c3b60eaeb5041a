package proxy

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/library"
)

// A stray connection carries records out of the zone, though Metadata would now show a leader in
// it: the rules have changed, or a broker is back. Most clients would take minutes to ask, and
// Sarama keeps a broker for as long as it answers. So the proxy asks, and then closes the connection.
const (
	// firstStrayCheck lets a client that has just been moved ask by itself. The wait then doubles.
	firstStrayCheck   = 5 * time.Second
	longestStrayCheck = metadataMaxAge
	// awaitBrokerEvery spaces the lists of brokers while a zone has none.
	awaitBrokerEvery = 10 * time.Second
	// A client that closes do not move within strayClosesFor is left alone for strayRest.
	strayClosesFor, strayRest = 30 * time.Second, 2 * time.Minute
	// redialsWithin is how soon a client is back after a close.
	redialsWithin = 2 * time.Second
)

// stray is one connection's checks. conn.mu guards all but due.
type stray struct {
	// due asks the next Fetch or acknowledged Produce for a partition.
	due atomic.Bool
	// asked is that partition, until the answer comes.
	asked wire.Partition
	// Checks start anew when what they were made under changes.
	under situation
	next  time.Time
	wait  time.Duration
}

// situation is what decides a client's leaders, apart from the leaders themselves.
type situation struct {
	settings *settings
	brokers  *routing.Brokers
}

func (w *identity) situation() situation { return situation{w.settings, w.Brokers} }

// planStrayCheck is a sweep's share.
func (c *conn) planStrayCheck(who *identity, now time.Time) {
	s := &c.stray
	if who.Mode != routing.Steer || who.tags == nil && !c.picksLeaders(who) || c.endpoint.kind == anyBroker || who.StandIn {
		return
	}
	if s.under != who.situation() {
		if s.next, s.wait = now, firstStrayCheck; s.under == (situation{}) {
			s.next = now.Add(firstStrayCheck)
		}
		s.under = who.situation()
	}
	switch who.Crossing(routing.Moving) {
	case routing.NoBroker:
		c.server.wantBrokers(awaitBrokerEvery, now)
	case routing.Moving:
		s.due.Store(!now.Before(s.next))
	}
}

// checkStray asks, ahead of a request, who leads one of its partitions.
func (c *conn) checkStray(p wire.Partition) {
	// A producer with acks=0 may not notice a close.
	if p == (wire.Partition{}) || c.writesBlind.Load() || !c.claimStrayCheck(p) {
		return
	}
	version := int16(metadataWithFetch11)
	if p.Topic == "" {
		version = metadataWithFetch13
	}
	c.server.totals.events[EventRefresh].Add(1)
	c.inject(c.metadataRequest([]routing.TopicKey{{Name: p.Topic, ID: p.TopicID}}, version), aboutStray)
}

func (c *conn) claimStrayCheck(p wire.Partition) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &c.stray
	if s.due.Store(false); s.asked != (wire.Partition{}) {
		return false
	}
	s.asked, s.next, s.wait = p, time.Now().Add(s.wait), min(2*s.wait, longestStrayCheck)
	return true
}

func (c *conn) absorbStrayCheck(p *pending) error {
	resp, _, err := decode[*kmsg.MetadataResponse](c, p)
	if err != nil {
		return err
	}
	s, now := c.server, time.Now()
	who := c.learnFor(p.who, resp, now)
	if c.picksLeaders(who) {
		s.pickLeaders(who, s.leaderlessTopics(resp), s.localBrokers(who, now), now)
	}
	c.broker.stream.Drop()
	c.mu.Lock()
	defer c.mu.Unlock()
	leader := who.brokerByID(leaderOf(resp, c.stray.asked.Index), &s.cfg.Backend)
	c.stray.asked = wire.Partition{}
	strays := who.Crossing(routing.Moving) == routing.Moving && leader.Live && leader.Rack == who.Zone
	// Some libraries share a connection with their coordinator, and rejoin if it closes.
	harmless := !c.drain.coordinates || c.library().Has(library.Redials)
	if strays && harmless && who.client.claimStrayClose(who.situation(), now) {
		c.drainLocked(CloseLeadersChanged)
	}
	return nil
}

func leaderOf(resp *kmsg.MetadataResponse, index int32) int32 {
	for _, t := range resp.Topics {
		i := slices.IndexFunc(t.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Partition == index })
		if i >= 0 && t.Partitions[i].ErrorCode == 0 {
			return t.Partitions[i].Leader
		}
	}
	return routing.NoBrokerID
}

// strayCloses bounds how often one client's connections are closed. client.mu guards it.
type strayCloses struct {
	under       situation
	first, last time.Time
}

func (c *client) claimStrayClose(under situation, now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &c.strays
	if s.under != under || now.Sub(s.first) > strayClosesFor+strayRest {
		s.under, s.first = under, now
	}
	if now.Sub(s.first) > strayClosesFor {
		return false
	}
	s.last = now
	return true
}
