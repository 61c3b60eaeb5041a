package consumer

import "time"

// A SelectorTrial is a partition that has records, and a rack in which its leader has an in-sync follower.
type SelectorTrial struct {
	Topic string
	Index int32
	Rack  string
}

// trials paces the search for one.
type trials struct {
	// hasRead is set if records have come since the last search.
	hasRead  bool
	searched time.Time
}

// SelectorTrial finds one among the partitions that this broker leads and the connection reads.
func (r *Refresher) SelectorTrial(now time.Time) (trial SelectorTrial, found bool) {
	if !r.trials.hasRead || now.Sub(r.trials.searched) < planEvery {
		return trial, false
	}
	r.trials = trials{searched: now}
	s := &r.c.situation
	for _, t := range r.reading {
		for _, state := range t.partitions {
			p := state.described()
			if p == nil || p.Leader != s.Broker.ID || state.session != r.c.session || state.offset <= 0 || s.StandIn {
				continue
			}
			for _, id := range p.ISR {
				if follower, _ := s.Brokers.ByID(id); follower.Rack != "" && follower.Rack != s.Broker.Rack {
					return SelectorTrial{t.shared.Info().Name, state.index, follower.Rack}, true
				}
			}
		}
	}
	return trial, false
}
