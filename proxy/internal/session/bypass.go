package session

import (
	"time"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/proxy/internal/relay"
	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/library"
)

// In bypass, clients are shown the real brokers and their connections are drained. Most then look their
// coordinator up again. The others get the errors that a coordinator's move gives.

// SafeToStopAfter is longer than any library's default wait between two dials.
const SafeToStopAfter = 20 * time.Second

const (
	// bypassAfter lets a client ask for the real addresses before it is made to use them.
	bypassAfter = 2 * time.Second
	// moveWithin lets a client that has dialled its coordinator again move on by itself, or at
	// least learn the real addresses: KafkaJS loses a rebalance in which it first sees them.
	moveWithin = 12 * time.Second
	// refuseCommitAfter leaves time for refused heartbeats to work.
	refuseCommitAfter = 20 * time.Second
	// tellEvery spaces the refused heartbeats of a library that keeps its coordinator.
	// Any other is told once, since that may cost it a rebalance.
	tellEvery = 5 * time.Second
	// clingFor leaves time for a refused heartbeat and a refused commit. Some libraries
	// learn the new address from them, and go on using the connection that they have.
	clingFor = 28 * time.Second
)

// leaving is a connection's part in bypass. Session.mu guards it.
type leaving struct {
	// servedBefore is set if the connection has been in another mode, and since is when that ended.
	servedBefore bool
	since        time.Time
	// told is when a heartbeat was last refused, and toldAt that heartbeat's number.
	told   time.Time
	toldAt uint32
	// Each of these is refused once.
	refusedLookup, refusedCommit bool
	// answeredBefore is the count of responses when a bootstrap connection was last excused.
	answeredBefore uint32
	waited         relay.Stopwatch
}

func (l *leaving) follow(was, who *identity, now time.Time) {
	if who.Mode != routing.Bypass && !who.heldBack {
		*l = leaving{servedBefore: true, answeredBefore: l.answeredBefore}
	} else if was == nil || was.Mode != routing.Bypass {
		l.since = now
	}
}

func (w *identity) keepsCoordinator() bool { return w.traits.Has(library.KeepsCoordinator) }

// clings reports whether only an error will take the client off this coordinator's
// address: its library is known for that, or it has dialled it again in bypass.
func clings(s *Session, who *identity) bool {
	return who.Mode == routing.Bypass && !s.atBootstrap() && s.member.atCoordinator && (!s.leaving.servedBefore || who.keepsCoordinator())
}

// sendAway is a tick's share of bypass.
func sendAway(s *Session, who *identity, status relay.Status, now time.Time) {
	l, delay := &s.leaving, bypassAfter
	switch {
	case who.Mode != routing.Bypass && (!who.heldBack || !s.atBootstrap()):
		l.waited, l.answeredBefore = relay.Stopwatch{}, status.Answered
		return
	case clings(s, who) && who.keepsCoordinator():
		// It closes this connection itself when it moves.
		return
	case clings(s, who):
		delay = clingFor
	case s.atBootstrap():
		// One that is idle costs nothing, and one that is used must follow its name.
		if now.Sub(s.opened) < SafeToStopAfter {
			l.answeredBefore = status.Answered
		}
		if status.Answered == l.answeredBefore {
			return
		}
	case who.keepsCoordinator() && l.servedBefore:
		// The lookup that follows its next heartbeat must still come through the proxy.
		delay = heartbeatWithin
	case s.reads.fetched && !l.servedBefore:
		// Its next Fetch ends it sooner.
		delay = moveWithin
	}
	if l.waited.Tick(true, 0) > delay && !s.drain.started {
		if s.hasShown(producesBlind) {
			who.client.mustAsk(now, who.traits)
		}
		s.drainLocked(ending.Bypass)
	}
}

// dropClingingFetch closes, with a Fetch unanswered, a connection that was dialled in bypass.
// After a close between requests, KafkaJS only dials again and does not ask for Metadata.
func dropClingingFetch(s *Session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := &s.leaving; !l.servedBefore && !s.atBootstrap() && !s.member.atCoordinator && s.shared.Now().Sub(l.since) > bypassAfter {
		s.drainLocked(ending.Bypass)
	}
}

// claimHeartbeatRefusal runs with s.mu held.
func claimHeartbeatRefusal(s *Session, who *identity) bool {
	if !clings(s, who) {
		return false
	}
	l, now := &s.leaving, s.shared.Now()
	due := l.told.IsZero() && now.Sub(l.since) >= moveWithin
	if who.keepsCoordinator() {
		// Two in a row could end its session.
		due = l.told.IsZero() || now.Sub(l.told) >= tellEvery && s.member.heartbeats > l.toldAt+1
	}
	if due {
		l.told, l.toldAt = now, s.member.heartbeats
	}
	return due
}

func claimCommitRefusal(s *Session, who *identity, after time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := &s.leaving
	due := !l.refusedCommit && clings(s, who) && s.shared.Now().Sub(l.since) >= after
	l.refusedCommit = l.refusedCommit || due
	return due
}

// claimLookupRefusal makes a library that keeps its coordinator forget it, so that it takes the
// address in the next answer. It does that only at this error, or at a refused commit.
func claimLookupRefusal(s *Session, who *identity) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := &s.leaving
	due := !l.refusedLookup && who.Mode == routing.Bypass && l.servedBefore && who.keepsCoordinator()
	l.refusedLookup = l.refusedLookup || due
	return due
}
