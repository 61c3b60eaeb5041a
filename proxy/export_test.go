package proxy

import "time"

// SetClock makes now the Server's clock, and leaves its ticks to Tick.
func (c *Config) SetClock(now func() time.Time) { c.now = now }

// Tick is what a Server with its own clock does every relay.TickEvery.
func (s *Server) Tick() { s.watchdog.tick(s.openSessions()) }

// ListBrokers is what Serve begins with.
func (s *Server) ListBrokers() error { return s.shared.ListBrokers() }
