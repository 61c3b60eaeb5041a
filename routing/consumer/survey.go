package consumer

import "time"

// fewRecords is no backlog yet. They may have just been written, and a follower would hold them up for 500 ms.
const fewRecords = 4

// Survey asks a leader where some partitions end, before reads of them begin. That shows a
// backlog before any of it has crossed zones, and gives the least end that the client may be shown.
type Survey struct {
	// Partitions lists them by topic.
	Partitions map[string][]int32

	c      *Consumer
	topics map[string]*FetchedTopic
	// afresh holds every read that is surveyed.
	afresh map[*fetchedPartition]bool
	// behind counts the records that those which begin afresh have yet to read.
	behind int64
}

// ToSurvey gives the survey that the last Plan called for.
func (e *Ends) ToSurvey(now time.Time) *Survey {
	s := &Survey{c: e.c, topics: map[string]*FetchedTopic{}, afresh: map[*fetchedPartition]bool{}}
	s.Partitions = byTopic(e.surveyed, s.topics, func(read start) bool {
		if !e.c.situation.target(read.described(), read.fetchedPartition, now).Live {
			return false
		}
		s.afresh[read.fetchedPartition] = read.afresh
		return true
	})
	e.surveyed = nil
	return s
}

// Learn takes one partition's end, at the isolation level of the request.
func (s *Survey) Learn(topic string, index int32, end int64, now time.Time) {
	t := s.topics[topic]
	if t == nil || t.partitions[index] == nil {
		return
	}
	c, state := s.c, t.partitions[index]
	if s.afresh[state] {
		s.behind += max(end-state.offset, 0)
	}
	if s.behind > fewRecords {
		c.rate.grant(shortStay, now)
	}
	state.end.floor = end
	state.route.hearEnd(end, c.request.Committed)
	c.router.reconsider()
}

// Withholds is Consumer.Reads again, for the same request, now that the survey is over.
func (s *Survey) Withholds(t *FetchedTopic, index int32, now time.Time) bool {
	state := s.c.track(t, index)
	if _, surveyed := s.afresh[state]; !surveyed || !s.c.managed {
		return false
	}
	state.withheld = s.c.mustWithhold(state, now)
	return state.withheld
}

// Amend brings the request's plan up to date, now that the survey is over.
func (s *Survey) Amend(plan *FetchPlan, now time.Time) {
	plan.MaxWait, plan.MaxBytes = min(plan.MaxWait, s.c.WaitLeft(now)), min(plan.MaxBytes, s.c.burstLimit(now))
}
