package session

import (
	"time"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/routing/library"
)

// When a Fetch crosses a close, KafkaJS drops its other connection to that broker too, and gives up for
// good if that one is logging in. So a consumer that may not retry a login loses those that fetch first.
const (
	// reloginWithin is how long the new connections take to log in.
	reloginWithin = time.Second
	// longestYield is longer than any library's default long poll.
	longestYield = 12 * time.Second
)

// drain is a session's part in a close between requests. Session.mu guards it.
type drain struct {
	started bool
	reason  ending.Reason
	// yieldsUntil, unless zero, is how long the relay's drain may wait for those of the client's fetches.
	yieldsUntil time.Time
}

// Drain ends the connection between requests, at once if it is idle.
func (s *Session) Drain(reason ending.Reason) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drainLocked(reason)
	s.conn.HurryDrain()
}

// drainLocked leaves the close to the next response or tick.
func (s *Session) drainLocked(reason ending.Reason) {
	if s.drain.started {
		return
	}
	s.drain = drain{started: true, reason: reason}
	who, now := s.who.Load(), s.shared.Now()
	loginIsFragile := (s.login.accepted.Load() || s.shared.AnswerSASL) && !s.library().Has(library.RetriesLogin)
	switch {
	case who == nil || !loginIsFragile:
	case s.hasShown(fetches):
		who.client.fetchDrained.Set(now)
	case s.link.Load() != nil && who.client.does(fetches):
		s.drain.yieldsUntil = now.Add(longestYield)
		return
	}
	startDrain(s)
}

func startDrain(s *Session) {
	s.member.owesNotice = s.member.heartbeats > 0 && s.library().Has(library.NeedsNotice)
	if s.member.owesNotice {
		s.conn.HoldDrain(heartbeatWithin)
	}
	s.conn.Drain(s.drain.reason)
}

// advanceDrain is a tick's share.
func advanceDrain(s *Session, who *identity, now time.Time) {
	d := &s.drain
	switch {
	case !d.started:
		return
	case d.yieldsUntil.IsZero() && s.hasShown(fetches):
		who.client.fetchDrained.Set(now)
	case !d.yieldsUntil.IsZero() && (now.After(d.yieldsUntil) || !who.client.fetchDrained.Within(reloginWithin, now)):
		d.yieldsUntil = time.Time{}
		startDrain(s)
		s.conn.HurryDrain()
	}
	if who.client.does(producesBlind) {
		s.conn.ResetIfUnnoticed()
	}
}

// holdDrain lets an exchange of several requests finish. Some libraries give up for
// good at a close in a login, and one in a rebalance starts another.
func (s *Session) holdDrain(within time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.member.owesNotice {
		s.conn.HoldDrain(within)
	}
}
