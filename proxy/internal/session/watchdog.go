package session

import (
	"context"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/upstream"
	"github.com/zoneproxy/zoneproxy/proxy/internal/relay"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

const (
	// quietAfter is how long a follower may give nothing before another broker is asked about it.
	quietAfter = 2 * time.Second
	// blockedAfter is the same for a broker that a client cannot reach, or that others have found silent.
	blockedAfter = 750 * time.Millisecond
	// A follower that is hungAfter late with a fetch gets no hints for hungLasts.
	hungAfter, hungLasts = 10 * time.Second, time.Minute
)

// watchdog times a broker's silence.
type watchdog struct {
	answer, delivery relay.Stopwatch
	answered         uint32
	// dial is nil unless the client waits for a connection to one broker.
	dial *dialling
}

type dialling struct {
	to     int32
	giveUp context.CancelFunc
	waited relay.Stopwatch
}

// check notices a broker that hangs or is cut off. Its own word cannot show that.
func (w *watchdog) check(sh *Shared, who *identity, r *reads, status relay.Status, now time.Time) error {
	if status.Answered != w.answered {
		w.answered = status.Answered
		sh.Discovery.Reached.Set(now)
	}
	unanswered := w.answer.Tick(status.Owed && apiFor(status.OwedKey).is&slow == 0, status.Answered)
	blocked := unanswered
	if status.Answered > 0 && apiFor(status.OwedKey).is&polls != 0 {
		blocked = 0
	}
	following := r.consumer != nil && r.consumer.Following() && !who.StandIn
	quiet := w.delivery.Tick(following, r.deliveries)
	serving, known := who.Brokers.ByID(who.serving)
	switch {
	case !known:
	case !serving.Live && unanswered >= time.Second && !sh.Backend.AnyBroker:
		return ending.BrokerGone
	case following && unanswered > r.longPoll+hungAfter:
		sh.topology.Suspect(serving.ID, now.Add(hungLasts))
		sh.doubt(serving, quietAfter)
	case blocked > blockedAfter && sh.topology.Suspected(serving.ID, now):
		sh.doubt(serving, blockedAfter)
	case blocked > quietAfter, following && unanswered > r.longPoll+relay.TickEvery && quiet > quietAfter:
		sh.doubt(serving, quietAfter)
	case quiet > quietAfter:
		// The longer that it has answered with nothing, the likelier it is that nobody writes.
		sh.doubt(serving, min(max(quiet/4, quietAfter), metadataMaxAge))
	}
	return nil
}

// dialWatched connects to a broker, unless the cluster stops listing it first. One that is cut off refuses no dial.
func dialWatched(s *Session, to topology.Broker) (*upstream.Conn, error) {
	ctx, giveUp := context.WithCancel(s.shared.ctx)
	defer giveUp()
	watchDial := func(d *dialling) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.watchdog.dial = d
	}
	watchDial(&dialling{to: to.ID, giveUp: giveUp})
	defer watchDial(nil)
	return s.shared.Discovery.Dialer.Dial(ctx, to.Address())
}

func checkDial(s *Session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	d, sh := s.watchdog.dial, s.shared
	if d == nil || d.waited.Tick(true, 0) < blockedAfter || sh.Backend.AnyBroker {
		return
	}
	if to, known := sh.topology.Brokers().ByID(d.to); to.Live {
		sh.doubt(to, blockedAfter)
	} else if known {
		d.giveUp()
	}
}

// doubt asks another broker about b, unless one has listed it within every.
func (sh *Shared) doubt(b topology.Broker, every time.Duration) {
	if b.Live && sh.Now().Sub(sh.topology.Vouched(b.ID)) > every && len(sh.topology.Brokers().All()) > 1 {
		sh.Discovery.Doubt(sh.ctx, b.ID)
	}
}
