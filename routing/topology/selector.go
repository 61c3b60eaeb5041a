package topology

import (
	"sync/atomic"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/moment"
)

const (
	// selectorLasts is longer than any default lease, after which a selector shows itself again.
	selectorLasts = time.Hour
	// checkSelectorEvery bounds how long a change of the brokers' setting goes unnoticed.
	checkSelectorEvery = 10 * time.Minute
)

// selector is what is known of the brokers' own replica selector.
type selector struct {
	// selected is when a leader last named a follower that no rack had asked for.
	selected, checked moment.Moment
	// namedLast is the outcome of the latest check.
	namedLast, ignoresRacks atomic.Bool
}

// NoteOwnSelector takes a hint of the brokers' that no rack had asked for.
func (s *selector) NoteOwnSelector(now time.Time) { s.selected.Set(now) }

// HasOwnSelector reports whether the brokers pick followers by something other than
// client.rack. A client that is returned to its leader is then only sent away again.
func (s *selector) HasOwnSelector(now time.Time) bool { return s.selected.Within(selectorLasts, now) }

// SelectorCheckDue reports whether ClaimSelectorCheck would succeed.
func (s *selector) SelectorCheckDue(now time.Time) bool {
	return !s.checked.Within(checkSelectorEvery, now)
}

// ClaimSelectorCheck reports whether the caller is to find out what NoteRackSelector takes.
func (s *selector) ClaimSelectorCheck(now time.Time) bool {
	due := s.SelectorCheckDue(now)
	if due {
		s.checked.Set(now)
	}
	return due
}

// NoteRackSelector takes whether a leader named a follower for a rack that has one.
// A new leader names none until its followers have fetched, so one such answer does not undo a selector that was seen.
func (s *selector) NoteRackSelector(named bool) {
	namedBefore := s.namedLast.Swap(named)
	s.ignoresRacks.Store(!named && !namedBefore)
}

// IgnoresRacks reports whether the brokers are known to do nothing for a client.rack.
func (s *selector) IgnoresRacks() bool { return s.ignoresRacks.Load() }
