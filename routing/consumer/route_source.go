package consumer

import (
	"slices"
	"time"

	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

const (
	// MaxFollowers bounds the brokers that one connection is routed to. Partitions of others stay at home.
	MaxFollowers = 32
	// PollsPerBroker lets partitions that join a fetch be read while a long poll for others is open.
	PollsPerBroker = 3
	// suspectLasts keeps other connections off a broker that could not be reached or fell silent.
	suspectLasts = 10 * time.Second
)

// source is a broker that a connection's polls go to.
type source struct {
	broker topology.Broker
	hold   backoff
	why    routing.Reason
	flow   flow
	polls  []*Poll
	// forming is the poll that this round of Split is filling.
	forming *Poll
}

// backoff is a hold that doubles while trouble keeps coming.
type backoff struct {
	until  time.Time
	length time.Duration
}

func (b *backoff) lasts(now time.Time) bool { return now.Before(b.until) }

func (b *backoff) begin(now time.Time) {
	switch {
	case b.lasts(now):
		return
	case now.Sub(b.until) > bounceWindow:
		b.length = 0
	}
	b.length = doubled(b.length)
	b.until = now.Add(b.length)
}

func (r *Router) sourceOf(state *fetchedPartition, now time.Time) *source {
	if route := &state.route; route.epoch != r.epoch {
		route.source, route.epoch = r.pick(state, now), r.epoch
	}
	return state.route.source
}

func (r *Router) pick(state *fetchedPartition, now time.Time) *source {
	r.home.broker = r.c.situation.Broker
	target := r.c.situation.target(state.described(), state, now)
	if !target.Live || !state.route.heard || state.route.hold.lasts(now) {
		return &r.home
	}
	from := r.follower(target.ID)
	if from == nil {
		from = r.addFollower()
	}
	if from == nil || from.hold.lasts(now) {
		return &r.home
	}
	from.broker = target
	return from
}

func (r *Router) follower(id int32) *source {
	if i := slices.IndexFunc(r.followers, func(from *source) bool { return from.broker.ID == id }); i >= 0 {
		return r.followers[i]
	}
	return nil
}

// addFollower gives nil past the limit, unless a broker that has left the cluster makes room.
func (r *Router) addFollower() *source {
	if len(r.followers) < MaxFollowers {
		r.followers = append(r.followers, &source{})
		return r.followers[len(r.followers)-1]
	}
	for _, from := range r.followers {
		if b, _ := r.c.situation.Brokers.ByID(from.broker.ID); !b.Live {
			from.hold = backoff{}
			return from
		}
	}
	return nil
}

// Trouble is why a poll got no answer.
type Trouble uint8

// The troubles.
const (
	// Dropped: a side connection that had worked has ended, as an idle one may. A new one is tried at once.
	Dropped Trouble = iota
	// Unusable: the broker would not serve the poll.
	Unusable
	// Unreachable: it could not be dialled, or fell silent.
	Unreachable
	// LoginRefused: it refused the client's own login, which is not tried again.
	LoginRefused
	// NoRoom: the proxy has all the side connections that it may.
	NoRoom
)

// Failed ends a poll. Its partitions are read at home for a hold.
func (r *Router) Failed(p *Poll, trouble Trouble, now time.Time) {
	from := p.source
	if r.Done(p); trouble == Dropped {
		return
	}
	from.hold.begin(now)
	switch from.why = routing.NoReplica; trouble {
	case Unreachable:
		r.c.situation.View.Topology().Suspect(p.Broker.ID, now.Add(suspectLasts))
	case LoginRefused:
		r.eligible, r.c.request.LoginIsUnique = false, true
	case NoRoom:
		from.why = routing.SideLimit
	}
	r.reconsider()
}
