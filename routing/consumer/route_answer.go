package consumer

import (
	"time"

	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

const (
	// catchUpWait spaces the polls of a follower that lacks records which the leader is known to have.
	catchUpWait = 20 * time.Millisecond
	// followerLag is how late a follower may learn of a watermark, and is also most clients' wait. It is given lagGrace more.
	followerLag, lagGrace = 500 * time.Millisecond, 100 * time.Millisecond
)

// Shown is one partition of a routed response.
type Shown struct {
	// Read numbers it in the request, and Topic its topic among the different ones, in the order in which they come.
	Read  int32
	Topic int
	// Answered is set if the poll has it. If not, it is shown as empty, with the rest.
	Answered bool
	Index    int32
	Watermarks
	LogStart int64
}

// Show lists the request's partitions, for the response that p gives. With nil, that has no records.
func (r *Router) Show(p *Poll, show func(Shown)) {
	r.numbering++
	topics := 0
	for number, state := range r.reads {
		t, route := state.topic, &state.route
		if t.numbered != r.numbering {
			t.number, t.numbered = topics, r.numbering
			topics++
		}
		shown := Shown{int32(number), t.number, p != nil && route.poll == p, state.index, route.shown, route.logStart}
		if !route.heard {
			shown.Watermarks, shown.LogStart = Watermarks{-1, -1}, -1
		}
		show(shown)
	}
}

func (r *Router) markAnswered(state *fetchedPartition) {
	if r != nil {
		state.route.answered = r.numbering
	}
}

// WasAnswered reports whether a partition of the request, by its number, has been given to Take or Steer since
// the last Show. It needs no lock on the goroutine that made those calls.
func (r *Router) WasAnswered(read int32) bool { return r.reads[read].route.answered == r.numbering }

// Take decides on one partition of a follower's answer. Nothing that is wrong with it reaches the client. t may be nil.
func (r *Router) Take(t *FetchedTopic, f Fetched, now time.Time) Verdict {
	s, state := &r.c.situation, r.c.track(t, f.Index)
	v := Verdict{Answer: Answer{Preferred: topology.NoBrokerID}, Watermarks: f.Watermarks, Reason: routing.Local, Saved: !s.localUnaided()}
	if state == nil {
		return v
	}
	route := &state.route
	if r.markAnswered(state); f.Answer != v.Answer {
		route.hold.begin(now)
		t.wanted, r.c.planned = atAnyCost, time.Time{}
		r.reconsider()
	} else {
		route.shown, route.logStart = Watermarks{max(route.shown.High, f.High), max(route.shown.Stable, f.Stable)}, f.LogStart
		r.c.rate.add(f.RecordBytes, s.SteerAbove, now)
		earn(r.c, f.RecordBytes)
		if route.poll != nil {
			route.poll.source.flow.deliver(state, f.RecordBytes, now)
		}
		r.delivered = r.delivered || f.RecordBytes > 0
	}
	v.Watermarks = route.shown
	return v
}

// TakeEmpty is Take for an answer with no records at all, which the client is not given. It reports whether the partition
// is to be asked for again, after pause: at home if the follower has failed it or lacks what the leader has.
func (r *Router) TakeEmpty(t *FetchedTopic, f Fetched, now time.Time) (again bool, pause time.Duration) {
	r.Take(t, f, now)
	state := r.c.track(t, f.Index)
	if state == nil {
		return false, 0
	}
	return r.askAgain(state, r.endOf(f.Watermarks) > state.offset, now)
}

// TakeUnchanged is TakeEmpty for all that an answer in a fetch session may have left out.
func (r *Router) TakeUnchanged(p *Poll, now time.Time) (again bool, pause time.Duration) {
	for _, state := range p.members {
		wanted, after := r.askAgain(state, false, now)
		again, pause = again || wanted, max(pause, after)
	}
	return again, pause
}

func (r *Router) askAgain(state *fetchedPartition, followerIsAhead bool, now time.Time) (again bool, pause time.Duration) {
	route := &state.route
	lacks := !followerIsAhead && state.offset < r.endOf(route.shown)
	if route.hold.lasts(now) || !lacks {
		return route.hold.lasts(now), 0
	}
	if route.lackedAt != state.offset || route.lacked.IsZero() {
		route.lacked, route.lackedAt = now, state.offset
	}
	if now.Sub(route.lacked) < followerLag+lagGrace && r.hasTimeForAPause(now) {
		// A follower does not hold a fetch that is past its own watermark.
		return true, catchUpWait
	}
	route.hold.until = now.Add(planEvery)
	r.reconsider()
	return true, 0
}

// hasTimeForAPause lets only a long wait run over, since kafka-go gives up a third later.
func (r *Router) hasTimeForAPause(now time.Time) bool {
	left := r.deadline.Sub(now)
	if r.c.request.MaxWait >= followerLag {
		left += lagGrace
	}
	return left > catchUpWait
}

// endOf gives the end up to which the client reads.
func (r *Router) endOf(w Watermarks) int64 {
	if r.c.request.Committed {
		return w.Stable
	}
	return w.High
}
