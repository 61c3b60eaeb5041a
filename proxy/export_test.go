package proxy

import (
	"slices"
	"time"

	"github.com/zoneproxy/zoneproxy/routing"
)

// MisrememberBrokers makes it seem that the first two brokers had each other's
// addresses when they were last listed, long ago.
func (s *Server) MisrememberBrokers() {
	old := slices.Clone(s.topology.Brokers().All())
	old[0].Port, old[1].Port = old[1].Port, old[0].Port
	s.topology.View("").LearnBrokers(routing.NoBrokerID, old, time.Now().Add(-2*brokersLast))
}

// ForgetSweeps makes it seem that housekeeping stopped long ago.
func (s *Server) ForgetSweeps() { s.swept.Store(int64(s.uptime() - 2*deadAfter)) }

// Age makes the last use, the last answer from a broker and the start of bypass seem longer ago.
func (s *Server) Age(d time.Duration) {
	s.used.Add(-int64(d))
	s.reached.Add(-int64(d))
	for _, c := range s.openConns() {
		c.mu.Lock()
		c.leaving.since -= d
		c.mu.Unlock()
	}
}

// AwaitSweep returns once a whole sweep has run.
func (s *Server) AwaitSweep() {
	for start := s.sweeps.Load(); s.sweeps.Load() < start+2; {
		time.Sleep(time.Millisecond)
	}
}

// HasScouted reports whether the first attempt to list the brokers is over.
func (s *Server) HasScouted() bool {
	s.scout.mu.Lock()
	defer s.scout.mu.Unlock()
	return !s.scout.finished.IsZero()
}
