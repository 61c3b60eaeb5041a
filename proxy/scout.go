package proxy

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/routing"
)

// scoutTimeout is short because a hung broker is what the scout is often sent to find.
const scoutTimeout = 2 * time.Second

var errNeedsLogin = errors.New("the brokers ask for SASL, and the proxy holds no credentials")

// scout lists the brokers when no client's Metadata has done so.
type scout struct {
	server *Server
	// needsLogin is set once brokers are known to refuse the proxy's own connections.
	needsLogin atomic.Bool
	// errand is one more than the id of a broker to ask another about, or zero.
	// With no connection of its own, the scout leaves it for a client's to carry.
	errand atomic.Int64
	busy   atomic.Bool

	mu     sync.Mutex
	broker *BrokerConn
	// finished and err are of the last refresh, which those who waited for it share.
	finished time.Time
	err      error
}

// refresh asks any broker but avoid for the broker list, as who would see it.
// who may be nil.
func (s *scout) refresh(who *identity, avoid int32) error {
	if s.needsLogin.Load() {
		return errNeedsLogin
	}
	view, clientID := s.server.topology.View(""), ownClientID
	tagged := who != nil && who.tags != nil
	if tagged {
		view, clientID = who.View, who.tags.backend.Dialect.Write(ownClientID, who.tags.Name)
	}
	asked := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.finished.After(asked) && (s.err != nil || !tagged) {
		return s.err
	}
	s.err = s.list(view, clientID, avoid)
	s.finished = time.Now()
	return s.err
}

func (s *scout) list(view *routing.View, clientID string, avoid int32) error {
	if s.broker != nil {
		at, known := s.server.topology.Brokers().ByAddress(s.broker.address)
		if known && at.Live && at.ID != avoid && s.ask(view, clientID) == nil {
			return nil
		}
		s.hangUp()
	}
	err := failf(CauseUnreachable, "no other broker is known")
	for _, address := range s.server.dialer.candidates(avoid, brokersFirst) {
		if s.broker, err = s.server.dialer.dial(s.server.ctx, address); err != nil {
			continue
		}
		if err = s.ask(view, clientID); err == nil {
			return nil
		}
		spokeKafka := s.broker.versions != nil
		s.hangUp()
		if spokeKafka && s.server.cfg.SASL == nil && s.asksForLogin(address) {
			s.needsLogin.Store(true)
			return errNeedsLogin
		}
		s.server.dialer.noteFailure(address)
	}
	return err
}

func (s *scout) ask(view *routing.View, clientID string) error {
	ctx, cancel := context.WithTimeout(s.server.ctx, scoutTimeout)
	defer cancel()
	s.server.totals.events[EventRefresh].Add(1)
	resp, err := s.broker.request(ctx, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}, clientID)
	if metadata, ok := resp.(*kmsg.MetadataResponse); ok {
		s.server.recognise(s.broker.versions)
		s.server.learn(view, s.broker.address, metadata, time.Now())
		s.server.noteReached()
	}
	return err
}

// asksForLogin tells a SASL listener from one that hung up for another reason:
// only the first compares mechanisms.
func (s *scout) asksForLogin(address string) bool {
	ctx, cancel := context.WithTimeout(s.server.ctx, scoutTimeout)
	defer cancel()
	broker, err := s.server.dialer.dial(ctx, address)
	if err != nil {
		return false
	}
	defer broker.Close()
	resp, err := (&kmsg.SASLHandshakeRequest{Mechanism: "ZONEPROXY-PROBE"}).RequestWith(ctx, broker)
	return err == nil && resp.ErrorCode == kerr.UnsupportedSaslMechanism.Code
}

func (s *scout) hangUp() {
	if s.broker != nil {
		_ = s.broker.Close()
		s.broker = nil
	}
}

func (s *scout) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hangUp()
}

// checkOn has another broker asked, in the background, whether this one is still listed.
func (s *scout) checkOn(id int32) {
	if s.needsLogin.Load() {
		s.errand.Store(int64(id) + 1)
	} else if !s.busy.Swap(true) {
		s.server.workers.Go(func() {
			defer s.busy.Store(false)
			_ = s.refresh(nil, id)
		})
	}
}

// runErrand is called ahead of group heartbeats, which go on while fetches hang.
func (c *conn) runErrand() {
	errand := &c.server.scout.errand
	if about := errand.Load(); about != 0 && about != int64(c.who.Load().serving)+1 && errand.CompareAndSwap(about, 0) {
		c.refresh(nil, metadataWithRacks)
	}
}
