package consumer

import (
	"slices"
	"time"

	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/library"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

const (
	// bounceWindow is longer than a long poll and shorter than any default lease on a follower.
	bounceWindow = 20 * time.Second
	firstHold    = time.Second
	longestHold  = 5 * time.Minute
	// smallStart is the most of a partition's first records that a library which is slow to refetch
	// gets before its hint. More would likely be a backlog, which is cheaper to move at once.
	smallStart = 64 << 10
)

type hintPhase uint8

const (
	mayHint hintPhase = iota
	hinted
	// owed: clients that drop hinted records must get some before the next hint.
	owed
	// started: the client has had its small start, and is hinted as soon as it has taken it.
	started
)

// hintState is one partition at its leader.
type hintState struct {
	phase hintPhase
	// since is the time of the hint while hinted, and else the start of the hold.
	since time.Time
	hold  time.Duration
	// reach is the furthest that the response with the hint could have taken the client,
	// or where a small start began.
	reach int64
}

// progressed reports whether a client at the leader needs no records before a hint: it has taken
// its small start, or has read elsewhere since its last hint, whose lease has run out however short it was.
func (h *hintState) progressed(offset int64) bool {
	return (h.phase == hinted || h.phase == started) && offset > h.reach
}

// cameBack takes a hinted client that shows no sign of having been served.
func (h *hintState) cameBack(now time.Time) (bounced bool) {
	bounced, h.phase = now.Sub(h.since) < bounceWindow, owed
	if bounced {
		h.hold = min(max(2*h.hold, firstHold), longestHold)
	} else {
		h.hold = 0
	}
	return bounced
}

// localReplica picks by replica order, so that all proxies send a partition's
// readers to one page cache. It is not Live if there is none.
func (c *Consumer) localReplica(p *topology.Partition, now time.Time) topology.Broker {
	s := &c.situation
	for _, id := range p.Replicas {
		b, _ := s.Brokers.ByID(id)
		if b.Live && b.Rack == s.Zone && slices.Contains(p.ISR, id) && !s.View.Topology().Suspected(id, now) {
			return b
		}
	}
	return topology.Broker{ID: topology.NoBrokerID}
}

// wouldHint reports whether only a hold could keep this broker from naming a follower of p, which may be nil.
func (c *Consumer) wouldHint(p *topology.Partition, now time.Time) bool {
	s := &c.situation
	if p == nil || p.Leader != s.Broker.ID || s.StandIn || s.Crossing(routing.Moving) != routing.Moving || !c.steering() || s.Activity.metQuota(now) {
		return false
	}
	target := c.localReplica(p, now)
	return target.Live && c.knows(target, now)
}

func (c *Consumer) atLeader(v *Verdict, p *topology.Partition, state *fetchedPartition, recordBytes int, now time.Time) {
	s, h := &c.situation, &state.hint
	brokerHints, byRack := v.Preferred != topology.NoBrokerID && v.Preferred != s.Broker.ID, true
	if brokerHints {
		named, _ := s.Brokers.ByID(v.Preferred)
		if byRack = named.Rack == c.sentRack && c.sentRack != ""; !byRack && named.Live {
			s.View.Topology().NoteOwnSelector(now)
		}
	}
	if v.Reason != routing.NoReplica {
		return
	}
	if c.steering() && h.phase == hinted && h.cameBack(now) {
		c.bounced = true
	}
	target := c.localReplica(p, now)
	if target.Live {
		v.Reason = c.whyAtLeader(h, now)
	}
	if !c.steering() {
		return
	}
	if h.since.IsZero() && c.library.Has(library.SlowToRefetch) && recordBytes > 0 && recordBytes <= smallStart {
		h.phase, h.since, h.reach = started, now, state.offset
		return
	}
	held := h.phase == owed || now.Sub(h.since) < h.hold
	switch {
	case brokerHints && byRack && held && c.bounced:
		// The next request has no rack, and gets records.
		v.Preferred = topology.NoBrokerID
	case brokerHints && byRack:
		state.hinted(v, now)
	case h.phase == owed && (recordBytes > 0 || brokerHints):
		// A selector that ignores racks never lets the leader give records, so its choice must stand.
		h.phase, h.since = mayHint, now
	case !held && c.wouldHint(p, now):
		v.Preferred, v.Move = target.ID, Hint
		state.hinted(v, now)
	}
}

func (state *fetchedPartition) hinted(v *Verdict, now time.Time) {
	h := &state.hint
	h.phase, h.since, h.reach = hinted, now, max(state.offset, v.High)
}

// whyAtLeader is the reason for bytes that a local replica could have served.
func (c *Consumer) whyAtLeader(h *hintState, now time.Time) routing.Reason {
	switch s := &c.situation; {
	case !MayHint(s.Resolution, c.library):
		return routing.IgnoresHints
	case s.Mode != routing.Steer:
		return routing.SteeringOff
	case s.Activity.metQuota(now):
		return routing.Throttled
	case h.hold > 2*firstHold:
		return routing.IgnoresHints
	}
	return routing.Moving
}
