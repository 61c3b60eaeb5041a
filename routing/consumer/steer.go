package consumer

import (
	"time"

	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// The Fetch errors that steering tells apart.
const (
	errOffsetOutOfRange    = 1
	errNotLeaderOrFollower = 6
	errTopicAuthorization  = 29
	errFencedLeaderEpoch   = 74
	errUnknownLeaderEpoch  = 75
)

// Answer is what a Fetch response tells the client to do about one partition.
type Answer struct {
	Error     int16
	Preferred int32
}

// Fetched is the head of one partition in a Fetch response.
type Fetched struct {
	Index int32
	Answer
	Watermarks
	LogStart    int64
	RecordBytes int
}

// Move is a change of broker that a Verdict asks for.
type Move uint8

// The moves.
const (
	Stay Move = iota
	Hint
	Return
	// Reconnect: the partition's leader is the broker that is being stood in for.
	Reconnect
)

// Verdict is what to tell the client of one partition, and how its bytes count.
type Verdict struct {
	Answer
	Watermarks
	Move   Move
	Reason routing.Reason
	// Saved is set if the bytes are local only because of the proxy.
	Saved bool
}

// Steer decides on one partition of a response. t may be nil.
func (c *Consumer) Steer(t *FetchedTopic, f Fetched, now time.Time) Verdict {
	c.delivered = c.delivered || f.RecordBytes > 0
	earn(c, f.RecordBytes)
	state := c.track(t, f.Index)
	if state == nil {
		return Verdict{Answer: f.Answer, Watermarks: f.Watermarks, Reason: c.situation.Crossing(routing.NoReplica)}
	}
	if state.session = c.session; f.Answer == (Answer{Preferred: topology.NoBrokerID}) && c.steady.holds(state) {
		return c.steady.steer(state, &f, now)
	}
	c.steady.count()
	info := t.shared.Info()
	v := c.judge(state, f, now)
	if f.RecordBytes > 0 && (v.Reason == routing.NoReplica || v.Reason == routing.NoBroker) {
		c.refresher.stranded = now
	}
	if state.steady.epoch = 0; f.Error == 0 && state.described() != nil && !t.exemptIn(&c.situation) {
		c.steady.note(state, info, v)
	}
	return v
}

func (c *Consumer) judge(state *fetchedPartition, f Fetched, now time.Time) Verdict {
	s, t := &c.situation, state.topic
	v := Verdict{Answer: f.Answer, Watermarks: f.Watermarks, Reason: s.Crossing(routing.NoReplica)}
	withheld := state.withheld && f.Error == errUnknownLeaderEpoch
	if withheld {
		v.Error = 0
	}
	erred, p := v.Error != 0, state.described()
	state.route.hearFromHome(f)
	c.router.markAnswered(state)
	switch {
	case t.exemptIn(s):
		state.reading, c.resync = false, c.resync || withheld
		return v
	case !c.managed:
		c.countAtLeader(&v, p, state, f.RecordBytes, now)
		return v
	case p == nil:
		if s.StandIn && (v.Error == 0 || v.Error == errOffsetOutOfRange) {
			v.Error = errNotLeaderOrFollower
		} else if v.Error == errOffsetOutOfRange && t.answered.Before(c.fetched) {
			c.mask(&v)
		}
	case c.follows(p):
		c.following = true
		c.flow.deliver(state, f.RecordBytes, now)
		c.rate.follow(f.RecordBytes, s, now)
		c.atFollower(&v, p, state, now)
	case s.StandIn:
		v.Error, v.Move = errNotLeaderOrFollower, Reconnect
	case v.Error == errOffsetOutOfRange:
		// Only the word that this broker gave just before this fetch confirms it.
		if c.fetched.Sub(p.LeaderSpoke) > planEvery {
			c.mask(&v)
		}
	case v.Error == 0:
		c.atLeader(&v, p, state, f.RecordBytes, now)
	}
	if state.end.floor > 0 {
		v.Watermarks = state.end.raise(v.Watermarks, !erred && (withheld || c.follows(p)), now)
	}
	state.reading = v.Preferred == topology.NoBrokerID || v.Preferred == s.Broker.ID
	c.resync = c.resync || withheld && state.reading
	if erred && (p != nil || f.Error == errOffsetOutOfRange) {
		t.doubted, state.erred = now, true
	} else if state.erred {
		t.doubted, state.erred, state.returns.afterErrors = time.Time{}, false, 0
	}
	return v
}

// mask turns an OFFSET_OUT_OF_RANGE that may be a follower's into an empty success.
// The client asks again, and a refresh goes ahead. Any other error in its place
// would make some libraries rejoin their group.
func (c *Consumer) mask(v *Verdict) {
	v.Error, c.masked, c.planned = 0, true, time.Time{}
}

// countAtLeader takes bytes that the client has read outside its zone. p may be nil.
func (c *Consumer) countAtLeader(v *Verdict, p *topology.Partition, state *fetchedPartition, recordBytes int, now time.Time) {
	s := &c.situation
	switch {
	case v.Reason != routing.NoReplica || p == nil:
		return
	case !s.localReplica(p, now).Live:
	case state.topic.keptBy(s):
		v.Reason = routing.OptedOut
	default:
		c.rate.add(recordBytes, s.SteerAbove, now)
		v.Reason = c.whyAtLeader(p, state, now)
		return
	}
	if recordBytes > 0 {
		c.rate.stayed = now
	}
}

// whyAtLeader is the reason for bytes that a local replica could have served.
func (c *Consumer) whyAtLeader(p *topology.Partition, state *fetchedPartition, now time.Time) routing.Reason {
	switch s := &c.situation; {
	case !c.isBusy(now):
		return routing.Quiet
	case !c.mayHint() && c.request.LoginIsUnique:
		return routing.UniqueLogin
	case s.Mode != routing.Steer:
		return s.Unsteered()
	case s.Activity.metQuota(now):
		return routing.Throttled
	case !c.mayHint():
		return c.router.whyHome(state, s.localReplica(p, now), now)
	case state.hint.hold > 2*firstHold:
		return routing.IgnoresHints
	}
	return routing.Moving
}
