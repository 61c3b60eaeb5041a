package consumer

import "time"

// A follower learns of records up to 500 ms late, which is a poor trade for a few bytes. So bytes
// earn time away from the leader: a second for each SteerAbove of them.
const (
	// busyAfter is how much a quiet connection must have earned ahead to count as busy.
	busyAfter = 4 * time.Second
	// longestStay is the most that can be earned ahead.
	longestStay = 2 * time.Minute
	// shortStay lets a backlog show how large it is.
	shortStay = 3 * time.Second
	// unknownStay is for a client that another replica has hinted. A longer one would be taken for a lease.
	unknownStay = bounceWindow - 5*time.Second
	// arrivesWithin is how long a hinted client may take to reach its follower.
	arrivesWithin = 10 * time.Second
	// leastBurstLimit is several of a producer's default batches.
	leastBurstLimit = 64 << 10
)

// rate tells a busy connection from a quiet one.
type rate struct {
	// until is when what was earned runs out.
	until time.Time
	busy  bool
	// stayed is when records last came that no rate would move.
	stayed time.Time
}

func (r *rate) add(bytes, steerAbove int, now time.Time) {
	if bytes == 0 || steerAbove == 0 {
		return
	}
	left := max(r.until.Sub(now), 0)
	ahead := min(left+time.Duration(bytes)*time.Second/time.Duration(steerAbove), longestStay)
	r.until, r.busy = now.Add(ahead), r.busy && left > 0 || ahead >= busyAfter
}

// grant makes the connection busy for at least this long.
func (r *rate) grant(stay time.Duration, now time.Time) {
	r.until, r.busy = now.Add(max(r.until.Sub(now), stay)), true
}

// handOver follows a hint. If the leader's connection stayed busy, it would undo the follower's return.
func (r *rate) handOver(a *Activity, now time.Time) {
	left := r.until.Sub(now)
	if !a.hinted.Within(arrivesWithin, now) || int64(left) > a.earned.Load() {
		a.earned.Store(int64(left))
	}
	a.hinted.Set(now)
	r.until = now.Add(min(left, shortStay))
}

// arrive takes a partition that joins the fetch at a broker in the client's zone.
func (r *rate) arrive(a *Activity, afresh, wasReturned bool, now time.Time) {
	switch {
	case a.hinted.Within(arrivesWithin, now):
		r.grant(max(time.Duration(a.earned.Load()), shortStay), now)
	case afresh:
		r.grant(unknownStay, now)
	case wasReturned:
		r.grant(shortStay, now)
	}
}

// follow takes bytes from a follower.
func (r *rate) follow(bytes int, s *Situation, now time.Time) {
	r.add(bytes, s.SteerAbove, now)
	if bytes == 0 || !r.busy {
		return
	}
	s.Activity.followed.Set(now)
	if r.until.Sub(now) >= busyAfter {
		s.Activity.staying.Set(now)
	}
}

// resume takes a read that comes to its leader, where the connection has earned nothing while the client was away, or is new.
func (r *rate) resume(a *Activity, now time.Time) {
	if a.staying.Within(shortStay, now) {
		r.grant(shortStay, now)
	}
}

// isBusy reports whether the connection's bytes are worth moving. A client that names its own rack has asked for that.
func (c *Consumer) isBusy(now time.Time) bool {
	s := &c.situation
	return s.SteerAbove == 0 || c.rate.busy && now.Before(c.rate.until) || s.Rack == s.Zone && c.mayHint()
}

// burstLimit bounds the response to a quiet connection that has caught up, or gives zero. A committed transaction or a batch
// job's output comes all at once: the start of it makes the connection busy, and the rest is read in the zone.
func (c *Consumer) burstLimit(now time.Time) int {
	limit := max(leastBurstLimit, 2*int(busyAfter/time.Second)*c.situation.SteerAbove)
	// The broker cuts a batch at the limit and sends it again, which is waste if nothing then moves.
	if !c.movable || c.isBusy(now) || now.Sub(c.rate.stayed) < longestStay || int(c.request.MinBytes) > limit/2 {
		return 0
	}
	return limit
}
