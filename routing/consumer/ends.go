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
	// longRest is how long a read may stop before a backlog is looked for again. A quiet client is back from a follower sooner.
	longRest = bounceWindow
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

// start is a read that begins. One that begins afresh may have a backlog.
type start struct {
	*fetchedPartition
	afresh bool
}

func (c *Consumer) begin(read start, now time.Time) {
	read.end.asked = now
	c.beginning = append(c.beginning, read)
}

// beginAgain finds the reads that begin where the last ones ended, which no offset shows.
func (c *Consumer) beginAgain(now time.Time) {
	rest, away := now.Sub(c.fetched)-c.waited, c.following || c.router.active(now)
	lookedUp := away && c.situation.Activity.lookedUp.After(c.fetched)
	if rested := away && rest > restAfter || c.movable && rest > longRest; !lookedUp && !rested {
		return
	}
	for _, t := range c.topics {
		for _, state := range t.partitions {
			if since := now.Sub(state.end.asked); state.session == c.session && (lookedUp && since > 0 || since >= askEndEvery) {
				c.begin(start{state, rest > longRest}, now)
			}
		}
	}
}

func (c *Consumer) planEnds(plan *FetchPlan, now time.Time) {
	c.beginAgain(now)
	s := &c.situation
	c.beginning = slices.DeleteFunc(c.beginning, func(read start) bool {
		p := read.described()
		awaited := (p == nil || read.topic.wanted == atAnyCost) && (c.movable || c.steering() && s.Broker.Rack == s.Zone)
		if awaited {
			p, read.topic.wanted, plan.AwaitRefresh, c.planned = nil, atAnyCost, true, time.Time{}
		}
		switch {
		case read.withheld:
			// Its answer has no watermarks of its own.
			return false
		case c.follows(p):
			return !c.steering() && !c.misplaced
		case c.movable:
			c.surveyed = append(c.surveyed, read)
			return true
		}
		return !awaited
	})
	plan.AskEnds, plan.Survey = len(c.beginning) > 0, len(c.surveyed) > 0
}

// EndsToAsk lists, by topic, the partitions whose end this broker must be asked for. If it
// leads them all, it can give the end that is committed, which a follower's then never falls below.
func (c *Consumer) EndsToAsk() (partitions map[string][]int32, leadsAll bool) {
	s := &c.situation
	c.endsAsked = map[string]*FetchedTopic{}
	leadsAll = !slices.ContainsFunc(c.beginning, func(read start) bool { return c.follows(read.described()) })
	partitions = byTopic(c.beginning, c.endsAsked, func(read start) bool {
		p := read.described()
		return read.withheld || c.follows(p) && slices.Contains(p.Replicas, s.Broker.ID) && !read.topic.exemptIn(s)
	})
	c.beginning = nil
	return partitions, leadsAll
}

// byTopic lists the wanted partitions, all of which are described, and puts their topics in named.
func byTopic(reads []start, named map[string]*FetchedTopic, wanted func(start) bool) map[string][]int32 {
	partitions := map[string][]int32{}
	for _, read := range reads {
		if wanted(read) {
			name := read.topic.shared.Info().Name
			partitions[name], named[name] = append(partitions[name], read.index), read.topic
		}
	}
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
