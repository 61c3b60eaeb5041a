package stats

import "github.com/zoneproxy/zoneproxy/routing"

// Savings counts bytes once for each zone boundary that they cross or would
// have crossed.
type Savings struct {
	// Avoided is what a direct client would have sent across zones, and this one did not because of the proxy.
	// Estimated is the part of it that comes of showing local leaders, where the others are never seen.
	Avoided, Estimated uint64
	// Remaining is what still crosses, though routing.NoZone only may. A reason with no bytes is left out.
	Remaining map[routing.Reason]uint64
	// SteeringWouldAdd is the crossings that steering would add for observed clients of a proxy in another zone.
	SteeringWouldAdd uint64
}

// Net is what was avoided, less the crossings that the proxy added.
func (s Savings) Net() int64 { return s.Sums().Saved }

// Forecast is what Net would have been with the mode set to steer.
func (s Savings) Forecast() int64 {
	return s.Net() + int64(s.Remaining[routing.SteeringOff]) - int64(s.SteeringWouldAdd)
}

// Sums leaves out the reasons.
func (s Savings) Sums() Sums {
	c := crossings{avoided: s.Avoided}
	for reason, n := range s.Remaining {
		c.remaining[reason] = n
	}
	return c.sums(0)
}

// Sums is bytes that were Saved, net, that are known to cross, and whose zone is Unknown.
type Sums struct {
	Saved              int64
	Remaining, Unknown uint64
}

// crossings is Savings in a form that costs nothing to add to.
type crossings struct {
	// routed is the part of avoided that was fetched on side connections.
	avoided, routed, wouldAdd uint64
	remaining                 [routing.NumReasons]uint64
	// leaderGain is an estimate on top of avoided, which can also fall.
	leaderGain int64
}

func (c *crossings) add(more *crossings) {
	c.avoided, c.routed, c.wouldAdd, c.leaderGain = c.avoided+more.avoided, c.routed+more.routed, c.wouldAdd+more.wouldAdd, c.leaderGain+more.leaderGain
	for reason, n := range more.remaining {
		c.remaining[reason] += n
	}
}

func (c *crossings) since(earlier *crossings) crossings {
	d := crossings{avoided: c.avoided - earlier.avoided, routed: c.routed - earlier.routed, leaderGain: c.leaderGain - earlier.leaderGain}
	for reason, n := range c.remaining {
		d.remaining[reason] = n - earlier.remaining[reason]
	}
	return d
}

func (c *crossings) gain() uint64 { return uint64(max(c.leaderGain, 0)) }

func (c *crossings) sums(estimated uint64) Sums {
	added := c.remaining[routing.WrongZoneProxy] + c.remaining[routing.OwnRequests]
	s := Sums{Saved: int64(c.avoided+estimated) - int64(added), Unknown: c.remaining[routing.NoZone]}
	for _, n := range c.remaining {
		s.Remaining += n
	}
	s.Remaining -= s.Unknown
	return s
}

func (c *crossings) savings(estimated uint64) Savings {
	s := Savings{Avoided: c.avoided + estimated, Estimated: estimated, SteeringWouldAdd: c.wouldAdd, Remaining: map[routing.Reason]uint64{}}
	for reason, n := range c.remaining {
		if n > 0 {
			s.Remaining[routing.Reason(reason)] = n
		}
	}
	return s
}
