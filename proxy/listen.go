package proxy

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/endpoint"
	"github.com/zoneproxy/zoneproxy/internal/socket"
	"github.com/zoneproxy/zoneproxy/proxy/internal/session"
)

type listener struct {
	net.Listener
	endpoint endpoint.Endpoint
}

func (s *Server) listen() error {
	for _, wanted := range s.shared.Layout.Listeners(s.cfg.Listen) {
		l, err := s.listenOn(wanted.Address)
		if err != nil {
			return fmt.Errorf("%s: %w", wanted.Setting, err)
		}
		s.listeners = append(s.listeners, listener{l, wanted.Endpoint})
	}
	return nil
}

func (s *Server) listenOn(address string) (net.Listener, error) {
	if s.cfg.ListenFunc != nil {
		return s.cfg.ListenFunc(address)
	}
	config := net.ListenConfig{KeepAlive: s.cfg.KeepAlive, Control: socket.UnpaceLoopback}
	// Go listens with Multipath TCP by default, which adds a layer to every call.
	config.SetMultipathTCP(false)
	return config.Listen(s.ctx, "tcp", address)
}

func (s *Server) accept(l listener) {
	for {
		accepted, err := l.Accept()
		switch {
		case err == nil:
			s.admit(accepted, l.endpoint)
		case errors.Is(err, net.ErrClosed) || s.ctx.Err() != nil:
			return
		default:
			// Most likely out of descriptors, which closing connections will free.
			s.shared.Report(ending.Failure{Cause: ending.Accept, Err: err}, zap.Stringer("listener", l.Addr()))
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func (s *Server) admit(accepted net.Conn, e endpoint.Endpoint) {
	origin := session.Origin{Endpoint: e, Source: addrPort(accepted.RemoteAddr()).Addr(), Dialled: addrPort(accepted.LocalAddr()), Listener: accepted.LocalAddr()}
	opened := session.New(s.shared, accepted, origin, s.dismiss)
	s.mu.Lock()
	full := len(s.sessions) >= s.cfg.Limits.Connections
	admitted := !full && !s.draining
	if admitted {
		s.sessions[opened] = struct{}{}
	}
	s.mu.Unlock()
	if admitted {
		go opened.Serve(func(origin *session.Origin) (socket.Conn, error) { return s.handshake(accepted, origin) })
		return
	}
	if full {
		s.shared.Report(ending.Failf(ending.ConnectionLimit, "%d connections are open, which is max-connections", s.cfg.Limits.Connections),
			zap.Stringer("client", origin.Source))
	}
	_ = accepted.Close()
}

func (s *Server) dismiss(closed *session.Session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sessions, closed)
	if s.draining && len(s.sessions) == 0 {
		close(s.emptied)
	}
}

// stopAccepting gives the connections that are left.
func (s *Server) stopAccepting() []*session.Session {
	for _, l := range s.listeners {
		_ = l.Close()
	}
	s.mu.Lock()
	if !s.draining && len(s.sessions) == 0 {
		close(s.emptied)
	}
	s.draining = true
	s.mu.Unlock()
	return s.openSessions()
}

func (s *Server) openSessions() []*session.Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.AppendSeq(make([]*session.Session, 0, len(s.sessions)), maps.Keys(s.sessions))
}
