package consumer

import (
	"time"

	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/library"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

const (
	// planEvery spaces the checks that visit all of a connection's partitions.
	planEvery = 250 * time.Millisecond
	// quietWait bounds a long poll on a follower: nothing can be learned or returned
	// until the poll ends. It also spaces questions about one that has stopped giving records.
	quietWait = time.Second
	// firstHintsWithin is how long a new client's partitions take to be hinted.
	firstHintsWithin = time.Second
	// maskPause stands for the backoff that a hidden error would have caused.
	maskPause = 100 * time.Millisecond
	// forgetTopicAfter is longer than the longest hold.
	forgetTopicAfter = 10 * time.Minute
)

// Request is the head of a Fetch, and what is known of its sender.
type Request struct {
	Library library.Traits
	Version int16
	// TakesHints is set if a response of this version can carry one.
	TakesHints bool
	// Incremental is set within a fetch session, and Committed if the client reads up to the last stable offset.
	Incremental, Committed bool
	// LoginIsUnique is set if the client's login cannot be made again at another broker.
	LoginIsUnique bool
	// MayProbe is set if the broker can describe one partition.
	MayProbe bool
	MaxWait  time.Duration
	MinBytes int32
}

// batching reports whether the broker is to wait for more than the first record.
func (r *Request) batching() bool { return r.MinBytes > 1 }

// Begin starts a request.
func (c *Consumer) Begin(r Request, now time.Time) {
	s, reshaped := &c.situation, r.Version != c.request.Version || r.Committed != c.request.Committed
	c.request = r
	hinted := c.mayHint()
	c.managed = c.managed || hinted
	// A new partition has session zero, which must not look like the last one.
	if c.session = max(c.session, 2); !r.Incremental {
		c.session++
	}
	c.misplaced = c.managed && c.isMisplaced(now)
	c.steady.count()
	c.steady.want(hinted && c.router == nil && !c.misplaced && c.isBusy(now))
	c.overQuota = c.misplaced && s.Activity.metQuota(now)
	c.movable = s.Mode == routing.Steer && !s.StandIn && s.Crossing(routing.Moving) == routing.Moving &&
		(hinted || !r.LoginIsUnique && !s.Activity.impatience.lasts(now))
	c.ends.beginning, c.ends.surveyed = c.ends.beginning[:0], c.ends.surveyed[:0]
	if c.router == nil && c.movable && !hinted {
		c.router = &Router{c: c, epoch: 1}
	}
	c.router.begin(c.movable && !hinted, reshaped)
}

// Reads notes the offset at which the request reads a partition. t may be nil. If it
// reports true, the broker must be made to answer UNKNOWN_LEADER_EPOCH in place of records.
func (c *Consumer) Reads(t *FetchedTopic, index int32, offset int64, now time.Time) (withhold bool) {
	state := c.track(t, index)
	if c.router.add(state, offset); state == nil {
		return false
	}
	continued := state.session == c.session || !c.request.Incremental && state.session == c.session-1
	if continued && offset >= state.offset && c.steady.holds(state) {
		state.session, state.offset, state.named = c.session, offset, now
		return false
	}
	state.steady.epoch = 0
	begins := offset < state.offset || !continued && now.Sub(state.end.asked) >= askEndEvery
	afresh := offset < state.offset || !continued && now.Sub(state.named) > longRest
	if (state.named.IsZero() || !continued && !c.following && c.follows(state.described())) && c.refresher.needsLayout() {
		// The leader may have changed while nobody asked.
		c.refresher.suspect(t, atAnyCost, now)
	}
	state.session, state.offset, state.named = c.session, offset, now
	if c.managed && (!continued || state.returns.sent) && c.situation.Broker.Rack == c.situation.Zone {
		c.rate.arrive(c.situation.Activity, afresh, state.returns.sent, now)
		state.returns.sent = false
	}
	if afresh && c.managed && c.movable {
		c.rate.resume(c.situation.Activity, now)
	}
	if c.managed && state.hint.progressed(offset) {
		c.renew(state, now)
	}
	state.withheld = c.managed && c.mustWithhold(state, now)
	if state.withheld {
		c.refresher.suspect(t, onEvidence, now)
	}
	if state.withheld || afresh && c.movable || begins && (c.router.active(now) || c.follows(state.described()) || c.managed && !c.movable) {
		c.ends.begin(start{state, afresh}, now)
	}
	return state.withheld
}

// mustWithhold reports whether the answer is to move the client. Some libraries drop records that come with a move.
func (c *Consumer) mustWithhold(state *fetchedPartition, now time.Time) bool {
	p := state.described()
	if c.follows(p) {
		return (c.following || c.overQuota) && c.isUnwanted(state, now) && c.mustReturn(p, state, now) && !state.topic.exemptIn(&c.situation)
	}
	return c.movable && state.hint.ready(now) && c.wouldHint(p, state, now)
}

// Forgets notes that the request takes a partition out of its fetch session. t may be nil.
func (c *Consumer) Forgets(t *FetchedTopic, index int32) {
	if t != nil && t.partitions[index] != nil {
		t.partitions[index].session = 0
	}
}

// FetchPlan is what to do with a Fetch request.
type FetchPlan struct {
	// Pause is how long to hold the request back.
	Pause time.Duration
	// Refresh lists topics to ask this broker about, just ahead of the request.
	Refresh []topology.TopicKey
	// RefreshAt, unless nil, is an idle poll whose follower is to be asked in this broker's place.
	RefreshAt *Poll
	// Probes are to be asked, and answered, before all else. If one does not confirm, RefreshAll must follow.
	Probes []Probe
	// AskEnds and Survey call for what EndsToAsk and ToSurvey give to be asked next,
	// with AwaitRefresh only once Refresh has been answered.
	AskEnds, Survey, AwaitRefresh bool
	// ForceFull asks for the fetch session to be broken, so that quiet partitions show.
	ForceFull bool
	// MaxWait is the longest that the broker may hold the request.
	MaxWait time.Duration
	// MaxBytes, unless zero, bounds the response. The broker still sends one whole batch.
	MaxBytes int
	// Rack is the rack to send, if SetRack.
	Rack    string
	SetRack bool
}

// Plan decides on the request that Begin started.
func (c *Consumer) Plan(now time.Time) (plan FetchPlan) {
	f, first := &c.request, c.started.IsZero()
	c.misplaced = c.managed && c.isMisplaced(now)
	c.ends.planEnds(&plan, now)
	if first {
		c.started = now
	}
	c.fetched, c.waited, plan.MaxWait = now, f.MaxWait, f.MaxWait
	returnDue := c.situation.StandIn && first
	if now.Sub(c.planned) >= planEvery {
		returnDue = c.review(&plan, now) || returnDue
		c.planned = now
	}
	if !c.delivered {
		plan.MaxBytes = c.burstLimit(now)
	}
	if !c.managed {
		c.delivered = false
		return plan
	}
	// A session can outlive its connection, and its partitions are then unknown here.
	// Only a partition that the request names can be withheld for a hint.
	wasQuiet := c.quiet
	c.quiet = c.movable && !c.isBusy(now)
	turnedBusy := wasQuiet && !c.quiet && c.movable && c.mayHint()
	plan.ForceFull = f.Incremental && (first || returnDue || c.resync || turnedBusy)
	c.hurried = c.hurried || returnDue
	switch {
	case plan.ForceFull:
		// The broker refuses this one at once; it is the next that must not wait.
	case c.hurried:
		plan.MaxWait, c.hurried = 0, false
	case f.Library.Has(library.SlowToRefetch) && now.Sub(c.started) < firstHintsWithin && c.steering() && c.situation.Broker.Rack == c.situation.Zone:
		plan.MaxWait = min(f.MaxWait, planEvery)
	case c.flow.resting(now):
		// Only a client that asks for it stays this long, and it is to cost no more than it does directly.
	case c.onQuietFollower(), c.following && !f.batching():
		// While records flow, a shorter wait would make a batching client's responses smaller.
		plan.MaxWait = min(f.MaxWait, quietWait)
	}
	if c.masked && c.maskedBefore {
		plan.Pause = maskPause
	}
	c.waited = plan.MaxWait
	c.masked, c.maskedBefore, c.delivered, c.resync = false, c.masked, false, false
	if plan.Rack, plan.SetRack = c.rack(); plan.SetRack {
		c.sentRack = plan.Rack
	} else {
		c.sentRack = c.situation.Rack
	}
	return plan
}

// WaitLeft gives what remains of the latest request's wait. The client's own timeout runs while the proxy holds it.
func (c *Consumer) WaitLeft(now time.Time) time.Duration {
	return max(c.request.MaxWait-now.Sub(c.fetched), 0)
}

func (c *Consumer) onQuietFollower() bool { return c.following && !c.delivered }

// review visits all of the connection's partitions.
func (c *Consumer) review(plan *FetchPlan, now time.Time) (returnDue bool) {
	c.router.reconsider()
	c.steady.epoch++
	if c.following, c.refresher.reading = false, c.refresher.reading[:0]; c.router != nil {
		c.router.readsHome = false
	}
	for key, t := range c.topics {
		inSession := false
		t.undescribed, t.away = false, false
		for _, state := range t.partitions {
			if state.session == c.session {
				inSession, returnDue = true, c.reviewPartition(state, now) || returnDue
			}
		}
		if inSession {
			c.refresher.reading = append(c.refresher.reading, t)
		} else if now.Sub(t.used) > forgetTopicAfter {
			c.forget(key)
		}
	}
	c.refresher.planRefresh(plan, now)
	return returnDue
}

func (c *Consumer) reviewPartition(state *fetchedPartition, now time.Time) (returnDue bool) {
	p, t := state.described(), state.topic
	switch from := state.route.source; {
	case p == nil:
		t.undescribed = true
	case from != nil && from != &c.router.home && c.router.active(now):
		from.flow.carries(state)
	case c.router.active(now):
		c.router.readsHome = true
	case state.reading && c.follows(p):
		c.following = true
		c.flow.carries(state)
		if returnDue = c.mustReturn(p, state, now); returnDue {
			// If the client still wants it, the full fetch shows it again.
			state.reading = false
			c.refresher.suspect(t, onEvidence, now)
		}
	}
	return returnDue
}

// rack keeps a broker's own replica selector from working against the proxy.
func (c *Consumer) rack() (string, bool) {
	s := &c.situation
	switch {
	case !c.steering() || s.StandIn:
		return "", false
	case s.Broker.Rack == s.Zone:
		// Some backends serve follower reads only to a request with their rack.
		return s.Zone, true
	default:
		// A selector withholds the records along with its hint.
		return "", s.Rack != s.Zone || c.bounced
	}
}
