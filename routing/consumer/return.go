package consumer

import (
	"slices"
	"time"

	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

const (
	// A client that ignores returns needs the follower's real error to look for the leader.
	returnsBeforeError = 3
	// futileReturns from a healthy follower, with nothing read between them, show that
	// the leader sends the client straight back. One alone may have met a renewal.
	futileReturns = 2
)

// returnState is one partition at a follower.
type returnState struct {
	// afterErrors counts the errors in a row.
	afterErrors uint8
	// inARow counts the returns from offset.
	inARow uint8
	offset int64
	// sent is set from a return until the client next names the partition here.
	sent bool
	// gaveUp is when they were found futile.
	gaveUp time.Time
}

func (r *returnState) futile(offset int64, now time.Time) bool {
	return r.inARow >= futileReturns && offset == r.offset || now.Sub(r.gaveUp) < longestHold
}

// note counts one answer without error.
func (r *returnState) note(offset int64, returned bool, now time.Time) {
	switch {
	case r.offset != offset:
		r.offset, r.inARow = offset, 0
	case r.inARow >= futileReturns && !returned:
		r.gaveUp, r.inARow = now, 0
	}
	if returned {
		r.inARow, r.sent = min(r.inARow+1, futileReturns), true
	}
}

// follows reports whether this broker does not lead p, which may be nil.
func (c *Consumer) follows(p *topology.Partition) bool {
	return c.managed && p != nil && p.Leader != c.situation.Broker.ID
}

func (c *Consumer) atFollower(v *Verdict, p *topology.Partition, state *fetchedPartition, now time.Time) {
	s, r := &c.situation, &state.returns
	leader, _ := s.Brokers.ByID(p.Leader)
	switch v.Error {
	case errFencedLeaderEpoch, errTopicAuthorization:
		// The leader would say the same, and the client must hear it.
		return
	case 0:
		v.Saved = v.Reason == routing.Local && leader.Rack != s.Zone && !s.localUnaided()
		if c.mustReturn(p, state, now) {
			v.Preferred, v.Move = p.Leader, Return
		}
		r.note(state.offset, v.Move == Return, now)
		return
	}
	r.afterErrors++
	switch mayPass := v.Error != errOffsetOutOfRange; {
	case c.canReturn(p, now) && (!mayPass || r.afterErrors%(returnsBeforeError+1) != 0):
		v.Answer, v.Move = Answer{Preferred: p.Leader}, Return
	case !mayPass:
		c.mask(v)
	}
}

func (c *Consumer) canReturn(p *topology.Partition, now time.Time) bool {
	leader, _ := c.situation.Brokers.ByID(p.Leader)
	return leader.Live && c.knows(leader, now)
}

// isMisplaced reports whether the client would be better off at the leaders than on this broker.
func (c *Consumer) isMisplaced(now time.Time) bool {
	switch s := &c.situation; {
	case s.View.Topology().HasOwnSelector(now):
		return false
	case c.steering():
		return s.Broker.Rack != s.Zone || s.Activity.metQuota(now)
	default:
		// A client with this broker's rack came here on its own account.
		return s.Rack == "" || s.Rack != s.Broker.Rack
	}
}

// isUnwanted reports whether a partition should leave this follower, however healthy that is.
func (c *Consumer) isUnwanted(state *fetchedPartition, now time.Time) bool {
	s := &c.situation
	// A selector would send a client that names its own rack straight back.
	return c.misplaced || (!c.isBusy(now) || state.topic.keptBy(s)) && s.Rack != s.Broker.Rack && !s.View.Topology().HasOwnSelector(now)
}

// mustReturn reports whether a follower that answers without error is the wrong place to read.
func (c *Consumer) mustReturn(p *topology.Partition, state *fetchedPartition, now time.Time) bool {
	s := &c.situation
	var wrong bool
	switch {
	case s.StandIn || !s.Broker.Live:
		wrong = true
	case !slices.Contains(p.Replicas, s.Broker.ID):
		// Only a diskless partition is served by a broker that is no replica.
	case !slices.Contains(p.ISR, s.Broker.ID):
		wrong = c.steering() || c.misplaced
	default:
		wrong = c.isUnwanted(state, now) && !state.returns.futile(state.offset, now)
	}
	return wrong && c.canReturn(p, now)
}

// ToAnswerThrottled lists the partitions to add to a throttled response that has none, each
// to be given to Steer. A full fetch must be answered for all of its partitions, or for none.
func (c *Consumer) ToAnswerThrottled(now time.Time) map[topology.TopicKey][]int32 {
	c.misplaced = c.managed && c.isMisplaced(now)
	c.steady.want(false)
	partitions, anyReturn := map[topology.TopicKey][]int32{}, false
	for key, t := range c.topics {
		for index, state := range t.partitions {
			if state.session != c.session {
				continue
			}
			p := state.described()
			returns := c.follows(p) && !t.exemptIn(&c.situation) && c.mustReturn(p, state, now)
			anyReturn = anyReturn || returns
			if returns || !c.request.Incremental {
				partitions[key] = append(partitions[key], index)
			}
		}
	}
	if !anyReturn {
		return nil
	}
	return partitions
}
