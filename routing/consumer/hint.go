package consumer

import (
	"slices"
	"time"

	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

const (
	// bounceWindow is longer than a long poll and shorter than any default lease on a follower.
	bounceWindow = 20 * time.Second
	firstHold    = time.Second
	longestHold  = 5 * time.Minute
)

type hintPhase uint8

const (
	mayHint hintPhase = iota
	hinted
	// owed: clients that drop hinted records must get some before the next hint.
	owed
)

// hintState is one partition at its leader.
type hintState struct {
	phase hintPhase
	// since is the time of the hint while hinted, and else the start of the hold.
	since time.Time
	hold  time.Duration
	// reach is the furthest that the response with the hint could have taken the client.
	reach int64
}

// progressed reports whether a client at the leader has read elsewhere since its last hint.
func (h *hintState) progressed(offset int64) bool { return h.phase == hinted && offset > h.reach }

func (h *hintState) ready(now time.Time) bool {
	return h.phase == mayHint && now.Sub(h.since) >= h.hold
}

// renew takes a client that is back from its follower. One that stayed long was busy there, or it would have been
// returned, and its lease has run out. If it has only just fallen quiet, its next stay is short.
func (c *Consumer) renew(state *fetchedPartition, now time.Time) {
	if now.Sub(state.hint.since) >= bounceWindow {
		c.rate.grant(shortStay, now)
	}
	c.rate.resume(c.situation.Activity, now)
	state.hint = hintState{since: now}
}

// cameBack takes a hinted client that shows no sign of having been served.
func (h *hintState) cameBack(now time.Time) (bounced bool) {
	bounced, h.phase = now.Sub(h.since) < bounceWindow, owed
	if bounced {
		h.hold = doubled(h.hold)
	} else {
		h.hold = 0
	}
	return bounced
}

func doubled(hold time.Duration) time.Duration { return min(max(2*hold, firstHold), longestHold) }

// localReplica picks by replica order, so that all proxies send a partition's
// readers to one page cache. It is not Live if there is none.
func (s *Situation) localReplica(p *topology.Partition, now time.Time) topology.Broker {
	for _, id := range p.Replicas {
		b, _ := s.Brokers.ByID(id)
		if b.Live && b.Rack == s.Zone && slices.Contains(p.ISR, id) && !s.View.Topology().Suspected(id, now) {
			return b
		}
	}
	return topology.Broker{ID: topology.NoBrokerID}
}

// target gives the replica in the client's zone, if this broker leads p, which may be nil, and the partition may be moved.
func (s *Situation) target(p *topology.Partition, state *fetchedPartition, now time.Time) topology.Broker {
	if p == nil || p.Leader != s.Broker.ID || state.topic.keptBy(s) || state.topic.exemptIn(s) {
		return topology.Broker{ID: topology.NoBrokerID}
	}
	return s.localReplica(p, now)
}

// wouldHint reports whether only a hold could keep this broker from naming a follower of p, which may be nil.
func (c *Consumer) wouldHint(p *topology.Partition, state *fetchedPartition, now time.Time) bool {
	s := &c.situation
	if s.StandIn || !c.steering() || !c.isBusy(now) || s.Crossing(routing.Moving) != routing.Moving || s.Activity.metQuota(now) {
		return false
	}
	target := c.situation.target(p, state, now)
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
	if c.countAtLeader(v, p, state, recordBytes, now); !c.steering() {
		return
	}
	held := !h.ready(now)
	switch {
	case brokerHints && byRack && held && c.bounced:
		// The next request has no rack, and gets records.
		v.Preferred = topology.NoBrokerID
	case brokerHints && byRack:
		state.hinted(v, now)
	case h.phase == owed && (recordBytes > 0 || brokerHints):
		// A selector that ignores racks never lets the leader give records, so its choice must stand.
		h.phase, h.since = mayHint, now
	case !held && (recordBytes == 0 || state.withheld) && c.wouldHint(p, state, now):
		v.Preferred, v.Move = s.localReplica(p, now).ID, Hint
		c.rate.handOver(s.Activity, now)
		state.hinted(v, now)
	}
}

func (state *fetchedPartition) hinted(v *Verdict, now time.Time) {
	h := &state.hint
	h.phase, h.since, h.reach = hinted, now, max(state.offset, v.High)
}
