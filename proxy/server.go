// Package proxy is the Kafka proxy as a server to embed. It relays connections,
// and applies package routing's decisions to their frames.
package proxy

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/endpoint"
	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/internal/upstream"
	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/proxy/internal/relay"
	"github.com/zoneproxy/zoneproxy/proxy/internal/session"
)

// Server fronts one cluster.
type Server struct {
	cfg       Config
	shared    *session.Shared
	started   time.Time
	listeners []listener
	watchdog  watchdog
	unready   atomic.Bool

	// ctx ends when the Server stops, and with it every dial.
	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	closed  sync.Once

	mu       sync.Mutex
	settings Settings
	sessions map[*session.Session]struct{}
	// draining is set once no more connections or workers may start, and emptied is closed when the last connection has then ended.
	draining bool
	emptied  chan struct{}
}

// New checks cfg and binds every port. Serve or Close must follow, to release them.
func New(cfg Config) (*Server, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	ownTicks := cfg.now == nil
	cfg = cfg.withDefaults()
	limits, pool, counters := cfg.Limits, &wire.Pool{}, &stats.Counters{}
	group, err := relay.NewGroup(relay.Options{
		FrameBytes: limits.FrameBytes, HeldBytes: limits.DecodedBytes, InFlight: limits.InFlight, Pool: pool,
		StallTimeout: limits.StallTimeout, FirstFrameTimeout: limits.HandshakeTimeout,
		OnInFlightWait: func() { counters.Count(stats.InFlightWait) },
	})
	if err != nil {
		return nil, err
	}
	var countBy [stats.NumDimensions]bool
	for _, d := range cfg.CountBy {
		countBy[d] = true
		counters.CountBy(d, limits.CountedNames)
	}
	s := &Server{cfg: cfg, started: cfg.now(), sessions: map[*session.Session]struct{}{}, emptied: make(chan struct{})}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.shared = session.NewShared(s.ctx, session.Config{
		Backend: cfg.Backend, LeaderlessTopics: cfg.LeaderlessTopics, KeylessTopics: cfg.KeylessTopics, KeylessClients: cfg.KeylessClients,
		SendHomeAfter: cfg.SendHomeAfter, ForbiddenKeys: cfg.ForbiddenKeys, AnswerSASL: cfg.AnswerSASL,
		DecodedBytes: limits.DecodedBytes, MaxClients: limits.Clients, MaxSides: limits.SideConnections,
		HandshakeTimeout: limits.HandshakeTimeout, StallTimeout: limits.StallTimeout, CountBy: countBy,
		Layout: cfg.layout(), Upstream: cfg.upstream(), Pool: pool, Relay: group, Counters: counters, Now: cfg.now,
		// Clients can cause any line at will, so each message is rate-limited.
		Log: cfg.Logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
			return zapcore.NewSamplerWithOptions(core, 10*time.Second, 10, 0)
		})),
	})
	s.watchdog.start(s.shared, ownTicks)
	s.apply(cfg.Settings)
	if err := s.listen(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Addr is the address that clients bootstrap from.
func (s *Server) Addr() net.Addr { return s.listeners[0].Addr() }

// Serve runs until ctx ends or Close is called, either of which cuts every connection, or until Drain is done.
func (s *Server) Serve(ctx context.Context) error {
	defer context.AfterFunc(ctx, s.stop)()
	s.mu.Lock()
	if !s.draining {
		for _, l := range s.listeners {
			s.workers.Go(func() { s.accept(l) })
		}
		s.workers.Go(func() { s.watchdog.run(s.ctx, s.openSessions) })
		s.workers.Go(s.listBrokers)
	}
	s.mu.Unlock()
	<-s.ctx.Done()
	return s.Close()
}

func (s *Server) listBrokers() {
	if err := s.shared.ListBrokers(); err != nil && !errors.Is(err, upstream.ErrNeedsLogin) && s.ctx.Err() == nil {
		s.shared.Log.Warn("cannot list the brokers yet", zap.Error(err))
	}
}

// Close cuts every connection and releases the ports. It may be called at any time, and more than once.
func (s *Server) Close() error {
	s.stop()
	s.closed.Do(func() {
		for _, open := range s.stopAccepting() {
			open.Abort()
		}
		<-s.emptied
		s.workers.Wait()
		s.shared.Discovery.Close()
		s.shared.Relay.Close()
	})
	return nil
}

// Reload applies new settings, to open connections too.
func (s *Server) Reload(next Settings) error {
	if err := s.cfg.validateSettings(next); err != nil {
		return err
	}
	s.apply(next)
	return nil
}

func (s *Server) apply(next Settings) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var previous *endpoint.Names
	if current := s.shared.Settings.Load(); current != nil {
		previous = current.Names
	}
	byRack := map[string]string{}
	for zone, host := range next.AdvertiseByZone {
		byRack[next.Policy.Rack(zone)] = host
	}
	s.settings = next
	s.shared.Settings.Store(&session.Settings{Policy: next.Policy.Indexed(), Names: endpoint.NewNames(next.Advertise, byRack, previous)})
}

// Drain stops accepting, closes each connection between requests, and stops the
// Server. If ctx ends first, the remaining connections are cut.
func (s *Server) Drain(ctx context.Context) error {
	defer s.stop()
	s.Unready()
	for _, open := range s.stopAccepting() {
		open.Drain(ending.Shutdown)
	}
	select {
	case <-ctx.Done():
	case <-s.emptied:
	}
	if len(s.openSessions()) > 0 {
		return ctx.Err()
	}
	return nil
}

// Unready makes Ready fail from now on. Serving goes on.
func (s *Server) Unready() { s.unready.Store(true) }

// Ready reports whether new clients should be sent here.
func (s *Server) Ready() error {
	if s.unready.Load() || s.ctx.Err() != nil {
		return errors.New("shutting down")
	}
	if err := s.shared.Plan().Shortage(); err != nil {
		return err
	}
	return s.shared.Discovery.Reach(s.ctx)
}

// Live reports whether the process is working at all. It does not depend on Kafka.
func (s *Server) Live() error { return s.watchdog.alive() }
