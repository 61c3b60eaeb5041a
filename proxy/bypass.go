package proxy

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/library"
)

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

// leaving is a connection's part in bypass. conn.mu guards it.
type leaving struct {
	// servedBefore is set if the connection has been in another mode, and since is the uptime at which that ended.
	servedBefore bool
	since        time.Duration
	// told is the uptime at which a heartbeat was last refused, and toldAt that heartbeat's number.
	told   time.Duration
	toldAt uint32
	// Each of these is refused once.
	refusedLookup, refusedCommit bool
}

// noteMode completes a new identity's mode.
func (c *conn) noteMode(was, who *identity) {
	if who.Mode != routing.Bypass {
		c.leaving = leaving{servedBefore: true}
		return
	}
	if was == nil || was.Mode != routing.Bypass {
		c.leaving.since = c.server.uptime()
	}
	if who.heldBack = c.cannotLeave(who); who.heldBack {
		who.Mode = routing.Observe
	}
}

// clings reports whether only an error will take the client off this coordinator's
// address: its library is known for that, or it has dialled it again in bypass.
func (c *conn) clings(who *identity) bool {
	return who.Mode == routing.Bypass && c.endpoint.kind != anyBroker && c.drain.coordinates &&
		(!c.leaving.servedBefore || c.library().Has(library.KeepsCoordinator))
}

// sendAway is a sweep's share of bypass.
func (c *conn) sendAway(who *identity, age time.Duration) {
	keeps := c.library().Has(library.KeepsCoordinator)
	delay := bypassAfter
	switch {
	case who.Mode != routing.Bypass && (!who.heldBack || c.endpoint.kind != anyBroker):
		c.watch.bypass, c.watch.answeredBefore = steady{}, c.inFlight.answered
		return
	case c.clings(who) && keeps:
		// It closes this connection itself when it moves.
		return
	case c.clings(who):
		delay = clingFor
	case c.endpoint.kind == anyBroker:
		// One that is idle costs nothing, and one that is used must follow its name.
		if age < SafeToStopAfter {
			c.watch.answeredBefore = c.inFlight.answered
		}
		if c.inFlight.answered == c.watch.answeredBefore {
			return
		}
	case keeps && c.leaving.servedBefore:
		// The lookup that follows its next heartbeat must still come through the proxy.
		delay = heartbeatWithin
	case c.watch.fetched && !c.leaving.servedBefore:
		// Its next Fetch ends it sooner.
		delay = moveWithin
	}
	if c.watch.bypass.sample(true, 0) > delay && !c.drain.started {
		if c.writesBlind.Load() {
			who.client.mustAsk(time.Now(), c.library())
		}
		c.drainLocked(CloseBypass)
	}
}

// dropClingingFetch closes, with a Fetch unanswered, a connection that was dialled in bypass.
// After a close between requests, KafkaJS only dials again and does not ask for Metadata.
func (c *conn) dropClingingFetch() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l := &c.leaving; !l.servedBefore && c.endpoint.kind != anyBroker && !c.drain.coordinates && c.server.uptime()-l.since > bypassAfter {
		c.drainLocked(CloseBypass)
	}
}

// heartbeatRefusal counts a heartbeat, and gives the error, if any, to answer it with
// so that the client looks for its coordinator.
func (c *conn) heartbeatRefusal(who *identity) *kerr.Error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heartbeats++
	d, l := &c.drain, &c.leaving
	if d.owesNotice && !d.refusing {
		// It commits on this connection, and then closes it.
		d.owesNotice, d.patience = false, nextStepWithin
		return kerr.CoordinatorNotAvailable
	}
	if !c.clings(who) {
		return nil
	}
	now := c.server.uptime()
	due := l.told == 0 && now-l.since >= moveWithin
	if c.library().Has(library.KeepsCoordinator) {
		// Two in a row could end its session.
		due = l.told == 0 || now-l.told >= tellEvery && c.heartbeats > l.toldAt+1
	}
	if !due {
		return nil
	}
	l.told, l.toldAt = now, c.heartbeats
	return kerr.NotCoordinator
}

// refusesCommit reports whether to answer a commit with NOT_COORDINATOR, which frees a
// client that heartbeats have not. It sends the commit again, to the real coordinator.
func (c *conn) refusesCommit(r *request) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := &c.leaving
	if l.refusedCommit || !c.clings(r.who) || kmsg.Key(r.Key) == kmsg.OffsetCommit && c.server.uptime()-l.since < refuseCommitAfter {
		return false
	}
	l.refusedCommit = true
	return true
}

// refuseLookup makes a library that keeps its coordinator forget it, so that it takes the
// address in the next answer. It does that only at this error, or at a refused commit.
func (c *conn) refuseLookup(who *identity, resp *kmsg.FindCoordinatorResponse) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := &c.leaving
	if who.Mode != routing.Bypass || !l.servedBefore || l.refusedLookup || !c.library().Has(library.KeepsCoordinator) {
		return
	}
	l.refusedLookup = true
	code := kerr.CoordinatorNotAvailable.Code
	resp.ErrorCode, resp.NodeID, resp.Host, resp.Port = code, routing.NoBrokerID, "", -1
	for i, found := range resp.Coordinators {
		resp.Coordinators[i] = kmsg.FindCoordinatorResponseCoordinator{Key: found.Key, ErrorCode: code, NodeID: routing.NoBrokerID, Port: -1}
	}
}

// watchBypass is a sweep's last step, with the number of connections to brokers' endpoints.
func (s *Server) watchBypass(brokerConnections int) {
	s.brokerConnections.Store(int64(brokerConnections))
	if brokerConnections > 0 || s.settings.Load().Policy.Mode != routing.Bypass {
		s.noteUsed()
	}
	safe := s.uptime()-time.Duration(s.used.Load()) >= SafeToStopAfter
	if was := s.safeToStop.Swap(safe); safe && !was {
		s.log.Info("safe to stop: no client has used the proxy for " + SafeToStopAfter.String())
	} else if was && !safe {
		s.log.Info("the proxy is in use again, and should not be stopped")
	}
}

func (s *Server) noteUsed() { s.used.Store(int64(s.uptime())) }
