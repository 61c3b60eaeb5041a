package proxy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/routing"
)

const (
	// reachedLasts spares the brokers a connection for each readiness probe.
	reachedLasts = 10 * time.Second
	// deadAfter is far longer than a pause that load alone can cause.
	deadAfter = 30 * time.Second
)

// Unready makes Ready fail from now on. Serving goes on.
func (s *Server) Unready() { s.unready.Store(true) }

// Ready reports whether new clients should be sent here.
func (s *Server) Ready() error {
	if s.unready.Load() || s.ctx.Err() != nil {
		return errors.New("shutting down")
	}
	if err := s.portPlan().shortage(s.cfg.BrokerPorts); err != nil {
		return err
	}
	if reached := time.Duration(s.reached.Load()); reached > 0 && s.uptime()-reached < reachedLasts {
		return nil
	}
	return tryEach(s.dialer.candidates(routing.NoBrokerID, seedsFirst), s.greet)
}

// greet needs an answer, since a connection alone proves little: a broker may hang,
// and a TLS mismatch shows only in the first exchange.
func (s *Server) greet(address string) error {
	broker, err := s.dialer.dial(s.ctx, address)
	if err != nil {
		return err
	}
	defer broker.Close()
	ctx, cancel := context.WithTimeout(s.ctx, scoutTimeout)
	defer cancel()
	if _, err := broker.exchange(ctx, &kmsg.ApiVersionsRequest{}, ownClientID); err != nil {
		s.dialer.noteFailure(address)
		return err
	}
	s.noteReached()
	return nil
}

func (s *Server) noteReached() { s.reached.Store(int64(s.uptime())) }

// Live reports whether the process is working at all. It does not depend on
// Kafka: the sweep that it watches takes every connection's lock.
func (s *Server) Live() error {
	if since := s.uptime() - time.Duration(s.swept.Load()); since > deadAfter {
		return fmt.Errorf("connections were last swept %s ago", since.Round(time.Second))
	}
	return nil
}
