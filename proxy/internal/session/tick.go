package session

import (
	"time"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/proxy/internal/relay"
	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/library"
)

// standInLasts bounds a stand-in for a broker that is listed, and may be in reach again.
const standInLasts = 15 * time.Second

// watch is a session's tick. It gives the reason to end the connection at once, if there is one.
func watch(s *Session, status relay.Status) error {
	if s.link.Load() == nil {
		checkDial(s)
		return nil
	}
	sh, who, now := s.shared, s.identity(), s.shared.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	// Drains that begin in this tick are left to the next, by when the client's other connections have had theirs.
	advanceDrain(s, who, now)
	age := now.Sub(s.opened)
	if who.StandIn && who.Broker.Live && (who.Broker.Since.After(s.opened) || age > standInLasts) {
		s.drainLocked(ending.StandInEnded)
	}
	if sh.SendHomeAfter > 0 && age > sh.SendHomeAfter && !s.drain.started && s.reads.fetched && who.maySendHome() {
		sh.Counters.Count(stats.SentHome)
		s.drainLocked(ending.SentHome)
	}
	if s.login.runsOut(sh) {
		s.drainLocked(ending.LoginExpiring)
	}
	sendAway(s, who, status, now)
	planStrayCheck(s, who, now)
	watchBlindWrites(s, who, now)
	if rt := s.reads.routed; rt != nil {
		if err := rt.sides.Tick(); err != nil {
			return err
		}
	}
	return s.watchdog.check(sh, who, &s.reads, status, now)
}

// maySendHome picks out a consumer that failed over to this zone, where it would stay for good.
// A producer may be set never to retry.
func (w *identity) maySendHome() bool {
	own := w.settings.Policy.OwnRack()
	astray := w.Mode == routing.Steer && w.Zone != "" && own != "" && w.Zone != own
	return astray && !w.client.does(produces) && w.traits.Has(library.Redials)
}
