package consumer

import (
	"time"

	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// MaxPolls bounds Poll.Slot.
const MaxPolls = (MaxFollowers + 1) * PollsPerBroker

// Poll is a fetch of some partitions from one source. It may outlive the request that opened it,
// and then answers a later one that has all of its partitions at the same offsets.
type Poll struct {
	// Slot names the side connection, which carries one poll at a time.
	Slot   int
	Broker topology.Broker
	Home   bool
	// MaxWait bounds how long the broker may hold it.
	MaxWait time.Duration
	// Reads numbers its partitions in the request that opened it.
	Reads []int32

	source  *source
	members []*fetchedPartition
	state   pollState
	// serial is the request that opened it, and matched counts its members in the latest one.
	serial  uint32
	matched int
	// lingers is set if its wait is longer than the request's.
	lingers bool
}

type pollState uint8

const (
	unused pollState = iota
	wanted
	// dormant: the latest request has none of its partitions, and the next may have them all.
	dormant
	// abandoned: its answer is to be thrown away.
	abandoned
)

// Dormant reports whether the poll's answer is to be kept for a later request.
func (p *Poll) Dormant() bool { return p.state == dormant }

// Abandoned reports whether the poll's answer is to be thrown away.
func (p *Poll) Abandoned() bool { return p.state == abandoned }

// Partitions counts those that its answer must have.
func (p *Poll) Partitions() int { return len(p.members) }

// end frees the poll's partitions for another.
func (p *Poll) end(state pollState) {
	for _, member := range p.members {
		member.route.poll = nil
	}
	clear(p.members)
	p.members, p.state = p.members[:0], state
}

func (r *Router) abandonAll() {
	for _, p := range r.polls {
		if p.state != unused {
			p.end(abandoned)
		}
	}
}

// Poll gives the one in a slot.
func (r *Router) Poll(slot int) *Poll { return r.polls[slot] }

// Done frees a poll whose answer has been read.
func (r *Router) Done(p *Poll) { p.end(unused) }

// Split gives the polls to open, so that with those that are open they cover the request. alone is set if
// that is one, and nothing else need be waited for. If nothing is routed any more, it reports false.
func (r *Router) Split(now time.Time) (opened []*Poll, alone, routed bool) {
	if !r.mayRoute(now) || !r.routesRequest(now) {
		r.leave(Forward, now)
		return nil, false, false
	}
	r.split, r.away, r.opened = now, true, r.opened[:0]
	r.match(now)
	for number, state := range r.reads {
		if state.route.poll != nil {
			continue
		}
		if p := r.forming(r.sourceOf(state, now), now); p != nil {
			p.Reads, p.members = append(p.Reads, int32(number)), append(p.members, state)
			state.route.poll, state.route.polled = p, state.offset
		}
	}
	for _, p := range r.opened {
		p.source.forming = nil
	}
	return r.opened, len(r.opened) == 1 && len(r.opened[0].members) == len(r.reads) && !r.opened[0].lingers, true
}

// match keeps the open polls that can answer the request. No partition can be taken
// out of an answer, since the response's length must be known before its records are.
func (r *Router) match(now time.Time) {
	for _, state := range r.reads {
		switch p := state.route.poll; {
		case p == nil:
		case state.route.polled == state.offset && (p.Home || p.source == r.sourceOf(state, now)):
			p.matched++
		default:
			p.end(abandoned)
		}
	}
	for _, p := range r.polls {
		switch {
		case p.state == unused || p.state == abandoned:
		case p.matched == 0:
			p.state = dormant
		case p.matched == len(p.members):
			p.state = wanted
		default:
			p.end(abandoned)
		}
		p.matched = 0
	}
}

// forming gives the source's new poll. It gives nil while all of its slots are taken, of which one is then sure to come free.
func (r *Router) forming(from *source, now time.Time) *Poll {
	if from.forming != nil {
		return from.forming
	}
	p := from.slotThatIs(unused)
	if p == nil && len(from.polls) < PollsPerBroker {
		p = &Poll{Slot: len(r.polls), Home: from == &r.home, source: from}
		r.polls, from.polls = append(r.polls, p), append(from.polls, p)
	}
	if p == nil {
		if idle := from.slotThatIs(dormant); idle != nil && from.slotThatIs(abandoned) == nil {
			idle.end(abandoned)
		}
		return nil
	}
	p.Broker, p.MaxWait, p.Reads, p.state, p.serial = from.broker, max(r.deadline.Sub(now), 0), p.Reads[:0], wanted, r.serial
	r.linger(p, now)
	from.forming, r.opened = p, append(r.opened, p)
	return p
}

func (from *source) slotThatIs(state pollState) *Poll {
	for _, p := range from.polls {
		if p.state == state {
			return p
		}
	}
	return nil
}

// WaitedOut reports whether the poll has had all of the latest request's wait, and not part of an earlier one's.
func (r *Router) WaitedOut(p *Poll) bool { return p.serial == r.serial }

// idleFollower gives a poll on whose side connection a question can be asked, or nil. While any partition is left at home, so are the
// questions: a follower's word does not count that it is in sync again.
func (r *Router) idleFollower(now time.Time) *Poll {
	if !r.active(now) || r.readsHome {
		return nil
	}
	for _, from := range r.followers {
		if p := from.slotThatIs(unused); p != nil && !from.hold.lasts(now) {
			return p
		}
	}
	return nil
}
