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
	// fewPartitions cost so little to ask about that records need not pay for it.
	fewPartitions = 16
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

// Ends finds out where one Consumer's partitions end as reads of them begin, and shares its lock.
type Ends struct {
	c *Consumer
	// beginning and surveyed are the reads that begin with this request, at a follower and at their leader.
	beginning, surveyed []start
	endsAsked           map[string]*FetchedTopic
	// budget is for the questions after short rests. A client that takes more of them than
	// its records pay for is only slow, and its read goes on.
	budget budget
}

// Ends gives the one for a FetchPlan's AskEnds and Survey.
func (c *Consumer) Ends() *Ends { return &c.ends }

// start is a read that begins. One that begins afresh may have a backlog.
type start struct {
	*fetchedPartition
	afresh bool
}

func (e *Ends) begin(read start, now time.Time) {
	read.end.asked = now
	e.beginning = append(e.beginning, read)
}

// beginAgain finds the reads that begin where the last ones ended, which no offset shows.
func (e *Ends) beginAgain(now time.Time) {
	c := e.c
	rest, away := now.Sub(c.fetched)-c.waited, c.following || c.router.active(now)
	lookedUp := away && c.situation.Activity.lookedUp.After(c.fetched)
	if rested := away && rest > restAfter || c.movable && rest > longRest; !lookedUp && !rested {
		return
	}
	cost, habitual := 0, !lookedUp && rest <= longRest && c.partitions > fewPartitions
	if habitual && e.budget.owes() {
		return
	}
	for _, t := range c.topics {
		before := len(e.beginning)
		for _, state := range t.partitions {
			if since := now.Sub(state.end.asked); state.session == c.session && (lookedUp && since > 0 || since >= askEndEvery) {
				e.begin(start{state, rest > longRest}, now)
			}
		}
		if asked := len(e.beginning) - before; asked > 0 {
			cost += topicBytes + partitionBytes*asked
		}
	}
	if habitual {
		// They get half the share that refreshes do.
		e.budget.spend(2 * cost)
	}
}

func (e *Ends) planEnds(plan *FetchPlan, now time.Time) {
	c := e.c
	e.beginAgain(now)
	s := &c.situation
	e.beginning = slices.DeleteFunc(e.beginning, func(read start) bool {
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
			e.surveyed = append(e.surveyed, read)
			return true
		}
		return !awaited
	})
	plan.AskEnds, plan.Survey = len(e.beginning) > 0, len(e.surveyed) > 0
}

// EndsToAsk lists, by topic, the partitions whose end this broker must be asked for. If it
// leads them all, it can give the end that is committed, which a follower's then never falls below.
func (e *Ends) EndsToAsk() (partitions map[string][]int32, leadsAll bool) {
	c := e.c
	s := &c.situation
	e.endsAsked = map[string]*FetchedTopic{}
	leadsAll = !slices.ContainsFunc(e.beginning, func(read start) bool { return c.follows(read.described()) })
	partitions = byTopic(e.beginning, e.endsAsked, func(read start) bool {
		p := read.described()
		return read.withheld || c.follows(p) && slices.Contains(p.Replicas, s.Broker.ID) && !read.topic.exemptIn(s)
	})
	e.beginning = nil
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
func (e *Ends) LearnEnd(topic string, index int32, logEnd int64) {
	if t := e.endsAsked[topic]; t != nil && t.partitions[index] != nil {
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
