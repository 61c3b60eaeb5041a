package proxy

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/zoneproxy/zoneproxy/proxy/internal/relay"
	"github.com/zoneproxy/zoneproxy/proxy/internal/session"
	"github.com/zoneproxy/zoneproxy/routing"
)

// deadAfter is far longer than a pause that load alone can cause.
const deadAfter = 30 * time.Second

// SafeToStopAfter is how long no client must have used a proxy in bypass before it can be stopped.
const SafeToStopAfter = session.SafeToStopAfter

// watchdog gives every connection its ticks, from one goroutine. That takes each one's locks, so it also shows that none is stuck.
type watchdog struct {
	shared            *session.Shared
	ownTicks          bool
	ticked            atomic.Pointer[time.Time]
	brokerConnections atomic.Int64
	safeToStop        atomic.Bool
}

func (w *watchdog) start(shared *session.Shared, ownTicks bool) {
	now := shared.Now()
	w.shared, w.ownTicks = shared, ownTicks
	w.ticked.Store(&now)
	shared.Used.Set(now)
}

func (w *watchdog) run(ctx context.Context, open func() []*session.Session) {
	if !w.ownTicks {
		return
	}
	ticker := time.NewTicker(relay.TickEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			w.tick(open())
		}
	}
}

func (w *watchdog) tick(open []*session.Session) {
	var atBrokers int64
	for _, s := range open {
		s.Tick()
		if s.AtBrokerEndpoint() {
			atBrokers++
		}
	}
	sh, now := w.shared, w.shared.Now()
	sh.Relay.Tick()
	w.ticked.Store(&now)
	w.brokerConnections.Store(atBrokers)
	if atBrokers > 0 || sh.Settings.Load().Policy.Mode != routing.Bypass {
		sh.Used.Set(now)
	}
	safe := !sh.Used.Within(SafeToStopAfter, now)
	switch was := w.safeToStop.Swap(safe); {
	case safe && !was:
		sh.Log.Info("safe to stop: no client has used the proxy for " + SafeToStopAfter.String())
	case was && !safe:
		sh.Log.Info("the proxy is in use again, and should not be stopped")
	}
}

func (w *watchdog) alive() error {
	if since := w.shared.Now().Sub(*w.ticked.Load()); since > deadAfter {
		return fmt.Errorf("connections were last checked %s ago", since.Round(time.Second))
	}
	return nil
}
