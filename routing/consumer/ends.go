package consumer

import (
	"slices"
	"time"
)

// A follower learns the high watermark late, and a client that reads to the end would stop
// short of what its application has seen acknowledged. An in-sync follower's log end is at or
// past the leader's watermark. So that is asked for when a read begins, and shown until reached.
const (
	// askEndEvery spaces the questions for a partition that keeps leaving and joining the fetch.
	askEndEvery = time.Second
	// restAfter is how long a connection may be without a fetch and still count as reading.
	restAfter = 250 * time.Millisecond
	// floorLasts is the default replica.lag.time.max.ms. By then a log end is committed, or may never be.
	floorLasts = 30 * time.Second
)

// Watermarks are the ends of a partition: the high watermark and the last stable offset.
type Watermarks struct{ High, Stable int64 }

type endState struct {
	asked time.Time
	// floor is the least end to show, or zero.
	floor int64
}

type partitionRef struct {
	topic *FetchedTopic
	state *fetchedPartition
}

func (c *Consumer) begin(ref partitionRef, now time.Time) {
	ref.state.end.asked = now
	c.beginning = append(c.beginning, ref)
}

// beginAgain finds the reads that begin where the last ones ended, which no offset shows.
func (c *Consumer) beginAgain(now time.Time) {
	lookedUp, rested := c.situation.Activity.lookedUp.After(c.fetched), now.Sub(c.fetched) > c.waited+restAfter
	if !lookedUp && !rested {
		return
	}
	for _, t := range c.topics {
		for _, state := range t.partitions {
			if since := now.Sub(state.end.asked); state.session == c.session && (lookedUp && since > 0 || since >= askEndEvery) {
				c.begin(partitionRef{t, state}, now)
			}
		}
	}
}

func (c *Consumer) planEnds(plan *FetchPlan, now time.Time) {
	if c.following {
		c.beginAgain(now)
	}
	s := &c.situation
	c.beginning = slices.DeleteFunc(c.beginning, func(ref partitionRef) bool {
		switch p := ref.topic.partition(ref.state.index); {
		case ref.state.withheld:
			// Its answer has no watermarks of its own.
			return false
		case p != nil:
			return !c.follows(p) || !c.steering() && !c.misplaced
		case c.steering() && s.Broker.Rack == s.Zone:
			ref.topic.undescribed, plan.AwaitRefresh, c.planned = true, true, time.Time{}
			return false
		}
		return true
	})
	plan.AskEnds = len(c.beginning) > 0
}

// EndsToAsk lists, by topic, the partitions whose log end this broker must be asked for.
func (c *Consumer) EndsToAsk() map[string][]int32 {
	partitions := map[string][]int32{}
	c.endsAsked = map[string]*FetchedTopic{}
	for _, ref := range c.beginning {
		p := ref.topic.partition(ref.state.index)
		if ref.state.withheld || c.follows(p) && slices.Contains(p.Replicas, c.situation.Broker.ID) && !c.exempt(ref.topic) {
			name := ref.topic.shared.Info().Name
			partitions[name], c.endsAsked[name] = append(partitions[name], ref.state.index), ref.topic
		}
	}
	c.beginning = nil
	return partitions
}

// LearnEnd takes one answer to EndsToAsk.
func (c *Consumer) LearnEnd(topic string, index int32, logEnd int64) {
	if t := c.endsAsked[topic]; t != nil && t.partitions[index] != nil {
		t.partitions[index].end.floor = logEnd
	}
}

// raise gives the watermarks to show. The floor ends with the first that need none.
func (e *endState) raise(w Watermarks, mayLag bool, now time.Time) Watermarks {
	if !mayLag || w.High >= e.floor || now.Sub(e.asked) > floorLasts {
		e.floor = 0
		return w
	}
	// What is not yet committed here may hold the end of a transaction.
	return Watermarks{High: e.floor, Stable: e.floor}
}
