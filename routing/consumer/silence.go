package consumer

import (
	"slices"
	"time"
)

// A follower that has left the ISR answers with success and no records, as it does when nobody writes.
const (
	// alertFor is longer than the cluster takes to drop a follower, by default 45 s at most.
	alertFor = time.Minute
	// restingProbeEvery spaces the questions after that.
	restingProbeEvery = 30 * time.Second
)

// flow is what one follower gives a connection.
type flow struct {
	// at is when it last gave records, or was first read, and last is the partition that had them.
	at   time.Time
	last *fetchedPartition
	// gap is how long it had given none before that.
	gap time.Duration
	// witness is a partition that is read from it, as of the latest review. A quiet one would stay in the ISR, so last is best.
	witness *fetchedPartition
	asked   time.Time
}

func (f *flow) deliver(state *fetchedPartition, recordBytes int, now time.Time) {
	if recordBytes == 0 {
		return
	}
	if f.at != now && !f.at.IsZero() {
		f.gap = now.Sub(f.at)
	}
	f.at, f.last = now, state
}

func (f *flow) carries(state *fetchedPartition) {
	if state.topic.away = true; f.witness == nil || state == f.last {
		f.witness = state
	}
}

func (f *flow) resting(now time.Time) bool { return !f.at.IsZero() && now.Sub(f.at) > alertFor }

// claimQuestion reports whether the follower's silence is now to be asked about. It uses up the witness.
func (f *flow) claimQuestion(alert bool, sharers int, now time.Time) (witness *fetchedPartition) {
	if witness, f.witness = f.witness, nil; witness == nil {
		*f = flow{}
		return nil
	}
	if f.at.IsZero() {
		f.at = now
	}
	after, every := quietWait, quietWait*time.Duration(sharers)
	if sharers > 1 && f.gap > quietWait {
		after = min(max(2*f.gap, every), restingProbeEvery)
	}
	if !alert || f.resting(now) {
		every = restingProbeEvery
	}
	if now.Sub(f.at) < after || now.Sub(f.asked) < every {
		return nil
	}
	f.asked = now
	return witness
}

// Probe asks about one partition, which costs far less than its topic's Metadata.
type Probe struct {
	Topic string
	Index int32

	follower, leader int32
}

// Confirms reports whether the answer is what the proxy believed.
func (p Probe) Confirms(leader int32, isr []int32) bool {
	return leader == p.leader && slices.Contains(isr, p.follower)
}

// planProbes reports whether a silence calls for Metadata, since the broker has no cheaper answer.
func (r *Refresher) planProbes(plan *FetchPlan, alert bool, now time.Time) (refresh bool) {
	c := r.c
	examine := func(f *flow, follower int32, sharers int) {
		witness := f.claimQuestion(alert, sharers, now)
		switch {
		case witness == nil:
		case c.request.MayProbe && witness.described() != nil:
			r.budget.spend(probeBytes)
			plan.Probes = append(plan.Probes, Probe{witness.topic.shared.Info().Name, witness.index, follower, witness.described().Leader})
		default:
			refresh = refresh || alert && !f.resting(now)
		}
	}
	examine(&c.flow, c.situation.Broker.ID, 1)
	if c.router != nil {
		for _, from := range c.router.followers {
			examine(&from.flow, from.broker.ID, c.router.sharers(from, now))
		}
	}
	return refresh
}
