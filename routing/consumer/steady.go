package consumer

import (
	"time"

	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// A fetch may have thousands of partitions, nearly all of which are where they should be. One that
// was judged to stay at a broker in the zone is not judged again until something that bears on that may have changed.

// steadyState is that judgement.
type steadyState struct {
	// epoch is the Consumer's at the time, and info the topic's description.
	epoch uint32
	info  *topology.TopicInfo
	// followed is set unless the broker leads it.
	followed, saved bool
}

// steadiness is one connection's.
type steadiness struct {
	// epoch changes at each review and new situation, and with wanted.
	epoch uint32
	// wanted is set if, at the latest request, the client was busy and this was the right broker to follow from.
	wanted bool
	// bytes have come at steady partitions, the last at came, and are not yet in the rate.
	bytes int
	came  time.Time
}

func (c *Consumer) isSteady(state *fetchedPartition) bool {
	return state.steady.epoch == c.steady.epoch && c.steady.wanted && state.steady.info == state.topic.shared.Info()
}

// noteSteady follows a full judgement, for which the partition was described by info.
func (c *Consumer) noteSteady(state *fetchedPartition, info *topology.TopicInfo, v Verdict) {
	if v.Answer == (Answer{Preferred: topology.NoBrokerID}) && v.Reason == routing.Local && !state.erred && !state.withheld &&
		state.hint.phase == mayHint && state.returns.inARow == 0 && !state.returns.sent && !state.topic.keptBy(&c.situation) {
		state.steady = steadyState{c.steady.epoch, info, c.follows(state.described()), v.Saved}
	}
}

func (c *Consumer) steerSteady(state *fetchedPartition, f *Fetched, now time.Time) Verdict {
	if state.end.floor > 0 {
		f.Watermarks = state.end.raise(f.Watermarks, state.steady.followed, now)
	}
	if f.RecordBytes > 0 && state.steady.followed {
		c.flow.deliver(state, f.RecordBytes, now)
		c.steady.bytes, c.steady.came = c.steady.bytes+f.RecordBytes, now
	}
	return Verdict{Answer: f.Answer, Watermarks: f.Watermarks, Reason: routing.Local, Saved: state.steady.saved}
}

// countSteady must come before the rate is looked at.
func (c *Consumer) countSteady() {
	if c.steady.bytes > 0 {
		c.rate.follow(c.steady.bytes, &c.situation, c.steady.came)
		c.steady.bytes = 0
	}
}

func (s *steadiness) want(wanted bool) {
	if s.wanted != wanted {
		s.wanted, s.epoch = wanted, s.epoch+1
	}
}
