package proxy_test

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/proxy/internal/relay"
)

// clock stands still until a test moves it.
type clock struct {
	start  time.Time
	passed atomic.Int64
}

func (c *clock) now() time.Time { return c.start.Add(time.Duration(c.passed.Load())) }

// skip lets time pass with no tick, as in a process that is stuck.
func (f *fixture) skip(d time.Duration) { f.clock.passed.Add(int64(d)) }

// advance lets time pass tick by tick.
func (f *fixture) advance(d time.Duration) {
	for ; d > 0; d -= relay.TickEvery {
		f.skip(relay.TickEvery)
		f.Tick()
	}
}

// advanceUntil is for a timer that starts at a moment that the test cannot see, such as a socket's filling up.
func (f *fixture) advanceUntil(what string, holds func() bool) {
	f.t.Helper()
	eventually(f.t, what, func() bool {
		f.advance(relay.TickEvery)
		return holds()
	})
}

// advanceDuring is advanceUntil for a wait that blocks.
func (f *fixture) advanceDuring(wait func()) {
	f.t.Helper()
	var done atomic.Bool
	var ticks sync.WaitGroup
	ticks.Go(func() {
		for ; !done.Load(); time.Sleep(time.Millisecond) {
			f.advance(relay.TickEvery)
		}
	})
	defer ticks.Wait()
	defer done.Store(true)
	wait()
}

// ownClock is for tests with real libraries, whose timers no test can move.
func ownClock(cfg *proxy.Config) { cfg.SetClock(nil) }
