package session

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/library"
	"github.com/zoneproxy/zoneproxy/routing/topology"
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

// stray is one connection's checks. Session.mu guards all but due.
type stray struct {
	// due asks the next Fetch or acknowledged Produce for a partition.
	due atomic.Bool
	// asking is set until the answer comes.
	asking bool
	// Checks start anew when what they were made under changes.
	under leaderTerms
	next  time.Time
	wait  time.Duration
}

// leaderTerms is what decides a client's leaders, apart from the leaders themselves.
type leaderTerms struct {
	settings *Settings
	brokers  *topology.Brokers
}

func (w *identity) leaderTerms() leaderTerms { return leaderTerms{w.settings, w.Brokers} }

// planStrayCheck is a tick's share.
func planStrayCheck(s *Session, who *identity, now time.Time) {
	checks := &s.stray
	if who.Mode != routing.Steer || who.tags == nil && !s.shared.picksLeaders(who) || s.atBootstrap() || who.StandIn {
		return
	}
	if checks.under == (leaderTerms{}) {
		checks.under, checks.next, checks.wait = who.leaderTerms(), now.Add(firstStrayCheck), firstStrayCheck
	} else if checks.under != who.leaderTerms() {
		checks.under, checks.next, checks.wait = who.leaderTerms(), now, firstStrayCheck
	}
	switch who.Crossing(routing.Moving) {
	case routing.NoBroker:
		s.shared.wantBrokers(awaitBrokerEvery)
	case routing.Moving:
		checks.due.Store(!now.Before(checks.next))
	}
}

// checkStray asks, ahead of a request, who leads one of its partitions.
func checkStray(s *Session, p wire.Partition) {
	// A producer with acks=0 may not notice a close.
	if p == (wire.Partition{}) || s.hasShown(producesBlind) || !claimStrayCheck(s) {
		return
	}
	askMetadata(s, []topology.TopicKey{{Name: p.Topic, ID: p.TopicID}}, func(who *identity, resp *kmsg.MetadataResponse) {
		sh := s.shared
		if sh.picksLeaders(who) {
			sh.pickLeaders(who, ledInMetadata(resp).matching(sh.LeaderlessTopics))
		}
		leader := who.brokerByID(leaderOf(resp, p.Index), &sh.Backend)
		strays := who.Crossing(routing.Moving) == routing.Moving && leader.Live && leader.Rack == who.Zone
		s.mu.Lock()
		defer s.mu.Unlock()
		s.stray.asking = false
		// Some libraries share a connection with their coordinator, and rejoin if it closes.
		harmless := !s.member.atCoordinator || who.traits.Has(library.Redials)
		if strays && harmless && who.client.claimStrayClose(who.leaderTerms(), sh.Now()) {
			s.drainLocked(ending.LeadersChanged)
		}
	})
}

func claimStrayCheck(s *Session) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	checks := &s.stray
	checks.due.Store(false)
	if checks.asking {
		return false
	}
	checks.asking, checks.next, checks.wait = true, s.shared.Now().Add(checks.wait), min(2*checks.wait, longestStrayCheck)
	return true
}

func leaderOf(resp *kmsg.MetadataResponse, index int32) int32 {
	for _, t := range resp.Topics {
		i := slices.IndexFunc(t.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Partition == index })
		if i >= 0 && t.Partitions[i].ErrorCode == 0 {
			return t.Partitions[i].Leader
		}
	}
	return topology.NoBrokerID
}

// strayCloses bounds how often one client's connections are closed. client.mu guards it.
type strayCloses struct {
	under       leaderTerms
	first, last time.Time
}

func (c *client) claimStrayClose(under leaderTerms, now time.Time) bool {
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
