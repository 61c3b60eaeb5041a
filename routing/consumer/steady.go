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
	c *Consumer
	// epoch changes at each review and new situation, and with wanted.
	epoch uint32
	// wanted is set if, at the latest request, the client was busy and this was the right broker to follow from.
	wanted bool
	// bytes have come at steady partitions, the last at came, and are not yet in the rate.
	bytes int
	came  time.Time
}

func (s *steadiness) holds(state *fetchedPartition) bool {
	return state.steady.epoch == s.epoch && s.wanted && state.steady.info == state.topic.shared.Info()
}

// note follows a full judgement, for which the partition was described by info.
func (s *steadiness) note(state *fetchedPartition, info *topology.TopicInfo, v Verdict) {
	c := s.c
	if v.Answer == (Answer{Preferred: topology.NoBrokerID}) && v.Reason == routing.Local && !state.erred && !state.withheld &&
		state.hint.phase == mayHint && state.returns.inARow == 0 && !state.returns.sent && !state.topic.keptBy(&c.situation) {
		state.steady = steadyState{s.epoch, info, c.follows(state.described()), v.Saved}
	}
}

func (s *steadiness) steer(state *fetchedPartition, f *Fetched, now time.Time) Verdict {
	c := s.c
	if state.end.floor > 0 {
		f.Watermarks = state.end.raise(f.Watermarks, state.steady.followed, now)
	}
	if f.RecordBytes > 0 && state.steady.followed {
		c.flow.deliver(state, f.RecordBytes, now)
		s.bytes, s.came = s.bytes+f.RecordBytes, now
	}
	return Verdict{Answer: f.Answer, Watermarks: f.Watermarks, Reason: routing.Local, Saved: state.steady.saved}
}

// count must come before the rate is looked at.
func (s *steadiness) count() {
	c := s.c
	if s.bytes > 0 {
		c.rate.follow(s.bytes, &c.situation, s.came)
		s.bytes = 0
	}
}

func (s *steadiness) want(wanted bool) {
	if s.wanted != wanted {
		s.wanted, s.epoch = wanted, s.epoch+1
	}
}
