// Package proxy relays Kafka connections and applies package routing's
// decisions to their frames.
//
//	server, err := proxy.New(proxy.Config{
//		Upstream:    []string{"kafka:9092"},
//		Listen:      "127.0.0.1:9092",
//		BrokerPorts: proxy.PortRange{First: 19000, Last: 19046},
//		Settings:    proxy.Settings{Policy: routing.Policy{OwnZone: "use1-az2"}},
//	})
//	if err != nil {
//		return err
//	}
//	return server.Serve(ctx)
//
// Each client connection has one broker connection and two goroutines:
// request.go holds the one that reads the client, and response.go the other.
package proxy

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/zoneproxy/zoneproxy/internal/socket"
	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing"
)

// Server fronts one cluster.
type Server struct {
	cfg      Config
	log      *zap.Logger
	started  time.Time
	settings atomic.Pointer[settings]

	topology *routing.Topology
	ports    atomic.Pointer[portPlan]
	dialer   *dialer
	scout    scout
	clients  *clients
	totals   totals
	// heldRequests is apart from the budget of responses, which clients must not be able to use up.
	heldRequests wire.Budget
	pipes        socket.Pipes
	waker        *socket.Waker
	sweeps       atomic.Uint32

	cluster atomic.Pointer[clusterKind]
	// rulesAsked is the time since started at which the brokers were last asked for their rules.
	rulesAsked atomic.Int64
	leaderless routing.Leaderless

	listeners []listener
	// ctx ends when the Server stops, and with it every dial.
	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	unready atomic.Bool
	// swept, reached and used are times since started.
	swept, reached, used atomic.Int64
	brokerConnections    atomic.Int64
	// brokersWanted asks the next connection with records to carry a request for the brokers.
	brokersWanted atomic.Bool
	safeToStop    atomic.Bool
	// renewalRefused is set once a broker has refused to renew a login that it had accepted.
	renewalRefused atomic.Bool

	mu       sync.Mutex
	conns    map[*conn]struct{}
	draining bool
}

// New checks cfg and binds every port. Serve must follow, to release them.
func New(cfg Config) (*Server, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	cfg = cfg.withDefaults()
	s := &Server{
		cfg:      cfg,
		started:  time.Now(),
		topology: routing.NewTopology(cfg.Backend.AnyBroker),
		conns:    map[*conn]struct{}{},
		// Clients can cause any line at will, so each message is rate-limited.
		log: cfg.Logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
			return zapcore.NewSamplerWithOptions(core, 10*time.Second, 10, 0)
		})),
	}
	s.dialer = newDialer(&s.cfg, &wire.Pool{}, s.topology)
	s.clients = newClients(cfg.Limits.Clients, &s.totals)
	s.scout.server = s
	s.cluster.Store(&clusterKind{})
	s.heldRequests.Each, s.heldRequests.All = cfg.Limits.DecodedBytes, max(64<<20, 8*cfg.Limits.DecodedBytes)
	s.settings.Store(compileSettings(cfg.Settings, nil))
	s.ctx, s.stop = context.WithCancel(context.Background())
	err := s.listen()
	if err == nil {
		s.waker, err = socket.NewWaker()
	}
	if err != nil {
		s.stop()
		s.closeListeners()
		return nil, err
	}
	return s, nil
}

// Addr is the address that clients bootstrap from.
func (s *Server) Addr() net.Addr { return s.listeners[0].Addr() }

// Serve runs until ctx ends, which closes everything at once, or until Drain is done.
func (s *Server) Serve(ctx context.Context) error {
	defer context.AfterFunc(ctx, s.stop)()
	for _, l := range s.listeners {
		s.workers.Go(func() { s.accept(l) })
	}
	s.workers.Go(s.sweepUntilStopped)
	s.workers.Go(func() {
		if err := s.scout.refresh(nil, routing.NoBrokerID); err != nil && !errors.Is(err, errNeedsLogin) && s.ctx.Err() == nil {
			s.log.Warn("cannot list the brokers yet", zap.Error(err))
		}
	})

	<-s.ctx.Done()
	for _, c := range s.stopAccepting() {
		c.abort(nil)
	}
	s.workers.Wait()
	s.scout.close()
	s.waker.Close()
	s.pipes.Trim()
	s.pipes.Trim()
	return nil
}

// Reload applies new settings, to open connections too.
func (s *Server) Reload(next Settings) error {
	if err := s.cfg.validateSettings(next); err != nil {
		return err
	}
	s.settings.Store(compileSettings(next, s.settings.Load()))
	return nil
}

// Drain stops accepting, closes each connection between requests, and stops the
// Server. If ctx ends first, the remaining connections are cut.
func (s *Server) Drain(ctx context.Context) error {
	defer s.stop()
	s.Unready()
	for _, c := range s.stopAccepting() {
		c.startDrain(CloseShutdown)
	}
	poll := time.NewTicker(20 * time.Millisecond)
	defer poll.Stop()
	for len(s.openConns()) > 0 {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-poll.C:
		}
	}
	return nil
}

func (s *Server) stopAccepting() []*conn {
	s.closeListeners()
	s.mu.Lock()
	s.draining = true
	s.mu.Unlock()
	return s.openConns()
}

func (s *Server) openConns() []*conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.AppendSeq(make([]*conn, 0, len(s.conns)), maps.Keys(s.conns))
}

func (s *Server) uptime() time.Duration { return time.Since(s.started) }
