package consumer

import (
	"time"

	"github.com/zoneproxy/zoneproxy/routing/library"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

const (
	// planEvery spaces the checks that visit all of a connection's partitions.
	planEvery = 250 * time.Millisecond
	// refreshEvery bounds both the cost of refreshing and the delay of a return.
	refreshEvery = 3 * time.Second
	// quietWait bounds a long poll on a follower: nothing can be learned or returned
	// until the poll ends. It also spaces refreshes on one that has stopped giving records.
	quietWait = time.Second
	// doubtLasts bounds the quick refreshes after an error, if no success ends them.
	doubtLasts = 10 * time.Second
	// maskPause stands for the backoff that a hidden error would have caused.
	maskPause = 100 * time.Millisecond
	// forgetTopicAfter is longer than the longest hold.
	forgetTopicAfter = 10 * time.Minute
)

// Begin starts a request from a client with these traits.
func (c *Consumer) Begin(traits library.Traits, incremental bool, now time.Time) {
	c.library, c.incremental = traits, incremental
	c.managed = c.managed || MayHint(c.situation.Resolution, traits)
	// A new partition has session zero, which must not look like the last one.
	if c.session = max(c.session, 2); !incremental {
		c.session++
	}
	c.misplaced = c.managed && c.isMisplaced(now)
	c.overQuota = c.misplaced && c.situation.Activity.metQuota(now)
	c.beginning = c.beginning[:0]
}

// Reads notes the offset at which the request reads a partition. t may be nil. If it
// reports true, the broker must be made to answer UNKNOWN_LEADER_EPOCH in place of records.
func (c *Consumer) Reads(t *FetchedTopic, index int32, offset int64, now time.Time) (withhold bool) {
	state := c.track(t, index)
	if state == nil {
		return false
	}
	continued := state.session == c.session || !c.incremental && state.session == c.session-1
	begins := offset < state.offset || !continued && now.Sub(state.end.asked) >= askEndEvery
	state.session, state.offset, state.withheld = c.session, offset, false
	if !c.managed {
		return false
	}
	switch {
	case state.hint.progressed(offset):
		state.hint = hintState{since: now}
		state.withheld = c.wouldHint(t.partition(index), now)
	case c.following && c.misplaced, c.overQuota:
		p := t.partition(index)
		state.withheld = c.follows(p) && c.mustReturn(p, state, now)
	}
	state.withheld = state.withheld && !c.exempt(t)
	if begins || state.withheld {
		c.begin(partitionRef{t, state}, now)
	}
	return state.withheld
}

// Forgets notes that the request takes a partition out of its fetch session. t may be nil.
func (c *Consumer) Forgets(t *FetchedTopic, index int32) {
	if t != nil && t.partitions[index] != nil {
		t.partitions[index].session = 0
	}
}

// Fetch is how long a request may wait.
type Fetch struct {
	MaxWait time.Duration
	// Batching is set if the broker is to wait for more than the first record.
	Batching bool
}

// FetchPlan is what to do with a Fetch request.
type FetchPlan struct {
	// Pause is how long to hold the request back.
	Pause time.Duration
	// Refresh lists topics to ask this broker about, just ahead of the request.
	Refresh []topology.TopicKey
	// AskEnds calls for what EndsToAsk gives to be asked next, with AwaitRefresh
	// only once Refresh has been answered.
	AskEnds, AwaitRefresh bool
	// ForceFull asks for the fetch session to be broken, so that quiet partitions show.
	ForceFull bool
	// MaxWait is the longest that the broker may hold the request.
	MaxWait time.Duration
	// Rack is the rack to send, if SetRack.
	Rack    string
	SetRack bool
}

// Plan decides on the request that Begin started.
func (c *Consumer) Plan(f Fetch, now time.Time) (plan FetchPlan) {
	first := !c.started
	c.misplaced = c.managed && c.isMisplaced(now)
	c.planEnds(&plan, now)
	c.started, c.fetched, plan.MaxWait = true, now, f.MaxWait
	returnDue := c.situation.StandIn && first
	if now.Sub(c.planned) >= planEvery {
		c.planned = now
		returnDue = c.review(&plan, now) || returnDue
	}
	if !c.managed {
		return plan
	}
	// A session can outlive its connection, and its partitions are then unknown here.
	plan.ForceFull = c.incremental && (first || returnDue || c.resync)
	c.hurried = c.hurried || returnDue
	switch {
	case plan.ForceFull:
		// The broker refuses this one at once; it is the next that must not wait.
	case c.hurried:
		plan.MaxWait, c.hurried = 0, false
	case c.onQuietFollower(), c.following && !f.Batching:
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

func (c *Consumer) onQuietFollower() bool { return c.following && !c.delivered }

func (c *Consumer) review(plan *FetchPlan, now time.Time) (returnDue bool) {
	every := refreshEvery
	if c.onQuietFollower() {
		every = quietWait
	}
	c.following = false
	for key, t := range c.topics {
		inSession := false
		for index, state := range t.partitions {
			if state.session != c.session {
				continue
			}
			inSession = true
			if p := t.partition(index); state.reading && c.follows(p) {
				c.following = true
				if c.mustReturn(p, state, now) {
					// If the client still wants it, the full fetch shows it again.
					state.reading, returnDue = false, true
				}
			}
		}
		switch {
		case inSession && (t.inDoubt(now) || c.situation.View.ClaimRefresh(t.shared, c.situation.Broker.ID, every, now)):
			t.asked, t.undescribed = now, false
			plan.Refresh = append(plan.Refresh, key)
		case !inSession && now.Sub(t.used) > forgetTopicAfter:
			c.forget(key)
		}
	}
	return returnDue
}

func (t *FetchedTopic) inDoubt(now time.Time) bool {
	return t.undescribed || t.asked.Before(t.doubted) || now.Sub(t.doubted) < doubtLasts && now.Sub(t.asked) >= planEvery
}

// Refreshed notes that the broker has answered the last Plan's Refresh.
func (c *Consumer) Refreshed() {
	for _, t := range c.topics {
		t.answered = t.asked
	}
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
