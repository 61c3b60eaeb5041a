package session

import (
	"time"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/proxy/internal/relay"
	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/library"
)

const (
	// quietAfter is how long a follower may give nothing before another broker is asked about it.
	quietAfter = 2 * time.Second
	// A follower that is hungAfter late with a fetch gets no hints for hungLasts.
	hungAfter, hungLasts = 10 * time.Second, time.Minute
	// standInLasts bounds a stand-in for a broker that is listed, and may be in reach again.
	standInLasts = 15 * time.Second
)

// watchdog times a broker's silence.
type watchdog struct {
	answer, delivery relay.Stopwatch
	answered         uint32
}

// watch is a session's tick. It gives the reason to end the connection at once, if there is one.
func watch(s *Session, status relay.Status) error {
	if s.link.Load() == nil {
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

// check notices a broker that hangs or is cut off. Its own word cannot show that.
func (w *watchdog) check(sh *Shared, who *identity, r *reads, status relay.Status, now time.Time) error {
	if status.Answered != w.answered {
		w.answered = status.Answered
		sh.Discovery.Reached.Set(now)
	}
	unanswered := w.answer.Tick(status.Owed && apiFor(status.OwedKey).is&slow == 0, status.Answered)
	following := r.consumer != nil && r.consumer.Following() && !who.StandIn
	quiet := w.delivery.Tick(following, r.deliveries)
	serving, known := who.Brokers.ByID(who.serving)
	switch {
	case !known:
	case !serving.Live && unanswered >= time.Second && !sh.Backend.AnyBroker:
		return ending.BrokerGone
	case following && unanswered > r.longPoll+hungAfter:
		sh.topology.Suspect(serving.ID, now.Add(hungLasts))
		fallthrough
	case quiet > quietAfter || status.Answered == 0 && unanswered > quietAfter:
		if now.Sub(sh.topology.Vouched(serving.ID)) > quietAfter && serving.Live && len(who.Brokers.All()) > 1 {
			sh.Discovery.Doubt(sh.ctx, serving.ID)
		}
	}
	return nil
}
