package stats

import "github.com/zoneproxy/zoneproxy/routing"

// Savings counts bytes once for each zone boundary that they cross or would
// have crossed.
type Savings struct {
	// Avoided is what a direct client, reading from leaders, would have sent
	// across zones, and this one did not because of the proxy.
	Avoided uint64
	// Remaining is what still crosses. routing.SteeringOff is what steering
	// would save, and routing.NoZone is an upper bound. A reason with no bytes is left out.
	Remaining map[routing.Reason]uint64
}

// Net is what was avoided, less the crossings that the proxy added.
func (s Savings) Net() int64 {
	return int64(s.Avoided) - int64(s.Remaining[routing.WrongZoneProxy]) - int64(s.Remaining[routing.OwnRequests])
}

// crossings is Savings in a form that costs nothing to add to.
type crossings struct {
	avoided   uint64
	remaining [routing.NumReasons]uint64
}

// Tally sums entries: what is counted, and an estimate on top that can also fall.
type Tally struct {
	crossings
	leaderGain, bestGain int64
}

// Add takes in what a Ledger gave.
func (t *Tally) Add(e Entry) {
	t.avoided, t.leaderGain = t.avoided+e.avoided, t.leaderGain+e.leaderGain
	for reason, n := range e.remaining {
		t.remaining[reason] += n
	}
}

// Sums gives what was avoided and all that remains. Like a counter, neither is ever less than it was.
func (t *Tally) Sums() (avoided, remaining uint64) {
	for _, n := range t.remaining {
		remaining += n
	}
	t.bestGain = max(t.bestGain, t.leaderGain)
	return t.avoided + uint64(t.bestGain), remaining
}

// Savings is Sums by reason.
func (t *Tally) Savings() Savings {
	s := Savings{Remaining: map[routing.Reason]uint64{}}
	s.Avoided, _ = t.Sums()
	for reason, n := range t.remaining {
		if n > 0 {
			s.Remaining[routing.Reason(reason)] = n
		}
	}
	return s
}
