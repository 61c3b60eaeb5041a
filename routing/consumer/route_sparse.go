package consumer

import (
	"slices"
	"time"
)

// A leader's partitions may be followed by every broker in the zone, and each of those takes a long poll and probes where the client
// had one poll. So followers that seldom give records share one connection's worth, at the price of finding their faults later.
const (
	// fewFollowers are each watched as closely as a single one.
	fewFollowers = 2
	// longestPoll bounds how long a hung follower of that kind goes unnoticed.
	longestPoll = 10 * time.Second
)

// sharers counts the followers that share, if this one is among them, and is otherwise one.
func (r *Router) sharers(from *source, now time.Time) int {
	if f := &from.flow; len(r.followers) <= fewFollowers || f.at.IsZero() || max(f.gap, now.Sub(f.at)) <= quietWait {
		return 1
	}
	return len(r.followers)
}

// linger lets a new poll outlast the request. A source's last free slot never does, so that one is soon free for a partition that joins.
func (r *Router) linger(p *Poll, now time.Time) {
	request, from := &r.c.request, p.source
	hasRoom := len(from.polls) < PollsPerBroker || from.slotThatIs(unused) != nil
	wait := min(request.MaxWait, quietWait) * time.Duration(r.sharers(from, now))
	if p.lingers = wait > min(request.MaxWait, quietWait) && hasRoom && !request.batching(); p.lingers {
		p.MaxWait = min(wait, longestPoll)
	}
}

// Deadline gives the time at which the request is to be answered with no records, unless a poll will have ended by then.
func (r *Router) Deadline() (at time.Time, needed bool) {
	endsInTime := func(p *Poll) bool { return p.state == wanted && !p.lingers }
	lingers := func(p *Poll) bool { return p.state != unused && p.lingers }
	return r.deadline, slices.ContainsFunc(r.polls, lingers) && !slices.ContainsFunc(r.polls, endsInTime)
}
