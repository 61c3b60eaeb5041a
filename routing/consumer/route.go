package consumer

import (
	"time"

	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

const (
	// routingLasts is how long after a routed request the client is still refused a session, which would only be broken again.
	routingLasts = 5 * time.Second
	// keepAliveEvery keeps the client's own broker connection from looking idle, and lets the broker end an expired login.
	keepAliveEvery = 20 * time.Second
)

// Router has a connection's fetches served by followers while the client stays with the leader, which
// is its home. It shares its Consumer's lock. A nil Router routes nothing.
//
// A request is given to Course. One that is split goes to Split until a Poll has answered it.
type Router struct {
	c *Consumer
	// reads are the partitions of the request in order, if it is eligible. serial counts the requests.
	reads    []*fetchedPartition
	eligible bool
	serial   uint32
	// epoch changes when any partition's source may have, and unrouted is the last in which a session had none to route.
	epoch, unrouted uint32
	home            source
	followers       []*source
	polls, opened   []*Poll
	// split is when a request last was, and keptAlive when the home was last known to be asked anything.
	split, keptAlive time.Time
	// away is set if the last request was split, however long ago that was.
	away bool
	// deadline ends the wait of the request that is being split.
	deadline time.Time
	// delivered is set if the last response had records.
	delivered bool
	// readsHome is set if, at the last review, any partition was left at home.
	readsHome bool
	// late is set if a dial kept the last request well past its wait.
	late bool
	// numbering counts the responses.
	numbering uint32
}

// routeState is one partition of a connection that may be routed.
type routeState struct {
	// source was picked in epoch.
	source *source
	epoch  uint32
	// listed is the last request that named it, and answered the last response that a broker's word was taken for.
	listed, answered uint32
	// poll, unless nil, has asked for it at polled.
	poll   *Poll
	polled int64
	hold   backoff
	// lacked is when the follower was first seen to lack the records at lackedAt.
	lacked   time.Time
	lackedAt int64
	// shown is the best that is known of its ends, once heard is set.
	shown    Watermarks
	logStart int64
	// refused is set if the home's last word was an error.
	heard, refused bool
}

// hearFromHome lets the leader's word stand, even if it is lower than the last.
func (r *routeState) hearFromHome(f Fetched) {
	if r.refused = f.Error != 0; !r.refused && f.High >= 0 {
		r.shown, r.logStart, r.heard = f.Watermarks, f.LogStart, true
	}
}

func (r *routeState) hearEnd(end int64, committed bool) {
	if !r.heard {
		r.shown.Stable, r.logStart, r.heard = -1, -1, true
	}
	if committed {
		r.shown = Watermarks{High: max(r.shown.High, end), Stable: end}
	} else {
		r.shown = Watermarks{High: end, Stable: min(r.shown.Stable, end)}
	}
}

// Router gives nil while the client has never been one to route.
func (c *Consumer) Router() *Router { return c.router }

func (r *Router) begin(eligible, reshaped bool) {
	if r == nil {
		return
	}
	r.reads, r.eligible = r.reads[:0], eligible
	r.serial++
	if reshaped {
		r.abandonAll()
	}
}

// add takes a partition of the request, which is nil past the limits.
func (r *Router) add(state *fetchedPartition, offset int64) {
	if r == nil || !r.eligible {
		return
	}
	if state == nil || state.route.listed == r.serial {
		r.eligible = false
		return
	}
	if state.route.refused && offset != state.offset {
		// The follower was right to refuse the old offset.
		state.route.hold, state.route.epoch = backoff{}, 0
	}
	state.route.listed, r.reads = r.serial, append(r.reads, state)
}

func (r *Router) reconsider() {
	if r != nil {
		r.epoch++
	}
}

// active outlasts a pause, since the client's next request will be split as its last was.
func (r *Router) active(now time.Time) bool {
	return r != nil && (r.away || now.Sub(r.split) < routingLasts)
}

// Course is what to do with a request.
type Course uint8

// The courses.
const (
	// Forward it as it is.
	Forward Course = iota
	// ForwardSessionless keeps it from opening a fetch session.
	ForwardSessionless
	// BreakSession has it refused, so that the client names all of its partitions.
	BreakSession
	// Split it among sources.
	Split
)

// Course decides on the request that was last planned.
func (r *Router) Course(now time.Time) Course {
	if r == nil {
		return Forward
	}
	r.late = false
	switch incremental := r.c.request.Incremental; {
	case incremental && r.mayRoute(now) && r.routesSession(now):
		return BreakSession
	case !incremental && r.mayRoute(now) && r.routesRequest(now):
		r.beginSplit()
		return Split
	case !incremental && r.active(now):
		return r.leave(ForwardSessionless, now)
	}
	return r.leave(Forward, now)
}

func (r *Router) leave(course Course, now time.Time) Course {
	r.abandonAll()
	r.keptAlive, r.away = now, false
	return course
}

func (r *Router) mayRoute(now time.Time) bool {
	return r.eligible && r.c.isBusy(now) && !r.c.situation.Activity.metQuota(now) && !r.home.hold.lasts(now)
}

func (r *Router) routesRequest(now time.Time) bool {
	for _, state := range r.reads {
		if r.sourceOf(state, now) != &r.home {
			return true
		}
	}
	return false
}

func (r *Router) routesSession(now time.Time) bool {
	if r.unrouted == r.epoch {
		return false
	}
	for _, t := range r.c.topics {
		for _, state := range t.partitions {
			if state.session == r.c.session && r.sourceOf(state, now) != &r.home {
				return true
			}
		}
	}
	r.unrouted = r.epoch
	return false
}

// beginSplit sets when the request's wait ends. Nothing can be learned or changed until then.
// It runs from the request's arrival, since kafka-go gives up soon after its own wait.
func (r *Router) beginSplit() {
	wait := r.c.request.MaxWait
	if !r.c.request.batching() || !r.delivered {
		wait = min(wait, quietWait)
	}
	r.deadline, r.c.waited, r.delivered = r.c.fetched.Add(wait), wait, false
}

// ClaimKeepAlive reports whether to ask the home something, so that the client's connection to it is used.
func (r *Router) ClaimKeepAlive(now time.Time) bool {
	due := now.Sub(r.keptAlive) >= keepAliveEvery
	if due {
		// The request that first makes a connection busy has just been there.
		due, r.keptAlive = !r.keptAlive.IsZero(), now
	}
	return due
}

// whyHome is the reason for bytes that a busy client has read from its leader, although target has them.
func (r *Router) whyHome(state *fetchedPartition, target topology.Broker, now time.Time) routing.Reason {
	if r == nil {
		return routing.Moving
	}
	switch from := r.follower(target.ID); {
	case r.home.hold.lasts(now):
		return r.home.why
	case from == nil && len(r.followers) == MaxFollowers:
		return routing.SideLimit
	case from != nil && from.hold.lasts(now):
		return from.why
	case state.route.hold.lasts(now):
		return routing.NoReplica
	}
	return routing.Moving
}
