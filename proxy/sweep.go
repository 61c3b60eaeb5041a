package proxy

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/socket"
	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/library"
)

const (
	sweepEvery = 250 * time.Millisecond
	// quietAfter is how long a follower may give nothing before another broker is asked about it.
	quietAfter = 2 * time.Second
	// A follower that is hungAfter late with a fetch gets no hints for hungLasts.
	hungAfter, hungLasts = 10 * time.Second, time.Minute
	// silenceLimit matches a broker's idle limit, for clients that dial long before they speak.
	silenceLimit = 10 * time.Minute
	// goodbyeGrace is how long a client has to notice that it was drained.
	goodbyeGrace = 5 * time.Second
	// standInLasts bounds a stand-in for a broker that is listed, and may be in reach again.
	standInLasts = 15 * time.Second
)

// watch is how long each thing has stayed the same on a connection. Sampling it
// from one goroutine keeps timers and clocks off the relay.
type watch struct {
	requestsEnded bool
	// fetched is set by a consumer's first Fetch.
	fetched  bool
	longPoll time.Duration
	// heldUp is set while the client is not read because responses are awaited.
	heldUp bool
	// records counts the partitions that came with records.
	records                                      uint32
	request, response, answer, delivery, closing steady
	bypass, grace, holdUp, lull                  steady
	// answeredBefore is the count of responses when a bootstrap connection was last excused from bypass.
	answeredBefore uint32
}

// steady times how long a counter has kept its value while a condition held.
type steady struct {
	value, sweeps uint32
}

func (s *steady) sample(condition bool, value uint32) time.Duration {
	if s.sweeps++; !condition || value != s.value {
		*s = steady{value: value}
	}
	return time.Duration(s.sweeps) * sweepEvery
}

func (s *Server) sweepUntilStopped() {
	tick := time.NewTicker(sweepEvery)
	defer tick.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return
		case now := <-tick.C:
			brokerConnections := 0
			for _, c := range s.openConns() {
				if err := c.sweep(now); err != nil {
					c.abort(err)
				}
				// The endpoint is final once there is an identity. A health check never has one.
				if c.who.Load() != nil && c.endpoint.kind != anyBroker {
					brokerConnections++
				}
			}
			s.watchBypass(brokerConnections)
			if s.sweeps.Add(1)%40 == 0 {
				s.pipes.Trim()
			}
			s.swept.Store(int64(s.uptime()))
		}
	}
}

// sweep gives the reason to end the connection, if there is one.
func (c *conn) sweep(now time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fromClient == nil || c.running == 0 {
		return nil
	}
	limits, w := &c.server.cfg.Limits, &c.watch
	age := now.Sub(c.server.started) - c.opened
	c.advanceDrain()
	if w.closing.sample(c.drain.saidGoodbye || w.requestsEnded, c.inFlight.answered) > limits.StallTimeout {
		return closure{CloseLingering}
	}
	// While the broker is slow, writes from before the goodbye may still be unread.
	if wait, _ := c.fromClient.Waiting(); w.grace.sample(c.drain.saidGoodbye && !w.requestsEnded && wait != wire.WaitSink, 0) > goodbyeGrace {
		if who := c.who.Load(); who != nil && who.client.does(producesBlind) {
			// It may never read, and after a clean close its next write would seem to succeed.
			socket.ResetOnClose(c.accepted)
		}
		// Unlike an abort, this lets all that was read be delivered.
		go func() { _ = c.client.Close() }()
	}
	if c.broker == nil {
		if age > silenceLimit {
			return closure{CloseSilent}
		}
		return stalled(&w.request, c.fromClient, min(limits.HandshakeTimeout, limits.StallTimeout), "client", "broker")
	}
	if err := stalled(&w.request, c.fromClient, limits.StallTimeout, "client", "broker"); err != nil {
		return err
	}
	if err := stalled(&w.response, c.broker.stream, limits.StallTimeout, "broker", "client"); err != nil {
		return err
	}
	// A client that is not read could have left unnoticed.
	if wait, _ := c.broker.stream.Waiting(); w.holdUp.sample(w.heldUp && wait == wire.NoWait, c.inFlight.answered) > limits.StallTimeout {
		return failf(CauseStalled, "the broker has answered nothing for %s, and the client is kept waiting", limits.StallTimeout)
	}
	who := c.renewIdentity()
	brokerIsBack := who.Broker.Live && (who.Broker.Since.After(now.Add(-age)) || age > standInLasts)
	if c.standIn && brokerIsBack {
		c.drainLocked(CloseStandInEnded)
	}
	if after := c.server.cfg.SendHomeAfter; after > 0 && age > after && !c.drain.started && c.maySendHome(who) {
		c.server.totals.events[EventSentHome].Add(1)
		c.drainLocked(CloseSentHome)
	}
	if c.loginRunsOut() {
		c.drainLocked(CloseLoginExpiring)
	}
	c.sendAway(who, age)
	c.planStrayCheck(who, now)
	c.watchBlindWrites(who, now.Add(-age), now)
	return c.watchBroker(who, now)
}

// maySendHome picks out a consumer that failed over to this zone, where it would stay for good.
// A producer may be set never to retry.
func (c *conn) maySendHome(who *identity) bool {
	own := who.proxyZone()
	astray := who.Mode == routing.Steer && who.Zone != "" && own != "" && who.Zone != own
	return astray && c.watch.fetched && !who.client.does(produces) && c.library().Has(library.Redials)
}

func stalled(s *steady, stream *wire.Stream, limit time.Duration, from, to string) error {
	wait, serial := stream.Waiting()
	switch {
	case s.sample(wait != wire.NoWait, serial) <= limit:
		return nil
	case wait == wire.WaitSource:
		return failf(CauseStalled, "the %s sent part of a frame and then nothing for %s", from, limit)
	}
	return failf(CauseStalled, "the %s has read nothing for %s", to, limit)
}

// watchBroker notices a broker that hangs or is cut off. Its own word cannot show that.
func (c *conn) watchBroker(who *identity, now time.Time) error {
	w, q, topology := &c.watch, &c.inFlight, c.server.topology
	if q.answered != w.answer.value {
		c.server.noteReached()
	}
	wait, _ := c.broker.stream.Waiting()
	// A write is left to the producer's own timeout, and a join may rightly take minutes.
	owed := q.count > 0 && wait != wire.WaitSink && q.ring[q.head].key != int16(kmsg.Produce) && !isRebalance(kmsg.Key(q.ring[q.head].key))
	unanswered := w.answer.sample(owed, q.answered)
	following := c.consumer != nil && c.consumer.Following() && !c.standIn
	quiet := w.delivery.sample(following, w.records)
	serving, known := who.Brokers.ByID(who.serving)
	switch {
	case !known:
	case !serving.Live && unanswered >= time.Second && !c.server.cfg.Backend.AnyBroker:
		return closure{CloseBrokerGone}
	case following && unanswered > w.longPoll+hungAfter:
		topology.Suspect(serving.ID, now.Add(hungLasts))
		fallthrough
	case quiet > quietAfter || q.answered == 0 && unanswered > quietAfter:
		if now.Sub(topology.Vouched(serving.ID)) > quietAfter && serving.Live && len(who.Brokers.All()) > 1 {
			c.server.scout.checkOn(serving.ID)
		}
	}
	return nil
}
